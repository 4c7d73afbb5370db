/* Turns a block into a mask for each class of character that a scanner tells apart.
 *
 * A character has a bit for each of its bytes. The logic in scan_blocks.c stays simple by leaving
 * rare characters out: the masks describe the block only up to the first of them. */
#ifndef BPE_CLASSIFY_H
#define BPE_CLASSIFY_H

#include "class_of.h"
#include "masks.h"
#include "scanner.h"

typedef struct {
    uint64_t known; /* the bytes that the other masks describe: a prefix of the block */

    /* Each known byte is in exactly one of these five. */
    uint64_t letter;
    uint64_t apart; /* letters with a rule of their own: Kimi's Han, DeepSeek's Han and kana */
    uint64_t digit;
    uint64_t white;
    uint64_t punctuation;

    uint64_t upper, lower, caseless, ascii_letter; /* parts of `letter` */
    uint64_t space, newline;                       /* parts of `white` */
    uint64_t apostrophe, slash;                    /* parts of `punctuation` */
    uint64_t continuation; /* the bytes of `punctuation` that are not a character's first */
} class_masks;

/* The masks of the characters above ASCII. There are only eight because GCC clears a larger array
 * with a string instruction, which makes splitting such text 10% slower. */
enum {
    WIDE_UPPER,
    WIDE_LOWER,
    WIDE_CASELESS,
    WIDE_HAN, /* Han letters, or for DeepSeek the letters of its second regex */
    WIDE_MARK,
    WIDE_SYMBOL,
    WIDE_CONTROL,
    WIDE_LEFT_OUT,
    WIDE_MASK_COUNT
};

static const uint8_t wide_mask_of_class[BPE_CLASS_COUNT] = {
    [BPE_UPPER] = WIDE_UPPER,
    [BPE_LOWER] = WIDE_LOWER,
    [BPE_CASELESS] = WIDE_CASELESS,
    [BPE_HAN_LETTER] = WIDE_HAN,
    [BPE_MARK] = WIDE_MARK,
    [BPE_OTHER] = WIDE_SYMBOL,
    [BPE_CONTROL] = WIDE_CONTROL,
    /* The logic takes a digit and a whitespace character to be one byte. */
    [BPE_NUMBER] = WIDE_LEFT_OUT,
    [BPE_SPACE] = WIDE_LEFT_OUT,
    /* To Hugging Face's Digits step, some of these are numbers. */
    [BPE_UNASSIGNED] = WIDE_LEFT_OUT,
    /* To Kimi, what these are depends on the word that they are in. */
    [BPE_HAN_MARK] = WIDE_LEFT_OUT,
    [BPE_HAN_NUMBER] = WIDE_LEFT_OUT,
    [BPE_HAN_SYMBOL] = WIDE_LEFT_OUT,
};

/* Multiplying the mask of characters' first bytes by one of these marks all their bytes. */
enum { TWO_BYTES = 3, THREE_BYTES = 7 };

/* The places in `block` from which the byte `offset` further on lies in [low, high]. */
#define BYTE_IN(offset, low, high) (bpe_in_range(simd, block, low, high) >> (offset))

/* Classes Cyrillic letters by their bytes, with no look-up. Returns their mask. */
BPE_INLINE uint64_t classify_cyrillic(bool simd, const uint8_t *block, uint64_t *wide) {
    if (!BYTE_IN(0, 0xd0, 0xd1)) return 0;
    uint64_t upper = BYTE_IN(0, 0xd0, 0xd0) & BYTE_IN(1, 0x80, 0xaf); /* U+0400 to U+042F */
    uint64_t lower = BYTE_IN(0, 0xd0, 0xd0) & BYTE_IN(1, 0xb0, 0xbf); /* U+0430 to U+043F */
    lower |= BYTE_IN(0, 0xd1, 0xd1) & BYTE_IN(1, 0x80, 0x9f);         /* U+0440 to U+045F */
    wide[WIDE_UPPER] = upper * TWO_BYTES;
    wide[WIDE_LOWER] = lower * TWO_BYTES;
    return upper | lower;
}

