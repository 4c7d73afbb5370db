/* The stages of encoding, in the order that text meets them.
 *
 *   encode.c     cuts out added tokens, and runs the stages below on each stretch between them
 *   normalize.c  applies SentencePiece's rules
 *   split.c      finds words 64 bytes at a time; scan.c, one at a time, where that is in doubt
 *   cuts.c       cuts long words where no token can cross
 *   cache.c      looks words up, a queue at a time
 *   lanes.c      merges the short words that miss, side by side; merge.c merges any other
 *   output.c     turns symbols into ids and offsets */
#ifndef BPE_ENCODER_H
#define BPE_ENCODER_H

#include "model.h"

/* ---- normalize.c ---- */

enum {
    BPE_FIRST = 1,      /* no ordinary text came before: the place for a dummy prefix */
    BPE_LAST = 2,       /* no text comes after */
    BPE_ADD_SPACE = 4,  /* put a space first, whatever the normalizer spec says */
    BPE_VERBATIM = 8,   /* change no byte */
    BPE_UNSHIELDED = 16 /* normalize user-defined pieces too, as training does */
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

/* ---- lanes.c, cache.c ---- */

enum { BPE_KEY = 30, BPE_SLOT_IDS = 8, BPE_QUEUE = 1024, BPE_LANES = 64 };
enum { BPE_FRAGMENT = 0x80 }; /* in a tag: part of a word, so not to be looked up whole */

/* One cache line: a word, its tag (size and flag), and its symbols. */
typedef struct {
    uint8_t text[BPE_KEY], tag, count;
    uint32_t ids[BPE_SLOT_IDS];
} bpe_slot;

typedef struct {
    const uint8_t *text; /* in the queue, with 32 bytes to read */
    bpe_slot *slot;
    const uint32_t *ids;
    uint32_t tag, count;
} bpe_word;

/* A word being merged. Its symbols lie at 1 to n, between two that merge with nothing. */
typedef struct {
    uint32_t keys[32]; /* priority << 5 | place, of the pair that starts at each place */
    uint32_t symbols[32], results[32];
    uint32_t alive, places[2];
    uint64_t pairs[2];
    const uint64_t *buckets[2];
} bpe_lane;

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

    bpe_slot *slots;
    size_t slot_count, most_slots, stored; /* it grows when `stored` shows the need */
    size_t queued, queued_bytes;
    const uint8_t *tail_start; /* words from here on are read from `tail`, a padded copy */
    uint8_t tail[64];
    bpe_word queue[BPE_QUEUE], *misses[BPE_QUEUE];
    bpe_lane lanes[BPE_LANES];
    uint32_t merged[BPE_QUEUE * BPE_KEY + BPE_SLOT_IDS], staged[BPE_QUEUE * BPE_KEY + BPE_SLOT_IDS];
};

/* Sets each word's `ids`, which it writes to `out`, and `count`. It needs BPE_LANES lanes. */
void bpe_merge_short(const bpe_model *m, bpe_lane *lanes, bpe_word *const *words, size_t count,
                     uint32_t *out);

bool bpe_grow_cache(bpe_encoder *e);

/* Encodes normalized text. `ends` gives its words; with NULL the model's scanner does. */
void bpe_encode_text(bpe_encoder *e, bpe_slice text, const uint64_t *ends, size_t count);

/* ---- output.c ---- */

void bpe_put_symbols(bpe_encoder *e, const uint32_t *symbols, size_t count);

/* Puts a token that did not come from the normalized text. */
void bpe_put_token(bpe_encoder *e, uint32_t id, size_t start, size_t end);

#endif
