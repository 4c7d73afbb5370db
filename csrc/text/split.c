/* Splits 64 bytes at a time. Each class of character becomes a mask with a bit for each of its
 * bytes, and shifts and logic give the bits where words start, with no branch for each word.
 *
 * No pattern looks behind, so a block that begins at a word needs nothing from the block before it.
 * Starts that could depend on bytes past the block are dropped, and the next block begins at the
 * last one kept. Where none is kept, scan.c takes one word. */
#include "class_of.h"
#include "../encode/encoder.h"
#include "../base/simd.h"

/* Bytes to fetch early: the processor stops doing so at each page. Past the end of a text that is
 * harmless, and the next text often lies there. */
enum { AHEAD = 1024 };

typedef struct {
    uint64_t known; /* the bytes that the other masks describe: a prefix of the block */
    uint64_t upper, lower, caseless, letter, digit, white, other;
    uint64_t space, newline, apostrophe, slash, continuation;
} class_masks;

/* The bits of `runs` from each seed, which lies in a run, to the end of that run. */
BPE_INLINE uint64_t spread_up(uint64_t seeds, uint64_t runs) {
    return (((runs + seeds) ^ runs) | seeds) & runs;
}

/* The same towards the start of each run, where no carry helps. */
BPE_INLINE uint64_t spread_down(uint64_t seeds, uint64_t runs) {
    for (unsigned shift = 1; shift < 64; runs &= runs >> shift, shift *= 2)
        seeds |= seeds >> shift & runs;
    return seeds;
}

BPE_INLINE uint64_t run_starts(uint64_t runs) { return runs & ~(runs << 1); }

/* Classes the letters of the most used scripts by their bytes, with no look-up. Returns them. */
BPE_INLINE uint64_t common_letters(bool simd, const uint8_t *p, uint64_t tails, uint64_t *wide) {
#define AT(offset, low, high) (bpe_in_range(simd, p, low, high) >> offset)
    if (AT(0, 0xd0, 0xd1)) { /* Cyrillic: U+0400 to U+042F, and on to U+045F */
        wide[BPE_UPPER] = 3 * (AT(0, 0xd0, 0xd0) & AT(1, 0x80, 0xaf));
        wide[BPE_LOWER] =
            3 * ((AT(0, 0xd0, 0xd0) & AT(1, 0xb0, 0xbf)) | (AT(0, 0xd1, 0xd1) & AT(1, 0x80, 0x9f)));
    }
    if (AT(0, 0xe3, 0xec)) { /* U+4E00 to U+9FFF, U+B000 to U+CFFF, and kana */
        uint64_t leads =
            AT(0, 0xe5, 0xe9) | (AT(0, 0xe4, 0xe4) & AT(1, 0xb8, 0xbf)) | AT(0, 0xeb, 0xec);
        uint64_t kana = AT(0, 0xe3, 0xe3) & AT(1, 0x81, 0x83);
        if (kana)
            leads |= kana & ((AT(1, 0x81, 0x81) & AT(2, 0x81, 0xbf)) |
                             (AT(1, 0x82, 0x82) & ~AT(2, 0x97, 0xa0)) |
                             (AT(1, 0x83, 0x83) & ~AT(2, 0xbb, 0xbb)));
        wide[BPE_CASELESS] = 7 * (leads & tails >> 1 & tails >> 2);
    }
#undef AT
    return wide[BPE_UPPER] | wide[BPE_LOWER] | wide[BPE_CASELESS];
}

BPE_INLINE class_masks classify(bool simd, bool cased, const uint8_t *text, size_t size) {
    uint8_t spare[64];
    const uint8_t *p = bpe_block(text, size, spare);
    class_masks c = {.known = bpe_below(size),
                     .upper = bpe_in_range(simd, p, 'A', 'Z'),
                     .lower = bpe_in_range(simd, p, 'a', 'z'),
                     .digit = bpe_in_range(simd, p, '0', '9'),
                     .space = bpe_in_range(simd, p, ' ', ' '),
                     .newline =
                         bpe_in_range(simd, p, '\n', '\n') | bpe_in_range(simd, p, '\r', '\r'),
                     .apostrophe = bpe_in_range(simd, p, '\'', '\''),
                     .slash = cased ? bpe_in_range(simd, p, '/', '/') : 0};
    c.white = c.space | bpe_in_range(simd, p, '\t', '\r');
    uint64_t leads = bpe_in_range(simd, p, 0xc2, 0xf4);
    if (leads) {
        uint64_t tails = bpe_in_range(simd, p, 0x80, 0xbf), wide[8] = {0};
        for (uint64_t rest = leads & ~common_letters(simd, p, tails, wide); rest;
             rest &= rest - 1) {
            unsigned at = bpe_lowest_bit(rest);
            uint32_t code_point;
            size_t width = bpe_read_char(text + at, size - at, &code_point);
            if (width > 1) wide[bpe_class_of(code_point)] |= ((1ull << width) - 1) << at;
        }
        c.upper |= wide[BPE_UPPER];
        c.lower |= wide[BPE_LOWER];
        c.caseless = wide[BPE_CASELESS] | (cased ? wide[BPE_MARK] : 0);
        c.continuation = tails & (wide[BPE_OTHER] | wide[BPE_MARK]);
        /* The logic below takes digits and spaces to be one byte, and a mark to follow a letter. */
        uint64_t doubt = wide[BPE_NUMBER] | wide[BPE_SPACE] | wide[BPE_UNASSIGNED];
        if (cased) doubt |= wide[BPE_MARK] & ~((c.upper | c.lower | c.caseless) << 1);
        c.known &= ~doubt & (doubt - 1);
    }
    c.letter = c.upper | c.lower | c.caseless;
    c.other = c.known & ~(c.letter | c.digit | c.white);
    return c;
}

