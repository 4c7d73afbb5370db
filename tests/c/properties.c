/* What holds for every model that loads, on every text and every list of ids. */
#include "core/model/model.h"
#include "support.h"

typedef struct {
    const specimen *s;
    bpe_encoder *encoder;
    const char *text;
    size_t size;
    bpe_options options;
    id_list ids; /* by portable code with no cache */
} trial;

static void check_capacity(const trial *t, size_t capacity) {
    uint32_t *ids = exactly(capacity * sizeof *ids, NULL);
    CHECK(bpe_encode(t->encoder, t->text, t->size, &t->options, ids, capacity) ==
          (ptrdiff_t)t->ids.size);
    for (size_t i = 0; i < MIN(capacity, t->ids.size); i++) CHECK(ids[i] == t->ids.data[i]);
    free(ids);
}

static void check_offsets(const trial *t, size_t capacity) {
    bpe_token *tokens = exactly(capacity * sizeof *tokens, NULL);
    CHECK(bpe_tokenize(t->encoder, t->text, t->size, &t->options, tokens, capacity) ==
          (ptrdiff_t)t->ids.size);
    const recipe *r = t->s->recipe;
    bool literal = r && r->byte_mode && !r->prefix && r->tokens['Z'].size;
    for (size_t i = 0, end = 0; i < capacity; end = tokens[i++].end) {
        bpe_token got = tokens[i];
        CHECK(got.id == t->ids.data[i]);
        CHECK(end <= got.start && got.start <= got.end && got.end <= t->size);
        if (!literal || r->tokens[got.id].kind != BPE_NORMAL) continue;
        CHECK(got.start == end && got.end - got.start == r->tokens[got.id].size);
        CHECK(!memcmp(t->text + got.start, r->tokens[got.id].text, got.end - got.start));
    }
    free(tokens);
}

/* Each boundary is sought in a window, which hides what lies before and after it. */
static void check_boundaries(const trial *t, uint64_t *choices) {
    id_list joined = {0};
    size_t at = 0;
    do {
        size_t from = at + pick(choices, 1 + (t->size - at) / 4), end = t->size;
        size_t size = t->size - from - pick(choices, 1 + (t->size - from) / 4);
        char *window = size ? exactly(size, t->text + from) : NULL;
        size_t start = pick(choices, 40), cut = bpe_boundary(t->s->model, window, size, start);
        CHECK(cut == size || (cut && start <= cut && cut < size));
        if (cut < size) end = from + cut;
        bpe_options options = t->options;
        options.flags |= (at ? BPE_CONTINUED : 0u) | (end < t->size ? BPE_UNFINISHED : 0u);
        encode_onto(&joined, t->encoder, at ? t->text + at : t->text, end - at, &options);
        free(window);
        at = end;
    } while (at < t->size);
    CHECK(same_ids(joined, t->ids));
    free(joined.data);
}

static void check_round_trip(const trial *t) {
    size_t bos = (t->options.flags & BPE_BOS) != 0, eos = (t->options.flags & BPE_EOS) != 0;
    id_list inner = {t->ids.data + bos, t->ids.size - bos - eos, 0};
    bytes back = decode(t->s->model, inner, BPE_RAW_BYTES);
    CHECK(same_bytes(back, t->text, t->size));
    free(back.data);
}

static void check_words(const trial *t) {
    id_list slow = slow_word_ends(t->s->recipe->scanner, t->text, t->size);
    uint64_t *ends = exactly(t->size * sizeof *ends, NULL);
    for (int portable = 0; portable < 2; portable++) {
        const bpe_model *model = portable ? t->s->portable : t->s->model;
        CHECK(bpe_word_ends(model, t->text, t->size, ends) == slow.size);
        for (size_t i = 0; i < slow.size; i++) CHECK(ends[i] == slow.data[i]);
    }
    free(ends), free(slow.data);
}

static bool holds_added_token(const trial *t) {
    const recipe *r = t->s->recipe;
    bool allowed = t->options.flags & BPE_ALLOW_SPECIAL || t->options.allowed_count;
    for (const token *k = r->tokens; k < r->tokens + r->count; k++) {
        bool needs_allowing = k->kind == BPE_SPECIAL || k->kind == BPE_UNKNOWN;
        if (!k->added && !(needs_allowing && allowed) &&
            !(k->kind == BPE_USER_DEFINED && r->byte_mode))
            continue;
        for (size_t at = 0; at < t->size; at++)
            if (starts_with(t->text + at, t->size - at, k->text)) return true;
    }
    return false;
}

