/* The queue takes words and tokens in the order of the text, and gives their ids to the output.
 *
 * It lets work pile up, so that each step is a short loop over many words:
 *
 *   queued   A word has its key, and its line of the cache is being fetched.     queue.c
 *   staged   It was in the cache, and its symbols are in a row with the others.  lookup.c
 *   missed   It was not, and is listed with its place in that row.               lookup.c
 *
 * To *settle* is to merge the misses and to write out the row, with their symbols put in place.
 *
 * Nothing here points into a text once a call has returned. So words can stay in the queue from
 * one text to the next, and short texts fill the loops as well as a long one does. */
#ifndef BPE_QUEUE_H
#define BPE_QUEUE_H

#include "../bpe/lanes.h"
#include "cache.h"

enum {
    BPE_QUEUED = 128,
    BPE_MISSES = BPE_MOST_WORDS,
    BPE_STAGED = 4096,
    BPE_LONG_WORD_BYTES = 1 << 14,
    BPE_TAIL = 256,
    BPE_COPY_SYMBOLS = 16 /* a short run of symbols is copied as this many */
};

typedef struct {
    uint64_t head; /* Apart from `tail`, or the compiler joins their stores, which is slower. */
    bpe_slot *line;
    uint64_t tail;
    const uint8_t *long_text; /* set only for a long word */
} bpe_queued;

/* Where the symbols of a miss will come from. */
typedef enum {
    BPE_FROM_LANE,
    BPE_FROM_SPILL,
    BPE_FROM_MERGER,
    BPE_DOCUMENT_END /* no word, but a place in the row to report */
} bpe_miss_kind;

typedef struct {
    bpe_key key;
    const uint8_t *text; /* a long word's copy, or `short_text` */
    uint8_t short_text[BPE_SHORT + 1];
    union {
        uint64_t lane_word, spill_place; /* as in a slot */
    };
    uint32_t staged_before; /* its place in the row */
    uint8_t kind;           /* a bpe_miss_kind */
    bool fills_slot;        /* it has made a slot pending */
} bpe_miss;

typedef struct {
    size_t queued_count, staged_count, miss_count, lane_word_count, long_word_bytes;
    /* A key is made by reading past its word, so words from here on are read from a padded copy. */
    const uint8_t *tail_start;
    uint8_t tail[BPE_TAIL + BPE_SHORT];

    bpe_queued queued[BPE_QUEUED];
    bpe_slot own_slots[BPE_QUEUED];          /* for the entries that are no words */
    uint8_t long_words[BPE_LONG_WORD_BYTES]; /* copies of those that are queued or missed */
    uint32_t staged[BPE_STAGED + BPE_COPY_SYMBOLS];
    bpe_miss misses[BPE_MISSES];

    bpe_word lane_words[BPE_MISSES];
    bpe_lanes lanes;
    uint32_t lane_symbols[BPE_MISSES * BPE_LANE_SIZE + BPE_COPY_SYMBOLS];
} bpe_queue;

/* All of these leave a failure in the encoder's `error`. Offsets are found by walking the text, so
 * if the output takes offsets, a flush is due before that text goes. */

/* Queues the first `count` words of a normalized text, at least one. They lie end to end, and none
 * is empty. */
void bpe_queue_words(bpe_encoder *e, bpe_slice text, const size_t *ends, size_t count);

/* Queues the end of a word, which a run of unknown characters does not pass. */
void bpe_queue_word_end(bpe_encoder *e);

/* Queues a token that is no part of the normalized text, with its span in the caller's. */
void bpe_queue_token(bpe_encoder *e, uint32_t id, size_t start, size_t end);

void bpe_queue_document_end(bpe_encoder *e);

/* Looks up the queued words, and settles if there might be no room for as many again. */
void bpe_read_queue(bpe_encoder *e);

/* Writes out all that is waiting. It is due at the end of every call, even after an error. */
void bpe_flush(bpe_encoder *e);

#endif
