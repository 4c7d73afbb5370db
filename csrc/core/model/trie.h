/* A trie over the bytes of tokens, as a double array: the child of a node for a byte is the cell at
 * the node's `base` plus that byte, if the cell is labelled with the byte. No two nodes have the
 * same base, so the label proves whose child the cell is. A step is one read, with no search. */
#ifndef BPE_TRIE_H
#define BPE_TRIE_H

#include "model.h"

typedef struct bpe_trie_cell {
    uint32_t base;
    uint32_t label : 9;            /* the byte plus one, or 0 in a free cell */
    uint32_t is_special : 1;       /* its token is a special one */
    uint32_t id : BPE_SYMBOL_BITS; /* of the token that ends here, or BPE_NO_SYMBOL */
} bpe_trie_cell;

/* Moves to a node's child. If it has none, returns false and leaves `*node` of no use. The root is
 * node 0. */
BPE_INLINE bool bpe_trie_step(const bpe_trie_cell *trie, uint32_t *node, uint8_t byte) {
    *node = trie[*node].base + byte;
    return trie[*node].label == byte + 1u;
}

/* The child of a node, or 0 if there is none. */
BPE_INLINE uint32_t bpe_trie_next(const bpe_trie_cell *trie, uint32_t node, uint8_t byte) {
    return bpe_trie_step(trie, &node, byte) ? node : 0;
}

BPE_INLINE uint32_t bpe_trie_id(const bpe_trie_cell *trie, uint32_t node) { return trie[node].id; }

/* Builds the trie of `count` tokens, no two of them equal, in the model's memory. `ids` has room
 * for twice as many, and is reordered. Sets `*cell_count`, unless that is NULL. Returns NULL if
 * memory runs out. */
const bpe_trie_cell *bpe_build_trie(bpe_model *m, uint32_t *ids, size_t count, size_t *cell_count);

#endif
