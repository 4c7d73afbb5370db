/* The steps that a model holds as data: normalizers, and then splits.
 *
 * Three mechanisms serve them all. An automaton finds matches, which a step replaces or splits at.
 * A table of rules maps characters. A table of Unicode's data gives a normal form.
 * bpecore/model/step_types.py has the same steps as Python sees them. */
#ifndef BPE_STEPS_H
#define BPE_STEPS_H

#include "../model/file.h"
#include "automaton.h"
#include "charsmap.h"
#include "forms.h"

enum { BPE_STEP_SPLIT = 1, BPE_STEP_REPLACE, BPE_STEP_FORM, BPE_STEP_MAP, BPE_STEP_PRECOMPILED };
enum { BPE_ISOLATED, BPE_REMOVED, BPE_WITH_PREVIOUS, BPE_WITH_NEXT, BPE_CONTIGUOUS };
enum { BPE_VIEW_TEXT, BPE_VIEW_ESCAPED, BPE_VIEW_BYTES };

typedef struct {
    unsigned kind, behavior, view;
    bool invert;
    bpe_automaton automaton; /* of the regex, or for Precompiled of a grapheme */
    /* If not 0, the automaton finds runs, and the regex matches their groups of this many
     * characters, counted from the right. With `marks_groups`, it matches nothing before each full
     * group instead. */
    size_t group_size;
    bool marks_groups;
    bpe_regex_engine engine; /* runs `pattern` if no automaton can, and is otherwise zeros */
    bpe_buffer pattern, content;
    bpe_charsmap rules;
    bool starts_rule[256]; /* of a character map: whether some rule starts with this byte */
    bpe_form form;
} bpe_step;

struct bpe_steps {
    size_t normalizer_count, count; /* the normalizers come first */
    bool changes_text;              /* some step does more than split */
    bool uses_engine, simd;
    bool is_metaspace;       /* its splits have the fast path of metaspace.h */
    bpe_automaton word_char; /* matches what a single-word token may not touch */
    bpe_step all[];
};

static inline bool bpe_has_splits(const bpe_model *m) {
    return m->steps && m->steps->count > m->steps->normalizer_count;
}

/* ---- Loading: steps_load.c ---- */

/* Sets the model's `steps`, also on failure, unless the file has none. `engine` may be NULL. */
bool bpe_load_steps(bpe_model *m, const bpe_file *file, const bpe_regex_engine *engine,
                    bpe_error *error);
void bpe_steps_free(bpe_steps *steps);

/* ---- Running: steps.c ---- */

/* One thread's working memory. The rewriter holds the error, if there is one. */
typedef struct {
    bpe_rewriter rewriter;
    bpe_buffer ends, old_ends; /* of words, as size_t */
    bpe_buffer view, matches, chars;
} bpe_step_memory;

/* These two return a text that lasts until the memory is next used. The second leaves the ends of
 * its words in `memory->ends`. Neither takes an empty text, but both may return one. */
bpe_text bpe_run_normalizers(const bpe_steps *steps, bpe_step_memory *memory, bpe_text text);
bpe_text bpe_run_splits(const bpe_steps *steps, bpe_step_memory *memory, bpe_text text);

size_t bpe_step_memory_size(const bpe_step_memory *memory);
void bpe_step_memory_release(bpe_step_memory *memory);

#endif
