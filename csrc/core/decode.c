/* Turns ids into text, in three steps: join the tokens' bytes, replace what is not UTF-8, and
 * denormalize. The last two hold back an end that more ids could change, so that a stream gives the
 * same text as one call. */
#include "model/records.h"
#include "text/charsmap.h"

enum { IDS_AT_ONCE = 256 }; /* their records are fetched together */
enum { SHORT_TEXT = 32 };   /* bytes; SIMD does not pay for fewer, as a stream has */

struct bpe_decoder {
    const bpe_model *model;
    uint32_t flags;
    bool started;   /* past the place where a dummy prefix would be */
    bool space_due; /* before the next token, if one comes */
    int error;
    bpe_buffer joined, repaired, restored; /* the result of each step */
};

static const bpe_slice replacement_char = {(const uint8_t *)BPE_REPLACEMENT,
                                           sizeof BPE_REPLACEMENT - 1};

static void append_text(bpe_decoder *d, bpe_buffer *to, bpe_slice text) {
    if (!bpe_append(to, text.data, text.size)) d->error = BPE_ERROR_MEMORY;
}

static void drop_front(bpe_buffer *buffer, size_t size) {
    if (!size) return;
    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size);
}

/* ---- Replacing what is not UTF-8 ---- */

/* For text that starts with no whole character: how many of its bytes are the beginning of one.
 * They are tried one more at a time, with bytes after them that would complete the character. */
static size_t unfinished_char_size(const uint8_t *text, size_t size) {
    uint8_t second = text[0] == 0xed || text[0] == 0xf4 ? 0x80 : 0xa0; /* suits this lead byte */
    uint8_t completed[BPE_MAX_CHAR_SIZE] = {text[0], second, 0x80, 0x80};
    size_t taken = 0;
    while (taken < size && taken < BPE_MAX_CHAR_SIZE - 1) {
        uint32_t c;
        completed[taken] = text[taken];
        bpe_read_char(completed, sizeof completed, &c);
        if (c == BPE_INVALID) break;
        taken++;
    }
    return taken;
}

/* SentencePiece gives a U+FFFD for each bad byte. Byte models, like Python, give just one for all
 * the bytes of an unfinished character. */
static void repair(bpe_decoder *d, bool final) {
    const uint8_t *text = d->joined.data;
    size_t size = d->joined.size;
    size_t at = 0;
    while (at < size) {
        bool simd = d->model->simd && size - at >= SHORT_TEXT;
        size_t valid = bpe_valid_prefix(simd, text + at, size - at);
        append_text(d, &d->repaired, (bpe_slice){text + at, valid});
        at += valid;
        if (at == size) break;
        size_t unfinished = unfinished_char_size(text + at, size - at);
        if (!final && at + unfinished == size) break; /* the next id may finish it */
        append_text(d, &d->repaired, replacement_char);
        at += d->model->byte_mode && unfinished ? unfinished : 1;
    }
    drop_front(&d->joined, at);
}

/* ---- Denormalizing ---- */

/* What stands in for a rule where none matches. An earlier rule's key may have ended inside a
 * character, and what it left is replaced. */
static bpe_rule keep_char(const bpe_decoder *d, const uint8_t *text, size_t size) {
    if (d->flags & BPE_RAW_BYTES) return (bpe_rule){.size = 1, .value = {text, 1}};
    uint32_t c;
    size_t char_size = bpe_read_char(text, size, &c);
    if (c == BPE_INVALID) return (bpe_rule){.size = 1, .value = replacement_char};
    return (bpe_rule){.size = char_size, .value = {text, char_size}};
}

static void denormalize(bpe_decoder *d, bpe_buffer *from, bool final) {
    size_t at = 0;
    while (at < from->size) {
        bpe_slice rest = {from->data + at, from->size - at};
        bpe_rule rule = bpe_charsmap_match(&d->model->denormalizer, rest.data, rest.size);
        if (rule.walked > BPE_MAX_RULE_SIZE) d->error = BPE_ERROR_LIMIT;
        if (d->error) break;
        if (!final && rule.walked == rest.size) break; /* the next id may make a longer key */
        if (!rule.size) rule = keep_char(d, rest.data, rest.size);
        append_text(d, &d->restored, rule.value);
        at += rule.size;
    }
    drop_front(from, at);
}

