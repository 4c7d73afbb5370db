/* bpecore: BPE, Unigram and WordPiece tokenizers. This header is the C library's manual.
 *
 *     bpe_error error;
 *     bpe_model *model = bpe_model_load(file_bytes, file_size, &error);
 *     bpe_encoder *encoder = bpe_encoder_new(model, 1 << 20);
 *     uint32_t ids[64];
 *     ptrdiff_t count = bpe_encode(encoder, "Hello", 5, NULL, ids, 64);
 *
 * The library is C11 over libc. It has no global state, starts no thread, and does no I/O.
 * A model never changes once loaded, so threads may share it. An encoder or a decoder is one
 * thread's working state and must not outlive its model.
 *
 * Text is a pointer and a size, never NUL-terminated, and no byte past that size is read.
 * A negative result is an error code that bpe_strerror() describes; the object stays usable.
 * A function that fills the caller's array returns the size of the whole result, as snprintf does.
 * If that is above `capacity`, only the first `capacity` entries were written: call again with
 * more room. Entries past the result are scratch. An array of size 0 may be NULL. */
#ifndef BPECORE_H
#define BPECORE_H

#include <stddef.h>
#include <stdint.h>

/* The version of this header. A program keeps working with any later library of the same major
 * version, which the shared library's soname holds. */
#define BPE_VERSION_MAJOR 0
#define BPE_VERSION_MINOR 2
#define BPE_VERSION_PATCH 0
#define BPE_VERSION_STRING "0.2.0"
#define BPE_VERSION_NUMBER (BPE_VERSION_MAJOR * 10000 + BPE_VERSION_MINOR * 100 + BPE_VERSION_PATCH)

/* Define BPE_BUILD_SHARED while compiling a shared library or a DLL. Its users define nothing. */
#if defined(BPE_BUILD_SHARED) && defined(_WIN32)
#define BPE_API __declspec(dllexport)
#elif defined(BPE_BUILD_SHARED) && defined(__GNUC__)
#define BPE_API __attribute__((visibility("default")))
#else
#define BPE_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The BPE_VERSION_NUMBER of the library that the program runs with. */
BPE_API int bpe_version(void);

/* ---- Errors ---- */

enum {
    BPE_OK = 0,
    BPE_ERROR_MEMORY = -1,       /* an allocation failed */
    BPE_ERROR_MODEL = -2,        /* not a .model file, or a damaged or truncated one */
    BPE_ERROR_VERSION = -3,      /* the model's format is newer than this library */
    BPE_ERROR_UNSUPPORTED = -4,  /* a valid model, but not one that this library runs */
    BPE_ERROR_NEEDS_PYTHON = -5, /* a step has no table: see docs/guides/c-library.md */
    BPE_ERROR_LIMIT = -6,        /* past one of the limits below */
    BPE_ERROR_ID = -7,           /* no token has this id */
    BPE_ERROR_ARGUMENT = -8,     /* an invalid option, or BOS or EOS from a model without one */
    BPE_ERROR_MISSING_BYTE = -9, /* the text holds a byte that the model has no token for */
    BPE_ERROR_LOSSY = -10,       /* BPE_LOSSLESS with a model that cannot promise it */
    BPE_ERROR_GROWTH = -11       /* the model's steps make the text over 256 times as long */
};

enum {
    BPE_MAX_MODEL_SIZE = 268435456, /* bytes in a .model file */
    BPE_MAX_TOKENS = 2000000,       /* ids in a byte model */
    BPE_MAX_PIECES = 900000,        /* ids in a codepoint model */
    BPE_MAX_MERGES = 4000000,       /* pairs that merge */
    BPE_MAX_TOKEN_SIZE = 1048576,   /* bytes in a token of a byte model */
    BPE_MAX_PIECE_SIZE = 7999,      /* bytes in a codepoint, special or added token */
    BPE_MAX_ADDED = 100000,         /* special, added or user-defined tokens */
    BPE_MAX_STEPS = 64,             /* normalizers and splits */
    BPE_MAX_RULE_SIZE = 256         /* bytes on either side of a normalization rule */
};

/* A static description of an error code. */
BPE_API const char *bpe_strerror(ptrdiff_t code);

/* ---- Models ---- */

typedef struct bpe_model bpe_model;

typedef struct {
    int code;
    const char *message; /* static, and more exact than bpe_strerror(code) */
    int64_t id;          /* the token at fault, or -1 */
} bpe_error;

/* Loads a SentencePiece file or a .model saved by bpecore. `data` is not needed afterwards.
 * Returns NULL on failure, and then fills `error` unless that is NULL. Other formats, such as
 * tokenizer.json, are BPE_ERROR_MODEL, with a message that names them. */
BPE_API bpe_model *bpe_model_load(const void *data, size_t size, bpe_error *error);

/* Like every _free function here, accepts NULL. */
BPE_API void bpe_model_free(bpe_model *model);

/* The highest id plus one. */
BPE_API size_t bpe_vocab_size(const bpe_model *model);

/* 1 if words start as bytes (GPT-2, tiktoken), 0 if as code points (SentencePiece). */
BPE_API int bpe_is_byte_level(const bpe_model *model);

enum { BPE_ALGORITHM_BPE, BPE_ALGORITHM_UNIGRAM, BPE_ALGORITHM_WORDPIECE };

/* How a word becomes tokens: one of the three above. A library that is compiled with
 * BPE_NO_UNIGRAM or BPE_NO_WORDPIECE is smaller, and refuses to load such models. */
BPE_API int bpe_algorithm(const bpe_model *model);

