/* Loads a Unigram model: which tokens are edges, and what each edge scores. */
#include <float.h>

#include "../bpe/cuts.h"
#include "../model/trie.h"
#include "unigram.h"

enum { UNKNOWN_PENALTY = 10 };          /* an unknown character scores this much below any token */
enum { MOST_TOKEN_BYTES = 64 << 20 };   /* of all tokens together, which bounds the trie */
#define USER_DEFINED_SCORE_PER_BYTE 0.1 /* after the first byte */

static double stored_score(const bpe_model *m, bpe_slice doubles, uint32_t id) {
    if (doubles.size) {
        uint64_t bits = bpe_load64(doubles.data + id * sizeof bits);
        double score;
        memcpy(&score, &bits, sizeof score);
        return score;
    }
    float score;
    memcpy(&score, &m->scores[id], sizeof score);
    return score;
}

/* Reads the scores of the first `count` tokens, and works out that of an unknown character. */
static bool read_scores(bpe_model *m, bpe_slice doubles, size_t count, bpe_error *error) {
    bpe_unigram *unigram = &m->unigram;
    double lowest = FLT_MAX;
    for (uint32_t id = 0; id < count; id++) {
        double score = unigram->scores[id] = stored_score(m, doubles, id);
        if (!(score >= -FLT_MAX && score <= FLT_MAX))
            return bpe_fail(error, BPE_ERROR_MODEL, "a token's score is not finite", id);
        if (doubles.size || (m->kinds[id] & ~BPE_INERT) == BPE_NORMAL)
            lowest = BPE_MIN(lowest, score);
    }
    unigram->unknown_score = lowest - (double)UNKNOWN_PENALTY;
    if (unigram->carries_sum) unigram->unknown_score = (float)unigram->unknown_score;
    unigram->scores[m->vocab_size] = unigram->unknown_score;
    return true;
}

static void note_score(bpe_unigram *unigram, double score) {
    unigram->largest_score = BPE_MAX(unigram->largest_score, BPE_MAX(score, -score));
}

/* By sentencepiece's rules. Gives a token the score that it has as an edge, and notes its crossings
 * if it is one. */
static bool take_piece(bpe_model *m, uint32_t id) {
    double *score = &m->unigram.scores[id];
    unsigned kind = m->kinds[id];
    if (kind == BPE_BYTE) *score = m->unigram.unknown_score; /* it stands for an invalid byte */
    if (kind == BPE_USER_DEFINED)
        *score =
            (float)(USER_DEFINED_SCORE_PER_BYTE * (double)(bpe_id_to_token(m, id, NULL, 0) - 1));
    if ((kind != BPE_NORMAL && kind != BPE_USER_DEFINED) || m->skippable[id]) return false;
    note_score(&m->unigram, *score);
    bpe_note_token(m, bpe_token_text(m, id));
    return true;
}

static bool load_edges(bpe_model *m, size_t scored_count) {
    uint32_t *ids = malloc(2 * scored_count * sizeof *ids);
    if (!ids) return false;
    size_t count = 0;
    for (uint32_t id = 0; id < scored_count; id++) {
        bool can_match = m->kinds[id] != BPE_UNUSED && !(m->kinds[id] & BPE_INERT);
        if (m->unigram.carries_sum ? take_piece(m, id) : can_match) ids[count++] = id;
    }
    size_t cell_count;
    const bpe_trie_cell *trie = m->unigram.trie = bpe_build_trie(m, ids, count, &cell_count);
    free(ids);
    double *scores = trie ? bpe_model_memory(m, cell_count * sizeof *scores) : NULL;
    for (size_t node = 0; scores && node < cell_count; node++)
        scores[node] = trie[node].id == BPE_NO_SYMBOL ? -DBL_MAX : m->unigram.scores[trie[node].id];
    m->unigram.node_scores = scores;
    return scores != NULL;
}

bool bpe_load_unigram(bpe_model *m, const bpe_file *file, bpe_error *error) {
    bpe_slice doubles = file->double_scores;
    /* Tokens that were added after a tokenizer.json's vocabulary have no score. */
    size_t scored_count = doubles.size ? doubles.size / sizeof(double) : m->vocab_size;
    if (doubles.size % sizeof(double) || scored_count > m->vocab_size)
        return bpe_fail(error, BPE_ERROR_MODEL,
                        "the model is damaged: its scores do not match its tokens", -1);
    if (m->starts[m->vocab_size] > MOST_TOKEN_BYTES)
        return bpe_fail(error, BPE_ERROR_LIMIT,
                        "the tokens are past the limit of 64 MiB for a Unigram model", -1);
    m->irregular = true;
    m->unigram.scores = bpe_model_zeros(m, (m->vocab_size + 1) * sizeof(double));
    if (!m->unigram.scores) return bpe_fail_memory(error);
    if (!read_scores(m, doubles, scored_count, error)) return false;
    note_score(&m->unigram, m->unigram.unknown_score);
    /* A part of a word would start its sum from 0, so only a sum that is carried allows cuts. */
    if (m->unigram.carries_sum && !bpe_allocate_crossings(m)) return bpe_fail_memory(error);
    return load_edges(m, scored_count) || bpe_fail_memory(error);
}
