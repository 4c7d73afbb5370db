/* Stores words in the cache, and grows it. lookup.c is what reads it. */
#include "cache.h"

enum { LEAST_SIZE = 128, FIRST_SIZE = 1 << 14, CHEAP_SIZE = 1 << 22, MOST_SPILLED = 1 << 10 };

typedef struct {
    uint16_t size, count;
    uint32_t ids[]; /* and then the word */
} spilled_word;

/* It starts small, since touching fresh memory costs as much as a short job. */
bool bpe_cache_grow(bpe_cache *c) {
    size_t size = c->size ? 4 * c->size : FIRST_SIZE, old_count = c->size / sizeof(bpe_slot);
    /* A word that is pushed out must be merged again, which costs more than a small table. */
    if (c->size && c->stored <= (size <= CHEAP_SIZE ? old_count / 4 : old_count)) return true;
    while (size > LEAST_SIZE && size + size / 2 > c->most_size) size /= 2;
    c->stored = 0;
    if (size == c->size) return true;
    bpe_slot *slots = bpe_aligned(size + size / 2);
    if (!slots) return false;
    memset(slots, 0, size);
    c->shift = 64 - bpe_highest_bit(size / (2 * sizeof *slots));
    for (size_t i = 0; i < old_count; i++) { /* lines only divide, so each still has room */
        bpe_key key = {c->slots[i].key.head, c->slots[i].key.tail / BPE_STATES * BPE_STATES};
        bpe_slot *line = bpe_cache_line(slots, c->shift, key);
        if (key.tail) line[line->key.tail != 0] = c->slots[i];
    }
    uint8_t *spill = (uint8_t *)slots + size;
    if (c->size) memcpy(spill, c->spill, (size_t)(c->spill_end - c->spill_start));
    free(c->slots);
    c->slots = slots, c->size = size, c->spill = spill, c->spill_size = size / 2;
    return true;
}

bool bpe_cache_init(bpe_cache *c, size_t most_size) {
    for (size_t size = 0; size <= BPE_SHORT; size++) {
        uint64_t head = bpe_below(8 * size), tail = size > 8 ? bpe_below(8 * (size - 8)) << 8 : 0;
        c->masks[0].heads[size] = c->masks[1].heads[size] = head;
        c->masks[0].tails[size] = tail | size << 4;
        c->masks[1].tails[size] = tail | size << 4 | BPE_FRAGMENT;
    }
    c->most_size = most_size;
    return bpe_cache_grow(c);
}

/* A full spill area starts over, which outdates every place in it. */
static bool spill(bpe_cache *c, bpe_slot *slot, bpe_slice word, const uint32_t *ids, size_t count) {
    size_t size = (sizeof(spilled_word) + count * sizeof *ids + word.size + 3) / 4 * 4;
    if (word.size > MOST_SPILLED || size > c->spill_size) return false;
    if (c->spill_end - c->spill_start > c->spill_size - size) c->spill_start = c->spill_end;
    spilled_word *record = (void *)(c->spill + (c->spill_end - c->spill_start));
    record->size = (uint16_t)word.size, record->count = (uint16_t)count;
    memcpy(record->ids, ids, count * sizeof *ids);
    memcpy(record->ids + count, word.data, word.size);
    slot->place = c->spill_end;
    c->spill_end += size;
    return true;
}

void bpe_cache_store(bpe_cache *c, bpe_key key, const uint8_t *text, const uint32_t *ids,
                     size_t count) {
    bpe_slot *slot = bpe_cache_line(c->slots, c->shift, key);
    if (bpe_slot_state(slot, key) != BPE_PENDING && bpe_slot_state(++slot, key) != BPE_PENDING)
        return;
    size_t size = bpe_key_size(key);
    if (ids && size <= BPE_SHORT && count - 1 < BPE_SLOT_IDS) {
        for (size_t i = 0; i < BPE_SLOT_IDS; i++) slot->ids[i] = ids[i < count ? i : 0];
        slot->key.tail = key.tail | count;
    } else if (ids && spill(c, slot, (bpe_slice){text, size}, ids, count)) {
        slot->key.tail = key.tail | BPE_SPILLED;
    } else {
        slot->key = (bpe_key){0};
    }
    c->stored++;
}

const uint32_t *bpe_cache_spilled(const bpe_cache *c, uint64_t place, bpe_slice word,
                                  size_t *count) {
    if (place < c->spill_start) return NULL;
    const spilled_word *record = (const void *)(c->spill + (place - c->spill_start));
    *count = record->count;
    return record->size == word.size && !memcmp(record->ids + *count, word.data, word.size)
               ? record->ids
               : NULL;
}
