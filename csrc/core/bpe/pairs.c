/* Fills the table of pairs, through which one engine serves merge lists, ranks and scores.
 * merge_list.c reads the pairs of the first, and last_merges.c finds those of the other two. */
#include "pairs.h"

enum { EMPTY_END = 2 }; /* slots, where every search stops */
enum { SLOTS_PER_PAIR = 2 };

bool bpe_allocate_pairs(bpe_model *m, size_t count, size_t no_merge) {
    bpe_pairs *pairs = &m->pairs;
    pairs->seed = m->seed >> BPE_MERGE_BITS;
    pairs->no_merge = (uint32_t)no_merge;

    size_t bits = 64; /* one for each token, of which few are unreached */
    while (bits < m->vocab_size) bits *= 2;
    pairs->filter_shift = 64 - bpe_highest_bit(bits);
    pairs->filter = bpe_model_zeros(m, bits / 8);
    pairs->is_unreached = bpe_model_zeros(m, m->whole_words ? m->vocab_size : 0);

    /* The last homes' pairs may be pushed past them. There is room for all to be, but it is touched
     * only as it is needed. */
    pairs->home_count = SLOTS_PER_PAIR * count + 1;
    pairs->slot_count = pairs->home_count + EMPTY_END;
    pairs->slots = bpe_model_memory(m, (pairs->slot_count + count) * sizeof *pairs->slots);

    size_t byte_pairs = (m->byte_mode ? 256 : 128) * BPE_BYTE_PAIR_ROW;
    pairs->of_bytes = bpe_model_memory(m, byte_pairs * sizeof *pairs->of_bytes);
    if (!pairs->filter || !pairs->is_unreached || !pairs->slots || !pairs->of_bytes) return false;
    memset(pairs->slots, 0xff, pairs->slot_count * sizeof *pairs->slots);
    for (size_t i = 0; i < byte_pairs; i++) pairs->of_bytes[i] = (uint32_t)no_merge;
    return true;
}

static void insert_pair(bpe_pairs *pairs, uint64_t entry) {
    uint64_t hash = entry & BPE_HASH_MASK;
    uint64_t *slot = bpe_find_slot(pairs, hash);
    if (*slot - hash < pairs->no_merge) return; /* a pair listed twice keeps its first merge */
    for (; entry != BPE_EMPTY_SLOT; slot++) {
        uint64_t displaced = *slot;
        *slot = entry;
        entry = displaced;
    }
    if (slot > pairs->slots + pairs->slot_count - EMPTY_END)
        pairs->slots[pairs->slot_count++] = BPE_EMPTY_SLOT;
}

void bpe_flush_pairs(bpe_model *m, bpe_new_pairs *queue) {
    bpe_pairs *pairs = &m->pairs;
    for (size_t i = 0; i < queue->count; i++) BPE_PREFETCH(bpe_home_slot(pairs, queue->slots[i]));
    for (size_t i = 0; i < queue->count; i++) insert_pair(pairs, queue->slots[i]);
    pairs->count += queue->count;
    queue->count = 0;
}

void bpe_queue_pair(bpe_model *m, bpe_new_pairs *queue, uint64_t hash, uint32_t merge,
                    bpe_slice text) {
    if (text.size == 2 && (m->byte_mode || text.data[0] < 0x80)) {
        uint32_t *known = bpe_merge_of_bytes(&m->pairs, text.data);
        *known = BPE_MIN(*known, merge);
    }
    queue->slots[queue->count++] = hash | merge;
    if (queue->count == BPE_NEW_PAIRS) bpe_flush_pairs(m, queue);
}
