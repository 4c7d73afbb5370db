/* Replaces stretches of a text, and copies what lies between them. */
#include "rewrite.h"

/* Steps that each lengthen a text could together fill all memory. No single rule goes past this. */
enum { MOST_GROWTH = BPE_MAX_RULE_SIZE, GROWTH_ALLOWANCE = 16 };

void bpe_rewrite_begin(bpe_rewriter *r, bpe_text input) {
    r->input = input;
    r->done = 0;
    r->changed = false;
    r->bytes[r->turn].size = 0;
    r->spans[r->turn].size = 0;
}

/* Appends bytes to the result. Returns the room for their spans, or NULL if none are wanted. */
static bpe_span *append_bytes(bpe_rewriter *r, const uint8_t *bytes, size_t size) {
    bpe_buffer *spans = &r->spans[r->turn];
    if (r->error) return NULL;
    if (!bpe_append(&r->bytes[r->turn], bytes, size) ||
        (r->wants_spans && !bpe_reserve(spans, size, sizeof(bpe_span)))) {
        r->error = BPE_ERROR_MEMORY;
        return NULL;
    }
    if (!r->wants_spans) return NULL;
    bpe_span *room = BPE_ITEMS(bpe_span, *spans) + BPE_COUNT(bpe_span, *spans);
    spans->size += size * sizeof(bpe_span);
    return room;
}

static void copy_input(bpe_rewriter *r, size_t end) {
    bpe_span *spans = append_bytes(r, r->input.bytes.data + r->done, end - r->done);
    for (size_t at = r->done; spans && at < end; at++)
        *spans++ = bpe_span_of(&r->input, at, at + 1);
}

void bpe_rewrite(bpe_rewriter *r, size_t start, size_t end, bpe_slice content) {
    if (start > r->done) copy_input(r, start);
    bpe_span *spans = append_bytes(r, content.data, content.size);
    if (spans && content.size) {
        bpe_span whole = bpe_span_of(&r->input, start, end);
        for (size_t i = 0; i + 1 < content.size; i++)
            spans[i] = (bpe_span){whole.start, whole.start};
        spans[content.size - 1] = whole;
    }
    if (end > 0 && r->bytes[r->turn].size == 0) r->dropped_start = true;
    if (r->bytes[r->turn].size / MOST_GROWTH > r->source_size + GROWTH_ALLOWANCE)
        r->error = BPE_ERROR_GROWTH;
    r->done = end;
    r->changed = true;
}

bpe_text bpe_rewrite_end(bpe_rewriter *r) {
    if (r->changed) copy_input(r, r->input.bytes.size);
    if (r->error) return bpe_text_part(&r->input, 0, 0);
    if (!r->changed) return r->input;
    bpe_slice bytes = {r->bytes[r->turn].data, r->bytes[r->turn].size};
    const bpe_span *spans = r->wants_spans ? BPE_ITEMS(bpe_span, r->spans[r->turn]) : NULL;
    r->turn ^= 1;
    return (bpe_text){bytes, spans, r->input.base};
}

size_t bpe_rewriter_memory(const bpe_rewriter *r) {
    return r->bytes[0].capacity + r->bytes[1].capacity + r->spans[0].capacity +
           r->spans[1].capacity;
}

void bpe_rewriter_release(bpe_rewriter *r) {
    for (size_t turn = 0; turn < 2; turn++) {
        bpe_release(&r->bytes[turn]);
        bpe_release(&r->spans[turn]);
    }
}
