/* Merges short words side by side.
 *
 * Each merge in a word has to wait for the table look-ups of the merge before it, so one word on
 * its own leaves the processor idle. Here each round makes one merge in each of many words:
 *
 *   1. Look up all the new pairs. The loads of different words overlap.
 *   2. Find each word's best pair. A word that has none is finished.
 *   3. Merge those pairs. Each merge makes two new pairs, one with each neighbour.
 *
 * No step has a branch that depends on a word, so the processor seldom guesses wrong.
 *
 * Symbols never move. A merge leaves its result in the place of its left symbol, and links that
 * place past the right one. A guard, which merges with nothing, stands before the first symbol and
 * after the last, so that every symbol has two neighbours. For " the", as "t" and "h" merge:
 *
 *   place     0      1    2     3    4    5
 *   before    guard  " "  "t"   "h"  "e"  guard     next[2] is 3
 *   after     guard  " "  "th"       "e"  guard     next[2] is 4 */
#include "lanes.h"

#include "../base/simd.h"
#include "merge.h"

enum { LANE_GUARD = BPE_NO_SYMBOL, USUAL_SYMBOLS = 4 };
_Static_assert(BPE_LANE_PLACES == 32, "bpe_least() compares 32 numbers");
_Static_assert(BPE_PLACES <= UINT16_MAX, "a place has 16 bits");
_Static_assert(BPE_PAIR_LOOKUPS >= 2 * BPE_LANES, "a round queues two look-ups for each lane");

/* A pair's *order* is priority * BPE_LANE_PLACES + its place in the lane. So the least order in a
 * lane names the best pair, and the leftmost if several tie. */
#define NEVER_MERGES UINT32_MAX
_Static_assert((1ull << BPE_MERGE_BITS) * BPE_LANE_PLACES < NEVER_MERGES, "orders fit in 32 bits");

BPE_INLINE void set_merge(const bpe_pairs *pairs, bpe_lanes *lanes, size_t place, uint32_t merge) {
    uint32_t place_in_lane = (uint32_t)(place % BPE_LANE_PLACES);
    if (pairs->priorities) lanes->merges[place] = merge;
    lanes->order[place] = bpe_priority(pairs, merge) * BPE_LANE_PLACES + place_in_lane;
}

BPE_INLINE void clear_merges(bpe_lanes *lanes, size_t lane) {
    uint32_t *order = lanes->order + lane * BPE_LANE_PLACES;
    for (size_t i = 0; i < BPE_LANE_PLACES; i++) order[i] = NEVER_MERGES;
}

/* Always writes a look-up, which takes no branch, and returns 1 if it is wanted. */
BPE_INLINE size_t queue_lookup(const bpe_pairs *pairs, bpe_pair_lookup *lookup, size_t place,
                               uint32_t left, uint32_t right, bool is_wanted) {
    uint64_t hash = bpe_pair_hash(pairs, left, right);
    *lookup = hash | place;
    uint64_t all_or_none = is_wanted * UINT64_MAX; /* the first slot is in the processor's cache */
    BPE_PREFETCH(bpe_home_slot(pairs, hash & all_or_none));
    return is_wanted;
}

/* Step 1. */
BPE_INLINE void run_lookups(const bpe_pairs *pairs, bpe_lanes *lanes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        bpe_pair_lookup lookup = lanes->lookups[i];
        set_merge(pairs, lanes, (uint16_t)lookup, bpe_probe(pairs, lookup & BPE_HASH_MASK));
    }
}

/* Step 3, for the pair at one place. Returns how many look-ups it queued: a pair with a guard needs
 * none. */
