/* Training, as the Python package drives it: count words, then learn from them in short steps.
 *
 * Counting and learning merges each take a model, made for the purpose. The counter's model says
 * how to normalize and split, and its special and user-defined tokens are barriers. The learner's
 * model is the vocabulary so far: words start as its tokens, and characters that it lacks are
 * barriers. */
#ifndef BPE_TRAIN_H
#define BPE_TRAIN_H

#include "../core/binding.h"

/* Training's limits. Each has a code of its own, so that an error can name it. */
enum {
    BPE_ERROR_TOTAL_WEIGHT = -110,   /* 2^64 bytes of text, by weight */
    BPE_ERROR_DISTINCT_WORDS = -111, /* 4 GiB of them */
    BPE_ERROR_LEARNED_TEXT = -112    /* 128 MiB of tokens */
};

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

/* Unigram learning needs to know what follows each word. Call this before counting, on every
 * counter of the run. Only for a codepoint model. */
void bpe_counter_note_followers(bpe_counter *counter);

/* Documents end to end, as in bpecore/_native/block.py. With `ends` NULL they are lines. */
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

/* ---- Learning merges ---- */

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

/* ---- Learning a Unigram model ---- */

typedef struct bpe_unigram_learner bpe_unigram_learner;

typedef struct {
    uint64_t unit;           /* the count of a word that occurs once */
    uint64_t least_count;    /* a rarer string is no seed */
    size_t seed_size;        /* the most seeds to start from, beside the alphabet */
    size_t estimates;        /* of the scores, in each round */
    double shrinking_factor; /* the share of the pieces that a round keeps */
    size_t final_size;       /* but it keeps this many, if so many are used */
} bpe_unigram_options;

/* The alphabet is distinct code points, the commonest first, and NUL is not among them. Other
 * characters are barriers. The learner keeps no pointer to its arguments. */
int bpe_unigram_learner_new(const bpe_counter *counter, const uint32_t *alphabet,
                            size_t alphabet_size, const bpe_unigram_options *options,
                            bpe_unigram_learner **learner);
void bpe_unigram_learner_free(bpe_unigram_learner *learner);

/* Runs one round. Returns how many pieces are left, or an error code, which ends learning. */
ptrdiff_t bpe_unigram_learner_step(bpe_unigram_learner *learner);

typedef struct {
    const char *text; /* of each piece, with a NUL after it */
    size_t text_size;
    const float *scores;
    size_t count;
} bpe_scored_pieces;

/* Lists the pieces that are left, which may lack some of the alphabet. The learner owns them. */
int bpe_unigram_learner_pieces(bpe_unigram_learner *learner, bpe_scored_pieces *pieces);

#endif
