/* The encoder: has a text prepared, and queues the tokens and the words that come of it. */
#include "../bpe/cuts.h"
#include "../scan/split.h"
#include "batch.h"
#include "encoder.h"

enum { KEPT_SCRATCH = 1 << 20 };

/* ---- From prepared text to the queue ---- */

/* Some models have to know where each word ends: a run of unknown characters stops there, and the
 * offsets of tokens with a subword prefix or a word suffix depend on it. */
static void queue_one_by_one(bpe_encoder *e, bpe_text text, const size_t *ends, size_t count) {
    e->writer.source = (bpe_source){bpe_text_part(&text, 0, ends[0]), 0, text, ends, count - 1};
    for (size_t i = 0, start = 0; i < count; start = ends[i++]) {
        bpe_slice word = bpe_text_part(&text, start, ends[i]).bytes;
        bpe_queue_words(e, word, &word.size, 1);
        if (e->model->unknown_runs || e->writer.output.tokens) bpe_queue_word_end(e);
    }
}

/* Queues the first words of a text, and returns the rest of it. */
BPE_INLINE bpe_text queue_words(bpe_encoder *e, bpe_text text, const size_t *ends, size_t count) {
    const bpe_model *m = e->model;
    if (m->words_end_runs || (m->marks_words && e->writer.output.tokens))
        queue_one_by_one(e, text, ends, count);
    else
        bpe_queue_words(e, text.bytes, ends, count);
    if (e->writer.output.tokens) bpe_flush(e); /* while the text and its ends are there */
    return bpe_text_part(&text, ends[count - 1], text.bytes.size);
}

static bool has_missing_byte(const bpe_model *m, bpe_slice text) {
    size_t at = m->has_bytes_of_utf8 ? bpe_valid_prefix(m->simd, text.data, text.size) : 0;
    while (at < text.size && m->byte_symbols[text.data[at]] != BPE_NO_SYMBOL) at++;
    return at < text.size;
}

static int take_stretch(void *context, const bpe_stretch *stretch) {
    bpe_encoder *e = context;
    bpe_text text = stretch->text;
    e->writer.dropping_bytes = e->model->missing_bytes && has_missing_byte(e->model, text.bytes);
    if (e->writer.dropping_bytes && !(e->preparer.options->flags & BPE_SKIP_MISSING_BYTES))
        return BPE_ERROR_MISSING_BYTE;
    e->writer.source = (bpe_source){.text = text};
    if (stretch->ends) text = queue_words(e, text, stretch->ends, stretch->word_count);
    for (size_t ends[BPE_ENDS_ROOM]; text.bytes.size && !e->error;)
        text =
            queue_words(e, text, ends, bpe_split(e->model, text.bytes.data, text.bytes.size, ends));
    return e->error;
}

static int take_token(void *context, uint32_t id, bpe_span span) {
    bpe_encoder *e = context;
    bpe_queue_token(e, id, span.start, span.end);
    return e->error;
}

/* ---- Cutting a text inside a word ---- */

static bool no_token_spans(const void *context, uint32_t before, uint32_t after) {
    const bpe_model *m = context;
    if (!m->crossings || m->whole_words || m->missing_bytes || m->marks_words) return false;
    bool is_known = !m->byte_mode && before < 0x10000 && m->char_ids[before];
    return (is_known || !m->unknown_runs) && bpe_may_cut(m, before, after);
}

size_t bpe_boundary(const bpe_model *m, const char *text, size_t size, size_t start) {
    if (bpe_carries_sum(m)) return size; /* a part would lack the sum of the text before it */
    bpe_cut_rule rule = {no_token_spans, m};
    return bpe_find_boundary(m, (bpe_slice){(const uint8_t *)text, size}, start, rule);
}

/* ---- The calls ---- */

bpe_encoder *bpe_encoder_new(const bpe_model *model, size_t cache_size) {
    bpe_encoder *e = calloc(1, sizeof *e);
    if (!e) return NULL;
    e->model = model;
    e->queue.lanes.most_merges = BPE_LANE_SIZE;
    e->preparer.model = model;
    e->preparer.receiver =
        (bpe_receiver){e, take_token, take_stretch, {no_token_spans, model}, false};
    if (bpe_cache_init(&e->cache, cache_size)) return e;
    bpe_encoder_free(e);
    return NULL;
}

static void release_scratch(bpe_encoder *e) {
    bpe_preparer_release(&e->preparer);
    bpe_merger_release(&e->merger);
    if (bpe_is_unigram(e->model)) bpe_searcher_release(&e->searcher);
}

void bpe_encoder_free(bpe_encoder *e) {
    if (!e) return;
    release_scratch(e);
    bpe_cache_release(&e->cache);
    free(e);
}

BPE_INLINE void encode_all(bpe_encoder *e, bpe_slice text, const bpe_options *options) {
    const bpe_model *m = e->model;
    uint32_t flags = options->flags;
    if (flags & BPE_BOS && !(flags & BPE_CONTINUED)) bpe_queue_token(e, (uint32_t)m->bos_id, 0, 0);
    bool wants_spans = e->writer.output.tokens && !(flags & BPE_NORMAL_OFFSETS);
    int status = bpe_prepare(&e->preparer, text, options, wants_spans);
    if (status) e->error = status;
    if (flags & BPE_EOS && !(flags & BPE_UNFINISHED))
        bpe_queue_token(e, (uint32_t)m->eos_id, text.size, text.size);
}

static int check_options(const bpe_model *m, const bpe_options *options) {
    uint32_t flags = options->flags;
    if ((flags & BPE_BOS && m->bos_id < 0) || (flags & BPE_EOS && m->eos_id < 0) ||
        !(options->dropout >= 0 && options->dropout <= 1))
        return BPE_ERROR_ARGUMENT;
    if (options->dropout > 0 && !bpe_is_bpe(m)) return BPE_ERROR_ARGUMENT;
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
    e->writer.sum = 0;
}

BPE_INLINE bool begin_text(bpe_encoder *e, bpe_slice text, const bpe_options *options) {
    e->error = check_options(e->model, options);
    if (e->error) return false;
    e->merger.dropout = (uint64_t)(int64_t)(options->dropout * (double)(1ull << BPE_DROPOUT_BITS));
    if (e->merger.dropout) /* one seed should not drop the same merges in every text */
        e->merger.random =
            bpe_hash(bpe_mix(options->seed ^ BPE_ODD_3, BPE_ODD_1), text.data, text.size);
    return true;
}

static ptrdiff_t end_call(bpe_encoder *e) {
    bpe_flush(e);
    size_t for_words =
        e->merger.symbols.capacity + e->merger.merged.capacity + e->searcher.positions.capacity;
    if (bpe_preparer_memory(&e->preparer) + for_words > KEPT_SCRATCH) release_scratch(e);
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

ptrdiff_t bpe_encode_word(bpe_encoder *e, bpe_slice word, uint32_t *ids) {
    begin_call(e, (bpe_output){ids, NULL, word.size});
    take_stretch(e, &(bpe_stretch){{.bytes = word}, &word.size, 1});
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