/* The same for the letters of Latin-1, U+00C0 to U+00FF. */
BPE_INLINE uint64_t classify_latin(bool simd, const uint8_t *block, uint64_t *wide) {
    uint64_t leads = BYTE_IN(0, 0xc3, 0xc3);
    if (!leads) return 0;
    leads &= ~(BYTE_IN(1, 0x97, 0x97) | BYTE_IN(1, 0xb7, 0xb7)); /* the signs × and ÷ */
    uint64_t upper = leads & BYTE_IN(1, 0x80, 0x9e);
    uint64_t lower = leads & BYTE_IN(1, 0x9f, 0xbf);
    wide[WIDE_UPPER] |= upper * TWO_BYTES;
    wide[WIDE_LOWER] |= lower * TWO_BYTES;
    return upper | lower;
}

/* The same for the basic letters of Arabic. */
BPE_INLINE uint64_t classify_arabic(bool simd, const uint8_t *block, uint64_t *wide) {
    if (!BYTE_IN(0, 0xd8, 0xd9)) return 0;
    uint64_t letters = BYTE_IN(0, 0xd8, 0xd8) & BYTE_IN(1, 0xa0, 0xbf); /* U+0620 to U+063F */
    letters |= BYTE_IN(0, 0xd9, 0xd9) & BYTE_IN(1, 0x80, 0x8a);         /* U+0640 to U+064A */
    wide[WIDE_CASELESS] |= letters * TWO_BYTES;
    return letters;
}

/* The same for most of Han, Hangul and kana. `tails` marks the continuation bytes. */
BPE_INLINE uint64_t classify_cjk(bool simd, bpe_shape shape, const uint8_t *block, uint64_t tails,
                                 uint64_t *wide) {
    if (!BYTE_IN(0, 0xe3, 0xec)) return 0;
    uint64_t whole = (tails >> 1) & (tails >> 2);
    uint64_t hangul = whole & BYTE_IN(0, 0xeb, 0xec);                        /* U+B000 to U+CFFF */
    uint64_t han = BYTE_IN(0, 0xe4, 0xe4) & BYTE_IN(1, 0xb8, 0xbf);          /* U+4E00 to U+4FFF */
    han = whole & (han | BYTE_IN(0, 0xe5, 0xe9));                            /* and on to U+9FFF */
    uint64_t kana = whole & BYTE_IN(0, 0xe3, 0xe3) & BYTE_IN(1, 0x81, 0x83); /* U+3040 to U+30FF */
    if (kana) {
        kana &= ~(BYTE_IN(1, 0x81, 0x81) & BYTE_IN(2, 0x80, 0x80)); /* but not U+3040, */
        kana &= ~(BYTE_IN(1, 0x82, 0x82) & BYTE_IN(2, 0x97, 0xa0)); /* U+3097 to U+30A0 */
        kana &= ~(BYTE_IN(1, 0x83, 0x83) & BYTE_IN(2, 0xbb, 0xbb)); /* or U+30FB */
    }
    if (shape == BPE_SHAPE_DEEPSEEK) {
        /* Its set ends at U+9FA5, so U+9F80 to U+9FFF are left out. */
        han &= ~(BYTE_IN(0, 0xe9, 0xe9) & BYTE_IN(1, 0xbe, 0xbf));
        wide[WIDE_HAN] = (han | kana) * THREE_BYTES;
        wide[WIDE_CASELESS] = hangul * THREE_BYTES;
    } else {
        wide[WIDE_HAN] = han * THREE_BYTES;
        wide[WIDE_CASELESS] = (hangul | kana) * THREE_BYTES;
    }
    return han | hangul | kana;
}

/* Classes the characters that begin at `leads` through the tables. */
BPE_INLINE void classify_by_table(bpe_shape shape, const uint8_t *text, size_t size, uint64_t leads,
                                  uint64_t *wide) {
    for (; leads; leads &= leads - 1) {
        unsigned at = bpe_lowest_bit(leads);
        uint32_t code_point;
        size_t width = bpe_read_char(text + at, size - at, &code_point);
        if (width == 1) continue; /* not UTF-8 */
        unsigned mask = wide_mask_of_class[bpe_class_of(code_point)];
        /* classify_cjk() has taken the common letters of DeepSeek's set. The rest of that set, and
         * the Han outside it, are rare. */
        if (shape == BPE_SHAPE_DEEPSEEK && (mask == WIDE_HAN || bpe_is_deepseek_cjk(code_point)))
            mask = WIDE_LEFT_OUT;
        wide[mask] |= ((1ull << width) - 1) << at;
    }
}

