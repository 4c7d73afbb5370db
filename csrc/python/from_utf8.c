/* UTF-8 to a str of 16-bit characters, 16 bytes at a time. CPython's decoder branches on each
 * character, which is a third of the time to decode a text that is not in Latin script. That
 * decoder takes every other text, and every text where there is no AVX2. */
#include "glue.h"

#include "../core/base/simd.h"

/* A shuffle takes eight characters of two bytes, and keeps those whose bit of the mask is set. */
void glue_make_from_utf8_shuffles(glue_shuffles *shuffles) {
    for (unsigned mask = 0; mask < 256; mask++) {
        size_t kept = 0;
        for (uint8_t byte = 0; byte < 16; byte++)
            if (mask >> byte / 2 & 1) shuffles->by_mask[mask][kept++] = byte;
    }
}

#ifdef BPE_AVX2
enum {
    GROUP = 16,     /* bytes that are decoded at once */
    LEAST_SIZE = 64 /* bytes that seems_wide() reads */
};

/* Samples eight places for a byte that is not ASCII. CPython takes runs of ASCII at little cost,
 * and counting their characters first would add 6% to it. */
static bool seems_wide(const uint8_t *text, size_t size) {
    uint64_t samples = 0;
    for (size_t i = 0; i < 8; i++) samples |= bpe_load64(text + size / 8 * i);
    return (samples & 0x8080808080808080) != 0;
}

/* The number of characters, or 0 unless the text is valid and its widest takes just 16 bits. A str
 * must have the narrowest form that holds its characters. */
BPE_SIMD size_t count_wide(const uint8_t *text, size_t size) {
    uint64_t past_8_bits = 0;
    size_t count = size;
    for (size_t at = 0; at < size; at += 64) {
        uint8_t spare[64];
        const uint8_t *block = bpe_block(text + at, size - at, spare);
        if (simd_in_range(block, 0xf0, 0xff)) return 0;  /* first bytes of U+10000 and above */
        past_8_bits |= simd_in_range(block, 0xc4, 0xef); /* first bytes of U+0100 to U+FFFF */
        count -= bpe_bit_count(simd_in_range(block, 0x80, 0xbf)); /* continuation bytes */
    }
    return past_8_bits && bpe_valid_prefix(true, text, size) == size ? count : 0;
}

BPE_SIMD inline __m256i load_lanes(const uint8_t *bytes) {
    return _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)bytes));
}

/* Shifts the six bits of a continuation byte into each lane. */
BPE_SIMD inline __m256i continue_with(__m256i so_far, const uint8_t *bytes) {
    __m256i bits = _mm256_and_si256(load_lanes(bytes), _mm256_set1_epi16(0x3f));
    return _mm256_or_si256(_mm256_slli_epi16(so_far, 6), bits);
}

/* For each of GROUP bytes, the character that it starts, if it starts one. Reads two bytes more. */
BPE_SIMD inline __m256i read_at_every_byte(const uint8_t *bytes) {
    __m256i first = load_lanes(bytes);
    __m256i two = continue_with(first, bytes + 1);
    __m256i three = continue_with(two, bytes + 2); /* the first byte's 1110 falls off the top */
    two = _mm256_and_si256(two, _mm256_set1_epi16(0x7ff));
    __m256i has_two = _mm256_cmpgt_epi16(first, _mm256_set1_epi16(0x7f));
    __m256i has_three = _mm256_cmpgt_epi16(first, _mm256_set1_epi16(0xdf));
    return _mm256_blendv_epi8(_mm256_blendv_epi8(first, two, has_two), three, has_three);
}

BPE_SIMD inline Py_UCS2 *write_eight(const glue_shuffles *shuffles, __m128i eight, unsigned mask,
                                     Py_UCS2 *out) {
    __m128i order = _mm_loadu_si128((const void *)shuffles->by_mask[mask]);
    _mm_storeu_si128((void *)out, _mm_shuffle_epi8(eight, order));
    return out + bpe_bit_count(mask);
}

BPE_SIMD void widen(const glue_shuffles *shuffles, const uint8_t *text, const uint8_t *end,
                    Py_UCS2 *out, const Py_UCS2 *out_end) {
    /* As signed bytes, continuations are the least of all, and 0xbf is the greatest of them. */
    const __m128i last_continuation = _mm_set1_epi8(0xbf - 256);
    /* While so many characters are still to be written, at least as many bytes can be read. */
    for (; out_end - out >= GROUP + 2; text += GROUP) {
        __m256i chars = read_at_every_byte(text);
        __m128i starts = _mm_cmpgt_epi8(_mm_loadu_si128((const void *)text), last_continuation);
        unsigned masks = (unsigned)_mm_movemask_epi8(starts);
        out = write_eight(shuffles, _mm256_castsi256_si128(chars), masks & 0xff, out);
        out = write_eight(shuffles, _mm256_extracti128_si256(chars, 1), masks >> 8, out);
    }
    while (text < end && bpe_is_continuation(*text)) text++;
    while (text < end) {
        uint32_t c;
        text += bpe_read_char(text, (size_t)(end - text), &c);
        *out++ = (Py_UCS2)c;
    }
}
#endif

PyObject *glue_from_utf8(const glue_shuffles *shuffles, const char *utf8, size_t size,
                         const char *errors) {
#ifdef BPE_AVX2
    const uint8_t *text = (const uint8_t *)utf8;
    bool worth_counting = shuffles && size >= LEAST_SIZE && seems_wide(text, size);
    size_t count = worth_counting ? count_wide(text, size) : 0;
    if (count) {
        PyObject *str = PyUnicode_New((Py_ssize_t)count, 0xffff);
        if (!str) return NULL;
        Py_UCS2 *chars = PyUnicode_2BYTE_DATA(str);
        widen(shuffles, text, text + size, chars, chars + count);
        return str;
    }
#else
    (void)shuffles;
#endif
    return PyUnicode_DecodeUTF8(utf8, (Py_ssize_t)size, errors);
}
