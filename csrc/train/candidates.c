/* The pairs that could merge next: a hash table to find them, and a heap to rank them.
 *
 * The higher count wins. Among equals byte mode takes the pair that occurs first, and codepoint
 * mode the shorter text, then the smaller. The heap is corrected only when a stale entry comes to
 * its top, and takes the rarer pairs only when it runs out: most are never needed. */
#include "learner.h"

static uint64_t pair_hash(const bpe_learner *l, uint32_t left, uint32_t right) {
    return bpe_mix(bpe_pair_key(left, right) ^ l->seed, BPE_ODD_1);
}

static bpe_pair *pair_at(const bpe_learner *l, uint64_t slot) {
    return BPE_ITEMS(bpe_pair, l->pairs) + (uint32_t)slot - 1;
}

static size_t next_slot(const bpe_learner *l, size_t i) {
    return i + 1 < l->index_size ? i + 1 : 0;
}

void bpe_fetch_pair(const bpe_learner *l, uint32_t left, uint32_t right, bool deep) {
    uint64_t hash = pair_hash(l, left, right);
    size_t i = bpe_scale(hash, l->index_size);
    while (deep && l->index[i] && (l->index[i] ^ hash) >> 32) i = next_slot(l, i);
    if (!deep)
        BPE_PREFETCH(&l->index[i]);
    else if (l->index[i])
        BPE_PREFETCH(pair_at(l, l->index[i]));
}

bpe_pair *bpe_find_pair(const bpe_learner *l, uint32_t left, uint32_t right) {
    uint64_t hash = pair_hash(l, left, right);
    for (size_t i = bpe_scale(hash, l->index_size); l->index_size && l->index[i];
         i = next_slot(l, i)) {
        bpe_pair *pair = pair_at(l, l->index[i]);
        if (!((l->index[i] ^ hash) >> 32) && pair->left == left && pair->right == right)
            return pair;
    }
    return NULL;
}

bpe_pair *bpe_add_pair(bpe_learner *l, uint32_t left, uint32_t right) {
    size_t count = BPE_COUNT(bpe_pair, l->pairs), capacity = l->pairs.capacity;
    if (count >= UINT32_MAX / 8) return l->error = BPE_ERROR_LIMIT, NULL;
    if (!bpe_reserve(&l->pairs, 1, sizeof(bpe_pair))) return l->error = BPE_ERROR_MEMORY, NULL;
    if (l->pairs.capacity != capacity) bpe_prefer_huge_pages(l->pairs.data, l->pairs.capacity);
    if (3 * count >= 2 * l->index_size) {
        size_t size = 3 * count + 1024;
        uint64_t *index = bpe_table(size, sizeof *index, 0);
        if (!index) return l->error = BPE_ERROR_MEMORY, NULL;
        for (size_t i = 0; i < l->index_size; i++)
            if (l->index[i]) bpe_put_slot(index, size, l->index[i]);
        free(l->index);
        l->index = index, l->index_size = size;
    }
    bpe_put_slot(l->index, l->index_size, pair_hash(l, left, right) >> 32 << 32 | (count + 1));
    l->pairs.size += sizeof(bpe_pair);
    BPE_ITEMS(bpe_pair, l->pairs)[count] = (bpe_pair){.left = left, .right = right};
    return BPE_ITEMS(bpe_pair, l->pairs) + count;
}

bpe_slice bpe_pair_text(bpe_learner *l, uint32_t left, uint32_t right) {
    const bpe_learned *tokens = BPE_ITEMS(bpe_learned, l->tokens);
    bpe_learned a = tokens[left], b = tokens[right];
    if (!bpe_reserve(&l->text, a.size + b.size, 1))
        return l->error = BPE_ERROR_MEMORY, (bpe_slice){l->text.data, 0};
    uint8_t *end = l->text.data + l->text.size;
    memcpy(end, l->text.data + a.start, a.size);
    memcpy(end + a.size, l->text.data + b.start, b.size);
    return (bpe_slice){end, a.size + b.size};
}

bool bpe_may_merge(bpe_learner *l, uint32_t left, uint32_t right) {
    const bpe_learned *tokens = BPE_ITEMS(bpe_learned, l->tokens);
    if (!l->rules) return tokens[left].size + tokens[right].size <= BPE_MAX_TOKEN_SIZE;
    bpe_slice text = bpe_pair_text(l, left, right);
    return bpe_piece_is_valid(l->rules, text.data, text.size);
}

