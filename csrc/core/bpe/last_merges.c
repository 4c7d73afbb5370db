/* Finds the pairs of a model of ranks or scores, and the tokens that merging does not reach.
 *
 * Under ranks and scores, any two symbols that spell a token merge. But wherever a token forms, no
 * merge has crossed its edges, so it forms just as it does on its own, by one *last merge*. Its
 * other splits never happen, and the table needs only that one. It is found by merging the token's
 * text with the pairs of the shorter tokens. A saved rank model lists its last merges, which halves
 * the time to load it. */
#include "cuts.h"
#include "lanes.h"
#include "tree.h"

/* What the tokens have shown so far. */
typedef struct {
    bpe_new_pairs pairs;
    bool irregular; /* some merge makes an unused token, or takes a character that has no token */
    bool unreached; /* some token can only be had as a whole word */
} findings;

/* How many bytes of text a symbol stands for. */
static size_t size_of_symbol(const bpe_model *m, uint32_t symbol) {
    uint8_t character[BPE_MAX_CHAR_SIZE];
    if (symbol < m->vocab_size) return bpe_token_text(m, symbol).size;
    return bpe_write_char(symbol - m->vocab_size, character);
}

/* Takes note of the `count` symbols that a token's own text merges into. */
static void note_parts(bpe_model *m, findings *found, uint32_t id, const uint32_t *parts,
                       size_t count) {
    if (count == 1 && parts[0] == id) return; /* a merge list that reaches the token */
    bpe_slice text = bpe_token_text(m, id);
    bool is_last_merge = count == 2 && !m->merge_list;
    /* Bytes that have no token were dropped before merging, and then the parts fall short. */
    if (is_last_merge && m->missing_bytes)
        is_last_merge =
            bpe_token_text(m, parts[0]).size + bpe_token_text(m, parts[1]).size == text.size;
    if (is_last_merge) {
        bpe_queue_pair(m, &found->pairs, bpe_pair_hash(&m->pairs, parts[0], parts[1]), id, text);
        bpe_note_merge(m, text, size_of_symbol(m, parts[0]));
        if (m->kinds[id] != BPE_NORMAL || parts[0] >= m->vocab_size || parts[1] >= m->vocab_size)
            found->irregular = true;
    } else if (m->whole_words && m->kinds[id] == BPE_NORMAL) {
        uint64_t bit = bpe_filter_bit(m, text.data, text.size);
        m->pairs.filter[bit / 64] |= 1ull << bit % 64;
        m->pairs.is_unreached[id] = true;
        found->unreached = true;
    }
}

/* ---- Finding the last merges by merging ---- */

typedef struct {
    bpe_word words[BPE_LANES];
    uint32_t symbols[BPE_LANES * BPE_LANE_SIZE];
    bpe_lanes lanes;
    bpe_merger merger;
    uint32_t numbers[]; /* three for each id, for sorting */
} token_scratch;

/* Merges the texts of up to BPE_LANES tokens of one size. None needs the pair of another. */
static bool merge_same_size(bpe_model *m, token_scratch *scratch, findings *found,
                            const uint32_t *ids, size_t count) {
    size_t size = bpe_token_text(m, ids[0]).size;
    if (size <= BPE_LANE_SIZE) {
        bpe_word *words = scratch->words;
        for (size_t i = 0; i < count; i++)
            words[i] = (bpe_word){.text = bpe_token_text(m, ids[i]).data, .size = (uint8_t)size};
        /* Stopping at two symbols spares the search for a merge that is not yet in the table. */
        scratch->lanes.most_merges = m->merge_list ? BPE_LANE_SIZE : size - 2;
        bpe_merge_short(m, &scratch->lanes, words, count, scratch->symbols);
        for (size_t i = 0; i < count; i++)
            note_parts(m, found, ids[i], words[i].symbols, words[i].count);
    } else {
        for (size_t i = 0; i < count; i++) {
            int status = bpe_merge_word(m, &scratch->merger, bpe_token_text(m, ids[i]), false);
            if (status != BPE_OK) return false;
            bpe_buffer parts = scratch->merger.merged;
            note_parts(m, found, ids[i], BPE_ITEMS(uint32_t, parts), BPE_COUNT(uint32_t, parts));
        }
    }
    bpe_flush_pairs(m, &found->pairs);
    return true;
}

static bool merge_shortest_first(bpe_model *m, token_scratch *scratch, findings *found) {
    uint32_t *order = scratch->numbers, *sizes = order + 2 * (size_t)m->vocab_size;
    size_t count = 0;
    for (uint32_t id = 0; id < m->vocab_size; id++) {
        sizes[id] = (uint32_t)bpe_token_text(m, id).size;
        /* A lone byte is its own token, unless it gets a word suffix. */
        bool may_change = sizes[id] > (m->word_suffix.size ? 0 : 1);
        if ((BPE_KIND(m->kinds[id]) & BPE_MERGEABLE) && may_change) order[count++] = id;
    }
    bpe_sort(order, count, sizes);
    for (size_t start = 0; start < count;) {
        size_t limit = BPE_MIN(count, start + BPE_LANES);
        size_t end = start + 1;
        while (end < limit && sizes[order[end]] == sizes[order[start]]) end++;
        if (!merge_same_size(m, scratch, found, order + start, end - start)) return false;
        start = end;
    }
    return true;
}

