/* The core's SIMD code: three operations, each with a portable twin.
 *
 * A hot function is written once, as BPE_INLINE with a `simd` argument, and instantiated twice:
 * by a wrapper marked BPE_SIMD that passes true, and by a plain call that passes false. The model
 * picks one at run time, so the build needs no flags. Define BPE_PORTABLE to leave SIMD out. */
#ifndef BPE_SIMD_H
#define BPE_SIMD_H

#include "base.h"

enum { BPE_BLOCK_SIZE = 64 }; /* the bytes of text that one mask of bits describes */

/* A bit for each of 64 bytes that lies in [low, high]. Both bounds are on one side of 0x80. */
static inline uint64_t portable_in_range(const uint8_t *p, uint8_t low, uint8_t high) {
    const uint64_t each_byte = 0x0101010101010101ull;
    const uint64_t top_bits = each_byte * 0x80;
    /* Multiplying by this moves the top bits of eight bytes side by side into the highest byte. */
    const uint64_t gather = 0x0002040810204081ull;
    uint64_t bits = 0;
    for (unsigned i = 0; i < 64; i += 8) {
        /* Eight bytes at once. Adding to a byte's low seven bits carries into its top bit if they
         * reach a bound, and never into the next byte. */
        uint64_t eight = bpe_load64(p + i);
        uint64_t low_bits = eight & ~top_bits;
        uint64_t reaches_low = low_bits + each_byte * (0x80u - (low & 0x7f));
        uint64_t passes_high = low_bits + each_byte * (0x7fu - (high & 0x7f));
        uint64_t on_their_side = low < 0x80 ? ~eight : eight;
        uint64_t inside = reaches_low & ~passes_high & on_their_side & top_bits;
        bits |= ((inside * gather) >> 56) << i;
    }
    return bits;
}

/* The place of the lowest bit. With no bit set it is of no use, but defined. */
static inline uint64_t portable_lowest(uint64_t bits) { return bpe_lowest_bit(bits | 1ull << 63); }

/* The least of 32 keys. */
static inline uint32_t portable_least(const uint32_t *keys) {
    uint32_t least = keys[0];
    for (size_t i = 1; i < 32; i++) least = BPE_MIN(least, keys[i]);
    return least;
}

#if !defined(BPE_PORTABLE) &&                                                                      \
    ((defined(__GNUC__) && defined(__x86_64__)) || (defined(BPE_MICROSOFT) && defined(_M_X64)))
#include "avx2.h"

BPE_SIMD inline __m256i simd_load(const void *p) { return _mm256_loadu_si256(p); }

BPE_SIMD inline uint64_t simd_in_half(const uint8_t *p, uint8_t low, uint8_t high) {
    if (low == high)
        return (uint32_t)_mm256_movemask_epi8(
            _mm256_cmpeq_epi8(simd_load(p), _mm256_set1_epi8((char)low)));
    /* Slides the range to the bottom of the signed bytes, where one comparison finds it. */
    __m256i slid = _mm256_add_epi8(simd_load(p), _mm256_set1_epi8((char)(128 - low)));
    __m256i bound = _mm256_set1_epi8((char)(high - low - 127));
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(bound, slid));
}

BPE_SIMD inline uint64_t simd_in_range(const uint8_t *p, uint8_t low, uint8_t high) {
    return simd_in_half(p, low, high) | simd_in_half(p + 32, low, high) << 32;
}

BPE_SIMD inline uint64_t simd_lowest(uint64_t bits) { return _tzcnt_u64(bits); }

BPE_SIMD inline uint32_t simd_least(const uint32_t *keys) {
    __m256i eight = _mm256_min_epu32(_mm256_min_epu32(simd_load(keys), simd_load(keys + 8)),
                                     _mm256_min_epu32(simd_load(keys + 16), simd_load(keys + 24)));
    __m128i four = _mm_min_epu32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256(eight, 1));
    __m128i two = _mm_min_epu32(four, _mm_shuffle_epi32(four, _MM_SHUFFLE(1, 0, 3, 2)));
    __m128i one = _mm_min_epu32(two, _mm_shuffle_epi32(two, _MM_SHUFFLE(2, 3, 0, 1)));
    return (uint32_t)_mm_cvtsi128_si32(one);
}

#elif !defined(BPE_PORTABLE) && (defined(__AARCH64EL__) || defined(_M_ARM64))
#include <arm_neon.h>

#define BPE_SIMD static

static inline bool bpe_has_simd(void) { return true; }

/* NEON has no instruction that gathers a bit a byte: weigh each byte, then add neighbours. */
static inline uint64_t simd_gather(uint8x16_t a, uint8x16_t b, uint8x16_t c, uint8x16_t d) {
    uint8x16_t weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201ull));
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(vandq_u8(a, weights), vandq_u8(b, weights)),
                                vpaddq_u8(vandq_u8(c, weights), vandq_u8(d, weights)));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}

static inline uint8x16_t simd_in_quarter(const uint8_t *p, uint8_t low, uint8_t high) {
    return vcleq_u8(vsubq_u8(vld1q_u8(p), vdupq_n_u8(low)), vdupq_n_u8((uint8_t)(high - low)));
}

static inline uint64_t simd_in_range(const uint8_t *p, uint8_t low, uint8_t high) {
    return simd_gather(simd_in_quarter(p, low, high), simd_in_quarter(p + 16, low, high),
                       simd_in_quarter(p + 32, low, high), simd_in_quarter(p + 48, low, high));
}

#define simd_lowest portable_lowest

static inline uint32_t simd_least(const uint32_t *keys) {
    uint32x4_t least = vld1q_u32(keys);
    for (size_t i = 4; i < 32; i += 4) least = vminq_u32(least, vld1q_u32(keys + i));
    return vminvq_u32(least);
}

#else
#define BPE_SIMD static
#define simd_in_range portable_in_range
#define simd_lowest portable_lowest
#define simd_least portable_least

static inline bool bpe_has_simd(void) { return false; }
#endif

BPE_INLINE uint64_t bpe_in_range(bool simd, const uint8_t *p, uint8_t low, uint8_t high) {
    return simd ? simd_in_range(p, low, high) : portable_in_range(p, low, high);
}

BPE_INLINE size_t bpe_lowest(bool simd, uint64_t bits) {
    return (size_t)(simd ? simd_lowest(bits) : portable_lowest(bits));
}

BPE_INLINE uint32_t bpe_least(bool simd, const uint32_t *keys) {
    return simd ? simd_least(keys) : portable_least(keys);
}

/* Gives 64 readable bytes for the `size` at `text`, padded with zeros in `spare` if need be. */
BPE_INLINE const uint8_t *bpe_block(const uint8_t *text, size_t size, uint8_t spare[64]) {
    if (size >= 64) return text;
    memset(spare, 0, 64);
    return memcpy(spare, text, size);
}

#endif
