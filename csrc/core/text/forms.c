/* Nearly all text is in its normal form already, so a quick check passes over it. Only the stretch
 * between two stable characters, around one that fails the check, is decomposed, put in order and
 * composed, as Unicode Standard Annex 15 describes. A byte that is not UTF-8 counts as stable. */
#include "forms.h"

#include "../base/simd.h"

enum { FORM_HEADER_SIZE = 12, ENTRY_SIZE = 8, PAIR_SIZE = 12 };
enum { POOL_START_AT = 4, ORDER_AT = 6, CHANGES_AT = 7 }; /* within an entry */
enum { MOST_PARTS = 18 };                                 /* of one character: U+FDFA has these */
enum { CHECKED_CHARS = 0x30000 };                         /* no later character takes part */

/* A character's check is one of these, or else its combining class, which orders marks. */
enum { STABLE = 0, MAY_CHANGE = 255 };

/* A Hangul syllable is a lead, a vowel, and perhaps a tail. Tail number 0 stands for none. */
enum { FIRST_LEAD = 0x1100, FIRST_VOWEL = 0x1161, NO_TAIL = 0x11a7, FIRST_SYLLABLE = 0xac00 };
enum { LEADS = 19, VOWELS = 21, TAILS = 28, SYLLABLES = LEADS * VOWELS * TAILS };

/* ---- The table ---- */

static size_t pool_start(const bpe_form *form, size_t entry) {
    if (entry == form->entry_count) return form->pool_count;
    return bpe_load32(form->entries + entry * ENTRY_SIZE + POOL_START_AT) & UINT16_MAX;
}

static bool is_character(uint32_t c) { return c < 0xd800 || (c > 0xdfff && c <= 0x10ffff); }

static void set_check(bpe_form *form, uint32_t c, uint8_t check, bool *is_doubtful) {
    uint8_t bytes[BPE_MAX_CHAR_SIZE];
    bpe_write_char(c, bytes);
    form->checks[c] = check;
    is_doubtful[bytes[0]] |= check != STABLE;
}

static bool read_entries(bpe_form *form) {
    bool is_doubtful[256] = {0};
    for (size_t i = 0; i < form->entry_count; i++) {
        const uint8_t *entry = form->entries + i * ENTRY_SIZE;
        uint32_t c = bpe_load32(entry);
        size_t start = pool_start(form, i), end = pool_start(form, i + 1);
        if (c < 0x80 || c >= CHECKED_CHARS || start > end || end - start > MOST_PARTS) return false;
        set_check(form, c, entry[CHANGES_AT] ? MAY_CHANGE : entry[ORDER_AT], is_doubtful);
    }
    /* The pairs and the pool lie side by side, and hold only characters. */
    for (size_t i = 0; i < 3 * form->pair_count + form->pool_count; i++)
        if (!is_character(bpe_load32(form->pairs + 4 * i))) return false;
    if (!form->pair_count)
        for (uint32_t i = 0; i < SYLLABLES; i++)
            set_check(form, FIRST_SYLLABLE + i, MAY_CHANGE, is_doubtful);
    for (size_t lead = 0; lead < 256; lead++)
        if (is_doubtful[lead]) bpe_byte_set_add(&form->doubtful_leads, (uint8_t)lead);
    return true;
}

int bpe_form_read(bpe_form *form, bpe_slice table) {
    if (table.size < FORM_HEADER_SIZE) return BPE_ERROR_MODEL;
    uint64_t entries = bpe_load32(table.data), pairs = bpe_load32(table.data + 4);
    uint64_t pool = bpe_load32(table.data + 8);
    if (table.size != FORM_HEADER_SIZE + entries * ENTRY_SIZE + pairs * PAIR_SIZE + pool * 4)
        return BPE_ERROR_MODEL;
    form->table = malloc(table.size);
    form->checks = calloc(CHECKED_CHARS, 1);
    if (!form->table || !form->checks) return BPE_ERROR_MEMORY;
    memcpy(form->table, table.data, table.size);
    form->entry_count = (size_t)entries;
    form->pair_count = (size_t)pairs;
    form->pool_count = (size_t)pool;
    form->entries = form->table + FORM_HEADER_SIZE;
    form->pairs = form->entries + form->entry_count * ENTRY_SIZE;
    form->pool = form->pairs + form->pair_count * PAIR_SIZE;
    return read_entries(form) ? BPE_OK : BPE_ERROR_MODEL;
}