BPE_INLINE size_t merge_at(const bpe_pairs *pairs, bpe_lanes *lanes, size_t place,
                           bpe_pair_lookup *lookups) {
    size_t before = lanes->previous[place];
    size_t right = lanes->next[place];
    size_t after = lanes->next[right];
    uint32_t merge =
        pairs->priorities ? lanes->merges[place] : lanes->order[place] / BPE_LANE_PLACES;
    uint32_t result = bpe_result(pairs, merge);
    uint32_t symbol_before = lanes->symbols[before], symbol_after = lanes->symbols[after];

    lanes->symbols[place] = result;
    lanes->next[place] = (uint16_t)after;
    lanes->previous[after] = (uint16_t)place;
    lanes->order[right] = NEVER_MERGES;
    lanes->order[place] = NEVER_MERGES;
    size_t count =
        queue_lookup(pairs, lookups, before, symbol_before, result, symbol_before != LANE_GUARD);
    return count + queue_lookup(pairs, lookups + count, place, result, symbol_after,
                                symbol_after != LANE_GUARD);
}

/* Runs rounds until no word in the first `lane_count` lanes has a pair that merges, or may merge
 * again. */
BPE_INLINE void run_rounds(bool simd, const bpe_pairs *pairs, bpe_lanes *lanes, size_t lane_count,
                           size_t lookup_count) {
    size_t places[BPE_LANES]; /* for each unfinished word, a place in its lane */
    size_t unfinished = lane_count;
    for (size_t lane = 0; lane < lane_count; lane++) places[lane] = lane * BPE_LANE_PLACES;
    for (size_t round = 0; unfinished && round < lanes->most_merges; round++) {
        run_lookups(pairs, lanes, lookup_count);
        /* Step 2. Each place is written, and only those of the words that go on are counted. */
        size_t merging = 0;
        for (size_t i = 0; i < unfinished; i++) {
            size_t lane_start = places[i] / BPE_LANE_PLACES * BPE_LANE_PLACES;
            uint32_t best = bpe_least(simd, lanes->order + lane_start);
            places[merging] = lane_start + best % BPE_LANE_PLACES;
            merging += best < pairs->no_merge * BPE_LANE_PLACES;
        }
        lookup_count = 0;
        for (size_t i = 0; i < merging; i++)
            lookup_count += merge_at(pairs, lanes, places[i], &lanes->lookups[lookup_count]);
        unfinished = merging;
    }
}

/* As a rule each byte of a word is a token, and a table has the merge of any two bytes. Fills the
 * places from `first` on that way, or returns false at a byte that is no token. */
BPE_INLINE bool start_from_bytes(const bpe_model *m, const bpe_pairs *pairs, bpe_lanes *lanes,
                                 size_t first, const uint8_t *text, size_t size) {
    for (size_t i = 0;; i++) {
        uint32_t symbol = m->lone_bytes[text[i]];
        if (symbol == BPE_NO_SYMBOL) return false;
        lanes->symbols[first + i] = symbol;
        if (i + 1 == size) return true;
        set_merge(pairs, lanes, first + i, *bpe_merge_of_bytes(pairs, text + i));
    }
}

/* Puts a word in a lane. Returns how many look-ups it wrote, which is less than its size. */
BPE_INLINE size_t start_lane(const bpe_model *m, const bpe_pairs *pairs, bpe_lanes *lanes,
                             size_t lane, const bpe_word *word, bpe_pair_lookup *lookups) {
    size_t first = lane * BPE_LANE_PLACES + 1;
    uint32_t *symbols = lanes->symbols + first;
    size_t count = word->size;
    size_t queued = 0;
    clear_merges(lanes, lane);
    if (m->marks_words || !start_from_bytes(m, pairs, lanes, first, word->text, word->size)) {
        clear_merges(lanes, lane);
        count = bpe_first_symbols(m, word->text, word->size, BPE_WHOLE_WORD, symbols);
        for (size_t i = 0; i + 1 < count; i++)
            queued +=
                queue_lookup(pairs, &lookups[queued], first + i, symbols[i], symbols[i + 1], true);
    }
    symbols[-1] = LANE_GUARD;
    symbols[count] = LANE_GUARD;
    uint16_t place = (uint16_t)(lane * BPE_LANE_PLACES);
    for (size_t i = 0; i < BPE_LANE_PLACES; i++, place++) {
        lanes->next[lane * BPE_LANE_PLACES + i] = (uint16_t)(place + 1);
        lanes->previous[lane * BPE_LANE_PLACES + i] = (uint16_t)(place - 1);
    }
    lanes->next[first + count] = (uint16_t)(first + count); /* no walk passes the last guard */
    return queued;
}

