/* Builds the table of pairs that merge, so that one engine serves all three rules.
 *
 * A merge list names its pairs. Under ranks and scores any two symbols that spell a token merge,
 * so every split of every token is listed, with the token's rank or score as its priority. */
#include "encoder.h"

#define MERGEABLE (BPE_KIND(BPE_NORMAL) | BPE_KIND(BPE_UNUSED))
#define MOST_WORK (1ull << 33) /* bytes to hash: about a second */

static bool too_much_work(bpe_error *error) {
    return bpe_fail(error, BPE_ERROR_LIMIT,
                    "the model is past the limit on merges: too many, or of very long tokens", -1);
}

static bool add_pair(bpe_buffer *pairs, uint32_t left, uint32_t right, uint32_t merge,
                     bpe_error *error) {
    uint64_t slot = bpe_pair_key(left, right) | merge;
    if (BPE_COUNT(uint64_t, *pairs) == BPE_MAX_MERGES) return too_much_work(error);
    return bpe_append(pairs, &slot, sizeof slot) || bpe_fail_memory(error);
}

static bool is_normal(const bpe_model *m, uint32_t symbol) {
    return symbol < m->vocab_size && m->kinds[symbol] == BPE_NORMAL;
}

static bool list_merges(bpe_model *m, bpe_slice list, bpe_buffer *pairs, bpe_error *error) {
    size_t count = list.size / 8;
    if (list.size % 8) return bpe_fail(error, BPE_ERROR_MODEL, "the merge list is damaged", -1);
    if (count > BPE_MAX_MERGES) return too_much_work(error);
    m->no_merge = (uint32_t)count;
    m->results = calloc(count + 1, sizeof *m->results);
    uint8_t *joined = malloc(2 * m->longest + 1);
    bool ok = (m->results && joined) || bpe_fail_memory(error);
    uint64_t work = 0;
    for (uint32_t i = 0; ok && i < count; i++) {
        uint32_t left = bpe_load32(list.data + 8 * i), right = bpe_load32(list.data + 8 * i + 4);
        if (!is_normal(m, left) || !is_normal(m, right)) {
            ok = bpe_fail(error, BPE_ERROR_MODEL, "a merge names an id that is no ordinary token",
                          is_normal(m, left) ? right : left);
            break;
        }
        bpe_slice a = bpe_token_text(m, left), b = bpe_token_text(m, right);
        memcpy(joined, a.data, a.size);
        memcpy(joined + a.size, b.data, b.size);
        m->results[i] = bpe_find(m, joined, a.size + b.size, BPE_KIND(BPE_NORMAL));
        if (m->results[i] == BPE_NO_SYMBOL)
            ok = bpe_fail(error, BPE_ERROR_MODEL, "a merge makes a token that is unknown", left);
        else if ((work += a.size + b.size) > MOST_WORK)
            ok = too_much_work(error);
        else
            ok = add_pair(pairs, left, right, i, error);
    }
    free(joined);
    return ok;
}

static inline uint32_t symbol_spelled(const bpe_model *m, const uint8_t *text, size_t size) {
    uint32_t c;
    if (m->byte_mode && size == 1) return m->byte_symbols[*text];
    if (!m->byte_mode && bpe_read_char(text, size, &c) == size) return bpe_char_symbol(m, c, text);
    return bpe_find(m, text, size, MERGEABLE);
}

static bool list_splits(bpe_model *m, bpe_buffer *pairs, bpe_error *error) {
    uint64_t work = 0;
    m->no_merge = m->vocab_size;
    for (uint32_t id = 0; id < m->vocab_size; id++) {
        bpe_slice t = bpe_token_text(m, id);
        if (!(BPE_KIND(m->kinds[id]) & MERGEABLE)) continue;
        if ((work += (uint64_t)t.size * t.size) > MOST_WORK) return too_much_work(error);
        for (size_t i = 1; i < t.size; i++) {
            if (!m->byte_mode && bpe_is_continuation(t.data[i])) continue;
            uint32_t left = symbol_spelled(m, t.data, i);
            if (left == BPE_NO_SYMBOL) continue;
            uint32_t right = symbol_spelled(m, t.data + i, t.size - i);
            if (right == BPE_NO_SYMBOL) continue;
            m->irregular |= m->kinds[id] != BPE_NORMAL || BPE_MAX(left, right) >= m->vocab_size;
            if (!add_pair(pairs, left, right, id, error)) return false;
        }
    }
    return true;
}

