/* The Unigram learner's state.
 *
 * Learning starts from many more pieces than are wanted (unigram_seeds.c), and drops the least
 * useful ones round by round (unigram_learn.c). Each round reads every way to spell every word.
 *
 * The distinct words lie end to end, and the number of a character among them is a *place*. The
 * pieces that match at a place are all prefixes of the longest one. So a place names only that
 * piece, and each piece names its own longest prefix:
 *
 *   word      t     h    e    m
 *   longest   them  he   em   m          them -> the -> t -> none
 *
 * That takes four bytes for a place, and no text is searched after seeding. */
#ifndef BPE_UNIGRAM_LEARNER_H
#define BPE_UNIGRAM_LEARNER_H

#include "counter.h"

/* The characters of the alphabet come first among the pieces, the commonest first. */
enum { BPE_NO_PIECE, BPE_FIRST_PIECE };

enum { BPE_LONGEST_PIECE = 512 }; /* in characters */

/* After each word, `text` holds this number plus the word's follower. */
enum { BPE_WORD_END = 0x110000 };

typedef struct {
    uint64_t count;           /* of its occurrences or its uses, by the last pass over the words */
    float score, probability; /* the first is the logarithm of the second */
    uint32_t prefix;          /* the longest piece that it starts with */
    uint32_t place;           /* one place where it matches */
    uint16_t length;          /* in characters */
    bool dropped;             /* a character stays even so, and stands for the unknown piece */
} bpe_trial_piece;

typedef struct {
    uint64_t count;
    uint32_t place, length;
} bpe_laid_word;

struct bpe_unigram_learner {
    bpe_unigram_options options;
    uint64_t total_bytes; /* of the corpus, by weight */

    bpe_buffer words;  /* bpe_laid_word */
    bpe_buffer text;   /* uint32_t, by place: a code point, or a word's end */
    uint32_t *longest; /* by place */
    bpe_buffer pieces; /* bpe_trial_piece, each after its prefix */

    /* Scratch, with an entry for each place of the longest word and one for its end. */
    double *sums, *flows;
    uint32_t *choices;

    bpe_buffer result_text, result_scores;
};

/* Lays out the words, and makes a piece of each character of the alphabet and of each string that
 * may be a seed. Their counts are their occurrences. Returns an error code. */
int bpe_find_seeds(bpe_unigram_learner *l, const bpe_counter *counter, const uint32_t *alphabet,
                   size_t alphabet_size);

#endif
