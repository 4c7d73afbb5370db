/* The stages of encoding, in the order that text meets them.
 *
 *   encode.c     cuts out added tokens, and runs the stages below on each stretch between them
 *   normalize.c  applies SentencePiece's rules
 *   split.c      finds words 64 bytes at a time; scan.c, one at a time, where that is in doubt
 *   cuts.c       cuts long words where no token can cross
 *   queue.c      makes their keys; lookup.c reads them from the cache (cache.c), a queue at a time
 *   lanes.c      merges the short words that miss, side by side; merge.c merges any other
 *   output.c     turns symbols into ids and offsets */
#ifndef BPE_ENCODER_H
#define BPE_ENCODER_H

#include "cache.h"
#include "../model/model.h"

/* ---- normalize.c ---- */

enum {
    BPE_FIRST = 1,       /* no ordinary text came before: the place for a dummy prefix */
    BPE_LAST = 2,        /* no text comes after */
    BPE_ADD_SPACE = 4,   /* put a space first, whatever the normalizer spec says */
    BPE_VERBATIM = 8,    /* change no byte */
    BPE_UNSHIELDED = 16, /* normalize user-defined pieces too, as training does */
    BPE_CHECKED = 32     /* the text is UTF-8 */
};

/* Replaces the content of `out`, and of `origins` unless that is NULL: a size_t offset into `text`
 * for each byte of `out`, and one for its end. Returns an error code. */
int bpe_normalize(const bpe_model *m, bpe_slice text, unsigned flags, bpe_buffer *out,
                  bpe_buffer *origins);

/* ---- scan.c, split.c, cuts.c, boundary.c ---- */

#define BPE_CLASS(name) (1u << BPE_##name)
#define BPE_LETTERS (BPE_CLASS(UPPER) | BPE_CLASS(LOWER) | BPE_CLASS(CASELESS))
#define BPE_OTHERS (BPE_CLASS(OTHER) | BPE_CLASS(UNASSIGNED) | BPE_CLASS(MARK))

/* The size of the first word of a text that is not empty. */
size_t bpe_scan_word(bpe_scanner scanner, const uint8_t *text, size_t size);

/* The size of the 's, 'll or the like that starts the text, or 0. */
size_t bpe_scan_contraction(const uint8_t *text, size_t size, bool any_case);

/* The next two write where the first words of a text end, and return how many: at least one. */
enum { BPE_ENDS = 256, BPE_ENDS_ROOM = BPE_ENDS + 80 };
size_t bpe_split(const bpe_model *m, const uint8_t *text, size_t size, size_t *ends);
size_t bpe_cut(const bpe_model *m, const uint8_t *word, size_t size, size_t *ends);

/* Whether no token can span two characters. */
bool bpe_may_cut(const bpe_model *m, uint32_t before, uint32_t after);

/* The group of the character that starts with this byte, for BPE_SCAN_GROUPS. */
unsigned bpe_group_of(uint8_t lead);

/* bpe_boundary(), where `may_cut` has the last word on two characters that normalization keeps. */
typedef bool bpe_cut_rule(const void *context, uint32_t before, uint32_t after);
size_t bpe_find_boundary(const bpe_model *m, bpe_slice text, size_t start, bpe_cut_rule *may_cut,
                         const void *context);

/* ---- merge.c ---- */

typedef struct {
    bpe_buffer symbols, merged, widths, nodes, joined; /* the result is `merged`, of uint32_t */
    uint64_t random, dropout; /* a merge is skipped if 53 random bits are below `dropout` */
} bpe_merger;

/* Writes the symbols that a word starts as, at most one a byte, and returns how many. */
size_t bpe_first_symbols(const bpe_model *m, const uint8_t *word, size_t size, uint32_t *symbols);

/* `whole` tells that it is a word, not a fragment of one. */
int bpe_merge_word(const bpe_model *m, bpe_merger *merger, bpe_slice word, bool whole);
void bpe_merger_release(bpe_merger *merger);

/* ---- lanes.c ---- */

enum { BPE_LANE_SIZE = 30, BPE_LANE_ROOM = 32, BPE_LANES = 64, BPE_QUESTIONS = 512 };

typedef struct {
    const uint8_t *text;
    const uint32_t *ids;
    uint8_t size, count;
    bool whole; /* as for bpe_merge_word() */
} bpe_word;

/* A word being merged. Its symbols lie at 1 to n, between two that merge with nothing. */
typedef struct {
    /* For the pair that starts at each place: priority << 5 | place, and further on its merge. */
    uint32_t keys[2 * BPE_LANE_ROOM];
    uint32_t symbols[BPE_LANE_ROOM], alive;
    uint32_t padding[7]; /* to a multiple of 32 bytes */
} bpe_lane;

typedef struct {
    uint64_t pair;
    union {
        uint64_t hash;
        const uint64_t *bucket;
    };
    uint32_t *key; /* where the answer goes */
} bpe_question;

typedef struct {
    bpe_lane lanes[BPE_LANES];
    bpe_question questions[BPE_QUESTIONS];
} bpe_lanes;

/* Sets each word's `ids`, which it writes to `out`, and `count`. */
void bpe_merge_short(const bpe_model *m, bpe_lanes *lanes, bpe_word *words, size_t count,
                     uint32_t *out);

/* ---- queue.c, lookup.c ---- */

enum { BPE_QUEUE = 128, BPE_MISSES = 256, BPE_STAGED = 4096, BPE_TAIL = 128, BPE_RUN = 16 };

typedef struct {
    uint64_t head; /* apart from `tail`, or the compiler pairs their stores, which is slower */
    const uint8_t *text;
    uint64_t tail;
    bpe_slot *line;
} bpe_queued;

typedef struct {
    bpe_key key;
    const uint8_t *text;
    uint64_t place;  /* by `state`: among the short words if pending, or as its slot has it */
    uint32_t staged; /* how many staged symbols come before it */
    uint8_t state;
    bool is_new;
} bpe_miss;

struct bpe_encoder {
    const bpe_model *model;
    int error;

    bpe_output output;
    size_t count;
    bool after_unknown, dropping_bytes, normal_offsets;
    /* For offsets: the normalized text, how much of it has tokens, and where it came from. */
    bpe_slice current;
    size_t cursor, base;
    const size_t *origins;

    bpe_buffer normalized, origin_buffer;
    bpe_merger merger;

    bpe_cache cache;
    const uint8_t *tail_start; /* words from here on are read from `tail`, a padded copy */
    uint8_t tail[BPE_TAIL + BPE_SHORT];
    size_t queued, missed, short_count, staged_count;
    bpe_queued queue[BPE_QUEUE];
    bpe_miss misses[BPE_MISSES];
    bpe_word short_words[BPE_MISSES];
    bpe_lanes lanes;
    uint32_t staged[BPE_STAGED + BPE_RUN], merged[BPE_MISSES * BPE_LANE_SIZE + BPE_RUN];
};

/* Empties the queue, and settles if room is short. */
void bpe_read_queue(bpe_encoder *e);

/* Merges the listed misses, and gives out everything that is staged. */
void bpe_settle(bpe_encoder *e);

/* Encodes normalized text. `ends` gives its words; with NULL the model's scanner does. */
void bpe_encode_text(bpe_encoder *e, bpe_slice text, const uint64_t *ends, size_t count);

/* ---- output.c ---- */

void bpe_put_symbols(bpe_encoder *e, const uint32_t *symbols, size_t count);

/* Puts a token that did not come from the normalized text. */
void bpe_put_token(bpe_encoder *e, uint32_t id, size_t start, size_t end);

#endif
