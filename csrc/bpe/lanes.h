/* Merges many short words side by side, each in a *lane* of its own. */
#ifndef BPE_LANES_H
#define BPE_LANES_H

#include "pairs.h"

enum {
    BPE_LANES = 64,
    BPE_LANE_PLACES = 32,
    BPE_LANE_SIZE = BPE_LANE_PLACES - 2, /* the most bytes in a word: a guard stands at each end */
    BPE_PAIR_LOOKUPS = 512
};

typedef struct {
    const uint8_t *text;
    const uint32_t *symbols; /* the result, and `count` is its length */
    uint8_t size, count;
    bool whole; /* as for bpe_merge_word() */
} bpe_word;

/* A pair whose merge has yet to be looked up. */
typedef struct {
    uint64_t key, hash;
    size_t place;
} bpe_pair_lookup;

/* Scratch. Lane i has the BPE_LANE_PLACES places from i * BPE_LANE_PLACES on. */
typedef struct {
    uint32_t order[BPE_LANES * BPE_LANE_PLACES];  /* of the pair that starts at each place */
    uint32_t in_use[BPE_LANES];                   /* a bit for each place that holds a symbol */
    uint32_t merges[BPE_LANES * BPE_LANE_PLACES]; /* of the same pair */
    bpe_pair_lookup lookups[BPE_PAIR_LOOKUPS];
    uint32_t symbols[BPE_LANES * BPE_LANE_PLACES];
} bpe_lanes;

/* Sets each word's `symbols` and `count`. They are written to `out`, at most one a byte. */
void bpe_merge_short(const bpe_model *m, bpe_lanes *lanes, bpe_word *words, size_t count,
                     uint32_t *out);

#endif
