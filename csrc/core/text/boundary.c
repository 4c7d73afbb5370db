/* Finds places where a whole text can be cut, for threads, streams and bounded buffers.
 *
 * Such a place lies between two characters that no added token and no normalizer touches, the first
 * of them not whitespace, so that no rule about spaces reaches across. What is left to ask is
 * whether a word, or a token, can span the two. */
#include "boundary.h"

#include "added.h"
#include "../scan/scanner.h"

/* ---- Normalizers ---- */

/* The characters that have to come through a step unchanged lie from `start` to `end`. */
typedef struct {
    bpe_slice text;
    size_t start, end;
} window;

static bool keeps_pair(const bpe_step *step, uint32_t before, uint32_t after) {
    switch (step->kind) {
    case BPE_STEP_REPLACE:
        return !step->engine.find && bpe_automaton_ignores(&step->automaton, before, after);
    case BPE_STEP_FORM:
        return bpe_form_is_stable(&step->form, before) && bpe_form_is_stable(&step->form, after);
    case BPE_STEP_PRECOMPILED: return bpe_automaton_separates(&step->automaton, before, after);
    default: return true;
    }
}

static bool keeps_window(const bpe_step *step, window w) {
    uint32_t before = BPE_INVALID, c;
    for (size_t at = w.start, size; at < w.end; at += size, before = c) {
        size = bpe_read_char(w.text.data + at, w.end - at, &c);
        if (c == BPE_INVALID || bpe_charsmap_match(&step->rules, w.text.data + at, size).size)
            return false;
        if (at > w.start && !keeps_pair(step, before, c)) return false;
    }
    return true;
}

/* A mark can change the character before it, and a grapheme is mapped as a whole. So such a step
 * has to see one more character on each side, which the steps before it must keep as well. */
static bool normalizers_keep(const bpe_steps *steps, window w) {
    for (size_t i = steps->normalizer_count; i--;) {
        const bpe_step *step = &steps->all[i];
        if (step->kind == BPE_STEP_FORM || step->kind == BPE_STEP_PRECOMPILED) {
            uint32_t c;
            w.start -= bpe_read_char_before(w.text.data, w.start, &c);
            w.end += bpe_read_char(w.text.data + w.end, w.text.size - w.end, &c);
        }
        if (!keeps_window(step, w)) return false;
    }
    return true;
}

/* ---- Words ---- */

typedef enum { WORD_ENDS, WORD_GOES_ON, IN_DOUBT } word_verdict;

/* Once a split ends a word, the later ones see the two sides apart. */
static word_verdict ask_splits(const bpe_steps *steps, uint32_t before, uint32_t after) {
    for (size_t i = steps->normalizer_count; i < steps->count; i++) {
        const bpe_step *step = &steps->all[i];
        uint32_t shown = step->view == BPE_VIEW_ESCAPED && after == ' ' ? BPE_BLOCK_CHAR : after;
        if (step->engine.find || step->view == BPE_VIEW_BYTES) return IN_DOUBT;
        if (bpe_automaton_ignores(&step->automaton, before, shown)) continue;
        if (step->marks_groups) return IN_DOUBT; /* no word need end where a run does */
        bool isolates = step->kind == BPE_STEP_SPLIT && step->behavior <= BPE_REMOVED;
        bool separates = isolates && bpe_automaton_separates(&step->automaton, before, shown);
        return separates ? WORD_ENDS : IN_DOUBT;
    }
    return WORD_GOES_ON;
}

static word_verdict ask_words(const bpe_model *m, uint32_t before, uint32_t after) {
    if (m->splitter == BPE_SPLIT_SCANNER)
        return bpe_scanner_splits(&m->scanner, before, after) ? WORD_ENDS : IN_DOUBT;
    return m->steps ? ask_splits(m->steps, before, after) : WORD_GOES_ON;
}

/* ---- Added tokens ---- */

static void forbid_cut(bpe_model *m, unsigned before, unsigned after) {
    m->uncut_pairs[before][after / 8] |= (uint8_t)(1u << after % 8);
}