BPE_INLINE uint64_t gpt2_starts(const class_masks *c, bool each_digit) {
    uint64_t starts = run_starts(c->letter) | run_starts(c->digit) | run_starts(c->other);
    uint64_t digits = each_digit ? c->digit : 0;
    uint64_t last_white = c->white & (c->known & ~c->white & ~digits) >> 1;
    return (starts & ~(c->space << 1)) | run_starts(c->white) | last_white | digits;
}

/* cl100k and the patterns that grew from it. */
BPE_INLINE uint64_t later_starts(const class_masks *c, bpe_scanner scanner, bool at_end) {
    uint64_t trailing = spread_up(c->other << 1 & c->newline, c->newline | c->slash);
    uint64_t other = c->other & ~trailing, white = c->white & ~trailing;
    uint64_t blank = c->white & ~c->newline;
    uint64_t starts = run_starts(other) & ~(c->space << 1);
    uint64_t after_lead = (c->continuation + (starts << 1)) & ~c->continuation;
    starts |= run_starts(c->letter) & ~(blank << 1) & ~after_lead;

    if (scanner == BPE_SCAN_QWEN2 || scanner == BPE_SCAN_TEKKEN) starts |= c->digit;
    uint64_t fourth = c->digit & c->digit << 1 & c->digit << 2;
    for (uint64_t group = run_starts(c->digit); group; group = group << 3 & fourth) starts |= group;

    uint64_t indent = blank & c->newline << 1;
    if (BPE_RARELY(blank & c->newline >> 1)) indent &= ~spread_down(blank & c->newline >> 1, blank);
    uint64_t inner = indent | (blank & (c->known & ~c->white) >> 1);
    if (scanner == BPE_SCAN_CL100K && at_end) {
        uint64_t solid = c->known & ~c->white;
        inner &= solid ? bpe_below(bpe_highest_bit(solid)) : 0;
    }
    starts |= run_starts(white) | inner;

    if (scanner >= BPE_SCAN_O200K) {
        uint64_t small = c->lower | c->caseless, doubtful = c->upper & c->caseless << 1;
        starts |= c->upper & spread_up(c->lower, small) << 1;
        /* Capitals after a caseless letter are a word of their own unless small letters follow. */
        if (doubtful) starts |= doubtful & ~spread_down(c->upper & small >> 1, c->upper);
    }
    return starts;
}

/* Returns the starts after the first that are certain. `*at_end` tells that they are the last. */
BPE_INLINE uint64_t pattern_starts(bool simd, bpe_scanner scanner, const uint8_t *text, size_t size,
                                   bool *at_end) {
    bool cased = scanner >= BPE_SCAN_O200K, gpt2 = scanner < BPE_SCAN_CL100K;
    class_masks c = classify(simd, cased, text, size);
    *at_end = size <= 64 && c.known == bpe_below(size);
    uint64_t starts = gpt2 ? gpt2_starts(&c, scanner == BPE_SCAN_DIGITS_GPT2)
                           : later_starts(&c, scanner, *at_end);
    uint64_t certain = c.known;
    if (!*at_end) {
        uint64_t settled = c.known & ~c.white & ~(cased ? c.upper : 0);
        certain = bpe_below(bpe_highest_bit(settled | 1) + 1);
    }
    uint64_t quotes = c.apostrophe & c.known & (cased ? c.letter << 1 : starts);
    for (quotes = scanner == BPE_SCAN_TEKKEN ? 0 : quotes; quotes; quotes &= quotes - 1) {
        size_t at = bpe_lowest_bit(quotes);
        size_t end = at + bpe_scan_contraction(text + at, size - at, !gpt2);
        if (end == at) continue;
        uint64_t after = end < 64 ? 1ull << end : 0;
        starts = (starts & ~(bpe_below(end) ^ bpe_below(at + !cased))) | after;
        if (cased && after & c.known & (c.letter | c.apostrophe)) {
            *at_end = false; /* the masks took what follows for the same word */
            certain &= bpe_below(end + 1);
            break;
        }
    }
    return starts & certain & ~1ull;
}