/* The ids that begin and end a text, or -1 if the model has none. */
BPE_API int32_t bpe_bos_id(const bpe_model *model);
BPE_API int32_t bpe_eos_id(const bpe_model *model);

enum {
    BPE_NORMAL = 1,
    BPE_UNKNOWN = 2,      /* stands for characters outside the vocabulary */
    BPE_SPECIAL = 3,      /* its text is ordinary text unless the options allow it */
    BPE_USER_DEFINED = 4, /* always matches and never merges */
    BPE_UNUSED = 5,       /* decodes, but encoding never gives it */
    BPE_BYTE = 6          /* byte fallback: <0x00> to <0xFF> */
};

/* One of the kinds above, or BPE_ERROR_ID. Some rank files leave ids without a token. */
BPE_API int bpe_token_kind(const bpe_model *model, uint32_t id);

/* Writes a token as the file spells it: raw bytes, or a SentencePiece piece with its U+2581. */
BPE_API ptrdiff_t bpe_id_to_token(const bpe_model *model, uint32_t id, char *token,
                                  size_t capacity);

/* The id of a token spelled that way, special ones included, or -1. */
BPE_API int32_t bpe_token_to_id(const bpe_model *model, const char *token, size_t size);

/* ---- Encoding ---- */

typedef struct bpe_encoder bpe_encoder;

/* `cache_size` is the most bytes to spend on remembering words: 0 for none, 1 MiB for an app,
 * 96 MiB for bulk work. The cache grows to that with use. It changes speed and never ids. Returns
 * NULL if memory runs out. */
BPE_API bpe_encoder *bpe_encoder_new(const bpe_model *model, size_t cache_size);
BPE_API void bpe_encoder_free(bpe_encoder *encoder);

enum {
    BPE_BOS = 1,
    BPE_EOS = 2,
    BPE_ALLOW_SPECIAL = 4, /* every special token's text becomes its id */
    /* Any bytes decode back exactly. Without it a codepoint model follows SentencePiece, which
     * reads U+2581 as a space and an invalid byte as U+FFFD. */
    BPE_LOSSLESS = 8,
    BPE_SKIP_MISSING_BYTES = 16, /* drop bytes that have no token, as Hugging Face does */
    /* For the parts of a text that was cut with bpe_boundary(): every part but the first is
     * CONTINUED and every part but the last is UNFINISHED. */
    BPE_CONTINUED = 32,
    BPE_UNFINISHED = 64
};

/* Start from {0}. A NULL pointer means the same. */
typedef struct {
    uint32_t flags;
    const uint32_t *allowed; /* special ids whose text becomes the id, in rising order */
    size_t allowed_count;
    double dropout; /* the chance, 0 to 1, that a merge is skipped; BPE only */
    uint64_t seed;  /* makes dropout repeatable */
} bpe_options;

/* Writes the ids of `text`, which may hold any bytes, and returns how many there are.
 * With a capacity of 0 it only counts. `size` + 16 ids are enough, and fastest, unless
 * normalization or the repair of invalid bytes lengthens the text. All `capacity` places of `ids`
 * may be written to. */
BPE_API ptrdiff_t bpe_encode(bpe_encoder *encoder, const char *text, size_t size,
                             const bpe_options *options, uint32_t *ids, size_t capacity);

typedef struct {
    uint32_t id;
    size_t start, end; /* bytes of the caller's text, before any normalization */
} bpe_token;

/* As bpe_encode(), with the place of each token. Of the tokens that come from one normalized or
 * unknown character, the last has its span and the others are empty. */
BPE_API ptrdiff_t bpe_tokenize(bpe_encoder *encoder, const char *text, size_t size,
                               const bpe_options *options, bpe_token *tokens, size_t capacity);

/* Finds a place, at `start` or later, where a text can be cut with no change in its ids. `text`
 * may be a window on a longer one. Returns `size` if it finds none, as it always does with a
 * SentencePiece Unigram model, whose ids depend on all the text before them. */
BPE_API size_t bpe_boundary(const bpe_model *model, const char *text, size_t size, size_t start);

/* ---- Decoding ---- */

enum {
    BPE_SKIP_SPECIAL = 1, /* special tokens give no text */
    BPE_RAW_BYTES = 2     /* leave invalid UTF-8 as it is, in place of U+FFFD */
};

/* Writes the text that `ids` spell and returns its size in bytes. */
BPE_API ptrdiff_t bpe_decode(const bpe_model *model, const uint32_t *ids, size_t count,
                             uint32_t flags, char *text, size_t capacity);

/* Decodes a stream of ids at constant cost each. The chunks join to what bpe_decode() gives, and
 * without BPE_RAW_BYTES each is valid UTF-8. */
typedef struct bpe_decoder bpe_decoder;

/* Returns NULL if memory runs out. */
BPE_API bpe_decoder *bpe_decoder_new(const bpe_model *model, uint32_t flags);
BPE_API void bpe_decoder_free(bpe_decoder *decoder);

/* Returns the size of the text that `id` completes, often 0, and points `*text` at it. The text
 * belongs to the decoder and lasts until its next call. BPE_ERROR_ID leaves the stream as it was;
 * any other error ends it. */
BPE_API ptrdiff_t bpe_decoder_push(bpe_decoder *decoder, uint32_t id, const char **text);

/* Ends the stream: gives what was held back, and makes the decoder ready for a new one. */
BPE_API ptrdiff_t bpe_decoder_flush(bpe_decoder *decoder, const char **text);

#ifdef __cplusplus
}
#endif
#endif
