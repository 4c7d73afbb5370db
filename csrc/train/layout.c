/* Starts a learner: lays the counted words out as cells, and finds their first pairs. */
#include "learner.h"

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

/* Appends a cell for each token that the model gives the word, and a gap. Returns an error code. */
static int lay_word(bpe_learner *l, bpe_merger *merger, const bpe_counted *word) {
    int status = bpe_merge_word(l->model, merger, (bpe_slice){word->text, word->size}, true);
    if (status != BPE_OK) return status;
    const uint32_t *symbols = BPE_ITEMS(uint32_t, merger->merged);
    size_t count = BPE_COUNT(uint32_t, merger->merged);
    l->length += count * word->count;
    if (count < 2 || !word->count) return BPE_OK; /* it has no pair to count */

    size_t place = BPE_COUNT(uint32_t, l->cells);
    if (count >= UINT32_MAX - place) return BPE_ERROR_LIMIT;
    if (!bpe_reserve(&l->cells, count + 1, sizeof(uint32_t))) return BPE_ERROR_MEMORY;
    if (word->count >= BPE_HEAVY) {
        bpe_heavy_word heavy = {place, word->count};
        if (!bpe_append(&l->heavy_words, &heavy, sizeof heavy)) return BPE_ERROR_MEMORY;
    }
    uint32_t *cells = BPE_ITEMS(uint32_t, l->cells) + place;
    uint32_t weight_bits = (uint32_t)BPE_MIN(word->count, BPE_HEAVY) << BPE_SYMBOL_BITS;
    for (size_t i = 0; i < count; i++)
        cells[i] = weight_bits | (bpe_is_normal(l->model, symbols[i]) ? symbols[i] : BPE_GAP);
    cells[count] = BPE_GAP;
    l->cells.size += (count + 1) * sizeof *cells;
    return BPE_OK;
}

/* Sorts by the low half of each word's first place, and then stably by the high half. */
static bool sort_by_first_place(const bpe_counter *c, uint32_t *order) {
    uint32_t *keys = calloc(c->words + 1, sizeof *keys);
    bool ok = keys != NULL;
    for (unsigned shift = 0; ok && shift < 64; shift += 32) {
        size_t count = 0;
        for (const bpe_counted *word = bpe_first_word(c); word; word = bpe_next_word(c, word))
            keys[count++] = (uint32_t)(word->first_place >> shift);
        ok = bpe_sort(order, count, keys);
    }
    free(keys);
    return ok;
}

/* In byte mode the words go in order of first appearance, so that the pair which occurs first is
 * the one at the lowest place. Both arrays have room for a number for each word. */
static int lay_in_order(bpe_learner *l, const bpe_counter *c, uint32_t *records, uint32_t *order) {
    uint32_t count = 0;
    for (const bpe_counted *word = bpe_first_word(c); word; word = bpe_next_word(c, word)) {
        records[count] = bpe_counted_number(c, word);
        order[count] = count;
        count++;
    }
    if (!l->rules && !sort_by_first_place(c, order)) return BPE_ERROR_MEMORY;
    bpe_merger merger = {0};
    int status = BPE_OK;
    for (size_t i = 0; i < count && status == BPE_OK; i++)
        status = lay_word(l, &merger, bpe_counted_at(c, records[order[i]]));
    bpe_merger_release(&merger);
    return status;
}

static int lay_words(bpe_learner *l, const bpe_counter *c) {
    size_t most_cells = 1 + (size_t)c->distinct_bytes + c->words;
    if (!bpe_reserve(&l->cells, most_cells + 1, sizeof(uint32_t))) return BPE_ERROR_MEMORY;
    bpe_prefer_huge_pages(l->cells.data, l->cells.capacity);
    BPE_ITEMS(uint32_t, l->cells)[0] = BPE_GAP;
    l->cells.size = sizeof(uint32_t);

    uint32_t *numbers = calloc(c->words + 1, 2 * sizeof *numbers);
    if (!numbers) return BPE_ERROR_MEMORY;
    int status = lay_in_order(l, c, numbers, numbers + c->words);
    free(numbers);
    return status;
}

