/* Two characters that meet where some merge joins its two symbols are a *crossing*. No token forms
 * across any other two, so a cut between them is exact.
 *
 * The crossings are kept as a hashed set of bits. A collision loses a cut, which costs time but
 * never changes an id. A byte-level token may begin or end inside a character. It then counts as
 * holding just the one byte of that character that touches the place. */
#include "cuts.h"

#include "../base/simd.h"
#include "../scan/split.h"

enum { CROSSING_BITS_PER_TOKEN = 4, LEAST_CROSSING_BITS = 1 << 12 };

/* A character, or a byte above 0x7F that stands for part of one. */
typedef struct {
    uint32_t bytes; /* the first is the lowest */
    uint8_t first, last;
} cut_char;

/* A copy of the model's fields, which the compiler can keep in registers. */
typedef struct {
    const uint32_t *bits;
    unsigned shift;
    bool has_parts;
} crossing_set;

BPE_INLINE crossing_set crossings_of(const bpe_model *m) {
    return (crossing_set){m->crossings, m->crossing_shift, m->partial_crossings};
}

BPE_INLINE uint64_t crossing_bit(crossing_set set, uint32_t before, uint32_t after) {
    return (before * BPE_ODD_2 + after * BPE_ODD_3) >> set.shift;
}

/* The answer is the lowest bit of the result. */
BPE_INLINE uint32_t test_crossing(crossing_set set, uint32_t before, uint32_t after) {
    uint64_t bit = crossing_bit(set, before, after);
    return set.bits[bit / 32] >> (bit % 32);
}

BPE_INLINE bool is_crossing(crossing_set set, cut_char before, cut_char after) {
    uint32_t found = test_crossing(set, before.bytes, after.bytes);
    if (set.has_parts) {
        found |= test_crossing(set, before.last, after.bytes);
        found |= test_crossing(set, before.bytes, after.first);
        found |= test_crossing(set, before.last, after.first);
    }
    return found & 1;
}

/* Reads a lead byte and the continuation bytes that it calls for, and returns their number, or 0 if
 * they are not all there. Whether they spell a valid code point does not matter to a cut. */
BPE_INLINE size_t read_cut_char(const uint8_t *p, size_t size, cut_char *c) {
    static const uint8_t sizes_by_high_bits[16] = {1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 2, 2, 3, 4};
    uint32_t bytes = 0;
    if (size >= 4) {
        bytes = bpe_load32(p);
        /* 1110xxxx 10xxxxxx 10xxxxxx is the usual case. With a branch of its own, the processor
         * starts on the next character before it has read this one. */
        if ((bytes & 0xc0c0f0) == 0x8080e0) {
            *c = (cut_char){bytes & 0xffffff, p[0], p[2]};
            return 3;
        }
    } else {
        for (size_t i = 0; i < size; i++) bytes |= (uint32_t)p[i] << (8 * i);
    }
    size_t char_size = sizes_by_high_bits[p[0] >> 4];
    uint32_t own_bytes = (uint32_t)((1ull << (8 * char_size)) - 1);
    /* Set in each of the last three bytes that is not 10xxxxxx. */
    uint32_t not_continuations = (bytes ^ 0x80808000) & 0xc0c0c000;
    if (BPE_RARELY(!char_size || (not_continuations & own_bytes))) return 0;
    *c = (cut_char){bytes & own_bytes, p[0], p[char_size - 1]};
    return char_size;
}

/* ---- Loading ---- */

