/* A loaded model: its tokens, and the tables derived from them.
 *
 * Merging works on *symbols*. A symbol is an id or, in codepoint mode, vocab_size plus the code
 * point of a character that has no token.
 *
 * A model that escapes spaces keeps its tokens with spaces and U+2581s exchanged. Most text is then
 * its own normal form, and a space takes one byte in a cache key. */
#ifndef BPE_MODEL_H
#define BPE_MODEL_H

#include "../base/byte_set.h"
#include "scanner_traits.h"

enum { BPE_SYMBOL_BITS = 21, BPE_NO_SYMBOL = (1 << BPE_SYMBOL_BITS) - 1 };
_Static_assert(BPE_MAX_TOKENS + 0 < BPE_NO_SYMBOL && BPE_MAX_PIECES + 0x110000 < BPE_NO_SYMBOL,
               "every id and every character has a symbol");

/* Added to the symbol of such a character if it must not join an unknown one before it. */
enum { BPE_STARTS_RUN = 1 << BPE_SYMBOL_BITS };

/* Added to the kind of a piece that holds a real space, which normalized text never does. */
enum { BPE_INERT = 8 };
#define BPE_KIND(kind) (1u << (kind))
#define BPE_MERGEABLE (BPE_KIND(BPE_NORMAL) | BPE_KIND(BPE_UNUSED))

/* These match `Added`, `Prefix`, `Strip` and `Joining` in bpecore/model/, which explains them. */
enum {
    BPE_IF_ALLOWED = 1,
    BPE_LSTRIP = 2,
    BPE_RSTRIP = 4,
    BPE_SINGLE_WORD = 8,
    BPE_NORMALIZED = 16
};
enum { BPE_PREFIX_SPEC, BPE_PREFIX_EVERY, BPE_PREFIX_START_IF_MISSING, BPE_PREFIX_IF_MISSING };
enum { BPE_STRIP_SPEC, BPE_STRIP_NONE, BPE_STRIP_ONE_SPACE, BPE_STRIP_FIRST_TOKEN };
enum {
    BPE_JOIN_PLAIN,
    BPE_JOIN_VERBATIM,
    BPE_JOIN_SPACES,
    BPE_JOIN_SUFFIX,
    BPE_JOIN_WORDPIECE,
    BPE_JOIN_WORDPIECE_CLEANUP
};

/* Fills `error` and returns false. */
bool bpe_fail(bpe_error *error, int code, const char *message, int64_t id);
bool bpe_fail_memory(bpe_error *error);

/* ---- Tokens that are matched, not merged: text/matcher.h ---- */

typedef struct {
    bpe_slice text;
    uint32_t id, flags;
    int32_t parent; /* the longest entry that is a prefix of this one, or -1 */
} bpe_entry;

enum { BPE_MOST_HEADS = 4 };

typedef struct {
    bpe_buffer entries;
    uint32_t first[257];      /* entries that start with byte b are [first[b], first[b + 1]) */
    bpe_byte_set first_bytes; /* those that start any entry */
    bool simd;                /* as in the model */
    size_t longest;
    bool any_always; /* some entry lacks BPE_IF_ALLOWED */
    /* The two bytes that entries start with, if there are few such and no entry is shorter. */
    uint8_t heads[BPE_MOST_HEADS][2];
    size_t head_count;
} bpe_matcher;

/* ---- Normalization rules: text/charsmap.h ---- */

typedef struct {
    uint8_t *cells; /* NULL if there are no rules */
    const uint8_t *pool;
    const uint8_t *has_rule;  /* a bit for each character up to U+FFFF */
    const uint8_t *continues; /* by byte: it may follow a rule's first character */
    bool keeps_printable; /* no rule is, or goes on with, an ASCII byte from the space to the tilde
                           */
} bpe_charsmap;

/* ---- The pairs that merge: bpe/pairs.h ---- */

typedef struct {
    uint64_t *slots;
    uint64_t seed;
    size_t home_count, slot_count, count;
    bool *is_unreached;    /* by id, if whole words count: merging does not reach the token */
    uint64_t *filter;      /* of those tokens */
    unsigned filter_shift; /* from a hash to the number of its bit there */
    uint32_t *priorities, *results; /* by merge; NULL where that is the merge itself */
    uint32_t *of_bytes;             /* the merge of each two bytes; in codepoint mode, of ASCII */
    uint32_t no_merge;              /* one past the last merge, and after it in priority */
} bpe_pairs;

