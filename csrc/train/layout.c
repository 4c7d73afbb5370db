/* Starts a learner: lays the counted words out as cells, and finds their first pairs. */
#include "learner.h"

static bool copy_tokens(bpe_learner *l) {
    const bpe_model *m = l->model;
    if (!bpe_append(&l->text, m->text, m->starts[m->vocab_size])) return false;
    for (uint32_t id = 0; id < m->vocab_size; id++) {
        bpe_slice text = bpe_token_text(m, id);
        bpe_learned token = {m->starts[id], (uint32_t)text.size, 0, 1};
        for (size_t i = 0; i < text.size; i++) token.chars += !bpe_is_continuation(text.data[i]);
        if (!bpe_append(&l->tokens, &token, sizeof token)) return false;
    }
    return true;
}

static int lay_word(bpe_learner *l, bpe_merger *merger, const bpe_counted *word) {
    const bpe_model *m = l->model;
    int status = bpe_merge_word(m, merger, (bpe_slice){word->text, word->size}, true);
    size_t count = BPE_COUNT(uint32_t, merger->merged), place = BPE_COUNT(uint32_t, l->cells);
    if (status) return status;
    l->length += count * word->count;
    if (count < 2 || !word->count) return BPE_OK;
    if (count >= UINT32_MAX - place) return BPE_ERROR_LIMIT;
    bpe_keyed heavy = {place, word->count};
    if (!bpe_reserve(&l->cells, count + 1, sizeof(uint32_t)) ||
        (word->count >= BPE_HEAVY && !bpe_append(&l->heavy, &heavy, sizeof heavy)))
        return BPE_ERROR_MEMORY;
    uint32_t *cells = BPE_ITEMS(uint32_t, l->cells) + place;
    uint32_t weight = (uint32_t)BPE_MIN(word->count, BPE_HEAVY) << BPE_SYMBOL_BITS;
    for (size_t i = 0; i < count; i++) {
        uint32_t symbol = BPE_ITEMS(uint32_t, merger->merged)[i];
        bool ordinary = symbol < m->vocab_size && m->kinds[symbol] == BPE_NORMAL;
        cells[i] = weight | (ordinary ? symbol : BPE_GAP);
    }
    cells[count] = BPE_GAP;
    l->cells.size += (count + 1) * sizeof *cells;
    return BPE_OK;
}

/* Lists each record's offset / 8 in order of first appearance. Sorts by each half of `first`. */
static bool order_words(const bpe_counter *c, uint32_t *offsets, uint32_t *order) {
    uint32_t count = 0, *keys = c->rules ? NULL : calloc(c->words + 1, sizeof *keys);
    BPE_EACH_WORD(word, c) {
        offsets[count] = (uint32_t)(((const uint8_t *)word - c->records.data) / 8);
        order[count] = count, count++;
    }
    bool ok = c->rules || keys; /* codepoint mode's ties do not depend on the order */
    for (unsigned shift = 0; ok && keys && shift < 64; shift += 32) {
        count = 0;
        BPE_EACH_WORD(word, c) keys[count++] = (uint32_t)(word->first >> shift);
        ok = bpe_sort(order, count, keys);
    }
    free(keys);
    return ok;
}

/* In order of first appearance, so that the pair seen first is the one in the lowest cell. */
static int lay_words(bpe_learner *l, const bpe_counter *c) {
    const uint32_t gap = BPE_GAP;
    uint32_t *offsets = calloc(c->words + 1, 2 * sizeof *offsets);
    bpe_merger merger = {0};
    int status = BPE_ERROR_MEMORY;
    if (offsets && bpe_reserve(&l->cells, (size_t)c->distinct_bytes + c->words + 2, sizeof gap)) {
        bpe_prefer_huge_pages(l->cells.data, l->cells.capacity);
        if (order_words(c, offsets, offsets + c->words) && bpe_append(&l->cells, &gap, sizeof gap))
            status = BPE_OK;
    }
    for (size_t i = 0; i < c->words && !status; i++) {
        size_t offset = offsets[offsets[c->words + i]];
        status = lay_word(l, &merger, (const void *)(c->records.data + 8 * offset));
    }
    bpe_merger_release(&merger);
    free(offsets);
    return status;
}