void bpe_form_free(bpe_form *form) {
    free(form->table);
    free(form->checks);
}

static unsigned check_of(const bpe_form *form, uint32_t c) {
    return c < CHECKED_CHARS ? form->checks[c] : STABLE;
}

bool bpe_form_is_stable(const bpe_form *form, uint32_t c) { return check_of(form, c) == STABLE; }

/* The place of the first row that opens with `c` or a later character. */
static size_t first_row(const uint8_t *rows, size_t count, size_t row_size, uint32_t c) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (bpe_load32(rows + middle * row_size) < c)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The place of a character's entry, or `entry_count` if it has none. */
static size_t find_entry(const bpe_form *form, uint32_t c) {
    size_t i = first_row(form->entries, form->entry_count, ENTRY_SIZE, c);
    bool found = i < form->entry_count && bpe_load32(form->entries + i * ENTRY_SIZE) == c;
    return found ? i : form->entry_count;
}

static unsigned order_of(const bpe_form *form, uint32_t c) {
    if (check_of(form, c) != MAY_CHANGE) return check_of(form, c);
    size_t i = find_entry(form, c);
    return i < form->entry_count ? form->entries[i * ENTRY_SIZE + ORDER_AT] : 0;
}

/* Writes the characters that `c` decomposes into, and returns how many. */
static size_t decompose(const bpe_form *form, uint32_t c, uint32_t *parts) {
    uint32_t syllable = c - FIRST_SYLLABLE;
    if (syllable < SYLLABLES) {
        parts[0] = FIRST_LEAD + syllable / (VOWELS * TAILS);
        parts[1] = FIRST_VOWEL + syllable / TAILS % VOWELS;
        parts[2] = NO_TAIL + syllable % TAILS;
        return parts[2] == NO_TAIL ? 2 : 3;
    }
    size_t entry = find_entry(form, c), count = 0;
    if (entry < form->entry_count)
        for (size_t i = pool_start(form, entry); i < pool_start(form, entry + 1); i++)
            parts[count++] = bpe_load32(form->pool + 4 * i);
    if (!count) parts[count++] = c;
    return count;
}

/* The character that two compose into, or 0. */
static uint32_t compose(const bpe_form *form, uint32_t first, uint32_t second) {
    uint32_t lead = first - FIRST_LEAD, syllable = first - FIRST_SYLLABLE;
    uint32_t vowel = second - FIRST_VOWEL, tail = second - NO_TAIL;
    if (!form->pair_count) return 0;
    if (lead < LEADS && vowel < VOWELS) return FIRST_SYLLABLE + (lead * VOWELS + vowel) * TAILS;
    if (syllable < SYLLABLES && syllable % TAILS == 0 && tail > 0 && tail < TAILS)
        return first + tail;
    size_t i = first_row(form->pairs, form->pair_count, PAIR_SIZE, first);
    for (; i < form->pair_count && bpe_load32(form->pairs + i * PAIR_SIZE) == first; i++)
        if (bpe_load32(form->pairs + i * PAIR_SIZE + 4) == second)
            return bpe_load32(form->pairs + i * PAIR_SIZE + 8);
    return 0;
}

/* ---- One stretch ---- */

/* Origins rise, since they stay in their places when marks are put in order. */
typedef struct {
    uint32_t c, order;
    size_t origin;
} form_char;

/* Copies a run of marks to `out` by class. A pass for each class that occurs keeps it stable. */
static void sort_marks(const form_char *marks, size_t count, form_char *out) {
    size_t placed = 0;
    for (uint32_t order = 0; placed < count;) {
        uint32_t next_order = UINT32_MAX;
        for (size_t i = 0; i < count; i++) {
            if (marks[i].order == order) {
                out[placed] = (form_char){marks[i].c, order, marks[placed].origin};
                placed++;
            } else if (marks[i].order > order) {
                next_order = BPE_MIN(next_order, marks[i].order);
            }
        }
        order = next_order;
    }
}

/* Joins characters to the last one of class 0, unless one between blocks them. Returns how many are
 * left. */
