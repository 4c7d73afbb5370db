/* Words to symbols, through a bounded cache.
 *
 * A word has one slot, of one cache line, and a hit compares its bytes. Words wait in a queue so
 * that each pass over it is a tight loop: ask for the slots, compare, merge the misses together,
 * and copy the symbols out. */
#include "encoder.h"
#include "simd.h"

BPE_INLINE void drain_queue(bool simd, bpe_encoder *e) {
    bpe_word *queue = e->queue, *end = queue + e->queued;
    size_t missed = 0;
    for (bpe_word *word = queue; word < end; word++) {
        const bpe_slot *slot = word->slot;
        bool hit = (slot->tag == word->tag) &
                   bpe_same(simd, (const uint8_t *)slot, word->text, word->tag & 31);
        word->ids = slot->ids, word->count = slot->count;
        e->misses[missed] = word;
        missed += !hit;
    }
    if (missed) bpe_merge_misses(e, missed);

    size_t most = e->queued_bytes + BPE_SLOT_IDS;
    bool direct =
        !e->output.tokens && !e->model->irregular && e->count + most <= e->output.capacity;
    uint32_t *first = direct ? e->output.ids + e->count : e->staged, *out = first;
    for (bpe_word *word = queue; word < end; word++) {
        size_t count = word->count;
        memcpy(out, word->ids, BPE_SLOT_IDS * sizeof *out);
        if (BPE_RARELY(count > BPE_SLOT_IDS)) memcpy(out, word->ids, count * sizeof *out);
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
    }
    e->queued = e->queued_bytes = 0;
}

BPE_SIMD void drain_simd(bpe_encoder *e) { drain_queue(true, e); }

static void drain(bpe_encoder *e) {
    if (e->model->simd)
        drain_simd(e);
    else
        drain_queue(false, e);
}

BPE_INLINE uint64_t hash_key(const uint8_t *text, size_t size) {
    static const uint64_t ones_then_zeros[8] = {~0ull, ~0ull, ~0ull, ~0ull};
    const uint8_t *mask = (const uint8_t *)ones_then_zeros + 32 - size;
    uint64_t sum = (bpe_load64(text) & bpe_load64(mask)) * BPE_ODD_1 +
                   (bpe_load64(text + 8) & bpe_load64(mask + 8)) * BPE_ODD_2 +
                   (bpe_load64(text + 16) & bpe_load64(mask + 16)) * BPE_ODD_3;
    return (sum ^ sum >> 32) * BPE_ODD_1;
}

static void add_words(bpe_encoder *e, const uint8_t *text, const size_t *ends, size_t count,
                      unsigned fragment);

static void add_long_word(bpe_encoder *e, bpe_slice word, unsigned fragment) {
    const bpe_model *m = e->model;
    bool uncut = fragment || e->merger.dropout || e->dropping_bytes ||
                 (m->whole_words &&
                  bpe_find(m, word.data, word.size, BPE_KIND(BPE_NORMAL)) != BPE_NO_SYMBOL);
    if (uncut) {
        drain(e);
        int status = bpe_merge_word(m, &e->merger, word, fragment ? 0 : BPE_WHOLE_WORD);
        if (status)
            e->error = status;
        else
            bpe_put_symbols(e, BPE_ITEMS(uint32_t, e->merger.merged),
                            BPE_COUNT(uint32_t, e->merger.merged));
        return;
    }
    for (size_t at = 0, ends[BPE_ENDS_ROOM]; at < word.size;) {
        size_t count = bpe_cut(m, word.data + at, word.size - at, ends);
        add_words(e, word.data + at, ends, count, BPE_FRAGMENT);
        at += ends[count - 1];
    }
}

static void add_words(bpe_encoder *e, const uint8_t *text, const size_t *ends, size_t count,
                      unsigned fragment) {
    const uint8_t *tail_start = e->tail_start;
    bpe_slot *slots = e->slots;
    size_t slot_count = e->slot_count, longest = e->merger.dropout ? 0 : BPE_KEY;
    uint32_t flag = e->model->whole_words ? fragment : 0;
    for (size_t i = 0, start = 0; i < count;) {
        size_t stop = BPE_MIN(count, i + (BPE_QUEUE - e->queued)), from = start;
        bpe_word *word = e->queue + e->queued;
        for (size_t size; i < stop && (size = ends[i] - start) <= longest; start = ends[i++]) {
            const uint8_t *p = text + start;
            if (p >= tail_start) p = e->tail + (p - tail_start);
            bpe_slot *slot = slots + bpe_scale(hash_key(p, size), slot_count);
            BPE_PREFETCH(slot);
            word->text = p, word->slot = slot, word->tag = (uint32_t)size | flag;
            word++;
        }
        e->queued = (size_t)(word - e->queue);
        e->queued_bytes += start - from;
        if (e->queued == BPE_QUEUE) {
            drain(e);
        } else if (i < count) {
            add_long_word(e, (bpe_slice){text + start, ends[i] - start}, fragment);
            start = ends[i++];
        }
    }
}

void bpe_encode_text(bpe_encoder *e, bpe_slice text, const uint64_t *ends, size_t count) {
    if (!text.size) return;
    size_t tail_size = BPE_MIN(text.size, 32), some[BPE_ENDS_ROOM];
    e->tail_start = text.data + text.size - tail_size;
    memcpy(e->tail, e->tail_start, tail_size);
    for (size_t at = 0, next = 0; at < text.size && !e->error;) {
        size_t found = 0;
        if (!ends) found = bpe_split(e->model, text.data + at, text.size - at, some);
        for (; ends && next < count && found < BPE_ENDS; next++)
            some[found++] = (size_t)ends[next] - at;
        add_words(e, text.data + at, some, found, 0);
        at += some[found - 1];
    }
    drain(e);
}