/* Writes the symbols between a lane's guards, and returns how many. */
BPE_INLINE size_t read_lane(const bpe_lanes *lanes, size_t lane, uint32_t *out) {
    size_t count = 0;
    size_t place = lane * BPE_LANE_PLACES + 1;
    /* Most words have no more, and for them the second loop never runs. */
    for (size_t i = 0; i < USUAL_SYMBOLS; i++) {
        out[i] = lanes->symbols[place];
        count += out[i] != LANE_GUARD;
        place = lanes->next[place];
    }
    for (; lanes->symbols[place] != LANE_GUARD; place = lanes->next[place])
        out[count++] = lanes->symbols[place];
    return count;
}

/* Lists the words' numbers, by size if they are many. Then the loop over a word's bytes ends where
 * it did for the word before, and the lanes finish together: 5% of the time on new text. */
BPE_INLINE void order_by_size(const bpe_word *words, size_t count, uint16_t *turns) {
    if (count <= BPE_LANES) {
        for (size_t i = 0; i < count; i++) turns[i] = (uint16_t)i;
        return;
    }
    size_t starts[BPE_LANE_SIZE + 2] = {0};
    for (size_t i = 0; i < count; i++) starts[words[i].size + 1]++;
    for (size_t size = 0; size < BPE_LANE_SIZE; size++) starts[size + 1] += starts[size];
    for (size_t i = 0; i < count; i++) turns[starts[words[i].size]++] = (uint16_t)i;
}

/* `pairs` is a copy of the model's. Its fields can stay in registers, since no store changes them.
 */
BPE_INLINE void merge_short(bool simd, const bpe_model *m, const bpe_pairs pairs, bpe_lanes *lanes,
                            bpe_word *words, size_t count, uint32_t *out) {
    uint16_t turns[BPE_MOST_WORDS];
    order_by_size(words, count, turns);
    for (size_t next = 0; next < count;) {
        bpe_word *lane_words[BPE_LANES];
        size_t lane_count = 0, lookup_count = 0;
        while (next < count && lane_count < BPE_LANES &&
               lookup_count + BPE_LANE_SIZE <= BPE_PAIR_LOOKUPS) {
            bpe_word *word = &words[turns[next++]];
            uint32_t id = word->whole ? bpe_whole_word(m, word->text, word->size) : BPE_NO_SYMBOL;
            if (id != BPE_NO_SYMBOL) {
                word->symbols = out;
                word->count = 1;
                *out++ = id;
                continue;
            }
            lookup_count +=
                start_lane(m, &pairs, lanes, lane_count, word, lanes->lookups + lookup_count);
            lane_words[lane_count++] = word;
        }
        run_rounds(simd, &pairs, lanes, lane_count, lookup_count);
        for (size_t lane = 0; lane < lane_count; lane++) {
            size_t written = read_lane(lanes, lane, out);
            lane_words[lane]->symbols = out;
            lane_words[lane]->count = (uint8_t)written;
            out += written;
        }
    }
}

BPE_SIMD void merge_short_simd(const bpe_model *m, bpe_lanes *lanes, bpe_word *words, size_t count,
                               uint32_t *out) {
    /* Most byte-level models have neither table, and get a copy of the loops that knows it. */
    bpe_pairs plain = m->pairs;
    plain.priorities = plain.results = NULL;
    if (m->pairs.priorities || m->pairs.results)
        merge_short(true, m, m->pairs, lanes, words, count, out);
    else
        merge_short(true, m, plain, lanes, words, count, out);
}

void bpe_merge_short(const bpe_model *m, bpe_lanes *lanes, bpe_word *words, size_t count,
                     uint32_t *out) {
    if (m->simd)
        merge_short_simd(m, lanes, words, count, out);
    else
        merge_short(false, m, m->pairs, lanes, words, count, out);
}
