/* A loaded model: its tokens, and the tables derived from them.
 *
 * Merging works on *symbols*. A symbol is an id or, in codepoint mode, vocab_size plus the code
 * point of a character that has no token.
 *
 * A model that escapes spaces keeps its tokens with spaces and U+2581s exchanged. Most text is then
 * its own normal form, and a space takes one byte in a cache key. */
#ifndef BPE_MODEL_H
#define BPE_MODEL_H

#include "../bpe/pairs.h"

/* Added to the kind of a piece that holds a real space, which normalized text never does. */
enum { BPE_INERT = 8 };
#define BPE_KIND(kind) (1u << (kind))
#define BPE_MERGEABLE (BPE_KIND(BPE_NORMAL) | BPE_KIND(BPE_UNUSED))

/* These three match `Added`, `Prefix` and `Strip` in bpecore/model.py, which explains them. */
enum { BPE_IF_ALLOWED = 1, BPE_LSTRIP = 2, BPE_RSTRIP = 4, BPE_PYTHON_FLAGS = 8 | 16 };
enum { BPE_PREFIX_SPEC, BPE_PREFIX_EVERY, BPE_PREFIX_START_IF_MISSING, BPE_PREFIX_IF_MISSING };
enum { BPE_STRIP_SPEC, BPE_STRIP_NONE, BPE_STRIP_ONE_SPACE, BPE_STRIP_FIRST_TOKEN };

/* ---- The file: parse.c ---- */

typedef struct {
    bpe_slice charsmap;
    bool present, dummy, trim, escape;
} bpe_normalizer_spec;

/* Slices point into the caller's bytes. */
typedef struct {
    bpe_slice whole;
    size_t piece_count, piece_bytes;
    uint64_t version, model_type, prefix, strip, bos_id, eos_id;
    bool byte_mode, merge_list, whole_words, has_patterns, byte_fallback, suffix;
    bpe_slice token_sizes, token_bytes, token_kinds, merges, last_merges, added, scanner,
        normal_form;
    bpe_slice unk_surface, bos_piece, eos_piece;
    bpe_normalizer_spec normalizer, denormalizer;
} bpe_file;

typedef struct {
    bpe_slice text;
    uint32_t score_bits;
    uint64_t kind;
} bpe_piece;

bool bpe_parse(bpe_file *file, bpe_slice data, bpe_error *error);

/* Takes the next piece from the rest of a file that bpe_parse() has accepted. */
bpe_piece bpe_next_piece(bpe_slice *rest);

/* Fills `error` and returns false. */
bool bpe_fail(bpe_error *error, int code, const char *message, int64_t id);
bool bpe_fail_memory(bpe_error *error);

/* ---- Tokens that are matched, not merged: matcher.c ---- */

typedef struct {
    bpe_slice text;
    uint32_t id, flags;
    int32_t parent; /* the longest entry that is a prefix of this one, or -1 */
} bpe_entry;

typedef struct {
    bpe_buffer entries;
    uint32_t first[257]; /* entries that start with byte b are [first[b], first[b + 1]) */
    size_t longest;
    bool any_always; /* some entry lacks BPE_IF_ALLOWED */
} bpe_matcher;

bool bpe_matcher_add(bpe_matcher *matcher, bpe_slice text, uint32_t id, uint32_t flags,
                     bpe_error *error);
void bpe_matcher_finish(bpe_matcher *matcher);

/* The longest entry that starts `text` and that `options` allow (with NULL, any), or NULL. */
const bpe_entry *bpe_match(const bpe_matcher *matcher, const uint8_t *text, size_t size,
                           const bpe_options *options);

/* The first match at `*at` or later. Moves `*at` to it, or to `size` if there is none. */
const bpe_entry *bpe_search(const bpe_matcher *matcher, const uint8_t *text, size_t size,
                            size_t *at, const bpe_options *options);

/* ---- Normalization rules: charsmap.c ---- */

typedef struct {
    uint8_t *cells; /* NULL if there are no rules */
    const uint8_t *pool;
} bpe_charsmap;

typedef struct {
    size_t size; /* of the longest key that starts the text, or 0 */
    bpe_slice value;
    size_t walked; /* bytes that some key begins with */
} bpe_rule;

bool bpe_charsmap_load(bpe_charsmap *map, bpe_slice blob, bpe_error *error);

/* A walk that passes BPE_MAX_RULE_SIZE stops there, and the caller reports the limit. */
bpe_rule bpe_charsmap_match(const bpe_charsmap *map, const uint8_t *text, size_t size);

/* ---- The model: model.c, vocab.c, last_merges.c ---- */

typedef enum {
    BPE_SCAN_NONE,
    BPE_SCAN_GPT2,
    BPE_SCAN_DIGITS_GPT2,
    BPE_SCAN_CL100K,
    BPE_SCAN_LLAMA3,
    BPE_SCAN_QWEN2,
    BPE_SCAN_O200K,
    BPE_SCAN_TEKKEN,
    BPE_SCAN_GROUPS, /* codepoint mode: between groups of characters that no token joins */
    BPE_SCAN_REGEX
} bpe_scanner;

