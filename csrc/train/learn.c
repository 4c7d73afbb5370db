/* Makes merges. A merge rewrites its places from left to right and tallies the tokens beside them;
 * only then, once for each distinct neighbour, does it touch the table of pairs. */
#include "learner.h"

enum { BEFORE, AFTER };
enum { STEP_PLACES = 1 << 20, MOST_TEXT = BPE_MAX_MODEL_SIZE / 2 };

static bool add_token(bpe_learner *l, const bpe_pair *pair, size_t size) {
    const bpe_learned *tokens = BPE_ITEMS(bpe_learned, l->tokens);
    bpe_learned a = tokens[pair->left], b = tokens[pair->right];
    bpe_learned token = {l->text.size, (uint32_t)size, a.chars + b.chars, a.cells + b.cells};
    size_t count = BPE_COUNT(bpe_learned, l->tokens) + 1;
    if (count >= BPE_GAP || (l->text.size += size) > MOST_TEXT)
        return l->error = BPE_ERROR_LIMIT, false;
    size_t more = 2 * count * sizeof(bpe_neighbour) - l->neighbours.size;
    if (!bpe_append(&l->tokens, &token, sizeof token) || !bpe_reserve(&l->neighbours, more, 1) ||
        !bpe_reserve(&l->seen, 2 * count, sizeof(uint32_t)) ||
        !bpe_reserve(&l->sightings, pair->size, 4 * sizeof(uint32_t)))
        return l->error = BPE_ERROR_MEMORY, false;
    memset(l->neighbours.data + l->neighbours.size, 0, more);
    l->neighbours.size += more;
    return true;
}

typedef struct {
    bpe_neighbour *neighbours;
    uint32_t *seen, *sightings; /* neighbours, each once; and each with the new pair's place */
    size_t seen_count, sighting_count;
} tally;

BPE_INLINE void sight(tally *t, uint32_t token, unsigned side, uint32_t place, uint64_t weight) {
    uint32_t which = 2 * token + side;
    t->seen[t->seen_count] = which;
    t->seen_count += !t->neighbours[which].size++;
    t->neighbours[which].weight += weight;
    t->sightings[t->sighting_count++] = which;
    t->sightings[t->sighting_count++] = place;
}

static void rewrite(bpe_learner *l, const bpe_pair *pair, uint32_t id, tally *t) {
    uint32_t *cells = BPE_ITEMS(uint32_t, l->cells);
    const bpe_learned *tokens = BPE_ITEMS(bpe_learned, l->tokens);
    uint32_t left_width = tokens[pair->left].cells, width = tokens[id].cells;
    for (uint32_t i = pair->first; i < pair->size && i - pair->first < 16; i++)
        BPE_PREFETCH(&cells[pair->places[i]]);
    for (uint32_t i = pair->first; i < pair->size; i++) {
        if (pair->size - i > 16) BPE_PREFETCH(&cells[pair->places[i + 16]]);
        uint32_t at = pair->places[i];
        if (!bpe_pair_is_at(l, pair, at)) continue;
        uint64_t weight = bpe_cell_weight(l, at);
        uint32_t merged = (cells[at] & ~(uint32_t)BPE_GAP) | id;
        cells[at + left_width - 1] = cells[at + left_width] = BPE_GAP;
        cells[at] = cells[at + width - 1] = merged;
        l->length -= weight;
        uint32_t before = bpe_cell_token(cells[at - 1]), after = bpe_cell_token(cells[at + width]);
        if (before != BPE_GAP) sight(t, before, BEFORE, at - tokens[before].cells, weight);
        if (after != BPE_GAP) sight(t, after, AFTER, at, weight);
    }
}

/* The pair that a neighbour forms with a merged token, or formed with one of its parts. */
static bpe_pair beside(uint32_t neighbour, uint32_t left_part, uint32_t right_part) {
    return neighbour % 2 == AFTER ? (bpe_pair){.left = right_part, .right = neighbour / 2}
                                  : (bpe_pair){.left = neighbour / 2, .right = left_part};
}

