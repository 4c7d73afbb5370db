/* Merges the short words that missed the cache, side by side.
 *
 * Each merge in a word waits for the table look-ups of the one before it, so a word on its own
 * leaves the processor idle. Here every round makes one merge in each of many words, with no branch
 * that depends on a word, and each step of their look-ups is a short loop whose loads overlap. */
#include "../encode/encoder.h"
#include "../base/simd.h"

BPE_INLINE void set_pair(const bpe_pairs *p, uint32_t *key, uint32_t merge) {
    key[BPE_LANE_ROOM] = merge;
    *key = bpe_priority(p, merge) << 5 | (*key & 31);
}

/* Until it is answered, the pair at this place does not merge. A large model's filter does not stay
 * in the processor's cache, so its word is sent for now. */
BPE_INLINE void ask(const bpe_pairs *p, bpe_question *question, bpe_lane *lane, uint32_t place,
                    uint32_t left, uint32_t right) {
    lane->keys[place] = ~31u | place;
    question->pair = bpe_pair_key(left, right), question->key = &lane->keys[place];
    BPE_PREFETCH(bpe_filter_word(p, question->hash = bpe_pair_hash(p, question->pair)));
}

BPE_INLINE void answer(const bpe_pairs *p, bpe_question *questions, bpe_question *end) {
    bpe_question *kept = questions;
    for (bpe_question *q = questions; q < end; q++) {
        uint64_t hash = q->hash;
        kept->pair = q->pair, kept->hash = hash, kept->key = q->key;
        kept += bpe_filter_has(p, hash);
    }
    for (bpe_question *q = questions; q < kept; q++)
        BPE_PREFETCH(q->bucket = bpe_home_bucket(p, q->hash));
    for (bpe_question *q = questions; q < kept; q++)
        set_pair(p, q->key, bpe_probe(p, q->bucket, q->pair));
}

BPE_INLINE bpe_question *start_lane(const bpe_model *m, const bpe_pairs *p, bpe_lane *lane,
                                    const uint8_t *text, uint32_t size, bpe_question *question) {
    uint32_t *symbols = lane->symbols, count = size;
    memset(lane->keys, 0xff, BPE_LANE_ROOM * sizeof *lane->keys);
    /* As a rule each byte is a token, and a table has the merge of any two. */
    uint32_t odd = (symbols[1] = m->lone_bytes[text[0]]) + 1;
    for (uint32_t i = 1; i < size && odd <= BPE_NO_SYMBOL; i++) {
        uint32_t merge = p->of_bytes[text[i - 1] << 8 | text[i]];
        odd |= (symbols[i + 1] = m->lone_bytes[text[i]]) + 1;
        lane->keys[i] = bpe_priority(p, merge) << 5 | i, lane->keys[BPE_LANE_ROOM + i] = merge;
    }
    if (odd > BPE_NO_SYMBOL) {
        memset(lane->keys, 0xff, BPE_LANE_ROOM * sizeof *lane->keys);
        count = (uint32_t)bpe_first_symbols(m, text, size, symbols + 1);
        for (uint32_t i = 1; i < count; i++)
            ask(p, question++, lane, i, symbols[i], symbols[i + 1]);
    }
    symbols[0] = symbols[count + 1] = BPE_NO_SYMBOL;
    lane->alive = (uint32_t)((4ull << count) - 1);
    return question;
}

BPE_INLINE void merge_at(const bpe_pairs *p, bpe_lane *lane, uint32_t at, bpe_question *two) {
    uint32_t above = lane->alive & ~1u << at, gone = bpe_lowest_bit(above);
    uint32_t before = bpe_highest_bit(lane->alive & ((1u << at) - 1));
    uint32_t made = bpe_result(p, lane->keys[BPE_LANE_ROOM + at]);
    lane->alive ^= 1u << gone;
    lane->keys[gone] = UINT32_MAX;
    lane->symbols[at] = made;
    ask(p, two, lane, before, lane->symbols[before], made);
    ask(p, two + 1, lane, at, made, lane->symbols[bpe_lowest_bit(above & (above - 1))]);
}

BPE_INLINE void run_lanes(bool simd, const bpe_pairs *p, bpe_lanes *all, size_t count,
                          bpe_question *asked) {
    bpe_lane *active[BPE_LANES];
    uint32_t best[BPE_LANES];
    for (size_t i = 0; i < count; i++) active[i] = &all->lanes[i];
    while (count) {
        answer(p, all->questions, asked);
        size_t going = 0;
        for (size_t i = 0; i < count; i++) {
            bpe_lane *lane = active[i];
            uint32_t least = bpe_least(simd, lane->keys);
            active[going] = lane, best[going] = least;
            going += least >> 5 < p->no_merge;
        }
        count = going, asked = all->questions;
        for (size_t i = 0; i < count; i++, asked += 2) merge_at(p, active[i], best[i] & 31, asked);
    }
}

BPE_INLINE void merge_short(bool simd, const bpe_model *m, bpe_lanes *all, bpe_word *words,
                            size_t count, uint32_t *out) {
    const bpe_pairs pairs = m->pairs; /* a copy, which no store can be taken to change */
    for (size_t next = 0; next < count;) {
        bpe_word *merging[BPE_LANES];
        bpe_question *asked = all->questions, *full = asked + BPE_QUESTIONS - BPE_LANE_SIZE;
        size_t used = 0;
        for (; next < count && used < BPE_LANES && asked <= full; next++) {
            bpe_word *word = &words[next];
            if (word->whole &&
                (*out = bpe_whole_word(m, word->text, word->size)) != BPE_NO_SYMBOL) {
                word->ids = out++, word->count = 1;
                continue;
            }
            asked = start_lane(m, &pairs, &all->lanes[used], word->text, word->size, asked);
            merging[used++] = word;
        }
        run_lanes(simd, &pairs, all, used, asked);
        for (size_t i = 0; i < used; i++) {
            uint32_t alive = all->lanes[i].alive & ~1u;
            merging[i]->ids = out;
            merging[i]->count = (uint8_t)(bpe_bit_count(alive) - 1);
            for (; alive & (alive - 1); alive &= alive - 1)
                *out++ = all->lanes[i].symbols[bpe_lowest_bit(alive)];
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
