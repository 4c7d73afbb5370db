/* Merges a run of symbols: always the best pair, and the leftmost among equals. */
#ifndef BPE_TREE_H
#define BPE_TREE_H

#include "merge.h"

enum { BPE_TREE_LEVELS = 12, BPE_MOST_TREE_SYMBOLS = INT32_MAX };

/* The symbols form a linked list from place 0 on. They never move: a merge leaves its result in the
 * place of its left symbol, and unlinks the right one. */
typedef struct {
    uint32_t count; /* of places */
    uint32_t *symbols, *next, *previous;
    uint32_t *results;                 /* what the pair that starts at each place would make */
    uint32_t *levels[BPE_TREE_LEVELS]; /* the tournament's keys; level 0 has one for each place */
    size_t top;                        /* the highest level */
    uint32_t last_pair[2];             /* the symbols that merged last */
} bpe_tree;

/* Makes every merge, in a tree that lives in `merger->nodes`. False if memory runs out. */
bool bpe_merge_in_tree(const bpe_model *m, bpe_merger *merger, bpe_tree *tree,
                       const uint32_t *symbols, size_t count);

#endif
