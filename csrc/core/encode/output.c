/* Writes symbols out. Most are ids already, and are copied in bulk.
 *
 * In an irregular model they go one by one: an unused token is split back into its parts, and a
 * character that has no token becomes its bytes or the unknown token. They also go one by one to
 * get their offsets, which are found by walking the normalized text. */
#include "encoder.h"

enum { MOST_SPLIT_DEPTH = 100 }; /* sentencepiece splits an unused token no further */

/* How many of `count` more ids the output has room for. That of a batch grows to take them. */
static size_t room_for(bpe_encoder *e, size_t count) {
    bpe_writer *writer = &e->writer;
    if (writer->count + count <= writer->output.capacity) return count;
    if (writer->batch_ids && !e->error) {
        bpe_buffer *ids = writer->batch_ids;
        ids->size = writer->count * sizeof(uint32_t);
        if (bpe_reserve(ids, count, sizeof(uint32_t))) {
            writer->output.ids = BPE_ITEMS(uint32_t, *ids);
            writer->output.capacity = ids->capacity / sizeof(uint32_t);
            return count;
        }
        e->error = BPE_ERROR_MEMORY;
    }
    return writer->output.capacity - BPE_MIN(writer->count, writer->output.capacity);
}

void bpe_put_token(bpe_encoder *e, uint32_t id, size_t start, size_t end) {
    bpe_writer *writer = &e->writer;
    if (room_for(e, 1)) {
        if (writer->output.tokens) {
            /* A token may be found in the whitespace that the one before has taken. */
            size_t taken = writer->count ? writer->output.tokens[writer->count - 1].end : 0;
            writer->output.tokens[writer->count] =
                (bpe_token){id, BPE_MAX(start, taken), BPE_MAX(end, taken)};
        } else {
            writer->output.ids[writer->count] = id;
        }
    }
    writer->count++;
    writer->after_unknown = false;
}

void bpe_put_document_end(bpe_encoder *e) {
    bpe_writer *writer = &e->writer;
    uint64_t end = writer->count;
    if (!bpe_append(writer->batch_ends, &end, sizeof end)) e->error = BPE_ERROR_MEMORY;
    if (!e->error) writer->batch_ids->size = writer->count * sizeof(uint32_t);
    writer->after_unknown = false;
    writer->sum = 0;
}

/* Moves over `size` bytes of normalized text, not counting those that were dropped, and returns
 * their place in the caller's text. */
static bpe_span advance(bpe_encoder *e, size_t size) {
    if (!e->writer.output.tokens) return (bpe_span){0}; /* nobody asks, and the text may be gone */
    bpe_source *source = &e->writer.source;
    bpe_slice text = source->text.bytes;
    size_t start = source->cursor;
    if (e->writer.dropping_bytes) {
        while (size && source->cursor < text.size)
            if (e->model->byte_symbols[text.data[source->cursor++]] != BPE_NO_SYMBOL) size--;
    } else {
        source->cursor += size;
    }
    return bpe_span_of(&source->text, start, source->cursor);
}

/* Writes a token that stands for the next `size` bytes of normalized text. */
static void put_id(bpe_encoder *e, uint32_t id, size_t size) {
    bpe_span span = advance(e, size);
    bpe_put_token(e, id, span.start, span.end);
}

BPE_INLINE size_t own_size(const bpe_model *m, uint32_t id) {
    /* Hugging Face's Unigram gives a byte token here only for its spelling, such as <0x41>. */
    bool is_byte = !m->byte_mode && m->kinds[id] == BPE_BYTE && !bpe_has_double_scores(m);
    return is_byte ? 1 : bpe_token_text(m, id).size;
}

/* How many bytes of normalized text a token stands for. */
static size_t size_in_text(const bpe_encoder *e, uint32_t id) {
    const bpe_model *m = e->model;
    const bpe_source *source = &e->writer.source;
    size_t size = own_size(m, id);
    if (!m->marks_words || !e->writer.output.tokens) return size;
    /* Such a model's words come one at a time. A suffix is what passes the word's end. */
    size_t rest = source->text.bytes.size - source->cursor;
    if (bpe_is_wordpiece(m) && (int32_t)id == m->unk_id) return rest;
    if (source->cursor) size -= BPE_MIN(size, m->subword_prefix.size);
    return BPE_MIN(size, rest);
}

static void put_unknown(bpe_encoder *e, uint32_t c) {
    const bpe_model *m = e->model;
    bpe_writer *writer = &e->writer;
    uint8_t bytes[BPE_MAX_CHAR_SIZE];
    size_t size = m->byte_mode ? 1 : bpe_write_char(c, bytes);
    if (m->byte_fallback) {
        size_t count = m->escape && c == ' ' ? bpe_write_char(BPE_BLOCK_CHAR, bytes) : size;
        /* The last byte has the character's span, and the others have empty ones. */
        for (size_t i = 0; i < count; i++)
            put_id(e, m->byte_symbols[bytes[i]], i + 1 == count ? size : 0);
    } else if (writer->after_unknown) {
        size_t end = advance(e, size).end;
        if (writer->output.tokens && writer->count <= writer->output.capacity) {
            bpe_token *unknown = &writer->output.tokens[writer->count - 1];
            unknown->end = BPE_MAX(unknown->end, end);
        }
    } else {
        put_id(e, (uint32_t)m->unk_id, size);
        writer->after_unknown = m->unknown_runs;
    }
}

