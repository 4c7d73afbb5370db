/* The test runner's side. Each test_*.c lists its tests in a table that ends with {0}. */
#ifndef TESTS_H
#define TESTS_H

#include "support.h"

typedef struct {
    const char *name;
    void (*run)(void);
} test;

#define TEST(function) {#function, function}
#define IDS(...) ((id_list){(uint32_t[]){__VA_ARGS__}, LENGTH(((uint32_t[]){__VA_ARGS__})), 0})

extern const test load_tests[], encode_tests[], cache_tests[], batch_tests[], decode_tests[],
    train_tests[], memory_tests[], automaton_tests[], step_tests[], unigram_tests[],
    wordpiece_tests[], generated_tests[];

/* Scales the generated inputs: 1 under emulators and sanitizers, 10 otherwise. */
extern size_t effort;

/* Whether a text's tokens are spelled as in `between_bars`. */
bool encodes_as(const bpe_model *model, const char *text, uint32_t flags, const char *between_bars);
bool decodes_as(const bpe_model *model, id_list ids, uint32_t flags, const char *text);

/* Loads a file and encodes a text, with each allocation failing in turn. Frees the file. */
void check_failed_allocations(bytes file, const char *text);

/* ---- programs/allocator.c, which the linker puts in front of malloc and its kin ---- */

typedef struct {
    size_t calls, fail_at; /* the call with this number fails; the first is 1 */
    size_t live, peak;     /* bytes */
} heap_state;

extern heap_state heap;

#endif
