/* The table of pairs that merge. A *merge* is the id it makes, or its place in a merge list whose
 * ids do not rise.
 *
 * Most look-ups are for pairs that do not merge, and those are the most varied, so a small Bloom
 * filter answers them and only the common merges compete for the processor's cache. */
#ifndef BPE_PAIRS_H
#define BPE_PAIRS_H

#include "../base/base.h"

enum { BPE_SYMBOL_BITS = 21, BPE_NO_SYMBOL = (1 << BPE_SYMBOL_BITS) - 1, BPE_MERGE_BITS = 22 };
#define BPE_KEY_BITS (UINT64_MAX << BPE_MERGE_BITS)

typedef struct {
    uint64_t *slots; /* left symbol, right symbol, merge; in buckets of four */
    uint64_t *filter, seed;
    size_t bucket_count, filter_mask, count;
    uint32_t *priorities, *results; /* by merge; NULL where that is the merge itself */
    uint32_t *of_bytes;             /* the merge of each two bytes; in codepoint mode, of ASCII */
    uint32_t no_merge;              /* one past the last merge, and after it in priority */
} bpe_pairs;

BPE_INLINE uint64_t bpe_pair_key(uint32_t left, uint32_t right) {
    return ((uint64_t)left << BPE_SYMBOL_BITS | right) << BPE_MERGE_BITS;
}

BPE_INLINE uint64_t bpe_pair_hash(const bpe_pairs *p, uint64_t key) {
    return bpe_mix(key ^ p->seed, BPE_ODD_1);
}

BPE_INLINE uint64_t *bpe_filter_word(const bpe_pairs *p, uint64_t hash) {
    return &p->filter[hash >> 12 & p->filter_mask];
}

BPE_INLINE uint64_t bpe_filter_bits(uint64_t hash) {
    return 1ull << hash % 64 | 1ull << hash / 64 % 64;
}

BPE_INLINE bool bpe_filter_has(const bpe_pairs *p, uint64_t hash) {
    uint64_t word = *bpe_filter_word(p, hash);
    return word >> hash % 64 & word >> hash / 64 % 64 & 1;
}

BPE_INLINE uint64_t *bpe_home_bucket(const bpe_pairs *p, uint64_t hash) {
    return p->slots + 4 * bpe_scale(hash, p->bucket_count);
}

/* The merge of a pair, or `no_merge`. XOR leaves just the merge in the slot that holds the key, and
 * more in any other, so the least of the four is the answer. */
BPE_INLINE uint32_t bpe_probe(const bpe_pairs *p, const uint64_t *bucket, uint64_t key) {
    for (;;) {
        uint64_t a = BPE_MIN(bucket[0] ^ key, bucket[1] ^ key);
        uint64_t b = BPE_MIN(bucket[2] ^ key, bucket[3] ^ key), least = BPE_MIN(a, b);
        /* One branch, taken only for a full bucket that lacks the key. */
        if (!BPE_RARELY(BPE_MIN(least, ~bucket[3]) >> BPE_MERGE_BITS))
            return (uint32_t)BPE_MIN(least, p->no_merge);
        if ((bucket += 4) == p->slots + 4 * p->bucket_count) bucket = p->slots;
    }
}

BPE_INLINE uint32_t bpe_merge_of(const bpe_pairs *p, uint32_t left, uint32_t right) {
    uint64_t key = bpe_pair_key(left, right), hash = bpe_pair_hash(p, key);
    return bpe_filter_has(p, hash) ? bpe_probe(p, bpe_home_bucket(p, hash), key) : p->no_merge;
}

BPE_INLINE uint32_t bpe_priority(const bpe_pairs *p, uint32_t merge) {
    return p->priorities ? p->priorities[merge] : merge;
}

BPE_INLINE uint32_t bpe_result(const bpe_pairs *p, uint32_t merge) {
    return p->results ? p->results[merge] : merge;
}

#endif
