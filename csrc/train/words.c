/* The counter's table of words. */
#include "counter.h"

/* In place of a new record's first place or follower. */
#define NOT_SEEN UINT64_MAX

typedef struct {
    uint64_t low, high;
} padded_word;

/* What is needed to find a word. */
typedef struct {
    padded_word padded; /* unless it is longer */
    uint64_t hash;
} word_key;

/* Reads BPE_PADDED_SIZE bytes, and keeps the first `size` of them. */
BPE_INLINE padded_word read_padded(const uint8_t *text, size_t size) {
    static const uint64_t ones_then_zeros[4] = {UINT64_MAX, UINT64_MAX, 0, 0};
    const uint8_t *mask = (const uint8_t *)ones_then_zeros + BPE_PADDED_SIZE - size;
    return (padded_word){bpe_load64(text) & bpe_load64(mask),
                         bpe_load64(text + 8) & bpe_load64(mask + 8)};
}

/* `readable` bytes can be read at `text`. */
BPE_INLINE word_key make_word_key(const bpe_counter *c, const uint8_t *text, size_t size,
                                  size_t readable) {
    if (BPE_RARELY(size > BPE_PADDED_SIZE))
        return (word_key){.hash = bpe_hash(c->seed, text, size)};
    uint8_t copy[BPE_PADDED_SIZE];
    if (BPE_RARELY(readable < BPE_PADDED_SIZE)) {
        memset(copy, 0, sizeof copy);
        memcpy(copy, text, size);
        text = copy;
    }
    padded_word padded = read_padded(text, size);
    uint64_t mixed = bpe_mix(padded.low ^ c->seed, padded.high ^ (c->seed * BPE_ODD_1));
    return (word_key){padded, bpe_mix(mixed + size, BPE_ODD_2)};
}

BPE_INLINE bool holds_word(const bpe_counted *record, const word_key *key, bpe_slice word) {
    if (record->size != word.size) return false;
    if (BPE_RARELY(word.size > BPE_PADDED_SIZE)) return !memcmp(record->text, word.data, word.size);
    padded_word padded = read_padded(record->text, word.size);
    return padded.low == key->padded.low && padded.high == key->padded.high;
}

static bool counter_fails(bpe_counter *c, int error) {
    c->error = error;
    return false;
}

/* Makes sure that `more` words fit with the index at most half full. */
static bool make_room_for_words(bpe_counter *c, size_t more) {
    enum { LEAST_SLOTS = 1024 };
    if (2 * (c->words + more) <= c->index.size) return true;
    size_t size = 4 * (c->words + more) + LEAST_SLOTS;
    if (size > UINT32_MAX) return counter_fails(c, BPE_ERROR_DISTINCT_WORDS);
    bool had_index = c->index.size > 0; /* bpe_counter_rest() frees it */
    if (!bpe_index_resize(&c->index, size)) return counter_fails(c, BPE_ERROR_MEMORY);
    if (had_index) return true;
    for (const bpe_counted *word = bpe_first_word(c); word; word = bpe_next_word(c, word)) {
        word_key key = make_word_key(c, word->text, word->size, BPE_PADDED_SIZE);
        bpe_index_add(&c->index, key.hash, bpe_counted_number(c, word));
    }
    return true;
}

/* Gives a new word a record, and the empty slot `i` of the index. */
static bool add_record(bpe_counter *c, size_t i, uint64_t hash, bpe_slice word) {
    size_t number = c->records.size / BPE_RECORD_UNIT;
    if (word.size > INT32_MAX || number > UINT32_MAX)
        return counter_fails(c, BPE_ERROR_DISTINCT_WORDS);
    size_t size = bpe_counted_size(word.size);
    size_t old_capacity = c->records.capacity;
    if (!bpe_reserve(&c->records, size + BPE_PADDED_SIZE, 1))
        return counter_fails(c, BPE_ERROR_MEMORY);
    if (c->records.capacity != old_capacity)
        bpe_prefer_huge_pages(c->records.data, c->records.capacity);
    bpe_index_set(&c->index, i, hash, (uint32_t)number);
    bpe_counted *record = bpe_counted_at(c, (uint32_t)number);
    memset(record, 0, size + BPE_PADDED_SIZE);
    record->first_place = NOT_SEEN;
    record->size = (uint32_t)word.size;
    memcpy(record->text, word.data, word.size);
    c->records.size += size;
    c->words++;
    c->distinct_bytes += word.size;
    return true;
}

