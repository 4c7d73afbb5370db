/* Builds the table of pairs, so that one engine serves merge lists, ranks and scores. A merge list
 * names its pairs, and last_merges.c finds those of the other two. */
#include "../encode/encoder.h"

#define MOST_WORK (1ull << 31) /* bytes that a merge list may spell */

bool bpe_allocate_pairs(bpe_model *m, size_t count, size_t no_merge) {
    bpe_pairs *p = &m->pairs;
    size_t words = 1;
    while (words < (count + (m->whole_words ? m->vocab_size / 8 : 0)) / 8) words *= 2;
    p->seed = m->seed;
    p->no_merge = (uint32_t)no_merge;
    p->filter_mask = words - 1;
    p->bucket_count = count * 2 / 5 + 1; /* five eighths full */
    p->filter = bpe_table(words, sizeof *p->filter, 0);
    p->slots = bpe_table(4 * p->bucket_count, sizeof *p->slots, 0xff);
    size_t two_bytes = m->byte_mode ? 0x10000 : 0x8000;
    if (!(p->of_bytes = malloc(two_bytes * sizeof *p->of_bytes))) return false;
    for (size_t i = 0; i < two_bytes; i++) p->of_bytes[i] = p->no_merge;
    return p->filter && p->slots;
}

void bpe_add_pairs(bpe_model *m, const uint64_t *pairs, size_t count) {
    bpe_pairs *p = &m->pairs;
    for (size_t i = 0; i < count; i++)
        BPE_PREFETCH(bpe_home_bucket(p, bpe_pair_hash(p, pairs[i] & BPE_KEY_BITS)));
    for (size_t i = 0; i < count; i++) {
        uint64_t hash = bpe_pair_hash(p, pairs[i] & BPE_KEY_BITS), *slot = bpe_home_bucket(p, hash);
        *bpe_filter_word(p, hash) |= bpe_filter_bits(hash);
        while (*slot != UINT64_MAX && (*slot ^ pairs[i]) & BPE_KEY_BITS)
            if (++slot == p->slots + 4 * p->bucket_count) slot = p->slots;
        *slot = BPE_MIN(*slot, pairs[i]); /* a pair listed twice keeps its first place */
    }
    p->count += count;
}

void bpe_note_two_bytes(bpe_model *m, bpe_slice text, uint32_t merge) {
    if (text.size != 2 || (!m->byte_mode && text.data[0] >= 0x80)) return;
    uint32_t *entry = &m->pairs.of_bytes[text.data[0] << 8 | text.data[1]];
    *entry = BPE_MIN(*entry, merge);
}

static bool too_many_merges(bpe_error *error) {
    return bpe_fail(error, BPE_ERROR_LIMIT,
                    "the model is past the limit on merges: too many, or of very long tokens", -1);
}

static bool read_merge(bpe_model *m, const uint8_t *pair, uint8_t *joined, uint32_t *result,
                       bpe_error *error) {
    uint32_t left = bpe_load32(pair), right = bpe_load32(pair + 4);
    if (!bpe_is_normal(m, left) || !bpe_is_normal(m, right))
        return bpe_fail(error, BPE_ERROR_MODEL, "a merge names an id that is no ordinary token",
                        bpe_is_normal(m, left) ? right : left);
    bpe_slice a = bpe_token_text(m, left), b = bpe_token_text(m, right);
    memcpy(joined, a.data, a.size);
    memcpy(joined + a.size, b.data, b.size);
    *result = bpe_find(m, joined, a.size + b.size, BPE_KIND(BPE_NORMAL));
    return *result != BPE_NO_SYMBOL ||
           bpe_fail(error, BPE_ERROR_MODEL, "a merge makes a token that is unknown", left);
}

static bool find_results(bpe_model *m, bpe_slice list, bpe_error *error) {
    uint32_t *results = m->pairs.results = calloc(list.size / 8 + 1, sizeof *results);
    uint8_t *joined = malloc(2 * m->longest + 1);
    bool ok = (results && joined) || bpe_fail_memory(error);
    for (uint64_t i = 0, work = 0; ok && i < list.size / 8; i++)
        ok = read_merge(m, list.data + 8 * i, joined, &results[i], error) &&
             ((work += bpe_token_text(m, results[i]).size) <= MOST_WORK || too_many_merges(error));
    free(joined);
    return ok;
}

bool bpe_read_merge_list(bpe_model *m, bpe_slice list, bpe_error *error) {
    size_t count = list.size / 8;
    if (list.size % 8) return bpe_fail(error, BPE_ERROR_MODEL, "the merge list is damaged", -1);
    if (count > BPE_MAX_MERGES) return too_many_merges(error);
    if (!find_results(m, list, error)) return false;
    /* As a rule each merge makes a higher id than the last, and the id can stand for it. */
    uint32_t *results = m->pairs.results;
    bool rising = true;
    for (size_t i = 1; i < count; i++) rising &= results[i] > results[i - 1];
    if (!bpe_allocate_pairs(m, count, rising ? m->vocab_size : count))
        return bpe_fail_memory(error);
    uint64_t pairs[BPE_LANES];
    for (uint32_t i = 0; i < count; i++) {
        uint32_t left = bpe_load32(list.data + 8 * i), right = bpe_load32(list.data + 8 * i + 4);
        uint32_t merge = rising ? results[i] : i;
        bpe_note_two_bytes(m, bpe_token_text(m, results[i]), merge);
        pairs[i % BPE_LANES] = bpe_pair_key(left, right) | merge;
        if (i + 1 == count || (i + 1) % BPE_LANES == 0) bpe_add_pairs(m, pairs, i % BPE_LANES + 1);
    }
    if (rising) free(results), m->pairs.results = NULL;
    return true;
}

bool bpe_rank_scores(bpe_model *m) {
    uint32_t *keys = m->pairs.priorities, *order = malloc(m->vocab_size * sizeof *order);
    if (!order) return false;
    for (uint32_t id = 0; id < m->vocab_size; id++) {
        order[id] = id;
        if (!(keys[id] >> 31)) keys[id] ^= 0x7fffffff;
    }
    if (!bpe_sort(order, m->vocab_size, keys)) return free(order), false;
    for (uint32_t i = 0, priority = 0, last = keys[order[0]]; i < m->vocab_size; i++) {
        priority += keys[order[i]] != last;
        last = keys[order[i]], keys[order[i]] = priority;
    }
    keys[m->vocab_size] = m->vocab_size;
    free(order);
    return true;
}
