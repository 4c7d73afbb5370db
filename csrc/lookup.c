/* Words to symbols, through the cache.
 *
 * Words wait in a queue, so that one tight loop asks for their slots and another reads them. Hits
 * are staged at once. Misses are listed, merged together later, and spliced in between. */
#include "encoder.h"

enum { SHORT_WIDE = 6 };

/* Merges the listed misses, and gives out everything that is staged. */
static void settle(bpe_encoder *e) {
    if (e->short_count)
        bpe_merge_short(e->model, &e->lanes, e->short_words, e->short_count, e->merged);
    size_t given = 0;
    for (bpe_miss *miss = e->misses; miss < e->misses + e->missed; miss++) {
        bpe_slice word = {miss->text, bpe_key_size(miss->key)};
        const uint32_t *ids = NULL;
        size_t count = 0;
        if (miss->state == BPE_PENDING)
            ids = e->short_words[miss->place].ids, count = e->short_words[miss->place].count;
        else if (miss->state == BPE_SPILLED)
            ids = bpe_cache_spilled(&e->cache, miss->place, word, &count);
        if (!ids && !e->error &&
            !(e->error =
                  bpe_merge_word(e->model, &e->merger, word, !(miss->key.tail & BPE_FRAGMENT))))
            ids = BPE_ITEMS(uint32_t, e->merger.merged),
            count = BPE_COUNT(uint32_t, e->merger.merged);
        if (!e->error) {
            bpe_put_symbols(e, e->staged + given, miss->staged - given);
            bpe_put_symbols(e, ids, count);
        }
        given = miss->staged;
        if (miss->is_new) bpe_cache_store(&e->cache, miss->key, word.data, ids, count);
    }
    if (!e->error) bpe_put_symbols(e, e->staged + given, e->staged_count - given);
    if (e->missed && !bpe_cache_grow(&e->cache)) e->error = BPE_ERROR_MEMORY;
    e->staged_count = e->missed = e->short_count = 0;
}

/* Takes a word that the first slot of its line does not settle. Returns the ids it staged. */
static BPE_OUTLINE size_t look_further(bpe_encoder *e, const bpe_queued *word, uint32_t *out) {
    bpe_cache *cache = &e->cache;
    bpe_slot *line = word->line;
    bpe_key key = {word->head, word->tail};
    uint64_t state = bpe_slot_state(line, key);
    if (state - 1 >= BPE_SPILLED) {
        bpe_slot second = line[1];
        line[1] = line[0], line[0] = second;
        state = bpe_slot_state(&second, key);
        if (state - 1 < BPE_SLOT_IDS)
            return memcpy(out, second.ids, sizeof second.ids), (size_t)state;
    }
    size_t size = bpe_key_size(key);
    bpe_miss *miss = &e->misses[e->missed++];
    *miss = (bpe_miss){key,  word->text, line->place, (uint32_t)(out - e->staged), (uint8_t)state,
                       false};
    if (state == BPE_SPILLED && line->place >= cache->spill_start) {
        BPE_PREFETCH(cache->spill + (line->place - cache->spill_start));
    } else if (state != BPE_PENDING || size > BPE_SHORT) {
        /* Claiming the slot now lets the word's next uses share this merge. */
        line->key = (bpe_key){key.head, key.tail | BPE_PENDING};
        line->place = miss->place = e->short_count;
        miss->is_new = true;
        miss->state = size <= BPE_LANE_SIZE ? BPE_PENDING : 0;
        if (miss->state)
            e->short_words[e->short_count++] = (bpe_word){
                .text = word->text, .size = (uint8_t)size, .whole = !(key.tail & BPE_FRAGMENT)};
    }
    return 0;
}

static void read_queue(bpe_encoder *e) {
    uint32_t *out = e->staged + e->staged_count;
    for (const bpe_queued *word = e->queue, *end = word + e->queued; word < end; word++) {
        const bpe_slot *slot = word->line;
        uint64_t count = slot->key.tail ^ word->tail;
        if (BPE_RARELY(slot->key.head != word->head || count - 1 >= BPE_SLOT_IDS))
            count = look_further(e, word, out);
        else
            memcpy(out, slot->ids, sizeof slot->ids);
        out += count;
    }
    e->staged_count = (size_t)(out - e->staged);
    e->queued = 0;
    if (e->missed + BPE_QUEUE > BPE_MISSES ||
        e->staged_count + BPE_QUEUE * BPE_SLOT_IDS > BPE_STAGED)
        settle(e);
}

/* For each size and flag, the bits of a key that are kept, with the tag as the lowest byte. */
#define KEEP(bytes) ((bytes) >= 8 ? ~0ull : (1ull << 8 * ((bytes) & 7)) - 1)
#define MASK(size, flag)                                                                           \
    {KEEP(size), (KEEP(BPE_MAX(size, 8) - 7) & ~0xffull) | (size) << 4 | (flag)}
#define FOUR(size, flag)                                                                           \
    MASK(size, flag), MASK(size + 1, flag), MASK(size + 2, flag), MASK(size + 3, flag)
#define ALL(flag) {FOUR(0, flag), FOUR(4, flag), FOUR(8, flag), FOUR(12, flag)}
static const bpe_key key_masks[2][BPE_SHORT + 1] = {ALL(0), ALL(BPE_FRAGMENT)};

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
    const bpe_key *masks = key_masks[fragment];
    const uint8_t *p = text + start, *tail_start = e->tail_start;
    unsigned shift = e->cache.shift;
    for (size_t size; ends < stop && (size = (size_t)(text + *ends - p)) <= longest;
         p += size, ends++, word++)
        enqueue(
            word, slots, shift, p,
            short_key(BPE_RARELY(p >= tail_start) ? e->tail + (p - tail_start) : p, masks[size]));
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
        if (e->queued == BPE_QUEUE) read_queue(e);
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

static void merge_by_chance(bpe_encoder *e, const uint8_t *text, const size_t *ends, size_t count) {
    for (size_t i = 0, start = 0; i < count && !e->error; start = ends[i++])
        if (!(e->error = bpe_merge_word(e->model, &e->merger,
                                        (bpe_slice){text + start, ends[i] - start}, true)))
            bpe_put_symbols(e, BPE_ITEMS(uint32_t, e->merger.merged),
                            BPE_COUNT(uint32_t, e->merger.merged));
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
    read_queue(e);
    settle(e);
}
