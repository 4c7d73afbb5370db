/* The learner's state.
 *
 * The distinct words lie end to end as *cells*, one for each symbol that they start as, with a gap
 * between words. Cells never move. A token is written in its first and its last cell, so both of
 * its neighbours are one step away, and the cells between are gaps. Every cell also carries its
 * word's weight.
 *
 * A pair gets all of its places in one pass from left to right: the first count, or the merge that
 * makes its newer token. So its list is born sorted, and its count only falls. */
#ifndef BPE_LEARNER_H
#define BPE_LEARNER_H

#include "../bpe/merge.h"
#include "counter.h"

/* A cell is weight << BPE_SYMBOL_BITS | token. Weights from BPE_HEAVY up are in a side table. */
enum { BPE_GAP = BPE_NO_SYMBOL, BPE_HEAVY = (1 << (32 - BPE_SYMBOL_BITS)) - 1 };

typedef struct {
    uint64_t key, value;
} bpe_keyed;

typedef struct {
    uint32_t left, right;
    uint64_t count;
    uint32_t *places;     /* first cells of `left`; some are stale */
    uint32_t first, size; /* `first` is BPE_RETIRED once the pair is no candidate */
} bpe_pair;
#define BPE_RETIRED UINT32_MAX

/* The count and tie-break that a pair had when it was pushed. Both can only have got worse. */
typedef struct {
    uint64_t count, tie;
    uint32_t pair;
} bpe_candidate;

/* What one merge has seen of a token beside it, on one side. */
typedef struct {
    uint64_t weight;
    uint32_t size, *places;
} bpe_neighbour;

typedef struct {
    size_t start; /* of its text */
    uint32_t size, chars, cells;
} bpe_learned;

struct bpe_learner {
    const bpe_model *model;
    bpe_piece_rules *rules; /* NULL in byte mode */
    uint64_t floor, length, seed;

    bpe_buffer cells, heavy; /* uint32_t; bpe_keyed: a heavy word's first cell and its weight */
    bpe_buffer tokens, text; /* bpe_learned, by id; their text, spelled as the model's */

    bpe_buffer pairs, heap; /* bpe_pair; bpe_candidate */
    uint64_t bar;           /* the heap holds the candidates whose count reaches this */
    uint64_t *index;        /* open addressing: the hash's high half over pair + 1 */
    size_t index_size;

    bpe_buffer neighbours, seen, sightings; /* bpe_neighbour by token * 2 + side; uint32_t twice */
    int error;
};

BPE_INLINE uint32_t bpe_cell_token(uint32_t cell) { return cell & BPE_GAP; }

BPE_INLINE uint64_t bpe_cell_weight(const bpe_learner *l, uint32_t place) {
    uint32_t weight = BPE_ITEMS(uint32_t, l->cells)[place] >> BPE_SYMBOL_BITS;
    if (weight < BPE_HEAVY) return weight;
    const bpe_keyed *heavy = BPE_ITEMS(bpe_keyed, l->heavy);
    for (size_t count = BPE_COUNT(bpe_keyed, l->heavy); count > 1; count -= count / 2)
        if (heavy[count / 2].key <= place) heavy += count / 2;
    return heavy->value;
}

BPE_INLINE bool bpe_pair_is_at(const bpe_learner *l, const bpe_pair *pair, uint32_t place) {
    const uint32_t *cells = BPE_ITEMS(uint32_t, l->cells);
    uint32_t width = BPE_ITEMS(bpe_learned, l->tokens)[pair->left].cells;
    return bpe_cell_token(cells[place]) == pair->left &&
           bpe_cell_token(cells[place + width]) == pair->right;
}

/* ---- candidates.c. Failure is left in `error`. ---- */

/* Pointers to pairs last until the next one is added. */
bpe_pair *bpe_find_pair(const bpe_learner *l, uint32_t left, uint32_t right);
bpe_pair *bpe_add_pair(bpe_learner *l, uint32_t left, uint32_t right);

enum { BPE_AHEAD = 16 }; /* turns of a loop that a fetch from memory takes */

/* Fetches the pair's slot into the processor's cache, or with `deep` what that points at. */
void bpe_fetch_pair(const bpe_learner *l, uint32_t left, uint32_t right, bool deep);

/* Writes the text of a pair after the last token's, without keeping it. */
bpe_slice bpe_pair_text(bpe_learner *l, uint32_t left, uint32_t right);
bool bpe_may_merge(bpe_learner *l, uint32_t left, uint32_t right);

void bpe_push_pair(bpe_learner *l, bpe_pair *pair);

/* Retires the best pair and returns it as it was, or false if none reaches the floor. */
bool bpe_pop_pair(bpe_learner *l, bpe_pair *best);

#endif
