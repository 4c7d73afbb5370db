/* Fails each allocation in turn, and watches that memory levels off. */
#include "tests.h"
#include "train/paths.h"

typedef struct {
    const specimen *s;
    bytes file, text, decoded;
    id_list ids;
    bpe_token *tokens;
    char *room;
} job;

static const bpe_options options = {.flags = BPE_ALLOW_SPECIAL | BPE_SKIP_MISSING_BYTES};

/* A job returns its error, having checked that its object still works, and frees all it made. */
static void fail_each_allocation_of(int (*run)(const job *), const job *j) {
    size_t live = heap.live, failures = 0;
    for (bool failed = true; failed; failures += failed) {
        heap.calls = 0, heap.fail_at = failures + 1;
        int status = run(j);
        failed = heap.calls >= heap.fail_at;
        heap.fail_at = 0;
        CHECK(status == (failed ? BPE_ERROR_MEMORY : BPE_OK) && heap.live == live);
    }
    CHECK(failures > 1);
}

static void fail_each_allocation(int (*run)(const job *), size_t models) {
    for (uint64_t number = 0; number < models; number++) {
        job j = {.s = specimen_number((size_t)number)};
        j.file = write_model(j.s->recipe);
        put_copies(&j.text, "ab", 400);
        put_random_text(&j.text, j.s->recipe, &(uint64_t){number}, 1500);
        put_text(&j.text, "<s> \xff");
        j.ids = encode(j.s->model, j.text.data, j.text.size, options.flags);
        j.decoded = decode(j.s->model, j.ids, 0);
        j.tokens = exactly(j.ids.size * sizeof *j.tokens, NULL);
        j.room = exactly(j.decoded.size, NULL);
        fail_each_allocation_of(run, &j);
        free(j.file.data), free(j.text.data), free(j.decoded.data), free(j.ids.data);
        free(j.tokens), free(j.room);
    }
}

static int load(const job *j) {
    bpe_error error;
    bpe_model *model = bpe_model_open(j->file.data, j->file.size, BPE_OPEN_HUGE_PAGE, NULL, &error);
    CHECK(!model == (error.code != BPE_OK));
    bpe_model_free(model);
    return error.code;
}

static int tokenize(const job *j) {
    bpe_encoder *e = bpe_encoder_new(j->s->model, 4096);
    if (!e) return BPE_ERROR_MEMORY;
    ptrdiff_t worst = 0, count = 0;
    for (int round = 0; round < 3 || count < 0; round++) {
        count = round
                    ? bpe_tokenize(e, j->text.data, j->text.size, &options, j->tokens, j->ids.size)
                    : bpe_encode(e, j->text.data, j->text.size, &options, NULL, 0);
        CHECK(count == (ptrdiff_t)j->ids.size || (count < 0 && !worst));
        worst = MIN(worst, count);
    }
    for (size_t i = 0; i < j->ids.size; i++) CHECK(j->tokens[i].id == j->ids.data[i]);
    bpe_encoder_free(e);
    count = bpe_normalize_text(j->s->model, j->text.data, j->text.size, NULL, NULL, 0);
    return (int)MIN(worst, count);
}

static ptrdiff_t stream(const job *j, bpe_decoder *decoder) {
    for (size_t i = 0, at = 0; i <= j->ids.size; i++) {
        const char *text;
        ptrdiff_t size = i < j->ids.size ? bpe_decoder_push(decoder, j->ids.data[i], &text)
                                         : bpe_decoder_flush(decoder, &text);
        if (size < 0) return size;
        CHECK(!memcmp(text, j->decoded.data + at, (size_t)size));
        at += (size_t)size;
        CHECK(i < j->ids.size || at == j->decoded.size);
    }
    return BPE_OK;
}

