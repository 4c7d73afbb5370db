/* Takes text word by word, cuts the long words, and queues each with its key for lookup.c.
 *
 * Queueing a word starts the fetch of its cache line, so by the time the queue is read the lines
 * have come, and neither loop has a branch that depends on a common word. */
#include "encoder.h"

enum { SHORT_WIDE = 6 };

/* `text` has 15 bytes to read. */
BPE_INLINE bpe_key short_key(const uint8_t *text, bpe_key mask) {
    return (bpe_key){bpe_load64(text) & mask.head, (bpe_load64(text + 7) | 0xff) & mask.tail};
}

BPE_INLINE void enqueue(bpe_queued *word, bpe_slot *slots, unsigned shift, const uint8_t *text,
                        bpe_key key) {
    word->head = key.head, word->text = text, word->tail = key.tail;
    BPE_PREFETCH(word->line = bpe_cache_line(slots, shift, key));
}

/* Queues the words that end at `ends`, until `stop` or one that is longer than `longest`. */
static BPE_OUTLINE const size_t *queue_short_words(bpe_encoder *e, const uint8_t *text,
                                                   size_t start, const size_t *ends,
                                                   const size_t *stop, size_t longest,
                                                   bool fragment) {
    bpe_queued *word = e->queue + e->queued;
    bpe_slot *slots = e->cache.slots;
    const bpe_key *masks = e->cache.masks[fragment];
    const uint8_t *p = text + start, *tail_start = e->tail_start;
    unsigned shift = e->cache.shift;
    for (size_t size; ends < stop && (size = (size_t)(text + *ends - p)) <= longest; ends++) {
        const uint8_t *padded = BPE_RARELY(p >= tail_start) ? e->tail + (p - tail_start) : p;
        enqueue(word++, slots, shift, p, short_key(padded, masks[size]));
        p += size;
    }
    e->queued = (size_t)(word - e->queue);
    return ends;
}

static void add_words(bpe_encoder *e, const uint8_t *text, const size_t *ends, size_t count,
                      size_t longest_uncut, bool whole);

static void add_fragments(bpe_encoder *e, bpe_slice word) {
    for (size_t at = 0, ends[BPE_ENDS_ROOM]; at < word.size;) {
        size_t count = bpe_cut(e->model, word.data + at, word.size - at, ends);
        add_words(e, word.data + at, ends, count, SIZE_MAX, false);
        at += ends[count - 1];
    }
}

static void add_words(bpe_encoder *e, const uint8_t *text, const size_t *ends, size_t count,
                      size_t longest_uncut, bool whole) {
    const bpe_model *m = e->model;
    uint64_t flag = !whole && m->whole_words ? BPE_FRAGMENT : 0;
    for (const size_t *next = ends, *last = ends + count; next < last;) {
        if (e->queued == BPE_QUEUE) bpe_read_queue(e);
        const size_t *stop = next + BPE_MIN((size_t)(last - next), BPE_QUEUE - e->queued);
        next = queue_short_words(e, text, next > ends ? next[-1] : 0, next, stop,
                                 BPE_MIN(longest_uncut, BPE_SHORT), flag);
        if (next == stop) continue;
        size_t start = next > ends ? next[-1] : 0;
        bpe_slice word = {text + start, *next++ - start};
        if (word.size > longest_uncut && bpe_whole_word(m, word.data, word.size) == BPE_NO_SYMBOL) {
            add_fragments(e, word);
        } else if (word.size <= BPE_SHORT) {
            queue_short_words(e, text, start, next - 1, next, BPE_SHORT, flag);
        } else {
            bpe_key key = {bpe_hash(m->seed, word.data, word.size),
                           (uint64_t)word.size << 8 | flag};
            enqueue(&e->queue[e->queued++], e->cache.slots, e->cache.shift, word.data, key);
        }
    }
}

/* Chinese and Japanese clauses seldom come again, but their fragments do. */
static size_t longest_uncut(const bpe_encoder *e, const uint8_t *text, size_t size) {
    if (e->dropping_bytes) return SIZE_MAX; /* a token may span bytes that are dropped */
    size_t wide = 0, step = size / 8;
    for (size_t i = 0; i < 8 && step >= 3; i++, text += step)
        wide += (text[0] >= 0xe3) | (text[1] >= 0xe3) | (text[2] >= 0xe3);
    return wide >= 3 ? SHORT_WIDE : BPE_LANE_SIZE;
}

/* Dropout gives a word other ids each time, so it has no use for the cache. */
static void merge_by_chance(bpe_encoder *e, const uint8_t *text, const size_t *ends, size_t count) {
    for (size_t i = 0, start = 0; i < count && !e->error; start = ends[i++]) {
        e->error =
            bpe_merge_word(e->model, &e->merger, (bpe_slice){text + start, ends[i] - start}, true);
        bpe_buffer ids = e->merger.merged;
        if (!e->error) bpe_put_symbols(e, BPE_ITEMS(uint32_t, ids), BPE_COUNT(uint32_t, ids));
    }
}

void bpe_encode_text(bpe_encoder *e, bpe_slice text, const uint64_t *ends, size_t count) {
    if (!text.size) return;
    size_t some[BPE_ENDS_ROOM];
    e->tail_start = text.data + text.size - BPE_MIN(text.size, 16);
    if (text.size >= 16)
        memcpy(e->tail, e->tail_start, 16);
    else
        memcpy(e->tail, text.data, text.size);
    for (size_t at = 0, next = 0; at < text.size && !e->error;) {
        const uint8_t *rest = text.data + at;
        size_t found = ends ? 0 : bpe_split(e->model, rest, text.size - at, some);
        for (; ends && next < count && found < BPE_ENDS; next++)
            some[found++] = (size_t)ends[next] - at;
        if (e->merger.dropout)
            merge_by_chance(e, rest, some, found);
        else
            add_words(e, rest, some, found, longest_uncut(e, rest, some[found - 1]), true);
        at += some[found - 1];
    }
    bpe_read_queue(e);
    bpe_settle(e);
}
