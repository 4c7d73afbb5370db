/* Slices, memory, sorting and the text of errors. */
#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE /* for madvise */
#endif
#include "base.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

enum { SMALL_PAGE = 4096, LEAST_GROWTH = 256 };
enum { MANY_PAGES = 16 * SMALL_PAGE };

bool bpe_take_prefix(bpe_slice *rest, const char *prefix) {
    size_t size = strlen(prefix);
    if (rest->size < size || memcmp(rest->data, prefix, size)) return false;
    *rest = (bpe_slice){rest->data + size, rest->size - size};
    return true;
}

bool bpe_grow(bpe_buffer *buffer, size_t count, size_t item_size) {
    size_t most = (size_t)PTRDIFF_MAX / 2;
    if (buffer->size > most || count >= (most - buffer->size) / item_size) return false;
    size_t needed = buffer->size + (count + 1) * item_size;
    size_t capacity = BPE_MAX(needed, buffer->capacity + buffer->capacity / 2 + LEAST_GROWTH);
    uint8_t *data = realloc(buffer->data, capacity);
    if (!data) return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void bpe_release(bpe_buffer *buffer) {
    free(buffer->data);
    *buffer = (bpe_buffer){0};
}

#ifdef MADV_HUGEPAGE
/* Advises on whole pages from the block's first to its last, so that its mapping stays in one piece
 * and realloc can still move it without a copy. */
static bool advise(void *data, size_t size, int advice) {
    uintptr_t start = (uintptr_t)data & ~(uintptr_t)(SMALL_PAGE - 1);
    return madvise((void *)start, (uintptr_t)data + size - start, advice) == 0;
}
#endif

/* A huge page takes one fault and one entry of the TLB, where small pages take 512 of each. */
void bpe_prefer_huge_pages(void *data, size_t size) {
#ifdef MADV_HUGEPAGE
    if (size >= BPE_HUGE_PAGE) advise(data, size, MADV_HUGEPAGE);
#else
    (void)data;
    (void)size;
#endif
}

bool bpe_populate_pages(void *data, size_t size) {
#ifdef MADV_POPULATE_WRITE
    return advise(data, size, MADV_POPULATE_WRITE);
#else
    (void)data;
    (void)size;
    return false;
#endif
}

void *bpe_aligned(size_t size) {
    size_t alignment = size >= BPE_HUGE_PAGE / 2 ? BPE_HUGE_PAGE : BPE_CACHE_LINE;
    size_t rounded = (BPE_MAX(size, 1) + alignment - 1) & ~(alignment - 1);
    void *memory = aligned_alloc(alignment, rounded);
    if (!memory) return NULL;
    if (alignment == BPE_HUGE_PAGE)
        bpe_prefer_huge_pages(memory, rounded);
    else if (size >= MANY_PAGES) /* one call for them all saves 4% of loading a small model */
        bpe_populate_pages(memory, size);
    return memory;
}

void *bpe_table(size_t count, size_t item_size, int fill) {
    if (count > (size_t)PTRDIFF_MAX / 2 / item_size) return NULL;
    void *table = bpe_aligned(count * item_size);
    return table ? memset(table, fill, count * item_size) : NULL;
}

enum { RADIX = 1 << 11 };

/* One pass of a radix sort, by the digit that starts at bit `shift` of each key. */
static void sort_by_digit(const uint32_t *from, uint32_t *to, size_t count, const uint32_t *keys,
                          unsigned shift) {
    uint32_t starts[RADIX + 1] = {0};
    for (size_t i = 0; i < count; i++) starts[(keys[from[i]] >> shift) % RADIX + 1]++;
    for (size_t digit = 0; digit < RADIX; digit++) starts[digit + 1] += starts[digit];
    for (size_t i = 0; i < count; i++) {
        uint32_t digit = (keys[from[i]] >> shift) % RADIX;
        to[starts[digit]++] = from[i];
    }
}

void bpe_sort(uint32_t *order, size_t count, const uint32_t *keys) {
    uint32_t unsorted_bits = 0; /* a bit that is the same in every key needs no pass */
    for (size_t i = 0; i < count; i++) unsorted_bits |= keys[order[i]] ^ keys[order[0]];
    uint32_t *from = order, *to = order + count;
    while (unsorted_bits) {
        unsigned shift = bpe_lowest_bit(unsorted_bits);
        sort_by_digit(from, to, count, keys, shift);
        unsorted_bits &= ~((RADIX - 1u) << shift);
        uint32_t *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != order) memcpy(order, from, count * sizeof *order);
}

const char *bpe_strerror(ptrdiff_t code) {
    switch (code) {
    case BPE_ERROR_MEMORY: return "out of memory";
    case BPE_ERROR_MODEL: return "not a .model file, or a damaged one";
    case BPE_ERROR_VERSION: return "the model's format is newer than this bpecore: upgrade it";
    case BPE_ERROR_UNSUPPORTED: return "the model is not of a kind that bpecore runs";
    case BPE_ERROR_NEEDS_PYTHON:
        return "this model's split pattern or normalizer needs Python: `bpecore convert` compiles "
               "it, or says why it cannot";
    case BPE_ERROR_LIMIT: /* loading names its own limits, so this speaks of the other calls */
        return "the model is past a limit, such as 256 bytes for what a normalization rule matches";
    case BPE_ERROR_GROWTH:
        return "the model's normalizers make this text over 256 times as long, which is the limit";
    case BPE_ERROR_ID: return "no token has this id";
    case BPE_ERROR_ARGUMENT: return "an option is invalid, or asks for a token the model lacks";
    case BPE_ERROR_MISSING_BYTE: return "the text holds a byte that the model has no token for";
    case BPE_ERROR_LOSSY:
        return "this model cannot encode losslessly: that takes a token for every byte, and no "
               "normalization, trimming or added space that decoding leaves in place";
    default: return code < 0 ? "unknown error" : "no error";
    }
}
