/* The class of a character, inlined where text is split. The tables are in unicode/classes.h. */
#ifndef BPE_CLASS_OF_H
#define BPE_CLASS_OF_H

#include "../base/base.h"

/* The scanners tell more characters apart than `enum bpe_class` does, so these continue it. Here
 * BPE_OTHER holds only punctuation and symbols, and the first eight classes hold no Han. */
enum {
    BPE_CONTROL = BPE_SPACE +
        1, /* also format characters, private use, and bytes that are no UTF-8 */
    BPE_HAN_LETTER,
    BPE_HAN_MARK,
    BPE_HAN_NUMBER,
    BPE_HAN_SYMBOL,
    BPE_CLASS_COUNT
};

/* Sets of classes, with a bit for each. */
enum {
    BPE_LETTERS = 1 << BPE_UPPER | 1 << BPE_LOWER | 1 << BPE_CASELESS |
        1 << BPE_HAN_LETTER,                               /* \p{L} */
    BPE_MARKS = 1 << BPE_MARK | 1 << BPE_HAN_MARK,         /* \p{M} */
    BPE_NUMBERS = 1 << BPE_NUMBER | 1 << BPE_HAN_NUMBER,   /* \p{N} */
    BPE_SYMBOLS = 1 << BPE_OTHER | 1 << BPE_HAN_SYMBOL,    /* [\p{P}\p{S}] */
    BPE_SPACES = 1 << BPE_SPACE,                           /* \s */
    BPE_CONTROLS = 1 << BPE_CONTROL | 1 << BPE_UNASSIGNED, /* all the rest */
    BPE_HAN = 1 << BPE_HAN_LETTER | 1 << BPE_HAN_MARK | 1 << BPE_HAN_NUMBER | 1 << BPE_HAN_SYMBOL
};

enum {
    BPE_CLASS_BITS = 4,
    BPE_CLASSES_PER_ROW = 16,
    BPE_ROWS_PER_PAGE = 8,
    BPE_PAGES_PER_AREA = 16
};
_Static_assert(BPE_CLASS_COUNT <= 1 << BPE_CLASS_BITS, "a class must fit its place in a row");

/* An area is a list of pages, and a page lists where its rows start. A row has the classes of
 * consecutive code points, two to a byte. Equal ones are stored once, and rows may overlap. */
extern const uint8_t bpe_class_area_of[];
extern const uint8_t bpe_class_areas[];
extern const uint16_t bpe_class_pages[];
extern const uint8_t bpe_class_rows[];

/* `code_point` is at most U+10FFFF. */
BPE_INLINE unsigned bpe_class_of(uint32_t code_point) {
    uint32_t row_number = code_point / BPE_CLASSES_PER_ROW;
    uint32_t page_number = row_number / BPE_ROWS_PER_PAGE;
    uint32_t area = bpe_class_area_of[page_number / BPE_PAGES_PER_AREA];
    uint32_t page = bpe_class_areas[area * BPE_PAGES_PER_AREA + page_number % BPE_PAGES_PER_AREA];
    uint32_t row = bpe_class_pages[page * BPE_ROWS_PER_PAGE + row_number % BPE_ROWS_PER_PAGE];
    uint32_t place = row + code_point % BPE_CLASSES_PER_ROW;
    return ((unsigned)bpe_class_rows[place / 2] >> place % 2 * BPE_CLASS_BITS) %
           (1u << BPE_CLASS_BITS);
}

/* The set that holds only the class of this character, which may be BPE_INVALID. */
BPE_INLINE unsigned bpe_class_bit(uint32_t code_point) {
    return 1u << (code_point == BPE_INVALID ? BPE_CONTROL : bpe_class_of(code_point));
}

/* [一-龥぀-ゟ゠-ヿ], the set in DeepSeek's second regex. */
BPE_INLINE bool bpe_is_deepseek_cjk(uint32_t code_point) {
    return (code_point >= 0x4e00 && code_point <= 0x9fa5) ||
           (code_point >= 0x3040 && code_point <= 0x30ff);
}

#endif
