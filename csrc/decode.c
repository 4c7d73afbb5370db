/* Ids to text, in three steps: join the tokens' bytes, replace what is not UTF-8, denormalize.
 * The last two hold back an end that more ids could change, so that a stream gives the same text as
 * one call. */
#include "model/model.h"

enum { SLOW = 0xff, BATCH = 256 };

struct bpe_decoder {
    const bpe_model *model;
    uint32_t flags;
    bool started; /* past the place where a dummy prefix would be */
    int error;
    bpe_buffer joined, repaired, restored; /* the result of each step */
};

/* Writes what a token decodes to in the middle of a text, which is no longer than its own text. */
static size_t write_token(const bpe_model *m, uint32_t id, uint8_t *out) {
    bpe_slice text = bpe_token_text(m, id);
    if (m->kinds[id] == BPE_BYTE) return *out = (uint8_t)bpe_piece_byte(text), 1;
    if (m->byte_mode || (m->escape && m->kinds[id] < BPE_INERT))
        return memcpy(out, text.data, text.size), text.size;
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++, size++) {
        out[size] = text.data[i];
        if (bpe_is_block(text.data + i, text.size - i)) out[size] = ' ', i += 2;
    }
    return size;
}

bool bpe_load_records(bpe_model *m, bpe_error *error) {
    if (!(m->records = bpe_table(m->vocab_size, sizeof *m->records, 0)))
        return bpe_fail_memory(error);
    for (uint32_t id = 0; id < m->vocab_size; id++) {
        size_t size = bpe_token_text(m, id).size;
        bool slow = !size || size > 15 || m->skippable[id] || (int32_t)id == m->unk_id;
        m->records[id].size = slow ? SLOW : (uint8_t)write_token(m, id, m->records[id].bytes);
    }
    return true;
}

static void put_bytes(bpe_decoder *d, bpe_buffer *to, const void *bytes, size_t size) {
    if (!bpe_append(to, bytes, size)) d->error = BPE_ERROR_MEMORY;
}

static void drop_front(bpe_buffer *buffer, size_t size) {
    if (size) memmove(buffer->data, buffer->data + size, buffer->size -= size);
}

/* How many bytes at the start of `p` begin a character, whole or not. */
static size_t hopeful_size(const uint8_t *p, size_t size) {
    uint8_t guess[4] = {p[0], p[0] == 0xed || p[0] == 0xf4 ? 0x80 : 0xa0, 0x80, 0x80};
    uint32_t c;
    size_t good = 0;
    for (; good < size && good < 3; good++) {
        guess[good] = p[good];
        if (bpe_read_char(guess, 4, &c) <= BPE_MAX(good, 1)) break;
    }
    return good;
}

/* SentencePiece gives a U+FFFD for each bad byte; byte models, like Python, one for each stump. */
static void repair(bpe_decoder *d, bool final) {
    size_t at = 0, size = d->joined.size;
    while (at < size) {
        const uint8_t *p = d->joined.data + at;
        size_t valid = bpe_valid_prefix(d->model->simd, p, size - at);
        put_bytes(d, &d->repaired, p, valid);
        if ((at += valid) == size) break;
        size_t stump = hopeful_size(p + valid, size - at);
        if (!final && at + stump == size) break;
        put_bytes(d, &d->repaired, BPE_REPLACEMENT, 3);
        at += d->model->byte_mode && stump ? stump : 1;
    }
    drop_front(&d->joined, at);
}

/* A rule's key may end inside a character, and what it leaves is no character. */
static bpe_rule keep_char(const bpe_decoder *d, const uint8_t *p, size_t size) {
    uint32_t c = 0;
    size = d->flags & BPE_RAW_BYTES ? 1 : bpe_read_char(p, size, &c);
    if (c == BPE_INVALID) return (bpe_rule){1, {(const uint8_t *)BPE_REPLACEMENT, 3}, 0};
    return (bpe_rule){size, {p, size}, 0};
}

static void denormalize(bpe_decoder *d, bpe_buffer *from, bool final) {
    size_t at = 0;
    while (at < from->size) {
        bpe_rule rule =
            bpe_charsmap_match(&d->model->denormalizer, from->data + at, from->size - at);
        if (rule.walked > BPE_MAX_RULE_SIZE) d->error = BPE_ERROR_LIMIT;
        if (d->error || (!final && at + rule.walked == from->size)) break;
        if (!rule.size) rule = keep_char(d, from->data + at, from->size - at);
        put_bytes(d, &d->restored, rule.value.data, rule.value.size);
        at += rule.size;
    }
    drop_front(from, at);
}

