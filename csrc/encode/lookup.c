/* Reads the queued words from the cache.
 *
 * Hits are staged at once. Misses are listed with their places among the staged symbols, merged
 * together later, and spliced in on the way out. */
#include "encoder.h"

/* Returns NULL only on an error. */
static const uint32_t *symbols_of(bpe_encoder *e, const bpe_miss *miss, size_t *count) {
    if (miss->state == BPE_PENDING) {
        *count = e->short_words[miss->place].count;
        return e->short_words[miss->place].ids;
    }
    bpe_slice word = {miss->text, bpe_key_size(miss->key)};
    const uint32_t *spilled =
        miss->state == BPE_SPILLED ? bpe_cache_spilled(&e->cache, miss->place, word, count) : NULL;
    if (spilled || e->error) return spilled;
    e->error = bpe_merge_word(e->model, &e->merger, word, !(miss->key.tail & BPE_FRAGMENT));
    *count = BPE_COUNT(uint32_t, e->merger.merged);
    return e->error ? NULL : BPE_ITEMS(uint32_t, e->merger.merged);
}

/* For symbols with BPE_RUN more to read after them. Runs between misses are short and of any
 * length, so a copy of one fixed size spares a call and a wrong guess at a branch. */
BPE_INLINE void put_padded(bpe_encoder *e, const uint32_t *symbols, size_t count) {
    if (count > BPE_RUN || e->count + BPE_RUN > e->output.capacity || e->output.tokens ||
        e->model->irregular) {
        bpe_put_symbols(e, symbols, count);
    } else {
        memcpy(e->output.ids + e->count, symbols, BPE_RUN * sizeof *symbols);
        e->count += count;
    }
}

/* It goes on after an error, since no slot may stay pending. */
void bpe_settle(bpe_encoder *e) {
    if (e->short_count)
        bpe_merge_short(e->model, &e->lanes, e->short_words, e->short_count, e->merged);
    size_t given = 0;
    for (const bpe_miss *miss = e->misses; miss < e->misses + e->missed; miss++) {
        size_t count = 0;
        const uint32_t *ids = symbols_of(e, miss, &count);
        if (!e->error) {
            put_padded(e, e->staged + given, miss->staged - given);
            if (miss->state == BPE_PENDING)
                put_padded(e, ids, count);
            else
                bpe_put_symbols(e, ids, count);
        }
        given = miss->staged;
        if (miss->is_new) bpe_cache_store(&e->cache, miss->key, miss->text, ids, count);
    }
    if (!e->error) put_padded(e, e->staged + given, e->staged_count - given);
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
    *miss = (bpe_miss){.key = key,
                       .text = word->text,
                       .place = line->place,
                       .staged = (uint32_t)(out - e->staged),
                       .state = (uint8_t)state};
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

void bpe_read_queue(bpe_encoder *e) {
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
        bpe_settle(e);
}