/* Turns a float's bits into a key that sorts the highest score first, in IEEE total order. */
static uint32_t score_key(uint32_t bits) {
    const uint32_t sign = 1u << 31;
    return (bits & sign) ? bits : bits ^ ~sign;
}

/* Lists the ids by their keys in `order`, which has room for three numbers an id. Nearly all are in
 * that order already, so only the others are sorted, and then the two lists are merged. */
static void order_by_key(const uint32_t *keys, uint32_t count, uint32_t *order) {
    uint32_t *others = order + count;
    uint32_t in_order = count; /* the ids that are in order lie from here to `count` */
    size_t other_count = 0;
    for (uint32_t id = count, least = UINT32_MAX; id--;) {
        if (keys[id] <= least) {
            least = keys[id];
            order[--in_order] = id;
        } else {
            others[other_count++] = id;
        }
    }
    bpe_sort(others, other_count, keys);
    for (size_t i = 0, at = 0; i < other_count; i++) {
        while (in_order < count && keys[order[in_order]] < keys[others[i]])
            order[at++] = order[in_order++];
        order[at++] = others[i];
    }
}

/* Numbers the scores from the highest down, in their own memory. Equal scores share a priority. */
static void replace_scores_by_priorities(bpe_model *m, uint32_t *order) {
    uint32_t *keys = m->scores, *priorities = m->scores;
    for (uint32_t id = 0; id < m->vocab_size; id++) keys[id] = score_key(keys[id]);
    order_by_key(keys, m->vocab_size, order);
    uint32_t priority = 0, last_key = keys[order[0]];
    for (uint32_t i = 0; i < m->vocab_size; i++) {
        priority += keys[order[i]] != last_key;
        last_key = keys[order[i]];
        priorities[order[i]] = priority;
    }
    priorities[m->vocab_size] = m->vocab_size; /* that of `no_merge` */
    m->pairs.priorities = priorities;
    m->scores = NULL;
}

/* Merges the text of every token. Returns false if memory runs out. */
static bool merge_tokens(bpe_model *m, findings *found) {
    token_scratch *scratch =
        bpe_model_zeros(m, sizeof *scratch + 3 * m->vocab_size * sizeof(uint32_t));
    if (!scratch) return false;
    if (m->scores) replace_scores_by_priorities(m, scratch->numbers);
    bool ok = merge_shortest_first(m, scratch, found);
    bpe_merger_release(&scratch->merger);
    bpe_give_back(m, scratch);
    return ok;
}

/* ---- Reading and writing the last merges: two ids for each token, or BPE_NO_PART twice ---- */

static bool parts_spell(const bpe_model *m, const uint32_t parts[2], uint32_t id) {
    if (!bpe_is_normal(m, id) || !bpe_is_normal(m, parts[0]) || !bpe_is_normal(m, parts[1]))
        return false;
    bpe_slice text = bpe_token_text(m, id);
    bpe_slice a = bpe_token_text(m, parts[0]), b = bpe_token_text(m, parts[1]);
    return a.size + b.size == text.size && !memcmp(text.data, a.data, a.size) &&
           !memcmp(text.data + a.size, b.data, b.size);
}

static bool read_last_merges(bpe_model *m, bpe_slice list, findings *found, bpe_error *error) {
    const char *damaged = "the model is damaged: its last merges do not match its tokens";
    uint32_t parts[2];
    if (list.size != m->vocab_size * sizeof parts)
        return bpe_fail(error, BPE_ERROR_MODEL, damaged, -1);
    for (uint32_t id = 0; id < m->vocab_size; id++) {
        const uint8_t *listed = list.data + id * sizeof parts;
        parts[0] = bpe_load32(listed);
        parts[1] = bpe_load32(listed + 4);
        bool has_parts = parts[0] != BPE_NO_PART || parts[1] != BPE_NO_PART;
        if (has_parts && !parts_spell(m, parts, id))
            return bpe_fail(error, BPE_ERROR_MODEL, damaged, id);
        if (bpe_token_text(m, id).size > 1) note_parts(m, found, id, parts, has_parts ? 2 : 0);
    }
    bpe_flush_pairs(m, &found->pairs);
    return true;
}