/* An alphabet of thousands of characters has more pairs than the processor's cache holds. */
static void fetch_ahead(const bpe_learner *l, uint32_t at) {
    if (l->index_size < 1 << 16 || BPE_COUNT(uint32_t, l->cells) - at < 2 * BPE_AHEAD + 2) return;
    const uint32_t *soon = BPE_ITEMS(uint32_t, l->cells) + at + BPE_AHEAD,
                   *later = soon + BPE_AHEAD;
    bpe_fetch_pair(l, bpe_cell_token(later[0]), bpe_cell_token(later[1]), false);
    bpe_fetch_pair(l, bpe_cell_token(soon[0]), bpe_cell_token(soon[1]), true);
}

static void find_first_pairs(bpe_learner *l) {
    const uint32_t *cells = BPE_ITEMS(uint32_t, l->cells);
    uint32_t last = (uint32_t)BPE_COUNT(uint32_t, l->cells) - 1;
    for (uint32_t at = 0; at < last; at++) {
        uint32_t left = bpe_cell_token(cells[at]), right = bpe_cell_token(cells[at + 1]);
        fetch_ahead(l, at);
        if (left == BPE_GAP || right == BPE_GAP) continue;
        bpe_pair *pair = bpe_find_pair(l, left, right);
        if (!pair && !(pair = bpe_add_pair(l, left, right))) return;
        pair->count += bpe_cell_weight(l, at), pair->size++;
    }
    bpe_pair *pairs = BPE_ITEMS(bpe_pair, l->pairs);
    for (size_t i = 0; i < BPE_COUNT(bpe_pair, l->pairs); pairs[i++].size = 0) {
        l->bar = BPE_MAX(l->bar, pairs[i].count);
        if (pairs[i].count < l->floor || !bpe_may_merge(l, pairs[i].left, pairs[i].right))
            pairs[i].first = BPE_RETIRED;
        else if (!(pairs[i].places = calloc(pairs[i].size, sizeof(uint32_t))))
            l->error = BPE_ERROR_MEMORY;
    }
    for (uint32_t at = 0; at < last; at++) {
        fetch_ahead(l, at);
        bpe_pair *pair = bpe_find_pair(l, bpe_cell_token(cells[at]), bpe_cell_token(cells[at + 1]));
        if (pair && pair->places) pair->places[pair->size++] = at;
    }
    for (size_t i = 0; i < BPE_COUNT(bpe_pair, l->pairs); i++) bpe_push_pair(l, &pairs[i]);
}

int bpe_learner_new(const bpe_model *model, const bpe_counter *counter, uint64_t floor,
                    bpe_learner **learner) {
    *learner = NULL;
    if (model->byte_mode != !counter->rules) return BPE_ERROR_ARGUMENT;
    bpe_learner *l = calloc(1, sizeof *l);
    if (!l) return BPE_ERROR_MEMORY;
    l->model = model;
    l->rules = counter->rules;
    l->floor = BPE_MAX(floor, model->byte_mode); /* a pair that is nowhere has no first place */
    l->bar = l->floor;
    l->seed = bpe_seed(l);
    l->error = copy_tokens(l) ? lay_words(l, counter) : BPE_ERROR_MEMORY;
    if (!l->error) find_first_pairs(l);
    int status = l->error;
    if (status)
        bpe_learner_free(l);
    else
        *learner = l;
    return status;
}

void bpe_learner_free(bpe_learner *l) {
    if (!l) return;
    const bpe_pair *pairs = BPE_ITEMS(bpe_pair, l->pairs);
    for (size_t i = 0, count = BPE_COUNT(bpe_pair, l->pairs); i < count; i++) {
        BPE_PREFETCH(pairs[BPE_MIN(i + BPE_AHEAD, count - 1)].places);
        free(pairs[i].places);
    }
    bpe_buffer *owned[] = {&l->cells, &l->heavy,      &l->tokens, &l->text,     &l->pairs,
                           &l->heap,  &l->neighbours, &l->seen,   &l->sightings};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) bpe_release(owned[i]);
    free(l->index);
    free(l);
}
