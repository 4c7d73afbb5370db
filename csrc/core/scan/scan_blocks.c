/* The scanners, a block at a time. Shifts and logic on the masks of classify.h give the bits where
 * words start, with no branch for each word.
 *
 * No pattern looks behind, so a block that begins at a word needs nothing from the block before it.
 * Starts that could depend on bytes past the known ones are dropped, and the next block begins at
 * the last start kept. Where none is kept, scan_word.c takes one word.
 *
 * `shape` is always the scanner's own. It is passed beside the scanner so that it can be a
 * constant. */
#include "classify.h"

/* The bytes before which `\s+(?!\S)` gives back a character: all but whitespace and the places
 * where an earlier regex has cut the text. */
BPE_INLINE uint64_t visible_bytes(const bpe_scanner *scanner, bpe_shape shape,
                                  const class_masks *masks) {
    uint64_t visible = masks->known & ~masks->white;
    if (shape == BPE_SHAPE_DEEPSEEK) return visible & ~(masks->digit | masks->apart);
    if (shape == BPE_SHAPE_GPT2 && scanner->numbers_first) return visible & ~masks->digit;
    return visible;
}

BPE_INLINE uint64_t gpt2_starts(const bpe_scanner *scanner, const class_masks *masks) {
    /* ` ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+`: a run starts a word unless a space leads it. */
    uint64_t starts = bpe_run_starts(masks->letter) | bpe_run_starts(masks->digit) |
                      bpe_run_starts(masks->punctuation);
    starts &= ~(masks->space << 1);
    /* \p{N}, the earlier regex of digits-gpt2 */
    if (scanner->numbers_first) starts |= masks->digit;
    /* \s+(?!\S)|\s+: whitespace starts a word, and its last character starts the next. */
    uint64_t last_white = masks->white & (visible_bytes(scanner, BPE_SHAPE_GPT2, masks) >> 1);
    return starts | bpe_run_starts(masks->white) | last_white;
}

/* \p{N}{1,group} or \p{N}+ */
BPE_INLINE uint64_t digit_starts(uint64_t digits, unsigned group) {
    if (group == 1 || !digits) return digits;
    uint64_t starts = bpe_run_starts(digits);
    if (group == BPE_ANY_DIGITS) return starts;
    uint64_t after_full_group = digits;
    for (unsigned i = 0; i < group; i++) after_full_group &= after_full_group << 1;
    for (uint64_t next = starts; next; next = (next << group) & after_full_group) starts |= next;
    return starts;
}

/* The [\r\n]* or [\r\n/]* that punctuation takes into its word. */
BPE_INLINE uint64_t punctuation_tails(const bpe_scanner *scanner, const class_masks *masks) {
    if (!scanner->takes_newlines) return 0;
    uint64_t takes = masks->newline | (scanner->takes_slashes ? masks->slash : 0);
    return bpe_spread_up((masks->punctuation << 1) & masks->newline, takes);
}

/* The words of whitespace. `tails` is the whitespace that punctuation has taken. */
BPE_INLINE uint64_t whitespace_starts(const bpe_scanner *scanner, bpe_shape shape,
                                      const class_masks *masks, uint64_t tails, bool at_end) {
    uint64_t blank = masks->white & ~masks->newline;
    /* \s*[\r\n]+ ends after the last newline of the run, so the blanks after that start a word. */
    uint64_t indents = blank & (masks->newline << 1);
    uint64_t before_newline = blank & (masks->newline >> 1);
    if (BPE_RARELY(before_newline)) indents &= ~bpe_spread_down(before_newline, blank);
    /* \s+(?!\S) leaves the last blank to the next word. */
    uint64_t visible = visible_bytes(scanner, shape, masks);
    uint64_t within_runs = indents | (blank & (visible >> 1));
    /* \s++$ keeps the whitespace at the end of the text whole. */
    if (at_end && scanner->whole_last_space)
        within_runs &= visible ? bpe_below(bpe_highest_bit(visible)) : 0;
    return bpe_run_starts(masks->white & ~tails) | within_runs;
}

/* The words of letters that have no lead. A lead is a blank or, at `punctuation_starts`, a single
 * character of punctuation; a word starts there already. */
BPE_INLINE uint64_t letter_starts(bpe_shape shape, const class_masks *masks,
                                  uint64_t punctuation_starts) {
    uint64_t blank = masks->white & ~masks->newline;
    uint64_t starts = bpe_run_starts(masks->letter) & ~(blank << 1);
    if (shape == BPE_SHAPE_DEEPSEEK) {
        /* [!-/:-@\[-`{-~][A-Za-z]+: the first letter above ASCII starts another word. */
        uint64_t led = (punctuation_starts << 1) & masks->ascii_letter;
        return (starts & ~led) | (bpe_skip_runs(led, masks->ascii_letter) & masks->letter);
    }
    /* [^\r\n\p{L}\p{N}]?\p{L}+ */
    uint64_t after_lead = bpe_skip_runs(punctuation_starts << 1, masks->continuation);
    return starts & ~after_lead;
}

/* [\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+: the capitals that start a word within
 * a run of letters. */
BPE_INLINE uint64_t capital_starts(const class_masks *masks) {
    uint64_t small = masks->lower | masks->caseless;
    /* From a lower-case letter on, the word is in its second repeat, which a capital ends. */
    uint64_t starts = masks->upper & (bpe_spread_up(masks->lower, small) << 1);
    /* Capitals after a caseless letter stay in the first repeat only if a small letter follows. */
    uint64_t after_caseless = masks->upper & (masks->caseless << 1);
    if (after_caseless)
        starts |= after_caseless & ~bpe_spread_down(masks->upper & (small >> 1), masks->upper);
    return starts;
}

