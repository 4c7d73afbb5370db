/* Fills the table of pairs, through which one engine serves merge lists, ranks and scores.
 * merge_list.c reads the pairs of the first, and last_merges.c finds those of the other two. */
#include "pairs.h"

enum { ENTRIES_PER_FILTER_BLOCK = 8 };

bool bpe_allocate_pairs(bpe_model *m, size_t count, size_t no_merge) {
    bpe_pairs *pairs = &m->pairs;
    pairs->seed = m->seed;
    pairs->no_merge = (uint32_t)no_merge;

    size_t unreached_tokens = m->whole_words ? m->vocab_size / 8 : 0; /* a generous guess */
    size_t blocks = 1;
    while (blocks < (count + unreached_tokens) / ENTRIES_PER_FILTER_BLOCK) blocks *= 2;
    pairs->filter_mask = blocks - 1;
    pairs->filter = bpe_table(blocks, sizeof *pairs->filter, 0);

    pairs->bucket_count = count * 8 / 5 / BPE_BUCKET_SLOTS + 1; /* five eighths full */
    pairs->slots = bpe_table(BPE_BUCKET_SLOTS * pairs->bucket_count, sizeof *pairs->slots, 0xff);

    size_t byte_pairs = (m->byte_mode ? 256 : 128) * 256;
    pairs->of_bytes = malloc(byte_pairs * sizeof *pairs->of_bytes);
    if (!pairs->filter || !pairs->slots || !pairs->of_bytes) return false;
    for (size_t i = 0; i < byte_pairs; i++) pairs->of_bytes[i] = (uint32_t)no_merge;
    return true;
}

static void insert_pair(bpe_pairs *pairs, uint64_t entry) {
    uint64_t key = entry & BPE_KEY_MASK;
    uint64_t hash = bpe_pair_hash(pairs, key);
    bpe_filter_add(pairs, hash);
    uint64_t *slot = bpe_home_bucket(pairs, hash);
    while (*slot != BPE_EMPTY_SLOT && (*slot & BPE_KEY_MASK) != key) {
        slot++;
        if (slot == bpe_slots_end(pairs)) slot = pairs->slots;
    }
    *slot = BPE_MIN(*slot, entry); /* a pair that is listed twice keeps its first merge */
}

void bpe_flush_pairs(bpe_model *m, bpe_new_pairs *queue) {
    bpe_pairs *pairs = &m->pairs;
    for (size_t i = 0; i < queue->count; i++)
        BPE_PREFETCH(bpe_home_bucket(pairs, bpe_pair_hash(pairs, queue->slots[i] & BPE_KEY_MASK)));
    for (size_t i = 0; i < queue->count; i++) insert_pair(pairs, queue->slots[i]);
    pairs->count += queue->count;
    queue->count = 0;
}

void bpe_queue_pair(bpe_model *m, bpe_new_pairs *queue, uint64_t key, uint32_t merge,
                    bpe_slice text) {
    if (text.size == 2 && (m->byte_mode || text.data[0] < 0x80)) {
        uint32_t *known = &m->pairs.of_bytes[text.data[0] * 256 + text.data[1]];
        *known = BPE_MIN(*known, merge);
    }
    queue->slots[queue->count++] = key | merge;
    if (queue->count == BPE_NEW_PAIRS) bpe_flush_pairs(m, queue);
}
