/* Unigram spells a word with the tokens whose scores have the greatest sum. Each place where a
 * token matches is an *edge*, as is each character that is no token, and a spelling is a *path*.
 *
 * The two libraries differ in how they add, which settles ties:
 *
 * - Hugging Face adds doubles, from 0 in each word. A word always has the same tokens.
 * - sentencepiece carries one float32 sum along the whole text, so a word's tokens can depend on
 *   all that came before. Then the cache needs a *guard*: guard.c. */
#ifndef BPE_UNIGRAM_H
#define BPE_UNIGRAM_H

#include "../model/file.h"

/* sentencepiece takes a sum that has passed this, on either side of 0, as its new 0. */
#define BPE_LARGEST_SUM 100000.0

/* Working memory, which starts from {0}. */
typedef struct {
    bpe_buffer positions;
    bpe_buffer text, symbols; /* of a word that the guard has searched again */
} bpe_searcher;

/* ---- scores.c ---- */

/* Builds `m->unigram`, once the vocabulary and the added tokens are loaded. */
bool bpe_load_unigram(bpe_model *m, const bpe_file *file, bpe_error *error);

/* ---- search.c ---- */

typedef enum {
    BPE_DOUBLE,
    BPE_DOUBLE_WITH_LEAD, /* which also finds `least_lead` */
    BPE_FLOAT32           /* as sentencepiece adds */
} bpe_arithmetic;

typedef struct {
    bpe_arithmetic arithmetic;
    bool takes_specials; /* special tokens are edges too, as they are in Hugging Face */
    double sum;          /* before the word, and once it is searched, after it */
    double least_lead;   /* a result: of the best path over any other */
} bpe_path;

/* Writes the symbols of a word's best path, at most one for each byte. Returns how many there are,
 * or an error code. */
ptrdiff_t bpe_best_path(const bpe_model *m, bpe_searcher *searcher, bpe_slice word, bpe_path *path,
                        uint32_t *symbols);

static inline double bpe_edge_score(const bpe_model *m, uint32_t symbol) {
    return m->unigram.scores[BPE_MIN(symbol, m->vocab_size)];
}

static inline void bpe_searcher_release(bpe_searcher *searcher) {
    bpe_release(&searcher->positions);
    bpe_release(&searcher->text);
    bpe_release(&searcher->symbols);
}

/* ---- guard.c ---- */

/* As bpe_best_path(), but gives symbols to be cached: if the model carries its sum, they have
 * guards, and must go through the next two functions. */
ptrdiff_t bpe_unigram_word(const bpe_model *m, bpe_searcher *searcher, bpe_slice word,
                           bool takes_specials, uint32_t *symbols);

/* Copies symbols without their guards, and adds their scores to the sum. Stops before a word that
 * the sum puts in doubt, and returns how many it has copied. */
size_t bpe_pass_guards(const bpe_model *m, float *sum, const uint32_t *symbols, size_t count,
                       uint32_t *passed);

/* Searches that word again, from the sum, and leaves its symbols in `searcher->symbols`. Returns
 * how many of the given ones they replace, or an error code. */
ptrdiff_t bpe_search_again(const bpe_model *m, bpe_searcher *searcher, float *sum,
                           const uint32_t *symbols, size_t count);

#endif
