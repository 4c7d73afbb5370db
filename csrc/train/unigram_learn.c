/* Learns a Unigram model's pieces and scores from the seeds, by sentencepiece's method.
 *
 * A *path* is one way to spell a word, and its probability is the product of its pieces'. A round
 * first estimates each piece's probability from how often paths use it. Then it drops the pieces
 * whose loss would lower the corpus's probability least.
 *
 * Counts are added as integers and pieces are numbered by their text, so the order of the words
 * changes nothing. */
#include <math.h>

#include "unigram_learner.h"

static const double LEAST_EXPECTED_COUNT = 0.5; /* a piece that is expected less often is dropped */
static const float UNKNOWN_PENALTY = 10;        /* the unknown piece scores this far below all */

static bpe_trial_piece *pieces_of(const bpe_unigram_learner *l) {
    return BPE_ITEMS(bpe_trial_piece, l->pieces);
}

/* One more than the last id. */
static uint32_t end_of_pieces(const bpe_unigram_learner *l) {
    return (uint32_t)BPE_COUNT(bpe_trial_piece, l->pieces);
}

/* ---- Dropping pieces ---- */

/* Removes the dropped pieces, except for characters, and closes the gaps among the ids. */
static bool remove_dropped(bpe_unigram_learner *l) {
    bpe_trial_piece *pieces = pieces_of(l);
    /* A piece's new id or, if it is removed, that of its longest prefix which is not. */
    uint32_t *heirs = calloc(end_of_pieces(l), sizeof *heirs);
    if (!heirs) return false;
    uint32_t kept = BPE_FIRST_PIECE;
    for (uint32_t id = BPE_FIRST_PIECE; id < end_of_pieces(l); id++) {
        bpe_trial_piece piece = pieces[id];
        piece.prefix = heirs[piece.prefix];
        bool stays = !piece.dropped || piece.length == 1;
        heirs[id] = stays ? kept : piece.prefix;
        if (stays) pieces[kept++] = piece;
    }
    l->pieces.size = kept * sizeof *pieces;
    for (size_t place = 0; place < BPE_COUNT(uint32_t, l->text); place++)
        l->longest[place] = heirs[l->longest[place]];
    free(heirs);
    return true;
}

/* A number that falls as `value` rises. */
static uint32_t falling_key(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bool is_negative = bits >> 31;
    return is_negative ? bits : INT32_MAX - bits;
}

typedef double piece_value(bpe_unigram_learner *l, uint32_t id, double total);

/* Of the pieces that are longer than a character, drops all but the `wanted` of highest value. */
static bool keep_best(bpe_unigram_learner *l, size_t wanted, piece_value *value, double total) {
    bpe_trial_piece *pieces = pieces_of(l);
    uint32_t *keys = calloc(end_of_pieces(l), 3 * sizeof *keys);
    if (!keys) return false;
    uint32_t *order = keys + end_of_pieces(l); /* with the room that bpe_sort() needs */
    size_t count = 0;
    for (uint32_t id = BPE_FIRST_PIECE; id < end_of_pieces(l); id++) {
        if (pieces[id].length == 1 || !pieces[id].count) continue;
        keys[id] = falling_key((float)value(l, id, total));
        order[count++] = id;
    }
    bpe_sort(order, count, keys);
    for (size_t i = wanted; i < count; i++) pieces[order[i]].dropped = true;
    for (uint32_t id = BPE_FIRST_PIECE; id < end_of_pieces(l); id++)
        if (!pieces[id].count) pieces[id].dropped = true;
    free(keys);
    return remove_dropped(l);
}

static size_t count_kept(const bpe_unigram_learner *l) {
    size_t count = 0;
    for (uint32_t id = BPE_FIRST_PIECE; id < end_of_pieces(l); id++)
        count += !pieces_of(l)[id].dropped;
    return count;
}

/* Gives dropped characters the unknown piece's score, and every piece its probability. */
static void complete_scores(bpe_unigram_learner *l) {
    bpe_trial_piece *pieces = pieces_of(l);
    float lowest = 0;
    for (uint32_t id = BPE_FIRST_PIECE; id < end_of_pieces(l); id++)
        if (!pieces[id].dropped) lowest = BPE_MIN(lowest, pieces[id].score);
    for (uint32_t id = BPE_FIRST_PIECE; id < end_of_pieces(l); id++) {
        if (pieces[id].dropped) pieces[id].score = lowest - UNKNOWN_PENALTY;
        pieces[id].probability = expf(pieces[id].score);
    }
}