/* Returns NULL after an error. */
BPE_INLINE bpe_counted *find_or_add(bpe_counter *c, const word_key *key, bpe_slice word) {
    const bpe_index *index = &c->index;
    size_t i = bpe_index_home(index, key->hash);
    for (; index->slots[i]; i = bpe_index_next(index, i)) {
        if (!bpe_index_matches(index, i, key->hash)) continue;
        bpe_counted *record = bpe_counted_at(c, bpe_index_number(index, i));
        if (holds_word(record, key, word)) return record;
    }
    if (!add_record(c, i, key->hash, word)) return NULL;
    return bpe_counted_at(c, bpe_index_number(index, i));
}

/* No count of a word or of a pair can pass this total, so only it is checked for overflow. */
static bool add_to_total(bpe_counter *c, uint64_t size, uint64_t weight) {
    if (size && weight > (UINT64_MAX - c->bytes) / size)
        return counter_fails(c, BPE_ERROR_TOTAL_WEIGHT);
    c->bytes += size * weight;
    return true;
}

static void add_follower(bpe_counted *record, uint64_t follower) {
    bool is_only_one = record->follower == NOT_SEEN || record->follower == follower;
    record->follower = is_only_one ? follower : BPE_MANY_FOLLOWERS;
}

void bpe_note_follower(bpe_counter *c, uint64_t follower) {
    if (c->last_word) add_follower(bpe_counted_at(c, c->last_word), follower);
    c->last_word = 0;
}

void bpe_count_barrier(bpe_counter *c) {
    bpe_note_follower(c, BPE_BARRIER_FOLLOWS);
    if (add_to_total(c, 1, c->weight)) bpe_counted_at(c, 0)->count += c->weight;
}

/* For a word that has been seen in no block up to this one. Only byte mode needs the place. */
BPE_INLINE void set_first_place(bpe_counter *c, bpe_counted *record) {
    uint64_t most = bpe_below(BPE_NEW_WORD_BITS);
    if (c->new_words > most && !c->rules) c->error = BPE_ERROR_DISTINCT_WORDS;
    record->first_place = c->order << BPE_NEW_WORD_BITS | (c->new_words & most);
    c->new_words++;
}

BPE_INLINE void prefetch_slot(const bpe_counter *c, const word_key *key) {
    BPE_PREFETCH(&c->index.slots[bpe_index_home(&c->index, key->hash)]);
}

BPE_INLINE void prefetch_records(const bpe_counter *c, const word_key *keys, size_t count) {
    for (size_t i = 0; i < count; i++)
        bpe_prefetch_counted(c,
                             bpe_index_number(&c->index, bpe_index_home(&c->index, keys[i].hash)));
}

/* Three loops, so that the slots and then the records are all fetched before they are read. */
void bpe_count_words(bpe_counter *c, const uint8_t *text, const size_t *ends, size_t count) {
    size_t size = ends[count - 1];
    if (c->error || !make_room_for_words(c, count) || !add_to_total(c, size, c->weight)) return;
    word_key keys[BPE_ENDS_ROOM];
    size_t start = 0;
    for (size_t i = 0; i < count; i++) {
        keys[i] = make_word_key(c, text + start, ends[i] - start, size - start);
        prefetch_slot(c, &keys[i]);
        start = ends[i];
    }
    prefetch_records(c, keys, count);
    start = 0;
    for (size_t i = 0; i < count; i++) {
        bpe_counted *record = find_or_add(c, &keys[i], (bpe_slice){text + start, ends[i] - start});
        if (!record) return;
        record->count += c->weight;
        if (c->notes_followers) {
            bpe_note_follower(c, bpe_follower_of(text[start]));
            c->last_word = bpe_counted_number(c, record);
        } else if (BPE_RARELY(record->first_place >> BPE_NEW_WORD_BITS > c->order)) {
            set_first_place(c, record);
        }
        start = ends[i];
    }
}

