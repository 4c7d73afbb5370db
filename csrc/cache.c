/* Words to symbols, through a bounded cache.
 *
 * A word has one slot, of one cache line, and a hit compares its bytes. Words wait in a queue so
 * that each pass over it is a tight loop: ask for the slots, compare, merge the misses together,
 * and copy the symbols out. */
#include "encoder.h"
#include "simd.h"

enum { FIRST_SLOTS = 1024, SHORT_WIDE = 6 };

/* Hashes the first eight bytes and the last eight. Words that collide only take turns in a slot. */
BPE_INLINE bpe_slot *slot_for(bpe_slot *slots, size_t count, const uint8_t *text, size_t size) {
    static const uint64_t ones_then_zeros[5] = {~0ull, ~0ull, ~0ull, ~0ull};
    uint64_t mask = bpe_load64((const uint8_t *)ones_then_zeros + 32 - size);
    uint64_t first = bpe_load64(text) & mask, last = bpe_load64(text + BPE_MAX(size, 8) - 8) & mask;
    return slots + bpe_scale(bpe_mix(first ^ BPE_ODD_1, last ^ (BPE_ODD_2 + size)), count);
}

/* Starts small and grows with use, since touching fresh memory costs as much as a short job. */
bool bpe_grow_cache(bpe_encoder *e) {
    size_t count = BPE_MIN(BPE_MAX(4 * e->slot_count, FIRST_SLOTS), e->most_slots);
    /* With no cache, every word looks at one slot that stays empty. */
    bpe_slot *slots = bpe_table(BPE_MAX(count, 1), sizeof *slots, 0);
    if (!slots) return false;
    for (size_t i = 0; i < e->slot_count; i++) {
        const bpe_slot *old = &e->slots[i];
        if (old->tag) *slot_for(slots, count, (const uint8_t *)old, old->tag & 31) = *old;
    }
    free(e->slots);
    e->slots = slots, e->slot_count = count, e->stored = 0;
    return true;
}

BPE_INLINE void drain_queue(bool simd, bpe_encoder *e) {
    bpe_word *queue = e->queue, *end = queue + e->queued;
    size_t missed = 0;
    for (bpe_word *word = queue; word < end; word++) {
        const bpe_slot *slot = word->slot;
        uint32_t tag = word->tag;
        bool hit = (slot->tag == tag) & bpe_same(simd, (const uint8_t *)slot, word->text, tag & 31);
        word->ids = slot->ids, word->count = slot->count;
        e->misses[missed] = word;
        missed += !hit;
    }
    if (missed) bpe_merge_short(e->model, e->lanes, e->misses, missed, e->merged);

    size_t most = e->queued_bytes + BPE_SLOT_IDS;
    bool direct =
        !e->output.tokens && !e->model->irregular && e->count + most <= e->output.capacity;
    uint32_t *first = direct ? e->output.ids + e->count : e->staged, *out = first;
    for (bpe_word *word = queue; word < end; word++) {
        size_t count = word->count;
        const uint32_t *ids = word->ids;
        memcpy(out, ids, BPE_SLOT_IDS * sizeof *out);
        for (size_t i = BPE_SLOT_IDS; BPE_RARELY(i < count); i += BPE_SLOT_IDS)
            memcpy(out + i, ids + i, BPE_SLOT_IDS * sizeof *out);
        out += count;
    }
    if (direct)
        e->count += (size_t)(out - first);
    else
        bpe_put_symbols(e, first, (size_t)(out - first));

    /* Only now, since a hit in the same queue may have pointed at one of these slots. */
    for (size_t i = 0; i < missed && e->slot_count; i++) {
        const bpe_word *word = e->misses[i];
        if (word->count > BPE_SLOT_IDS) continue;
        memcpy(word->slot, word->text, 32);
        word->slot->tag = (uint8_t)word->tag, word->slot->count = (uint8_t)word->count;
        memcpy(word->slot->ids, word->ids, sizeof word->slot->ids);
        e->stored++;
    }
    e->queued = e->queued_bytes = 0;
    if (e->slot_count < e->most_slots && e->stored > e->slot_count && !bpe_grow_cache(e))
        e->error = BPE_ERROR_MEMORY;
}

BPE_SIMD void drain_simd(bpe_encoder *e) { drain_queue(true, e); }

static void drain(bpe_encoder *e) {
    if (e->model->simd)
        drain_simd(e);
    else
        drain_queue(false, e);
}