bool bpe_load_boundaries(bpe_model *m, bpe_error *error) {
    const bpe_entry *tokens = BPE_ITEMS(bpe_entry, m->normalized.entries);
    size_t count = BPE_COUNT(bpe_entry, m->normalized.entries);
    if (!count) return true;
    m->uncut_pairs = bpe_model_zeros(m, 256 * sizeof *m->uncut_pairs);
    if (!m->uncut_pairs) return bpe_fail_memory(error);
    for (const bpe_entry *token = tokens; token < tokens + count; token++) {
        bpe_slice text = token->text;
        for (size_t i = 1; i < text.size; i++) forbid_cut(m, text.data[i - 1], text.data[i]);
        /* What stands beside a token may matter to it, or get a prefix because of it. */
        bool looks_around = token->flags & (BPE_SINGLE_WORD | BPE_RSTRIP) ||
                            m->prefix != BPE_PREFIX_SPEC || m->dummy;
        for (unsigned other = 0; looks_around && other < 256; other++) {
            forbid_cut(m, other, text.data[0]);
            forbid_cut(m, text.data[text.size - 1], other);
        }
    }
    return true;
}

static bool touches_normalized_token(const bpe_model *m, uint8_t before, uint8_t after) {
    if (after == ' ' && bpe_escapes_early(m)) after = (uint8_t)BPE_BLOCK[0];
    return m->uncut_pairs && m->uncut_pairs[before][after / 8] >> after % 8 & 1;
}

/* The end of the longest token or rule that starts at `at`, or `at`. */
static size_t reach_from(const bpe_model *m, bpe_slice text, size_t at) {
    const uint8_t *p = text.data + at;
    const bpe_entry *added = bpe_match(&m->added, p, text.size - at, NULL);
    const bpe_entry *user = bpe_match(&m->shielded, p, text.size - at, NULL);
    size_t size = bpe_charsmap_match(&m->rules, p, text.size - at).size;
    size = BPE_MAX(size, added ? added->text.size : 0);
    return at + BPE_MAX(size, user ? user->text.size : 0);
}

/* ---- The search ---- */

/* How many bytes on each side of a place the questions about it may read. */
static size_t margin_of(const bpe_model *m) {
    size_t longest = BPE_MAX(m->added.longest, m->shielded.longest);
    longest = BPE_MAX(longest, m->rules.cells ? BPE_MAX_RULE_SIZE : 0);
    size_t chars = 1 + (m->steps ? m->steps->normalizer_count : 0);
    return longest + chars * BPE_MAX_CHAR_SIZE;
}

static bool is_plain_pair(uint32_t before, uint32_t after) {
    return before != BPE_INVALID && after != BPE_INVALID && before != BPE_BLOCK_CHAR &&
           after != BPE_BLOCK_CHAR && bpe_char_class(before) != BPE_SPACE;
}

size_t bpe_find_boundary(const bpe_model *m, bpe_slice text, size_t start, bpe_cut_rule rule) {
    size_t margin = margin_of(m);
    start = BPE_MAX(start, margin);
    bool has_words = m->splitter == BPE_SPLIT_SCANNER || bpe_has_splits(m);
    if ((!rule.allows && !has_words) || start >= text.size) return text.size;

    size_t swept = start - margin; /* no token or rule that starts before this is unaccounted for */
    size_t covered = 0;            /* and none of those ends after this */
    for (size_t at = start; text.size - at >= margin; at++) {
        if (bpe_is_continuation(text.data[at])) continue;
        uint32_t before, after;
        window pair = {text, at - bpe_read_char_before(text.data, at, &before),
                       at + bpe_read_char(text.data + at, text.size - at, &after)};
        if (!is_plain_pair(before, after)) continue;
        word_verdict verdict = ask_words(m, before, after);
        if (verdict == IN_DOUBT) continue;
        if (verdict == WORD_GOES_ON && !(rule.allows && rule.allows(rule.context, before, after)))
            continue;
        if (touches_normalized_token(m, text.data[at - 1], text.data[at])) continue;
        if (m->steps && !normalizers_keep(m->steps, pair)) continue;
        for (swept = BPE_MAX(swept, at - margin); swept <= at; swept++) {
            size_t reach = reach_from(m, text, swept);
            if (reach > swept) covered = BPE_MAX(covered, reach);
        }
        if (covered <= pair.start) return at;
    }
    return text.size;
}
