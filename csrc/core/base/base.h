/* Small tools that every file uses: growing buffers, loads, bits, hashing and UTF-8. */
#ifndef BPE_BASE_H
#define BPE_BASE_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "../binding.h"

/* Microsoft's compiler, or Clang in its mode, for x86-64 or AArch64. Neither defines __GNUC__. */
#if defined(_MSC_VER) && defined(_WIN64)
#define BPE_MICROSOFT
#include <intrin.h>
#endif

#if defined(__GNUC__) && !defined(__OPTIMIZE_SIZE__)
#define BPE_INLINE static inline __attribute__((always_inline))
#define BPE_OUTLINE __attribute__((noinline))
#define BPE_RARELY(condition) __builtin_expect(!!(condition), 0)
#define BPE_PREFETCH(address) __builtin_prefetch(address)
#elif defined(BPE_MICROSOFT)
#define BPE_INLINE static __forceinline
#define BPE_OUTLINE __declspec(noinline)
#define BPE_RARELY(condition) (condition)
#ifdef _M_X64
#define BPE_PREFETCH(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define BPE_PREFETCH(address) ((void)(address))
#endif
#else
#define BPE_INLINE static inline
#define BPE_OUTLINE
#define BPE_RARELY(condition) (condition)
#define BPE_PREFETCH(address) ((void)(address))
#endif

#define BPE_MIN(a, b) ((a) < (b) ? (a) : (b))
#define BPE_MAX(a, b) ((a) > (b) ? (a) : (b))

typedef struct {
    const uint8_t *data;
    size_t size;
} bpe_slice;

#define BPE_LITERAL(text) ((bpe_slice){(const uint8_t *)(text), sizeof(text) - 1})

/* Removes `prefix` from the start of `rest`, if it is there. */
bool bpe_take_prefix(bpe_slice *rest, const char *prefix);

/* ---- Memory ---- */

/* An array that grows. It starts from {0}, and its sizes are in bytes, whatever it holds. */
typedef struct {
    uint8_t *data;
    size_t size, capacity;
} bpe_buffer;

#define BPE_ITEMS(type, buffer) ((type *)(void *)(buffer).data)
#define BPE_COUNT(type, buffer) ((buffer).size / sizeof(type))

bool bpe_grow(bpe_buffer *buffer, size_t count, size_t item_size);
void bpe_release(bpe_buffer *buffer);

/* Makes room for `count` more items. On success `data` is not NULL. */
static inline bool bpe_reserve(bpe_buffer *buffer, size_t count, size_t item_size) {
    return count < (buffer->capacity - buffer->size) / item_size ||
           bpe_grow(buffer, count, item_size);
}

static inline bool bpe_append(bpe_buffer *buffer, const void *data, size_t size) {
    if (!bpe_reserve(buffer, size, 1)) return false;
    if (size) memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    return true;
}

#ifdef _WIN32 /* which has no aligned memory that free() takes */
#define aligned_alloc(alignment, size) ((void)(alignment), malloc(size))
#endif

enum { BPE_CACHE_LINE = 64, BPE_HUGE_PAGE = 2 << 20 };

/* Memory that is read at random: aligned to a cache line, or if it is large to a huge page. That
 * is only for speed, and nothing may rely on it. free() releases the memory. */
void *bpe_aligned(size_t size);

/* The same, with every byte set to `fill`. */
void *bpe_table(size_t count, size_t item_size, int fill);

/* Asks for huge pages behind memory that has not been touched yet. */
void bpe_prefer_huge_pages(void *data, size_t size);

/* Asks in one call for the pages of memory that is about to be written. False if it cannot. */
bool bpe_populate_pages(void *data, size_t size);

/* Sorts indices into `keys` by their keys: stably, in linear time. `order` has room for twice
 * `count`. */
void bpe_sort(uint32_t *order, size_t count, const uint32_t *keys);

/* ---- Loads and bits. The first byte is the lowest, on any processor. ---- */

#if defined(_WIN32) || (defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
BPE_INLINE uint32_t bpe_load32(const uint8_t *p) {
    uint32_t value;
    memcpy(&value, p, sizeof value);
    return value;
}

BPE_INLINE uint64_t bpe_load64(const uint8_t *p) {
    uint64_t value;
    memcpy(&value, p, sizeof value);
    return value;
}

