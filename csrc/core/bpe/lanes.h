/* Merges many short words side by side, each in a *lane* of its own. */
#ifndef BPE_LANES_H
#define BPE_LANES_H

#include "pairs.h"

enum {
    BPE_LANES = 64,
    BPE_LANE_PLACES = 32,
    BPE_PLACES = BPE_LANES * BPE_LANE_PLACES,
    BPE_LANE_SIZE = BPE_LANE_PLACES - 2, /* the most bytes in a word: a guard stands at each end */
    BPE_PAIR_LOOKUPS = 512,
    BPE_MOST_WORDS = 256
};

typedef struct {
    const uint8_t *text;
    const uint32_t *symbols; /* the result, and `count` is its length */
    uint8_t size, count;
    bool whole; /* as for bpe_merge_word() */
} bpe_word;

/* A pair whose merge has yet to be looked up: its hash, with its place where a merge would be. */
typedef uint64_t bpe_pair_lookup;

/* Scratch, but for the last field. Lane i has the BPE_LANE_PLACES places from i * BPE_LANE_PLACES
 * on. */
typedef struct {
    uint32_t order[BPE_PLACES]; /* of the pair that starts at each place */
    uint32_t symbols[BPE_PLACES];
    uint16_t next[BPE_PLACES], previous[BPE_PLACES]; /* the places of a symbol's neighbours */
    uint32_t merges[BPE_PLACES];                     /* of each pair, if its order does not tell */
    bpe_pair_lookup lookups[BPE_PAIR_LOOKUPS];
    size_t most_merges; /* in a word. With BPE_LANE_SIZE, every word merges to its end. */
} bpe_lanes;

/* Sets the `symbols` and `count` of up to BPE_MOST_WORDS words. The symbols are written to `out`,
 * which has room for BPE_LANE_SIZE a word. */
void bpe_merge_short(const bpe_model *m, bpe_lanes *lanes, bpe_word *words, size_t count,
                     uint32_t *out);

#endif