/* With `by_merging`, the token can form inside a word, so the splitter has to know of it too. */
static void note_crossings(bpe_model *m, bpe_slice token, bool by_merging) {
    cut_char before = {0};
    for (size_t at = 0; at < token.size;) {
        uint8_t byte = token.data[at];
        cut_char here;
        size_t size = read_cut_char(token.data + at, token.size - at, &here);
        if (!size) {
            here = (cut_char){byte, byte, byte};
            size = 1;
            m->partial_crossings = true;
        }
        if (at > 0 && !bpe_is_continuation(byte)) {
            uint64_t bit = crossing_bit(crossings_of(m), before.bytes, here.bytes);
            m->crossings[bit / 32] |= 1u << (bit % 32);
            if (by_merging && !m->byte_mode)
                m->joins[bpe_group_of(before.first)][bpe_group_of(byte)] = UINT64_MAX;
        }
        before = here;
        at += size;
    }
}

bool bpe_allocate_crossings(bpe_model *m) {
    size_t bits = LEAST_CROSSING_BITS;
    while (bits < CROSSING_BITS_PER_TOKEN * (size_t)m->vocab_size) bits *= 2;
    m->crossing_shift = 64 - bpe_highest_bit(bits);
    m->crossings = bpe_model_zeros(m, bits / 8);
    return m->crossings != NULL;
}

void bpe_note_merge(bpe_model *m, bpe_slice token, size_t left_size) {
    const uint8_t *start = token.data + left_size - 1, *end = start + 2;
    /* Most merges join the same few pairs of ASCII characters, which are noted only once. */
    if ((start[0] | start[1]) < 0x80) {
        if (m->ascii_crossings[start[0]][start[1]]) return;
        m->ascii_crossings[start[0]][start[1]] = true;
    } else {
        while (start > token.data && bpe_is_continuation(*start)) start--;
        while (end < token.data + token.size && bpe_is_continuation(*end)) end++;
    }
    note_crossings(m, (bpe_slice){start, (size_t)(end - start)}, true);
}

void bpe_note_token(bpe_model *m, bpe_slice token) { note_crossings(m, token, true); }

void bpe_note_user_pieces(bpe_model *m) {
    /* User-defined pieces are cut out before words are, but bpe_boundary() must respect them. */
    const bpe_entry *pieces = BPE_ITEMS(bpe_entry, m->user.entries);
    for (size_t i = 0; i < BPE_COUNT(bpe_entry, m->user.entries); i++)
        note_crossings(m, pieces[i].text, false);
}

/* ---- Cutting ---- */

static bool to_cut_char(uint32_t code_point, cut_char *c) {
    uint8_t bytes[BPE_MAX_CHAR_SIZE] = {0};
    bpe_write_char(code_point, bytes);
    return read_cut_char(bytes, sizeof bytes, c) > 0;
}

bool bpe_may_cut(const bpe_model *m, uint32_t before, uint32_t after) {
    cut_char x, y;
    return to_cut_char(before, &x) && to_cut_char(after, &y) && !is_crossing(crossings_of(m), x, y);
}

BPE_INLINE size_t find_cuts(crossing_set set, const uint8_t *word, size_t size, size_t *ends) {
    size_t count = 0, at = 0;
    cut_char before = {0};
    bool follows_char = false; /* no cut is made beside a stray byte */
    while (at < size && count < BPE_CUTS - 1) {
        cut_char here;
        size_t char_size = read_cut_char(word + at, size - at, &here);
        if (BPE_RARELY(!char_size)) {
            follows_char = false;
            at++;
            continue;
        }
        /* Every place is written and only the cuts are counted, which takes no branch. */
        ends[count] = at;
        count += follows_char & !is_crossing(set, before, here);
        follows_char = true;
        before = here;
        at += char_size;
    }
    if (at == size) ends[count++] = size;
    return count;
}

/* This copy uses no vectors. It gains from the shifts that come with them on x86. */
BPE_SIMD size_t find_cuts_simd(const bpe_model *m, const uint8_t *word, size_t size, size_t *ends) {
    return find_cuts(crossings_of(m), word, size, ends);
}

size_t bpe_cut(const bpe_model *m, const uint8_t *word, size_t size, size_t *ends) {
    if (m->simd) return find_cuts_simd(m, word, size, ends);
    return find_cuts(crossings_of(m), word, size, ends);
}