static void check_against_reference(const trial *t) {
    const recipe *r = t->s->recipe;
    if (r->byte_mode) check_words(t);
    if (!t->size || t->options.dropout > 0 || t->options.flags & (BPE_BOS | BPE_EOS) ||
        (t->options.flags & BPE_LOSSLESS && !r->byte_mode) || holds_added_token(t))
        return;
    if (r->double_scores && t->options.flags & BPE_ALLOW_SPECIAL) return;
    id_list slow = slow_encode(t->s, t->text, t->size);
    CHECK(same_ids(slow, t->ids));
    free(slow.data);
}

static void check_unchecked(trial t) {
    t.options.flags |= BPE_VALID;
    check_capacity(&t, t.ids.size);
}

static bpe_options choose_options(const bpe_model *model, uint64_t *choices, uint32_t allowed[2]) {
    static const double dropouts[] = {0.05, 0.5, 1};
    bpe_options options = {.allowed = allowed, .seed = *choices};
    if (!pick(choices, 8) && bpe_bos_id(model) >= 0) options.flags |= BPE_BOS;
    if (!pick(choices, 8) && bpe_eos_id(model) >= 0) options.flags |= BPE_EOS;
    if (!pick(choices, 4)) options.flags |= BPE_ALLOW_SPECIAL;
    if (!pick(choices, 3)) options.flags |= BPE_LOSSLESS;
    if (!pick(choices, 10) && bpe_is_bpe(model))
        options.dropout = dropouts[pick(choices, LENGTH(dropouts))];
    if (!pick(choices, 6)) options.allowed_count = 2;
    allowed[1] = (uint32_t)bpe_vocab_size(model) - 1;
    allowed[0] = MIN((uint32_t)bpe_bos_id(model), allowed[1]);
    return options;
}

void check_encoding(const specimen *s, const char *given, size_t size, uint64_t choices) {
    static const size_t caches[] = {0, 1, 64, 200, 4096, 1 << 16};
    uint32_t allowed[2];
    char *text = exactly(size, given);
    bpe_encoder *plain = bpe_encoder_new(s->portable, 0);
    trial t = {s, NULL, text, size, choose_options(s->model, &choices, allowed), {0}};
    t.encoder = bpe_encoder_new(s->model, caches[pick(&choices, LENGTH(caches))]);
    CHECK(plain && t.encoder);
    CHECK(fast_valid_prefix(text, size) == slow_valid_prefix(text, size));

    ptrdiff_t count = bpe_encode(t.encoder, text, size, &t.options, NULL, 0);
    if (count == BPE_ERROR_LOSSY || count == BPE_ERROR_MISSING_BYTE) {
        t.options.flags = (t.options.flags & ~(uint32_t)BPE_LOSSLESS) | BPE_SKIP_MISSING_BYTES;
        count = bpe_encode(t.encoder, text, size, &t.options, NULL, 0);
    }
    bool is_past_limit = count == BPE_ERROR_LIMIT || count == BPE_ERROR_GROWTH;
    if (!is_past_limit || s->recipe) { /* only a strange model has such rules */
        encode_onto(&t.ids, plain, text, size, &t.options);
        CHECK(count == (ptrdiff_t)t.ids.size);
        for (size_t i = 0; i < t.ids.size; i++) CHECK(bpe_token_kind(s->model, t.ids.data[i]) > 0);
        check_capacity(&t, size + 16);
        check_capacity(&t, pick(&choices, t.ids.size + 10));
        check_offsets(&t, pick(&choices, 3) ? t.ids.size : pick(&choices, t.ids.size + 1));
        /* The tables of strange steps may be wrong about where a text can be cut. */
        if (t.options.dropout == 0 && !s->model->steps) check_boundaries(&t, &choices);
        if (t.options.flags & BPE_LOSSLESS) check_round_trip(&t);
        if (s->recipe) check_against_reference(&t);
        if (slow_valid_prefix(text, size) == size) check_unchecked(t);
    }
    bpe_encoder_free(plain), bpe_encoder_free(t.encoder);
    free(text), free(t.ids.data);
}

