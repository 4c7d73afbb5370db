/* Starts a learner: lays the counted words out as cells, and finds their first pairs. */
#include "learner.h"

#include "../core/encode/batch.h"

static bool copy_tokens(bpe_learner *l) {
    const bpe_model *m = l->model;
    if (!bpe_append(&l->text, m->text, m->starts[m->vocab_size])) return false;
    for (uint32_t id = 0; id < m->vocab_size; id++) {
        bpe_slice text = bpe_token_text(m, id);
        bpe_learned token = {.start = m->starts[id], .size = (uint32_t)text.size, .cells = 1};
        for (size_t i = 0; i < text.size; i++) token.chars += !bpe_is_continuation(text.data[i]);
        if (!bpe_append(&l->tokens, &token, sizeof token)) return false;
    }
    return true;
}

/* ---- Laying out the words ---- */

/* A second stage's words are long and distinct, but their fragments are not. An encoder caches
 * those, and gives such words their tokens ten times as fast as a merger. */
enum { LONG_WORD_SIZE = 32, CACHE_SIZE = 24 << 20 };

typedef struct {
    bpe_merger merger;
    bpe_encoder *encoder; /* NULL until a word needs it */
} speller;

/* Leaves the word's symbols in the merger, and returns an error code. */
static int spell_word(const bpe_model *m, speller *s, bpe_slice word) {
    bool ids_are_symbols = m->byte_mode && !m->irregular && !m->missing_bytes;
    if (word.size < LONG_WORD_SIZE || !m->pairs.count || !ids_are_symbols)
        return bpe_merge_word(m, &s->merger, word, true);
    bpe_buffer *merged = &s->merger.merged;
    merged->size = 0;
    if (!s->encoder) s->encoder = bpe_encoder_new(m, CACHE_SIZE);
    if (!s->encoder || !bpe_reserve(merged, word.size, sizeof(uint32_t))) return BPE_ERROR_MEMORY;
    ptrdiff_t count = bpe_encode_word(s->encoder, word, BPE_ITEMS(uint32_t, *merged));
    if (count < 0) return (int)count;
    merged->size = (size_t)count * sizeof(uint32_t);
    return BPE_OK;
}

/* Lists a heavy word that ends at `end`. Returns what its cells hold for a weight, or 0 if memory
 * runs out. */
static uint32_t add_heavy(bpe_learner *l, uint64_t weight, size_t end) {
    uint32_t number = (uint32_t)BPE_COUNT(uint64_t, l->heavy_weights);
    while (BPE_COUNT(uint32_t, l->first_heavy) <= end / BPE_SECTION_CELLS)
        if (!bpe_append(&l->first_heavy, &number, sizeof number)) return 0;
    if (!bpe_append(&l->heavy_weights, &weight, sizeof weight)) return 0;
    return BPE_HEAVY + number % BPE_HEAVY;
}

/* Appends a cell for each token that the model gives the word, and a gap. Returns an error code. */
static int lay_word(bpe_learner *l, speller *s, const bpe_counted *word) {
    int status = spell_word(l->model, s, (bpe_slice){word->text, word->size});
    if (status != BPE_OK) return status;
    const uint32_t *symbols = BPE_ITEMS(uint32_t, s->merger.merged);
    size_t count = BPE_COUNT(uint32_t, s->merger.merged);
    l->length += count * word->count;
    if (count < 2 || !word->count) return BPE_OK; /* it has no pair to count */

    size_t place = BPE_COUNT(uint32_t, l->cells);
    if (count >= UINT32_MAX - place) return BPE_ERROR_DISTINCT_WORDS;
    if (!bpe_reserve(&l->cells, count + 1, sizeof(uint32_t))) return BPE_ERROR_MEMORY;
    uint32_t weight =
        word->count < BPE_HEAVY ? (uint32_t)word->count : add_heavy(l, word->count, place + count);
    if (!weight) return BPE_ERROR_MEMORY;
    uint32_t *cells = BPE_ITEMS(uint32_t, l->cells) + place;
    uint32_t weight_bits = weight << BPE_SYMBOL_BITS;
    for (size_t i = 0; i < count; i++)
        cells[i] = weight_bits | (bpe_is_normal(l->model, symbols[i]) ? symbols[i] : BPE_GAP);
    cells[count] = BPE_GAP;
    l->cells.size += (count + 1) * sizeof *cells;
    return BPE_OK;
}