/* ---- Joining ---- */

/* Writes a piece without its U+2581s, but with its real spaces, and returns the size. */
static size_t write_without_blocks(const bpe_model *m, uint32_t id, uint8_t *out) {
    bpe_slice piece = bpe_token_text(m, id);
    size_t size = 0;
    for (size_t at = 0; at < piece.size;) {
        bool is_block = bpe_is_block(piece.data + at, piece.size - at);
        bool is_dropped = m->escape ? piece.data[at] == ' ' : is_block; /* they are exchanged */
        if (!is_dropped) out[size++] = is_block ? ' ' : piece.data[at];
        at += is_block ? sizeof BPE_BLOCK - 1 : 1;
    }
    return size;
}

/* Whether SentencePiece takes the start of this piece for a dummy prefix. */
static bool has_dummy_prefix(const bpe_model *m, uint32_t id) {
    if (!(m->dummy || m->trim) || (int32_t)id == m->unk_id) return false;
    bpe_slice piece = bpe_token_text(m, id);
    return m->escape ? piece.data[0] == ' ' : bpe_is_block(piece.data, piece.size);
}

/* Takes the dummy prefix off the first token's text, and returns its new size. */
static size_t strip_start(bpe_decoder *d, uint32_t id, uint8_t *text, size_t size) {
    const bpe_model *m = d->model;
    bool strip = false;
    switch (m->strip) {
    case BPE_STRIP_FIRST_TOKEN:
        d->started = true;
        if (m->kinds[id] == BPE_BYTE || (int32_t)id == m->unk_id) return size;
        return write_without_blocks(m, id, text);
    case BPE_STRIP_ONE_SPACE: strip = size && text[0] == ' '; break;
    case BPE_STRIP_SPEC:
        if (m->skippable[id]) return size; /* the text starts after a special token */
        strip = has_dummy_prefix(m, id);
        break;
    }
    if (strip) {
        size--;
        memmove(text, text + 1, size);
    }
    /* A model that trims spaces goes on stripping until some text is left. */
    d->started = size || (strip && !m->trim);
    return size;
}

/* Leaves out the word suffix at the end of a token's text, and returns its new size. */
static size_t strip_suffix(const bpe_model *m, const uint8_t *text, size_t size) {
    size_t suffix_size = m->word_suffix.size;
    if (!suffix_size || size < suffix_size) return size;
    return memcmp(text + size - suffix_size, m->word_suffix.data, suffix_size) ? size
                                                                               : size - suffix_size;
}

/* Joins a token that has no record, or that may be the first of the text. */
static void join_slowly(bpe_decoder *d, uint32_t id) {
    const bpe_model *m = d->model;
    if (bpe_token_kind(m, id) < 0) {
        d->error = BPE_ERROR_ID;
        return;
    }
    if (m->skippable[id] && (d->flags & BPE_SKIP_SPECIAL)) {
        /* In SentencePiece it still ends a run of byte tokens. */
        if (!m->byte_mode && m->strip == BPE_STRIP_SPEC && !(d->flags & BPE_RAW_BYTES))
            repair(d, true);
        return;
    }
    if (d->space_due) append_text(d, &d->joined, BPE_LITERAL(" "));
    if (!bpe_reserve(&d->joined, bpe_token_text(m, id).size + m->unk_surface.size + 1, 1)) {
        d->error = BPE_ERROR_MEMORY;
        return;
    }
    uint8_t *out = d->joined.data + d->joined.size;
    size_t size;
    if ((int32_t)id == m->unk_id && !m->byte_mode) {
        size = m->unk_surface.size;
        memcpy(out, m->unk_surface.data, size);
    } else {
        size = bpe_write_decoded(m, id, out);
    }
    if (bpe_joins_wordpieces(m)) size = bpe_join_wordpiece(m, out, size, !d->started);
    if (!d->started) size = strip_start(d, id, out, size);
    size_t kept = m->joining == BPE_JOIN_SUFFIX ? strip_suffix(m, out, size) : size;
    d->space_due = m->joining == BPE_JOIN_SPACES || kept < size;
    d->joined.size += kept;
}

