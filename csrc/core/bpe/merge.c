/* Merges a word of any length, in windows that stay in the processor's cache.
 *
 * Windows are exact for this reason. A row of tokens is a word's encoding if every two neighbours
 * are the encoding of their own text, since the first merge to cross between two of them would
 * cross there when they stand alone too. Each window starts on the last token of the window before.
 * If it gives that token again, all neighbours are accounted for. If not, it is tried again, wider
 * and from further back. */
#include "tree.h"

enum { FIRST_WINDOW_SIZE = 512 };

size_t bpe_first_symbols(const bpe_model *m, const uint8_t *word, size_t size, unsigned place,
                         uint32_t *symbols) {
    size_t count = 0;
    for (size_t at = 0; at < size;) {
        uint32_t c = BPE_INVALID;
        size_t end = at + (m->byte_mode ? 1 : bpe_read_char(word + at, size - at, &c));
        if (m->byte_mode || c != BPE_INVALID) {
            uint32_t unknown = m->vocab_size + (m->byte_mode ? word[at] : c);
            uint32_t symbol;
            if (m->marks_words)
                symbol = bpe_marked_symbol(m, (bpe_slice){word + at, end - at},
                                           !at && place & BPE_STARTS_WORD,
                                           end == size && place & BPE_ENDS_WORD);
            else
                symbol =
                    m->byte_mode ? m->byte_symbols[word[at]] : bpe_char_symbol(m, c, word + at);
            if (symbol < m->vocab_size || m->irregular) {
                symbols[count++] = symbol < m->vocab_size ? symbol : unknown;
                at = end;
                continue;
            }
        }
        for (; at < end; at++) {
            uint32_t symbol = m->byte_symbols[word[at]];
            if (symbol != BPE_NO_SYMBOL) symbols[count++] = symbol;
        }
    }
    return count;
}

/* Places and sizes count the word's first symbols, and so does a token's *width*. The tokens before
 * the window are in `merger->merged`, and their widths in `merger->widths`. */
typedef struct {
    size_t start, size;
    uint32_t first_width; /* of the token that it has to start with, unless it starts the word */
} merge_window;

/* Appends the tree's first token, and the others that end by `limit`. Returns where they end, or 0
 * if memory runs out. */
static size_t keep_tokens(bpe_merger *merger, const bpe_tree *tree, size_t limit) {
    if (!bpe_reserve(&merger->merged, tree->count, sizeof(uint32_t)) ||
        !bpe_reserve(&merger->widths, tree->count, sizeof(uint32_t)))
        return 0;
    uint32_t *merged = BPE_ITEMS(uint32_t, merger->merged);
    uint32_t *widths = BPE_ITEMS(uint32_t, merger->widths);
    size_t kept = BPE_COUNT(uint32_t, merger->merged);
    uint32_t at = 0;
    do {
        merged[kept] = tree->symbols[at];
        widths[kept] = tree->next[at] - at;
        kept++;
        at = tree->next[at];
    } while (at < tree->count && tree->next[at] <= limit);
    merger->merged.size = merger->widths.size = kept * sizeof(uint32_t);
    return at;
}

/* Moves the window back over the last token that was kept. */
static void take_back_token(bpe_merger *merger, merge_window *window) {
    merger->merged.size -= sizeof(uint32_t);
    merger->widths.size -= sizeof(uint32_t);
    window->first_width = BPE_ITEMS(uint32_t, merger->widths)[BPE_COUNT(uint32_t, merger->widths)];
    window->start -= window->first_width;
}

static int merge_in_windows(const bpe_model *m, bpe_merger *merger, const uint32_t *symbols,
                            size_t total) {
    /* Dropout leaves the result to chance, so one window could not check another. */
    merge_window window = {.size = merger->dropout ? total : FIRST_WINDOW_SIZE};
    bpe_tree tree = {0};
    const uint32_t *tree_input = symbols;
    merger->widths.size = 0;
    for (;;) {
        size_t start = window.start;
        size_t count = BPE_MIN(window.size, total - start);
        if (count > BPE_MOST_TREE_SYMBOLS) return BPE_ERROR_LIMIT;
        /* In a long run of one character, each window is the same as the one before. */
        if (count != tree.count || memcmp(tree_input, symbols + start, count * sizeof *symbols)) {
            tree_input = symbols + start;
            if (!bpe_merge_in_tree(m, merger, &tree, tree_input, count)) return BPE_ERROR_MEMORY;
        }
        if (start > 0 && tree.next[0] != window.first_width) {
            while (window.start > 0 && start - window.start < window.size / 2)
                take_back_token(merger, &window);
            window.size *= 2;
            continue;
        }
        /* The last eighth of a window is likely to change once it meets what follows. */
        bool is_last = start + count == total;
        size_t kept_width = keep_tokens(merger, &tree, is_last ? count : count - count / 8);
        if (!kept_width) return BPE_ERROR_MEMORY;
        if (is_last) return BPE_OK;
        window.start += kept_width;
        take_back_token(merger, &window);
        if (window.start - start < count / 2) window.size *= 2; /* its tokens are very long */
    }
}

static int keep_unmerged(bpe_merger *merger, const uint32_t *symbols, size_t count) {
    if (!bpe_append(&merger->merged, symbols, count * sizeof *symbols)) return BPE_ERROR_MEMORY;
    return BPE_OK;
}

int bpe_merge_word(const bpe_model *m, bpe_merger *merger, bpe_slice word, bool whole) {
    merger->merged.size = 0;
    if (whole && !merger->dropout) {
        uint32_t id = bpe_whole_word(m, word.data, word.size);
        if (id != BPE_NO_SYMBOL) return keep_unmerged(merger, &id, 1);
    }
    if (!bpe_reserve(&merger->symbols, word.size, sizeof(uint32_t))) return BPE_ERROR_MEMORY;
    uint32_t *symbols = BPE_ITEMS(uint32_t, merger->symbols);
    size_t count = bpe_first_symbols(m, word.data, word.size, BPE_WHOLE_WORD, symbols);
    /* Training starts from a model with no pairs, and takes every distinct word through here. */
    if (count < 2 || !m->pairs.count) return keep_unmerged(merger, symbols, count);
    return merge_in_windows(m, merger, symbols, count);
}

void bpe_merger_release(bpe_merger *merger) {
    bpe_release(&merger->merged);
    bpe_release(&merger->symbols);
    bpe_release(&merger->widths);
    bpe_release(&merger->nodes);
    bpe_release(&merger->joined);
}