BPE_INLINE void bpe_store64(uint8_t *p, uint64_t value) { memcpy(p, &value, sizeof value); }
#else
BPE_INLINE uint32_t bpe_load32(const uint8_t *p) {
    return (uint32_t)p[0] | (uint32_t)p[1] << 8 | (uint32_t)p[2] << 16 | (uint32_t)p[3] << 24;
}

BPE_INLINE uint64_t bpe_load64(const uint8_t *p) {
    return bpe_load32(p) | (uint64_t)bpe_load32(p + 4) << 32;
}

BPE_INLINE void bpe_store64(uint8_t *p, uint64_t value) {
    for (size_t i = 0; i < sizeof value; i++) p[i] = (uint8_t)(value >> 8 * i);
}
#endif

/* A mask of the lowest `count` bits. `count` may be 64 or more. */
BPE_INLINE uint64_t bpe_below(size_t count) { return count < 64 ? (1ull << count) - 1 : ~0ull; }

#ifdef __GNUC__
BPE_INLINE unsigned bpe_bit_count(uint64_t bits) { return (unsigned)__builtin_popcountll(bits); }
#else
/* Counts in each two bits, each four and each byte, then adds the bytes. Microsoft's __popcnt64
 * would crash on a processor that lacks the instruction. */
BPE_INLINE unsigned bpe_bit_count(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555ull;
    bits = (bits & 0x3333333333333333ull) + (bits >> 2 & 0x3333333333333333ull);
    bits = (bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0full;
    return (unsigned)(bits * 0x0101010101010101ull >> 56);
}
#endif

/* For the place of the lowest or the highest bit, some bit must be set. */
#ifdef __GNUC__
BPE_INLINE unsigned bpe_lowest_bit(uint64_t bits) { return (unsigned)__builtin_ctzll(bits); }
BPE_INLINE unsigned bpe_highest_bit(uint64_t bits) { return 63 - (unsigned)__builtin_clzll(bits); }
#elif defined(BPE_MICROSOFT)
BPE_INLINE unsigned bpe_lowest_bit(uint64_t bits) {
    unsigned long place;
    _BitScanForward64(&place, bits);
    return place;
}
BPE_INLINE unsigned bpe_highest_bit(uint64_t bits) {
    unsigned long place;
    _BitScanReverse64(&place, bits);
    return place;
}
#else
BPE_INLINE unsigned bpe_lowest_bit(uint64_t bits) { return bpe_bit_count(~bits & (bits - 1)); }
BPE_INLINE unsigned bpe_highest_bit(uint64_t bits) {
    unsigned place = 0;
    while (bits >>= 1) place++;
    return place;
}
#endif

/* ---- Hashing ---- */

/* Odd multipliers whose bits look random. */
#define BPE_ODD_1 0x9e3779b97f4a7c15ull
#define BPE_ODD_2 0xd6e8feb86659fd93ull
#define BPE_ODD_3 0xc2b2ae3d27d4eb4full

/* Multiplies, and folds the high half of the 128-bit product onto the low half. */
BPE_INLINE uint64_t bpe_mix(uint64_t a, uint64_t b) {
#if defined(BPE_MICROSOFT)
    uint64_t high = __umulh(a, b);
#elif defined(__SIZEOF_INT128__) && !defined(__wasm__)
    uint64_t high = (uint64_t)(__extension__(unsigned __int128) a * b >> 64);
#else
    uint64_t a_low = (uint32_t)a, a_high = a >> 32;
    uint64_t b_low = (uint32_t)b, b_high = b >> 32;
    uint64_t first_cross = a_high * b_low + (a_low * b_low >> 32);
    uint64_t second_cross = a_low * b_high + (uint32_t)first_cross;
    uint64_t high = a_high * b_high + (first_cross >> 32) + (second_cross >> 32);
#endif
    return (a * b) ^ high;
}

/* Tables are seeded by their owner's address, which differs from run to run, so that keys cannot
 * be chosen to collide. No result depends on a hash. */
static inline uint64_t bpe_seed(const void *owner) {
    return bpe_mix(bpe_mix((uintptr_t)owner ^ BPE_ODD_3, BPE_ODD_1), BPE_ODD_2);
}

/* Takes 16 bytes at a time. The last 16 or fewer are read as two numbers, which may overlap. */
BPE_INLINE uint64_t bpe_hash(uint64_t seed, const uint8_t *p, size_t size) {
    uint64_t state = (seed + size) * BPE_ODD_1;
    uint64_t a = 0, b = 0;
    if (size >= 8) {
        for (size_t i = 0; i + 16 < size; i += 16)
            state = bpe_mix(bpe_load64(p + i) ^ seed, bpe_load64(p + i + 8) ^ state);
        a = bpe_load64(p + (size > 16 ? size - 16 : 0));
        b = bpe_load64(p + size - 8);
    } else if (size >= 4) {
        a = bpe_load32(p);
        b = bpe_load32(p + size - 4);
    } else if (size) {
        a = (uint64_t)p[0] << 16 | (uint64_t)p[size / 2] << 8 | p[size - 1];
    }
    return bpe_mix(bpe_mix(a ^ seed, b ^ state), BPE_ODD_2);
}

/* Maps a hash's high bits to [0, count), for a count below 2^32. */
BPE_INLINE size_t bpe_scale(uint64_t hash, size_t count) {
    return (size_t)((hash >> 32) * count >> 32);
}

/* ---- UTF-8 ---- */

#define BPE_BLOCK "\xe2\x96\x81"       /* U+2581, SentencePiece's visible space */
#define BPE_REPLACEMENT "\xef\xbf\xbd" /* U+FFFD */
#define BPE_INVALID 0xffffffffu        /* in place of a code point */

enum { BPE_BLOCK_CHAR = 0x2581, BPE_BLOCK_CHAR_SIZE = 3, BPE_MAX_CHAR_SIZE = 4 };

BPE_INLINE bool bpe_is_continuation(uint8_t byte) { return (byte & 0xc0) == 0x80; }

BPE_INLINE bool bpe_is_surrogate(uint32_t c) { return c >= 0xd800 && c <= 0xdfff; }

BPE_INLINE bool bpe_is_block(const uint8_t *p, size_t size) {
    return size >= 3 && p[0] == 0xe2 && p[1] == 0x96 && p[2] == 0x81;
}

/* Reads one character and returns its size. A byte that starts none is BPE_INVALID, of size 1.
 * A lead byte that does not suit a size gives a code point outside that size's range. */
BPE_INLINE size_t bpe_read_char(const uint8_t *p, size_t size, uint32_t *code_point) {
    uint32_t lead = p[0];
    if (lead < 0x80) {
        *code_point = lead;
        return 1;
    }
    if (size >= 2 && bpe_is_continuation(p[1])) {
        uint32_t rest = p[1] - 0x80u; /* six bits from each continuation byte */
        if (lead >= 0xc2 && lead <= 0xdf) {
            *code_point = ((lead - 0xc0) << 6) + rest;
            return 2;
        }
        if (size >= 3 && bpe_is_continuation(p[2])) {
            rest = (rest << 6) + (p[2] - 0x80u);
            uint32_t c = ((lead - 0xe0) << 12) + rest;
            if (c >= 0x800 && c <= 0xffff && !bpe_is_surrogate(c)) {
                *code_point = c;
                return 3;
            }
            if (size >= 4 && bpe_is_continuation(p[3])) {
                c = ((lead - 0xf0) << 18) + (rest << 6) + (p[3] - 0x80u);
                if (c >= 0x10000 && c <= 0x10ffff) {
                    *code_point = c;
                    return 4;
                }
            }
        }
    }
    *code_point = BPE_INVALID;
    return 1;
}

/* The same for the last character of a text that is not empty. */
size_t bpe_read_char_before(const uint8_t *text, size_t size, uint32_t *code_point);

/* Returns the character's size. `out` has room for BPE_MAX_CHAR_SIZE. */
size_t bpe_write_char(uint32_t code_point, uint8_t *out);

/* The size of the longest prefix that is valid UTF-8. */
size_t bpe_valid_prefix(bool simd, const uint8_t *text, size_t size);

/* Exchanges spaces and U+2581s. Writes at most `capacity` bytes and returns the whole size. */
size_t bpe_swap_spaces(const uint8_t *text, size_t size, uint8_t *out, size_t capacity);

#endif