const char *bpe_counter_dump(bpe_counter *c, size_t *size) {
    *size = c->records.size;
    return (const char *)c->records.data;
}

/* A record of another counter. */
typedef struct {
    uint64_t count, place_or_follower;
    bpe_slice word;
} dumped_record;

/* Reads the record at the start of `dump`, and steps over it. False if it is damaged. */
static bool read_dumped(const bpe_counter *c, bpe_slice *dump, dumped_record *record) {
    bpe_counted head; /* a copy, since the dump may not be aligned */
    if (dump->size < sizeof head) return false;
    memcpy(&head, dump->data, sizeof head);
    if (head.size > dump->size || bpe_counted_size(head.size) > dump->size) return false;
    bpe_slice word = {dump->data + offsetof(bpe_counted, text), head.size};
    *record = (dumped_record){head.count, head.first_place, word};
    dump->data += bpe_counted_size(head.size);
    dump->size -= bpe_counted_size(head.size);
    return !c->rules || bpe_valid_prefix(c->model->simd, word.data, word.size) == word.size;
}

static void absorb_record(bpe_counter *c, const dumped_record *other, const word_key *key) {
    if (!add_to_total(c, BPE_MAX(other->word.size, 1), other->count)) return;
    bpe_counted *record =
        other->word.size ? find_or_add(c, key, other->word) : bpe_counted_at(c, 0);
    if (!record) return;
    record->count += other->count;
    if (c->notes_followers)
        add_follower(record, other->place_or_follower);
    else
        record->first_place = BPE_MIN(record->first_place, other->place_or_follower);
}

/* It takes the records in groups, with the three loops of bpe_count_words(). */
int bpe_counter_absorb(bpe_counter *c, const char *dump, size_t size) {
    enum { GROUP = 64 };
    bpe_slice rest = {(const uint8_t *)dump, size};
    c->error = BPE_OK;
    while (rest.size && !c->error && make_room_for_words(c, GROUP)) {
        dumped_record others[GROUP];
        word_key keys[GROUP];
        size_t count = 0;
        for (; count < GROUP && rest.size; count++) {
            if (!read_dumped(c, &rest, &others[count])) return BPE_ERROR_ARGUMENT;
            bpe_slice word = others[count].word;
            keys[count] = make_word_key(c, word.data, word.size, word.size + rest.size);
            prefetch_slot(c, &keys[count]);
        }
        prefetch_records(c, keys, count);
        for (size_t i = 0; i < count && !c->error; i++) absorb_record(c, &others[i], &keys[i]);
    }
    return c->error;
}

void bpe_counter_rest(bpe_counter *c) {
    free(c->index.slots);
    c->index = (bpe_index){0};
}

bpe_totals bpe_counter_totals(const bpe_counter *c) {
    uint64_t barriers = bpe_counted_at(c, 0)->count;
    return (bpe_totals){barriers, c->bytes - barriers, c->distinct_bytes};
}

size_t bpe_counter_chars(const bpe_counter *c, uint64_t *counts, uint32_t *chars) {
    size_t found = 0;
    for (const bpe_counted *word = bpe_first_word(c); word; word = bpe_next_word(c, word)) {
        if (!word->count) continue;
        for (size_t at = 0; at < word->size;) {
            uint32_t code_point;
            at += bpe_read_char(word->text + at, word->size - at, &code_point);
            if (code_point == BPE_INVALID) continue;
            if (!counts[code_point]) chars[found++] = code_point;
            counts[code_point] += word->count;
        }
    }
    return found;
}
