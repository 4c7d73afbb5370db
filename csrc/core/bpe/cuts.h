/* Cuts long words into *fragments* where no token can cross. A fragment merges on its own just as
 * it does in its word, and is far more likely to be in the cache. */
#ifndef BPE_CUTS_H
#define BPE_CUTS_H

#include "../model/model.h"

bool bpe_allocate_crossings(bpe_model *m);

/* Notes the crossing of a merge that makes `token`, whose first `left_size` bytes are one symbol.
 */
void bpe_note_merge(bpe_model *m, bpe_slice token, size_t left_size);

/* Notes every crossing inside a token of a Unigram model. */
void bpe_note_token(bpe_model *m, bpe_slice token);

/* Notes the crossings inside user-defined pieces, once the matchers are loaded. */
void bpe_note_user_pieces(bpe_model *m);

/* Whether no token can span two characters. */
bool bpe_may_cut(const bpe_model *m, uint32_t before, uint32_t after);

/* Writes where the first fragments of a word end, and returns how many: from 1 to BPE_CUTS. */
enum { BPE_CUTS = 256 };
size_t bpe_cut(const bpe_model *m, const uint8_t *word, size_t size, size_t *ends);

#endif
