/* The cache remembers the symbols that words have merged into. It is a table of slots, two to a
 * *line* of the processor's cache, and a *spill area*.
 *
 * A short word is its own key, and up to four symbols lie beside the key, so one slot settles most
 * words. A word that is longer, or has more symbols, is *spilled*: its slot points to a record in
 * the spill area. A long word's key is only a hash, so its bytes are compared in that record. */
#ifndef BPE_CACHE_H
#define BPE_CACHE_H

#include "../base/base.h"

enum {
    BPE_SHORT = 15,            /* the most bytes in a short word */
    BPE_LONGEST_CACHED = 1024, /* the most bytes in any word of the cache */
    BPE_SLOT_SYMBOLS = 4,
    BPE_LINE_SLOTS = 2
};

/* The lowest byte of `tail` is the key's tag.
 *
 *               head          tail, above the tag   tag: bits 7 to 4   bit 3          bits 2 to 0
 *   short word  bytes 0 to 7  bytes 8 to 14         its size           BPE_FRAGMENT   state
 *   long word   a hash        its size              0                  BPE_FRAGMENT   state
 *
 * Bytes past a word's end are 0. So is the state, except in a slot. An empty slot is all 0. */
typedef struct {
    uint64_t head, tail;
} bpe_key;

enum { BPE_TAG_BITS = 8, BPE_TAG_SIZE_SHIFT = 4 };

/* Part of a word. It is never taken for a token without merging, so its symbols can differ from
 * those of a whole word with the same bytes. */
enum { BPE_FRAGMENT = 8 };

/* A state from 1 to BPE_SLOT_SYMBOLS is the number of symbols in the slot. */
enum {
    BPE_PENDING = BPE_SLOT_SYMBOLS + 1, /* the word has missed, and is about to be merged */
    BPE_SPILLED,
    BPE_STATE_MASK = 7
};

typedef struct {
    bpe_key key;
    union {
        uint32_t symbols[BPE_SLOT_SYMBOLS];
        uint64_t lane_word;   /* if pending: its number among the words that wait for a lane */
        uint64_t spill_place; /* if spilled: of its record, counting every byte ever spilled */
    };
} bpe_slot;
_Static_assert(BPE_LINE_SLOTS * sizeof(bpe_slot) == 64, "two slots fill a line");

/* By a short word's size: masks for the bytes that its key keeps. The tail's also holds the tag. */
typedef struct {
    uint64_t heads[BPE_SHORT + 1], tails[BPE_SHORT + 1];
} bpe_key_masks;

typedef struct {
    bpe_slot *slots;
    unsigned shift;   /* from a hash to the number of a line */
    size_t size;      /* of the slots, in bytes */
    size_t most_size; /* of the slots and the spill area together */
    size_t stored;    /* words, since it last grew */
    uint8_t *spill;
    size_t spill_size;
    uint64_t spill_start, spill_end; /* the places that the spill area holds now */
    bpe_key_masks word_masks, fragment_masks;
} bpe_cache;

/* ---- Keys ---- */

/* Reads BPE_SHORT bytes at `word`, whatever its size, and so needs no branch. */
BPE_INLINE bpe_key bpe_short_key(const bpe_key_masks *masks, const uint8_t *word, size_t size) {
    uint64_t room_for_tag = bpe_below(BPE_TAG_BITS); /* over byte 7, which the head has already */
    return (bpe_key){bpe_load64(word) & masks->heads[size],
                     (bpe_load64(word + 7) | room_for_tag) & masks->tails[size]};
}

BPE_INLINE bpe_key bpe_long_key(uint64_t seed, bpe_slice word, bool fragment) {
    return (bpe_key){bpe_hash(seed, word.data, word.size),
                     (uint64_t)word.size << BPE_TAG_BITS | (fragment ? BPE_FRAGMENT : 0u)};
}

/* The size of the key's word. */
BPE_INLINE size_t bpe_key_size(bpe_key key) {
    size_t short_size = (uint8_t)key.tail >> BPE_TAG_SIZE_SHIFT;
    return short_size ? short_size : (size_t)(key.tail >> BPE_TAG_BITS);
}

/* Writes a short word out of its key. */
BPE_INLINE void bpe_key_text(bpe_key key, uint8_t out[BPE_SHORT + 1]) {
    bpe_store64(out, key.head);
    bpe_store64(out + 8, key.tail >> BPE_TAG_BITS);
}

/* ---- Slots ---- */

/* The two slots where a key can be. The one that was used last comes first. Three words that hash
 * to one line evict each other, which costs time but never gives a wrong id. */
BPE_INLINE bpe_slot *bpe_cache_line(bpe_slot *slots, unsigned shift, bpe_key key) {
    uint64_t hash = (key.head + key.tail) * BPE_ODD_1;
    return slots + BPE_LINE_SLOTS * (hash >> shift);
}

/* The slot's state if it has this key, and otherwise 0. */
BPE_INLINE unsigned bpe_slot_state(const bpe_slot *slot, bpe_key key) {
    uint64_t difference = slot->key.tail ^ key.tail;
    return slot->key.head == key.head && difference <= BPE_STATE_MASK ? (unsigned)difference : 0;
}

/* ---- cache.c ---- */

/* `cache` starts from {0}. False if memory runs out, and it still has to be released. */
bool bpe_cache_init(bpe_cache *cache, size_t most_size);

static inline void bpe_cache_release(bpe_cache *cache) {
    free(cache->slots);
    free(cache->spill);
}

/* Moves to a larger table if the words stored show the need. False if memory runs out. */
bool bpe_cache_grow(bpe_cache *cache);

/* Fills the word's pending slot, unless that has been evicted. With `symbols` NULL, empties it. */
void bpe_cache_store(bpe_cache *cache, bpe_key key, const uint8_t *text, const uint32_t *symbols,
                     size_t count);

/* The symbols that were spilled at `place`, or NULL if they are gone or are another word's. */
const uint32_t *bpe_cache_spilled(const bpe_cache *cache, uint64_t place, bpe_slice word,
                                  size_t *count);

#endif
