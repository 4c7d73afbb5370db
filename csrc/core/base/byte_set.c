/* Builds sets of bytes, and finds their members in a text. */
#include "byte_set.h"

#include "simd.h"

/* bpe_in_range() needs a range to stay on one side of 0x80. Each side has at most 64. */
void bpe_byte_set_add(bpe_byte_set *set, uint8_t byte) {
    bool extends_last = set->count && set->ranges[set->count - 1].high + 1 == byte && byte != 0x80;
    if (!extends_last) set->ranges[set->count++].low = byte;
    set->ranges[set->count - 1].high = byte;
}

BPE_INLINE uint64_t in_ranges(bool simd, const bpe_byte_set *set, const uint8_t *block) {
    uint64_t mask = 0;
    for (size_t i = 0; i < set->count; i++)
        mask |= bpe_in_range(simd, block, set->ranges[i].low, set->ranges[i].high);
    return mask;
}

BPE_SIMD uint64_t in_ranges_simd(const bpe_byte_set *set, const uint8_t *block) {
    return in_ranges(true, set, block);
}

uint64_t bpe_byte_set_mask(const bpe_byte_set *set, bool simd, const uint8_t *text, size_t size) {
    uint8_t spare[BPE_BLOCK_SIZE];
    const uint8_t *block = bpe_block(text, size, spare);
    return (simd ? in_ranges_simd(set, block) : in_ranges(false, set, block)) & bpe_below(size);
}
