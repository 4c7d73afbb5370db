/* Takes text word by word, cuts the long words, and queues each with its key for lookup.c.
 *
 * Queueing a word starts the fetch of its cache line, so by the time the queue is read the lines
 * have come, and neither loop has a branch that depends on a common word. */
#include "encoder.h"

enum { SHORT_WIDE = 6 };

/* Words that lie end to end in `text`. The next runs from `start` to `*ends`. */
typedef struct {
    const uint8_t *text;
    size_t start;
    const size_t *ends;
} word_list;

BPE_INLINE void enqueue(bpe_queued *word, bpe_slot *slots, unsigned shift, const uint8_t *text,
                        bpe_key key) {
    word->head = key.head, word->text = text, word->tail = key.tail;
    BPE_PREFETCH(word->line = bpe_cache_line(slots, shift, key));
}

/* Queues up to `count` words, and stops at one that is longer than `longest`. A key takes 15 bytes
 * to read, so it also stops where the text's padded copy takes over. */
static BPE_OUTLINE void queue_short_words(bpe_encoder *e, word_list *list, size_t count,
                                          size_t longest, const bpe_key_masks *masks) {
    const size_t *ends = list->ends;
    size_t start = list->start;
    const uint8_t *p = list->text + start, *stop = list->text + ends[count - 1];
    if (p >= e->tail_start)
        stop = e->tail + (stop - e->tail_start), p = e->tail + (p - e->tail_start);
    else
        stop = BPE_MIN(stop, e->tail_start);
    bpe_queued *word = e->queue + e->queued;
    bpe_slot *slots = e->cache.slots;
    unsigned shift = e->cache.shift;
    for (size_t size; p < stop && (size = *ends - start) <= longest; p += size, start = *ends++) {
        bpe_key key = {bpe_load64(p) & masks->heads[size],
                       (bpe_load64(p + 7) | 0xff) & masks->tails[size]};
        enqueue(word++, slots, shift, p, key);
    }
    list->start = start, list->ends = ends;
    e->queued = (size_t)(word - e->queue);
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
    bool fragment = !whole && m->whole_words;
    const bpe_key_masks *masks = &e->cache.masks[fragment];
    size_t longest = BPE_MIN(longest_uncut, BPE_SHORT);
    for (word_list list = {text, 0, ends}; list.ends < ends + count;) {
        if (e->queued == BPE_QUEUE) bpe_read_queue(e);
        bpe_slice word = {text + list.start, *list.ends - list.start};
        if (word.size <= longest) {
            size_t left = (size_t)(ends + count - list.ends);
            queue_short_words(e, &list, BPE_MIN(left, BPE_QUEUE - e->queued), longest, masks);
        } else if (word.size > longest_uncut &&
                   bpe_whole_word(m, word.data, word.size) == BPE_NO_SYMBOL) {
            add_fragments(e, word);
            list.start = *list.ends++;
        } else if (word.size <= BPE_SHORT) {
            queue_short_words(e, &list, 1, BPE_SHORT, masks);
        } else {
            bpe_key key = {bpe_hash(m->seed, word.data, word.size),
                           (uint64_t)word.size << 8 | fragment * BPE_FRAGMENT};
            enqueue(&e->queue[e->queued++], e->cache.slots, e->cache.shift, word.data, key);
            list.start = *list.ends++;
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

/* Dropout gives a word other ids each time. */
static void merge_uncached(bpe_encoder *e, const uint8_t *text, const size_t *ends, size_t count) {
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
    size_t tail_size = BPE_MIN(text.size, BPE_TAIL);
    /* For memcpy with a known bound, GCC writes a string instruction that is slow to start. */
    memmove(e->tail, e->tail_start = text.data + text.size - tail_size, tail_size);
    for (size_t at = 0, next = 0; at < text.size && !e->error;) {
        const uint8_t *rest = text.data + at;
        size_t found = ends ? 0 : bpe_split(e->model, rest, text.size - at, some);
        for (; ends && next < count && found < BPE_ENDS; next++)
            some[found++] = (size_t)ends[next] - at;
        if (e->merger.dropout)
            merge_uncached(e, rest, some, found);
        else
            add_words(e, rest, some, found, longest_uncut(e, rest, some[found - 1]), true);
        at += some[found - 1];
    }
    bpe_read_queue(e);
    bpe_settle(e);
}
