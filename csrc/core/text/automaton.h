/* A regex as a table, and searching text with it.
 *
 * bpecore/steps/automata.py compiles the table, and docs/internals/model-format.md gives its
 * layout. The matches are those of a backtracking engine, and the time is linear in the text. The
 * text may hold any bytes: one that starts no UTF-8 character counts as the code point 0xDC00 plus
 * its value. */
#ifndef BPE_AUTOMATON_H
#define BPE_AUTOMATON_H

#include "../base/base.h"

/* Never changes once read, so threads may share it. A state is the index of its row's start. */
typedef struct {
    uint32_t state_count, class_count;
    bool looks_behind;     /* the start depends on the character before */
    uint32_t *starts;      /* by the class of that character. It owns all the arrays */
    uint32_t *moves;       /* at state + class: the next state * 2, + 1 if a match may end here */
    uint32_t *word_moves;  /* the same, but + 1 if a word does end here, and the next starts */
    uint16_t *page_of;     /* for each 256 code points, the number of their page of classes */
    uint8_t *pages, *cuts; /* `cuts` has flags for each pair of classes */
} bpe_automaton;

/* Returns BPE_OK, BPE_ERROR_MODEL for a damaged table, or BPE_ERROR_MEMORY. Keeps no pointer to
 * `data`. Freeing is harmless after an error, and for an automaton that is all zeros. */
int bpe_automaton_read(bpe_automaton *automaton, const uint8_t *data, size_t size);
void bpe_automaton_free(bpe_automaton *automaton);

/* Both are about two neighbouring code points, and true only if every text that is cut between
 * them has the same matches in its two parts as it has whole. In addition,
 * - with `separates`, a match always starts or ends between them, and so a word ends there;
 * - with `ignores`, no match ever holds either of them, and so no word ends there. */
bool bpe_automaton_separates(const bpe_automaton *automaton, uint32_t before, uint32_t after);
bool bpe_automaton_ignores(const bpe_automaton *automaton, uint32_t before, uint32_t after);

/* One pass over one text. The caller reads only `failed`. */
typedef struct {
    const bpe_automaton *automaton;
    const uint8_t *text;
    size_t size;
    size_t at;         /* where the next match is sought */
    size_t match_end;  /* of the last match, or SIZE_MAX */
    size_t word_end;   /* of the last word that bpe_search_words() gave */
    size_t wasted;     /* bytes that were read past the end of a match, and must be read again */
    uint8_t *visited;  /* NULL until much is wasted */
    unsigned interval; /* the logarithm of the bytes between the places that `visited` covers */
    bool failed;       /* memory ran out, and the search ended early */
} bpe_search_state;

/* `^` and `$` match at the ends of `text`. Starting allocates nothing. A search for a regex that
 * reads far ahead in vain, such as `a*b|a`, takes an eighth of the text's size, and frees it when
 * it reaches the end. To leave a search before that, call bpe_search_stop(), which is harmless at
 * any time. */
void bpe_search_start(bpe_search_state *search, const bpe_automaton *automaton, const uint8_t *text,
                      size_t size);
void bpe_search_stop(bpe_search_state *search);

/* Finds the next match, as find_iter does in Rust and Oniguruma: a match may be empty, but not
 * where the last one ended. False if there is none, or if the search has `failed`. */
bool bpe_search_next(bpe_search_state *search, size_t *start, size_t *end);

/* Writes where the next words end, and returns how many: 0 at the text's end, or if the search has
 * `failed`. A word is a match or the text between two, and is never empty. `capacity` is at least
 * 2. One search uses only one of these three functions. */
size_t bpe_search_words(bpe_search_state *search, size_t *ends, size_t capacity);

/* Appends the next matches to `out`, end to end, and writes where each ends there. Empty ones do
 * not count. Returns how many, which is 0 at the text's end or if the search has `failed`. `out`
 * has room for the rest of the text. */
size_t bpe_search_and_copy(bpe_search_state *search, bpe_buffer *out, size_t *ends,
                           size_t capacity);

#endif
