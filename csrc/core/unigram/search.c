/* The Viterbi search: each position of a word keeps the best path that ends there. */
#include <float.h>

#include "../model/trie.h"
#include "unigram.h"

typedef struct {
    double sum, second_sum; /* of the best path to here, and of the best with another last edge */
    uint64_t edge;          /* the best path's last edge, or 0 until there is one */
} position;

BPE_INLINE uint64_t make_edge(size_t size, uint32_t symbol) {
    return (uint64_t)symbol << 32 | size;
}
BPE_INLINE uint32_t edge_size(uint64_t edge) { return (uint32_t)edge; }
BPE_INLINE uint32_t edge_symbol(uint64_t edge) { return (uint32_t)(edge >> 32); }

/* Of equal sums the first to arrive stays, which is the one with the longest last edge. */
BPE_INLINE void offer_edge(position *end, uint64_t edge, double sum, bpe_arithmetic arithmetic) {
    if (arithmetic == BPE_FLOAT32) {
        sum = (float)sum; /* which can overflow, so the first edge is taken whatever its sum */
        if (!end->edge || sum > end->sum) *end = (position){.sum = sum, .edge = edge};
        return;
    }
    double best = end->sum;
    if (arithmetic == BPE_DOUBLE_WITH_LEAD)
        end->second_sum = BPE_MAX(end->second_sum, BPE_MIN(sum, best));
    uint64_t if_better = -(uint64_t)(sum > best); /* a condition would become a branch */
    end->edge ^= (end->edge ^ edge) & if_better;
    end->sum = BPE_MAX(sum, best);
}

/* Makes the sum at `start` the new 0, there and at the `count` positions after it. */
static void restart_sums(position *start, size_t count) {
    for (size_t i = 1; i <= count; i++)
        if (start[i].edge) start[i].sum = (float)(start[i].sum - start->sum);
    start->sum = 0;
}

/* Offers each token that starts the text, and returns whether its first character is one. */
BPE_INLINE bool offer_tokens(const bpe_unigram *unigram, position *start, bpe_slice text,
                             size_t char_size, bpe_arithmetic arithmetic, bool takes_specials) {
    const bpe_trie_cell *trie = unigram->trie;
    const double *scores = unigram->node_scores;
    double sum = start->sum;
    uint32_t node = 0;
    for (size_t i = 0; i < char_size; i++)
        if (!bpe_trie_step(trie, &node, text.data[i])) return false;
    bool is_known = trie[node].id != BPE_NO_SYMBOL && (takes_specials || !trie[node].is_special);
    size_t size = char_size;
    do {
        if (BPE_RARELY(trie[node].is_special) && !takes_specials) continue;
        /* In double, a node with no token just loses, which spares a wrongly guessed branch. */
        if (arithmetic == BPE_FLOAT32 && trie[node].id == BPE_NO_SYMBOL) continue;
        offer_edge(start + size, make_edge(size, trie[node].id), sum + scores[node], arithmetic);
    } while (size < text.size && bpe_trie_step(trie, &node, text.data[size++]));
    return is_known;
}

BPE_INLINE void offer_edges(const bpe_model *m, position *positions, bpe_slice word,
                            bpe_arithmetic arithmetic, bool takes_specials) {
    for (size_t at = 0, size; at < word.size; at += size) {
        bpe_slice rest = {word.data + at, word.size - at};
        position *start = &positions[at];
        if (arithmetic == BPE_FLOAT32 &&
            (start->sum > BPE_LARGEST_SUM || start->sum < -BPE_LARGEST_SUM))
            restart_sums(start, BPE_MIN(rest.size, m->longest));
        uint32_t c;
        size = bpe_read_char(rest.data, rest.size, &c);
        if (c != BPE_INVALID &&
            offer_tokens(&m->unigram, start, rest, size, arithmetic, takes_specials))
            continue;
        /* Only lossless text has invalid bytes, and then the model has a token for each. */
        uint32_t unknown = c == BPE_INVALID ? m->byte_symbols[*rest.data] : m->vocab_size + c;
        offer_edge(start + size, make_edge(size, unknown), start->sum + m->unigram.unknown_score,
                   arithmetic);
    }
}

/* Hugging Face joins the unknown token's own text to the unknown characters around it. So that
 * edge is taken apart, into unknown characters. */
static void split_unknown_token(const bpe_model *m, position *positions, bpe_slice word,
                                size_t end) {
    for (size_t at = end - edge_size(positions[end].edge), size; at < end; at += size) {
        uint32_t c;
        size = bpe_read_char(word.data + at, end - at, &c);
        positions[at + size].edge = make_edge(size, m->vocab_size + c);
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
    if (path->arithmetic == BPE_DOUBLE)
        offer_edges(m, positions, word, BPE_DOUBLE, path->takes_specials);
    else if (path->arithmetic == BPE_DOUBLE_WITH_LEAD)
        offer_edges(m, positions, word, BPE_DOUBLE_WITH_LEAD, false);
    else
        offer_edges(m, positions, word, BPE_FLOAT32, false);

    /* The path is read from its end. */
    uint32_t *last = symbols + word.size, *first = last;
    double least_lead = DBL_MAX;
    for (size_t at = word.size; at; at -= edge_size(positions[at].edge)) {
        if ((int32_t)edge_symbol(positions[at].edge) == m->unk_id && m->unknown_runs)
            split_unknown_token(m, positions, word, at);
        least_lead = BPE_MIN(least_lead, positions[at].sum - positions[at].second_sum);
        *--first = edge_symbol(positions[at].edge);
    }
    memmove(symbols, first, (size_t)(last - first) * sizeof *symbols);
    path->sum = positions[word.size].sum;
    path->least_lead = least_lead;
    return last - first;
}
