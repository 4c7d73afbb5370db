/* Training, as the Python package drives it: count words, then learn merges in short steps.
 *
 * Both halves take a model, made for the purpose. The counter's model says how to normalize and
 * split, and its special and user-defined tokens are barriers. The learner's model is the
 * vocabulary so far: words start as its tokens, and characters that it lacks are barriers. */
#ifndef BPE_TRAIN_H
#define BPE_TRAIN_H

#include "../core/binding.h"

/* Which pieces codepoint training may make. The names are sentencepiece's. */
typedef struct {
    int split_by_unicode_script, split_by_whitespace, split_by_number, split_digits;
    int treat_whitespace_as_suffix, allow_whitespace_only_pieces;
    size_t max_sentencepiece_length;
} bpe_piece_options;

/* ---- Counting: memory follows the distinct words ---- */

typedef struct bpe_counter bpe_counter;

/* `delimiter` is one more barrier, sought in normalized text. Returns NULL if memory runs out. */
bpe_counter *bpe_counter_new(const bpe_model *model, const bpe_piece_options *options,
                             const char *delimiter, size_t delimiter_size);
void bpe_counter_free(bpe_counter *counter);

/* Documents end to end, as in bpecore/_block.py. With `ends` NULL they are lines. */
typedef struct {
    const char *text;
    size_t size;
    const uint64_t *ends;
    size_t count;
    uint32_t flags; /* BPE_CONTINUED and BPE_UNFINISHED */
} bpe_documents;

/* Takes the next document and its flags. Start with *at = *index = 0. Returns 0 after the last. */
int bpe_next_document(const bpe_documents *documents, size_t *at, size_t *index,
                      bpe_documents *one);

/* `order`, below 2^40, is the documents' place in the corpus: it tells which word came first.
 * These functions return an error code. */
int bpe_counter_add(bpe_counter *counter, const bpe_documents *documents, uint64_t order,
                    uint64_t weight);

/* A counter's content, to be read until it changes, and the way to add that to another. */
const char *bpe_counter_dump(bpe_counter *counter, size_t *size);
int bpe_counter_absorb(bpe_counter *counter, const char *dump, size_t size);

/* Frees what only counting needs. Counting may go on afterwards. */
void bpe_counter_rest(bpe_counter *counter);

size_t bpe_counter_boundary(const bpe_counter *counter, const char *text, size_t size,
                            size_t start);

typedef struct {
    uint64_t barriers, bytes; /* by weight */
    uint64_t distinct_bytes;
} bpe_totals;
bpe_totals bpe_counter_totals(const bpe_counter *counter);

/* Adds each character's count to `counts`, which has 0x110000 entries, and lists those that occur
 * in `chars`, which has as many. Returns how many do. */
size_t bpe_counter_chars(const bpe_counter *counter, uint64_t *counts, uint32_t *chars);

/* ---- Learning ---- */

typedef struct bpe_learner bpe_learner;

typedef struct {
    uint32_t left, right;   /* the new token takes the next id after the model's and earlier ones */
    uint64_t count, length; /* of the pair, and of the corpus in tokens afterwards */
} bpe_merge;

/* The model and the counter must outlive the learner.
 * Pairs seen fewer than `floor` times are not kept, and learning ends when only such are left.
 * A floor of 0 goes on to pairs that no longer occur, as sentencepiece does.
 * In byte mode, no new token has more than `longest_token` bytes. */
int bpe_learner_new(const bpe_model *model, const bpe_counter *counter, uint64_t floor,
                    size_t longest_token, bpe_learner **learner);
void bpe_learner_free(bpe_learner *learner);

/* Makes up to `most` merges, fewer if they take long. Returns how many: 0 when none is left. */
ptrdiff_t bpe_learner_step(bpe_learner *learner, bpe_merge *merges, size_t most);

#endif
