/* Builds the table of pairs, so that one engine serves merge lists, ranks and scores.
 *
 * Under ranks and scores any two symbols that spell a token merge. But wherever a token forms, no
 * merge has crossed its edges, so it forms as it does on its own, by one last merge; its other
 * splits never happen. Merging each token's text with the pairs of shorter tokens finds that one,
 * and the table needs no more. A saved rank model lists them, which halves its loading. */
#include "encoder.h"

#define MOST_WORK (1ull << 31) /* bytes that a merge list may spell */
#define KEY_BITS (UINT64_MAX << BPE_MERGE_BITS)

static bool allocate_pairs(bpe_model *m, size_t count, size_t no_merge) {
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

/* Takes many at once, so that their buckets are fetched together. */
static void add_pairs(bpe_model *m, const uint64_t *pairs, size_t count) {
    bpe_pairs *p = &m->pairs;
    for (size_t i = 0; i < count; i++)
        BPE_PREFETCH(bpe_home_bucket(p, bpe_pair_hash(p, pairs[i] & KEY_BITS)));
    for (size_t i = 0; i < count; i++) {
        uint64_t hash = bpe_pair_hash(p, pairs[i] & KEY_BITS), *slot = bpe_home_bucket(p, hash);
        *bpe_filter_word(p, hash) |= bpe_filter_bits(hash);
        while (*slot != UINT64_MAX && (*slot ^ pairs[i]) & KEY_BITS)
            if (++slot == p->slots + 4 * p->bucket_count) slot = p->slots;
        *slot = BPE_MIN(*slot, pairs[i]); /* a pair listed twice keeps its first place */
    }
    p->count += count;
}

static void note_two_bytes(bpe_model *m, bpe_slice text, uint32_t merge) {
    if (text.size != 2 || (!m->byte_mode && text.data[0] >= 0x80)) return;
    uint32_t *entry = &m->pairs.of_bytes[text.data[0] << 8 | text.data[1]];
    *entry = BPE_MIN(*entry, merge);
}

static bool is_normal(const bpe_model *m, uint32_t symbol) {
    return symbol < m->vocab_size && m->kinds[symbol] == BPE_NORMAL;
}

static bool too_many_merges(bpe_error *error) {
    return bpe_fail(error, BPE_ERROR_LIMIT,
                    "the model is past the limit on merges: too many, or of very long tokens", -1);
}

static bool read_merge(bpe_model *m, const uint8_t *pair, uint8_t *joined, uint32_t *result,
                       bpe_error *error) {
    uint32_t left = bpe_load32(pair), right = bpe_load32(pair + 4);
    if (!is_normal(m, left) || !is_normal(m, right))
        return bpe_fail(error, BPE_ERROR_MODEL, "a merge names an id that is no ordinary token",
                        is_normal(m, left) ? right : left);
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

static bool read_merge_list(bpe_model *m, bpe_slice list, bpe_error *error) {
    size_t count = list.size / 8;
    if (list.size % 8) return bpe_fail(error, BPE_ERROR_MODEL, "the merge list is damaged", -1);
    if (count > BPE_MAX_MERGES) return too_many_merges(error);
    if (!find_results(m, list, error)) return false;
    /* As a rule each merge makes a higher id than the last, and the id can stand for it. */
    uint32_t *results = m->pairs.results;
    bool rising = true;
    for (size_t i = 1; i < count; i++) rising &= results[i] > results[i - 1];
    if (!allocate_pairs(m, count, rising ? m->vocab_size : count)) return bpe_fail_memory(error);
    uint64_t pairs[BPE_LANES];
    for (uint32_t i = 0; i < count; i++) {
        uint32_t left = bpe_load32(list.data + 8 * i), right = bpe_load32(list.data + 8 * i + 4);
        uint32_t merge = rising ? results[i] : i;
        note_two_bytes(m, bpe_token_text(m, results[i]), merge);
        pairs[i % BPE_LANES] = bpe_pair_key(left, right) | merge;
        if (i + 1 == count || (i + 1) % BPE_LANES == 0) add_pairs(m, pairs, i % BPE_LANES + 1);
    }
    if (rising) free(results), m->pairs.results = NULL;
    return true;
}

/* Numbers the scores from the highest, in IEEE total order. Equal scores share a priority. */
static bool rank_scores(bpe_model *m, uint32_t *order) {
    uint32_t *keys = m->pairs.priorities;
    for (uint32_t id = 0; id < m->vocab_size; id++) {
        order[id] = id;
        if (!(keys[id] >> 31)) keys[id] ^= 0x7fffffff;
    }
    if (!bpe_sort(order, m->vocab_size, keys)) return false;
    for (uint32_t i = 0, priority = 0, last = keys[order[0]]; i < m->vocab_size; i++) {
        priority += keys[order[i]] != last;
        last = keys[order[i]], keys[order[i]] = priority;
    }
    keys[m->vocab_size] = m->vocab_size;
    return true;
}

typedef struct {
    uint64_t pairs[BPE_LANES]; /* those not yet in the table */
    size_t count;
    bool irregular, unreached;
} findings;

static void add_found(bpe_model *m, findings *found) {
    add_pairs(m, found->pairs, found->count);
    found->count = 0;
}

/* Takes what a token's own text has merged into. */
static void judge_token(bpe_model *m, findings *found, uint32_t id, const uint32_t *parts,
                        size_t count) {
    bpe_slice text = bpe_token_text(m, id);
    if (count == 1 && parts[0] == id) return;
    bool whole = !m->missing_bytes ||
                 (count == 2 &&
                  bpe_token_text(m, parts[0]).size + bpe_token_text(m, parts[1]).size == text.size);
    if (count == 2 && whole && !m->merge_list) {
        found->pairs[found->count++] = bpe_pair_key(parts[0], parts[1]) | id;
        found->irregular |=
            m->kinds[id] != BPE_NORMAL || BPE_MAX(parts[0], parts[1]) >= m->vocab_size;
        note_two_bytes(m, text, id);
    } else if (m->whole_words && m->kinds[id] == BPE_NORMAL) {
        uint64_t hash = bpe_hash(m->seed, text.data, text.size);
        *bpe_filter_word(&m->pairs, hash) |= bpe_filter_bits(hash);
        found->unreached = true;
    }
}

/* Tokens of one size, merged side by side. */
typedef struct {
    bpe_word words[BPE_LANES];
    bpe_lanes lanes;
    uint32_t symbols[BPE_LANES * BPE_LANE_SIZE];
    bpe_merger merger;
    findings found;
} token_batch;

static bool merge_batch(bpe_model *m, token_batch *b, const uint32_t *ids, size_t count) {
    size_t size = bpe_token_text(m, ids[0]).size;
    if (size <= BPE_LANE_SIZE) {
        for (size_t i = 0; i < count; i++)
            b->words[i] = (bpe_word){.text = bpe_token_text(m, ids[i]).data, .size = (uint8_t)size};
        bpe_merge_short(m, &b->lanes, b->words, count, b->symbols);
    }
    for (size_t i = 0; i < count; i++) {
        if (size <= BPE_LANE_SIZE)
            judge_token(m, &b->found, ids[i], b->words[i].ids, b->words[i].count);
        else if (bpe_merge_word(m, &b->merger, bpe_token_text(m, ids[i]), false))
            return false;
        else
            judge_token(m, &b->found, ids[i], BPE_ITEMS(uint32_t, b->merger.merged),
                        BPE_COUNT(uint32_t, b->merger.merged));
    }
    add_found(m, &b->found);
    return true;
}

/* Merges every token's text, the short ones first. `order` has room for two numbers an id. */
static bool merge_tokens(bpe_model *m, uint32_t *order) {
    token_batch *b = calloc(1, sizeof *b);
    uint32_t *sizes = order + m->vocab_size;
    size_t count = 0;
    for (uint32_t id = 0; id < m->vocab_size; id++) {
        sizes[id] = (uint32_t)bpe_token_text(m, id).size;
        if (BPE_KIND(m->kinds[id]) & BPE_MERGEABLE && sizes[id] > 1) order[count++] = id;
    }
    bool ok = b && bpe_sort(order, count, sizes), irregular = m->irregular;
    m->irregular = !m->byte_mode; /* for now, so that a character with no id stays one symbol */
    for (size_t i = 0, end; ok && i < count; i = end) {
        for (end = i; end < count && end - i < BPE_LANES && sizes[order[end]] == sizes[order[i]];)
            end++;
        ok = merge_batch(m, b, order + i, end - i);
    }
    if (ok) m->irregular = irregular || b->found.irregular, m->whole_words = b->found.unreached;
    if (b) bpe_merger_release(&b->merger);
    free(b);
    return ok;
}

static bool spells(const bpe_model *m, const uint32_t *parts, bpe_slice text) {
    if (!is_normal(m, parts[0]) || !is_normal(m, parts[1])) return false;
    bpe_slice a = bpe_token_text(m, parts[0]), b = bpe_token_text(m, parts[1]);
    return a.size + b.size == text.size && !memcmp(text.data, a.data, a.size) &&
           !memcmp(text.data + a.size, b.data, b.size);
}

static bool read_last_merges(bpe_model *m, bpe_slice list, bpe_error *error) {
    const char *damaged = "the model is damaged: its last merges do not match its tokens";
    if (list.size != 8 * (size_t)m->vocab_size)
        return bpe_fail(error, BPE_ERROR_MODEL, damaged, -1);
    if (!allocate_pairs(m, m->vocab_size, m->vocab_size)) return bpe_fail_memory(error);
    findings found = {0};
    for (uint32_t id = 0; id < m->vocab_size; id++) {
        uint32_t parts[2] = {bpe_load32(list.data + 8 * id), bpe_load32(list.data + 8 * id + 4)};
        bool made = (parts[0] & parts[1]) != UINT32_MAX;
        bpe_slice text = bpe_token_text(m, id);
        if (made && !(is_normal(m, id) && spells(m, parts, text)))
            return bpe_fail(error, BPE_ERROR_MODEL, damaged, id);
        if (text.size > 1) judge_token(m, &found, id, parts, made ? 2 : 0);
        if (found.count == BPE_LANES) add_found(m, &found);
    }
    add_found(m, &found);
    m->whole_words = found.unreached;
    return true;
}

static void write_parts(const bpe_model *m, unsigned kinds, uint32_t *parts) {
    memset(parts, 0xff, 2 * m->vocab_size * sizeof *parts);
    for (size_t i = 0; i < 4 * m->pairs.bucket_count; i++) {
        uint64_t slot = m->pairs.slots[i];
        if (slot == UINT64_MAX) continue;
        uint32_t id = bpe_result(&m->pairs, (uint32_t)(slot & ~KEY_BITS));
        if (!(BPE_KIND(m->kinds[id]) & kinds)) continue;
        parts[2 * id] = (uint32_t)(slot >> BPE_MERGE_BITS >> BPE_SYMBOL_BITS);
        parts[2 * id + 1] = (uint32_t)(slot >> BPE_MERGE_BITS & BPE_NO_SYMBOL);
    }
}

int bpe_last_merges(const bpe_model *m, uint32_t *parts) {
    if (m->merge_list) return BPE_ERROR_ARGUMENT;
    write_parts(m, BPE_MERGEABLE, parts);
    return BPE_OK;
}

static bool derive_pairs(bpe_model *m, uint32_t *scratch) {
    if ((!m->byte_mode && !rank_scores(m, scratch)) ||
        !allocate_pairs(m, m->vocab_size, m->vocab_size) || !merge_tokens(m, scratch) ||
        (m->irregular && !(m->parts = malloc(2 * m->vocab_size * sizeof *m->parts))))
        return false;
    if (m->parts) write_parts(m, BPE_KIND(BPE_UNUSED), m->parts);
    return true;
}

bool bpe_load_pairs(bpe_model *m, const bpe_file *file, bpe_error *error) {
    if (!m->byte_mode) m->irregular = !m->byte_fallback || (m->escape && !m->char_ids[' ']);
    if (m->merge_list && !read_merge_list(m, file->merges, error)) return false;
    if (m->merge_list && !m->whole_words) return true;
    bool ranks = m->byte_mode && !m->merge_list;
    if (ranks && file->last_merges.size) return read_last_merges(m, file->last_merges, error);
    m->bare_ranks = ranks;
    uint32_t *scratch = bpe_aligned(2 * m->vocab_size * sizeof *scratch);
    bool ok = scratch && (m->merge_list ? merge_tokens : derive_pairs)(m, scratch);
    free(scratch);
    return ok || bpe_fail_memory(error);
}
