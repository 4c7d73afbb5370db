/* UTF-8 to the 16-bit characters of a str, 16 bytes at a time. CPython's decoder branches on each
 * character, which was a third of the time to decode a text that is not in Latin script. Without
 * AVX2 that decoder does the work. */
#include "glue.h"

#include "../base/simd.h"

#ifdef BPE_AVX2
enum { GROUP = 16 };

static size_t header_size;        /* of a wide str; 0 leaves every text to CPython */
static uint8_t shuffles[256][16]; /* each gathers those of eight characters that have their bit */

void glue_widen_setup(bool simd) {
    header_size = simd ? glue_wide_header_size() : 0;
    for (unsigned kept = 0; kept < 256; kept++)
        for (unsigned byte = 0, size = 0; byte < 16; byte++)
            if (kept >> byte / 2 & 1) shuffles[kept][size++] = (uint8_t)byte;
}

/* CPython takes runs of ASCII at little cost, and counting would add 6% to them. */
static bool seems_wide(const uint8_t *text, size_t size) {
    uint64_t samples = 0;
    for (size_t i = 0; i < 8; i++) samples |= bpe_load64(text + size / 8 * i);
    return samples & 0x8080808080808080;
}

/* The number of characters, or 0 unless the text is valid and its widest takes just 16 bits. */
BPE_SIMD size_t count_wide(const uint8_t *text, size_t size) {
    uint64_t past_8_bits = 0;
    size_t count = size;
    for (size_t at = 0; at < size; at += 64) {
        uint8_t spare[64];
        const uint8_t *p = bpe_block(text + at, size - at, spare);
        if (simd_in_range(p, 0xf0, 0xff)) return 0;
        past_8_bits |= simd_in_range(p, 0xc4, 0xef);
        count -= bpe_bit_count(simd_in_range(p, 0x80, 0xbf));
    }
    return past_8_bits && bpe_valid_prefix(true, text, size) == size ? count : 0;
}

typedef uint16_t units __attribute__((vector_size(32)));

BPE_SIMD inline units load_units(const uint8_t *p) {
    return (units)_mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)p));
}

BPE_SIMD inline uint16_t *gather(__m128i eight, unsigned kept, uint16_t *out) {
    _mm_storeu_si128((void *)out, _mm_shuffle_epi8(eight, _mm_loadu_si128((void *)shuffles[kept])));
    return out + bpe_bit_count(kept);
}

/* Reads a character at every byte, and keeps those where one starts. */
BPE_SIMD void widen(const uint8_t *p, const uint8_t *end, uint16_t *out, const uint16_t *out_end) {
    for (; out_end - out >= GROUP + 2; p += GROUP) { /* so there are as many bytes to read */
        units first = load_units(p), two = first << 6 | (load_units(p + 1) & 0x3f);
        units three = two << 6 | (load_units(p + 2) & 0x3f);
        __m256i all = (__m256i)((first & (units)(first >> 7 == 0)) |
                                (two & 0x7ff & (units)(first >> 5 == 6)) |
                                (three & (units)(first >> 5 == 7)));
        __m128i starts = _mm_cmpgt_epi8(_mm_loadu_si128((const void *)p), _mm_set1_epi8(-65));
        unsigned kept = (unsigned)_mm_movemask_epi8(starts);
        out = gather(_mm256_castsi256_si128(all), kept & 0xff, out);
        out = gather(_mm256_extracti128_si256(all, 1), kept >> 8, out);
    }
    while (p < end && bpe_is_continuation(*p)) p++;
    for (uint32_t c; p < end; *out++ = (uint16_t)c) p += bpe_read_char(p, (size_t)(end - p), &c);
}

PyObject *glue_str(const char *utf8, size_t size, const char *errors) {
    const uint8_t *text = (const uint8_t *)utf8;
    size_t count = header_size && size >= 64 && seems_wide(text, size) ? count_wide(text, size) : 0;
    if (!count) return PyUnicode_DecodeUTF8(utf8, (Py_ssize_t)size, errors);
    /* The stable ABI has no call for a blank str, but a repeated one is new and nobody else's. */
    PyObject *one = PyUnicode_FromOrdinal(0x100);
    PyObject *str = one ? PySequence_Repeat(one, (Py_ssize_t)count) : NULL;
    Py_XDECREF(one);
    if (!str) return NULL;
    uint16_t *chars = (void *)((char *)str + header_size);
    widen(text, text + size, chars, chars + count);
    return str;
}
#else
void glue_widen_setup(bool simd) { (void)simd; }

PyObject *glue_str(const char *utf8, size_t size, const char *errors) {
    return PyUnicode_DecodeUTF8(utf8, (Py_ssize_t)size, errors);
}
#endif
