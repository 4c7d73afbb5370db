/* Looks up pairs of symbols in the model's table of pairs, which tells whether they merge.
 *
 * The table gives a pair's *merge*. That is the id that it makes or, in a merge list whose ids do
 * not rise, its place in the list. A merge has a priority, of which the lowest goes first, and a
 * result.
 *
 * Most look-ups are for pairs that do not merge, and those are the most varied. A small Bloom
 * filter answers them, so that only the pairs that do merge compete for the processor's cache. */
#ifndef BPE_PAIRS_H
#define BPE_PAIRS_H

#include "../model/file.h"
#include "../model/model.h"

/* A slot holds, from its highest bits down, the left symbol, the right symbol and their merge.
 * A pair's *key* is the same with a merge of 0. A bucket is filled from its first slot on. */
enum { BPE_MERGE_BITS = 22, BPE_BUCKET_SLOTS = 4 };
#define BPE_KEY_MASK (UINT64_MAX << BPE_MERGE_BITS)
#define BPE_EMPTY_SLOT UINT64_MAX
_Static_assert(2 * BPE_SYMBOL_BITS + BPE_MERGE_BITS == 64, "a slot is 64 bits");
_Static_assert(BPE_MAX_MERGES < 1 << BPE_MERGE_BITS, "a slot has room for any merge");

BPE_INLINE uint64_t bpe_pair_key(uint32_t left, uint32_t right) {
    return ((uint64_t)left << BPE_SYMBOL_BITS | right) << BPE_MERGE_BITS;
}

BPE_INLINE uint64_t bpe_pair_hash(const bpe_pairs *pairs, uint64_t key) {
    return bpe_mix(key ^ pairs->seed, BPE_ODD_1);
}

/* ---- The filter. The lowest 12 bits of a hash pick two bits of a block; the next, the block. */

BPE_INLINE uint64_t *bpe_filter_block(const bpe_pairs *pairs, uint64_t hash) {
    return &pairs->filter[(hash >> 12) & pairs->filter_mask];
}

BPE_INLINE void bpe_filter_add(bpe_pairs *pairs, uint64_t hash) {
    *bpe_filter_block(pairs, hash) |= (1ull << (hash % 64)) | (1ull << (hash / 64 % 64));
}

BPE_INLINE bool bpe_filter_has(const bpe_pairs *pairs, uint64_t hash) {
    uint64_t block = *bpe_filter_block(pairs, hash);
    return (block >> (hash % 64)) & (block >> (hash / 64 % 64)) & 1;
}

/* ---- The table ---- */

BPE_INLINE uint64_t *bpe_home_bucket(const bpe_pairs *pairs, uint64_t hash) {
    return pairs->slots + BPE_BUCKET_SLOTS * bpe_scale(hash, pairs->bucket_count);
}

BPE_INLINE const uint64_t *bpe_slots_end(const bpe_pairs *pairs) {
    return pairs->slots + BPE_BUCKET_SLOTS * pairs->bucket_count;
}

/* The merge of a key, or `no_merge`, searching from its home bucket on. */
BPE_INLINE uint32_t bpe_probe(const bpe_pairs *pairs, const uint64_t *bucket, uint64_t key) {
    _Static_assert(BPE_BUCKET_SLOTS == 4, "the slots are compared one by one below");
    for (;;) {
        /* XOR leaves just the merge in a slot that holds the key, and a larger number in others. */
        uint64_t first_two = BPE_MIN(bucket[0] ^ key, bucket[1] ^ key);
        uint64_t last_two = BPE_MIN(bucket[2] ^ key, bucket[3] ^ key);
        uint64_t least = BPE_MIN(first_two, last_two);
        /* The search ends if the key is here or the last slot is empty. Each leaves no key bits in
         * its number, so one branch tests both, and it is nearly always guessed right. */
        uint64_t last_slot = bucket[3] ^ BPE_EMPTY_SLOT;
        if (!BPE_RARELY(BPE_MIN(least, last_slot) >> BPE_MERGE_BITS))
            return (uint32_t)BPE_MIN(least, pairs->no_merge);
        bucket += BPE_BUCKET_SLOTS;
        if (bucket == bpe_slots_end(pairs)) bucket = pairs->slots;
    }
}

BPE_INLINE uint32_t bpe_merge_of(const bpe_pairs *pairs, uint32_t left, uint32_t right) {
    uint64_t key = bpe_pair_key(left, right);
    uint64_t hash = bpe_pair_hash(pairs, key);
    if (!bpe_filter_has(pairs, hash)) return pairs->no_merge;
    return bpe_probe(pairs, bpe_home_bucket(pairs, hash), key);
}

BPE_INLINE uint32_t bpe_priority(const bpe_pairs *pairs, uint32_t merge) {
    return pairs->priorities ? pairs->priorities[merge] : merge;
}

BPE_INLINE uint32_t bpe_result(const bpe_pairs *pairs, uint32_t merge) {
    return pairs->results ? pairs->results[merge] : merge;
}

/* The token that a word is taken for without merging, or BPE_NO_SYMBOL. Only the tokens that
 * merging does not reach need this, and the filter holds the hashes of their texts too. */
static inline uint32_t bpe_whole_word(const bpe_model *m, const uint8_t *text, size_t size) {
    if (!m->whole_words || size > m->longest) return BPE_NO_SYMBOL;
    if (!bpe_filter_has(&m->pairs, bpe_hash(m->seed, text, size))) return BPE_NO_SYMBOL;
    return bpe_find(m, text, size, BPE_KIND(BPE_NORMAL));
}

/* ---- Filling the table: pairs.c ---- */

/* Makes an empty table for `count` pairs, whose merges are below `no_merge`. */
bool bpe_allocate_pairs(bpe_model *m, size_t count, size_t no_merge);

/* Pairs on their way into the table. They go in together, so that their buckets are fetched from
 * memory at the same time. Start from {0}, and flush after the last. */
enum { BPE_NEW_PAIRS = 64 };
typedef struct {
    uint64_t slots[BPE_NEW_PAIRS];
    size_t count;
} bpe_new_pairs;

/* `text` is that of the token that the pair makes. */
void bpe_queue_pair(bpe_model *m, bpe_new_pairs *queue, uint64_t key, uint32_t merge,
                    bpe_slice text);
void bpe_flush_pairs(bpe_model *m, bpe_new_pairs *queue);

/* ---- Finding the pairs: merge_list.c, last_merges.c ---- */

bool bpe_read_merge_list(bpe_model *m, bpe_slice list, bpe_error *error);

/* Builds the table of a model of any kind, once its vocabulary is loaded. */
bool bpe_load_pairs(bpe_model *m, const bpe_file *file, bpe_error *error);

#endif
