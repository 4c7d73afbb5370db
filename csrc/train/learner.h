/* The learner's state.
 *
 * The distinct words lie end to end as *cells*, one for each symbol that they start as, with a gap
 * between words. Cells never move, and the number of one is a *place*. A token is written in its
 * first and its last cell, so that both of its neighbours are one step away, and the cells between
 * are gaps. For the word "them", once "the" is a token:
 *
 *   gap  the  gap  the  m  gap
 *
 * A pair gets all of its places in one pass from left to right: the first count, or the merge that
 * makes its newer token. So its list of places is sorted from the start, and its count only falls.
 */
#ifndef BPE_LEARNER_H
#define BPE_LEARNER_H

#include "../core/bpe/merge.h"
#include "counter.h"

/* A cell holds a token, and above it the *weight* of its word: how often that occurs. A weight of
 * BPE_HEAVY or more does not fit, and is in a list. The cell then holds BPE_HEAVY plus the low bits
 * of its number in that list. Those tell it from the other heavy words in its *section* of cells.
 * In a mix with fractions every word is heavy, and a search of the list would triple the time. */
enum {
    BPE_GAP = BPE_NO_SYMBOL,
    BPE_HEAVY = 1 << (31 - BPE_SYMBOL_BITS),
    BPE_SECTION_CELLS = BPE_HEAVY
};

/* Two bit-fields keep it to half a line of the processor's cache. */
typedef struct {
    uint32_t left;
    unsigned right : BPE_SYMBOL_BITS;
    unsigned retired : 1; /* it has been merged, or passed over */
    uint64_t count;
    uint32_t *places; /* first cells of `left`, or NULL. The pair may have left some of them */
    uint32_t place_count;
    uint32_t skipped; /* places at the start of the list that it is known to have left */
} bpe_pair;

/* An entry of the heap: the count and tie-break that a pair had when it was pushed. Both can only
 * have got worse since. */
typedef struct {
    uint64_t count, tie_break;
    uint32_t pair;
} bpe_candidate;

/* What the current merge has seen of one token on one side of it. */
typedef struct {
    uint64_t weight;
    uint32_t place_count;
    uint32_t *next_place; /* in the list of the pair that the two make, if that is kept */
} bpe_neighbour;

typedef struct {
    size_t start;                /* of its text */
    uint32_t size, chars, cells; /* its length, in three units */
} bpe_learned;

struct bpe_learner {
    const bpe_model *model;
    bpe_piece_rules *rules; /* NULL in byte mode */
    uint64_t floor;         /* pairs with a lower count are not kept */
    size_t longest_token;   /* in bytes, in byte mode */
    uint64_t length;        /* of the corpus, in tokens */
    uint64_t seed;

    bpe_buffer cells;         /* uint32_t */
    bpe_buffer heavy_weights; /* uint64_t, by rising place */
    bpe_buffer first_heavy;   /* uint32_t, by section: the number of its first heavy word */
    bpe_buffer tokens;        /* bpe_learned, by id */
    bpe_buffer text;          /* of the tokens, spelled as the model's are */

    bpe_buffer pairs;    /* bpe_pair */
    bpe_index index;     /* of each pair's number plus one */
    bpe_buffer heap;     /* bpe_candidate */
    uint64_t heap_floor; /* pairs with a lower count are not in the heap yet */

    bpe_buffer neighbours, distinct_neighbours, new_places; /* one merge's scratch: see learn.c */
    int error;
};

BPE_INLINE uint32_t bpe_cell_token(uint32_t cell) { return cell & ((1u << BPE_SYMBOL_BITS) - 1); }

BPE_INLINE uint64_t bpe_cell_weight(const bpe_learner *l, uint32_t place) {
    uint32_t weight = BPE_ITEMS(uint32_t, l->cells)[place] >> BPE_SYMBOL_BITS;
    if (weight < BPE_HEAVY) return weight;
    uint32_t first = BPE_ITEMS(uint32_t, l->first_heavy)[place / BPE_SECTION_CELLS];
    return BPE_ITEMS(uint64_t, l->heavy_weights)[first + (weight - first) % BPE_HEAVY];
}

BPE_INLINE bool bpe_pair_is_at(const bpe_learner *l, const bpe_pair *pair, uint32_t place) {
    const uint32_t *cells = BPE_ITEMS(uint32_t, l->cells);
    uint32_t left_cells = BPE_ITEMS(bpe_learned, l->tokens)[pair->left].cells;
    return bpe_cell_token(cells[place]) == pair->left &&
           bpe_cell_token(cells[place + left_cells]) == pair->right;
}

/* ---- pair_table.c. Here and below, a failure is left in `error`. ---- */

enum { BPE_LEAST_PAIR_SLOTS = 1024 }; /* the index starts with so many */

/* These two may return NULL. A pointer to a pair lasts until the next pair is added. */
bpe_pair *bpe_find_pair(const bpe_learner *l, uint32_t left, uint32_t right);
bpe_pair *bpe_add_pair(bpe_learner *l, uint32_t left, uint32_t right);

/* Finding a pair takes two loads from anywhere in memory: its slot, and then the pair. A loop can
 * start the first 2 * BPE_AHEAD turns early, and the second BPE_AHEAD turns early. */
enum { BPE_AHEAD = 16 };
void bpe_prefetch_pair_slot(const bpe_learner *l, uint32_t left, uint32_t right);
void bpe_prefetch_pair(const bpe_learner *l, uint32_t left, uint32_t right);

/* Writes the text of a pair after that of the last token, without keeping it. */
bpe_slice bpe_pair_text(bpe_learner *l, uint32_t left, uint32_t right);
bool bpe_may_merge(bpe_learner *l, uint32_t left, uint32_t right);

/* ---- learn.c ---- */

/* Adds a pair, unless it is too rare or may not merge. Its places then go to `seen->next_place`. */
void bpe_keep_pair(bpe_learner *l, uint32_t left, uint32_t right, bpe_neighbour *seen);

/* Adds the pairs that start with `left`, a token of the model, given all of their places. */
void bpe_add_first_pairs(bpe_learner *l, uint32_t left, const uint32_t *places, size_t count);

/* ---- candidates.c ---- */

void bpe_push_pair(bpe_learner *l, bpe_pair *pair);

/* Retires the best pair, and copies it to `best`, which takes over its list of places. Returns
 * false if no pair reaches the floor. */
bool bpe_pop_pair(bpe_learner *l, bpe_pair *best);

#endif