/* Adds the characters above ASCII to `masks`. Returns the bytes that are left out. */
BPE_INLINE uint64_t add_wide_characters(const bpe_scanner *scanner, bpe_shape shape,
                                        const uint64_t *wide, uint64_t tails, class_masks *masks) {
    uint64_t left_out = wide[WIDE_LEFT_OUT];
    masks->upper |= wide[WIDE_UPPER];
    masks->lower |= wide[WIDE_LOWER];
    masks->caseless = wide[WIDE_CASELESS];
    if (shape == BPE_SHAPE_DEEPSEEK || (shape == BPE_SHAPE_O200K && scanner->han_apart))
        masks->apart = wide[WIDE_HAN];
    else
        masks->caseless |= wide[WIDE_HAN];

    uint64_t marks = wide[WIDE_MARK];
    masks->punctuation = wide[WIDE_SYMBOL];
    if (shape != BPE_SHAPE_DEEPSEEK) masks->punctuation |= wide[WIDE_CONTROL];
    if (shape == BPE_SHAPE_O200K) {
        /* Here a mark is both a letter and punctuation. After a letter it is surely a letter. */
        masks->caseless |= marks;
        left_out |= marks & ~((masks->upper | masks->lower | masks->caseless) << 1);
    } else if (shape != BPE_SHAPE_GPT2 && scanner->marks_are_letters) {
        masks->caseless |= marks;
    } else {
        masks->punctuation |= marks;
    }
    masks->continuation = masks->punctuation & tails;
    return left_out;
}

/* `shape` is the scanner's. As a constant, it lets the compiler drop the masks that go unused. */
BPE_INLINE class_masks classify_block(bool simd, const bpe_scanner *scanner, bpe_shape shape,
                                      const uint8_t *text, size_t size) {
    uint8_t spare[BPE_BLOCK_SIZE];
    const uint8_t *block = bpe_block(text, size, spare);
    class_masks masks = {
        .upper = BYTE_IN(0, 'A', 'Z'),
        .lower = BYTE_IN(0, 'a', 'z'),
        .digit = BYTE_IN(0, '0', '9'),
        .space = BYTE_IN(0, ' ', ' '),
        .newline = BYTE_IN(0, '\n', '\n') | BYTE_IN(0, '\r', '\r'),
        .apostrophe = shape == BPE_SHAPE_DEEPSEEK ? 0 : BYTE_IN(0, '\'', '\''),
        .slash = shape == BPE_SHAPE_O200K ? BYTE_IN(0, '/', '/') : 0,
    };
    masks.white = masks.space | BYTE_IN(0, '\t', '\r');
    masks.ascii_letter = masks.upper | masks.lower;

    uint64_t left_out = 0;
    uint64_t leads = BYTE_IN(0, 0xc2, 0xf4);
    if (leads) {
        uint64_t tails = BYTE_IN(0, 0x80, 0xbf);
        uint64_t wide[WIDE_MASK_COUNT] = {0};
        leads &= ~classify_cyrillic(simd, block, wide);
        leads &= ~classify_cjk(simd, shape, block, tails, wide);
        leads &= ~classify_latin(simd, block, wide);
        leads &= ~classify_arabic(simd, block, wide);
        classify_by_table(shape, text, size, leads, wide);
        left_out = add_wide_characters(scanner, shape, wide, tails, &masks);
    }
    masks.letter = masks.upper | masks.lower | masks.caseless;

    uint64_t rest = ~(masks.letter | masks.apart | masks.digit | masks.white);
    /* Most patterns take all the rest for punctuation, but DeepSeek's only \p{P} and \p{S}. */
    if (shape == BPE_SHAPE_DEEPSEEK) left_out |= rest & ~(masks.punctuation | BYTE_IN(0, '!', '~'));
    uint64_t before_first_left_out = ~left_out & (left_out - 1);
    masks.known = bpe_below(size) & before_first_left_out;
    masks.punctuation = rest & masks.known;
    return masks;
}

#undef BYTE_IN

#endif