/* ---- Passes over the words ---- */

typedef void word_pass(bpe_unigram_learner *l, bpe_laid_word word);

/* Counts the pieces afresh. sentencepiece counts an unknown character as a use of its first piece.
 * Doing the same keeps our choice of pieces within 1% of its own, where it would differ by 4%. */
static void count_pieces(bpe_unigram_learner *l, word_pass *count_in_word) {
    bpe_trial_piece *pieces = pieces_of(l);
    for (uint32_t id = BPE_FIRST_PIECE; id < end_of_pieces(l); id++) pieces[id].count = 0;
    for (size_t i = 0; i < BPE_COUNT(bpe_laid_word, l->words); i++)
        count_in_word(l, BPE_ITEMS(bpe_laid_word, l->words)[i]);
    for (uint32_t id = BPE_FIRST_PIECE + 1; id < end_of_pieces(l); id++) {
        if (!pieces[id].dropped) continue;
        pieces[BPE_FIRST_PIECE].count += pieces[id].count;
        pieces[id].count = 0;
    }
}

/* ---- Estimating ---- */

/* Expected counts are fractions. They are added in ticks, the smallest that cannot overflow. */
static double ticks_per_count(const bpe_unigram_learner *l) {
    return 0x1p62 / (double)BPE_MAX(l->total_bytes, 1);
}

static double add_logarithms(double a, double b) {
    return BPE_MAX(a, b) + log1p(exp(-fabs(a - b)));
}

/* Sets `sums` to the probability of all paths from each place to the word's end. */
BPE_INLINE void sum_paths(bpe_unigram_learner *l, bpe_laid_word word, bool in_logarithms) {
    const bpe_trial_piece *pieces = pieces_of(l);
    double *sums = l->sums;
    sums[word.length] = in_logarithms ? 0 : 1;
    for (size_t at = word.length; at--;) {
        double sum = in_logarithms ? -HUGE_VAL : 0;
        for (uint32_t id = l->longest[word.place + at]; id; id = pieces[id].prefix) {
            double rest = sums[at + pieces[id].length];
            sum = in_logarithms ? add_logarithms(sum, pieces[id].score + rest)
                                : sum + pieces[id].probability * rest;
        }
        sums[at] = sum;
    }
}

/* The word's count flows from its start to its end. At each place it divides among the pieces that
 * match there, by the probability of the paths that go on through each. */
BPE_INLINE void spread_count(bpe_unigram_learner *l, bpe_laid_word word, bool in_logarithms) {
    bpe_trial_piece *pieces = pieces_of(l);
    const double *sums = l->sums;
    double *flows = l->flows;
    memset(flows, 0, (word.length + 1) * sizeof *flows);
    flows[0] = (double)word.count * ticks_per_count(l);
    for (size_t at = 0; at < word.length; at++) {
        if (flows[at] < 1) continue; /* less than a tick */
        for (uint32_t id = l->longest[word.place + at]; id; id = pieces[id].prefix) {
            size_t end = at + pieces[id].length;
            double share = in_logarithms ? exp(pieces[id].score + sums[end] - sums[at])
                                         : pieces[id].probability * sums[end] / sums[at];
            flows[end] += flows[at] * share;
            pieces[id].count += (uint64_t)(int64_t)(flows[at] * share);
        }
    }
}

/* Logarithms are slow, so they serve only for a word whose probability would underflow. */
static void count_on_all_paths(bpe_unigram_learner *l, bpe_laid_word word) {
    sum_paths(l, word, false);
    if (l->sums[0] > 1e-250) {
        spread_count(l, word, false);
    } else {
        sum_paths(l, word, true);
        spread_count(l, word, true);
    }
}

/* The derivative of the gamma function's logarithm. It is close to log(x - 0.5), so in place of a
 * logarithm it takes about half a use from every piece, which starves the rare ones. */
