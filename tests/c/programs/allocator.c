/* Counts allocations, and fails a chosen one. Link with --wrap for each of the five functions. */
#include <malloc.h>

#include "../tests.h"

void *__real_malloc(size_t), *__real_calloc(size_t, size_t), *__real_realloc(void *, size_t);
void *__real_aligned_alloc(size_t, size_t);
void __real_free(void *);

heap_state heap;

static bool fails(void) { return ++heap.calls == heap.fail_at; }

#ifdef _WIN32
#define malloc_usable_size _msize
#endif

static size_t size_of(void *block) { return block ? malloc_usable_size(block) : 0; }

static void *counted(void *block) {
    if ((heap.live += size_of(block)) > heap.peak) heap.peak = heap.live;
    return block;
}

void *__wrap_malloc(size_t size) { return fails() ? NULL : counted(__real_malloc(size)); }

void *__wrap_calloc(size_t count, size_t size) {
    return fails() ? NULL : counted(__real_calloc(count, size));
}

#ifndef _WIN32
void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    return fails() ? NULL : counted(__real_aligned_alloc(alignment, size));
}
#endif

/* The peak counts both blocks, as if the old one had to be copied. */
void *__wrap_realloc(void *old, size_t size) {
    size_t before = size_of(old);
    void *block = fails() ? NULL : counted(__real_realloc(old, size));
    if (block) heap.live -= before;
    return block;
}

void __wrap_free(void *block) {
    heap.live -= size_of(block);
    __real_free(block);
}

#ifdef REPORT_HEAP
__attribute__((destructor)) static void report(void) {
    fprintf(stderr, "%zu %zu\n", heap.peak, heap.live);
}
#endif