/* Numbers the scores from the highest, in IEEE total order. Equal scores share a priority. */
static bool rank_scores(bpe_model *m, const bpe_file *file, bpe_error *error) {
    bpe_keyed *order = calloc(m->vocab_size, sizeof *order);
    m->priorities = calloc(m->vocab_size + 1, sizeof *m->priorities);
    bpe_slice rest = file->whole;
    for (uint32_t id = 0; order && id < m->vocab_size; id++) {
        uint32_t bits = bpe_next_piece(&rest).score_bits;
        order[id] = (bpe_keyed){bits >> 31 ? bits : bits ^ 0x7fffffff, id};
    }
    bool ok = order && m->priorities && bpe_sort(order, m->vocab_size);
    for (uint32_t i = 0, priority = 0; ok && i < m->vocab_size; i++) {
        priority += i && order[i].key != order[i - 1].key;
        m->priorities[order[i].value] = priority;
    }
    if (ok) m->priorities[m->vocab_size] = m->vocab_size;
    free(order);
    return ok || bpe_fail_memory(error);
}

static bool fill_table(bpe_model *m, const uint64_t *pairs, size_t count, bpe_error *error) {
    m->pair_count = count;
    m->bucket_count = count * 5 / 8 + 1; /* 40% full, so that few look-ups need a second bucket */
    m->pairs = bpe_table(4 * m->bucket_count, sizeof *m->pairs, 0xff);
    if (!m->pairs) return bpe_fail_memory(error);
    const uint64_t key_bits = ~bpe_below(BPE_MERGE_BITS);
    for (size_t i = 0; i < count; i++) {
        if (i + 16 < count) BPE_PREFETCH(bpe_pair_bucket(m, pairs[i + 16] & key_bits));
        uint64_t *slot = bpe_pair_bucket(m, pairs[i] & key_bits);
        while (*slot != UINT64_MAX && (*slot ^ pairs[i]) & key_bits)
            if (++slot == m->pairs + 4 * m->bucket_count) slot = m->pairs;
        *slot = BPE_MIN(*slot, pairs[i]); /* a pair listed twice keeps its first place */
    }
    if (!m->byte_mode) return true;
    if (!(m->byte_pairs = malloc(0x10000 * sizeof *m->byte_pairs))) return bpe_fail_memory(error);
    for (size_t i = 0; i < 0x10000; i++)
        m->byte_pairs[i] = bpe_merge_of(m, m->byte_symbols[i >> 8], m->byte_symbols[i & 255]);
    return true;
}

/* Wherever a token forms, no merge has crossed its edges, so it forms as it does on its own: each
 * token has one last merge. */
static int find_last_merges(const bpe_model *m, unsigned kinds, uint32_t *parts) {
    bpe_merger merger = {0};
    int status = BPE_OK;
    memset(parts, 0xff, 2 * m->vocab_size * sizeof *parts);
    for (uint32_t id = 0; id < m->vocab_size && !status; id++) {
        if (!(BPE_KIND(m->kinds[id]) & kinds)) continue;
        status = bpe_merge_word(m, &merger, bpe_token_text(m, id), BPE_STOP_AT_TWO);
        const uint32_t *two = BPE_ITEMS(uint32_t, merger.merged);
        if (status || BPE_COUNT(uint32_t, merger.merged) != 2) continue;
        uint32_t merge = bpe_merge_of(m, two[0], two[1]);
        if (merge != m->no_merge && bpe_result(m, merge) == id) memcpy(parts + 2 * id, two, 8);
    }
    bpe_merger_release(&merger);
    return status;
}

int bpe_last_merges(const bpe_model *m, uint32_t *parts) {
    return find_last_merges(m, MERGEABLE, parts);
}

bool bpe_load_pairs(bpe_model *m, const bpe_file *file, bpe_error *error) {
    if (!m->byte_mode) m->irregular = !m->byte_fallback || (m->escape && !m->char_ids[' ']);
    if (!m->byte_mode && !m->merge_list && !rank_scores(m, file, error)) return false;
    bpe_buffer pairs = {0};
    bool ok = (m->merge_list ? list_merges(m, file->merges, &pairs, error)
                             : list_splits(m, &pairs, error)) &&
              fill_table(m, BPE_ITEMS(uint64_t, pairs), BPE_COUNT(uint64_t, pairs), error);
    bpe_release(&pairs);
    if (!ok || !m->irregular) return ok;
    m->parts = malloc(2 * m->vocab_size * sizeof *m->parts);
    return (m->parts && !find_last_merges(m, BPE_KIND(BPE_UNUSED), m->parts)) ||
           bpe_fail_memory(error);
}
