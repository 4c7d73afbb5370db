/* The counter's state: each distinct word once, with its count and the place where it first occurs.
 *
 * A *barrier* is text that no token may span and that is not learned from, such as a special token.
 * Only their number is kept. */
#ifndef BPE_COUNTER_H
#define BPE_COUNTER_H

#include "../core/text/prepare.h"
#include "../core/model/model.h"
#include "../core/scan/split.h"
#include "index.h"
#include "pieces.h"

/* A place in the corpus is a block's `order`, above a word's number among those new in the block.
 */
enum { BPE_ORDER_BITS = 40, BPE_NEW_WORD_BITS = 64 - BPE_ORDER_BITS };

/* A word's *follower* is the byte that comes after it in the corpus, if that is always the same. */
enum { BPE_END_FOLLOWS = 0, BPE_BARRIER_FOLLOWS = 0x1f, BPE_MANY_FOLLOWERS = 256 };

/* sentencepiece sees a space as U+2581, and so by that character's first byte. */
static inline uint8_t bpe_follower_of(uint8_t byte) {
    return byte == ' ' ? (uint8_t)BPE_BLOCK[0] : byte;
}

/* A word's record. Records lie end to end in the order that their words were added, each padded to
 * a multiple of BPE_RECORD_UNIT bytes. A record's *number* is its offset in those units. */
typedef struct {
    uint64_t count;
    union {
        uint64_t first_place;
        uint64_t follower; /* in a counter that notes followers */
    };
    uint32_t size;
    uint8_t text[];
} bpe_counted;

enum { BPE_RECORD_UNIT = 8 };

struct bpe_counter {
    const bpe_model *model;
    bpe_piece_rules *rules; /* NULL in byte mode */
    bpe_buffer delimiter;
    bpe_preparer preparer;

    bpe_buffer records; /* record 0 has no text, and counts the barriers */
    bpe_index index;    /* of the other records' numbers */
    size_t words;
    uint64_t seed;
    uint64_t bytes; /* by weight, with one for each barrier */
    uint64_t distinct_bytes;

    bool notes_followers;
    uint32_t last_word; /* the record that waits for its follower, or 0 */

    uint64_t order, weight, new_words; /* of the block that is being counted */
    int error;
};

static inline size_t bpe_counted_size(size_t text_size) {
    size_t size = offsetof(bpe_counted, text) + text_size;
    return (size + BPE_RECORD_UNIT - 1) / BPE_RECORD_UNIT * BPE_RECORD_UNIT;
}

static inline bpe_counted *bpe_counted_at(const bpe_counter *c, uint32_t number) {
    return (void *)(c->records.data + (size_t)number * BPE_RECORD_UNIT);
}

/* A word of up to this many bytes is hashed and compared as two numbers, with no branch on its
 * size. So this many bytes can be read from the start of any word's text. */
enum { BPE_PADDED_SIZE = 16 };

/* What is read of a record lies in two lines of the processor's cache about half the time. */
BPE_INLINE void bpe_prefetch_counted(const bpe_counter *c, uint32_t number) {
    const bpe_counted *word = bpe_counted_at(c, number);
    BPE_PREFETCH(word);
    BPE_PREFETCH(word->text + BPE_PADDED_SIZE - 1);
}

static inline uint32_t bpe_counted_number(const bpe_counter *c, const bpe_counted *word) {
    return (uint32_t)(((const uint8_t *)word - c->records.data) / BPE_RECORD_UNIT);
}

/* These two walk the words, and return NULL after the last. */
static inline const bpe_counted *bpe_next_word(const bpe_counter *c, const bpe_counted *word) {
    const uint8_t *next = (const uint8_t *)word + bpe_counted_size(word->size);
    return next < c->records.data + c->records.size ? (const void *)next : NULL;
}

static inline const bpe_counted *bpe_first_word(const bpe_counter *c) {
    return bpe_next_word(c, bpe_counted_at(c, 0));
}

/* ---- words.c. A failure is left in `error`. ---- */

/* Counts the words of `text` that end at `ends`, at most BPE_ENDS_ROOM of them. */
void bpe_count_words(bpe_counter *c, const uint8_t *text, const size_t *ends, size_t count);
void bpe_count_barrier(bpe_counter *c);

/* Says what follows the word that was counted last. */
void bpe_note_follower(bpe_counter *c, uint64_t follower);

#endif
