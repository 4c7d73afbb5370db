/* Finds places where a whole text can be cut. */
#ifndef BPE_BOUNDARY_H
#define BPE_BOUNDARY_H

#include "../model/model.h"

/* Notes where a cut could change which normalized tokens are found, once those are loaded. */
bool bpe_load_boundaries(bpe_model *m, bpe_error *error);

/* Has the last word on two characters of one word that normalization keeps. If `allows` is NULL, a
 * word is never cut. */
typedef struct {
    bool (*allows)(const void *context, uint32_t before, uint32_t after);
    const void *context;
} bpe_cut_rule;

/* bpe_boundary(), with a rule of the caller's. */
size_t bpe_find_boundary(const bpe_model *m, bpe_slice text, size_t start, bpe_cut_rule rule);

#endif
