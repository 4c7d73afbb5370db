/* Makes merges.
 *
 * Merging (a, b) into ab turns each pair (x, a) into (x, ab), and each (b, y) into (ab, y). A merge
 * first rewrites its places from left to right, and tallies the *neighbours* x and y that it meets.
 * Only then does it touch the table of pairs, once for each distinct neighbour. */
#include "learner.h"

enum { PLACES_PER_STEP = 1 << 20, MOST_TOKEN_BYTES = BPE_MAX_MODEL_SIZE / 2 };

/* A neighbour's number is its token * SIDES + its side. */
enum { BEFORE, AFTER, SIDES };

/* A place of the pair that the new token makes with a neighbour. */
typedef struct {
    uint32_t neighbour, place;
} new_place;

typedef struct {
    bpe_neighbour *neighbours; /* by number. Between merges all are zero */
    uint32_t *distinct;        /* the numbers of those that were met */
    new_place *places;
    size_t distinct_count, place_count;
} neighbour_tally;

typedef struct {
    uint32_t left, right;
} token_pair;

/* Makes room for a tally of the neighbours at so many places. */
static bool reserve_tally(bpe_learner *l, size_t places) {
    size_t neighbours = SIDES * BPE_COUNT(bpe_learned, l->tokens);
    size_t more_bytes = neighbours * sizeof(bpe_neighbour) - l->neighbours.size;
    if (!bpe_reserve(&l->neighbours, more_bytes, 1)) return false;
    memset(l->neighbours.data + l->neighbours.size, 0, more_bytes);
    l->neighbours.size += more_bytes;
    return bpe_reserve(&l->distinct_neighbours, neighbours, sizeof(uint32_t)) &&
           bpe_reserve(&l->new_places, places, SIDES * sizeof(new_place));
}

static neighbour_tally empty_tally(const bpe_learner *l) {
    return (neighbour_tally){.neighbours = BPE_ITEMS(bpe_neighbour, l->neighbours),
                             .distinct = BPE_ITEMS(uint32_t, l->distinct_neighbours),
                             .places = BPE_ITEMS(new_place, l->new_places)};
}

/* Adds the token whose text, of `size` bytes, bpe_pair_text() has just written. Returns an error
 * code. */
static int add_token(bpe_learner *l, const bpe_pair *pair, size_t size) {
    const bpe_learned *tokens = BPE_ITEMS(bpe_learned, l->tokens);
    bpe_learned a = tokens[pair->left], b = tokens[pair->right];
    bpe_learned token = {l->text.size, (uint32_t)size, a.chars + b.chars, a.cells + b.cells};
    if (BPE_COUNT(bpe_learned, l->tokens) + 1 >= BPE_GAP) return BPE_ERROR_LIMIT;
    if (l->text.size + size > MOST_TOKEN_BYTES) return BPE_ERROR_LEARNED_TEXT;
    l->text.size += size;
    if (!bpe_append(&l->tokens, &token, sizeof token)) return BPE_ERROR_MEMORY;
    return reserve_tally(l, pair->place_count) ? BPE_OK : BPE_ERROR_MEMORY;
}

BPE_INLINE void note_neighbour(neighbour_tally *tally, uint32_t token, unsigned side,
                               uint32_t place, uint64_t weight) {
    uint32_t number = token * SIDES + side;
    bpe_neighbour *neighbour = &tally->neighbours[number];
    /* It is written each time and counted only the first, which takes no branch. */
    tally->distinct[tally->distinct_count] = number;
    tally->distinct_count += neighbour->place_count == 0;
    neighbour->place_count++;
    neighbour->weight += weight;
    tally->places[tally->place_count++] = (new_place){number, place};
}

/* The two neighbours of a place are often in different lines of the processor's cache. */
BPE_INLINE void prefetch_place(const uint32_t *cells, uint32_t at, uint32_t width) {
    BPE_PREFETCH(&cells[at - 1]);
    BPE_PREFETCH(&cells[at + width]);
}