/* Returns false if a rule of a strange model was too long. */
static bool stream(bpe_decoder *decoder, const bpe_model *model, id_list ids, uint32_t flags,
                   bytes *joined) {
    joined->size = 0;
    for (size_t i = 0; i <= ids.size; i++) {
        const char *chunk;
        ptrdiff_t size = i < ids.size ? bpe_decoder_push(decoder, ids.data[i], &chunk)
                                      : bpe_decoder_flush(decoder, &chunk);
        CHECK((size == BPE_ERROR_ID) == (i < ids.size && bpe_token_kind(model, ids.data[i]) < 0));
        if (size == BPE_ERROR_ID) continue;
        if (size == BPE_ERROR_LIMIT) return false;
        CHECK(size >= 0);
        CHECK(flags & BPE_RAW_BYTES || slow_valid_prefix(chunk, (size_t)size) == (size_t)size);
        put(joined, chunk, (size_t)size);
    }
    return true;
}

void check_decoding(const specimen *s, id_list ids, uint32_t flags) {
    id_list valid = {0};
    bytes joined = {0};
    for (size_t i = 0; i < ids.size; i++)
        if (bpe_token_kind(s->model, ids.data[i]) > 0) put_id(&valid, ids.data[i]);
    bpe_decoder *decoder = bpe_decoder_new(s->portable, flags);
    CHECK(decoder);
    if (stream(decoder, s->model, ids, flags, &joined)) {
        bytes whole = decode(s->model, valid, flags);
        CHECK(same_bytes(whole, joined.data, joined.size));
        CHECK(stream(decoder, s->model, valid, flags, &joined)); /* the flush began a new stream */
        CHECK(same_bytes(whole, joined.data, joined.size));
        char *half = exactly(whole.size / 2, NULL);
        ptrdiff_t size = bpe_decode(s->model, ids.data, ids.size, flags, half, whole.size / 2);
        CHECK(size == (valid.size < ids.size ? BPE_ERROR_ID : (ptrdiff_t)whole.size));
        CHECK(size < 2 || !memcmp(half, whole.data, whole.size / 2));
        free(half), free(whole.data);
    } else {
        CHECK(!s->recipe);
        CHECK(bpe_decode(s->model, valid.data, valid.size, flags, NULL, 0) == BPE_ERROR_LIMIT);
    }
    bpe_decoder_free(decoder);
    free(valid.data), free(joined.data);
}

/* Adds the text of some of the tokens to `text`, and their ids to `ids`. */
static void check_vocabulary(const bpe_model *model, uint64_t *choices, bytes *text, id_list *ids) {
    size_t count = bpe_vocab_size(model);
    bool may_repeat_tokens =
        bpe_is_byte_level(model) || bpe_algorithm(model) == BPE_ALGORITHM_UNIGRAM;
    for (int i = 0; i < 24; i++) {
        uint32_t id = (uint32_t)(count - pick(choices, i % 2 ? count : MIN(count, 12)) - (i > 0));
        ptrdiff_t size = bpe_id_to_token(model, id, NULL, 0);
        put_id(ids, id);
        CHECK(size && (size < 0) == (bpe_token_kind(model, id) < 0));
        if (size < 0) continue;
        char *name = exactly((size_t)size, NULL);
        CHECK(bpe_id_to_token(model, id, name, (size_t)size) == size);
        int32_t found = bpe_token_to_id(model, name, (size_t)size);
        bool may_be_another = found >= 0 || bpe_token_kind(model, id) == BPE_UNUSED;
        CHECK(found == (int32_t)id || (may_be_another && may_repeat_tokens));
        put(text, name, MIN((size_t)size, 100));
        free(name);
    }
}

void check_model_file(const char *given, size_t file_size, const char *sample, size_t size) {
    char *file = exactly(file_size, given);
    bpe_error error;
    specimen s = {.model = bpe_model_load(file, file_size, &error)};
    CHECK((s.model != NULL) == (error.code == BPE_OK) && error.message[0]);
    CHECK(error.code >= BPE_ERROR_LIMIT && error.code != BPE_ERROR_MEMORY);
    if (s.model) open_twins(&s, file, file_size);
    free(file);
    if (!s.model) return;
    uint64_t choices = file_size + size;
    bytes text = {0};
    id_list ids = {0};
    put(&text, sample, size);
    check_vocabulary(s.model, &choices, &text, &ids);
    check_encoding(&s, text.data, text.size, choices);
    for (size_t i = 0; i < MIN(size, 64); i++) put_id(&ids, 3u + (uint8_t)sample[i]);
    check_decoding(&s, ids, (uint32_t)pick(&choices, 4));
    bpe_model_free(s.model), bpe_model_free(s.portable);
    free(text.data), free(ids.data);
}