static int decode_both_ways(const job *j) {
    ptrdiff_t size = bpe_decode(j->s->model, j->ids.data, j->ids.size, 0, j->room, j->decoded.size);
    if (size < 0) return (int)size;
    CHECK(same_bytes(j->decoded, j->room, (size_t)size));
    bpe_decoder *decoder = bpe_decoder_new(j->s->model, 0);
    if (!decoder) return BPE_ERROR_MEMORY;
    int status = (int)stream(j, decoder);
    if (status) CHECK(stream(j, decoder) == BPE_OK);
    bpe_decoder_free(decoder);
    return status;
}

static int train(const job *j) {
    static const bpe_piece_options pieces = {1, 1, 1, 1, 0, 1, 16};
    const bpe_model *model = j->s->model;
    bpe_counter *first = bpe_counter_new(model, &pieces, "|", 1);
    bpe_counter *second = bpe_counter_new(model, &pieces, "|", 1);
    bpe_documents lines = {j->text.data, j->text.size, NULL, 0, 0};
    bpe_learner *learner = NULL;
    bpe_merge merges[30];
    size_t size;
    ptrdiff_t status = first && second ? bpe_counter_add(first, &lines, 0, 3000) : BPE_ERROR_MEMORY;
    if (status && first) CHECK(bpe_counter_add(first, &lines, 0, 1) == BPE_OK);
    if (!status) {
        const char *dump = bpe_counter_dump(first, &size);
        status = bpe_counter_absorb(second, dump, size);
    }
    if (!status) status = bpe_learner_new(model, second, 1, SIZE_MAX, &learner);
    if (!status && (status = bpe_learner_step(learner, merges, LENGTH(merges))) < 0)
        CHECK(bpe_learner_step(learner, merges, 1) == status); /* it cannot go on with less */
    bpe_learner_free(learner);
    bpe_counter_free(first), bpe_counter_free(second);
    return (int)MIN(status, 0);
}

static int train_unigram(const job *j) {
    static const bpe_piece_options rules = {1, 1, 1, 1, 0, 1, 16};
    static const bpe_unigram_options settings = {1, 0, 1000, 2, 0.75, 10};
    static const uint32_t alphabet[] = {' ', 'a', 'b', 'c'};
    bpe_counter *counter = bpe_counter_new(j->s->model, &rules, NULL, 0);
    if (!counter) return BPE_ERROR_MEMORY;
    bpe_counter_note_followers(counter);
    bpe_unigram_learner *learner = NULL;
    ptrdiff_t status =
        bpe_counter_add(counter, &(bpe_documents){j->text.data, j->text.size, NULL, 0, 0}, 0, 1);
    if (!status)
        status = bpe_unigram_learner_new(counter, alphabet, LENGTH(alphabet), &settings, &learner);
    if (!status) status = bpe_unigram_learner_step(learner);
    if (status >= 0) status = bpe_unigram_learner_pieces(learner, &(bpe_scored_pieces){0});
    bpe_unigram_learner_free(learner);
    bpe_counter_free(counter);
    return (int)status;
}

static void unigram_training_survives_each_failure(void) {
    job j = {.s = specimen_number(1)}; /* a codepoint model */
    for (uint64_t seed = 0; j.text.size < 3000;)
        put_byte(&j.text, (uint8_t)"abc d"[pick(&seed, 5)]);
    fail_each_allocation_of(train_unigram, &j);
    free(j.text.data);
}

static int search_paths(const job *j) {
    bpe_spelling found[4] = {{0}};
    ptrdiff_t status = bpe_best_spellings(j->s->model, j->text.data, j->text.size, found, 3);
    if (status >= 0)
        status = bpe_draw_spelling(j->s->model, j->text.data, j->text.size, 0.1, 0, &found[3]);
    bpe_spellings_free(found, LENGTH(found));
    return (int)status;
}

static void path_searches_survive_each_failure(void) {
    job j = {.s = paths_specimen(1)};
    put_copies(&j.text, " abaé中", 40);
    fail_each_allocation_of(search_paths, &j);
    j.s = specimen_number(0); /* a BPE model */
    CHECK(search_paths(&j) == BPE_ERROR_ARGUMENT);
    free(j.text.data);
}