static double digamma(double x) {
    double steps = 0;
    for (; x < 10; x++) steps += 1 / x; /* up to where the series is exact enough */
    double y = 1 / (x * x);
    return log(x) - 0.5 / x - y * (1.0 / 12 - y * (1.0 / 120 - y / 252)) - steps;
}

static bool estimate(bpe_unigram_learner *l) {
    complete_scores(l);
    count_pieces(l, count_on_all_paths);
    bpe_trial_piece *pieces = pieces_of(l);
    double ticks_per_use = ticks_per_count(l) * (double)l->options.unit, total = 0;
    for (uint32_t id = BPE_FIRST_PIECE; id < end_of_pieces(l); id++) {
        double expected = (double)pieces[id].count / ticks_per_use;
        if (expected < LEAST_EXPECTED_COUNT) pieces[id].dropped = true;
        if (!pieces[id].dropped) total += expected;
    }
    double of_total = digamma(BPE_MAX(total, LEAST_EXPECTED_COUNT));
    for (uint32_t id = BPE_FIRST_PIECE; id < end_of_pieces(l); id++)
        if (!pieces[id].dropped)
            pieces[id].score =
                (float)(digamma((double)pieces[id].count / ticks_per_use) - of_total);
    return remove_dropped(l);
}

/* ---- Pruning ---- */

/* Finds the best path through `length` characters from `place` that does not use the piece
 * `banned`. Sets `choices` to the piece that it takes at each place. */
static void find_best_path(bpe_unigram_learner *l, uint32_t place, size_t length, uint32_t banned) {
    const bpe_trial_piece *pieces = pieces_of(l);
    double *best = l->sums;
    best[length] = 0;
    for (size_t at = length; at--;) {
        best[at] = -HUGE_VAL;
        for (uint32_t id = l->longest[place + at]; id; id = pieces[id].prefix) {
            if (at + pieces[id].length > length || id == banned) continue;
            double score = pieces[id].score + best[at + pieces[id].length];
            if (score <= best[at]) continue;
            best[at] = score;
            l->choices[at] = id;
        }
    }
}

static void count_on_best_path(bpe_unigram_learner *l, bpe_laid_word word) {
    bpe_trial_piece *pieces = pieces_of(l);
    find_best_path(l, word.place, word.length, BPE_NO_PIECE);
    for (size_t at = 0; at < word.length; at += pieces[l->choices[at]].length)
        pieces[l->choices[at]].count += word.count;
}

/* How far the corpus's log-probability would fall if every use of a piece became the next best
 * spelling of its text. `total` is the number of all pieces' uses. */
static double loss_without(bpe_unigram_learner *l, uint32_t id, double total) {
    const bpe_trial_piece *pieces = pieces_of(l);
    double uses = (double)pieces[id].count, parts = 0, log_counts = 0;
    find_best_path(l, pieces[id].place, pieces[id].length, id);
    for (size_t at = 0; at < pieces[id].length; at += pieces[l->choices[at]].length) {
        uint32_t part = pieces[l->choices[at]].dropped ? BPE_FIRST_PIECE : l->choices[at];
        log_counts += log((double)pieces[part].count + uses);
        parts++;
    }
    double new_total = total + uses * (parts - 1);
    double before = log(uses / total), after = log_counts - parts * log(new_total);
    return uses / total * (before - after);
}

static bool prune(bpe_unigram_learner *l) {
    size_t shrunk = (size_t)(l->options.shrinking_factor * (double)count_kept(l));
    size_t wanted = BPE_MAX(shrunk, l->options.final_size);
    complete_scores(l);
    count_pieces(l, count_on_best_path);
    const bpe_trial_piece *pieces = pieces_of(l);
    double total = 0;
    for (uint32_t id = BPE_FIRST_PIECE; id < end_of_pieces(l); id++) {
        total += (double)pieces[id].count;
        bool is_kept_character = pieces[id].length == 1 && pieces[id].count && !pieces[id].dropped;
        if (is_kept_character && wanted) wanted--;
    }
    return keep_best(l, wanted, loss_without, total);
}

ptrdiff_t bpe_unigram_learner_step(bpe_unigram_learner *l) {
    for (size_t i = 0; i < l->options.estimates; i++)
        if (!estimate(l)) return BPE_ERROR_MEMORY;
    return prune(l) ? (ptrdiff_t)count_kept(l) : BPE_ERROR_MEMORY;
}

