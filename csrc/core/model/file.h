/* The fields of a .model file, as parse.c finds them. */
#ifndef BPE_FILE_H
#define BPE_FILE_H

#include "model.h"

typedef struct {
    bpe_slice charsmap;
    bool dummy, trim, escape;
} bpe_normalizer_spec;

/* Slices point into the caller's bytes. */
typedef struct {
    bpe_slice whole;
    size_t piece_count, piece_bytes, normalizer_count, split_count;
    uint64_t piece_tag; /* of the field that holds the pieces, for which there are two */
    uint64_t version, algorithm, model_type, prefix, strip, joining, bos_id, eos_id, longest_word;
    bool byte_mode, merge_list, whole_words, byte_fallback, suffix, separate_unknowns;
    bool has_patterns, has_normalizer;
    bpe_slice token_sizes, token_bytes, token_kinds, merges, last_merges, added, scanner,
        normal_form;
    bpe_slice compact_sizes, double_scores, word_suffix, subword_prefix, word_char;
    bpe_slice unk_surface, bos_piece, eos_piece;
    bpe_slice pad_piece, config, export_settings; /* only Python reads these */
    bpe_normalizer_spec normalizer, denormalizer;
} bpe_file;

typedef struct {
    bpe_slice text;
    uint32_t score_bits;
    uint64_t kind;
} bpe_piece;

typedef struct {
    bool is_normalizer, invert, marks_groups;
    uint64_t kind, behavior, view, group_size;
    bpe_slice pattern, content, table, automaton;
} bpe_step_fields;

bool bpe_parse(bpe_file *file, bpe_slice data, bpe_error *error);

/* What to say about a file of another format, or NULL if it is of none that is known: foreign.c. */
const char *bpe_foreign_format(bpe_slice data);

/* These take the next piece, or step, from the rest of a file that bpe_parse() has accepted. */
void bpe_next_piece(bpe_slice *rest, bpe_piece *piece);
bpe_step_fields bpe_next_step(bpe_slice *rest);

/* Takes the next of `token_sizes`, or of `compact_sizes`. Gives UINT64_MAX if there is none. */
uint64_t bpe_next_size(bpe_slice *rest, bool is_compact);

/* Reads the tokens into a model whose settings are loaded: vocab.c. */
bool bpe_load_vocab(bpe_model *m, const bpe_file *file, bpe_error *error);

#endif
