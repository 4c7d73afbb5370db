/* The escapes in a JSON string. */
#ifndef BPE_JSON_ESCAPES_H
#define BPE_JSON_ESCAPES_H

#include "../../core/base/base.h"

enum {
    UNICODE_ESCAPE_SIZE = 6, /* a backslash, a `u` and four digits */
    HIGH_SURROGATES = 0xd800,
    LOW_SURROGATES = 0xdc00,
    SURROGATES_OF_A_KIND = 0x400,
    FIRST_ASTRAL = 0x10000
};

static const uint8_t ESCAPED[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                     ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};

/* One more than each hexadecimal digit's value, and 0 for other bytes. */
static const uint8_t DIGITS[256] = {
    ['0'] = 1,  ['1'] = 2,  ['2'] = 3,  ['3'] = 4,  ['4'] = 5,  ['5'] = 6,  ['6'] = 7,  ['7'] = 8,
    ['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12, ['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16,
    ['A'] = 11, ['B'] = 12, ['C'] = 13, ['D'] = 14, ['E'] = 15, ['F'] = 16};

/* The UTF-16 unit that the escape at `at` spells, or a number above all of them. */
BPE_INLINE uint32_t escaped_unit(const uint8_t *at, const uint8_t *end) {
    if (end - at < UNICODE_ESCAPE_SIZE || at[0] != '\\' || at[1] != 'u') return BPE_INVALID;
    return (DIGITS[at[2]] - 1u) << 12 | (DIGITS[at[3]] - 1u) << 8 | (DIGITS[at[4]] - 1u) << 4 |
           (DIGITS[at[5]] - 1u);
}

/* Writes the character that the escape at `at` spells, and returns the place after it. The escape's
 * second byte must exist. NULL is for a bad escape or a lone surrogate. */
BPE_INLINE const uint8_t *bpe_json_unescape(const uint8_t *at, const uint8_t *end, uint8_t **out) {
    if (at[1] != 'u') {
        *(*out)++ = ESCAPED[at[1]];
        return ESCAPED[at[1]] ? at + 2 : NULL;
    }
    uint32_t code_point = escaped_unit(at, end);
    if (code_point >= FIRST_ASTRAL) return NULL;
    at += UNICODE_ESCAPE_SIZE;
    if (code_point - HIGH_SURROGATES < 2 * SURROGATES_OF_A_KIND) {
        uint32_t high = code_point - HIGH_SURROGATES;
        uint32_t low = escaped_unit(at, end) - LOW_SURROGATES;
        if (high >= SURROGATES_OF_A_KIND || low >= SURROGATES_OF_A_KIND) return NULL;
        code_point = FIRST_ASTRAL + high * SURROGATES_OF_A_KIND + low;
        at += UNICODE_ESCAPE_SIZE;
    }
    *out += bpe_write_char(code_point, *out);
    return at;
}

#endif
