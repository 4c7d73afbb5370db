/* A heap that ranks the pairs which could merge next.
 *
 * The higher count wins. Among equals, byte mode takes the pair that occurs first, and codepoint
 * mode the one with the shorter text, then the smaller. An entry is corrected only when it comes to
 * the top. The rarer pairs are pushed only when the heap runs out, since most are never needed. */
#include "learner.h"

enum { MOST_PIECE_CHARS = 512 }; /* the limit of max_sentencepiece_length */

/* ---- Breaking ties ---- */

/* Writes a pair's text as sentencepiece sorts it, with U+2581 for a space. Returns the size that
 * was written, which is at most `room`. */
static size_t spell_pair(const bpe_learner *l, const bpe_pair *pair, uint8_t *out, size_t room) {
    const bpe_learned *tokens = BPE_ITEMS(bpe_learned, l->tokens);
    bpe_learned a = tokens[pair->left], b = tokens[pair->right];
    size_t size = bpe_swap_spaces(l->text.data + a.start, a.size, out, room);
    if (size >= room) return room;
    size += bpe_swap_spaces(l->text.data + b.start, b.size, out + size, room - size);
    return BPE_MIN(size, room);
}

static uint64_t first_place_of(const bpe_learner *l, bpe_pair *pair) {
    while (!bpe_pair_is_at(l, pair, pair->places[pair->skipped])) pair->skipped++;
    return pair->places[pair->skipped];
}

/* The length in characters, above the first bits of the text. That settles nearly every tie. */
static uint64_t length_and_start_of(const bpe_learner *l, const bpe_pair *pair) {
    enum { LENGTH_BITS = 10 };
    _Static_assert(MOST_PIECE_CHARS < 1 << LENGTH_BITS, "any length fits");
    const bpe_learned *tokens = BPE_ITEMS(bpe_learned, l->tokens);
    uint64_t length = tokens[pair->left].chars + tokens[pair->right].chars;
    uint8_t bytes[8] = {0};
    spell_pair(l, pair, bytes, sizeof bytes);
    uint64_t start = 0;
    for (size_t i = 0; i < sizeof bytes; i++) start = start << 8 | bytes[i];
    return length << (64 - LENGTH_BITS) | start >> LENGTH_BITS;
}

/* For pairs, by their numbers, whose texts have the same length in characters. */
static bool is_spelled_before(const bpe_learner *l, uint32_t a, uint32_t b) {
    const bpe_pair *pairs = BPE_ITEMS(bpe_pair, l->pairs);
    uint8_t a_text[MOST_PIECE_CHARS * BPE_MAX_CHAR_SIZE], b_text[sizeof a_text];
    size_t a_size = spell_pair(l, &pairs[a], a_text, sizeof a_text);
    size_t b_size = spell_pair(l, &pairs[b], b_text, sizeof b_text);
    int order = memcmp(a_text, b_text, BPE_MIN(a_size, b_size));
    return order ? order < 0 : a < b;
}

BPE_INLINE bool is_better(const bpe_learner *l, const bpe_candidate *a, const bpe_candidate *b) {
    if (a->count != b->count) return a->count > b->count;
    if (a->tie_break != b->tie_break) return a->tie_break < b->tie_break;
    return l->rules && is_spelled_before(l, a->pair, b->pair);
}

/* ---- The heap ---- */

void bpe_push_pair(bpe_learner *l, bpe_pair *pair) {
    if (pair->count < l->heap_floor || pair->retired || l->error) return;
    if (!bpe_reserve(&l->heap, 1, sizeof(bpe_candidate))) {
        l->error = BPE_ERROR_MEMORY;
        return;
    }
    bpe_candidate entry = {
        .count = pair->count,
        .tie_break = l->rules ? length_and_start_of(l, pair) : first_place_of(l, pair),
        .pair = (uint32_t)(pair - BPE_ITEMS(bpe_pair, l->pairs)),
    };
    bpe_candidate *heap = BPE_ITEMS(bpe_candidate, l->heap);
    size_t i = BPE_COUNT(bpe_candidate, l->heap);
    while (i > 0) {
        size_t parent = (i - 1) / 2;
        if (!is_better(l, &entry, &heap[parent])) break;
        heap[i] = heap[parent];
        i = parent;
    }
    heap[i] = entry;
    l->heap.size += sizeof entry;
}

static bpe_candidate take_top(bpe_learner *l) {
    bpe_candidate *heap = BPE_ITEMS(bpe_candidate, l->heap);
    bpe_candidate top = heap[0];
    l->heap.size -= sizeof top;
    size_t count = BPE_COUNT(bpe_candidate, l->heap);
    const bpe_candidate *last = &heap[count]; /* it sinks from the top to its place */
    size_t i = 0;
    for (size_t child = 1; child < count; child = 2 * i + 1) {
        child += child + 1 < count && is_better(l, &heap[child + 1], &heap[child]);
        if (!is_better(l, &heap[child], last)) break;
        heap[i] = heap[child];
        i = child;
    }
    heap[i] = *last;
    return top;
}

/* If the heap is empty, lowers its floor until some pair reaches it. Returns whether it has any. */
static bool refill_heap(bpe_learner *l) {
    while (!l->heap.size && l->heap_floor > l->floor && !l->error) {
        l->heap_floor = BPE_MAX(l->heap_floor / 2, l->floor);
        for (size_t i = 0; i < BPE_COUNT(bpe_pair, l->pairs); i++)
            bpe_push_pair(l, BPE_ITEMS(bpe_pair, l->pairs) + i);
    }
    return l->heap.size && !l->error;
}

bool bpe_pop_pair(bpe_learner *l, bpe_pair *best) {
    while (refill_heap(l)) {
        bpe_candidate top = take_top(l);
        bpe_pair *pair = BPE_ITEMS(bpe_pair, l->pairs) + top.pair;
        if (pair->count == top.count) {
            *best = *pair;
            pair->places = NULL;
            pair->retired = true;
            return true;
        }
        bpe_push_pair(l, pair); /* with the count that it has now */
    }
    return false;
}
