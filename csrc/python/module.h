/* What cffi calls in the glue. */
#ifndef BPE_MODULE_H
#define BPE_MODULE_H

#include <stddef.h>
#include <stdint.h>

/* Adds Engine, Numbers and Error to the module at this address. Returns 0 on failure. */
int bpe_glue_install(uintptr_t module, int portable);

/* The size of the longest prefix that is valid UTF-8. */
size_t bpe_glue_utf8_prefix(const char *text, size_t size);

/* For token files, without NumPy. */
void bpe_glue_narrow(const uint32_t *ids, size_t count, uint16_t *out);
void bpe_glue_shift(uint64_t *numbers, size_t count, uint64_t amount);

/* For analysis: how one token is used. Documents are numbered from 1. */
typedef struct {
    uint64_t count, documents, most_in_one, last_document, in_last;
} bpe_glue_use;

/* Adds `ids` to `uses`, which has an entry per token. `document` is the first id's, and the next
 * starts at each of `ends` and after each token that `breaks` marks. Returns the one left open. */
uint64_t bpe_glue_tally(const uint32_t *ids, size_t count, const uint64_t *ends, size_t end_count,
                        const uint8_t *breaks, uint64_t document, bpe_glue_use *uses);

#endif
