/* The encoder: cuts added tokens out of a text, and takes each stretch between them through
 * normalization to the word cache. The steps are inlined, since a short text pays for each call. */
#include "../text/matcher.h"
#include "../text/normalize.h"
#include "../text/split.h"
#include "batch.h"
#include "encoder.h"

enum { PART_SIZE = 1 << 16, KEPT_SCRATCH = 1 << 20 };

bpe_encoder *bpe_encoder_new(const bpe_model *model, size_t cache_size) {
    bpe_encoder *e = calloc(1, sizeof *e);
    if (!e) return NULL;
    e->model = model;
    if (bpe_cache_init(&e->cache, cache_size)) return e;
    free(e);
    return NULL;
}

static void release_scratch(bpe_encoder *e) {
    bpe_release(&e->normalized);
    bpe_release(&e->origins);
    bpe_merger_release(&e->merger);
}

void bpe_encoder_free(bpe_encoder *e) {
    if (!e) return;
    release_scratch(e);
    free(e->cache.slots);
    free(e);
}

static void set_source(bpe_encoder *e, bpe_slice text, size_t base, const size_t *origins) {
    e->writer.source = (bpe_source){.text = text, .base = base, .origins = origins};
}

BPE_INLINE void split_and_queue(bpe_encoder *e, bpe_slice text) {
    size_t ends[BPE_ENDS_ROOM];
    while (text.size && !e->error) {
        size_t count = bpe_split(e->model, text.data, text.size, ends);
        bpe_queue_words(e, text, ends, count);
        text.data += ends[count - 1];
        text.size -= ends[count - 1];
    }
}

/* Queues the words that the caller has found. */
static void queue_given_words(bpe_encoder *e, bpe_slice text, const uint64_t *given, size_t total) {
    size_t ends[BPE_ENDS];
    for (size_t done = 0; done < total && !e->error; done += BPE_ENDS) {
        size_t start = done ? (size_t)given[done - 1] : 0;
        size_t count = BPE_MIN(total - done, BPE_ENDS);
        for (size_t i = 0; i < count; i++) ends[i] = (size_t)given[done + i] - start;
        bpe_queue_words(e, (bpe_slice){text.data + start, text.size - start}, ends, count);
    }
}

/* Encodes text that starts at `base` in the caller's. Returns whether normalization left any. */
BPE_INLINE bool encode_part(bpe_encoder *e, bpe_slice text, size_t base, unsigned flags) {
    const bpe_model *m = e->model;
    set_source(e, text, base, NULL);
    if (!m->byte_mode || flags & BPE_ADD_SPACE) {
        bpe_buffer *origins = e->writer.output.tokens && !e->normal_offsets ? &e->origins : NULL;
        if ((e->error = bpe_normalize(m, text, flags, &e->normalized, origins))) return false;
        text = (bpe_slice){e->normalized.data, e->normalized.size};
        set_source(e, text, base, origins ? BPE_ITEMS(size_t, *origins) : NULL);
    }
    for (size_t at = 0; at < text.size && !e->error;) {
        size_t start = at;
        const bpe_entry *piece = bpe_search(&m->user, text.data, text.size, &at, NULL);
        split_and_queue(e, (bpe_slice){text.data + start, at - start});
        if (!piece) break;
        bpe_queue_symbol(e, piece->id);
        at += piece->text.size;
    }
    return text.size > 0;
}

/* A long stretch is normalized in parts, which keeps the copy small and in the processor's cache.
 */
BPE_INLINE bool encode_stretch(bpe_encoder *e, bpe_slice text, size_t base, unsigned flags) {
    bool any = false, whole = e->model->byte_mode || e->normal_offsets;
    for (size_t at = 0, size; at < text.size && !e->error; at += size) {
        size = text.size - at;
        if (!whole && size > 2 * PART_SIZE)
            size = bpe_boundary(e->model, (const char *)text.data + at, size, PART_SIZE);
        unsigned unless_last = at + size < text.size ? BPE_LAST : 0;
        any |= encode_part(e, (bpe_slice){text.data + at, size}, base + at, flags & ~unless_last);
        flags &= ~(unsigned)(BPE_FIRST | BPE_ADD_SPACE);
    }
    return any;
}

