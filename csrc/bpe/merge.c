/* Merges a word of any length: always the best pair, and the leftmost among equals.
 *
 * A tournament tree finds that pair in O(log n). A long word goes through in windows that stay in
 * the processor's cache, which is exact for this reason: tokens are a word's encoding if every two
 * neighbours are the encoding of their own text, since the first merge to cross between two of them
 * would cross there when they stand alone. Each window starts on the last token kept. If it gives
 * that token back, all neighbours are accounted for; if not, it widens and starts further back. */
#include "../encode/encoder.h"

enum { WINDOW = 512, FAN_OUT = 8, MOST_LEVELS = 12 };
#define NO_KEY 0xffffffffu

size_t bpe_first_symbols(const bpe_model *m, const uint8_t *word, size_t size, uint32_t *symbols) {
    size_t count = 0;
    for (size_t at = 0; at < size;) {
        uint32_t c = BPE_INVALID;
        size_t width = m->byte_mode ? 1 : bpe_read_char(word + at, size - at, &c);
        if (c != BPE_INVALID) {
            uint32_t symbol = bpe_char_symbol(m, c, word + at);
            if (symbol < m->vocab_size || m->irregular) {
                symbols[count++] = symbol, at += width;
                continue;
            }
        }
        for (; width; width--, at++)
            if (m->byte_symbols[word[at]] != BPE_NO_SYMBOL)
                symbols[count++] = m->byte_symbols[word[at]];
    }
    return count;
}

/* A linked list of symbols, under a tree whose keys are priority * FAN_OUT + which child. */
typedef struct {
    uint32_t *symbols, *next, *previous, *results, *levels[MOST_LEVELS];
    size_t top;
    uint32_t count;
} merge_tree;

static bool plant_tree(merge_tree *t, bpe_buffer *memory, size_t count) {
    size_t sizes[MOST_LEVELS], total = 0;
    t->top = 0;
    for (size_t width = count;; t->top++) {
        total += sizes[t->top] = (width + FAN_OUT - 1) / FAN_OUT * FAN_OUT;
        if ((width = sizes[t->top] / FAN_OUT) == 1) break;
    }
    if (!bpe_reserve(memory, count + total / 4 + 1, 4 * sizeof(uint32_t))) return false;
    t->count = (uint32_t)count;
    t->symbols = BPE_ITEMS(uint32_t, *memory);
    t->next = t->symbols + count, t->previous = t->next + count, t->results = t->previous + count;
    t->levels[0] = memset(t->results + count, 0xff, total * sizeof(uint32_t));
    for (size_t i = 0; i < t->top; i++) t->levels[i + 1] = t->levels[i] + sizes[i];
    return true;
}

BPE_INLINE uint32_t least_child(const uint32_t *k) {
    uint32_t a = BPE_MIN(k[0], k[1]), b = BPE_MIN(k[2], k[3]);
    uint32_t c = BPE_MIN(k[4], k[5]), d = BPE_MIN(k[6], k[7]);
    a = BPE_MIN(a, b), c = BPE_MIN(c, d);
    return BPE_MIN(a, c);
}

/* Sets a node from its children at `level`. */
BPE_INLINE void replay(merge_tree *t, size_t level, size_t node) {
    uint32_t least = least_child(t->levels[level] + node * FAN_OUT);
    t->levels[level + 1][node] = least / FAN_OUT * FAN_OUT + (uint32_t)(node % FAN_OUT);
}

static size_t write_symbol(const bpe_model *m, uint32_t symbol, uint8_t *out) {
    if (symbol >= m->vocab_size) return bpe_write_char(symbol - m->vocab_size, out);
    bpe_slice text = bpe_token_text(m, symbol);
    return memcpy(out, text.data, text.size), text.size;
}

/* Once merges drop out, a token can form from splits that the table of pairs leaves out. */
static bool merges_by_text(const bpe_model *m, const bpe_merger *merger) {
    return merger->dropout && !m->merge_list;
}

static uint32_t merge_by_text(const bpe_model *m, bpe_merger *merger, uint32_t left,
                              uint32_t right) {
    uint32_t both[2] = {left, right};
    size_t size = 0;
    for (size_t i = 0; i < 2; i++) {
        if (both[i] == BPE_NO_SYMBOL || (both[i] < m->vocab_size && m->kinds[both[i]] == BPE_BYTE))
            return m->pairs.no_merge;
        size += write_symbol(m, both[i], merger->joined.data + size);
    }
    uint32_t id = bpe_find(m, merger->joined.data, size, BPE_MERGEABLE);
    bool usable = id != BPE_NO_SYMBOL &&
                  (m->kinds[id] == BPE_NORMAL || (m->parts && m->parts[2 * id] != UINT32_MAX));
    return usable ? id : m->pairs.no_merge;
}

BPE_INLINE void set_leaf(const bpe_model *m, bpe_merger *merger, merge_tree *t, uint32_t at) {
    uint32_t right = t->next[at] < t->count ? t->symbols[t->next[at]] : BPE_NO_SYMBOL;
    uint32_t merge = merges_by_text(m, merger) ? merge_by_text(m, merger, t->symbols[at], right)
                                               : bpe_merge_of(&m->pairs, t->symbols[at], right);
    t->results[at] = bpe_result(&m->pairs, merge);
    t->levels[0][at] = bpe_priority(&m->pairs, merge) * FAN_OUT + at % FAN_OUT;
}

