/* The counter's table: each distinct word once, with its count and its first place. */
#include "counter.h"

#include "../encode/cache.h"

enum { PADDED = 16 };      /* bytes that can be read from the start of any record's text */
enum { ORDER_SHIFT = 24 }; /* a place is the block's order, then the word's rank in the block */

static bpe_counted *record_at(const bpe_counter *c, uint64_t slot) {
    return (void *)(c->records.data + (size_t)(uint32_t)slot * 8);
}

static size_t next_slot(const bpe_counter *c, size_t i) {
    return i + 1 < c->index_size ? i + 1 : 0;
}

/* A word of up to 16 bytes as two numbers, with no branch on its size. `text` has 16 to read. */
BPE_INLINE bpe_key padded(const uint8_t *text, size_t size) {
    static const uint64_t ones_then_zeros[4] = {~0ull, ~0ull};
    const uint8_t *mask = (const uint8_t *)ones_then_zeros + PADDED - size;
    return (bpe_key){bpe_load64(text) & bpe_load64(mask),
                     bpe_load64(text + 8) & bpe_load64(mask + 8)};
}

typedef struct {
    bpe_key start;
    uint64_t hash;
} sought;

BPE_INLINE sought seek(const bpe_counter *c, const uint8_t *text, size_t size, size_t readable) {
    if (BPE_RARELY(size > PADDED)) return (sought){.hash = bpe_hash(c->seed, text, size)};
    uint8_t spare[PADDED];
    if (BPE_RARELY(readable < PADDED)) text = memcpy(memset(spare, 0, PADDED), text, size);
    bpe_key start = padded(text, size);
    return (sought){
        start,
        bpe_mix(bpe_mix(start.head ^ c->seed, start.tail ^ c->seed * BPE_ODD_1) + size, BPE_ODD_2)};
}

/* Makes sure that `more` words fit with the index at most half full. */
static bool make_room(bpe_counter *c, size_t more) {
    if (2 * (c->words + more) <= c->index_size) return true;
    size_t size = 4 * (c->words + more) + 1024;
    if (size > UINT32_MAX) return c->error = BPE_ERROR_LIMIT, false;
    uint64_t *index = bpe_table(size, sizeof *index, 0);
    if (!index) return c->error = BPE_ERROR_MEMORY, false;
    for (size_t i = 0; i < c->index_size; i++)
        if (c->index[i]) bpe_put_slot(index, size, c->index[i]);
    for (const bpe_counted *word = NULL; !c->index && (word = bpe_next_word(c, word));) {
        uint64_t hash = seek(c, word->text, word->size, PADDED).hash;
        bpe_put_slot(index, size,
                     hash >> 32 << 32 | (uint64_t)((const uint8_t *)word - c->records.data) / 8);
    }
    free(c->index);
    c->index = index, c->index_size = size;
    return true;
}

static bpe_counted *add_record(bpe_counter *c, uint64_t *slot, uint64_t hash, bpe_slice word) {
    size_t size = bpe_counted_size(word.size);
    if (word.size > INT32_MAX || c->records.size / 8 > UINT32_MAX)
        return c->error = BPE_ERROR_LIMIT, NULL;
    if (!bpe_reserve(&c->records, size + PADDED, 1)) return c->error = BPE_ERROR_MEMORY, NULL;
    *slot = hash >> 32 << 32 | c->records.size / 8;
    bpe_counted *record = memset(record_at(c, *slot), 0, size + PADDED);
    record->first = UINT64_MAX, record->size = (uint32_t)word.size;
    memcpy(record->text, word.data, word.size);
    c->records.size += size, c->words++, c->distinct_bytes += word.size;
    return record;
}

BPE_INLINE bpe_counted *find_or_add(bpe_counter *c, const sought *s, bpe_slice word) {
    size_t i = bpe_scale(s->hash, c->index_size);
    for (; c->index[i]; i = next_slot(c, i)) {
        if ((c->index[i] ^ s->hash) >> 32) continue;
        bpe_counted *record = record_at(c, c->index[i]);
        if (record->size != word.size) continue;
        bpe_key start = padded(record->text, BPE_MIN(word.size, PADDED));
        if (BPE_RARELY(word.size > PADDED)
                ? !memcmp(record->text, word.data, word.size)
                : start.head == s->start.head && start.tail == s->start.tail)
            return record;
    }
    return add_record(c, &c->index[i], s->hash, word);
}

