/* The named patterns, one word at a time. Each function follows its regex's alternatives in order.
 * A byte that is not UTF-8 counts as one character of no class, like punctuation. */
#include "class_of.h"
#include "../encode/encoder.h"
#include "../unicode/classes.h"

#define UPPER_PART (BPE_CLASS(UPPER) | BPE_CLASS(CASELESS) | BPE_CLASS(MARK))
#define LOWER_PART (BPE_CLASS(LOWER) | BPE_CLASS(CASELESS) | BPE_CLASS(MARK))

typedef struct {
    const uint8_t *data;
    size_t size;
    bool newer_digits; /* Hugging Face's Digits step knows the 13 numbers of Unicode 17 */
} subject;

enum bpe_class bpe_char_class(uint32_t c) { return c < 0x110000 ? bpe_class_of(c) : BPE_OTHER; }

/* The class at `at` as a bit, or 0 at the end. `*next` is where the next character starts. */
static inline unsigned class_at(subject text, size_t at, size_t *next) {
    uint32_t c;
    *next = at;
    if (at == text.size) return 0;
    *next += bpe_read_char(text.data + at, text.size - at, &c);
    if (text.newer_digits && (c - 0x11de0 < 10 || c - 0x16ff4 < 3)) return BPE_CLASS(NUMBER);
    return 1u << bpe_char_class(c);
}

static size_t skip_class(subject text, size_t at, unsigned classes) {
    for (size_t next; class_at(text, at, &next) & classes;) at = next;
    return at;
}

static bool is_newline(uint8_t byte) { return byte == '\n' || byte == '\r'; }

size_t bpe_scan_contraction(const uint8_t *text, size_t size, bool any_case) {
    if (size < 2 || text[0] != '\'') return 0;
    unsigned fold = any_case ? 0x20 : 0, a = text[1] | fold, b = size > 2 ? text[2] | fold : 0;
    if (a == 's' || a == 't' || a == 'm' || a == 'd') return 2;
    if (a == 'l' ? b == 'l' : (a == 'r' || a == 'v') && b == 'e') return 3;
    return any_case && size > 2 && text[1] == 0xc5 && text[2] == 0xbf ? 3 : 0; /* long s */
}

/* Whitespace leaves its last character to the next word, and in most patterns stops at a line's
 * end. */
static size_t scan_space(bpe_scanner scanner, subject text) {
    size_t at = 0, next, last = 0, line_end = 0;
    unsigned after;
    for (; (after = class_at(text, at, &next)) == BPE_CLASS(SPACE); last = at, at = next)
        if (is_newline(text.data[at])) line_end = next;
    if (scanner == BPE_SCAN_DIGITS_GPT2 && after == BPE_CLASS(NUMBER)) return at;
    if (scanner == BPE_SCAN_CL100K && !after) return at;
    if (scanner >= BPE_SCAN_CL100K && line_end) return line_end;
    return after && last ? last : at;
}

static size_t scan_gpt2(bpe_scanner scanner, subject text) {
    size_t next, contraction = bpe_scan_contraction(text.data, text.size, false);
    if (contraction) return contraction;
    bool spaced = text.data[0] == ' ';
    unsigned first = class_at(text, spaced, &next);
    if (first & BPE_LETTERS) return skip_class(text, next, BPE_LETTERS);
    if (first & BPE_OTHERS) return skip_class(text, next, BPE_OTHERS);
    if (first != BPE_CLASS(NUMBER)) return scan_space(scanner, text);
    if (scanner == BPE_SCAN_DIGITS_GPT2) return spaced ? 1 : next;
    return skip_class(text, next, first);
}

/* Upper* Lower+, where a caseless letter or a mark serves as either. Returns 0 if it fails. */
static size_t scan_upper_lower(subject text, size_t at) {
    size_t next, fallback = 0;
    unsigned here;
    for (; (here = class_at(text, at, &next)) & UPPER_PART; at = next)
        if (here & LOWER_PART) fallback = next;
    return here & LOWER_PART ? skip_class(text, at, LOWER_PART) : fallback;
}

/* The letters of o200k and tekken. `start` is past the one character that may lead them. */
static size_t scan_cased(subject text, size_t start) {
    size_t end = scan_upper_lower(text, start);
    if (!end && start) end = scan_upper_lower(text, 0); /* a mark may lead, or be the word */
    if (!end && (end = skip_class(text, start, UPPER_PART)) == start) return 0;
    return end;
}

size_t bpe_scan_word(bpe_scanner scanner, const uint8_t *bytes, size_t size) {
    subject text = {bytes, size, scanner == BPE_SCAN_DIGITS_GPT2};
    if (scanner < BPE_SCAN_CL100K) return scan_gpt2(scanner, text);
    bool cased = scanner >= BPE_SCAN_O200K;
    size_t next, end;
    unsigned first = class_at(text, 0, &next);
    if (first == BPE_CLASS(NUMBER)) {
        if (scanner == BPE_SCAN_QWEN2 || scanner == BPE_SCAN_TEKKEN) return next;
        for (int more = 2; more && class_at(text, next, &end) == first; more--) next = end;
        return next;
    }
    size_t start = first & BPE_LETTERS || is_newline(bytes[0]) ? 0 : next;
    if (!cased) {
        if ((end = bpe_scan_contraction(bytes, size, true))) return end;
        if ((end = skip_class(text, start, BPE_LETTERS)) > start) return end;
    } else if ((end = scan_cased(text, start))) {
        if (scanner == BPE_SCAN_O200K) end += bpe_scan_contraction(bytes + end, size - end, true);
        return end;
    }
    start = bytes[0] == ' ';
    if ((end = skip_class(text, start, BPE_OTHERS)) == start) return scan_space(scanner, text);
    while (end < size && (is_newline(bytes[end]) || (cased && bytes[end] == '/'))) end++;
    return end;
}