unsigned bpe_group_of(uint8_t lead) {
    if (lead >= 0x80) return lead >= 0xe3 && lead <= 0xed ? 6 : 5;
    if (lead <= ' ') return lead == ' ' ? 2 : 3;
    return (lead | 0x20u) - 'a' < 26 ? 0 : lead - (unsigned)'0' < 10 ? 1 : 4;
}

/* Codepoint models have no pattern, but their tokens keep to one script and to few places for a
 * space. Words end between groups of characters that no token of this model joins. Returns their
 * starts among the first `*step` bytes, where the next block begins. */
BPE_INLINE uint64_t group_starts(bool simd, const bpe_model *m, const uint8_t *text, size_t size,
                                 size_t *step) {
    uint8_t spare[64];
    const uint8_t *p = bpe_block(text, size, spare);
    uint64_t tails = bpe_in_range(simd, p, 0x80, 0xbf), high = bpe_in_range(simd, p, 0x80, 0xff);
    uint64_t wide = bpe_in_range(simd, p, 0xe3, 0xed);
    wide |= spread_up(wide << 1 & tails, tails);
    uint64_t groups[BPE_GROUPS] = {bpe_in_range(simd, p, 'a', 'z') |
                                       bpe_in_range(simd, p, 'A', 'Z'),
                                   bpe_in_range(simd, p, '0', '9'),
                                   bpe_in_range(simd, p, ' ', ' '),
                                   bpe_in_range(simd, p, 0, 0x1f),
                                   0,
                                   high & ~wide,
                                   wide};
    groups[4] = ~(groups[0] | groups[1] | groups[2] | groups[3] | high);
    uint64_t joined = tails | 1;
    for (size_t a = 0; a < BPE_GROUPS; a++) {
        uint64_t followers = 0;
        for (size_t b = 0; b < BPE_GROUPS; b++) followers |= groups[b] & m->joins[a][b];
        joined |= groups[a] << 1 & followers;
    }
    *step = size <= 64 ? size : ~tails > 1 ? bpe_highest_bit(~tails) : 64;
    return ~joined & bpe_below(size);
}

/* Writes a fixed number first, some of them scratch, so that its branches are easy to predict. */
BPE_INLINE size_t write_places(bool simd, uint64_t bits, size_t base, size_t *out) {
    size_t count = bpe_bit_count(bits);
    for (size_t i = 0; i < 8; i++, bits &= bits - 1) out[i] = base + bpe_lowest(simd, bits);
    for (size_t i = 8; i < count; i += 12)
        for (size_t k = 0; k < 12; k++, bits &= bits - 1)
            out[i + k] = base + bpe_lowest(simd, bits);
    return count;
}

BPE_INLINE size_t split_words(bool simd, bpe_scanner scanner, const bpe_model *m,
                              const uint8_t *text, size_t size, size_t *ends) {
    size_t count = 0, at = 0;
    while (at < size && count < BPE_ENDS) {
        BPE_PREFETCH((const void *)((uintptr_t)text + at + AHEAD));
        if (scanner == BPE_SCAN_GROUPS) {
            size_t step;
            count += write_places(simd, group_starts(simd, m, text + at, size - at, &step), at,
                                  ends + count);
            if ((at += step) == size) ends[count++] = size;
            continue;
        }
        bool at_end;
        uint64_t starts = pattern_starts(simd, scanner, text + at, size - at, &at_end);
        count += write_places(simd, starts, at, ends + count);
        if (at_end)
            ends[count++] = at = size;
        else if (starts)
            at += bpe_highest_bit(starts);
        else
            ends[count++] = at += bpe_scan_word(m->scanner, text + at, size - at);
    }
    return count;
}

BPE_SIMD size_t split_simd(const bpe_model *m, const uint8_t *text, size_t size, size_t *ends) {
    bpe_scanner s = m->scanner; /* a copy for each family leaves out the masks it does not use */
    if (s < BPE_SCAN_CL100K) return split_words(true, s, m, text, size, ends);
    if (s < BPE_SCAN_O200K) return split_words(true, s, m, text, size, ends);
    if (s < BPE_SCAN_GROUPS) return split_words(true, s, m, text, size, ends);
    return split_words(true, BPE_SCAN_GROUPS, m, text, size, ends);
}

size_t bpe_split(const bpe_model *m, const uint8_t *text, size_t size, size_t *ends) {
    if (m->scanner == BPE_SCAN_NONE || m->scanner == BPE_SCAN_REGEX) return ends[0] = size, 1;
    return m->simd ? split_simd(m, text, size, ends)
                   : split_words(false, m->scanner, m, text, size, ends);
}

size_t bpe_word_ends(const bpe_model *m, const char *text, size_t size, uint64_t *ends) {
    size_t total = 0, some[BPE_ENDS_ROOM];
    for (size_t at = 0; at < size; at = (size_t)ends[total - 1]) {
        size_t count = bpe_split(m, (const uint8_t *)text + at, size - at, some);
        for (size_t i = 0; i < count; i++) ends[total++] = at + some[i];
    }
    return total;
}
