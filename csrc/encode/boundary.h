/* Finds places where a whole text can be cut. */
#ifndef BPE_BOUNDARY_H
#define BPE_BOUNDARY_H

#include "../model/model.h"

/* bpe_boundary(), where `may_cut` has the last word on two characters that normalization keeps. */
typedef bool bpe_cut_rule(const void *context, uint32_t before, uint32_t after);
size_t bpe_find_boundary(const bpe_model *m, bpe_slice text, size_t start, bpe_cut_rule *may_cut,
                         const void *context);

#endif
