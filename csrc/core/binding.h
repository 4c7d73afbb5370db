/* What the Python package calls beyond the public API. Not promised to C programs. */
#ifndef BPE_BINDING_H
#define BPE_BINDING_H

#include "../bpecore.h"

/* Runs the regexes that no automaton can express. `find` writes the start and the end of each
 * match, in order, and returns how many matches there are, or an error code. It has room for one
 * match more than the text has bytes. Any thread may call it. */
typedef struct {
    ptrdiff_t (*find)(void *context, const char *pattern, size_t pattern_size, const char *text,
                      size_t size, size_t *offsets);
    void *context;
} bpe_regex_engine;

enum { BPE_ERROR_ENGINE = -100 }; /* the engine failed, and knows why */

enum {
    BPE_OPEN_PORTABLE = 1,  /* use no SIMD */
    BPE_OPEN_HUGE_PAGE = 2, /* load sooner, and take up to 3 MB more of the heap */
};

/* A .model file's checksum. It starts from the three bytes before its own field, as a number, and
 * takes in all that follows that field. */
uint64_t bpe_checksum(uint64_t start, const char *data, size_t size);

/* bpe_model_load() with flags, and with an engine unless that is NULL. */
bpe_model *bpe_model_open(const void *data, size_t size, uint32_t flags,
                          const bpe_regex_engine *engine, bpe_error *error);

enum {
    BPE_TRAIT_USES_ENGINE = 1,
    BPE_TRAIT_MERGE_LIST = 2,
    BPE_TRAIT_DENORMALIZES = 4,
    BPE_TRAIT_ESCAPES = 8,
    BPE_TRAIT_SIMD = 16,
    BPE_TRAIT_BARE_RANKS = 32
};
uint32_t bpe_model_traits(const bpe_model *model);

/* Writes the ids that bpe_token_kind() calls BPE_SPECIAL. `ids` has room for BPE_MAX_ADDED. */
size_t bpe_special_ids(const bpe_model *model, uint32_t *ids);

/* Writes the two tokens whose merge makes each id, or UINT32_MAX twice if merging its text does
 * not give it. `parts` has room for two per id. Not for a model that has a merge list. */
int bpe_last_merges(const bpe_model *model, uint32_t *parts);

/* More flags of bpe_options. */
enum {
    BPE_NORMAL_OFFSETS = 65536, /* offsets count bytes of bpe_normalize_text()'s result */
    BPE_VALID = 131072          /* the text is known to be UTF-8 */
};

/* Where an encoding goes: to `tokens` if that is set, else to `ids`. */
typedef struct {
    uint32_t *ids;
    bpe_token *tokens;
    size_t capacity;
} bpe_output;

typedef struct {
    int32_t id;        /* of an added token, or -1 for a word */
    size_t start, end; /* in the caller's text */
    size_t size;       /* of the word once it is normalized; 0 for a token */
} bpe_listed_word;

typedef struct {
    bpe_listed_word *words;
    size_t count;
    char *text; /* the normalized words, end to end */
    size_t text_size;
} bpe_word_list;

/* Lists the words and the added tokens that merging would get. The list is to be freed even after
 * an error. */
int bpe_list_words(const bpe_model *model, const char *text, size_t size,
                   const bpe_options *options, bpe_word_list *list);
void bpe_word_list_free(bpe_word_list *list);

/* Writes where the model's scanner ends each word. `ends` has room for `size`. */
size_t bpe_word_ends(const bpe_model *model, const char *text, size_t size, uint64_t *ends);

/* Writes the normalized text, a U+2581 as a space if the model escapes spaces, and the offset in
 * `text` of each of its bytes and of its end. `origins` is NULL or has room for `capacity` + 1. */
ptrdiff_t bpe_normalize_text(const bpe_model *model, const char *text, size_t size, char *out,
                             size_t *origins, size_t capacity);

/* bpe_decoder_push() for many ids, and with `final` the flush too. Any error ends the stream. */
ptrdiff_t bpe_decoder_feed(bpe_decoder *decoder, const uint32_t *ids, size_t count, int final,
                           const char **text);
void bpe_decoder_reset(bpe_decoder *decoder, uint32_t flags);

/* Whether the decoder is past the start of its text, and holds nothing back. */
int bpe_decoder_is_idle(const bpe_decoder *decoder);

/* Gives the bytes of a token that has others on both sides, before any denormalizing, with the
 * space that it brings. The decoder must be reset before it takes a stream. */
ptrdiff_t bpe_decode_inside(bpe_decoder *decoder, uint32_t id, const char **text);

enum bpe_class {
    BPE_OTHER,
    BPE_UNASSIGNED,
    BPE_UPPER,
    BPE_LOWER,
    BPE_CASELESS,
    BPE_MARK,
    BPE_NUMBER,
    BPE_SPACE
};
/* The Unicode 16 class of a code point up to U+10FFFF. */
enum bpe_class bpe_char_class(uint32_t code_point);

#endif