#define BPE_NO_PART UINT32_MAX

/* ---- The edges of a Unigram model: unigram/unigram.h ---- */

typedef struct {
    const struct bpe_trie_cell *trie;
    double *scores;      /* by id, and after the last that of an unknown character */
    double *node_scores; /* the same by node of the trie, and -DBL_MAX where no token ends */
    double unknown_score;
    double largest_score; /* of any edge, without its sign */
    bool carries_sum;     /* from word to word, as sentencepiece does */
} bpe_unigram;

/* ---- The tokens of a WordPiece model: wordpiece/wordpiece.h ---- */

typedef struct {
    const struct bpe_trie_cell *trie;
    bool has_subwords;     /* some token starts with the subword prefix */
    uint32_t subword_node; /* where the trie has read that prefix */
    uint64_t longest_word; /* in characters; a longer one is unknown */
} bpe_wordpiece;

/* ---- The model ---- */

typedef enum {
    BPE_SPLIT_NONE,    /* the text is one word, unless the model's steps split it */
    BPE_SPLIT_SCANNER, /* by the model's scanner */
    BPE_SPLIT_GROUPS   /* codepoint mode: between groups of characters that no token joins */
} bpe_splitter;

enum { BPE_GROUPS = 7 };
enum { BPE_TEXT_SLACK = 16 }; /* so many bytes can be read at any token, whatever its size */

typedef struct bpe_steps bpe_steps;

struct bpe_model {
    uint8_t algorithm;
    bool byte_mode, simd, merge_list;
    bool bare_ranks;  /* its file could list its last merges, but does not */
    bool whole_words; /* some words are tokens that merging does not reach */
    uint64_t seed;

    uint32_t vocab_size;
    uint8_t *text;    /* every token, end to end, and BPE_TEXT_SLACK bytes */
    uint32_t *starts; /* vocab_size + 1 offsets into it */
    uint8_t *kinds;
    size_t longest;
    uint32_t *index; /* open addressing: 11 bits of the hash over id + 1 */
    size_t index_size;
    int32_t bos_id, eos_id, unk_id;

    uint32_t byte_symbols[256]; /* a byte's token, or BPE_NO_SYMBOL */
    uint32_t lone_bytes[256];   /* the same, but not a token of byte fallback */
    uint32_t *char_ids;         /* id + 1 for each character up to U+FFFF, or 0 */
    bool byte_fallback;
    bool missing_bytes;     /* some bytes have no token, and there is no unknown token for them */
    bool has_bytes_of_utf8; /* valid text holds none of those bytes */
    bool unknown_runs;      /* the unknown token may stand for several characters of a word */
    bool words_end_runs;    /* and not for characters of two words */
    bpe_buffer word_suffix; /* the token that a word's last character starts as ends with this */
    bpe_buffer subword_prefix; /* a token that is not the first of its word starts with this */
    bool marks_words;          /* a token's place in its word matters, so a word is never cut */
    /* Merging can end in symbols that are no ids to give out, so its results need a second pass. */
    bool irregular;
    uint32_t *parts; /* the two symbols that make each unused token, or NULL if there is none */

    uint32_t *scores; /* the bits of each piece's score, until the priorities take its memory */
    bpe_pairs pairs;
    bpe_unigram unigram;
    bpe_wordpiece wordpiece;

    bpe_splitter splitter;
    bpe_scanner scanner;
    uint32_t *crossings; /* a hashed set of the character pairs that tokens join, or NULL */
    unsigned crossing_shift;
    bool partial_crossings;
    uint64_t joins[BPE_GROUPS][BPE_GROUPS]; /* all ones if a token has one group before another */

    bpe_matcher added;      /* in the caller's text: special and added tokens */
    bpe_matcher normalized; /* those that are sought in what the normalizers give */
    bpe_matcher shielded; /* in the caller's text: user-defined pieces, which normalization skips */
    bpe_matcher user;     /* in normalized text: user-defined pieces */
    bpe_buffer spellings; /* the text of the first three matchers */
    uint8_t (*uncut_pairs)[256 / 8]; /* a bit for two bytes that `normalized` needs together */

    bpe_steps *steps; /* text/steps.h; NULL if it has none */

