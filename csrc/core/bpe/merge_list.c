/* Reads a merge list into the table of pairs. The file names the two ids of each merge, and the
 * token that they make is found by its text. */
#include "cuts.h"
#include "pairs.h"

enum { LISTED_MERGE_SIZE = 8 };        /* the left id and the right id, of four bytes each */
#define MOST_MERGED_BYTES (1ull << 31) /* in all the results together; it bounds the time */

static bool too_many_merges(bpe_error *error) {
    return bpe_fail(error, BPE_ERROR_LIMIT,
                    "the model is past the limit on merges: too many, or of very long tokens", -1);
}

static uint32_t listed_left(bpe_slice list, size_t i) {
    return bpe_load32(list.data + LISTED_MERGE_SIZE * i);
}

static uint32_t listed_right(bpe_slice list, size_t i) {
    return bpe_load32(list.data + LISTED_MERGE_SIZE * i + 4);
}

/* Finds the token that each merge makes, and notes its crossing. `joined` has room for the text of
 * any two tokens. */
static bool find_results(bpe_model *m, bpe_slice list, uint8_t *joined, uint32_t *results,
                         bpe_error *error) {
    uint64_t merged_bytes = 0;
    for (size_t i = 0; i < list.size / LISTED_MERGE_SIZE; i++) {
        uint32_t left = listed_left(list, i), right = listed_right(list, i);
        if (!bpe_is_normal(m, left) || !bpe_is_normal(m, right))
            return bpe_fail(error, BPE_ERROR_MODEL, "a merge names an id that is no ordinary token",
                            bpe_is_normal(m, left) ? right : left);
        bpe_slice a = bpe_token_text(m, left), b = bpe_token_text(m, right);
        if (b.size <= m->subword_prefix.size)
            return bpe_fail(error, BPE_ERROR_MODEL, "a merge's right token is no subword", right);
        b = (bpe_slice){b.data + m->subword_prefix.size, b.size - m->subword_prefix.size};
        memcpy(joined, a.data, a.size);
        memcpy(joined + a.size, b.data, b.size);
        results[i] = bpe_find(m, joined, a.size + b.size, BPE_KIND(BPE_NORMAL));
        if (results[i] == BPE_NO_SYMBOL)
            return bpe_fail(error, BPE_ERROR_MODEL, "a merge makes a token that is unknown", left);
        bpe_note_merge(m, (bpe_slice){joined, a.size + b.size}, a.size);
        merged_bytes += a.size + b.size;
        if (merged_bytes > MOST_MERGED_BYTES) return too_many_merges(error);
    }
    return true;
}

static bool is_rising(const uint32_t *ids, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (ids[i] <= ids[i - 1]) return false;
    return true;
}

bool bpe_read_merge_list(bpe_model *m, bpe_slice list, bpe_error *error) {
    size_t count = list.size / LISTED_MERGE_SIZE;
    if (list.size % LISTED_MERGE_SIZE)
        return bpe_fail(error, BPE_ERROR_MODEL, "the merge list is damaged", -1);
    if (count > BPE_MAX_MERGES) return too_many_merges(error);

    uint32_t *results = calloc(count + 1, sizeof *results);
    if (!results) return bpe_fail_memory(error);
    m->pairs.results = results;
    uint8_t *joined = malloc(2 * m->longest + 1);
    if (!joined) return bpe_fail_memory(error);
    bool found = find_results(m, list, joined, results, error);
    free(joined);
    if (!found) return false;

    /* As a rule each merge makes a higher id than the last. Then the id can stand for the merge,
     * which saves a look-up in `results` each time that it is made. */
    bool by_id = is_rising(results, count);
    if (!bpe_allocate_pairs(m, count, by_id ? m->vocab_size : count)) return bpe_fail_memory(error);
    bpe_new_pairs queue = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint64_t hash = bpe_pair_hash(&m->pairs, listed_left(list, i), listed_right(list, i));
        bpe_queue_pair(m, &queue, hash, by_id ? results[i] : i, bpe_token_text(m, results[i]));
    }
    bpe_flush_pairs(m, &queue);
    if (by_id) {
        free(results);
        m->pairs.results = NULL;
    }
    return true;
}
