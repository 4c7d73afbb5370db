/* SentencePiece's normalization rules, which map strings to strings. */
#ifndef BPE_CHARSMAP_H
#define BPE_CHARSMAP_H

#include "../model/model.h"

typedef struct {
    size_t size; /* of the longest key that starts the text, or 0 */
    bpe_slice value;
    size_t walked; /* bytes that some key begins with */
} bpe_rule;

bool bpe_charsmap_load(bpe_charsmap *map, bpe_slice blob, bpe_error *error);

/* A walk that passes BPE_MAX_RULE_SIZE stops there, and the caller reports the limit. */
bpe_rule bpe_charsmap_match(const bpe_charsmap *map, const uint8_t *text, size_t size);

/* The size of the text's first character if it is sure that no rule starts there, and otherwise 0.
 * It is several times as fast as a match, and sure of nearly all ordinary text. */
BPE_INLINE size_t bpe_charsmap_keeps(const bpe_charsmap *map, const uint8_t *text, size_t size) {
    uint32_t c;
    size_t char_size = bpe_read_char(text, size, &c);
    if (c > 0xffff || char_size == size) return 0;
    if (!map->cells) return char_size;
    return (map->has_rule[c / 8] >> c % 8 & 1) | map->continues[text[char_size]] ? 0 : char_size;
}

/* The same for up to seven ASCII characters at once. */
BPE_INLINE size_t bpe_charsmap_keeps_ascii(const bpe_charsmap *map, const uint8_t *text,
                                           size_t size) {
    const uint64_t each_byte = UINT64_MAX / 0xff;
    if (size < sizeof(uint64_t) || !map->keeps_printable) return 0;
    uint64_t eight = bpe_load64(text);
    /* The top bit is set in the first byte that is below the space or above the tilde. */
    uint64_t others = ((eight - each_byte * ' ') | (eight + each_byte) | eight) & each_byte * 0x80;
    size_t printable = others ? bpe_lowest_bit(others) / 8 : sizeof eight;
    return printable - (printable > 0); /* a rule may start at the last */
}

#endif