static size_t compose_all(const bpe_form *form, form_char *chars, size_t count) {
    form_char *base = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        bool reaches = base && (base == &chars[kept - 1] || chars[kept - 1].order < chars[i].order);
        uint32_t composed = reaches ? compose(form, base->c, chars[i].c) : 0;
        if (composed) {
            base->c = composed;
            continue;
        }
        chars[kept] = chars[i];
        if (chars[kept].order == 0) base = &chars[kept];
        kept++;
    }
    return kept;
}

/* Normalizes valid UTF-8 from `start` to `end`. False if memory runs out. */
static bool normalize_run(const bpe_form *form, bpe_rewriter *r, size_t start, size_t end,
                          bpe_buffer *scratch) {
    scratch->size = 0;
    for (size_t at = start; at < end;) {
        uint32_t c, parts[MOST_PARTS];
        size_t origin = at;
        at += bpe_read_char(r->input.bytes.data + at, end - at, &c);
        size_t count = decompose(form, c, parts);
        for (size_t i = 0; i < count; i++) {
            form_char part = {parts[i], order_of(form, parts[i]), origin};
            if (!bpe_append(scratch, &part, sizeof part)) return false;
        }
    }
    size_t count = BPE_COUNT(form_char, *scratch);
    if (!bpe_reserve(scratch, count, sizeof(form_char))) return false;
    form_char *apart = BPE_ITEMS(form_char, *scratch), *chars = apart + count;
    for (size_t i = 0, next; i < count; i = next) {
        next = i + 1;
        while (apart[i].order && next < count && apart[next].order) next++;
        sort_marks(apart + i, next - i, chars + i);
    }
    count = compose_all(form, chars, count);
    for (size_t i = 0; i < count; i++) {
        uint8_t bytes[4];
        bpe_slice content = {bytes, bpe_write_char(chars[i].c, bytes)};
        bpe_rewrite(r, chars[i].origin, i + 1 < count ? chars[i + 1].origin : end, content);
    }
    return true;
}

/* ---- The quick check ---- */

/* The offset of the next character that is not stable, or the text's size. */
static size_t next_unstable(const bpe_form *form, bool simd, bpe_slice text, size_t at) {
    const uint64_t high_bits = 0x8080808080808080;
    const uint8_t *p = text.data;
    for (; at < text.size; at += BPE_BLOCK_SIZE) {
        /* ASCII is always stable, and this passes over it more cheaply than a mask would. */
        while (at + 16 < text.size && !((bpe_load64(p + at) | bpe_load64(p + at + 8)) & high_bits))
            at += 16;
        uint64_t leads = bpe_byte_set_mask(&form->doubtful_leads, simd, p + at, text.size - at);
        for (; leads; leads &= leads - 1) {
            size_t start = at + bpe_lowest_bit(leads);
            uint32_t c;
            bpe_read_char(p + start, text.size - start, &c);
            if (!bpe_form_is_stable(form, c)) return start;
        }
    }
    return text.size;
}

/* Moves over the characters that are not stable, and tells whether they pass the check. */
static bool check_run(const bpe_form *form, bpe_slice text, size_t *at) {
    bool passes = true;
    for (unsigned last_order = 0; *at < text.size;) {
        uint32_t c;
        size_t width = bpe_read_char(text.data + *at, text.size - *at, &c);
        unsigned check = check_of(form, c);
        if (check == STABLE) break;
        passes &= check != MAY_CHANGE && check >= last_order;
        last_order = check;
        *at += width;
    }
    return passes;
}

void bpe_apply_form(const bpe_form *form, bool simd, bpe_rewriter *r, bpe_buffer *scratch) {
    bpe_slice text = r->input.bytes;
    for (size_t at = 0; !r->error && (at = next_unstable(form, simd, text, at)) < text.size;) {
        size_t start = at;
        if (check_run(form, text, &at)) continue;
        if (start) { /* the stable character before the run may take part */
            uint32_t c;
            size_t width = bpe_read_char_before(text.data, start, &c);
            if (c != BPE_INVALID) start -= width;
        }
        if (!normalize_run(form, r, start, at, scratch)) r->error = BPE_ERROR_MEMORY;
    }
}
