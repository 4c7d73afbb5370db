/* Looks up pairs of symbols in the model's table of pairs, which tells whether they merge.
 *
 * The table gives a pair's *merge*. That is the id that it makes or, in a merge list whose ids do
 * not rise, its place in the list. A merge has a priority, of which the lowest goes first, and a
 * result.
 *
 * The table is half empty and sorted by hash. So a search ends within a few slots whether or not
 * the pair is there, and needs no branch that depends on the answer. */
#ifndef BPE_PAIRS_H
#define BPE_PAIRS_H

#include "../model/file.h"
#include "../model/model.h"

/* A slot holds a pair's hash, and in its lowest bits the pair's merge. */
enum { BPE_MERGE_BITS = 22 };
#define BPE_HASH_MASK (UINT64_MAX << BPE_MERGE_BITS)
#define BPE_EMPTY_SLOT UINT64_MAX
_Static_assert(2 * BPE_SYMBOL_BITS + BPE_MERGE_BITS == 64, "a slot is 64 bits");
_Static_assert(BPE_MAX_MERGES < 1 << BPE_MERGE_BITS, "a slot has room for any merge");

BPE_INLINE uint64_t bpe_pair_key(uint32_t left, uint32_t right) {
    return (uint64_t)left << BPE_SYMBOL_BITS | right;
}

/* The hash is 0 in the bits of the merge. It can be undone, so no two pairs have the same. */
#define BPE_PAIR_FACTOR (BPE_ODD_1 >> BPE_MERGE_BITS | 1)
#define BPE_PAIR_INVERSE 0x17a6944cb92c1f55ull
_Static_assert((BPE_PAIR_FACTOR * BPE_PAIR_INVERSE) == 1, "one multiplier undoes the other");

BPE_INLINE uint64_t bpe_pair_hash(const bpe_pairs *pairs, uint32_t left, uint32_t right) {
    return (bpe_pair_key(left, right) ^ pairs->seed) * (BPE_PAIR_FACTOR << BPE_MERGE_BITS);
}

BPE_INLINE uint64_t bpe_key_of_slot(const bpe_pairs *pairs, uint64_t slot) {
    return ((slot & BPE_HASH_MASK) * BPE_PAIR_INVERSE >> BPE_MERGE_BITS) ^ pairs->seed;
}

/* The first slot where a pair can be. A greater hash never has an earlier one. */
BPE_INLINE uint64_t *bpe_home_slot(const bpe_pairs *pairs, uint64_t hash) {
    return pairs->slots + bpe_scale(hash, pairs->home_count);
}

/* The first slot from a hash's home on that is not less than the hash. */
BPE_INLINE uint64_t *bpe_find_slot(const bpe_pairs *pairs, uint64_t hash) {
    uint64_t *slot = bpe_home_slot(pairs, hash);
    /* It is nearly always one of the first four, which a binary search tells with no branch. */
    slot += 2 * (size_t)(slot[1] < hash);
    slot += slot[0] < hash;
    while (BPE_RARELY(*slot < hash)) slot++;
    return slot;
}

/* The merge of the pair with this hash, or `no_merge`. */
BPE_INLINE uint32_t bpe_probe(const bpe_pairs *pairs, uint64_t hash) {
    /* This leaves just the merge of a slot that has the pair, and a larger number of any other. */
    uint64_t merge = *bpe_find_slot(pairs, hash) - hash, none = pairs->no_merge;
    return (uint32_t)BPE_MIN(merge, none);
}

BPE_INLINE uint32_t bpe_merge_of(const bpe_pairs *pairs, uint32_t left, uint32_t right) {
    return bpe_probe(pairs, bpe_pair_hash(pairs, left, right));
}

/* Rows of a round size would all compete for the same few places in the processor's cache. */
enum { BPE_BYTE_PAIR_ROW = 256 + 48 };

BPE_INLINE uint32_t *bpe_merge_of_bytes(const bpe_pairs *pairs, const uint8_t two[2]) {
    return &pairs->of_bytes[(size_t)two[0] * BPE_BYTE_PAIR_ROW + two[1]];
}

BPE_INLINE uint32_t bpe_priority(const bpe_pairs *pairs, uint32_t merge) {
    return pairs->priorities ? pairs->priorities[merge] : merge;
}

BPE_INLINE uint32_t bpe_result(const bpe_pairs *pairs, uint32_t merge) {
    return pairs->results ? pairs->results[merge] : merge;
}

/* The filter is a set of bits, and this is the one for a token's text. */
static inline uint64_t bpe_filter_bit(const bpe_model *m, const uint8_t *text, size_t size) {
    return bpe_hash(m->seed, text, size) >> m->pairs.filter_shift;
}

/* The token that a word is taken for without merging, or BPE_NO_SYMBOL. Only the tokens that
 * merging does not reach need this, and the filter rules out nearly every other word. */
static inline uint32_t bpe_whole_word(const bpe_model *m, const uint8_t *text, size_t size) {
    if (!m->whole_words || size > m->longest) return BPE_NO_SYMBOL;
    uint64_t bit = bpe_filter_bit(m, text, size);
    if (!(m->pairs.filter[bit / 64] >> bit % 64 & 1)) return BPE_NO_SYMBOL;
    /* Another token may pass the filter. Merging gives that one too, unless the file lists wrong
     * last merges, and even then the ids must not depend on the hash. */
    uint32_t id = bpe_find(m, text, size, BPE_KIND(BPE_NORMAL));
    return id != BPE_NO_SYMBOL && m->pairs.is_unreached[id] ? id : BPE_NO_SYMBOL;
}

/* ---- Filling the table: pairs.c ---- */

/* Makes an empty table for `count` pairs, whose merges are below `no_merge`. */
bool bpe_allocate_pairs(bpe_model *m, size_t count, size_t no_merge);

/* Pairs on their way into the table. They go in together, so that their slots are fetched from
 * memory at the same time. Start from {0}, and flush after the last. */
enum { BPE_NEW_PAIRS = 64 };
typedef struct {
    uint64_t slots[BPE_NEW_PAIRS];
    size_t count;
} bpe_new_pairs;

/* `text` is that of the token that the pair makes. */
void bpe_queue_pair(bpe_model *m, bpe_new_pairs *queue, uint64_t hash, uint32_t merge,
                    bpe_slice text);
void bpe_flush_pairs(bpe_model *m, bpe_new_pairs *queue);

/* ---- Finding the pairs: merge_list.c, last_merges.c ---- */

bool bpe_read_merge_list(bpe_model *m, bpe_slice list, bpe_error *error);

/* Builds the table of a model of any kind, once its vocabulary is loaded. */
bool bpe_load_pairs(bpe_model *m, const bpe_file *file, bpe_error *error);

#endif