/* Writes the last merges of the tokens whose kind is in the BPE_KIND() set. */
static void write_last_merges(const bpe_model *m, unsigned kinds, uint32_t *parts) {
    for (size_t i = 0; i < 2 * (size_t)m->vocab_size; i++) parts[i] = BPE_NO_PART;
    for (const uint64_t *slot = m->pairs.slots; slot < m->pairs.slots + m->pairs.slot_count;
         slot++) {
        if (*slot == BPE_EMPTY_SLOT) continue;
        uint32_t id = bpe_result(&m->pairs, (uint32_t)(*slot & ~BPE_HASH_MASK));
        if (!(BPE_KIND(m->kinds[id]) & kinds)) continue;
        uint64_t symbols = bpe_key_of_slot(&m->pairs, *slot);
        parts[2 * id] = (uint32_t)(symbols >> BPE_SYMBOL_BITS);
        parts[2 * id + 1] = (uint32_t)(symbols & bpe_below(BPE_SYMBOL_BITS));
    }
}

/* Takes the subword prefix and the word suffix off a token, and returns its place in a word. */
static unsigned strip_marks(const bpe_model *m, bpe_slice *text) {
    bpe_buffer prefix = m->subword_prefix, suffix = m->word_suffix;
    unsigned place = BPE_STARTS_WORD;
    if (prefix.size && text->size > prefix.size && !memcmp(text->data, prefix.data, prefix.size)) {
        *text = (bpe_slice){text->data + prefix.size, text->size - prefix.size};
        place = 0;
    }
    if (suffix.size && text->size > suffix.size &&
        !memcmp(text->data + text->size - suffix.size, suffix.data, suffix.size)) {
        text->size -= suffix.size;
        place |= BPE_ENDS_WORD;
    }
    return place;
}

/* A merge list may have many pairs for a token. Merging its text shows which of them is used. */
static bool find_listed_merge(const bpe_model *m, bpe_merger *merger, uint32_t id,
                              uint32_t parts[2]) {
    bpe_slice text = bpe_token_text(m, id);
    unsigned place = strip_marks(m, &text);
    if (!bpe_reserve(&merger->symbols, text.size, sizeof(uint32_t))) return false;
    uint32_t *symbols = BPE_ITEMS(uint32_t, merger->symbols);
    size_t count = bpe_first_symbols(m, text.data, text.size, place, symbols);
    if (count < 2) return true;
    bpe_tree tree;
    if (!bpe_merge_in_tree(m, merger, &tree, symbols, count)) return false;
    if (tree.next[0] == count && tree.symbols[0] == id)
        memcpy(parts, tree.last_pair, sizeof tree.last_pair);
    return true;
}

int bpe_last_merges(const bpe_model *m, uint32_t *parts) {
    if (!bpe_is_bpe(m)) return BPE_ERROR_ARGUMENT;
    write_last_merges(m, m->merge_list ? 0 : BPE_MERGEABLE, parts);
    bpe_merger merger = {0};
    bool ok = true;
    for (uint32_t id = 0; m->merge_list && ok && id < m->vocab_size; id++)
        if (bpe_is_normal(m, id)) ok = find_listed_merge(m, &merger, id, parts + 2 * id);
    bpe_merger_release(&merger);
    return ok ? BPE_OK : BPE_ERROR_MEMORY;
}

/* ---- Loading ---- */

static bool find_pairs(bpe_model *m, const bpe_file *file, findings *found, bpe_error *error) {
    if (m->merge_list) {
        if (!bpe_read_merge_list(m, file->merges, error)) return false;
        if (!m->whole_words) return true; /* it does not matter which tokens are unreached */
    } else {
        if (!bpe_allocate_pairs(m, m->vocab_size, m->vocab_size)) return bpe_fail_memory(error);
        if (m->byte_mode && file->last_merges.size)
            return read_last_merges(m, file->last_merges, found, error);
        m->bare_ranks = m->byte_mode;
    }
    return merge_tokens(m, found) || bpe_fail_memory(error);
}

/* Whether a character that has no token can be written as its bytes before merging. A space cannot
 * in a model that escapes spaces, since the bytes to write are those of U+2581. */
static bool falls_back_to_bytes(const bpe_model *m) {
    return m->byte_fallback && (!m->escape || m->char_ids[' ']);
}

bool bpe_load_pairs(bpe_model *m, const bpe_file *file, bpe_error *error) {
    /* A codepoint model counts as irregular until its pairs have shown that it is not. */
    m->irregular = !m->byte_mode || m->unk_id >= 0;
    findings found = {0};
    if (!find_pairs(m, file, &found, error)) return false;
    if (falls_back_to_bytes(m) && !found.irregular) m->irregular = false;
    if (!found.unreached) m->whole_words = false;

    if (m->irregular && !m->merge_list && memchr(m->kinds, BPE_UNUSED, m->vocab_size)) {
        m->parts = bpe_model_memory(m, 2 * m->vocab_size * sizeof *m->parts);
        if (!m->parts) return bpe_fail_memory(error);
        write_last_merges(m, BPE_KIND(BPE_UNUSED), m->parts);
    }
    return true;
}
