/* The scanners, one word at a time. Each function follows its regex's alternatives in order.
 * A byte that is not UTF-8 counts as one control character. */
#include "class_of.h"
#include "scanner.h"
#include "../unicode/classes.h"

enum bpe_class bpe_char_class(uint32_t code_point) {
    if (code_point > 0x10ffff) return BPE_OTHER;
    unsigned class = bpe_class_of(code_point);
    switch (class) {
    case BPE_CONTROL:
    case BPE_HAN_SYMBOL: return BPE_OTHER;
    case BPE_HAN_LETTER: return BPE_CASELESS;
    case BPE_HAN_MARK: return BPE_MARK;
    case BPE_HAN_NUMBER: return BPE_NUMBER;
    default: return (enum bpe_class)class;
    }
}

/* Where a scanner stands for several regexes, the earlier ones cut the text into sections, and the
 * last one sees each section as a whole text. */
typedef enum { PLAIN_SECTION, NUMBER_SECTION, CJK_SECTION } section_kind;

/* A text that begins at a word. */
typedef struct {
    const bpe_scanner *scanner;
    const uint8_t *data;
    size_t size;
    section_kind section; /* that of the first character */
} subject;

static section_kind section_of(const bpe_scanner *scanner, uint32_t c) {
    if (bpe_class_bit(c) & BPE_NUMBERS) return NUMBER_SECTION;
    if (scanner->shape == BPE_SHAPE_DEEPSEEK)
        return bpe_is_deepseek_cjk(c) ? CJK_SECTION : PLAIN_SECTION;
    /* digits-gpt2 stands for Hugging Face's Digits step, which knows the numbers of Unicode 17. */
    bool is_newer_number = (c >= 0x11de0 && c <= 0x11de9) || (c >= 0x16ff4 && c <= 0x16ff6);
    return is_newer_number ? NUMBER_SECTION : PLAIN_SECTION;
}

/* The class at `at` as a set, or 0 at the end of the text or of the section. `*next` is where the
 * next character starts. */
static inline unsigned class_at(const subject *text, size_t at, size_t *next) {
    *next = at;
    if (at == text->size) return 0;
    uint32_t c;
    *next += bpe_read_char(text->data + at, text->size - at, &c);
    if (text->scanner->numbers_first) {
        if (section_of(text->scanner, c) != text->section) return 0;
        if (text->section == NUMBER_SECTION) return BPE_NUMBERS & ~BPE_HAN;
    }
    return bpe_class_bit(c);
}

/* [classes]* */
static BPE_OUTLINE size_t skip_classes(const subject *text, size_t at, unsigned classes) {
    size_t next;
    while (class_at(text, at, &next) & classes) at = next;
    return at;
}

/* class_at() for the places that are visited once a word, where a call keeps the code small. */
static BPE_OUTLINE unsigned peek_class(const subject *text, size_t at, size_t *next) {
    return class_at(text, at, next);
}

static bool is_newline(uint8_t byte) { return byte == '\n' || byte == '\r'; }