/* ---- The first pairs ---- */

/* An alphabet of thousands of characters has more pairs than the processor's cache holds. */
static void prefetch_later_pairs(const bpe_learner *l, uint32_t at) {
    enum { LARGE_INDEX = 1 << 16 };
    if (l->index.size < LARGE_INDEX) return;
    if (BPE_COUNT(uint32_t, l->cells) - at < 2 * BPE_AHEAD + 2) return;
    const uint32_t *soon = BPE_ITEMS(uint32_t, l->cells) + at + BPE_AHEAD;
    const uint32_t *later = soon + BPE_AHEAD;
    bpe_prefetch_pair_slot(l, bpe_cell_token(later[0]), bpe_cell_token(later[1]));
    bpe_prefetch_pair(l, bpe_cell_token(soon[0]), bpe_cell_token(soon[1]));
}

static void count_first_pairs(bpe_learner *l) {
    const uint32_t *cells = BPE_ITEMS(uint32_t, l->cells);
    uint32_t last = (uint32_t)BPE_COUNT(uint32_t, l->cells) - 1;
    for (uint32_t at = 0; at < last; at++) {
        prefetch_later_pairs(l, at);
        uint32_t left = bpe_cell_token(cells[at]), right = bpe_cell_token(cells[at + 1]);
        if (left == BPE_GAP || right == BPE_GAP) continue;
        bpe_pair *pair = bpe_find_pair(l, left, right);
        if (!pair) pair = bpe_add_pair(l, left, right);
        if (!pair) return;
        pair->count += bpe_cell_weight(l, at);
        pair->place_count++;
    }
}

/* Gives each pair that may merge an empty list with room for its places, and retires the others. */
static void allocate_places(bpe_learner *l) {
    for (size_t i = 0; i < BPE_COUNT(bpe_pair, l->pairs); i++) {
        bpe_pair *pair = BPE_ITEMS(bpe_pair, l->pairs) + i;
        if (pair->count < l->floor || !bpe_may_merge(l, pair->left, pair->right)) {
            pair->retired = true;
        } else {
            pair->places = calloc(pair->place_count, sizeof *pair->places);
            if (!pair->places) l->error = BPE_ERROR_MEMORY;
        }
        pair->place_count = 0;
    }
}

static void list_places(bpe_learner *l) {
    const uint32_t *cells = BPE_ITEMS(uint32_t, l->cells);
    uint32_t last = (uint32_t)BPE_COUNT(uint32_t, l->cells) - 1;
    for (uint32_t at = 0; at < last; at++) {
        prefetch_later_pairs(l, at);
        bpe_pair *pair = bpe_find_pair(l, bpe_cell_token(cells[at]), bpe_cell_token(cells[at + 1]));
        if (pair && pair->places) pair->places[pair->place_count++] = at;
    }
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
                    bpe_learner **learner) {
    *learner = NULL;
    if (model->byte_mode != counter->model->byte_mode) return BPE_ERROR_ARGUMENT;
    bpe_learner *l = calloc(1, sizeof *l);
    if (!l) return BPE_ERROR_MEMORY;
    l->model = model;
    l->rules = counter->rules;
    /* Byte mode breaks ties by a pair's first place, so the pair has to occur somewhere. */
    l->floor = model->byte_mode ? BPE_MAX(floor, 1) : floor;
    l->seed = bpe_seed(l);

    l->error = copy_tokens(l) ? lay_words(l, counter) : BPE_ERROR_MEMORY;
    if (!l->error) count_first_pairs(l);
    if (!l->error) allocate_places(l);
    if (!l->error) list_places(l);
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
    bpe_release(&l->heavy_words);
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
