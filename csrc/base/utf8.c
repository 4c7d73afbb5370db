/* Checking and writing UTF-8. */
#include "simd.h"

size_t bpe_write_char(uint32_t c, uint8_t *out) {
    if (c < 0x80) return out[0] = (uint8_t)c, 1;
    size_t size = c < 0x800 ? 2 : c < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i; i--, c >>= 6) out[i] = (uint8_t)(0x80 | (c & 0x3f));
    out[0] = (uint8_t)(0xf00 >> size | c);
    return size;
}

/* A block that starts on a character is valid if its continuation bytes are exactly those that its
 * lead bytes call for. Four-byte characters are rare, and go one at a time, as errors do. */
BPE_INLINE size_t valid_prefix(bool simd, const uint8_t *text, size_t size) {
    size_t at = 0;
    while (at < size) {
        uint8_t spare[64];
        const uint8_t *p = bpe_block(text + at, size - at, spare);
        size_t stop = at + BPE_MIN(size - at, 64);
        uint64_t high = bpe_in_range(simd, p, 0x80, 0xff);
        if (!high) {
            at = stop;
            continue;
        }
        uint64_t two = bpe_in_range(simd, p, 0xc2, 0xdf), three = bpe_in_range(simd, p, 0xe0, 0xef);
        uint64_t low_tail = bpe_in_range(simd, p, 0x80, 0x9f);
        uint64_t high_tail = bpe_in_range(simd, p, 0xa0, 0xbf), tail = low_tail | high_tail;
        uint64_t overlong = bpe_in_range(simd, p, 0xe0, 0xe0) << 1 & low_tail;
        uint64_t surrogate = bpe_in_range(simd, p, 0xed, 0xed) << 1 & high_tail;
        uint64_t expected = (two | three) << 1 | three << 2;
        if (!(overlong | surrogate | (expected ^ tail) | (high ^ (two | three | tail)))) {
            uint64_t cut_off = (two & 1ull << 63) | (three & 3ull << 62);
            at = cut_off ? at + bpe_lowest_bit(cut_off) : stop;
            continue;
        }
        for (uint32_t c; at < stop;) {
            size_t step = bpe_read_char(text + at, size - at, &c);
            if (c == BPE_INVALID) return at;
            at += step;
        }
    }
    return size;
}

BPE_SIMD size_t valid_prefix_simd(const uint8_t *text, size_t size) {
    return valid_prefix(true, text, size);
}

size_t bpe_valid_prefix(bool simd, const uint8_t *text, size_t size) {
    return simd ? valid_prefix_simd(text, size) : valid_prefix(false, text, size);
}

size_t bpe_swap_spaces(const uint8_t *text, size_t size, uint8_t *out, size_t capacity) {
    size_t count = 0;
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = text[i];
        if (byte == ' ') {
            for (size_t k = 0; k < 3; k++, count++)
                if (count < capacity) out[count] = (uint8_t)BPE_BLOCK[k];
            continue;
        }
        if (bpe_is_block(text + i, size - i)) byte = ' ', i += 2;
        if (count < capacity) out[count] = byte;
        count++;
    }
    return count;
}
