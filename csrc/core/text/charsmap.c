/* SentencePiece's `precompiled_charsmap`: a size, a double-array trie of that size over UTF-8
 * bytes, and a pool of NUL-terminated replacements. Loading checks every cell, so that no walk can
 * leave the array, walks need no bounds checks, and every replacement is valid UTF-8. */
#include "charsmap.h"

#define IS_VALUE 0x80000000u
enum { KEY_ENDS = 0x100, MOST_VALUES = 32, TABLED_CHARS = 0x10000 };

static uint32_t cell_at(const uint8_t *cells, size_t i) { return bpe_load32(cells + 4 * i); }

static uint32_t jump_of(uint32_t cell) { return cell >> 10 << (cell >> 6 & 8); }

static bool cells_are_sound(const uint8_t *cells, size_t count, size_t pool_size) {
    const uint8_t *pool = cells + 4 * count;
    uint32_t root = cell_at(cells, 0);
    if (bpe_valid_prefix(false, pool, pool_size) < pool_size) return false;
    if (root & (IS_VALUE | KEY_ENDS | 0xff) || !jump_of(root)) return false;
    for (size_t i = 0; i < count; i++) {
        uint32_t cell = cell_at(cells, i);
        size_t base = i ^ jump_of(cell);
        if (cell & IS_VALUE) {
            if ((cell ^= IS_VALUE) >= pool_size || bpe_is_continuation(pool[cell])) return false;
        } else if ((base | 0xff) >= count ||
                   (cell & KEY_ENDS && !(cell_at(cells, base) & IS_VALUE))) {
            return false;
        }
    }
    return true;
}

/* Follows a byte from a node's base. Moves the base and returns a number that is not 0, and has the
 * cell's KEY_ENDS; or returns 0. */
static uint32_t follow(const uint8_t *cells, size_t *base, uint8_t byte) {
    uint32_t cell = cell_at(cells, *base ^ byte);
    if ((cell & (IS_VALUE | 0xff)) != byte) return 0;
    *base ^= byte ^ jump_of(cell);
    return cell | IS_VALUE;
}

/* Fills the tables of bpe_charsmap_keeps(). */
static void note_first_chars(const uint8_t *cells, uint8_t *has_rule, uint8_t *continues) {
    enum { LAST_BYTE_BITS = 0x3f };
    for (uint32_t c = 0; c < TABLED_CHARS; c++) {
        uint8_t bytes[BPE_MAX_CHAR_SIZE];
        size_t size = bpe_write_char(c, bytes), walked = 0, base = jump_of(cell_at(cells, 0));
        uint32_t seen = 0;
        for (uint32_t cell; walked < size && (cell = follow(cells, &base, bytes[walked])); walked++)
            seen |= cell;
        if (seen & KEY_ENDS) {
            has_rule[c / 8] |= (uint8_t)(1u << c % 8);
        } else if (walked == size) {
            for (unsigned byte = 0; byte < 256; byte++)
                continues[byte] |= (cell_at(cells, base ^ byte) & (IS_VALUE | 0xff)) == byte;
        } else if (walked + 1 < size) {
            c |= LAST_BYTE_BITS; /* no rule starts as the next characters do either */
        }
    }
}

bool bpe_charsmap_load(bpe_charsmap *map, bpe_slice blob, bpe_error *error) {
    if (!blob.size) return true;
    size_t size = blob.size > 4 ? bpe_load32(blob.data) : 0;
    if (!size || size % 1024 || size >= blob.size - 4 || blob.data[blob.size - 1] ||
        !cells_are_sound(blob.data + 4, size / 4, blob.size - 4 - size))
        return bpe_fail(error, BPE_ERROR_MODEL, "the model's normalization table is damaged", -1);
    for (size_t i = 4 + size, run = 0; i < blob.size; i++)
        if ((run = blob.data[i] ? run + 1 : 0) > BPE_MAX_RULE_SIZE)
            return bpe_fail(error, BPE_ERROR_LIMIT,
                            "a normalization rule is past the limit of 256 bytes", -1);
    map->cells = calloc(blob.size - 4 + TABLED_CHARS / 8 + 256, 1);
    if (!map->cells) return bpe_fail_memory(error);
    memcpy(map->cells, blob.data + 4, blob.size - 4);
    map->pool = map->cells + size;
    uint8_t *has_rule = map->cells + blob.size - 4, *continues = has_rule + TABLED_CHARS / 8;
    note_first_chars(map->cells, has_rule, continues);
    map->has_rule = has_rule;
    map->continues = continues;
    map->keeps_printable = true;
    for (unsigned c = ' '; c <= '~'; c++)
        if (has_rule[c / 8] >> c % 8 & 1 || continues[c]) map->keeps_printable = false;
    return true;
}

bpe_rule bpe_charsmap_match(const bpe_charsmap *map, const uint8_t *text, size_t size) {
    bpe_rule rule = {0};
    if (!map->cells) return rule;
    size_t base = jump_of(cell_at(map->cells, 0)), values = 0;
    while (rule.walked < size && rule.walked <= BPE_MAX_RULE_SIZE) {
        uint32_t cell = follow(map->cells, &base, text[rule.walked]);
        if (!cell) break;
        rule.walked++;
        if (cell & KEY_ENDS && values++ < MOST_VALUES) {
            rule.size = rule.walked;
            rule.value.data = map->pool + (cell_at(map->cells, base) ^ IS_VALUE);
        }
    }
    if (rule.size) rule.value.size = strlen((const char *)rule.value.data);
    return rule;
}