/* Writes a pair's text as sentencepiece sorts it, with U+2581 for a space. */
static size_t spell_pair(const bpe_learner *l, const bpe_pair *pair, uint8_t *out, size_t room) {
    const bpe_learned *tokens = BPE_ITEMS(bpe_learned, l->tokens);
    bpe_learned a = tokens[pair->left], b = tokens[pair->right];
    size_t size = bpe_swap_spaces(l->text.data + a.start, a.size, out, room);
    if (size >= room) return room;
    size += bpe_swap_spaces(l->text.data + b.start, b.size, out + size, room - size);
    return BPE_MIN(size, room);
}

static uint64_t tie_break(const bpe_learner *l, bpe_pair *pair) {
    if (!l->rules) {
        while (!bpe_pair_is_at(l, pair, pair->places[pair->first])) pair->first++;
        return pair->places[pair->first];
    }
    /* The length and the first 54 bits of the text settle nearly every tie. */
    const bpe_learned *tokens = BPE_ITEMS(bpe_learned, l->tokens);
    uint8_t start[7] = {0};
    uint64_t text = 0;
    spell_pair(l, pair, start, sizeof start);
    for (size_t i = 0; i < sizeof start; i++) text = text << 8 | start[i];
    return (uint64_t)(tokens[pair->left].chars + tokens[pair->right].chars) << 54 | text >> 2;
}

static bool spelled_before(const bpe_learner *l, uint32_t a, uint32_t b) {
    uint8_t x[4 * 512], y[4 * 512];
    size_t x_size = spell_pair(l, BPE_ITEMS(bpe_pair, l->pairs) + a, x, sizeof x);
    size_t y_size = spell_pair(l, BPE_ITEMS(bpe_pair, l->pairs) + b, y, sizeof y);
    int order = memcmp(x, y, BPE_MIN(x_size, y_size));
    return order ? order < 0 : a < b;
}

BPE_INLINE bool is_better(const bpe_learner *l, const bpe_candidate *a, const bpe_candidate *b) {
    if (a->count != b->count) return a->count > b->count;
    if (a->tie != b->tie) return a->tie < b->tie;
    return l->rules && spelled_before(l, a->pair, b->pair);
}

void bpe_push_pair(bpe_learner *l, bpe_pair *pair) {
    if (pair->count < l->bar || pair->first == BPE_RETIRED || l->error) return;
    if (!bpe_reserve(&l->heap, 1, sizeof(bpe_candidate))) {
        l->error = BPE_ERROR_MEMORY;
        return;
    }
    uint32_t number = (uint32_t)(pair - BPE_ITEMS(bpe_pair, l->pairs));
    bpe_candidate *heap = BPE_ITEMS(bpe_candidate, l->heap);
    bpe_candidate entry = {pair->count, tie_break(l, pair), number};
    size_t i = BPE_COUNT(bpe_candidate, l->heap);
    for (; i && is_better(l, &entry, &heap[(i - 1) / 2]); i = (i - 1) / 2)
        heap[i] = heap[(i - 1) / 2];
    heap[i] = entry;
    l->heap.size += sizeof entry;
}

/* Lowers the bar until some pair reaches it. */
static bool refill_heap(bpe_learner *l) {
    while (!l->heap.size && l->bar > l->floor && !l->error) {
        l->bar = BPE_MAX(l->bar / 2, l->floor);
        for (size_t i = 0; i < BPE_COUNT(bpe_pair, l->pairs); i++)
            bpe_push_pair(l, BPE_ITEMS(bpe_pair, l->pairs) + i);
    }
    return l->heap.size && !l->error;
}

bool bpe_pop_pair(bpe_learner *l, bpe_pair *best) {
    while (refill_heap(l)) {
        bpe_candidate *heap = BPE_ITEMS(bpe_candidate, l->heap), top = heap[0];
        l->heap.size -= sizeof top;
        size_t count = BPE_COUNT(bpe_candidate, l->heap), i = 0;
        for (size_t child; (child = 2 * i + 1) < count; heap[i] = heap[child], i = child) {
            child += child + 1 < count && is_better(l, &heap[child + 1], &heap[child]);
            if (!is_better(l, &heap[child], &heap[count])) break;
        }
        heap[i] = heap[count];
        bpe_pair *pair = BPE_ITEMS(bpe_pair, l->pairs) + top.pair;
        if (pair->count == top.count) {
            *best = *pair;
            pair->places = NULL, pair->first = BPE_RETIRED;
            return true;
        }
        bpe_push_pair(l, pair);
    }
    return false;
}