    bpe_charsmap rules, denormalizer;
    bool dummy, trim, escape, suffix;
    bool lossless, lossy_specials; /* the second: not once special tokens are allowed */
    bool plain[128];               /* ASCII that no rule changes while more ASCII follows */
    unsigned prefix, strip, joining;

    struct bpe_record *records;
    bpe_buffer unk_surface;
    uint8_t *skippable; /* by id: whether it is a special token */

    bpe_buffer blocks;  /* pointers to what bpe_model_memory() has allocated */
    uint8_t *page_rest; /* the free end of the block that tables share */
    size_t page_room;
    bool may_share_page;

    bool ascii_crossings[128][128]; /* those that are in `crossings` already */
};

/* An algorithm that is compiled out is constantly false here, so the compiler drops its code. */
#ifdef BPE_NO_UNIGRAM
#define BPE_HAS_UNIGRAM false
#else
#define BPE_HAS_UNIGRAM true
#endif
#ifdef BPE_NO_WORDPIECE
#define BPE_HAS_WORDPIECE false
#else
#define BPE_HAS_WORDPIECE true
#endif

BPE_INLINE bool bpe_is_unigram(const bpe_model *m) {
    return BPE_HAS_UNIGRAM && m->algorithm == BPE_ALGORITHM_UNIGRAM;
}

BPE_INLINE bool bpe_is_wordpiece(const bpe_model *m) {
    return BPE_HAS_WORDPIECE && m->algorithm == BPE_ALGORITHM_WORDPIECE;
}

BPE_INLINE bool bpe_is_bpe(const bpe_model *m) {
    return !bpe_is_unigram(m) && !bpe_is_wordpiece(m);
}

BPE_INLINE bool bpe_carries_sum(const bpe_model *m) {
    return BPE_HAS_UNIGRAM && m->unigram.carries_sum;
}

/* A Unigram model that follows Hugging Face. */
BPE_INLINE bool bpe_has_double_scores(const bpe_model *m) {
    return bpe_is_unigram(m) && !m->unigram.carries_sum;
}

/* BPE with a subword prefix has WordPiece's decoder too. */
BPE_INLINE bool bpe_joins_wordpieces(const bpe_model *m) {
    return BPE_HAS_WORDPIECE && m->joining >= BPE_JOIN_WORDPIECE;
}

/* Memory for a table, once `vocab_size` is set, or NULL. bpe_release_tables() frees it. */
void *bpe_model_memory(bpe_model *m, size_t size);
void *bpe_model_zeros(bpe_model *m, size_t size);
void bpe_release_tables(bpe_model *m);

/* Frees the latest of that memory, which was only scratch, for the next table to use. */
void bpe_give_back(bpe_model *m, void *memory);

static inline bpe_slice bpe_token_text(const bpe_model *m, uint32_t id) {
    return (bpe_slice){m->text + m->starts[id], m->starts[id + 1] - m->starts[id]};
}

static inline bool bpe_is_normal(const bpe_model *m, uint32_t symbol) {
    return symbol < m->vocab_size && m->kinds[symbol] == BPE_NORMAL;
}

/* Whether an id is that of an unused token which merging makes, and the output splits again. */
static inline bool bpe_has_parts(const bpe_model *m, uint32_t id) {
    return m->parts && m->parts[2 * id] != BPE_NO_PART;
}

/* The token with this text whose kind is in the BPE_KIND() set, or BPE_NO_SYMBOL. */
uint32_t bpe_find(const bpe_model *m, const uint8_t *text, size_t size, unsigned kinds);

/* The token that a byte or a character starts as, with the subword prefix unless it is the first of
 * its word and the word suffix if it is the last, or BPE_NO_SYMBOL. */
uint32_t bpe_marked_symbol(const bpe_model *m, bpe_slice text, bool is_first, bool is_last);

/* The byte that a piece such as <0x41> stands for, or -1. */
int bpe_piece_byte(bpe_slice piece);

static inline uint32_t bpe_char_symbol(const bpe_model *m, uint32_t c, const uint8_t *text) {
    uint32_t id = c < 0x10000 ? m->char_ids[c] - 1 : bpe_find(m, text, 4, BPE_KIND(BPE_NORMAL));
    return id < m->vocab_size ? id : m->vocab_size + c;
}

#endif