/* Joins tokens up to the first that has no record, and returns how many. Each record is copied
 * whole, and the next one overwrites what lies past its text. `joined` has room for that. */
BPE_INLINE size_t join_records(bpe_decoder *d, const uint32_t *ids, size_t count) {
    const bpe_record *records = d->model->records;
    uint32_t vocab_size = d->model->vocab_size;
    uint8_t *out = d->joined.data + d->joined.size;
    size_t i = 0;
    for (; i < count && ids[i] < vocab_size; i++) {
        const bpe_record *record = &records[ids[i]];
        size_t size = record->size;
        if (size == BPE_NO_RECORD) break;
        memcpy(out, record, sizeof *record);
        out += size;
    }
    d->joined.size = (size_t)(out - d->joined.data);
    return i;
}

static void join(bpe_decoder *d, const uint32_t *ids, size_t count) {
    const bpe_record *records = d->model->records;
    uint32_t vocab_size = d->model->vocab_size;
    size_t done = 0, fetched = 0;
    while (done < count && !d->error) {
        size_t stop = BPE_MIN(count, done + IDS_AT_ONCE);
        if (!bpe_reserve(&d->joined, stop - done, sizeof *records)) {
            d->error = BPE_ERROR_MEMORY;
            return;
        }
        for (; fetched < stop; fetched++) BPE_PREFETCH(&records[BPE_MIN(ids[fetched], vocab_size)]);
        if (d->started) done += join_records(d, ids + done, stop - done);
        if (done < stop) join_slowly(d, ids[done++]);
    }
}

/* ---- The calls ---- */

ptrdiff_t bpe_decoder_feed(bpe_decoder *d, const uint32_t *ids, size_t count, int final,
                           const char **text) {
    join(d, ids, count);
    bpe_buffer *result = &d->joined;
    if (!(d->flags & BPE_RAW_BYTES)) {
        repair(d, final);
        result = &d->repaired;
    }
    if (d->model->denormalizer.cells) {
        denormalize(d, result, final);
        result = &d->restored;
    }
    ptrdiff_t size = d->error ? d->error : (ptrdiff_t)result->size;
    *text = result->data ? (const char *)result->data : "";
    result->size = 0;
    if (final || d->error) bpe_decoder_reset(d, d->flags);
    return size;
}

void bpe_decoder_reset(bpe_decoder *d, uint32_t flags) {
    d->flags = flags;
    d->started = false;
    d->space_due = false;
    d->error = BPE_OK;
    d->joined.size = 0;
    d->repaired.size = 0;
    d->restored.size = 0;
}

int bpe_decoder_is_idle(const bpe_decoder *d) {
    return d->started && !d->space_due && !d->joined.size && !d->repaired.size;
}

ptrdiff_t bpe_decode_inside(bpe_decoder *d, uint32_t id, const char **text) {
    unsigned joining = d->model->joining;
    bpe_decoder_reset(d, BPE_RAW_BYTES);
    d->started = true;
    d->space_due = joining == BPE_JOIN_SPACES;
    join_slowly(d, id);
    if (d->space_due && joining == BPE_JOIN_SUFFIX) append_text(d, &d->joined, BPE_LITERAL(" "));
    *text = (const char *)d->joined.data;
    return d->error ? d->error : (ptrdiff_t)d->joined.size;
}

ptrdiff_t bpe_decoder_push(bpe_decoder *d, uint32_t id, const char **text) {
    *text = "";
    if (bpe_token_kind(d->model, id) < 0) return BPE_ERROR_ID;
    return bpe_decoder_feed(d, &id, 1, false, text);
}

ptrdiff_t bpe_decoder_flush(bpe_decoder *d, const char **text) {
    return bpe_decoder_feed(d, NULL, 0, true, text);
}

bpe_decoder *bpe_decoder_new(const bpe_model *model, uint32_t flags) {
    bpe_decoder *d = calloc(1, sizeof *d);
    if (!d) return NULL;
    d->model = model;
    d->flags = flags;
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
    ptrdiff_t size = bpe_decoder_feed(d, ids, count, true, &all);
    if (size > 0 && capacity) memcpy(text, all, BPE_MIN((size_t)size, capacity));
    bpe_decoder_free(d);
    return size;
}
