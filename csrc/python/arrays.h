/* Loops over whole arrays that the package calls through cffi. They touch no Python object. */
#ifndef BPE_ARRAYS_H
#define BPE_ARRAYS_H

#include <stddef.h>
#include <stdint.h>

/* Whether this build has SIMD code that this processor can run. */
int bpe_glue_has_simd(void);

/* The size of the longest prefix that is valid UTF-8. */
size_t bpe_glue_utf8_prefix(const char *text, size_t size, int simd);

/* For token files, without NumPy. */
void bpe_glue_narrow(const uint32_t *ids, size_t count, uint16_t *out);
void bpe_glue_shift(uint64_t *numbers, size_t count, uint64_t amount);

/* Writes a batch's rows, none of them longer than `width`, as two matrices of that width: the ids
 * filled up with `pad_id`, and a mask that is 1 for an id and 0 for padding. */
void bpe_glue_pad(const uint32_t *ids, const uint64_t *offsets, size_t rows, size_t width,
                  int64_t pad_id, int on_left, int64_t *padded, int64_t *mask);

/* For analysis: how one token is used. Documents are numbered from 1. */
typedef struct {
    uint64_t count, documents, most_in_one, last_document, in_last;
} bpe_glue_use;

/* Adds `ids` to `uses`, which has an entry per token. `document` is the first id's, and the next
 * starts at each of `ends` and after each token that `breaks` marks. Returns the one left open. */
uint64_t bpe_glue_tally(const uint32_t *ids, size_t count, const uint64_t *ends, size_t end_count,
                        const uint8_t *breaks, uint64_t document, bpe_glue_use *uses);

#endif