/* Takes the dummy prefix off the first token's text, and returns its new size. */
static size_t strip_start(bpe_decoder *d, uint32_t id, uint8_t *text, size_t size) {
    const bpe_model *m = d->model;
    size_t kept = 0;
    if (m->strip == BPE_STRIP_FIRST_TOKEN) {
        for (size_t i = 0; i < size; i++)
            if (text[i] != ' ' || m->kinds[id] == BPE_BYTE) text[kept++] = text[i];
        d->started = true;
        return kept;
    }
    bool strip = m->strip == BPE_STRIP_ONE_SPACE && size && text[0] == ' ';
    if (m->strip == BPE_STRIP_SPEC) {
        if (m->skippable[id]) return size;
        bpe_slice piece = bpe_token_text(m, id);
        strip = (m->dummy || m->trim) && (int32_t)id != m->unk_id &&
                (m->escape ? piece.data[0] == ' ' : bpe_is_block(piece.data, piece.size));
    }
    if (strip) memmove(text, text + 1, --size);
    d->started = size || (strip && !m->trim);
    return size;
}

static void join_slowly(bpe_decoder *d, uint32_t id) {
    const bpe_model *m = d->model;
    if (bpe_token_kind(m, id) < 0) {
        d->error = BPE_ERROR_ID;
    } else if (m->skippable[id] && d->flags & BPE_SKIP_SPECIAL) {
        /* In SentencePiece it still ends a run of byte tokens. */
        if (!m->byte_mode && m->strip == BPE_STRIP_SPEC && !(d->flags & BPE_RAW_BYTES))
            repair(d, true);
    } else if (!bpe_reserve(&d->joined, bpe_token_text(m, id).size + m->unk_surface.size, 1)) {
        d->error = BPE_ERROR_MEMORY;
    } else {
        uint8_t *out = d->joined.data + d->joined.size;
        size_t size = m->unk_surface.size;
        if ((int32_t)id == m->unk_id)
            memcpy(out, m->unk_surface.data, size);
        else
            size = write_token(m, id, out);
        d->joined.size += d->started ? size : strip_start(d, id, out, size);
    }
}

/* Copies all 16 bytes of each record and moves on by its size: no branch depends on a token. */
static void join(bpe_decoder *d, const uint32_t *ids, size_t count) {
    const bpe_record *records = d->model->records;
    uint32_t limit = d->model->vocab_size;
    for (size_t i = 0, fetched = 0; i < count && !d->error;) {
        size_t stop = BPE_MIN(count, i + BATCH);
        if (!bpe_reserve(&d->joined, stop - i, sizeof *records)) {
            d->error = BPE_ERROR_MEMORY;
            break;
        }
        for (; fetched < stop; fetched++) BPE_PREFETCH(&records[BPE_MIN(ids[fetched], limit)]);
        uint8_t *out = d->joined.data + d->joined.size;
        if (d->started) {
            for (; i < stop && ids[i] < limit && records[ids[i]].size != SLOW; i++) {
                const bpe_record *record = &records[ids[i]];
                memcpy(out, record, sizeof *record);
                out += record->size;
            }
        }
        d->joined.size = (size_t)(out - d->joined.data);
        if (i < stop) join_slowly(d, ids[i++]);
    }
}

ptrdiff_t bpe_decoder_feed(bpe_decoder *d, const uint32_t *ids, size_t count, int final,
                           const char **text) {
    bpe_buffer *result = &d->joined;
    join(d, ids, count);
    if (!(d->flags & BPE_RAW_BYTES)) repair(d, final), result = &d->repaired;
    if (d->model->denormalizer.cells) denormalize(d, result, final), result = &d->restored;
    ptrdiff_t size = d->error ? d->error : (ptrdiff_t)result->size;
    *text = result->data ? (const char *)result->data : "";
    result->size = 0;
    if (final || d->error) bpe_decoder_reset(d, d->flags);
    return size;
}

void bpe_decoder_reset(bpe_decoder *d, uint32_t flags) {
    d->flags = flags;
    d->started = false;
    d->error = BPE_OK;
    d->joined.size = d->repaired.size = d->restored.size = 0;
}

ptrdiff_t bpe_decoder_push(bpe_decoder *d, uint32_t id, const char **text) {
    *text = "";
    return bpe_token_kind(d->model, id) < 0 ? BPE_ERROR_ID : bpe_decoder_feed(d, &id, 1, 0, text);
}

ptrdiff_t bpe_decoder_flush(bpe_decoder *d, const char **text) {
    return bpe_decoder_feed(d, NULL, 0, 1, text);
}

bpe_decoder *bpe_decoder_new(const bpe_model *model, uint32_t flags) {
    bpe_decoder *d = calloc(1, sizeof *d);
    if (d) d->model = model, d->flags = flags;
    return d;
}

void bpe_decoder_free(bpe_decoder *d) {
    if (!d) return;
    bpe_release(&d->joined);
    bpe_release(&d->repaired);
    bpe_release(&d->restored);
    free(d);
}

ptrdiff_t bpe_decode(const bpe_model *model, const uint32_t *ids, size_t count, uint32_t flags,
                     char *text, size_t capacity) {
    bpe_decoder *d = bpe_decoder_new(model, flags);
    if (!d) return BPE_ERROR_MEMORY;
    const char *all;
    ptrdiff_t size = bpe_decoder_feed(d, ids, count, 1, &all);
    if (size > 0 && capacity) memcpy(text, all, BPE_MIN((size_t)size, capacity));
    bpe_decoder_free(d);
    return size;
}
