/* Finds special, added and user-defined tokens in text: leftmost, then longest.
 *
 * Entries are sorted. Every entry that starts the text is a prefix of the last entry that sorts at
 * or before the text, so one binary search and a walk up that entry's prefixes finds the longest,
 * however many entries share a beginning. */
#include "matcher.h"

#include "../base/simd.h"

static int compare_slices(bpe_slice a, bpe_slice b) {
    int order = memcmp(a.data, b.data, BPE_MIN(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static int compare_entries(const void *first, const void *second) {
    const bpe_entry *a = first, *b = second;
    int order = compare_slices(a->text, b->text);
    return order ? order : (a->id > b->id) - (a->id < b->id);
}

static size_t shared_prefix(bpe_slice a, bpe_slice b) {
    size_t size = BPE_MIN(a.size, b.size), i = 0;
    while (i + 8 <= size && bpe_load64(a.data + i) == bpe_load64(b.data + i)) i += 8;
    while (i < size && a.data[i] == b.data[i]) i++;
    return i;
}

/* The longest of entry `i` and its prefixes that starts `text`, or -1. */
static int32_t longest_prefix(const bpe_entry *entries, int32_t i, bpe_slice text) {
    size_t shared = shared_prefix(entries[i].text, text);
    while (i >= 0 && entries[i].text.size > shared) i = entries[i].parent;
    return i;
}

bool bpe_matcher_add(bpe_matcher *matcher, bpe_slice text, uint32_t id, uint32_t flags,
                     bpe_error *error) {
    if (text.size > BPE_MAX_PIECE_SIZE)
        return bpe_fail(error, BPE_ERROR_LIMIT, "a special token is past the limit of 7,999 bytes",
                        id);
    if (BPE_COUNT(bpe_entry, matcher->entries) == BPE_MAX_ADDED && !(flags & BPE_UNKNOWN_PIECE))
        return bpe_fail(error, BPE_ERROR_LIMIT,
                        "the model is past the limit of 100,000 special or added tokens", -1);
    matcher->longest = BPE_MAX(matcher->longest, text.size);
    matcher->any_always |= !(flags & BPE_IF_ALLOWED);
    bpe_entry entry = {text, id, flags, -1};
    return bpe_append(&matcher->entries, &entry, sizeof entry) || bpe_fail_memory(error);
}

/* Returns how many different heads the sorted entries have, or 0 if they cannot be listed. */
static size_t list_heads(bpe_matcher *matcher) {
    const bpe_entry *entries = BPE_ITEMS(bpe_entry, matcher->entries);
    size_t count = 0;
    for (size_t i = 0; i < BPE_COUNT(bpe_entry, matcher->entries); i++) {
        if (entries[i].text.size < 2) return 0;
        if (count && !memcmp(matcher->heads[count - 1], entries[i].text.data, 2)) continue;
        if (count == BPE_MOST_HEADS) return 0;
        memcpy(matcher->heads[count++], entries[i].text.data, 2);
    }
    return count;
}

void bpe_matcher_finish(bpe_matcher *matcher, bool simd) {
    bpe_entry *entries = BPE_ITEMS(bpe_entry, matcher->entries);
    int32_t count = (int32_t)BPE_COUNT(bpe_entry, matcher->entries);
    if (count) qsort(entries, (size_t)count, sizeof *entries, compare_entries);
    for (int32_t i = 0; i < count; i++) {
        if (i) entries[i].parent = longest_prefix(entries, i - 1, entries[i].text);
        matcher->first[entries[i].text.data[0] + 1]++;
    }
    for (size_t byte = 0; byte < 256; byte++) {
        if (matcher->first[byte + 1]) bpe_byte_set_add(&matcher->first_bytes, (uint8_t)byte);
        matcher->first[byte + 1] += matcher->first[byte];
    }
    matcher->simd = simd;
    matcher->head_count = list_heads(matcher);
}

static bool is_allowed(const bpe_entry *entry, const bpe_options *options) {
    if (options && options->flags & BPE_LOSSLESS && entry->flags & BPE_UNKNOWN_PIECE) return false;
    if (!options || !(entry->flags & BPE_IF_ALLOWED) || options->flags & BPE_ALLOW_SPECIAL)
        return true;
    size_t low = 0, high = options->allowed_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (options->allowed[middle] == entry->id) return true;
        if (options->allowed[middle] < entry->id)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

const bpe_entry *bpe_match(const bpe_matcher *matcher, const uint8_t *text, size_t size,
                           const bpe_options *options) {
    const bpe_entry *entries = BPE_ITEMS(bpe_entry, matcher->entries);
    bpe_slice rest = {text, size};
    uint32_t first = matcher->first[*text], low = first, high = matcher->first[*text + 1];
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (compare_slices(entries[middle].text, rest) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == first) return NULL;
    for (int32_t i = longest_prefix(entries, (int32_t)low - 1, rest); i >= 0; i = entries[i].parent)
        if (is_allowed(&entries[i], options)) return &entries[i];
    return NULL;
}

/* Passes over text that starts no head, eight places at a time. Runs of spaces are tokens in some
 * models, and a look at one byte would stop at every word. */
static size_t skip_to_head(const bpe_matcher *matcher, const uint8_t *text, size_t size,
                           size_t at) {
    const uint64_t ones = 0x0101010101010101, high_bits = 0x8080808080808080;
    for (; at + 9 <= size; at += 8) {
        uint64_t firsts = bpe_load64(text + at), seconds = bpe_load64(text + at + 1), found = 0;
        for (size_t i = 0; i < matcher->head_count; i++) {
            const uint8_t *head = matcher->heads[i];
            uint64_t differences = (firsts ^ head[0] * ones) | (seconds ^ head[1] * ones);
            found |=
                (differences - ones) & ~differences & high_bits; /* marks the first zero byte */
        }
        if (found) return at + bpe_lowest_bit(found) / 8;
    }
    return at;
}

/* The next offset at which an entry may start, or `size`. */
static size_t next_candidate(const bpe_matcher *matcher, const uint8_t *text, size_t size,
                             size_t at) {
    const uint32_t *first = matcher->first;
    uint8_t lowest = BPE_ITEMS(bpe_entry, matcher->entries)->text.data[0];
    if (first[lowest + 1] == first[256] && lowest != ' ') { /* as a rule, all start with "<" */
        const uint8_t *next = memchr(text + at, lowest, size - at);
        return next ? (size_t)(next - text) : size;
    }
    if (matcher->head_count) at = skip_to_head(matcher, text, size, at);
    for (; at < size; at += BPE_BLOCK_SIZE) {
        if (first[text[at]] != first[text[at] + 1]) return at;
        uint64_t found =
            bpe_byte_set_mask(&matcher->first_bytes, matcher->simd, text + at, size - at);
        if (found) return at + bpe_lowest_bit(found);
    }
    return size;
}

const bpe_entry *bpe_search(const bpe_matcher *matcher, const uint8_t *text, size_t size,
                            size_t *at, const bpe_options *options) {
    for (size_t i = *at; i < size && bpe_may_match(matcher, options); i++) {
        i = next_candidate(matcher, text, size, i);
        const bpe_entry *entry = i < size ? bpe_match(matcher, text + i, size - i, options) : NULL;
        if (entry) {
            *at = i;
            return entry;
        }
    }
    *at = size;
    return NULL;
}
