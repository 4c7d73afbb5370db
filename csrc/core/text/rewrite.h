/* Changing a text while keeping track of where each byte came from.
 *
 * Every step that changes text does so by replacing stretches of it, from left to right. The text
 * is copied only once something is replaced, so a step that finds nothing to do costs no memory. */
#ifndef BPE_REWRITE_H
#define BPE_REWRITE_H

#include "../base/base.h"

/* Bytes of the caller's text. */
typedef struct {
    size_t start, end;
} bpe_span;

typedef struct {
    bpe_slice bytes;
    const bpe_span *spans; /* one for each byte; if NULL, byte i is the caller's byte base + i */
    size_t base;
} bpe_text;

BPE_INLINE bpe_text bpe_text_part(const bpe_text *text, size_t start, size_t end) {
    bpe_slice part = {text->bytes.data + start, end - start};
    return (bpe_text){part, text->spans ? text->spans + start : NULL, text->base + start};
}

/* Where the bytes from `start` to `end` came from. The text is not empty. */
BPE_INLINE bpe_span bpe_span_of(const bpe_text *text, size_t start, size_t end) {
    if (!text->spans) return (bpe_span){text->base + start, text->base + end};
    size_t from = start < text->bytes.size ? text->spans[start].start : text->spans[start - 1].end;
    return (bpe_span){from, end > start ? text->spans[end - 1].end : from};
}

/* It writes to two buffers in turn, so one result may be the next input, and lasts no longer. */
typedef struct {
    bool wants_spans;
    size_t source_size; /* of the text before the first step, which bounds how far it may grow */
    bool dropped_start; /* set when a text's first bytes are deleted */
    int error;

    bpe_text input;
    size_t done; /* the input before this offset is in the output */
    bool changed;
    unsigned turn;
    bpe_buffer bytes[2], spans[2];
} bpe_rewriter;

void bpe_rewrite_begin(bpe_rewriter *r, bpe_text input);

/* Puts `content` in the place of the input from `start` to `end`, which lies past all that was
 * replaced before. The content's last byte gets that span, and the others are empty. */
void bpe_rewrite(bpe_rewriter *r, size_t start, size_t end, bpe_slice content);

/* Where an offset of the input, past all that was replaced, will be in the result. */
BPE_INLINE size_t bpe_rewritten_offset(const bpe_rewriter *r, size_t offset) {
    return r->bytes[r->turn].size + (offset - r->done);
}

/* Returns the result, which is empty after an error. */
bpe_text bpe_rewrite_end(bpe_rewriter *r);

size_t bpe_rewriter_memory(const bpe_rewriter *r);
void bpe_rewriter_release(bpe_rewriter *r);

#endif
