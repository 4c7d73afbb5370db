/* A batch gives each document the ids that it has on its own, though all share one queue. */
#include "core/encode/batch.h"
#include "core/encode/queue.h"
#include "tests.h"

/* Documents end to end, and what single calls with no cache make of them. */
typedef struct {
    const bpe_model *model;
    bpe_options options;
    int32_t bos, eos;
    bytes text;
    id_list text_ends, flags, ids, id_ends;
} documents;

/* Makes a document of the text that has been put since the last one. */
static void end_document(documents *d, uint32_t flags) {
    size_t start = d->text_ends.size ? d->text_ends.data[d->text_ends.size - 1] : 0;
    bpe_options options = d->options;
    options.flags |= flags;
    bpe_encoder *encoder = bpe_encoder_new(d->model, 0);
    if (d->bos >= 0 && !(flags & BPE_CONTINUED)) put_id(&d->ids, (size_t)d->bos);
    if (d->text.size > start)
        encode_onto(&d->ids, encoder, d->text.data + start, d->text.size - start, &options);
    if (d->eos >= 0 && !(flags & BPE_UNFINISHED)) put_id(&d->ids, (size_t)d->eos);
    bpe_encoder_free(encoder);
    put_id(&d->text_ends, d->text.size);
    put_id(&d->flags, flags);
    put_id(&d->id_ends, d->ids.size);
}

static void free_documents(documents *d) {
    free(d->text.data);
    free(d->text_ends.data);
    free(d->flags.data);
    free(d->ids.data);
    free(d->id_ends.data);
}

/* Returns the batch's error, and checks its result if it has none. `room` is as large as the text.
 * Each document lies at its end, and is wiped as soon as it has been added. */
static int check_batch(bpe_encoder *encoder, const documents *d, char *room) {
    bpe_buffer ids = {0}, ends = {0};
    bpe_batch_begin(encoder, &ids, &ends, d->bos, d->eos);
    for (size_t i = 0; i < d->text_ends.size; i++) {
        size_t start = i ? d->text_ends.data[i - 1] : 0;
        size_t size = d->text_ends.data[i] - start;
        char *copy = room + d->text.size - size;
        bpe_options options = d->options;
        options.flags |= d->flags.data[i];
        memcpy(copy, d->text.data + start, size);
        bpe_batch_add(encoder, copy, size, &options);
        memset(copy, '?', size);
    }
    int status = bpe_batch_end(encoder);
    if (status == BPE_OK) {
        CHECK(same_ids((id_list){BPE_ITEMS(uint32_t, ids), BPE_COUNT(uint32_t, ids), 0}, d->ids));
        CHECK(BPE_COUNT(uint64_t, ends) == d->id_ends.size);
        for (size_t i = 0; i < d->id_ends.size; i++)
            CHECK(BPE_ITEMS(uint64_t, ends)[i] == d->id_ends.data[i]);
    }
    bpe_release(&ids);
    bpe_release(&ends);
    return status;
}

static documents random_documents(uint64_t seed, size_t count) {
    static const uint32_t parts[] = {0, 0, 0, 0, BPE_CONTINUED, BPE_UNFINISHED};
    const specimen *s = specimen_number((size_t)(seed % SPECIMENS));
    documents d = {.model = s->model, .bos = -1, .eos = -1};
    d.options.flags = BPE_SKIP_MISSING_BYTES | (pick(&seed, 2) ? BPE_ALLOW_SPECIAL : 0u);
    if (!pick(&seed, 10) && !s->recipe->unigram) d.options.dropout = 0.2;
    if (pick(&seed, 2)) d.bos = (int32_t)pick(&seed, s->recipe->count);
    if (pick(&seed, 2)) d.eos = (int32_t)pick(&seed, s->recipe->count);
    put_text(&d.text, "a");
    for (size_t i = 0; i < count; i++) {
        size_t size = pick(&seed, (size_t)1 << pick(&seed, 10));
        bytes text = {0};
        if (size) put_random_text(&text, s->recipe, &seed, size);
        if (text.size) put(&d.text, text.data, text.size);
        free(text.data);
        end_document(&d, parts[pick(&seed, LENGTH(parts))]);
    }
    return d;
}

