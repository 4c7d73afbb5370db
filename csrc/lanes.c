/* Merges the short words that missed the cache, side by side.
 *
 * Each merge in a word waits for the table look-ups of the one before it, so a word on its own
 * leaves the processor idle. Here every round makes one merge in each of many words, with no branch
 * that depends on a word, and their look-ups overlap. */
#include "encoder.h"
#include "simd.h"

BPE_INLINE void set_pair(const bpe_pairs *p, bpe_lane *lane, uint32_t place, uint32_t merge) {
    lane->keys[place] = bpe_priority(p, merge) << 5 | place;
    lane->results[place] = bpe_result(p, merge);
}

BPE_INLINE void start_lane(const bpe_model *m, const bpe_pairs *p, bpe_lane *lane,
                           const uint8_t *text, uint32_t size) {
    uint32_t *symbols = lane->symbols, count = size;
    memset(lane->keys, 0xff, sizeof lane->keys);
    if (m->byte_mode && !m->missing_bytes) {
        symbols[1] = m->byte_symbols[text[0]];
        for (uint32_t i = 1; i < size; i++) {
            symbols[i + 1] = m->byte_symbols[text[i]];
            set_pair(p, lane, i, p->of_bytes[text[i - 1] << 8 | text[i]]);
        }
    } else {
        count = (uint32_t)bpe_first_symbols(m, text, size, symbols + 1);
        for (uint32_t i = 1; i < count; i++)
            set_pair(p, lane, i, bpe_merge_of(p, symbols[i], symbols[i + 1]));
    }
    symbols[0] = symbols[count + 1] = BPE_NO_SYMBOL;
    lane->alive = (uint32_t)((4ull << count) - 1);
}

BPE_INLINE void ask_for_pair(const bpe_pairs *p, bpe_lane *lane, size_t side, uint32_t place,
                             uint32_t left, uint32_t right) {
    lane->places[side] = place;
    lane->pairs[side] = bpe_pair_key(left, right);
    BPE_PREFETCH(lane->buckets[side] = bpe_pair_bucket(p, lane->pairs[side]));
}

BPE_INLINE void merge_at(const bpe_pairs *p, bpe_lane *lane, uint32_t at) {
    uint32_t above = lane->alive & ~1u << at, gone = bpe_lowest_bit(above);
    uint32_t before = bpe_highest_bit(lane->alive & ((1u << at) - 1)), made = lane->results[at];
    lane->alive ^= 1u << gone;
    lane->keys[gone] = UINT32_MAX;
    lane->symbols[at] = made;
    ask_for_pair(p, lane, 0, before, lane->symbols[before], made);
    ask_for_pair(p, lane, 1, at, made, lane->symbols[bpe_lowest_bit(above & (above - 1))]);
}

BPE_INLINE void run_lanes(bool simd, const bpe_pairs *p, bpe_lane *lanes, size_t count) {
    bpe_lane *active[BPE_LANES];
    uint32_t best[BPE_LANES];
    for (size_t i = 0; i < count; i++) active[i] = &lanes[i];
    while (count) {
        size_t going = 0;
        for (size_t i = 0; i < count; i++) {
            bpe_lane *lane = active[i];
            uint32_t least = bpe_least(simd, lane->keys);
            active[going] = lane, best[going] = least;
            going += least >> 5 < p->no_merge;
        }
        count = going;
        for (size_t i = 0; i < count; i++) merge_at(p, active[i], best[i] & 31);
        for (size_t i = 0; i < count; i++) {
            bpe_lane *lane = active[i];
            set_pair(p, lane, lane->places[0], bpe_probe(p, lane->buckets[0], lane->pairs[0]));
            set_pair(p, lane, lane->places[1], bpe_probe(p, lane->buckets[1], lane->pairs[1]));
        }
    }
}

BPE_INLINE void merge_short(bool simd, const bpe_model *m, bpe_lane *lanes, bpe_word *const *words,
                            size_t count, uint32_t *out) {
    const bpe_pairs pairs = m->pairs; /* a copy, which no store can be taken to change */
    for (size_t next = 0; next < count;) {
        bpe_word *merging[BPE_LANES];
        size_t used = 0;
        for (; next < count && used < BPE_LANES; next++) {
            bpe_word *word = words[next];
            if (!(word->tag & BPE_FRAGMENT) &&
                (*out = bpe_whole_word(m, word->text, word->tag)) != BPE_NO_SYMBOL) {
                word->ids = out++, word->count = 1;
                continue;
            }
            start_lane(m, &pairs, &lanes[used], word->text, word->tag & 31);
            merging[used++] = word;
        }
        run_lanes(simd, &pairs, lanes, used);
        for (size_t i = 0; i < used; i++) {
            uint32_t alive = lanes[i].alive & ~1u;
            merging[i]->ids = out;
            merging[i]->count = bpe_bit_count(alive) - 1;
            for (; alive & (alive - 1); alive &= alive - 1)
                *out++ = lanes[i].symbols[bpe_lowest_bit(alive)];
        }
    }
}

BPE_SIMD void merge_short_simd(const bpe_model *m, bpe_lane *lanes, bpe_word *const *words,
                               size_t count, uint32_t *out) {
    merge_short(true, m, lanes, words, count, out);
}

void bpe_merge_short(const bpe_model *m, bpe_lane *lanes, bpe_word *const *words, size_t count,
                     uint32_t *out) {
    if (m->simd)
        merge_short_simd(m, lanes, words, count, out);
    else
        merge_short(false, m, lanes, words, count, out);
}
