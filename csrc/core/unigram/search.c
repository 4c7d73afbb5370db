/* The Viterbi search: each position of a word keeps the best path that ends there. */
#include <float.h>

#include "../model/trie.h"
#include "unigram.h"

typedef struct {
    double sum, second_sum; /* of the best path to here, and of the best with another last edge */
    uint32_t symbol, size;  /* the best path's last edge; the size is 0 until there is one */
} position;

/* Of equal sums the first to arrive stays, which is the one with the longest last edge. */
BPE_INLINE void add_edge(position *start, size_t size, uint32_t symbol, double score,
                         bool in_float32) {
    position *end = start + size;
    double sum = start->sum + score;
    if (in_float32) sum = (float)sum;
    bool is_better = sum > end->sum || (in_float32 && !end->size); /* float32 can overflow */
    double lesser = BPE_MIN(sum, end->sum);
    end->second_sum = BPE_MAX(end->second_sum, lesser);
    end->sum = is_better ? sum : end->sum;
    end->symbol = is_better ? symbol : end->symbol;
    end->size = is_better ? (uint32_t)size : end->size;
}

/* Makes the sum at `start` the new 0, there and at the `count` positions after it. */
static void restart_sums(position *start, size_t count) {
    for (size_t i = 1; i <= count; i++)
        if (start[i].size) start[i].sum = (float)(start[i].sum - start->sum);
    start->sum = 0;
}

BPE_INLINE void add_edges(const bpe_model *m, position *positions, bpe_slice word, bool in_float32,
                          bool takes_specials) {
    const bpe_trie_cell *trie = m->unigram.trie;
    const double *scores = m->unigram.scores;
    for (size_t at = 0, char_size; at < word.size; at += char_size) {
        const uint8_t *text = word.data + at;
        size_t left = word.size - at;
        position *start = &positions[at];
        if (in_float32 && (start->sum > BPE_LARGEST_SUM || start->sum < -BPE_LARGEST_SUM))
            restart_sums(start, BPE_MIN(left, m->longest));

        uint32_t c, node = 0;
        char_size = bpe_read_char(text, left, &c);
        bool is_known = false;
        for (size_t size = 1; size <= left; size++) {
            node = bpe_trie_next(trie, node, text[size - 1]);
            if (!node) break;
            uint32_t id = bpe_trie_id(trie, node);
            if (id == BPE_NO_SYMBOL || (trie[node].is_special && !takes_specials)) continue;
            add_edge(start, size, id, scores[id], in_float32);
            is_known |= size == char_size;
        }
        if (is_known) continue;
        /* Only lossless text has invalid bytes, and then the model has a token for each. */
        uint32_t unknown = c == BPE_INVALID ? m->byte_symbols[*text] : m->vocab_size + c;
        add_edge(start, char_size, unknown, m->unigram.unknown_score, in_float32);
    }
}

/* Hugging Face joins the unknown token's own text to the unknown characters around it. So that
 * edge is taken apart, into unknown characters. */
static void split_unknown_token(const bpe_model *m, position *positions, bpe_slice word,
                                size_t end) {
    for (size_t at = end - positions[end].size, size; at < end; at += size) {
        uint32_t c;
        size = bpe_read_char(word.data + at, end - at, &c);
        positions[at + size].symbol = m->vocab_size + c;
        positions[at + size].size = (uint32_t)size;
    }
}

ptrdiff_t bpe_best_path(const bpe_model *m, bpe_searcher *searcher, bpe_slice word, bpe_path *path,
                        uint32_t *symbols) {
    if (!bpe_reserve(&searcher->positions, word.size + 1, sizeof(position)))
        return BPE_ERROR_MEMORY;
    position *positions = BPE_ITEMS(position, searcher->positions);
    for (size_t at = 0; at <= word.size; at++)
        positions[at] = (position){.sum = -DBL_MAX, .second_sum = -DBL_MAX};
    positions[0].sum = path->sum;
    if (path->in_float32)
        add_edges(m, positions, word, true, false);
    else
        add_edges(m, positions, word, false, path->takes_specials);

    path->sum = positions[word.size].sum;
    path->least_lead = DBL_MAX;
    size_t count = 0;
    for (size_t at = word.size; at; at -= positions[at].size) {
        if ((int32_t)positions[at].symbol == m->unk_id && m->unknown_runs)
            split_unknown_token(m, positions, word, at);
        path->least_lead = BPE_MIN(path->least_lead, positions[at].sum - positions[at].second_sum);
        count++;
    }
    for (size_t at = word.size, i = count; at; at -= positions[at].size)
        symbols[--i] = positions[at].symbol;
    return (ptrdiff_t)count;
}
