/* Turns merged symbols into what the caller gets. Most are ids already. Here unused tokens fall
 * back into their parts, unknown characters become bytes or one unknown id, and tokens get their
 * offsets by walking the normalized text. */
#include "encoder.h"

enum { MOST_DEPTH = 100 }; /* sentencepiece splits an unused token no further */

void bpe_put_token(bpe_encoder *e, uint32_t id, size_t start, size_t end) {
    if (e->count < e->output.capacity) {
        if (e->output.tokens)
            e->output.tokens[e->count] = (bpe_token){id, start, end};
        else
            e->output.ids[e->count] = id;
    }
    e->count++;
    e->after_unknown = false;
}

/* Moves over `width` bytes of normalized text, and returns the place in the caller's text. */
static size_t advance(bpe_encoder *e, size_t width) {
    if (!e->dropping_bytes)
        e->cursor += width;
    else
        while (width && e->cursor < e->current.size)
            width -= e->model->byte_symbols[e->current.data[e->cursor++]] != BPE_NO_SYMBOL;
    return e->base + (e->origins ? e->origins[e->cursor] : e->cursor);
}

static void put_id(bpe_encoder *e, uint32_t id, size_t width) {
    size_t start = advance(e, 0);
    bpe_put_token(e, id, start, advance(e, width));
}

static void put_unknown(bpe_encoder *e, uint32_t c) {
    const bpe_model *m = e->model;
    uint8_t bytes[4];
    size_t width = bpe_write_char(c, bytes), size = width;
    if (m->byte_fallback) {
        if (m->escape && c == ' ') size = bpe_write_char(0x2581, bytes);
        for (size_t i = 0; i < size; i++)
            put_id(e, m->byte_symbols[bytes[i]], i + 1 == size ? width : 0);
    } else if (e->after_unknown) {
        size_t end = advance(e, width);
        if (e->output.tokens && e->count <= e->output.capacity)
            e->output.tokens[e->count - 1].end = end;
    } else {
        put_id(e, (uint32_t)m->unk_id, width);
        e->after_unknown = true;
    }
}

static void put_symbol(bpe_encoder *e, uint32_t symbol, int depth) {
    const bpe_model *m = e->model;
    if (symbol >= m->vocab_size) {
        put_unknown(e, symbol - m->vocab_size);
    } else if (m->parts && m->parts[2 * symbol] != UINT32_MAX && depth <= MOST_DEPTH) {
        put_symbol(e, m->parts[2 * symbol], depth + 1);
        put_symbol(e, m->parts[2 * symbol + 1], depth + 1);
    } else {
        put_id(e, symbol, m->kinds[symbol] == BPE_BYTE ? 1 : bpe_token_text(m, symbol).size);
    }
}

void bpe_put_symbols(bpe_encoder *e, const uint32_t *symbols, size_t count) {
    if (e->output.tokens || e->model->irregular) {
        for (size_t i = 0; i < count; i++) put_symbol(e, symbols[i], 0);
        return;
    }
    if (count && e->count < e->output.capacity)
        memcpy(e->output.ids + e->count, symbols,
               BPE_MIN(count, e->output.capacity - e->count) * sizeof *symbols);
    e->count += count;
}