/* cl100k's shape and the two that grew from it. */
BPE_INLINE uint64_t cl100k_starts(const bpe_scanner *scanner, bpe_shape shape,
                                  const class_masks *masks, bool at_end) {
    /* ` ?[^\s\p{L}\p{N}]+[\r\n]*`: a run of punctuation starts a word unless a space leads it. */
    uint64_t tails = punctuation_tails(scanner, masks);
    uint64_t punctuation = bpe_run_starts(masks->punctuation & ~tails) & ~(masks->space << 1);

    uint64_t starts = punctuation | letter_starts(shape, masks, punctuation);
    starts |= bpe_run_starts(
        masks->apart); /* \p{Han}+ or [一-龥぀-ゟ゠-ヿ]+, which nothing leads */
    starts |= digit_starts(masks->digit, scanner->digit_group);
    starts |= whitespace_starts(scanner, shape, masks, tails, at_end);
    if (shape == BPE_SHAPE_O200K) starts |= capital_starts(masks);
    return starts;
}

typedef struct {
    uint64_t starts;
    uint64_t certain; /* the prefix of the block where no later byte can change `starts` */
    bool at_end;      /* the block holds the rest of the text, and all of it is certain */
} block_words;

/* 's|'t|'re|'ve|'m|'ll|'d. Apostrophes are few, so each is read in turn. In o200k's shape a
 * contraction ends the word of the letters before it. In the others it is a word of its own. */
BPE_INLINE void apply_contractions(bpe_shape shape, const class_masks *masks, const uint8_t *text,
                                   size_t size, block_words *words) {
    bool is_suffix = shape == BPE_SHAPE_O200K;
    uint64_t candidates = masks->apostrophe & masks->known;
    candidates &= is_suffix ? masks->letter << 1 : words->starts;
    for (; candidates; candidates &= candidates - 1) {
        size_t at = bpe_lowest_bit(candidates);
        size_t end = at + bpe_scan_contraction(text + at, size - at, shape != BPE_SHAPE_GPT2);
        if (end == at) continue;
        uint64_t inside = bpe_below(end) & ~bpe_below(is_suffix ? at : at + 1);
        uint64_t after = end < BPE_BLOCK_SIZE ? 1ull << end : 0;
        words->starts = (words->starts & ~inside) | after;
        if (is_suffix && (after & masks->known & (masks->letter | masks->apostrophe))) {
            /* The masks took what follows for more of the same word, so a new block begins here. */
            words->certain &= bpe_below(end + 1);
            words->at_end = false;
            return;
        }
    }
}

BPE_INLINE block_words scan_block(bool simd, const bpe_scanner *scanner, bpe_shape shape,
                                  const uint8_t *text, size_t size) {
    class_masks masks = classify_block(simd, scanner, shape, text, size);
    block_words words = {.certain = masks.known,
                         .at_end = size <= BPE_BLOCK_SIZE && masks.known == bpe_below(size)};
    words.starts = shape == BPE_SHAPE_GPT2 ? gpt2_starts(scanner, &masks)
                                           : cl100k_starts(scanner, shape, &masks, words.at_end);
    if (!words.at_end) {
        /* How a run of whitespace or of o200k's capitals splits depends on what follows it. */
        uint64_t undecided = masks.white | (shape == BPE_SHAPE_O200K ? masks.upper : 0);
        uint64_t decided = masks.known & ~undecided;
        words.certain = bpe_below(bpe_highest_bit(decided | 1) + 1);
    }
    if (scanner->contractions) apply_contractions(shape, &masks, text, size, &words);
    return words;
}

BPE_INLINE size_t scan_blocks(bool simd, const bpe_scanner *scanner, bpe_shape shape,
                              const uint8_t *text, size_t size, size_t *ends) {
    size_t count = 0;
    size_t at = 0;
    while (at < size && count < BPE_ENDS) {
        bpe_prefetch_text(text + at);
        block_words words = scan_block(simd, scanner, shape, text + at, size - at);
        /* Each start but the block's first is the end of the word before. */
        uint64_t word_ends = words.starts & words.certain & ~1ull;
        count += bpe_write_places(simd, word_ends, at, ends + count);
        if (words.at_end) {
            at = size;
            ends[count++] = at;
        } else if (word_ends) {
            at += bpe_highest_bit(word_ends);
        } else {
            at += bpe_scan_word(scanner, text + at, size - at);
            ends[count++] = at;
        }
    }
    return count;
}

/* Each shape has its own copy of the loop, which leaves out the masks that it does not use. */
BPE_SIMD size_t scan_blocks_simd(const bpe_scanner *scanner, const uint8_t *text, size_t size,
                                 size_t *ends) {
    switch (scanner->shape) {
    case BPE_SHAPE_GPT2: return scan_blocks(true, scanner, BPE_SHAPE_GPT2, text, size, ends);
    case BPE_SHAPE_CL100K: return scan_blocks(true, scanner, BPE_SHAPE_CL100K, text, size, ends);
    case BPE_SHAPE_O200K: return scan_blocks(true, scanner, BPE_SHAPE_O200K, text, size, ends);
    default: return scan_blocks(true, scanner, BPE_SHAPE_DEEPSEEK, text, size, ends);
    }
}

size_t bpe_scan(const bpe_scanner *scanner, bool simd, const uint8_t *text, size_t size,
                size_t *ends) {
    if (simd) return scan_blocks_simd(scanner, text, size, ends);
    return scan_blocks(false, scanner, (bpe_shape)scanner->shape, text, size, ends);
}