static bool drops_out(bpe_merger *merger) {
    if (!merger->dropout) return false;
    merger->random += BPE_ODD_1;
    return bpe_mix(bpe_mix(merger->random, BPE_ODD_2), BPE_ODD_3) >> 11 < merger->dropout;
}

static void play(const bpe_model *m, bpe_merger *merger, merge_tree *t, const uint32_t *symbols) {
    memcpy(t->symbols, symbols, t->count * sizeof *symbols);
    for (uint32_t i = 0; i < t->count; i++) t->next[i] = i + 1, t->previous[i] = i - 1;
    for (uint32_t i = 0; i < t->count; i++) set_leaf(m, merger, t, i);
    for (size_t level = 0, width = t->count; level < t->top; level++) {
        width = (width + FAN_OUT - 1) / FAN_OUT;
        for (size_t node = 0; node < width; node++) replay(t, level, node);
    }
    for (;;) {
        uint32_t best = least_child(t->levels[t->top]), at = best % FAN_OUT;
        if (best / FAN_OUT >= m->pairs.no_merge) break;
        for (size_t level = t->top; level--;)
            at = at * FAN_OUT + least_child(t->levels[level] + (size_t)at * FAN_OUT) % FAN_OUT;
        uint32_t before = at, gone = at;
        if (!drops_out(merger)) {
            gone = t->next[at];
            t->symbols[at] = t->results[at];
            if ((t->next[at] = t->next[gone]) < t->count) t->previous[t->next[at]] = at;
            set_leaf(m, merger, t, at);
            if (at) set_leaf(m, merger, t, before = t->previous[at]);
        }
        t->levels[0][gone] = NO_KEY;
        for (size_t level = 0; level < t->top; level++) {
            replay(t, level, at /= FAN_OUT);
            if ((before /= FAN_OUT) != at) replay(t, level, before);
            if ((gone /= FAN_OUT) != at) replay(t, level, gone);
        }
    }
}

static int merge_symbols(const bpe_model *m, bpe_merger *merger, const uint32_t *symbols,
                         size_t total) {
    /* A result by chance cannot be checked across windows. */
    size_t width = merger->dropout ? total : WINDOW;
    size_t start = 0, kept = 0; /* the window starts on the last token kept */
    const uint32_t *played = symbols;
    for (merge_tree t = {0};;) {
        size_t count = BPE_MIN(width, total - start);
        if (count > INT32_MAX) return BPE_ERROR_LIMIT;
        merger->merged.size = merger->widths.size = kept * sizeof(uint32_t);
        /* In a run of one character each window is the last one again. */
        bool again = count == t.count && !memcmp(played, symbols + start, count * sizeof *symbols);
        if ((!again && !plant_tree(&t, &merger->nodes, count)) ||
            !bpe_reserve(&merger->merged, count, sizeof(uint32_t)) ||
            !bpe_reserve(&merger->widths, count, sizeof(uint32_t)))
            return BPE_ERROR_MEMORY;
        uint32_t *merged = BPE_ITEMS(uint32_t, merger->merged);
        uint32_t *widths = BPE_ITEMS(uint32_t, merger->widths);
        if (!again) play(m, merger, &t, played = symbols + start);
        if (kept && t.next[0] != widths[kept - 1]) {
            for (size_t was = start; kept > 1 && was - start < width / 2;)
                start -= widths[--kept - 1];
            if (kept == 1) kept = 0;
            width *= 2;
            continue;
        }
        /* The end of a window has not seen what follows it. */
        bool last = start + count == total;
        size_t trusted = last ? count : count - count / 8, last_start = 0;
        kept -= kept > 0;
        for (uint32_t at = 0; !at || (at < count && t.next[at] <= trusted); at = t.next[at]) {
            merged[kept] = t.symbols[at];
            widths[kept++] = t.next[at] - at;
            last_start = at;
        }
        merger->merged.size = kept * sizeof(uint32_t);
        if (last) return BPE_OK;
        if (last_start < count / 2) width *= 2;
        start += last_start;
        if (kept == 1) kept = 0;
    }
}

int bpe_merge_word(const bpe_model *m, bpe_merger *merger, bpe_slice word, bool whole) {
    merger->merged.size = 0;
    uint32_t id =
        whole && !merger->dropout ? bpe_whole_word(m, word.data, word.size) : BPE_NO_SYMBOL;
    if (id != BPE_NO_SYMBOL)
        return bpe_append(&merger->merged, &id, sizeof id) ? BPE_OK : BPE_ERROR_MEMORY;
    if (!bpe_reserve(&merger->symbols, word.size, sizeof(uint32_t)) ||
        (merges_by_text(m, merger) && !bpe_reserve(&merger->joined, m->longest + 4, 2)))
        return BPE_ERROR_MEMORY;
    uint32_t *symbols = BPE_ITEMS(uint32_t, merger->symbols);
    size_t count = bpe_first_symbols(m, word.data, word.size, symbols);
    if (count > 1 && m->pairs.count) return merge_symbols(m, merger, symbols, count);
    return bpe_append(&merger->merged, symbols, count * sizeof *symbols) ? BPE_OK
                                                                         : BPE_ERROR_MEMORY;
}

void bpe_merger_release(bpe_merger *merger) {
    bpe_release(&merger->symbols);
    bpe_release(&merger->merged);
    bpe_release(&merger->widths);
    bpe_release(&merger->nodes);
    bpe_release(&merger->joined);
}