/* Sorts by the low half of each word's first place, and then stably by the high half. */
static bool sort_by_first_place(const bpe_counter *c, uint32_t *order) {
    uint32_t *keys = calloc(c->words + 1, sizeof *keys);
    if (!keys) return false;
    for (unsigned shift = 0; shift < 64; shift += 32) {
        size_t count = 0;
        for (const bpe_counted *word = bpe_first_word(c); word; word = bpe_next_word(c, word))
            keys[count++] = (uint32_t)(word->first_place >> shift);
        bpe_sort(order, count, keys);
    }
    free(keys);
    return true;
}

/* In byte mode the words go in order of first appearance, so that the pair which occurs first is
 * the one at the lowest place. `records` has room for a number for each word, and `order` for two.
 */
static int lay_in_order(bpe_learner *l, const bpe_counter *c, uint32_t *records, uint32_t *order) {
    uint32_t count = 0;
    for (const bpe_counted *word = bpe_first_word(c); word; word = bpe_next_word(c, word)) {
        records[count] = bpe_counted_number(c, word);
        order[count] = count;
        count++;
    }
    if (!l->rules && !sort_by_first_place(c, order)) return BPE_ERROR_MEMORY;
    speller s = {0};
    int status = BPE_OK;
    for (size_t i = 0; i < count && status == BPE_OK; i++) {
        if (i + BPE_AHEAD < count) bpe_prefetch_counted(c, records[order[i + BPE_AHEAD]]);
        status = lay_word(l, &s, bpe_counted_at(c, records[order[i]]));
    }
    bpe_merger_release(&s.merger);
    bpe_encoder_free(s.encoder);
    return status;
}

static int lay_words(bpe_learner *l, const bpe_counter *c) {
    size_t most_cells = 1 + (size_t)c->distinct_bytes + c->words;
    if (!bpe_reserve(&l->cells, most_cells + 1, sizeof(uint32_t))) return BPE_ERROR_MEMORY;
    bpe_prefer_huge_pages(l->cells.data, l->cells.capacity);
    BPE_ITEMS(uint32_t, l->cells)[0] = BPE_GAP;
    l->cells.size = sizeof(uint32_t);

    uint32_t *numbers = calloc(c->words + 1, 3 * sizeof *numbers);
    if (!numbers) return BPE_ERROR_MEMORY;
    int status = lay_in_order(l, c, numbers, numbers + c->words);
    free(numbers);
    return status;
}

/* ---- The first pairs ---- */

enum { FEW_TOKENS = 1024 };

BPE_INLINE bool starts_pair(const uint32_t *cell) {
    return bpe_cell_token(cell[0]) != BPE_GAP && bpe_cell_token(cell[1]) != BPE_GAP;
}

BPE_INLINE uint32_t pair_number(const uint32_t *cell, uint32_t tokens) {
    return bpe_cell_token(cell[0]) * tokens + bpe_cell_token(cell[1]);
}

/* Sorts the places of all pairs by their left tokens. `ends` starts as zeros, and is left with the
 * end of each token's places. Returns NULL if memory runs out. */
static uint32_t *sort_places(const bpe_learner *l, uint32_t *ends) {
    const uint32_t *cells = BPE_ITEMS(uint32_t, l->cells);
    uint32_t last = (uint32_t)BPE_COUNT(uint32_t, l->cells) - 1;
    for (uint32_t at = 0; at < last; at++)
        if (starts_pair(&cells[at])) ends[bpe_cell_token(cells[at])]++;
    uint32_t total = 0;
    for (uint32_t id = 0; id < l->model->vocab_size; id++) {
        uint32_t count = ends[id];
        ends[id] = total;
        total += count;
    }
    uint32_t *places = bpe_aligned(((size_t)total + 1) * sizeof *places);
    if (!places) return NULL;
    for (uint32_t at = 0; at < last; at++)
        if (starts_pair(&cells[at])) places[ends[bpe_cell_token(cells[at])]++] = at;
    return places;
}

/* Taking one left token at a time needs no search for a pair, and leaves the rare ones out of the
 * table. In a second stage, those are most of them. */
static void find_pairs_by_left_token(bpe_learner *l) {
    uint32_t *ends = calloc(l->model->vocab_size, sizeof *ends);
    uint32_t *places = ends ? sort_places(l, ends) : NULL;
    if (!places) l->error = BPE_ERROR_MEMORY;
    uint32_t start = 0;
    for (uint32_t id = 0; id < l->model->vocab_size && !l->error; id++) {
        if (ends[id] > start) bpe_add_first_pairs(l, id, places + start, ends[id] - start);
        start = ends[id];
    }
    free(places);
    free(ends);
}

