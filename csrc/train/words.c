/* The counter's table: each distinct word once, with its count and its first place. */
#include "counter.h"

enum { ORDER_SHIFT = 24 }; /* a place is the block's order, then the word's rank in the block */

static bpe_counted *record_at(const bpe_counter *c, uint64_t slot) {
    return (void *)(c->records.data + (size_t)(uint32_t)slot * 8);
}

static size_t next_slot(const bpe_counter *c, size_t i) {
    return i + 1 < c->index_size ? i + 1 : 0;
}

/* Makes sure that `more` words fit with the index at most half full. */
static bool make_room(bpe_counter *c, size_t more) {
    if (2 * (c->words + more) <= c->index_size) return true;
    bpe_counter_rest(c);
    size_t size = 4 * (c->words + more) + 1024;
    if (size > UINT32_MAX) return c->error = BPE_ERROR_LIMIT, false;
    if (!(c->index = bpe_table(size, sizeof *c->index, 0)))
        return c->error = BPE_ERROR_MEMORY, false;
    c->index_size = size;
    BPE_EACH_WORD(word, c) {
        uint64_t hash = bpe_hash(c->seed, word->text, word->size);
        size_t i = bpe_scale(hash, size);
        while (c->index[i]) i = next_slot(c, i);
        c->index[i] = hash >> 32 << 32 | (uint64_t)((const uint8_t *)word - c->records.data) / 8;
    }
    return true;
}

static bpe_counted *add_record(bpe_counter *c, uint64_t *slot, uint64_t hash, bpe_slice word) {
    size_t size = bpe_counted_size(word.size);
    if (word.size > INT32_MAX || c->records.size / 8 > UINT32_MAX)
        return c->error = BPE_ERROR_LIMIT, NULL;
    if (!bpe_reserve(&c->records, size, 1)) return c->error = BPE_ERROR_MEMORY, NULL;
    *slot = hash >> 32 << 32 | c->records.size / 8;
    bpe_counted *record = memset(record_at(c, *slot), 0, size);
    record->first = UINT64_MAX, record->size = (uint32_t)word.size;
    memcpy(record->text, word.data, word.size);
    c->records.size += size, c->words++, c->distinct_bytes += word.size;
    return record;
}

BPE_INLINE bpe_counted *find_or_add(bpe_counter *c, uint64_t hash, bpe_slice word) {
    size_t i = bpe_scale(hash, c->index_size);
    for (; c->index[i]; i = next_slot(c, i)) {
        if ((c->index[i] ^ hash) >> 32) continue;
        bpe_counted *record = record_at(c, c->index[i]);
        if (record->size == word.size && !memcmp(record->text, word.data, word.size)) return record;
    }
    return add_record(c, &c->index[i], hash, word);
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
    uint64_t hashes[BPE_ENDS_ROOM];
    for (size_t i = 0, start = 0; i < count; start = ends[i++]) {
        hashes[i] = bpe_hash(c->seed, text + start, ends[i] - start);
        BPE_PREFETCH(&c->index[bpe_scale(hashes[i], c->index_size)]);
    }
    for (size_t i = 0; i < count; i++)
        BPE_PREFETCH(record_at(c, c->index[bpe_scale(hashes[i], c->index_size)]));
    for (size_t i = 0, start = 0; i < count; start = ends[i++]) {
        bpe_counted *record = find_or_add(c, hashes[i], (bpe_slice){text + start, ends[i] - start});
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
        bpe_counted *record = word.size
                                  ? find_or_add(c, bpe_hash(c->seed, word.data, word.size), word)
                                  : record_at(c, 0);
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
