/* Reads the queued words from the cache, and settles those that miss. queue.h gives the plan. */
#include "segment.h"

/* ---- Settling ---- */

/* Writes symbols that have BPE_COPY_SYMBOLS more to read after them. The runs between misses are
 * short and of any length, so a copy of one fixed size spares a call and a wrongly guessed branch.
 */
BPE_INLINE void put_padded(bpe_encoder *e, const uint32_t *symbols, size_t count) {
    bpe_writer *writer = &e->writer;
    if (count <= BPE_COPY_SYMBOLS && bpe_symbols_are_output(e) &&
        writer->count + BPE_COPY_SYMBOLS <= writer->output.capacity) {
        memcpy(writer->output.ids + writer->count, symbols, BPE_COPY_SYMBOLS * sizeof *symbols);
        writer->count += count;
    } else {
        bpe_put_symbols(e, symbols, count);
    }
}

/* The symbols of a miss that has no lane, or NULL after an error. */
static const uint32_t *read_or_merge(bpe_encoder *e, const bpe_miss *miss, size_t *count) {
    bpe_slice word = {miss->text, bpe_key_size(miss->key)};
    if (miss->kind == BPE_FROM_SPILL) {
        const uint32_t *spilled = bpe_cache_spilled(&e->cache, miss->spill_place, word, count);
        if (spilled) return spilled;
    }
    bool whole = !(miss->key.tail & BPE_FRAGMENT);
    if (!e->error) e->error = bpe_segment_word(e, word, whole);
    if (e->error) return NULL;
    *count = BPE_COUNT(uint32_t, e->merger.merged);
    return BPE_ITEMS(uint32_t, e->merger.merged);
}

BPE_INLINE void settle_miss(bpe_encoder *e, const bpe_miss *miss) {
    const uint32_t *symbols = NULL;
    size_t count = 0;
    if (miss->kind == BPE_FROM_LANE) {
        const bpe_word *word = &e->queue.lane_words[miss->lane_word];
        symbols = word->symbols;
        count = word->count;
        put_padded(e, symbols, count);
    } else if (miss->kind == BPE_DOCUMENT_END) {
        bpe_put_document_end(e);
    } else {
        symbols = read_or_merge(e, miss, &count);
        bpe_put_symbols(e, symbols, count);
    }
    if (miss->fills_slot) bpe_cache_store(&e->cache, miss->key, miss->text, symbols, count);
}

/* No word may be queued, since the cache may move. An error does not stop it, since no slot may
 * stay pending. */
static void settle(bpe_encoder *e) {
    bpe_queue *queue = &e->queue;
    if (queue->lane_word_count) bpe_segment_short_words(e);
    size_t written = 0; /* of the staged symbols */
    const bpe_miss *end = queue->misses + queue->miss_count;
    for (const bpe_miss *miss = queue->misses; miss < end; miss++) {
        put_padded(e, queue->staged + written, miss->staged_before - written);
        written = miss->staged_before;
        settle_miss(e, miss);
    }
    put_padded(e, queue->staged + written, queue->staged_count - written);
    if (queue->miss_count && !bpe_cache_grow(&e->cache)) e->error = BPE_ERROR_MEMORY;
    queue->staged_count = 0;
    queue->miss_count = 0;
    queue->lane_word_count = 0;
    queue->long_word_bytes = 0;
}

/* ---- Looking up ---- */

BPE_INLINE bpe_miss *add_miss(bpe_queue *queue, bpe_miss_kind kind, const uint32_t *out) {
    bpe_miss *miss = &queue->misses[queue->miss_count++];
    miss->kind = (uint8_t)kind;
    miss->staged_before = (uint32_t)(out - queue->staged);
    miss->fills_slot = false;
    return miss;
}

/* Lists a word whose symbols are not in its slot. That is the first of its line, and `state` is 0
 * if it holds another word. */
BPE_INLINE void list_miss(bpe_encoder *e, const bpe_queued *word, unsigned state,
                          const uint32_t *out) {
    bpe_queue *queue = &e->queue;
    bpe_slot *slot = word->line;
    bpe_key key = {word->head, word->tail};
    size_t size = bpe_key_size(key);
    bpe_miss *miss = add_miss(queue, BPE_FROM_LANE, out);
    if (state == BPE_PENDING && size <= BPE_SHORT) {
        /* The same word missed a moment ago. Equal keys of long words would not prove that. */
        miss->lane_word = slot->lane_word;
        return;
    }
    miss->key = key;
    bpe_key_text(key, miss->short_text);
    miss->text = size <= BPE_SHORT ? miss->short_text : word->long_text;
    if (state == BPE_SPILLED && slot->spill_place >= e->cache.spill_start) {
        miss->kind = BPE_FROM_SPILL;
        miss->spill_place = slot->spill_place;
        BPE_PREFETCH(e->cache.spill + (slot->spill_place - e->cache.spill_start));
        return;
    }
    /* Taking the slot now lets the word's next uses share this merge. */
    slot->key = (bpe_key){key.head, key.tail | BPE_PENDING};
    miss->fills_slot = true;
    if (size > BPE_LANE_SIZE) {
        miss->kind = BPE_FROM_MERGER;
        return;
    }
    slot->lane_word = miss->lane_word = queue->lane_word_count;
    queue->lane_words[queue->lane_word_count++] =
        (bpe_word){.text = miss->text, .size = (uint8_t)size, .whole = !(key.tail & BPE_FRAGMENT)};
}

/* Takes an entry that is no hit in the first slot of its line. Returns the symbols it staged. */
static BPE_OUTLINE size_t look_further(bpe_encoder *e, const bpe_queued *word, uint32_t *out) {
    bpe_slot *line = word->line;
    bpe_key key = {word->head, word->tail};
    if (!key.tail) {
        add_miss(&e->queue, BPE_DOCUMENT_END, out);
        return 0;
    }
    unsigned state = bpe_slot_state(&line[0], key);
    if (!state) {
        /* The second slot comes first now: it either holds the word, or is the one to evict. */
        bpe_slot second = line[1];
        line[1] = line[0];
        line[0] = second;
        state = bpe_slot_state(&second, key);
        if (state >= 1 && state <= BPE_SLOT_SYMBOLS) {
            memcpy(out, second.symbols, sizeof second.symbols);
            return state;
        }
    }
    list_miss(e, word, state, out);
    return 0;
}

BPE_INLINE void look_up_queued(bpe_encoder *e) {
    bpe_queue *queue = &e->queue;
    uint32_t *out = queue->staged + queue->staged_count;
    const bpe_queued *end = queue->queued + queue->queued_count;
    for (const bpe_queued *word = queue->queued; word < end; word++) {
        /* On a hit, the two tails differ only by the slot's state, which counts its symbols. */
        const bpe_slot *slot = word->line;
        uint64_t count = slot->key.tail ^ word->tail;
        if (BPE_RARELY(slot->key.head != word->head || count < 1 || count > BPE_SLOT_SYMBOLS))
            count = look_further(e, word, out);
        else /* All four are copied, and the next word overwrites those that do not count. */
            memcpy(out, slot->symbols, sizeof slot->symbols);
        out += count;
    }
    queue->staged_count = (size_t)(out - queue->staged);
    queue->queued_count = 0;
}

void bpe_read_queue(bpe_encoder *e) {
    look_up_queued(e);
    if (e->queue.miss_count + BPE_QUEUED > BPE_MISSES ||
        e->queue.staged_count + BPE_QUEUED * BPE_SLOT_SYMBOLS > BPE_STAGED)
        settle(e);
}

void bpe_flush(bpe_encoder *e) {
    look_up_queued(e);
    settle(e);
}