/* With few tokens, a table of all their pairs needs just two passes over the cells, both in order.
 * That saves 7% of training in byte mode. */
static void find_pairs_in_table(bpe_learner *l) {
    const uint32_t *cells = BPE_ITEMS(uint32_t, l->cells);
    uint32_t last = (uint32_t)BPE_COUNT(uint32_t, l->cells) - 1, tokens = l->model->vocab_size;
    bpe_neighbour *table = calloc(tokens * tokens, sizeof *table);
    if (!table) {
        l->error = BPE_ERROR_MEMORY;
        return;
    }
    for (uint32_t at = 0; at < last; at++) {
        if (!starts_pair(&cells[at])) continue;
        bpe_neighbour *seen = &table[pair_number(&cells[at], tokens)];
        seen->weight += bpe_cell_weight(l, at);
        seen->place_count++;
    }
    for (uint32_t i = 0; i < tokens * tokens && !l->error; i++)
        if (table[i].place_count) bpe_keep_pair(l, i / tokens, i % tokens, &table[i]);
    for (uint32_t at = 0; at < last; at++) {
        if (!starts_pair(&cells[at])) continue;
        bpe_neighbour *seen = &table[pair_number(&cells[at], tokens)];
        if (seen->next_place) *seen->next_place++ = at;
    }
    free(table);
}

static void find_first_pairs(bpe_learner *l) {
    if (l->model->vocab_size <= FEW_TOKENS)
        find_pairs_in_table(l);
    else
        find_pairs_by_left_token(l);
}

/* The heap starts with the commonest pairs only. */
static void start_heap(bpe_learner *l) {
    bpe_pair *pairs = BPE_ITEMS(bpe_pair, l->pairs);
    size_t count = BPE_COUNT(bpe_pair, l->pairs);
    l->heap_floor = l->floor;
    for (size_t i = 0; i < count; i++) l->heap_floor = BPE_MAX(l->heap_floor, pairs[i].count);
    for (size_t i = 0; i < count; i++) bpe_push_pair(l, &pairs[i]);
}

int bpe_learner_new(const bpe_model *model, const bpe_counter *counter, uint64_t floor,
                    size_t longest_token, bpe_learner **learner) {
    *learner = NULL;
    if (model->byte_mode != counter->model->byte_mode) return BPE_ERROR_ARGUMENT;
    bpe_learner *l = calloc(1, sizeof *l);
    if (!l) return BPE_ERROR_MEMORY;
    l->model = model;
    l->rules = counter->rules;
    /* Byte mode breaks ties by a pair's first place, so the pair has to occur somewhere. */
    l->floor = model->byte_mode ? BPE_MAX(floor, 1) : floor;
    l->longest_token = BPE_MIN(longest_token, BPE_MAX_TOKEN_SIZE);
    l->seed = bpe_seed(l);

    bool has_tables = copy_tokens(l) && bpe_index_resize(&l->index, BPE_LEAST_PAIR_SLOTS);
    l->error = has_tables ? lay_words(l, counter) : BPE_ERROR_MEMORY;
    if (!l->error) find_first_pairs(l);
    if (!l->error) start_heap(l);
    int status = l->error;
    if (status == BPE_OK)
        *learner = l;
    else
        bpe_learner_free(l);
    return status;
}

void bpe_learner_free(bpe_learner *l) {
    if (!l) return;
    const bpe_pair *pairs = BPE_ITEMS(bpe_pair, l->pairs);
    size_t count = BPE_COUNT(bpe_pair, l->pairs);
    for (size_t i = 0; i < count; i++) {
        if (i + BPE_AHEAD < count) BPE_PREFETCH(pairs[i + BPE_AHEAD].places);
        free(pairs[i].places);
    }
    bpe_release(&l->cells);
    bpe_release(&l->heavy_weights);
    bpe_release(&l->first_heavy);
    bpe_release(&l->tokens);
    bpe_release(&l->text);
    bpe_release(&l->pairs);
    bpe_release(&l->heap);
    bpe_release(&l->neighbours);
    bpe_release(&l->distinct_neighbours);
    bpe_release(&l->new_places);
    free(l->index.slots);
    free(l);
}