enum { BPE_GROUPS = 7 };

/* What a token decodes to. A size above 15 sends the decoder to its slow path. */
typedef struct {
    uint8_t bytes[15], size;
} bpe_record;

struct bpe_model {
    bool byte_mode, simd, merge_list;
    bool bare_ranks;                  /* its file could list its last merges, but does not */
    bool whole_words;                 /* some words are tokens that merging does not reach */
    bool needs_python, python_tokens; /* the second: for the flags of its added tokens */
    uint64_t seed;

    uint32_t vocab_size;
    uint8_t *text;    /* every token, end to end */
    uint32_t *starts; /* vocab_size + 1 offsets into it */
    uint8_t *kinds;
    size_t longest;
    uint32_t *index; /* open addressing: 11 bits of the hash over id + 1 */
    size_t index_size;
    int32_t bos_id, eos_id, unk_id;

    uint32_t byte_symbols[256]; /* a byte's token, or BPE_NO_SYMBOL */
    uint32_t lone_bytes[256];   /* the same, but not a token of byte fallback */
    uint32_t *char_ids;         /* id + 1 for each character up to U+FFFF, or 0 */
    bool byte_fallback, missing_bytes;
    /* Merging can end in symbols that are no ids to give out, so its results need a second pass. */
    bool irregular;
    uint32_t *parts; /* for such a model: the two symbols that make each unused token */

    bpe_pairs pairs;

    bpe_scanner scanner;
    uint32_t *crossings; /* a hashed set of the character pairs that tokens hold */
    unsigned crossing_shift;
    bool partial_crossings;
    uint64_t joins[BPE_GROUPS][BPE_GROUPS]; /* all ones if a token has one group before another */

    bpe_matcher added;    /* in the caller's text: special and added tokens */
    bpe_matcher shielded; /* in the caller's text: user-defined pieces, which normalization skips */
    bpe_matcher user;     /* in normalized text: user-defined pieces */
    uint8_t *spelled;     /* the text of the first two matchers */

    bpe_charsmap rules, denormalizer;
    bool dummy, trim, escape, suffix, normal_form;
    bool lossless, lossy_specials; /* the second: not once special tokens are allowed */
    bool plain[128];               /* ASCII that no rule changes while more ASCII follows */
    unsigned prefix, strip;

    bpe_record *records;
    bpe_buffer unk_surface;
    uint8_t *skippable; /* by id: whether it is a special token */
};

static inline bpe_slice bpe_token_text(const bpe_model *m, uint32_t id) {
    return (bpe_slice){m->text + m->starts[id], m->starts[id + 1] - m->starts[id]};
}

static inline bool bpe_is_normal(const bpe_model *m, uint32_t symbol) {
    return symbol < m->vocab_size && m->kinds[symbol] == BPE_NORMAL;
}

bool bpe_load_vocab(bpe_model *m, const bpe_file *file, bpe_error *error);
bool bpe_load_pairs(bpe_model *m, const bpe_file *file, bpe_error *error);
bool bpe_load_cuts(bpe_model *m, bpe_error *error);
bool bpe_load_records(bpe_model *m, bpe_error *error);

/* The token with this text whose kind is in the BPE_KIND() set, or BPE_NO_SYMBOL. */
uint32_t bpe_find(const bpe_model *m, const uint8_t *text, size_t size, unsigned kinds);

/* The byte that a piece such as <0x41> stands for, or -1. */
int bpe_piece_byte(bpe_slice piece);

static inline uint32_t bpe_char_symbol(const bpe_model *m, uint32_t c, const uint8_t *text) {
    uint32_t id = c < 0x10000 ? m->char_ids[c] - 1 : bpe_find(m, text, 4, BPE_KIND(BPE_NORMAL));
    return id < m->vocab_size ? id : m->vocab_size + c;
}

/* The token that a word is taken for without merging, or BPE_NO_SYMBOL. The tokens that need this,
 * since merging does not reach them, are in the pairs' filter too. */
static inline uint32_t bpe_whole_word(const bpe_model *m, const uint8_t *text, size_t size) {
    return m->whole_words && size <= m->longest &&
                   bpe_filter_has(&m->pairs, bpe_hash(m->seed, text, size))
               ? bpe_find(m, text, size, BPE_KIND(BPE_NORMAL))
               : BPE_NO_SYMBOL;
}

/* ---- Filling the table of pairs: pairs.c ---- */

bool bpe_allocate_pairs(bpe_model *m, size_t count, size_t no_merge);

/* Takes many slots at once, so that their buckets are fetched together. */
void bpe_add_pairs(bpe_model *m, const uint64_t *pairs, size_t count);

/* Enters the merge that makes `text` in `of_bytes`, if it belongs there. */
void bpe_note_two_bytes(bpe_model *m, bpe_slice text, uint32_t merge);

bool bpe_read_merge_list(bpe_model *m, bpe_slice list, bpe_error *error);

/* Numbers the scores from the highest, in IEEE total order. Equal scores share a priority. */
bool bpe_rank_scores(bpe_model *m);

#endif
