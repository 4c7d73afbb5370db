/* A hash table of numbers, by which the counter finds its words and the learner its pairs.
 *
 * It uses open addressing. A slot holds the high half of a hash above a number that is not 0, and
 * is 0 if it is empty. The owner keeps the keys, and compares the one that a number leads to. */
#ifndef BPE_INDEX_H
#define BPE_INDEX_H

#include "../core/base/base.h"

typedef struct {
    uint64_t *slots;
    size_t size;
} bpe_index;

/* The slot where the search for a hash begins. */
BPE_INLINE size_t bpe_index_home(const bpe_index *index, uint64_t hash) {
    return bpe_scale(hash, index->size);
}

BPE_INLINE size_t bpe_index_next(const bpe_index *index, size_t i) {
    return i + 1 < index->size ? i + 1 : 0;
}

BPE_INLINE uint32_t bpe_index_number(const bpe_index *index, size_t i) {
    return (uint32_t)index->slots[i];
}

/* Whether a slot that is not empty may be that of a key with this hash. */
BPE_INLINE bool bpe_index_matches(const bpe_index *index, size_t i, uint64_t hash) {
    return (index->slots[i] ^ hash) >> 32 == 0;
}

BPE_INLINE void bpe_index_set(bpe_index *index, size_t i, uint64_t hash, uint32_t number) {
    index->slots[i] = (hash & ~(uint64_t)UINT32_MAX) | number;
}

/* Adds a number whose key is not in the index yet. Some slot must be empty. */
static inline void bpe_index_add(bpe_index *index, uint64_t hash, uint32_t number) {
    size_t i = bpe_index_home(index, hash);
    while (index->slots[i]) i = bpe_index_next(index, i);
    bpe_index_set(index, i, hash, number);
}

/* Moves to `size` slots, fewer than 2^32. False if memory runs out. */
static inline bool bpe_index_resize(bpe_index *index, size_t size) {
    bpe_index resized = {bpe_table(size, sizeof *index->slots, 0), size};
    if (!resized.slots) return false;
    for (size_t i = 0; i < index->size; i++)
        if (index->slots[i]) bpe_index_add(&resized, index->slots[i], bpe_index_number(index, i));
    free(index->slots);
    *index = resized;
    return true;
}

#endif
