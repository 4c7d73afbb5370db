/* Merges the short words that missed the cache, side by side.
 *
 * Each merge in a word waits for the table look-ups of the one before it, so a word on its own
 * leaves the processor idle. Here every round makes one merge in each of many words, with no branch
 * that depends on a word, and their look-ups overlap. */
#include "encoder.h"
#include "simd.h"

BPE_INLINE void set_pair(const bpe_model *m, bpe_lane *lane, uint32_t place, uint32_t merge) {
    lane->keys[place] = bpe_priority(m, merge) << 5 | place;
    lane->results[place] = bpe_result(m, merge);
}

BPE_INLINE void start_lane(const bpe_model *m, bpe_lane *lane, const uint8_t *text, uint32_t size) {
    uint32_t *symbols = lane->symbols, count = size;
    memset(lane->keys, 0xff, sizeof lane->keys);
    if (m->byte_mode && !m->missing_bytes) {
        for (uint32_t i = 0; i < size; i++) {
            symbols[i + 1] = m->byte_symbols[text[i]];
            set_pair(m, lane, i + 1, m->byte_pairs[text[i] << 8 | text[i + 1]]);
        }
        lane->keys[size] = UINT32_MAX;
    } else {
        count = (uint32_t)bpe_first_symbols(m, text, size, symbols + 1);
        for (uint32_t i = 1; i < count; i++)
            set_pair(m, lane, i, bpe_merge_of(m, symbols[i], symbols[i + 1]));
    }
    symbols[0] = symbols[count + 1] = BPE_NO_SYMBOL;
    lane->alive = (uint32_t)bpe_below(count + 2);
}

BPE_INLINE void ask_for_pair(const bpe_model *m, bpe_lane *lane, size_t side, uint32_t left,
                             uint32_t right) {
    lane->places[side] = left;
    lane->pairs[side] = bpe_pair_key(lane->symbols[left], lane->symbols[right]);
    BPE_PREFETCH(lane->buckets[side] = bpe_pair_bucket(m, lane->pairs[side]));
}

BPE_INLINE void merge_at(const bpe_model *m, bpe_lane *lane, uint32_t at) {
    uint32_t above = lane->alive & ~1u << at, gone = bpe_lowest_bit(above);
    lane->alive ^= 1u << gone;
    lane->keys[gone] = UINT32_MAX;
    lane->symbols[at] = lane->results[at];
    ask_for_pair(m, lane, 0, bpe_highest_bit(lane->alive & ((1u << at) - 1)), at);
    ask_for_pair(m, lane, 1, at, bpe_lowest_bit(above & (above - 1)));
}

BPE_INLINE void run_lanes(bool simd, const bpe_model *m, bpe_lane *lanes, size_t count) {
    bpe_lane *active[BPE_LANES];
    uint32_t best[BPE_LANES];
    for (size_t i = 0; i < count; i++) active[i] = &lanes[i];
    while (count) {
        size_t going = 0;
        for (size_t i = 0; i < count; i++) {
            active[going] = active[i];
            best[going] = bpe_least(simd, active[i]->keys);
            going += best[going] >> 5 < m->no_merge;
        }
        count = going;
        for (size_t i = 0; i < count; i++) merge_at(m, active[i], best[i] & 31);
        for (size_t i = 0; i < count; i++) {
            bpe_lane *lane = active[i];
            set_pair(m, lane, lane->places[0], bpe_probe(m, lane->buckets[0], lane->pairs[0]));
            set_pair(m, lane, lane->places[1], bpe_probe(m, lane->buckets[1], lane->pairs[1]));
        }
    }
}

BPE_INLINE void merge_misses(bool simd, bpe_encoder *e, size_t count) {
    const bpe_model *m = e->model;
    uint32_t *out = e->merged;
    for (size_t next = 0; next < count;) {
        bpe_word *words[BPE_LANES];
        size_t used = 0;
        for (; next < count && used < BPE_LANES; next++) {
            bpe_word *word = e->misses[next];
            if (m->whole_words && !(word->tag & BPE_FRAGMENT) &&
                (*out = bpe_find(m, word->text, word->tag, BPE_KIND(BPE_NORMAL))) !=
                    BPE_NO_SYMBOL) {
                word->ids = out++, word->count = 1;
                continue;
            }
            start_lane(m, &e->lanes[used], word->text, word->tag & 31);
            words[used++] = word;
        }
        run_lanes(simd, m, e->lanes, used);
        for (size_t i = 0; i < used; i++) {
            uint32_t alive = e->lanes[i].alive & ~1u;
            words[i]->ids = out;
            words[i]->count = bpe_bit_count(alive) - 1;
            for (; alive & (alive - 1); alive &= alive - 1)
                *out++ = e->lanes[i].symbols[bpe_lowest_bit(alive)];
        }
    }
}

BPE_SIMD void merge_misses_simd(bpe_encoder *e, size_t count) { merge_misses(true, e, count); }

void bpe_merge_misses(bpe_encoder *e, size_t count) {
    if (e->model->simd)
        merge_misses_simd(e, count);
    else
        merge_misses(false, e, count);
}
