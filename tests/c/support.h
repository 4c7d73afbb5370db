/* What the C tests and the fuzz targets share. No test here needs a published model. */
#ifndef SUPPORT_H
#define SUPPORT_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "train/train.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define BLOCK "\xe2\x96\x81"
#define REPLACEMENT "\xef\xbf\xbd"

/* ---- support.c ---- */

_Noreturn void fail(const char *file, int line, const char *condition);

/* Both grow, start from {0}, and are freed with free(). */
typedef struct {
    char *data;
    size_t size, capacity;
} bytes;
typedef struct {
    uint32_t *data;
    size_t size, capacity;
} id_list;

void put(bytes *to, const void *data, size_t size);
void put_text(bytes *to, const char *text);
void put_byte(bytes *to, size_t byte);
void put_u32(bytes *to, size_t number);
void put_copies(bytes *to, const char *text, size_t count);
void put_id(id_list *to, size_t id);
bool same_bytes(bytes a, const void *data, size_t size);
bool same_ids(id_list a, id_list b);
bool starts_with(const char *text, size_t size, const char *prefix);

/* Exactly `size` bytes, so that AddressSanitizer sees a step past them. NULL if `size` is 0. */
void *exactly(size_t size, const void *content);

/* A number below `limit`, from a generator whose state is `*seed`. */
size_t pick(uint64_t *seed, size_t limit);

/* These four must succeed. `open_model` frees the file. */
bpe_model *open_model(bytes file);
void encode_onto(id_list *to, bpe_encoder *encoder, const char *text, size_t size,
                 const bpe_options *options);
id_list encode(const bpe_model *model, const char *text, size_t size, uint32_t flags);
bytes decode(const bpe_model *model, id_list ids, uint32_t flags);

/* ---- recipe.c: a model as plain data, and its .model bytes ---- */

enum { MOST_TOKENS = 600, MOST_TOKEN_SIZE = 63 };
enum { IF_ALLOWED = 1, LSTRIP = 2, RSTRIP = 4, SINGLE_WORD = 8, LISTED = 128 };
enum { PREFIX_SPEC, PREFIX_EVERY, PREFIX_START_IF_MISSING, PREFIX_IF_MISSING };
enum { STRIP_SPEC, STRIP_NONE, STRIP_ONE_SPACE, STRIP_FIRST_TOKEN };

typedef struct {
    const char *key, *value; /* a list ends with a NULL key */
} rule;

typedef struct {
    char text[MOST_TOKEN_SIZE + 1];
    size_t size;
    int kind, earlier; /* the token before it with the same first byte, plus one */
    unsigned added;    /* LISTED, and the flags above it */
    float score;
} token;

typedef struct {
    bool byte_mode, merge_list, whole_words, byte_fallback, dummy, trim, escape, suffix;
    bool unigram, double_scores;
    const char *scanner;
    unsigned prefix, strip;
    const rule *rules, *rules_back;
    size_t count, merge_count;
    token tokens[MOST_TOKENS];
    uint32_t merges[MOST_TOKENS][2];
    int latest[256];
} recipe;

/* Id = byte, then "<s>" and "</s>". Freed with free(). */
recipe *byte_recipe(const char *scanner);
/* "<unk>", "<s>", "</s>" and, as in Llama 2, maybe the bytes; with a dummy prefix. */
recipe *codepoint_recipe(bool byte_fallback);

uint32_t add_token(recipe *r, const char *text, size_t size, int kind);
void add_tokens(recipe *r, const char *between_bars); /* ordinary ones, the best first */
int find_token(const recipe *r, const char *text, size_t size, int kind); /* 0 is any kind */

bytes write_model(const recipe *r);
bytes save_model(const recipe *r); /* the same, with a rank model's last merges */
bpe_model *build(recipe *r);       /* frees the recipe */
bytes write_charsmap(const rule *rules);

/* A field that is added to a file replaces an earlier one, or adds to it if it is a message. */
void put_number(bytes *to, unsigned field, uint64_t number);
void put_field(bytes *to, unsigned field, const void *data, size_t size);
void put_message(bytes *to, unsigned field, bytes message); /* frees the message */
void put_piece(bytes *to, const char *text, size_t size, int kind, float score);

/* ---- generate.c ---- */

enum { SCANNER_COUNT = 13 };
extern const char *const scanners[SCANNER_COUNT];
extern const rule some_rules[], some_rules_back[];

/* Even seeds give byte models. Of every 16, the 14th and the 16th are Unigram models. */
recipe *random_recipe(uint64_t seed);

/* Scores of one scale tie often, and their sums round. Some scales soon restart or overflow a sum.
 */
float random_scale(uint64_t *seed);
float random_score(uint64_t *seed, float scale);

void put_random_text(bytes *to, const recipe *r, uint64_t *seed, size_t size);

typedef struct {
    const recipe *recipe; /* NULL if the model came from elsewhere */
    bpe_model *model, *portable;
} specimen;

/* Gives a specimen the other two models of its file. */
void open_twins(specimen *s, const void *file, size_t size);

/* The model of random_recipe(number), made on first use and kept. */
enum { SPECIMENS = 256 };
const specimen *specimen_number(size_t number);

/* ---- reference.c: slow and obvious twins ---- */

size_t slow_char_size(const char *text, size_t size); /* 0 if no valid character starts here */
size_t fast_valid_prefix(const char *text, size_t size);
size_t slow_valid_prefix(const char *text, size_t size);

/* For a text in which no special or added token matches. */
id_list slow_encode(const specimen *s, const char *text, size_t size);

/* Where the pattern's words end, by the scanner that takes one word at a time. */
id_list slow_word_ends(const char *scanner, const char *text, size_t size);

/* ---- properties.c: what holds for every model. `choices` seeds options and sizes. ---- */

void check_encoding(const specimen *s, const char *text, size_t size, uint64_t choices);
void check_decoding(const specimen *s, id_list ids, uint32_t flags);
void check_model_file(const char *file, size_t file_size, const char *text, size_t size);

/* ---- fuzz/: each target, and the seeds that it starts from ---- */

typedef struct {
    const char *name;
    void (*run)(const uint8_t *data, size_t size);
    bytes (*seed)(uint64_t number);
} fuzz_target;

extern const fuzz_target fuzz_automaton, fuzz_model, fuzz_charsmap, fuzz_encode, fuzz_decode,
    fuzz_train, fuzz_train_unigram, fuzz_paths, fuzz_steps, fuzz_unigram, fuzz_wordpiece,
    fuzz_vocab, fuzz_json_lines;

/* One of four small Unigram models, made on first use and kept. */
const specimen *paths_specimen(size_t number);

/* A table from the moves of each state. */
enum { AUTOMATON_CLASSES = 5 };
bytes write_automaton(const uint16_t (*rows)[AUTOMATON_CLASSES], size_t count);

typedef struct {
    bool is_split, invert; /* `is_split` puts it among the splits, whatever its kind */
    unsigned kind, behavior, view;
    const char *content;
    bytes table, automaton;
    unsigned group_size;
    bool marks_groups;
} step_recipe;

void put_step(bytes *file, step_recipe step); /* frees the step's tables */
bytes write_form(bool composes);              /* a normal form that knows a few characters */
step_recipe words_between_a(void);            /* a split that keeps the matches of `[^a]+` */
extern const char text_for_steps[], text_for_wordpiece[];

/* A WordPiece model, or BPE with a subword prefix if the recipe has a merge list. */
bytes write_wordpiece(const recipe *r, const char *prefix, size_t longest_word, unsigned joining);

#endif