static void loading_survives_each_failure(void) { fail_each_allocation(load, 24); }

/* Its tables share a huge page, which those of a recipe are too small for. */
static void loading_a_large_model_survives_each_failure(void) {
    recipe *r = codepoint_recipe(true);
    job j = {.file = write_model(r)};
    for (size_t i = 0; i < 40000; i++) {
        char text[16];
        put_piece(&j.file, text, (size_t)sprintf(text, "%zu", i), BPE_NORMAL, -(float)i);
    }
    fail_each_allocation_of(load, &j);
    free(j.file.data);
    free(r);
}

static void encoding_survives_each_failure(void) { fail_each_allocation(tokenize, 24); }
static void decoding_survives_each_failure(void) { fail_each_allocation(decode_both_ways, 64); }
static void training_survives_each_failure(void) { fail_each_allocation(train, 3 + effort); }

static void an_encoder_keeps_a_bounded_amount(void) {
    for (size_t number = 0; number < 2; number++) {
        const bpe_model *model = specimen_number(number + 2)->model;
        bytes text = {0};
        put_copies(&text, "a", 2000000);
        size_t before = heap.live;
        bpe_encoder *encoder = bpe_encoder_new(model, 1 << 20);
        for (uint64_t round = 0, seed = 0; round <= 50 * effort; round++) {
            for (size_t i = 0; i < 10000; i++) text.data[i] = (char)('a' + pick(&seed, 3));
            size_t size = round == 25 ? text.size : 10000;
            CHECK(bpe_encode(encoder, text.data, size, NULL, NULL, 0) > 0);
            CHECK(heap.live - before < (1 << 20) + (4 << 20));
        }
        bpe_encoder_free(encoder);
        free(text.data);
    }
}

static void a_stream_keeps_a_constant_amount(void) {
    for (size_t number = 0; number < 32; number++) {
        const specimen *s = specimen_number(number);
        size_t before = heap.live;
        bpe_decoder *decoder = bpe_decoder_new(s->model, 0);
        const char *text;
        for (uint64_t i = 0, seed = 0; i < 2000 * effort; i++)
            bpe_decoder_push(decoder, (uint32_t)pick(&seed, s->recipe->count), &text);
        CHECK(heap.live - before < 4096);
        bpe_decoder_free(decoder);
    }
}

static void a_counter_follows_distinct_words(void) {
    bpe_model *model = build(byte_recipe("gpt2"));
    bpe_counter *counter = bpe_counter_new(model, NULL, NULL, 0);
    bytes text = {0};
    for (size_t i = 0; i < 1000; i++) {
        char line[16];
        put(&text, line, (size_t)sprintf(line, "%zu\n", i));
    }
    bpe_documents lines = {text.data, text.size, NULL, 0, 0};
    for (size_t round = 0, level = 0; round < 100 * effort; round++) {
        CHECK(bpe_counter_add(counter, &lines, round, 1) == BPE_OK);
        if (round == 1) level = heap.live;
        CHECK(round < 1 || heap.live == level);
    }
    CHECK(bpe_counter_totals(counter).distinct_bytes == text.size - 1000);
    free(text.data);
    bpe_counter_free(counter);
    bpe_model_free(model);
}

const test memory_tests[] = {TEST(loading_survives_each_failure),
                             TEST(loading_a_large_model_survives_each_failure),
                             TEST(encoding_survives_each_failure),
                             TEST(decoding_survives_each_failure),
                             TEST(training_survives_each_failure),
                             TEST(unigram_training_survives_each_failure),
                             TEST(path_searches_survive_each_failure),
                             TEST(an_encoder_keeps_a_bounded_amount),
                             TEST(a_stream_keeps_a_constant_amount),
                             TEST(a_counter_follows_distinct_words),
                             {0}};
