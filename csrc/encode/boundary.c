/* Finds places where a whole text can be cut, for threads, streams and bounded buffers.
 *
 * Such a place lies between two characters that no added token and no normalization rule touches,
 * the first of them not whitespace, so that no rule about spaces reaches across. What is left to
 * ask is whether a word, or a token, can span the two. */
#include "boundary.h"

#include "../bpe/cuts.h"
#include "../text/charsmap.h"
#include "../text/matcher.h"
#include "../text/split.h"

static bool patterns_split(const void *context, uint32_t before, uint32_t after) {
    const bpe_model *m = context;
    if (m->normal_form && (before | after) >= 0x80) return false;
    return bpe_scanner_splits(&m->scanner, before, after);
}

static bool tokens_split(const void *context, uint32_t before, uint32_t after) {
    const bpe_model *m = context;
    /* A run of unknown characters is one token. */
    bool known = m->byte_mode || m->byte_fallback || (before < 0x10000 && m->char_ids[before]);
    return known && bpe_may_cut(m, before, after);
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

size_t bpe_find_boundary(const bpe_model *m, bpe_slice text, size_t start, bpe_cut_rule *may_cut,
                         const void *context) {
    if (m->splitter == BPE_SPLIT_SCANNER) may_cut = patterns_split, context = m;
    bool pipeline = m->splitter == BPE_SPLIT_REGEX || m->python_tokens ||
                    (m->needs_python && (may_cut != patterns_split || m->prefix));
    size_t margin = BPE_MAX(m->added.longest, m->shielded.longest);
    margin = 4 + BPE_MAX(margin, m->rules.cells ? BPE_MAX_RULE_SIZE : 0);
    start = BPE_MAX(start, margin);
    if (!may_cut || pipeline || start >= text.size) return text.size;

    size_t swept = start - margin, covered = 0;
    for (size_t at = start; text.size - at >= margin; at++) {
        if (bpe_is_continuation(text.data[at])) continue;
        size_t from = at - 1;
        while (from > at - 4 && bpe_is_continuation(text.data[from])) from--;
        uint32_t before, after;
        if (bpe_read_char(text.data + from, at - from, &before) != at - from) continue;
        bpe_read_char(text.data + at, 4, &after);
        if (before == BPE_INVALID || after == BPE_INVALID || before == 0x2581 || after == 0x2581 ||
            bpe_char_class(before) == BPE_SPACE || !may_cut(context, before, after))
            continue;
        for (swept = BPE_MAX(swept, at - margin); swept <= at; swept++) {
            size_t reach = reach_from(m, text, swept);
            if (reach > swept) covered = BPE_MAX(covered, reach);
        }
        if (covered <= from) return at;
    }
    return text.size;
}

size_t bpe_boundary(const bpe_model *m, const char *text, size_t size, size_t start) {
    bool by_tokens = !m->whole_words && !m->missing_bytes;
    return bpe_find_boundary(m, (bpe_slice){(const uint8_t *)text, size}, start,
                             by_tokens ? tokens_split : NULL, m);
}