/* No count of a word or of a pair can pass this total, so only it needs a check. */
static bool add_to_total(bpe_counter *c, uint64_t size, uint64_t weight) {
    if (size && weight > (UINT64_MAX - c->bytes) / size) return c->error = BPE_ERROR_LIMIT, false;
    c->bytes += size * weight;
    return true;
}

void bpe_count_barrier(bpe_counter *c) {
    if (add_to_total(c, 1, c->weight)) record_at(c, 0)->count += c->weight;
}

void bpe_count_words(bpe_counter *c, const uint8_t *text, const size_t *ends, size_t count) {
    if (c->error || !make_room(c, count) || !add_to_total(c, ends[count - 1], c->weight)) return;
    sought words[BPE_ENDS_ROOM];
    for (size_t i = 0, start = 0; i < count; start = ends[i++]) {
        words[i] = seek(c, text + start, ends[i] - start, ends[count - 1] - start);
        BPE_PREFETCH(&c->index[bpe_scale(words[i].hash, c->index_size)]);
    }
    for (size_t i = 0; i < count; i++)
        BPE_PREFETCH(record_at(c, c->index[bpe_scale(words[i].hash, c->index_size)]));
    for (size_t i = 0, start = 0; i < count; start = ends[i++]) {
        bpe_counted *record = find_or_add(c, &words[i], (bpe_slice){text + start, ends[i] - start});
        if (!record) return;
        record->count += c->weight;
        if (BPE_RARELY(record->first >> ORDER_SHIFT > c->order)) {
            if (c->rank >> ORDER_SHIFT && !c->rules) c->error = BPE_ERROR_LIMIT;
            record->first = c->order << ORDER_SHIFT | (c->rank++ & bpe_below(ORDER_SHIFT));
        }
    }
}

const char *bpe_counter_dump(bpe_counter *c, size_t *size) {
    *size = c->records.size;
    return (const char *)c->records.data;
}

int bpe_counter_absorb(bpe_counter *c, const char *dump, size_t size) {
    c->error = BPE_OK;
    for (size_t at = 0; at < size && !c->error;) {
        bpe_counted head;
        if (size - at < sizeof head) return BPE_ERROR_ARGUMENT;
        memcpy(&head, dump + at, sizeof head);
        bpe_slice word = {(const uint8_t *)dump + at + offsetof(bpe_counted, text), head.size};
        if (head.size > size - at || bpe_counted_size(head.size) > size - at ||
            (c->rules && bpe_valid_prefix(c->model->simd, word.data, word.size) < word.size))
            return BPE_ERROR_ARGUMENT;
        at += bpe_counted_size(head.size);
        if (!make_room(c, 1) || !add_to_total(c, BPE_MAX(word.size, 1), head.count)) break;
        sought s = seek(c, word.data, word.size, word.size);
        bpe_counted *record = word.size ? find_or_add(c, &s, word) : record_at(c, 0);
        if (!record) break;
        record->count += head.count;
        record->first = BPE_MIN(record->first, head.first);
    }
    return c->error;
}

void bpe_counter_rest(bpe_counter *c) {
    free(c->index);
    c->index = NULL, c->index_size = 0;
}

bpe_totals bpe_counter_totals(const bpe_counter *c) {
    uint64_t barriers = record_at(c, 0)->count;
    return (bpe_totals){barriers, c->bytes - barriers, c->distinct_bytes};
}

size_t bpe_counter_chars(const bpe_counter *c, uint64_t *counts, uint32_t *chars) {
    size_t found = 0;
    BPE_EACH_WORD(word, c) {
        for (size_t at = 0; at < word->size && word->count;) {
            uint32_t code_point;
            at += bpe_read_char(word->text + at, word->size - at, &code_point);
            if (code_point == BPE_INVALID) continue;
            if (!counts[code_point]) chars[found++] = code_point;
            counts[code_point] += word->count;
        }
    }
    return found;
}