static void add_words(bpe_encoder *e, const uint8_t *text, const size_t *ends, size_t count,
                      size_t longest, unsigned fragment);

/* Takes a word that is too long for a slot, or that is better cut. */
static void add_long_word(bpe_encoder *e, bpe_slice word, unsigned fragment) {
    const bpe_model *m = e->model;
    if (fragment || e->merger.dropout || e->dropping_bytes ||
        bpe_whole_word(m, word.data, word.size) != BPE_NO_SYMBOL) {
        drain(e);
        int status = bpe_merge_word(m, &e->merger, word, !fragment);
        if (status)
            e->error = status;
        else
            bpe_put_symbols(e, BPE_ITEMS(uint32_t, e->merger.merged),
                            BPE_COUNT(uint32_t, e->merger.merged));
        return;
    }
    for (size_t at = 0, ends[BPE_ENDS_ROOM]; at < word.size;) {
        size_t count = bpe_cut(m, word.data + at, word.size - at, ends);
        add_words(e, word.data + at, ends, count, BPE_KEY, BPE_FRAGMENT);
        at += ends[count - 1];
    }
}

/* Queues words from `i` until `stop`, or one longer than `longest`. Returns where it stopped. */
static size_t queue_words(bpe_encoder *e, const uint8_t *p, const size_t *ends, size_t i,
                          size_t stop, size_t longest, uint32_t flag) {
    bpe_word *word = e->queue + e->queued;
    bpe_slot *slots = e->slots;
    size_t slot_count = e->slot_count, from = i ? ends[i - 1] : 0, start = from;
    for (size_t size; i < stop && (size = ends[i] - start) <= longest; i++, word++) {
        bpe_slot *slot = slot_for(slots, slot_count, p, size);
        BPE_PREFETCH(slot);
        word->text = p, word->slot = slot, word->tag = (uint32_t)size | flag;
        p += size, start += size;
    }
    e->queued = (size_t)(word - e->queue);
    e->queued_bytes += start - from;
    return i;
}

static void add_words(bpe_encoder *e, const uint8_t *text, const size_t *ends, size_t count,
                      size_t longest, unsigned fragment) {
    size_t inside = count; /* the words that start before the tail */
    while (inside && text + (inside > 1 ? ends[inside - 2] : 0) >= e->tail_start) inside--;
    for (size_t i = 0; i < count;) {
        const uint8_t *p = text + (i ? ends[i - 1] : 0);
        size_t stop = BPE_MIN(i < inside ? inside : count, i + (BPE_QUEUE - e->queued));
        i = queue_words(e, i < inside ? p : e->tail + (p - e->tail_start), ends, i, stop, longest,
                        e->model->whole_words ? fragment : 0);
        if (e->queued == BPE_QUEUE) {
            drain(e);
        } else if (i < stop) {
            size_t start = i ? ends[i - 1] : 0;
            add_long_word(e, (bpe_slice){text + start, ends[i] - start}, fragment);
            i++;
        }
    }
}

/* Chinese and Japanese clauses seldom come again, but their fragments do. */
static size_t longest_uncut(const bpe_encoder *e, const uint8_t *text, size_t size) {
    if (e->merger.dropout) return 0;
    size_t wide = 0, step = size / 8;
    for (size_t i = 0; i < 8 && step >= 3; i++, text += step)
        wide += (text[0] >= 0xe3) | (text[1] >= 0xe3) | (text[2] >= 0xe3);
    return wide >= 3 && !e->dropping_bytes ? SHORT_WIDE : BPE_KEY;
}

void bpe_encode_text(bpe_encoder *e, bpe_slice text, const uint64_t *ends, size_t count) {
    if (!text.size) return;
    size_t tail_size = BPE_MIN(text.size, 32), some[BPE_ENDS_ROOM];
    e->tail_start = text.data + text.size - tail_size;
    memcpy(e->tail, e->tail_start, tail_size);
    for (size_t at = 0, next = 0; at < text.size && !e->error;) {
        const uint8_t *rest = text.data + at;
        size_t found = ends ? 0 : bpe_split(e->model, rest, text.size - at, some);
        for (; ends && next < count && found < BPE_ENDS; next++)
            some[found++] = (size_t)ends[next] - at;
        add_words(e, rest, some, found, longest_uncut(e, rest, some[found - 1]), 0);
        at += some[found - 1];
    }
    drain(e);
}
