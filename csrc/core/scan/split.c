/* Splits normalized text into words, in the way that the model asks for. */
#include "split.h"
#include "masks.h"

/* Codepoint models have no pattern, but their tokens keep to one script and to few places for a
 * space. So characters are put in groups by their first byte, and a word ends between two groups
 * that no token of the model joins. */
enum {
    LETTER_GROUP, /* the first five are ASCII */
    DIGIT_GROUP,
    SPACE_GROUP,
    CONTROL_GROUP,
    PUNCTUATION_GROUP,
    NON_ASCII_GROUP,
    CJK_GROUP /* U+3000 to U+D7FF */
};
_Static_assert(CJK_GROUP + 1 == BPE_GROUPS, "the model's table has a row for each group");

enum { FIRST_CJK_LEAD = 0xe3, LAST_CJK_LEAD = 0xed };

unsigned bpe_group_of(uint8_t lead) {
    if (lead >= FIRST_CJK_LEAD && lead <= LAST_CJK_LEAD) return CJK_GROUP;
    if (lead >= 0x80) return NON_ASCII_GROUP;
    if (lead == ' ') return SPACE_GROUP;
    if (lead < ' ') return CONTROL_GROUP;
    if ((lead >= 'a' && lead <= 'z') || (lead >= 'A' && lead <= 'Z')) return LETTER_GROUP;
    return lead >= '0' && lead <= '9' ? DIGIT_GROUP : PUNCTUATION_GROUP;
}

/* Returns the starts of words after the block's first byte. The next block begins `*step` bytes on,
 * at this one's last character, so that every two neighbours share a block. */
BPE_INLINE uint64_t group_starts(bool simd, const bpe_model *m, const uint8_t *text, size_t size,
                                 size_t *step) {
    uint8_t spare[BPE_BLOCK_SIZE];
    const uint8_t *block = bpe_block(text, size, spare);
    uint64_t tails = bpe_in_range(simd, block, 0x80, 0xbf);
    uint64_t non_ascii = bpe_in_range(simd, block, 0x80, 0xff);
    uint64_t cjk = bpe_in_range(simd, block, FIRST_CJK_LEAD, LAST_CJK_LEAD);
    cjk |= bpe_spread_up((cjk << 1) & tails, tails);
    uint64_t groups[BPE_GROUPS] = {
        [LETTER_GROUP] = bpe_in_range(simd, block, 'a', 'z') | bpe_in_range(simd, block, 'A', 'Z'),
        [DIGIT_GROUP] = bpe_in_range(simd, block, '0', '9'),
        [SPACE_GROUP] = bpe_in_range(simd, block, ' ', ' '),
        [CONTROL_GROUP] = bpe_in_range(simd, block, 0, ' ' - 1),
        [NON_ASCII_GROUP] = non_ascii & ~cjk,
        [CJK_GROUP] = cjk,
    };
    groups[PUNCTUATION_GROUP] = ~(groups[LETTER_GROUP] | groups[DIGIT_GROUP] | groups[SPACE_GROUP] |
                                  groups[CONTROL_GROUP] | non_ascii);

    uint64_t joined = tails | 1;
    for (size_t before = 0; before < BPE_GROUPS; before++) {
        uint64_t followers = 0;
        for (size_t after = 0; after < BPE_GROUPS; after++)
            followers |= groups[after] & m->joins[before][after];
        joined |= (groups[before] << 1) & followers;
    }

    uint64_t later_characters = ~tails & ~1ull;
    if (size <= BPE_BLOCK_SIZE)
        *step = size;
    else
        *step = later_characters ? bpe_highest_bit(later_characters) : BPE_BLOCK_SIZE;
    return ~joined & bpe_below(size);
}

BPE_INLINE size_t split_groups(bool simd, const bpe_model *m, const uint8_t *text, size_t size,
                               size_t *ends) {
    size_t count = 0;
    size_t at = 0;
    while (at < size && count < BPE_ENDS) {
        bpe_prefetch_text(text + at);
        size_t step;
        uint64_t starts = group_starts(simd, m, text + at, size - at, &step);
        count += bpe_write_places(simd, starts, at, ends + count);
        at += step;
    }
    if (at == size) ends[count++] = size;
    return count;
}

BPE_SIMD size_t split_groups_simd(const bpe_model *m, const uint8_t *text, size_t size,
                                  size_t *ends) {
    return split_groups(true, m, text, size, ends);
}

size_t bpe_split(const bpe_model *m, const uint8_t *text, size_t size, size_t *ends) {
    if (m->splitter == BPE_SPLIT_SCANNER) return bpe_scan(&m->scanner, m->simd, text, size, ends);
    if (m->splitter == BPE_SPLIT_GROUPS) {
        if (m->simd) return split_groups_simd(m, text, size, ends);
        return split_groups(false, m, text, size, ends);
    }
    ends[0] = size;
    return 1;
}

size_t bpe_word_ends(const bpe_model *m, const char *text, size_t size, uint64_t *ends) {
    size_t some[BPE_ENDS_ROOM];
    size_t total = 0;
    for (size_t at = 0; at < size; at = (size_t)ends[total - 1]) {
        size_t count = bpe_split(m, (const uint8_t *)text + at, size - at, some);
        for (size_t i = 0; i < count; i++) ends[total++] = at + some[i];
    }
    return total;
}
