/* Hands words to the model's algorithm. BPE merges short words side by side, and the other
 * algorithms take one word at a time. */
#include "segment.h"

#include "../wordpiece/wordpiece.h"

/* For any algorithm but BPE. Writes a word's symbols, at most one for each of its bytes, and
 * returns how many there are, or an error code. */
static ptrdiff_t search_word(bpe_encoder *e, bpe_slice word, bool whole, uint32_t *symbols) {
    if (bpe_is_unigram(e->model))
        return bpe_unigram_word(e->model, &e->searcher, word, !whole, symbols);
    if (bpe_is_wordpiece(e->model)) return (ptrdiff_t)bpe_wordpiece_word(e->model, word, symbols);
    return BPE_ERROR_UNSUPPORTED;
}

int bpe_segment_word(bpe_encoder *e, bpe_slice word, bool whole) {
    if (bpe_is_bpe(e->model)) return bpe_merge_word(e->model, &e->merger, word, whole);
    bpe_buffer *result = &e->merger.merged;
    result->size = 0;
    if (!bpe_reserve(result, word.size, sizeof(uint32_t))) return BPE_ERROR_MEMORY;
    ptrdiff_t count = search_word(e, word, whole, BPE_ITEMS(uint32_t, *result));
    if (count < 0) return (int)count;
    result->size = (size_t)count * sizeof(uint32_t);
    return BPE_OK;
}

void bpe_segment_short_words(bpe_encoder *e) {
    bpe_queue *queue = &e->queue;
    uint32_t *out = queue->lane_symbols;
    if (bpe_is_bpe(e->model)) {
        bpe_merge_short(e->model, &queue->lanes, queue->lane_words, queue->lane_word_count, out);
        return;
    }
    for (size_t i = 0; i < queue->lane_word_count; i++) {
        bpe_word *word = &queue->lane_words[i];
        ptrdiff_t count = search_word(e, (bpe_slice){word->text, word->size}, word->whole, out);
        if (count < 0) e->error = (int)count;
        word->symbols = count < 0 ? NULL : out; /* which keeps a failure out of the cache */
        word->count = (uint8_t)BPE_MAX(count, 0);
        out += word->count;
    }
}
