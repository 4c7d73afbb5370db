/* Lets words be cached although sentencepiece's rounding depends on the text before them.
 *
 * Rounding keeps order, so sentencepiece finds the path with the greatest rounded sum. One addition
 * errs by at most 2^-24 of its result. A word of n bytes whose best path has k edges takes at most
 * n + k additions, for that path and any rival together. So while the sum is small enough, the
 * errors cannot close the best path's lead, and the path is the same as in exact arithmetic.
 *
 * A word's *guard* is that limit on the sum, with a factor of two to spare. It is cached in the
 * free bits of the word's first symbol. The output adds up the scores as sentencepiece would, and a
 * word that comes when the sum is past its limit is searched again, which few words are. */
#include "unigram.h"

/* A guard of g stands for a limit of (g - 1) * GUARD_STEP. */
enum {
    NO_GUARD = 0,                                /* a token from outside the words, such as BOS */
    INSIDE_WORD = UINT32_MAX >> BPE_SYMBOL_BITS, /* past any sum that a word's guard lets in */
    GUARD_STEP = 64
};

static uint32_t guard_of(uint32_t symbol) { return symbol >> BPE_SYMBOL_BITS; }

static void add_guards(const bpe_model *m, double lead, size_t size, uint32_t *symbols,
                       size_t count) {
    double limit = BPE_MIN(lead, BPE_LARGEST_SUM) * 0x1p23 / (double)(size + count);
    /* The sum grows inside the word, and must not be restarted there either. */
    limit = BPE_MIN(limit, BPE_LARGEST_SUM) - (double)size * (m->unigram.largest_score + 1);
    uint32_t guard = 1 + (uint32_t)(BPE_MAX(limit, 0) / (double)GUARD_STEP);
    symbols[0] |= guard << BPE_SYMBOL_BITS;
    for (size_t i = 1; i < count; i++) symbols[i] |= (uint32_t)INSIDE_WORD << BPE_SYMBOL_BITS;
}

ptrdiff_t bpe_unigram_word(const bpe_model *m, bpe_searcher *searcher, bpe_slice word,
                           bool takes_specials, uint32_t *symbols) {
    bpe_path path = {.arithmetic = m->unigram.carries_sum ? BPE_DOUBLE_WITH_LEAD : BPE_DOUBLE,
                     .takes_specials = takes_specials};
    ptrdiff_t count = bpe_best_path(m, searcher, word, &path, symbols);
    if (count < 0) return count;
    if (m->unigram.carries_sum)
        add_guards(m, path.least_lead, word.size, symbols, (size_t)count);
    else if (symbols[0] >= m->vocab_size)
        symbols[0] |= BPE_STARTS_RUN;
    return count;
}

size_t bpe_pass_guards(const bpe_model *m, float *sum, const uint32_t *symbols, size_t count,
                       uint32_t *passed) {
    float total = *sum;
    size_t i = 0;
    for (; i < count; i++) {
        uint32_t guard = guard_of(symbols[i]), symbol = symbols[i] & BPE_NO_SYMBOL;
        float limit = (float)(((int32_t)guard - 1) * GUARD_STEP);
        if (total < limit && total > -limit)
            total += (float)bpe_edge_score(m, symbol);
        else if (guard == NO_GUARD)
            total = 0; /* the text after a special token is a text of its own */
        else
            break;
        passed[i] = symbol;
    }
    *sum = total;
    return i;
}

static bool append_spelling_of(const bpe_model *m, uint32_t symbol, bpe_buffer *text) {
    uint8_t bytes[BPE_MAX_CHAR_SIZE];
    if (symbol >= m->vocab_size)
        return bpe_append(text, bytes, bpe_write_char(symbol - m->vocab_size, bytes));
    bpe_slice token = bpe_token_text(m, symbol);
    if (m->kinds[symbol] != BPE_BYTE) return bpe_append(text, token.data, token.size);
    bytes[0] = (uint8_t)bpe_piece_byte(token);
    return bpe_append(text, bytes, 1);
}

ptrdiff_t bpe_search_again(const bpe_model *m, bpe_searcher *searcher, float *sum,
                           const uint32_t *symbols, size_t count) {
    /* The text may be gone by now, but the symbols spell it. */
    bpe_buffer *text = &searcher->text;
    size_t replaced = 0;
    text->size = searcher->symbols.size = 0;
    do {
        if (!append_spelling_of(m, symbols[replaced++] & BPE_NO_SYMBOL, text))
            return BPE_ERROR_MEMORY;
    } while (replaced < count && guard_of(symbols[replaced]) == INSIDE_WORD);

    if (!bpe_reserve(&searcher->symbols, text->size, sizeof *symbols)) return BPE_ERROR_MEMORY;
    bpe_path path = {.arithmetic = BPE_FLOAT32, .sum = *sum};
    ptrdiff_t found = bpe_best_path(m, searcher, (bpe_slice){text->data, text->size}, &path,
                                    BPE_ITEMS(uint32_t, searcher->symbols));
    if (found < 0) return found;
    searcher->symbols.size = (size_t)found * sizeof *symbols;
    *sum = (float)path.sum;
    return (ptrdiff_t)replaced;
}
