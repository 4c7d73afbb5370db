/* What the counter and the learner share. */
#ifndef BPE_COUNTER_H
#define BPE_COUNTER_H

#include "../model/model.h"
#include "../text/split.h"
#include "train.h"

/* ---- pieces.c ---- */

/* A character's role is its script, or one of these. */
enum { BPE_COMMON, BPE_INHERITED, BPE_DIGIT = 253, BPE_WHITE, BPE_BANNED };

typedef struct {
    bpe_piece_options options;
    uint8_t roles[0x10000];
    uint8_t apart[256][256]; /* by role: no piece may hold the one before the other */
} bpe_piece_rules;

void bpe_piece_rules_init(bpe_piece_rules *rules, const bpe_piece_options *options);
uint8_t bpe_script_of(uint32_t c);

BPE_INLINE uint8_t bpe_role_of(const bpe_piece_rules *rules, uint32_t c) {
    return c < 0x10000 ? rules->roles[c] : bpe_script_of(c);
}

/* Whether normalized text of two or more characters may be a piece. */
bool bpe_piece_is_valid(const bpe_piece_rules *rules, const uint8_t *text, size_t size);

/* Both halves index by open addressing, with a hash's high half over a number that is not 0. */
static inline void bpe_put_slot(uint64_t *index, size_t size, uint64_t slot) {
    size_t i = bpe_scale(slot, size);
    while (index[i]) i = i + 1 < size ? i + 1 : 0;
    index[i] = slot;
}

/* ---- The counter ---- */

/* Records lie end to end, each padded to 8 bytes, in the order that their words were added. */
typedef struct {
    uint64_t count, first; /* `first` orders words by where they first occur in the corpus */
    uint32_t size;
    uint8_t text[];
} bpe_counted;

static inline size_t bpe_counted_size(size_t text_size) {
    return (offsetof(bpe_counted, text) + text_size + 7) & ~(size_t)7;
}

struct bpe_counter {
    const bpe_model *model;
    bpe_piece_rules *rules; /* NULL in byte mode */
    bpe_buffer delimiter, normalized;

    bpe_buffer records; /* opens with a record of no text, which counts the barriers */
    uint64_t *index;    /* open addressing: the hash's high half over a record's offset / 8 */
    size_t index_size, words;
    uint64_t seed, bytes, distinct_bytes;

    uint64_t order, rank, weight; /* of the block being counted; `rank` numbers its new words */
    int error;
};

#define BPE_EACH_WORD(word, counter)                                                               \
    for (const bpe_counted *word = bpe_next_word(counter, NULL); word;                             \
         word = bpe_next_word(counter, word))

static inline const bpe_counted *bpe_next_word(const bpe_counter *c, const bpe_counted *word) {
    const uint8_t *next = word ? (const uint8_t *)word + bpe_counted_size(word->size)
                               : c->records.data + bpe_counted_size(0);
    return next < c->records.data + c->records.size ? (const void *)next : NULL;
}

/* ---- words.c ---- */

/* Counts the words of `text` that end at `ends`, at most BPE_ENDS_ROOM of them. */
void bpe_count_words(bpe_counter *c, const uint8_t *text, const size_t *ends, size_t count);
void bpe_count_barrier(bpe_counter *c);

#endif
