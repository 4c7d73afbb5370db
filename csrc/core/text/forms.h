/* Unicode's normal forms, from a table that travels in the model.
 *
 * tools/make_step_tables.py writes the tables, and docs/internals/model-format.md gives their
 * layout. */
#ifndef BPE_FORMS_H
#define BPE_FORMS_H

#include "../base/byte_set.h"
#include "rewrite.h"

typedef struct {
    uint8_t *table; /* a copy, into which the next three point */
    const uint8_t *entries, *pairs, *pool;
    size_t entry_count, pair_count, pool_count; /* a form composes if it has pairs */
    uint8_t *checks;                            /* what the quick check needs, by code point */
    bpe_byte_set doubtful_leads; /* the first bytes of the characters that are not stable */
} bpe_form;

/* Returns BPE_OK, BPE_ERROR_MODEL for a damaged table, or BPE_ERROR_MEMORY. Freeing is harmless
 * after an error, and for a form that is all zeros. */
int bpe_form_read(bpe_form *form, bpe_slice table);
void bpe_form_free(bpe_form *form);

/* Whether a character is in the form, and nothing before it can change it or move past it. */
bool bpe_form_is_stable(const bpe_form *form, uint32_t c);

/* Rewrites the rewriter's whole input. `scratch` is working memory. */
void bpe_apply_form(const bpe_form *form, bool simd, bpe_rewriter *r, bpe_buffer *scratch);

#endif
