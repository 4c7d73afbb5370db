/* Stores words in the cache, and grows it. lookup.c is what reads it.
 *
 * The table starts small, since touching fresh memory costs as much as a short job. */
#include "cache.h"

/* Sizes of the table, in bytes. */
enum {
    LEAST_TABLE = 128,
    FIRST_TABLE = 1 << 14,
    CHEAP_TABLE = 1 << 22, /* up to here, more memory costs less than merging evicted words again */
    LARGEST_TABLE = 1 << 30,
    CHEAP_GROWTH = 4,
    LATER_GROWTH = 8 /* a run that outgrows the cheap table is long, and each move costs */
};

typedef struct {
    uint16_t size, count;
    uint32_t symbols[]; /* and after them the word's bytes */
} spill_record;
_Static_assert(BPE_LONGEST_CACHED <= UINT16_MAX, "a record can hold any word's size");

static size_t spill_size_for(size_t table_size) { return table_size / 2; }

/* Each line's slots go to one of the lines that it divides into, so there is room for them all. */
static void move_slots(const bpe_cache *old, bpe_slot *slots, unsigned shift) {
    for (size_t i = 0; i < old->size / sizeof *slots; i++) {
        bpe_key key = old->slots[i].key;
        key.tail &= ~(uint64_t)BPE_STATE_MASK;
        if (!key.tail) continue;
        bpe_slot *line = bpe_cache_line(slots, shift, key);
        line[line[0].key.tail ? 1 : 0] = old->slots[i];
    }
}

/* Moves to a table of `size` bytes, or to the largest that is allowed. */
static bool resize_cache(bpe_cache *cache, size_t size) {
    while (size > LEAST_TABLE && size + spill_size_for(size) > cache->most_size) size /= 2;
    cache->stored = 0;
    if (size == cache->size) return true;

    /* The spill area fills in order and seldom far. Keeping it out of the table's huge pages saves
     * up to a tenth of the time on a few megabytes of text. */
    uint8_t *spill = realloc(cache->spill, spill_size_for(size));
    if (!spill) return false;
    cache->spill = spill;
    bpe_slot *slots = bpe_table(size, 1, 0);
    if (!slots) return false;
    unsigned shift = 64 - bpe_highest_bit(size / (BPE_LINE_SLOTS * sizeof *slots));
    move_slots(cache, slots, shift);

    free(cache->slots);
    cache->slots = slots;
    cache->shift = shift;
    cache->size = size;
    cache->spill_size = spill_size_for(size);
    return true;
}

bool bpe_cache_grow(bpe_cache *cache) {
    size_t slot_count = cache->size / sizeof(bpe_slot);
    if (cache->size < CHEAP_TABLE)
        return cache->stored <= slot_count / 4 || resize_cache(cache, CHEAP_GROWTH * cache->size);
    size_t larger = LATER_GROWTH * BPE_MIN(cache->size, LARGEST_TABLE / LATER_GROWTH);
    return cache->stored <= slot_count || resize_cache(cache, larger);
}

bool bpe_cache_init(bpe_cache *cache, size_t most_size) {
    for (size_t size = 0; size <= BPE_SHORT; size++) {
        size_t head_size = BPE_MIN(size, 8);
        uint64_t head = bpe_below(8 * head_size);
        uint64_t tail = bpe_below(8 * (size - head_size)) << BPE_TAG_BITS;
        tail |= size << BPE_TAG_SIZE_SHIFT;
        cache->word_masks.heads[size] = head;
        cache->word_masks.tails[size] = tail;
        cache->fragment_masks.heads[size] = head;
        cache->fragment_masks.tails[size] = tail | BPE_FRAGMENT;
    }
    cache->most_size = most_size;
    return resize_cache(cache, FIRST_TABLE);
}

/* Writes a record and points the slot at it. False if the spill area could never hold it. */
static bool spill_word(bpe_cache *cache, bpe_slot *slot, bpe_slice word, const uint32_t *symbols,
                       size_t count) {
    size_t padded_word = (word.size + sizeof *symbols - 1) / sizeof *symbols * sizeof *symbols;
    size_t size = sizeof(spill_record) + count * sizeof *symbols + padded_word;
    if (size > cache->spill_size) return false;
    /* A full spill area starts over. Slots still point before its new start, and count as misses.
     */
    if (cache->spill_end - cache->spill_start + size > cache->spill_size)
        cache->spill_start = cache->spill_end;

    spill_record *record = (void *)(cache->spill + (cache->spill_end - cache->spill_start));
    record->size = (uint16_t)word.size;
    record->count = (uint16_t)count;
    memcpy(record->symbols, symbols, count * sizeof *symbols);
    memcpy(record->symbols + count, word.data, word.size);
    slot->spill_place = cache->spill_end;
    cache->spill_end += size;
    return true;
}

void bpe_cache_store(bpe_cache *cache, bpe_key key, const uint8_t *text, const uint32_t *symbols,
                     size_t count) {
    bpe_slot *slot = bpe_cache_line(cache->slots, cache->shift, key);
    slot += bpe_slot_state(slot, key) != BPE_PENDING;
    if (bpe_slot_state(slot, key) != BPE_PENDING) return;

    bpe_slice word = {text, bpe_key_size(key)};
    if (symbols && word.size <= BPE_SHORT && count >= 1 && count <= BPE_SLOT_SYMBOLS) {
        /* Filling every place takes no branch on the count. */
        for (size_t i = 0; i < BPE_SLOT_SYMBOLS; i++)
            slot->symbols[i] = symbols[BPE_MIN(i, count - 1)];
        slot->key.tail = key.tail | count;
    } else if (symbols && spill_word(cache, slot, word, symbols, count)) {
        slot->key.tail = key.tail | BPE_SPILLED;
    } else {
        slot->key = (bpe_key){0};
    }
    cache->stored++;
}

const uint32_t *bpe_cache_spilled(const bpe_cache *cache, uint64_t place, bpe_slice word,
                                  size_t *count) {
    if (place < cache->spill_start) return NULL;
    const spill_record *record = (const void *)(cache->spill + (place - cache->spill_start));
    if (record->size != word.size) return NULL;
    if (memcmp(record->symbols + record->count, word.data, word.size)) return NULL;
    *count = record->count;
    return record->symbols;
}