/* ---- Starting and ending ---- */

/* The share of the corpus's characters that a piece's occurrences cover. */
static double coverage(bpe_unigram_learner *l, uint32_t id, double total) {
    return (double)pieces_of(l)[id].count * pieces_of(l)[id].length / total;
}

static bool choose_seeds(bpe_unigram_learner *l) {
    bpe_trial_piece *pieces = pieces_of(l);
    for (uint32_t id = BPE_FIRST_PIECE; id < end_of_pieces(l); id++)
        if (pieces[id].length > 1 && pieces[id].count < l->options.least_count)
            pieces[id].count = 0;
    if (!keep_best(l, l->options.seed_size, coverage, 1)) return false;
    double total = 0;
    for (uint32_t id = BPE_FIRST_PIECE; id < end_of_pieces(l); id++) total += coverage(l, id, 1);
    for (uint32_t id = BPE_FIRST_PIECE; id < end_of_pieces(l); id++)
        if (!pieces[id].dropped) pieces[id].score = (float)log(coverage(l, id, total));
    return true;
}

static bool make_scratch(bpe_unigram_learner *l) {
    size_t longest = 0;
    for (size_t i = 0; i < BPE_COUNT(bpe_laid_word, l->words); i++)
        longest = BPE_MAX(longest, BPE_ITEMS(bpe_laid_word, l->words)[i].length);
    l->sums = calloc(longest + 1, sizeof *l->sums);
    l->flows = calloc(longest + 1, sizeof *l->flows);
    l->choices = calloc(longest + 1, sizeof *l->choices);
    return l->sums && l->flows && l->choices;
}

int bpe_unigram_learner_new(const bpe_counter *counter, const uint32_t *alphabet,
                            size_t alphabet_size, const bpe_unigram_options *options,
                            bpe_unigram_learner **learner) {
    *learner = NULL;
    if (!counter->notes_followers || !options->unit) return BPE_ERROR_ARGUMENT;
    bpe_unigram_learner *l = calloc(1, sizeof *l);
    if (!l) return BPE_ERROR_MEMORY;
    l->options = *options;
    l->total_bytes = counter->bytes;
    int status = bpe_find_seeds(l, counter, alphabet, alphabet_size);
    if (status == BPE_OK && !(choose_seeds(l) && make_scratch(l))) status = BPE_ERROR_MEMORY;
    if (status == BPE_OK)
        *learner = l;
    else
        bpe_unigram_learner_free(l);
    return status;
}

static bool write_piece(bpe_unigram_learner *l, const bpe_trial_piece *piece) {
    for (size_t i = 0; i < piece->length; i++) {
        uint8_t bytes[BPE_MAX_CHAR_SIZE];
        size_t size = bpe_write_char(BPE_ITEMS(uint32_t, l->text)[piece->place + i], bytes);
        if (!bpe_append(&l->result_text, bytes, size)) return false;
    }
    return bpe_append(&l->result_text, "", 1) &&
           bpe_append(&l->result_scores, &piece->score, sizeof piece->score);
}

int bpe_unigram_learner_pieces(bpe_unigram_learner *l, bpe_scored_pieces *result) {
    l->result_text.size = l->result_scores.size = 0;
    for (uint32_t id = BPE_FIRST_PIECE; id < end_of_pieces(l); id++)
        if (!pieces_of(l)[id].dropped && !write_piece(l, &pieces_of(l)[id]))
            return BPE_ERROR_MEMORY;
    *result =
        (bpe_scored_pieces){(const char *)l->result_text.data, l->result_text.size,
                            BPE_ITEMS(float, l->result_scores), BPE_COUNT(float, l->result_scores)};
    return BPE_OK;
}

void bpe_unigram_learner_free(bpe_unigram_learner *l) {
    if (!l) return;
    bpe_release(&l->words);
    bpe_release(&l->text);
    bpe_release(&l->pieces);
    bpe_release(&l->result_text);
    bpe_release(&l->result_scores);
    free(l->longest);
    free(l->sums);
    free(l->flows);
    free(l->choices);
    free(l);
}