/* The pairs lie all over memory, so each is fetched well before its turn. */
static void weaken_old_pairs(bpe_learner *l, bpe_pair merged, const tally *t) {
    for (size_t i = 0; i < t->seen_count + 2 * BPE_AHEAD; i++) {
        for (size_t step = 0, k = i; step < 2; step++, k -= BPE_AHEAD) {
            if (k >= t->seen_count) continue;
            bpe_pair old = beside(t->seen[k], merged.left, merged.right);
            bpe_fetch_pair(l, old.left, old.right, step);
        }
        if (i < 2 * BPE_AHEAD) continue;
        bpe_neighbour *n = &t->neighbours[t->seen[i - 2 * BPE_AHEAD]];
        bpe_pair old = beside(t->seen[i - 2 * BPE_AHEAD], merged.left, merged.right);
        bpe_pair *pair = bpe_find_pair(l, old.left, old.right);
        if (pair && pair->places && (pair->count -= n->weight) < BPE_MAX(l->floor, 1)) {
            free(pair->places);
            pair->places = NULL, pair->first = pair->size = 0;
        }
        *n = (bpe_neighbour){0};
    }
}

static void merge_pair(bpe_learner *l, bpe_pair merged, uint32_t id) {
    tally t = {BPE_ITEMS(bpe_neighbour, l->neighbours), BPE_ITEMS(uint32_t, l->seen),
               BPE_ITEMS(uint32_t, l->sightings), 0, 0};
    size_t first_new = BPE_COUNT(bpe_pair, l->pairs);
    rewrite(l, &merged, id, &t);
    for (size_t i = 0; i < t.seen_count; i++) {
        bpe_pair made = beside(t.seen[i], id, id);
        if (t.neighbours[t.seen[i]].weight >= l->floor)
            bpe_fetch_pair(l, made.left, made.right, false);
    }
    for (size_t i = 0; i < t.seen_count && !l->error; i++) {
        bpe_neighbour *n = &t.neighbours[t.seen[i]];
        bpe_pair made = beside(t.seen[i], id, id);
        if (n->weight < l->floor || !bpe_may_merge(l, made.left, made.right)) continue;
        bpe_pair *pair = bpe_add_pair(l, made.left, made.right);
        if (!pair) break;
        pair->count = n->weight, pair->size = n->size;
        if (!(n->places = pair->places = malloc(n->size * sizeof(uint32_t))))
            l->error = BPE_ERROR_MEMORY;
    }
    for (size_t i = 0; i < t.sighting_count; i += 2) {
        bpe_neighbour *n = &t.neighbours[t.sightings[i]];
        if (n->places) *n->places++ = t.sightings[i + 1];
    }
    /* After the new pairs exist: in "abab" the first merge makes (ab, a) and the second ends it. */
    weaken_old_pairs(l, merged, &t);
    for (size_t i = first_new; i < BPE_COUNT(bpe_pair, l->pairs) && !l->error; i++)
        bpe_push_pair(l, BPE_ITEMS(bpe_pair, l->pairs) + i);
}

ptrdiff_t bpe_learner_step(bpe_learner *l, bpe_merge *merges, size_t most) {
    size_t made = 0;
    for (size_t work = 0; made < most && work < STEP_PLACES && !l->error;) {
        bpe_pair merged;
        if (!bpe_pop_pair(l, &merged)) break;
        /* It may be a token of the first model that its own merges do not reach. */
        bpe_slice text = bpe_pair_text(l, merged.left, merged.right);
        bool is_new = !l->error && bpe_find(l->model, text.data, text.size, ~0u) == BPE_NO_SYMBOL &&
                      add_token(l, &merged, text.size);
        if (is_new) merge_pair(l, merged, (uint32_t)BPE_COUNT(bpe_learned, l->tokens) - 1);
        free(merged.places);
        if (!is_new) continue;
        merges[made++] = (bpe_merge){merged.left, merged.right, merged.count, l->length};
        work += merged.size;
    }
    return l->error ? l->error : (ptrdiff_t)made;
}
