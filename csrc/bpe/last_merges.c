/* Finds the pairs of a model of ranks or scores, and the tokens that merging does not reach.
 *
 * Under ranks and scores any two symbols that spell a token merge. But wherever a token forms, no
 * merge has crossed its edges, so it forms as it does on its own, by one last merge; its other
 * splits never happen. Merging each token's text with the pairs of shorter tokens finds that one,
 * and the table needs no more. A saved rank model lists them, which halves its loading. */
#include "../encode/encoder.h"

typedef struct {
    uint64_t pairs[BPE_LANES]; /* those not yet in the table */
    size_t count;
    bool irregular, unreached;
} findings;

static void add_found(bpe_model *m, findings *found) {
    bpe_add_pairs(m, found->pairs, found->count);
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
        bpe_note_two_bytes(m, text, id);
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

/* Merges every token's text, the short ones first. */
static bool merge_tokens(bpe_model *m) {
    uint32_t *order = bpe_aligned(2 * m->vocab_size * sizeof *order);
    if (!order) return false;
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
    if (ok) m->irregular = irregular || b->found.irregular;
    if (ok && m->whole_words) m->whole_words = b->found.unreached;
    if (b) bpe_merger_release(&b->merger);
    free(b), free(order);
    return ok;
}

static bool spells(const bpe_model *m, const uint32_t *parts, bpe_slice text) {
    if (!bpe_is_normal(m, parts[0]) || !bpe_is_normal(m, parts[1])) return false;
    bpe_slice a = bpe_token_text(m, parts[0]), b = bpe_token_text(m, parts[1]);
    return a.size + b.size == text.size && !memcmp(text.data, a.data, a.size) &&
           !memcmp(text.data + a.size, b.data, b.size);
}

static bool read_last_merges(bpe_model *m, bpe_slice list, bpe_error *error) {
    const char *damaged = "the model is damaged: its last merges do not match its tokens";
    if (list.size != 8 * (size_t)m->vocab_size)
        return bpe_fail(error, BPE_ERROR_MODEL, damaged, -1);
    if (!bpe_allocate_pairs(m, m->vocab_size, m->vocab_size)) return bpe_fail_memory(error);
    findings found = {0};
    for (uint32_t id = 0; id < m->vocab_size; id++) {
        uint32_t parts[2] = {bpe_load32(list.data + 8 * id), bpe_load32(list.data + 8 * id + 4)};
        bool made = (parts[0] & parts[1]) != UINT32_MAX;
        bpe_slice text = bpe_token_text(m, id);
        if (made && !(bpe_is_normal(m, id) && spells(m, parts, text)))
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
        uint32_t id = bpe_result(&m->pairs, (uint32_t)(slot & ~BPE_KEY_BITS));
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

static bool derive_pairs(bpe_model *m) {
    if (!bpe_allocate_pairs(m, m->vocab_size, m->vocab_size) || !merge_tokens(m) ||
        (m->irregular && !(m->parts = malloc(2 * m->vocab_size * sizeof *m->parts))))
        return false;
    if (m->parts) write_parts(m, BPE_KIND(BPE_UNUSED), m->parts);
    return true;
}

static bool lacks_characters(const bpe_model *m) {
    return !m->byte_mode && (!m->byte_fallback || (m->escape && !m->char_ids[' ']));
}

bool bpe_load_pairs(bpe_model *m, const bpe_file *file, bpe_error *error) {
    m->irregular = lacks_characters(m);
    if (m->merge_list)
        return bpe_read_merge_list(m, file->merges, error) &&
               (!m->whole_words || merge_tokens(m) || bpe_fail_memory(error));
    if (m->byte_mode && file->last_merges.size)
        return read_last_merges(m, file->last_merges, error);
    m->bare_ranks = m->byte_mode;
    if (!m->byte_mode && !bpe_rank_scores(m)) return bpe_fail_memory(error);
    return derive_pairs(m) || bpe_fail_memory(error);
}