static void rewrite_places(bpe_learner *l, const bpe_pair *pair, uint32_t id,
                           neighbour_tally *tally) {
    uint32_t *cells = BPE_ITEMS(uint32_t, l->cells);
    const bpe_learned *tokens = BPE_ITEMS(bpe_learned, l->tokens);
    uint32_t left_cells = tokens[pair->left].cells, all_cells = tokens[id].cells;
    const uint32_t *places = pair->places;
    size_t count = pair->place_count;
    for (size_t i = pair->skipped; i < BPE_MIN(count, (size_t)pair->skipped + BPE_AHEAD); i++)
        prefetch_place(cells, places[i], all_cells);
    for (size_t i = pair->skipped; i < count; i++) {
        if (i + BPE_AHEAD < count) prefetch_place(cells, places[i + BPE_AHEAD], all_cells);
        uint32_t at = places[i];
        if (!bpe_pair_is_at(l, pair, at)) continue;
        uint64_t weight = bpe_cell_weight(l, at);
        uint32_t new_cell = cells[at] - bpe_cell_token(cells[at]) + id;
        /* The inner ends of the two tokens become gaps, unless they are the outer ends too. */
        cells[at + left_cells - 1] = BPE_GAP;
        cells[at + left_cells] = BPE_GAP;
        cells[at] = new_cell;
        cells[at + all_cells - 1] = new_cell;
        l->length -= weight;

        uint32_t before = bpe_cell_token(cells[at - 1]);
        uint32_t after = bpe_cell_token(cells[at + all_cells]);
        if (before != BPE_GAP)
            note_neighbour(tally, before, BEFORE, at - tokens[before].cells, weight);
        if (after != BPE_GAP) note_neighbour(tally, after, AFTER, at, weight);
    }
}

/* The pair that a neighbour makes with the nearer one of two tokens. */
static token_pair pair_with(uint32_t neighbour, token_pair tokens) {
    if (neighbour % SIDES == BEFORE) return (token_pair){neighbour / SIDES, tokens.left};
    return (token_pair){tokens.right, neighbour / SIDES};
}

void bpe_keep_pair(bpe_learner *l, uint32_t left, uint32_t right, bpe_neighbour *seen) {
    if (seen->weight < l->floor || !bpe_may_merge(l, left, right)) return;
    bpe_pair *pair = bpe_add_pair(l, left, right);
    if (!pair) return;
    pair->count = seen->weight;
    pair->place_count = seen->place_count;
    pair->places = malloc(pair->place_count * sizeof *pair->places);
    if (!pair->places) l->error = BPE_ERROR_MEMORY;
    seen->next_place = pair->places;
}

static void add_new_pairs(bpe_learner *l, uint32_t id, const neighbour_tally *tally) {
    token_pair both_ends = {id, id};
    for (size_t i = 0; i < tally->distinct_count; i++) {
        token_pair made = pair_with(tally->distinct[i], both_ends);
        if (tally->neighbours[tally->distinct[i]].weight >= l->floor)
            bpe_prefetch_pair_slot(l, made.left, made.right);
    }
    for (size_t i = 0; i < tally->distinct_count && !l->error; i++) {
        token_pair made = pair_with(tally->distinct[i], both_ends);
        bpe_keep_pair(l, made.left, made.right, &tally->neighbours[tally->distinct[i]]);
    }
    for (size_t i = 0; i < tally->place_count; i++) {
        bpe_neighbour *neighbour = &tally->neighbours[tally->places[i].neighbour];
        if (neighbour->next_place) *neighbour->next_place++ = tally->places[i].place;
    }
}

void bpe_add_first_pairs(bpe_learner *l, uint32_t left, const uint32_t *places, size_t count) {
    if (!reserve_tally(l, count)) {
        l->error = BPE_ERROR_MEMORY;
        return;
    }
    const uint32_t *cells = BPE_ITEMS(uint32_t, l->cells);
    neighbour_tally tally = empty_tally(l);
    for (size_t i = 0; i < count; i++) {
        if (i + BPE_AHEAD < count) BPE_PREFETCH(&cells[places[i + BPE_AHEAD] + 1]);
        uint32_t at = places[i];
        note_neighbour(&tally, bpe_cell_token(cells[at + 1]), AFTER, at, bpe_cell_weight(l, at));
    }
    add_new_pairs(l, left, &tally);
    for (size_t i = 0; i < tally.distinct_count; i++)
        tally.neighbours[tally.distinct[i]] = (bpe_neighbour){0};
}

