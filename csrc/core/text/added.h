/* Added tokens, which are found in a text and never merged. Special tokens are among them. */
#ifndef BPE_ADDED_H
#define BPE_ADDED_H

#include "matcher.h"
#include "steps.h"

/* Fills the model's matchers and `skippable`, once its vocabulary and its steps are loaded. */
bool bpe_load_added(bpe_model *m, bpe_slice list, bpe_error *error);

/* Whether normalized tokens are sought with each space as U+2581. Hugging Face has escaped the
 * spaces by then, unless the step that does so is Metaspace, which adds the prefix too. */
static inline bool bpe_escapes_early(const bpe_model *m) {
    return m->escape && (m->prefix == BPE_PREFIX_SPEC || m->prefix == BPE_PREFIX_EVERY);
}

/* Turns what the normalizers gave into the text in which normalized tokens are sought: with a
 * prefix if `prefixed`, and with its spaces escaped if that is due. */
bpe_text bpe_prefix_and_escape(const bpe_model *m, bpe_rewriter *r, bpe_text text, bool prefixed);

/* One pass over one text. Start with the first four fields set, and the others zero. */
typedef struct {
    const bpe_model *model;
    const bpe_matcher *matcher;
    const bpe_options *options;
    bpe_slice text;
    size_t at;         /* where the next token is sought */
    size_t spaces_end; /* of the last run of whitespace that a token took */
    size_t start, end; /* of the token that was found last, with the whitespace that it takes */
} bpe_added_search;

/* Returns the next token, or NULL. As in Hugging Face, it may lie in whitespace that the last one
 * took, and so start before that one's end, or be left with no text at all. */
const bpe_entry *bpe_next_added(bpe_added_search *search);

#endif
