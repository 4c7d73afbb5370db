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
 * Symbols never move. A merge leaves its result in the place of its left symbol, and clears the
 * right one's bit in `in_use`. A guard, which merges with nothing, stands before the first symbol
 * and after the last, so that every symbol has two neighbours. For " the", as "t" and "h" merge:
 *
 *   place     0      1    2     3    4    5
 *   before    guard  " "  "t"   "h"  "e"  guard     in_use 111111
 *   after     guard  " "  "th"       "e"  guard     in_use 110111 (place 0 is the lowest bit) */
#include "lanes.h"

#include "../base/simd.h"
#include "merge.h"

enum { LANE_GUARD = BPE_NO_SYMBOL };
_Static_assert(BPE_LANE_PLACES == 32, "`in_use` has 32 bits, and bpe_least() compares 32 numbers");
_Static_assert(BPE_PAIR_LOOKUPS >= 2 * BPE_LANES, "a round queues two look-ups for each lane");

/* A pair's *order* is priority * BPE_LANE_PLACES + its place in the lane. So the least order in a
 * lane names the best pair, and the leftmost if several tie. */
#define NEVER_MERGES UINT32_MAX
_Static_assert((1ull << BPE_MERGE_BITS) * BPE_LANE_PLACES < NEVER_MERGES, "orders fit in 32 bits");

BPE_INLINE void set_merge(const bpe_pairs *pairs, bpe_lanes *lanes, size_t place, uint32_t merge) {
    uint32_t place_in_lane = (uint32_t)(place % BPE_LANE_PLACES);
    lanes->merges[place] = merge;
    lanes->order[place] = bpe_priority(pairs, merge) * BPE_LANE_PLACES + place_in_lane;
}

BPE_INLINE void clear_merges(bpe_lanes *lanes, size_t lane) {
    uint32_t *order = lanes->order + lane * BPE_LANE_PLACES;
    for (size_t i = 0; i < BPE_LANE_PLACES; i++) order[i] = NEVER_MERGES;
}

/* The pair counts as not merging unless its look-up finds otherwise. */
BPE_INLINE void queue_lookup(const bpe_pairs *pairs, bpe_lanes *lanes, bpe_pair_lookup *lookup,
                             size_t place, uint32_t left, uint32_t right) {
    uint64_t key = bpe_pair_key(left, right);
    uint64_t hash = bpe_pair_hash(pairs, key);
    lanes->order[place] = NEVER_MERGES;
    *lookup = (bpe_pair_lookup){key, hash, place};
    /* A large model's filter does not stay in the processor's cache. */
    BPE_PREFETCH(bpe_filter_block(pairs, hash));
}

/* Step 1, as three loops, so that no load waits for another. */
BPE_INLINE void run_lookups(const bpe_pairs *pairs, bpe_lanes *lanes, size_t count) {
    bpe_pair_lookup *lookups = lanes->lookups;
    /* Keeps the pairs that pass the filter, by copying each and counting only those. */
    bpe_pair_lookup *end = lookups;
    for (size_t i = 0; i < count; i++) {
        bpe_pair_lookup lookup = lookups[i];
        *end = lookup;
        end += bpe_filter_has(pairs, lookup.hash);
    }
    for (const bpe_pair_lookup *lookup = lookups; lookup < end; lookup++)
        BPE_PREFETCH(bpe_home_bucket(pairs, lookup->hash));
    for (const bpe_pair_lookup *lookup = lookups; lookup < end; lookup++) {
        uint32_t merge = bpe_probe(pairs, bpe_home_bucket(pairs, lookup->hash), lookup->key);
        set_merge(pairs, lanes, lookup->place, merge);
    }
}