static bool needs_space(const bpe_model *m, bpe_slice stretch, size_t start, bool continued) {
    if (m->prefix == BPE_PREFIX_SPEC || (continued && !start)) return false;
    if (m->prefix == BPE_PREFIX_EVERY) return true;
    if (m->prefix == BPE_PREFIX_START_IF_MISSING && start) return false;
    return stretch.data[0] != ' ' && !(m->escape && bpe_is_block(stretch.data, stretch.size));
}

static bool is_space_char(const uint8_t *p, size_t size, size_t *width) {
    uint32_t c;
    *width = bpe_read_char(p, size, &c);
    return bpe_char_class(c) == BPE_SPACE;
}

/* Widens an added token's span over the whitespace that its flags claim, back to `floor` at most.
 */
static void claim_spaces(const bpe_entry *token, bpe_slice text, size_t floor, size_t *start,
                         size_t *end) {
    size_t width;
    while (token->flags & BPE_LSTRIP && *start > floor) {
        size_t from = *start - 1;
        while (from > floor && *start - from < 3 && bpe_is_continuation(text.data[from])) from--;
        if (!is_space_char(text.data + from, *start - from, &width) || from + width != *start)
            break;
        *start = from;
    }
    while (token->flags & BPE_RSTRIP && *end < text.size &&
           is_space_char(text.data + *end, text.size - *end, &width))
        *end += width;
}

static unsigned text_flags(const bpe_model *m, const bpe_options *options) {
    return (m->byte_mode || options->flags & BPE_LOSSLESS ? BPE_VERBATIM : 0u) |
           (options->flags & BPE_VALID ? BPE_CHECKED : 0u);
}

BPE_INLINE void encode_all(bpe_encoder *e, bpe_slice text, const bpe_options *options) {
    const bpe_model *m = e->model;
    bool continued = options->flags & BPE_CONTINUED, finished = !(options->flags & BPE_UNFINISHED);
    bool first = !continued;
    if (options->flags & BPE_BOS && !continued) bpe_queue_token(e, (uint32_t)m->bos_id, 0, 0);
    for (size_t at = 0; at < text.size && !e->error;) {
        size_t start = at;
        const bpe_entry *token = bpe_search(&m->added, text.data, text.size, &start, options);
        size_t end = start + (token ? token->text.size : 0);
        if (token) claim_spaces(token, text, at, &start, &end);
        if (start > at) {
            bpe_slice stretch = {text.data + at, start - at};
            unsigned flags = text_flags(m, options) | (first ? BPE_FIRST : 0u) |
                             (finished && !token ? BPE_LAST : 0u) |
                             (needs_space(m, stretch, at, continued) ? BPE_ADD_SPACE : 0u);
            if (encode_stretch(e, stretch, at, flags)) first = false;
        }
        if (token) bpe_queue_token(e, token->id, start, end);
        at = end;
    }
    if (options->flags & BPE_EOS && finished)
        bpe_queue_token(e, (uint32_t)m->eos_id, text.size, text.size);
}

static int check_options(const bpe_model *m, const bpe_options *options) {
    uint32_t flags = options->flags;
    if ((flags & BPE_BOS && m->bos_id < 0) || (flags & BPE_EOS && m->eos_id < 0) ||
        !(options->dropout >= 0 && options->dropout <= 1))
        return BPE_ERROR_ARGUMENT;
    for (size_t i = 1; i < options->allowed_count; i++)
        if (options->allowed[i] < options->allowed[i - 1]) return BPE_ERROR_ARGUMENT;
    if (!(flags & BPE_LOSSLESS)) return BPE_OK;
    bool specials = flags & BPE_ALLOW_SPECIAL || options->allowed_count;
    return m->lossless && !(specials && m->lossy_specials) ? BPE_OK : BPE_ERROR_LOSSY;
}

BPE_INLINE void begin_call(bpe_encoder *e, bpe_output output) {
    e->error = BPE_OK;
    e->writer.output = output;
    e->writer.count = 0;
    e->writer.batch_ids = NULL;
    e->writer.after_unknown = false;
}

