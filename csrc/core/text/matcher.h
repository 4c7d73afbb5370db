/* Finds the tokens that are matched in a text, not merged. */
#ifndef BPE_MATCHER_H
#define BPE_MATCHER_H

#include "../model/model.h"

/* A flag beside those of the file, for the unknown piece of a SentencePiece model. It is no special
 * token, but transformers and llama.cpp match its text along with those. It does not decode to that
 * text, so a lossless call spells it out. */
enum { BPE_UNKNOWN_PIECE = 2 * BPE_NORMALIZED };

bool bpe_matcher_add(bpe_matcher *matcher, bpe_slice text, uint32_t id, uint32_t flags,
                     bpe_error *error);
void bpe_matcher_finish(bpe_matcher *matcher, bool simd);

/* The longest entry that starts `text` and that `options` allow (with NULL, any), or NULL. */
const bpe_entry *bpe_match(const bpe_matcher *matcher, const uint8_t *text, size_t size,
                           const bpe_options *options);

/* Whether any text could have a match. */
BPE_INLINE bool bpe_may_match(const bpe_matcher *matcher, const bpe_options *options) {
    if (!matcher->longest) return false;
    return matcher->any_always || !options || options->allowed_count ||
           options->flags & BPE_ALLOW_SPECIAL;
}

/* The first match at `*at` or later. Moves `*at` to it, or to `size` if there is none. */
const bpe_entry *bpe_search(const bpe_matcher *matcher, const uint8_t *text, size_t size,
                            size_t *at, const bpe_options *options);

#endif