static void end_word(bpe_writer *writer) {
    bpe_source *source = &writer->source;
    writer->after_unknown = false;
    if (!writer->output.tokens || !source->words_left) return;
    source->text = bpe_text_part(&source->words, source->end[0], source->end[1]);
    source->cursor = 0;
    source->end++;
    source->words_left--;
}

static void put_symbol(bpe_encoder *e, uint32_t symbol, int depth) {
    const bpe_model *m = e->model;
    if (symbol == BPE_WORD_END) {
        end_word(&e->writer);
    } else if (symbol >= m->vocab_size) {
        if (symbol & BPE_STARTS_RUN) e->writer.after_unknown = false;
        put_unknown(e, (symbol & BPE_NO_SYMBOL) - m->vocab_size);
    } else if (bpe_has_parts(m, symbol) && depth <= MOST_SPLIT_DEPTH) {
        put_symbol(e, m->parts[2 * symbol], depth + 1);
        put_symbol(e, m->parts[2 * symbol + 1], depth + 1);
    } else {
        put_id(e, symbol, size_in_text(e, symbol));
    }
}

static void copy_ids(bpe_encoder *e, const uint32_t *ids, size_t count) {
    bpe_writer *writer = &e->writer;
    size_t room = room_for(e, count);
    if (room) memcpy(writer->output.ids + writer->count, ids, room * sizeof *ids);
    writer->count += count;
}

/* The usual way to offsets, for symbols that are ids and carry no marks of words. It gives what
 * put_symbol() would, and returns how many it has written. */
static size_t put_plain_tokens(bpe_encoder *e, const uint32_t *symbols, size_t count) {
    const bpe_model *m = e->model;
    bpe_writer *writer = &e->writer;
    if (m->parts || m->marks_words || writer->dropping_bytes || room_for(e, count) < count)
        return 0;
    const bpe_text text = writer->source.text;
    bpe_token *tokens = writer->output.tokens + writer->count;
    size_t cursor = writer->source.cursor, taken = writer->count ? tokens[-1].end : 0, done = 0;
    for (; done < count; done++) {
        uint32_t id = symbols[done];
        if (id >= m->vocab_size) break;
        size_t size = own_size(m, id);
        bpe_span span = bpe_span_of(&text, cursor, cursor + size);
        tokens[done] = (bpe_token){id, BPE_MAX(span.start, taken), BPE_MAX(span.end, taken)};
        taken = tokens[done].end;
        cursor += size;
    }
    writer->source.cursor = cursor;
    writer->count += done;
    if (done) writer->after_unknown = false;
    return done;
}

static void put_irregular(bpe_encoder *e, const uint32_t *symbols, size_t count) {
    const bpe_model *m = e->model;
    bool may_copy = !e->writer.output.tokens && !m->parts;
    for (size_t at = 0; at < count; at++) {
        size_t start = at;
        while (may_copy && at < count && symbols[at] < m->vocab_size) at++;
        if (at > start) {
            copy_ids(e, symbols + start, at - start);
            e->writer.after_unknown = false;
        }
        if (e->writer.output.tokens) at += put_plain_tokens(e, symbols + at, count - at);
        if (at < count) put_symbol(e, symbols[at], 0);
    }
}

static void put_guarded(bpe_encoder *e, const uint32_t *symbols, size_t count) {
    enum { AT_ONCE = 256 };
    float *sum = &e->writer.sum;
    for (size_t at = 0; at < count;) {
        uint32_t passed[AT_ONCE];
        size_t most = BPE_MIN(count - at, AT_ONCE);
        size_t passed_count = bpe_pass_guards(e->model, sum, symbols + at, most, passed);
        put_irregular(e, passed, passed_count);
        at += passed_count;
        if (passed_count == most) continue;

        ptrdiff_t replaced =
            bpe_search_again(e->model, &e->searcher, sum, symbols + at, count - at);
        if (replaced < 0) {
            e->error = (int)replaced;
            return;
        }
        bpe_buffer found = e->searcher.symbols;
        put_irregular(e, BPE_ITEMS(uint32_t, found), BPE_COUNT(uint32_t, found));
        at += (size_t)replaced;
    }
}

void bpe_put_symbols(bpe_encoder *e, const uint32_t *symbols, size_t count) {
    if (bpe_symbols_are_output(e)) {
        copy_ids(e, symbols, count);
    } else if (!e->error) { /* after one, the symbols may no longer match the text */
        if (bpe_carries_sum(e->model))
            put_guarded(e, symbols, count);
        else
            put_irregular(e, symbols, count);
    }
}