static bool is_ascii_letter(uint8_t byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

size_t bpe_scan_contraction(const uint8_t *text, size_t size, bool any_case) {
    if (size < 2 || text[0] != '\'') return 0;
    unsigned to_lower = any_case ? 'a' - 'A' : 0;
    unsigned first = text[1] | to_lower;
    if (first == 's' || first == 't' || first == 'm' || first == 'd') return 2;
    if (size < 3) return 0;
    unsigned second = text[2] | to_lower;
    if (first == 'l' && second == 'l') return 3;
    if ((first == 'r' || first == 'v') && second == 'e') return 3;
    /* When case is ignored, the long s (U+017F) is an s. */
    return any_case && text[1] == 0xc5 && text[2] == 0xbf ? 3 : 0;
}

/* Passes the spaces at `at` eight at a time, but for the last few of a text. Aligned columns have
 * runs that are too long for a block. */
static size_t skip_spaces(const subject *text, size_t at) {
    const uint64_t eight_spaces = 0x2020202020202020;
    for (; text->size - at >= 8; at += 8) {
        uint64_t others = bpe_load64(text->data + at) ^ eight_spaces;
        if (others) return at + bpe_lowest_bit(others) / 8;
    }
    return at;
}

static size_t scan_whitespace(const subject *text) {
    size_t end = 0;
    size_t last_start = 0; /* of the last character of the whitespace */
    size_t line_end = 0;   /* just past its last newline */
    size_t next;
    unsigned following;
    while ((following = peek_class(text, end, &next)) & BPE_SPACES) {
        if (is_newline(text->data[end])) line_end = next;
        size_t past_spaces = skip_spaces(text, next);
        last_start = past_spaces > next ? past_spaces - 1 : end;
        end = past_spaces;
    }
    /* \s++$ */
    if (text->scanner->whole_last_space && !following) return end;
    /* \s*[\r\n]+ */
    if (text->scanner->shape != BPE_SHAPE_GPT2 && line_end) return line_end;
    /* \s+(?!\S) leaves the last character to the next word. If that is the only one, \s+ takes it.
     */
    return following && last_start ? last_start : end;
}

/* \p{N}{1,n} or \p{N}+, where the first number ends at `end`. */
static size_t scan_digits(const subject *text, size_t end) {
    unsigned group = text->scanner->digit_group;
    if (group == BPE_ANY_DIGITS) return skip_classes(text, end, BPE_NUMBERS);
    size_t next;
    for (unsigned count = 1; count < group && (peek_class(text, end, &next) & BPE_NUMBERS); count++)
        end = next;
    return end;
}

/* ` ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+`, or 0 if none of them matches. */
static size_t scan_gpt2_run(const subject *text) {
    size_t next;
    unsigned first = peek_class(text, text->data[0] == ' ' ? 1 : 0, &next);
    if (!first || (first & BPE_SPACES)) return 0;
    if (first & BPE_LETTERS) return skip_classes(text, next, BPE_LETTERS);
    if (first & BPE_NUMBERS) return scan_digits(text, next);
    return skip_classes(text, next, BPE_SYMBOLS | BPE_MARKS | BPE_CONTROLS);
}

/* The classes that o200k's shape takes for capitals and for small letters alike. */
static unsigned either_case(const bpe_scanner *scanner) {
    unsigned han = scanner->han_apart ? 0 : 1u << BPE_HAN_LETTER | 1u << BPE_HAN_MARK;
    return 1u << BPE_CASELESS | 1u << BPE_MARK | han;
}

/* [\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+ from `at`, or 0 if it fails. */
static BPE_OUTLINE size_t scan_capitals_then_small(const subject *text, size_t at) {
    unsigned capitals = either_case(text->scanner) | 1u << BPE_UPPER;
    unsigned small = either_case(text->scanner) | 1u << BPE_LOWER;
    size_t fallback = 0; /* the end if the first repeat has to give characters back */
    size_t next;
    unsigned here;
    while ((here = class_at(text, at, &next)) & capitals) {
        if (here & small) fallback = next;
        at = next;
    }
    return here & small ? skip_classes(text, at, small) : fallback;
}

/* The two alternatives for letters in o200k's shape, or 0. `start` is past the lead, if any. */
static size_t scan_cased_letters(const subject *text, size_t start) {
    size_t end = scan_capitals_then_small(text, start);
    /* A mark that was taken for the lead may be the word itself. */
    if (!end && start) end = scan_capitals_then_small(text, 0);
    if (!end) {
        /* [\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+, since no small letter follows */
        end = skip_classes(text, start, either_case(text->scanner) | 1u << BPE_UPPER);
        if (end == start) return 0;
    }
    /* (?i:'s|'t|'re|'ve|'m|'ll|'d)? */
    if (text->scanner->contractions)
        end += bpe_scan_contraction(text->data + end, text->size - end, true);
    return end;
}

/* Letters and their lead, or 0. The first character has the class `first` and ends at `next`. */
static size_t scan_letters(const subject *text, unsigned first, size_t next) {
    const bpe_scanner *scanner = text->scanner;
    unsigned letters = BPE_LETTERS | (scanner->marks_are_letters ? BPE_MARKS : 0);
    if (scanner->shape == BPE_SHAPE_DEEPSEEK && (first & BPE_SYMBOLS)) {
        /* [!-/:-@\[-`{-~][A-Za-z]+, and no other punctuation leads letters */
        size_t end = 1;
        while (end < text->size && is_ascii_letter(text->data[end])) end++;
        return end > 1 ? end : 0;
    }
    /* [^\r\n\p{L}\p{N}]? */
    size_t start = (first & letters) || is_newline(text->data[0]) ? 0 : next;
    if (scanner->shape == BPE_SHAPE_O200K) return scan_cased_letters(text, start);
    /* \p{L}+ or [\p{L}\p{M}]+ */
    size_t end = skip_classes(text, start, letters);
    return end > start ? end : 0;
}

/* ` ?[^\s\p{L}\p{N}]+[\r\n]*`, or DeepSeek's ` ?[\p{P}\p{S}]+[\r\n]*`. 0 if it fails. */
static size_t scan_punctuation(const subject *text) {
    const bpe_scanner *scanner = text->scanner;
    unsigned classes = BPE_SYMBOLS;
    if (scanner->shape != BPE_SHAPE_DEEPSEEK) classes |= BPE_CONTROLS;
    if (!scanner->marks_are_letters) classes |= BPE_MARKS;
    size_t start = text->data[0] == ' ' ? 1 : 0;
    size_t end = skip_classes(text, start, classes);
    if (end == start) return 0;
    /* A newline lies outside the section of a symbol such as U+30FB. */
    if (!scanner->takes_newlines || text->section == CJK_SECTION) return end;
    while (end < text->size &&
           (is_newline(text->data[end]) || (scanner->takes_slashes && text->data[end] == '/')))
        end++;
    return end;
}

/* DeepSeek's regex matches a control character only as the lead of letters. The text up to the
 * next match is one word. */
static size_t scan_unmatched(const subject *text) {
    size_t end = 0;
    size_t last_start = 0;
    size_t next;
    unsigned following;
    while ((following = peek_class(text, end, &next)) & BPE_CONTROLS) {
        last_start = end;
        end = next;
    }
    return following & (BPE_LETTERS | BPE_MARKS) ? last_start : end;
}

size_t bpe_scan_word(const bpe_scanner *scanner, const uint8_t *data, size_t size) {
    subject text = {scanner, data, size, PLAIN_SECTION};
    if (scanner->numbers_first) {
        uint32_t c;
        bpe_read_char(data, size, &c);
        text.section = section_of(scanner, c);
    }
    size_t end;
    if (scanner->contractions && scanner->shape != BPE_SHAPE_O200K) {
        end = bpe_scan_contraction(data, size, scanner->shape != BPE_SHAPE_GPT2);
        if (end) return end;
    }
    if (scanner->shape == BPE_SHAPE_GPT2) {
        end = scan_gpt2_run(&text);
        return end ? end : scan_whitespace(&text);
    }

    size_t next;
    unsigned first = peek_class(&text, 0, &next);
    if (scanner->han_apart && (first & BPE_HAN)) return skip_classes(&text, next, BPE_HAN);
    if (first & BPE_NUMBERS) return scan_digits(&text, next);
    end = scan_letters(&text, first, next);
    if (!end) end = scan_punctuation(&text);
    if (end) return end;
    return first & BPE_SPACES ? scan_whitespace(&text) : scan_unmatched(&text);
}
