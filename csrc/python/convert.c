/* Code points to UTF-8, a group at a time and with no branch for each character. A surrogate pair
 * is joined, and a lone one becomes U+FFFD. */
#include "glue.h"

#include "../base/simd.h"
#include "module.h"

enum { GROUP = 16 };

static bool has_simd;

BPE_INLINE uint32_t char_at(const void *chars, size_t width, size_t i) {
    return width == 1   ? ((const uint8_t *)chars)[i]
           : width == 2 ? ((const uint16_t *)chars)[i]
                        : ((const uint32_t *)chars)[i];
}

/* Returns the end of what it wrote, and may write GROUP bytes past that. NULL if the group holds a
 * surrogate or a character past U+FFFF. The compiler turns all but the last loop to vectors. */
BPE_INLINE uint8_t *portable_write_group(const void *chars, size_t width, uint8_t *restrict out) {
    int32_t words[GROUP], sizes[GROUP], any = 0, odd = 0;
    for (size_t i = 0; i < GROUP; i++) any |= (int32_t)char_at(chars, width, i);
    if (any < 0x80) {
        for (size_t i = 0; i < GROUP; i++) out[i] = (uint8_t)char_at(chars, width, i);
        return out + GROUP;
    }
    for (size_t i = 0; i < GROUP; i++) {
        int32_t c = (int32_t)char_at(chars, width, i), two = 0x80c0 | c >> 6 | (c & 0x3f) << 8;
        int32_t three = 0x8080e0 | c >> 12 | (c & 0xfc0) << 2 | (c & 0x3f) << 16;
        int32_t past_one = -(c > 0x7f), past_two = -(c > 0x7ff);
        words[i] = c ^ ((c ^ two) & past_one) ^ ((two ^ three) & past_two);
        sizes[i] = 1 - past_one - past_two;
        odd |= c >> 11 == 0x1b;
    }
    if (odd || any > 0xffff) return NULL;
    for (size_t i = 0; i < GROUP; out += sizes[i++])
        for (size_t k = 0; k < 4; k++) out[k] = (uint8_t)(words[i] >> 8 * k);
    return out;
}

#ifdef BPE_AVX2
/* Spells each character in three bytes, and a shuffle drops those that it does not need. The
 * shuffles take four characters, with a bit for each byte to drop. Their last byte is the size. */
static uint8_t shuffles[256][16];

static void make_shuffles(void) {
    for (unsigned dropped = 0; dropped < 256; dropped++) {
        uint8_t size = 0;
        for (unsigned i = 0; i < 4; i++)
            for (unsigned byte = bpe_bit_count(dropped >> 2 * i & 3); byte < 3; byte++)
                shuffles[dropped][size++] = (uint8_t)(4 * i + byte);
        shuffles[dropped][15] = size;
    }
}

BPE_SIMD inline uint8_t *simd_write_group(const void *chars, size_t width, uint8_t *out) {
    typedef uint16_t units __attribute__((vector_size(32)));
    __m256i all = width == 1 ? _mm256_cvtepu8_epi16(_mm_loadu_si128(chars)) : simd_load(chars);
    if (width == 4) /* what is past U+FFFF becomes U+FFFF */
        all = _mm256_permute4x64_epi64(
            _mm256_packus_epi32(all, simd_load((const char *)chars + 32)), 0xd8);
    units c = (units)all, one = (units)(c >> 7 == 0), two = (units)(c >> 11 == 0);
    if (_mm256_movemask_epi8((__m256i)((c >> 11 == 0x1b) | (c == 0xffff)))) return NULL;
    units first = 0x80e0 | c >> 12 | (c << 2 & 0x3f00) | (two & 0x4000);
    units last = (c & one) | ((0x80 | (c & 0x3f)) & ~one);
    uint32_t dropped = (uint32_t)_mm256_movemask_epi8((__m256i)(one >> 8 | two << 8));
    __m256i a = _mm256_unpacklo_epi16((__m256i)first, (__m256i)last);
    __m256i b = _mm256_unpackhi_epi16((__m256i)first, (__m256i)last);
    __m128i fours[] = {_mm256_castsi256_si128(a), _mm256_castsi256_si128(b),
                       _mm256_extracti128_si256(a, 1), _mm256_extracti128_si256(b, 1)};
    for (size_t i = 0; i < 4; i++, dropped >>= 8) {
        const uint8_t *shuffle = shuffles[dropped & 0xff];
        _mm_storeu_si128((void *)out, _mm_shuffle_epi8(fours[i], _mm_loadu_si128((void *)shuffle)));
        out += shuffle[15];
    }
    return out;
}
#else
#define make_shuffles() ((void)0)
#define simd_write_group portable_write_group
#endif

void glue_convert_setup(bool simd) {
    has_simd = simd;
    make_shuffles();
}

BPE_INLINE size_t convert(bool simd, const char *chars, size_t width, size_t count, uint8_t *out) {
    uint8_t *start = out;
    for (size_t i = 0; i < count;) {
        size_t stop = BPE_MIN(i + GROUP, count), padding = i + GROUP - stop;
        const void *group = chars + i * width;
        uint32_t padded[GROUP];
        BPE_PREFETCH(chars + BPE_MIN(i * width + 2048, count * width));
        if (BPE_RARELY(padding))
            group = memcpy(memset(padded, 0, sizeof padded), group, (stop - i) * width);
        uint8_t *end =
            simd ? simd_write_group(group, width, out) : portable_write_group(group, width, out);
        if (!BPE_RARELY(!end)) out = end - padding, i = stop;
        while (i < stop) {
            uint32_t c = char_at(chars, width, i++);
            if (c >> 10 == 0x36 && i < count && char_at(chars, width, i) >> 10 == 0x37)
                c = 0x10000 + ((c & 0x3ff) << 10 | (char_at(chars, width, i++) & 0x3ff));
            out += bpe_write_char(c >> 11 == 0x1b ? 0xfffd : c, out);
        }
    }
    return (size_t)(out - start);
}

BPE_INLINE size_t convert_any(bool simd, const glue_text *text, uint8_t *out) {
    return text->width == 1   ? convert(simd, text->data, 1, text->size, out)
           : text->width == 2 ? convert(simd, text->data, 2, text->size, out)
                              : convert(simd, text->data, 4, text->size, out);
}

BPE_SIMD size_t convert_simd(const glue_text *text, uint8_t *out) {
    return convert_any(true, text, out);
}

bool glue_convert(glue_text *text, bpe_buffer *utf8) {
    if (!bpe_reserve(utf8, text->size + 2 * GROUP, BPE_MIN(text->width + 1, 4))) return false;
    text->size = has_simd ? convert_simd(text, utf8->data) : convert_any(false, text, utf8->data);
    text->data = (const char *)utf8->data;
    return true;
}

size_t bpe_glue_utf8_prefix(const char *text, size_t size) {
    return bpe_valid_prefix(has_simd, (const uint8_t *)text, size);
}
