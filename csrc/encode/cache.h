/* The cache's memory: a table of slots, two to a cache line, and a spill area behind it.
 *
 * A word of up to 15 bytes is its own key, and up to four symbols lie beside the key, so most words
 * are settled by one slot. Any other slot points into the spill area. A longer word's key is only a
 * hash, so its bytes are compared there. */
#ifndef BPE_CACHE_H
#define BPE_CACHE_H

#include "../base/base.h"

enum { BPE_SHORT = 15, BPE_SLOT_IDS = 4 };

/* The lowest byte of `tail` is size << 4 | BPE_FRAGMENT | state. A long word has size 0 there, its
 * real size above, and its hash in `head`. */
typedef struct {
    uint64_t head, tail;
} bpe_key;

/* A state from 1 to 4 is the number of symbols in the slot. A key has state 0. */
enum { BPE_PENDING = 5, BPE_SPILLED, BPE_STATES = 8 };
enum { BPE_FRAGMENT = 8 }; /* part of a word, so never taken for a token without merging */

typedef struct {
    bpe_key key;
    union {
        uint32_t ids[BPE_SLOT_IDS];
        uint64_t place; /* in the list of misses, or among all the bytes ever spilled */
    };
} bpe_slot;

/* By a word's size: the bytes that its key keeps, and its tag. */
typedef struct {
    uint64_t heads[BPE_SHORT + 1], tails[BPE_SHORT + 1];
} bpe_key_masks;

typedef struct {
    bpe_slot *slots;
    bpe_key_masks masks[2]; /* for words, and for fragments */
    unsigned shift;         /* from a hash to a line */
    size_t size, most_size, stored;
    uint8_t *spill;
    size_t spill_size;
    uint64_t spill_start, spill_end; /* the places that it holds now */
} bpe_cache;

/* The key's line. The slot that was used last is its first. Colliding words only take turns. */
BPE_INLINE bpe_slot *bpe_cache_line(bpe_slot *slots, unsigned shift, bpe_key key) {
    return slots + 2 * ((key.head + key.tail * BPE_ODD_2) * BPE_ODD_1 >> shift);
}

/* The slot's state if it has this key; else BPE_STATES or more, or 0. */
BPE_INLINE uint64_t bpe_slot_state(const bpe_slot *slot, bpe_key key) {
    return slot->key.head == key.head ? slot->key.tail ^ key.tail : 0;
}

BPE_INLINE size_t bpe_key_size(bpe_key key) {
    return (size_t)(key.tail & 0xf0 ? key.tail >> 4 & 15 : key.tail >> 8);
}

/* Starts from zeros. False if memory runs out. */
bool bpe_cache_init(bpe_cache *cache, size_t most_size);

/* Makes a larger table if the words stored show the need. */
bool bpe_cache_grow(bpe_cache *cache);

/* Fills the word's pending slot, if it still has one. With `ids` NULL, empties it. */
void bpe_cache_store(bpe_cache *cache, bpe_key key, const uint8_t *text, const uint32_t *ids,
                     size_t count);

/* The symbols that were spilled at `place`, or NULL if they are gone or are another word's. */
const uint32_t *bpe_cache_spilled(const bpe_cache *cache, uint64_t place, bpe_slice word,
                                  size_t *count);

#endif
