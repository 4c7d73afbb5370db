/* Other ways to spell a text than a Unigram model's best: the next best, and random ones. They are
 * for training a network on varied tokens, so they are not in the embeddable core. */
#ifndef BPE_PATHS_H
#define BPE_PATHS_H

#include "../core/binding.h"

typedef struct {
    uint32_t *ids;
    size_t *ends; /* of each token, in the text. All bytes of a character but the last are empty */
    size_t count;
    double score;
} bpe_spelling;

/* The text is what bpe_normalize_text() gives, and the model one that follows sentencepiece.
 * The spellings start as zeros, and are to be freed even after an error. */

/* Writes up to `most` spellings, best first. Returns how many there are, or an error code. */
ptrdiff_t bpe_best_spellings(const bpe_model *model, const char *text, size_t size,
                             bpe_spelling *spellings, size_t most);

/* Draws one of all spellings, with odds of exp(`alpha` * score). Returns an error code. */
int bpe_draw_spelling(const bpe_model *model, const char *text, size_t size, double alpha,
                      uint64_t seed, bpe_spelling *spelling);

void bpe_spellings_free(bpe_spelling *spellings, size_t count);

#endif