BPE_INLINE bool begin_text(bpe_encoder *e, bpe_slice text, const bpe_options *options) {
    const bpe_model *m = e->model;
    e->writer.dropping_bytes = false;
    e->normal_offsets = options->flags & BPE_NORMAL_OFFSETS;
    if ((e->error = check_options(m, options))) return false;
    e->merger.dropout = (uint64_t)(int64_t)(options->dropout * (double)(1ull << BPE_DROPOUT_BITS));
    if (e->merger.dropout) /* one seed should not drop the same merges in every text */
        e->merger.random =
            bpe_hash(bpe_mix(options->seed ^ BPE_ODD_3, BPE_ODD_1), text.data, text.size);
    for (size_t i = 0; m->missing_bytes && i < text.size; i++)
        e->writer.dropping_bytes |= m->byte_symbols[text.data[i]] == BPE_NO_SYMBOL;
    if (e->writer.dropping_bytes && !(options->flags & BPE_SKIP_MISSING_BYTES))
        e->error = BPE_ERROR_MISSING_BYTE;
    return !e->error;
}

static ptrdiff_t end_call(bpe_encoder *e) {
    bpe_flush(e);
    if (e->normalized.capacity + e->origins.capacity + e->merger.symbols.capacity > KEPT_SCRATCH)
        release_scratch(e);
    return e->error ? e->error : (ptrdiff_t)e->writer.count;
}

BPE_INLINE ptrdiff_t encode_to(bpe_encoder *e, const char *text, size_t size,
                               const bpe_options *options, bpe_output output) {
    static const bpe_options defaults = {0};
    bpe_slice all = {(const uint8_t *)text, size};
    if (!options) options = &defaults;
    begin_call(e, output);
    if (begin_text(e, all, options)) encode_all(e, all, options);
    return end_call(e);
}

ptrdiff_t bpe_encode(bpe_encoder *e, const char *text, size_t size, const bpe_options *options,
                     uint32_t *ids, size_t capacity) {
    return encode_to(e, text, size, options, (bpe_output){ids, NULL, capacity});
}

ptrdiff_t bpe_tokenize(bpe_encoder *e, const char *text, size_t size, const bpe_options *options,
                       bpe_token *tokens, size_t capacity) {
    return encode_to(e, text, size, options, (bpe_output){NULL, tokens, capacity});
}

ptrdiff_t bpe_encode_words(bpe_encoder *e, const char *text, size_t size, const uint64_t *ends,
                           size_t count, const bpe_options *options, bpe_output output) {
    bpe_slice all = {(const uint8_t *)text, size};
    begin_call(e, output);
    if (!begin_text(e, all, options)) return end_call(e);
    for (size_t i = 0; ends && i < count; i++)
        if (ends[i] <= (i ? ends[i - 1] : 0)) return BPE_ERROR_ARGUMENT;
    if (ends && (count ? ends[count - 1] : 0) != size) return BPE_ERROR_ARGUMENT;
    unsigned flags = text_flags(e->model, options);
    if (!ends) {
        encode_stretch(e, all, 0, flags);
    } else if (e->model->byte_mode) {
        set_source(e, all, 0, NULL);
        queue_given_words(e, all, ends, count);
    } else {
        for (size_t i = 0, at = 0; i < count && !e->error; at = (size_t)ends[i++])
            encode_part(e, (bpe_slice){all.data + at, (size_t)ends[i] - at}, at, flags);
    }
    return end_call(e);
}

/* ---- Batches ---- */

void bpe_batch_begin(bpe_encoder *e, bpe_buffer *ids, bpe_buffer *ends, int32_t bos, int32_t eos) {
    begin_call(e, (bpe_output){BPE_ITEMS(uint32_t, *ids), NULL, ids->capacity / sizeof(uint32_t)});
    e->writer.count = BPE_COUNT(uint32_t, *ids);
    e->writer.batch_ids = ids;
    e->writer.batch_ends = ends;
    e->batch_bos = bos;
    e->batch_eos = eos;
}

int bpe_batch_add(bpe_encoder *e, const char *text, size_t size, const bpe_options *options) {
    bpe_slice all = {(const uint8_t *)text, size};
    if (e->error || !begin_text(e, all, options)) return e->error;
    if (e->batch_bos >= 0 && !(options->flags & BPE_CONTINUED))
        bpe_queue_token(e, (uint32_t)e->batch_bos, 0, 0);
    encode_all(e, all, options);
    if (e->batch_eos >= 0 && !(options->flags & BPE_UNFINISHED))
        bpe_queue_token(e, (uint32_t)e->batch_eos, size, size);
    bpe_queue_document_end(e);
    return e->error;
}

int bpe_batch_end(bpe_encoder *e) {
    end_call(e);
    return e->error;
}
