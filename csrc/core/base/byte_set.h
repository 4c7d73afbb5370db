/* A set of byte values, kept as ranges so that a text can be searched 64 bytes at a time. */
#ifndef BPE_BYTE_SET_H
#define BPE_BYTE_SET_H

#include "base.h"

/* Start from {0}. */
typedef struct {
    struct {
        uint8_t low, high;
    } ranges[128];
    size_t count;
} bpe_byte_set;

/* Adds a byte that is greater than all in the set. */
void bpe_byte_set_add(bpe_byte_set *set, uint8_t byte);

/* A bit for each of a text's first BPE_BLOCK_SIZE bytes that is in the set. */
uint64_t bpe_byte_set_mask(const bpe_byte_set *set, bool simd, const uint8_t *text, size_t size);

#endif