/* A pair that becomes too rare ever to merge, or occurs nowhere, gives up its list of places. */
static void lower_count(bpe_learner *l, token_pair tokens, uint64_t weight) {
    bpe_pair *pair = bpe_find_pair(l, tokens.left, tokens.right);
    if (!pair || !pair->places) return;
    pair->count -= weight;
    if (pair->count >= l->floor && pair->count > 0) return;
    free(pair->places);
    pair->places = NULL;
    pair->place_count = 0;
    pair->skipped = 0;
}

/* Lowers the counts of the pairs that the merge has ended, and clears the tally. The loop runs on
 * past the last neighbour, since each is prefetched in two steps before its turn. */
static void lower_old_pairs(bpe_learner *l, token_pair merged, const neighbour_tally *tally) {
    size_t count = tally->distinct_count;
    for (size_t i = 0; i < count + 2 * BPE_AHEAD; i++) {
        if (i < count) {
            token_pair later = pair_with(tally->distinct[i], merged);
            bpe_prefetch_pair_slot(l, later.left, later.right);
        }
        if (i >= BPE_AHEAD && i - BPE_AHEAD < count) {
            token_pair soon = pair_with(tally->distinct[i - BPE_AHEAD], merged);
            bpe_prefetch_pair(l, soon.left, soon.right);
        }
        if (i >= 2 * BPE_AHEAD) {
            uint32_t number = tally->distinct[i - 2 * BPE_AHEAD];
            lower_count(l, pair_with(number, merged), tally->neighbours[number].weight);
            tally->neighbours[number] = (bpe_neighbour){0};
        }
    }
}

/* Merges a pair into the last token. */
static void merge_pair(bpe_learner *l, const bpe_pair *pair) {
    uint32_t id = (uint32_t)BPE_COUNT(bpe_learned, l->tokens) - 1;
    size_t first_new_pair = BPE_COUNT(bpe_pair, l->pairs);
    neighbour_tally tally = empty_tally(l);
    rewrite_places(l, pair, id, &tally);
    /* The new pairs come first: in "abab" the first place makes (ab, a), and the second ends it. */
    add_new_pairs(l, id, &tally);
    lower_old_pairs(l, (token_pair){pair->left, pair->right}, &tally);
    for (size_t i = first_new_pair; i < BPE_COUNT(bpe_pair, l->pairs) && !l->error; i++)
        bpe_push_pair(l, BPE_ITEMS(bpe_pair, l->pairs) + i);
}

/* Makes a pair a token, and returns whether it did. Its text may already be a token of the first
 * model, which that model's own merges do not reach. */
static bool learn_pair(bpe_learner *l, const bpe_pair *pair) {
    const unsigned any_kind = ~0u;
    bpe_slice text = bpe_pair_text(l, pair->left, pair->right);
    if (l->error || bpe_find(l->model, text.data, text.size, any_kind) != BPE_NO_SYMBOL)
        return false;
    l->error = add_token(l, pair, text.size);
    if (l->error) return false;
    merge_pair(l, pair);
    return true;
}

ptrdiff_t bpe_learner_step(bpe_learner *l, bpe_merge *merges, size_t most) {
    size_t made = 0, places = 0;
    bpe_pair best;
    while (made < most && places < PLACES_PER_STEP && !l->error && bpe_pop_pair(l, &best)) {
        if (learn_pair(l, &best)) {
            merges[made++] = (bpe_merge){best.left, best.right, best.count, l->length};
            places += best.place_count;
        }
        free(best.places);
    }
    return l->error ? l->error : (ptrdiff_t)made;
}