/* Step 3, for the pair at one place. Writes two look-ups. */
BPE_INLINE void merge_at(const bpe_pairs *pairs, bpe_lanes *lanes, size_t place,
                         bpe_pair_lookup *lookups) {
    size_t lane = place / BPE_LANE_PLACES;
    size_t lane_start = lane * BPE_LANE_PLACES;
    uint32_t own_bit = 1u << (place % BPE_LANE_PLACES);
    uint32_t earlier = lanes->in_use[lane] & (own_bit - 1);
    uint32_t later = lanes->in_use[lane] ^ earlier ^ own_bit;
    uint32_t after_pair = later & (later - 1); /* without its lowest bit, the right symbol's */
    size_t before = lane_start + bpe_highest_bit(earlier);
    size_t right = lane_start + bpe_lowest_bit(later);
    size_t after = lane_start + bpe_lowest_bit(after_pair);

    uint32_t result = bpe_result(pairs, lanes->merges[place]);
    lanes->symbols[place] = result;
    lanes->in_use[lane] = earlier | own_bit | after_pair;
    lanes->order[right] = NEVER_MERGES;
    queue_lookup(pairs, lanes, &lookups[0], before, lanes->symbols[before], result);
    queue_lookup(pairs, lanes, &lookups[1], place, result, lanes->symbols[after]);
}

/* Runs rounds until no word in the first `lane_count` lanes has a pair that merges. */
BPE_INLINE void run_rounds(bool simd, const bpe_pairs *pairs, bpe_lanes *lanes, size_t lane_count,
                           size_t lookup_count) {
    size_t places[BPE_LANES]; /* for each unfinished word, a place in its lane */
    size_t unfinished = lane_count;
    for (size_t lane = 0; lane < lane_count; lane++) places[lane] = lane * BPE_LANE_PLACES;
    while (unfinished) {
        run_lookups(pairs, lanes, lookup_count);
        /* Step 2. As in step 1, each is written and only those that go on are counted. */
        size_t merging = 0;
        for (size_t i = 0; i < unfinished; i++) {
            size_t lane_start = places[i] / BPE_LANE_PLACES * BPE_LANE_PLACES;
            uint32_t best = bpe_least(simd, lanes->order + lane_start);
            places[merging] = lane_start + best % BPE_LANE_PLACES;
            merging += best < pairs->no_merge * BPE_LANE_PLACES;
        }
        for (size_t i = 0; i < merging; i++)
            merge_at(pairs, lanes, places[i], &lanes->lookups[2 * i]);
        unfinished = merging;
        lookup_count = 2 * merging;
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
        set_merge(pairs, lanes, first + i, pairs->of_bytes[text[i] * 256 + text[i + 1]]);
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
    if (m->word_suffix.size || !start_from_bytes(m, pairs, lanes, first, word->text, word->size)) {
        clear_merges(lanes, lane);
        count = bpe_first_symbols(m, word->text, word->size, symbols);
        for (size_t i = 0; i + 1 < count; i++)
            queue_lookup(pairs, lanes, &lookups[queued++], first + i, symbols[i], symbols[i + 1]);
    }
    symbols[-1] = LANE_GUARD;
    symbols[count] = LANE_GUARD;
    lanes->in_use[lane] = (uint32_t)((1ull << (count + 2)) - 1);
    return queued;
}

/* Writes the symbols between a lane's guards, and returns how many. */
BPE_INLINE size_t read_lane(const bpe_lanes *lanes, size_t lane, uint32_t *out) {
    const uint32_t *symbols = lanes->symbols + lane * BPE_LANE_PLACES;
    uint32_t last_guard = 1u << bpe_highest_bit(lanes->in_use[lane]);
    size_t count = 0;
    for (uint32_t rest = lanes->in_use[lane] & ~(1 | last_guard); rest; rest &= rest - 1)
        out[count++] = symbols[bpe_lowest_bit(rest)];
    return count;
}

BPE_INLINE void merge_short(bool simd, const bpe_model *m, bpe_lanes *lanes, bpe_word *words,
                            size_t count, uint32_t *out) {
    /* The compiler can keep a copy's fields in registers, since no store could change them. */
    const bpe_pairs pairs = m->pairs;
    for (size_t next = 0; next < count;) {
        bpe_word *lane_words[BPE_LANES];
        size_t lane_count = 0, lookup_count = 0;
        while (next < count && lane_count < BPE_LANES &&
               lookup_count + BPE_LANE_SIZE <= BPE_PAIR_LOOKUPS) {
            bpe_word *word = &words[next++];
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
    merge_short(true, m, lanes, words, count, out);
}

void bpe_merge_short(const bpe_model *m, bpe_lanes *lanes, bpe_word *words, size_t count,
                     uint32_t *out) {
    if (m->simd)
        merge_short_simd(m, lanes, words, count, out);
    else
        merge_short(false, m, lanes, words, count, out);
}