static void check_cold_and_warm(documents *d, size_t cache_size) {
    bpe_encoder *encoder = bpe_encoder_new(d->model, cache_size);
    char *room = exactly(d->text.size, NULL);
    CHECK(check_batch(encoder, d, room) == BPE_OK);
    CHECK(check_batch(encoder, d, room) == BPE_OK);
    free(room);
    bpe_encoder_free(encoder);
    free_documents(d);
}

static void a_batch_matches_single_calls(void) {
    for (uint64_t seed = 0; seed < 24 * effort; seed++) {
        documents d = random_documents(seed, 100);
        check_cold_and_warm(&d, seed % 3 ? 1 << 16 : 0);
    }
}

/* Every two letters are in some token, so no word is cut. */
static bpe_model *uncuttable_model(void) {
    recipe *r = byte_recipe("none");
    add_tokens(r, "aa|ab|ba|bb|aab|abba|bbb");
    return build(r);
}

static void a_batch_may_fill_any_part_of_the_queue(void) {
    static const size_t sizes[] = {0, 1, BPE_SHORT, BPE_LANE_SIZE, 200, BPE_LONGEST_CACHED};
    bpe_model *model = uncuttable_model();
    uint64_t seed = 0;
    for (size_t k = 0; k < LENGTH(sizes); k++) {
        documents d = {.model = model, .bos = -1, .eos = -1};
        put_text(&d.text, "a");
        for (size_t i = 0; i < 2 * BPE_MISSES; i++) {
            size_t size = sizes[k] + (pick(&seed, 30) == 0);
            while (size--) put_byte(&d.text, 'a' + pick(&seed, 2));
            end_document(&d, 0);
        }
        check_cold_and_warm(&d, 1 << 20);
    }
    bpe_model_free(model);
}

static void short_documents_and_their_markers_wait_in_the_queue(void) {
    bpe_model *model = uncuttable_model();
    bpe_encoder *encoder = bpe_encoder_new(model, 1 << 16);
    bpe_buffer ids = {0}, ends = {0};
    bpe_batch_begin(encoder, &ids, &ends, 256, 257);
    for (size_t i = 0; i < 10; i++)
        CHECK(bpe_batch_add(encoder, "aa<s>bb", 7, &(bpe_options){.flags = BPE_ALLOW_SPECIAL}) ==
              BPE_OK);
    CHECK(!ids.data && !ends.data);
    CHECK(bpe_batch_end(encoder) == BPE_OK);
    CHECK(BPE_COUNT(uint32_t, ids) == 50 && BPE_COUNT(uint64_t, ends) == 10);
    bpe_release(&ids);
    bpe_release(&ends);
    bpe_encoder_free(encoder);
    bpe_model_free(model);
}

static void a_batch_survives_each_failure(void) {
    for (uint64_t seed = 0; seed < 8; seed++) {
        documents d = random_documents(seed, 200);
        char *room = exactly(d.text.size, NULL);
        size_t live = heap.live, failures = 0;
        for (;; failures++) {
            bpe_encoder *encoder = bpe_encoder_new(d.model, 1 << 20);
            heap.calls = 0;
            heap.fail_at = failures + 1;
            int status = check_batch(encoder, &d, room);
            bool failed = heap.calls >= heap.fail_at;
            heap.fail_at = 0;
            CHECK(status == (failed ? BPE_ERROR_MEMORY : BPE_OK));
            CHECK(check_batch(encoder, &d, room) == BPE_OK);
            bpe_encoder_free(encoder);
            CHECK(heap.live == live);
            if (!failed) break;
        }
        CHECK(failures > 2);
        free(room);
        free_documents(&d);
    }
}

const test batch_tests[] = {TEST(a_batch_matches_single_calls),
                            TEST(a_batch_may_fill_any_part_of_the_queue),
                            TEST(short_documents_and_their_markers_wait_in_the_queue),
                            TEST(a_batch_survives_each_failure),
                            {0}};
