/* Checking and writing UTF-8. */
#include "simd.h"

size_t bpe_read_char_before(const uint8_t *text, size_t size, uint32_t *code_point) {
    size_t start = size - 1;
    while (start && size - start < BPE_MAX_CHAR_SIZE && bpe_is_continuation(text[start])) start--;
    if (bpe_read_char(text + start, size - start, code_point) == size - start) return size - start;
    *code_point = BPE_INVALID;
    return 1;
}

size_t bpe_write_char(uint32_t c, uint8_t *out) {
    static const uint8_t lead_bits[BPE_MAX_CHAR_SIZE + 1] = {0, 0, 0xc0, 0xe0, 0xf0}; /* by size */
    size_t size = c < 0x80 ? 1 : c < 0x800 ? 2 : c < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--) {
        out[i] = (uint8_t)(0x80 | (c & 0x3f));
        c >>= 6;
    }
    out[0] = (uint8_t)(lead_bits[size] | c);
    return size;
}

/* Checks 64 bytes that start on a character, through masks with a bit for each byte. Returns how
 * many are whole characters, or 0 if there is an error or a character of four bytes, which is rare.
 * A mask that is shifted left by one marks the bytes that follow its own. */
BPE_INLINE size_t valid_in_block(bool simd, const uint8_t *block) {
    uint64_t not_ascii = bpe_in_range(simd, block, 0x80, 0xff);
    if (!not_ascii) return 64;
    uint64_t leads_two = bpe_in_range(simd, block, 0xc2, 0xdf);
    uint64_t leads_three = bpe_in_range(simd, block, 0xe0, 0xef);
    uint64_t low_continuations = bpe_in_range(simd, block, 0x80, 0x9f);
    uint64_t high_continuations = bpe_in_range(simd, block, 0xa0, 0xbf);
    uint64_t leads = leads_two | leads_three;
    uint64_t continuations = low_continuations | high_continuations;

    uint64_t called_for = (leads << 1) | (leads_three << 2);
    uint64_t misplaced = called_for ^ continuations;
    uint64_t other_bytes = not_ascii & ~(leads | continuations);
    uint64_t overlong = (bpe_in_range(simd, block, 0xe0, 0xe0) << 1) & low_continuations;
    uint64_t surrogates = (bpe_in_range(simd, block, 0xed, 0xed) << 1) & high_continuations;
    if (misplaced | other_bytes | overlong | surrogates) return 0;

    uint64_t unfinished = (leads_two & ~bpe_below(63)) | (leads_three & ~bpe_below(62));
    return unfinished ? bpe_lowest_bit(unfinished) : 64;
}

BPE_INLINE size_t valid_prefix(bool simd, const uint8_t *text, size_t size) {
    size_t at = 0;
    while (at < size) {
        uint8_t spare[64];
        size_t valid = valid_in_block(simd, bpe_block(text + at, size - at, spare));
        if (valid) {
            at += valid;
            continue;
        }
        size_t stop = at + BPE_MIN(size - at, 64);
        while (at < stop) {
            uint32_t c;
            size_t char_size = bpe_read_char(text + at, size - at, &c);
            if (c == BPE_INVALID) return at;
            at += char_size;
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
            for (size_t k = 0; k < BPE_BLOCK_CHAR_SIZE; k++)
                if (count + k < capacity) out[count + k] = (uint8_t)BPE_BLOCK[k];
            count += BPE_BLOCK_CHAR_SIZE;
            continue;
        }
        if (bpe_is_block(text + i, size - i)) {
            byte = ' ';
            i += BPE_BLOCK_CHAR_SIZE - 1;
        }
        if (count < capacity) out[count] = byte;
        count++;
    }
    return count;
}
