/* WordPiece, as BERT has it: a word is spelled from the left, each time by the longest token that
 * fits. Every token but the first has the model's subword prefix, so `playing` may be `play ##ing`.
 * If no token fits somewhere, the whole word is the unknown token. */
#ifndef BPE_WORDPIECE_H
#define BPE_WORDPIECE_H

#include "../model/file.h"

/* Builds `m->wordpiece`, once the vocabulary and the added tokens are loaded. */
bool bpe_load_wordpiece(bpe_model *m, const bpe_file *file, bpe_error *error);

/* Writes the ids of a word that is not empty, at most one for each byte, and returns how many. */
size_t bpe_wordpiece_word(const bpe_model *m, bpe_slice word, uint32_t *ids);

#endif
