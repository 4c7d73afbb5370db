/* The cache never changes ids. These tests look inside it, to be sure that they reach their case.
 */
#include "core/encode/encoder.h"
#include "tests.h"

/* In the smallest cache most keys share a line. These differ in one byte, or only in their size. */
static void cache_hits_compare_bytes(void) {
    for (uint32_t flags = 0; flags <= BPE_OPEN_PORTABLE; flags += BPE_OPEN_PORTABLE) {
        recipe *r = byte_recipe("none");
        for (size_t size = 2; size <= 16; size *= 2) add_token(r, (char[16]){0}, size, BPE_NORMAL);
        bytes file = write_model(r);
        specimen s = {.recipe = r,
                      .model = bpe_model_open(file.data, file.size, flags, NULL, NULL)};
        bpe_encoder *encoder = bpe_encoder_new(s.model, 64);
        for (size_t size = 1; size <= 40; size++) {
            for (size_t step = 0; step <= 2 * size; step++) {
                char word[40] = {0};
                if (step % 2) word[step / 2] = 1;
                id_list ids = {0}, slow = slow_encode(&s, word, size);
                encode_onto(&ids, encoder, word, size, NULL);
                CHECK(same_ids(ids, slow));
                free(ids.data), free(slow.data);
            }
        }
        bpe_encoder_free(encoder);
        bpe_model_free(s.model);
        free(r), free(file.data);
    }
}

/* Words given one by one, and the ids that they have by the slow twin. */
enum { MOST_WORDS = 64 };
typedef struct {
    bytes text;
    id_list ids;
    size_t ends[MOST_WORDS];
    size_t count;
} word_list;

static void put_word(word_list *to, const specimen *s, const void *word, size_t size) {
    id_list slow = slow_encode(s, word, size);
    for (size_t i = 0; i < slow.size; i++) put_id(&to->ids, slow.data[i]);
    put(&to->text, word, size);
    to->ends[to->count++] = to->text.size;
    free(slow.data);
}

/* Returns false if memory ran out. */
static bool check_words(bpe_encoder *encoder, const word_list *w) {
    uint32_t ids[MOST_WORDS * 64];
    bpe_encode(encoder, "", 0, NULL, ids, LENGTH(ids)); /* which leaves `ids` as the output */
    bpe_queue_words(encoder, (bpe_slice){(const uint8_t *)w->text.data, w->text.size}, w->ends,
                    w->count);
    bpe_flush(encoder);
    if (encoder->error == BPE_ERROR_MEMORY) return false;
    CHECK(!encoder->error && same_ids((id_list){ids, encoder->writer.count, 0}, w->ids));
    return true;
}

static specimen two_letters(void) {
    recipe *r = byte_recipe("none");
    add_tokens(r, "aa|ab|ba|bb|aab|abba|bbb");
    return (specimen){.recipe = r, .model = open_model(write_model(r))};
}

/* The hash's seed, 16 bytes from a word's end, hides the last eight from the hash. */
static void long_words_with_one_hash_are_told_apart(void) {
    static const char *const endings[] = {"abbaabba", "aabbbaab", "bbbbbbba"};
    specimen s = two_letters();
    uint64_t seed = s.model->seed, order = 0;
    bpe_encoder *encoder = bpe_encoder_new(s.model, 1 << 16);
    for (size_t size = BPE_SHORT + 1; size <= 32; size++) {
        uint8_t word[32];
        memset(word, 'a', size);
        for (size_t i = 0; i < 8; i++) word[size - 16 + i] = (uint8_t)(seed >> 8 * i);
        uint64_t hash = bpe_hash(seed, word, size);
        /* A word meets its rival still pending in the same call, or spilled by an earlier one. */
        for (size_t round = 0; round < 12; round++) {
            word_list words = {0};
            while (words.count <= round % 4) {
                memcpy(word + size - 8, endings[pick(&order, LENGTH(endings))], 8);
                CHECK(bpe_hash(seed, word, size) == hash);
                put_word(&words, &s, word, size);
            }
            CHECK(check_words(encoder, &words));
            free(words.text.data), free(words.ids.data);
        }
    }
    CHECK(encoder->cache.spill_end);
    bpe_encoder_free(encoder);
    bpe_model_free(s.model);
    free((void *)s.recipe);
}

/* Some words come again at once and others seldom, so hits span each restart and each growth. */
static void restarts_and_growth_keep_the_ids(void) {
    static const size_t caches[] = {0, 2000, 30000, 100000, 1 << 20};
    specimen s = two_letters();
    bpe_encoder *encoders[LENGTH(caches)];
    size_t failed_at_size[LENGTH(caches)] = {0};
    for (size_t i = 0; i < LENGTH(caches); i++) encoders[i] = bpe_encoder_new(s.model, caches[i]);
    for (uint64_t round = 0, seed = 0; round < 500; round++) {
        word_list words = {0};
        while (words.count < MOST_WORDS) {
            char word[64];
            uint64_t which = pick(&seed, (size_t)16 << pick(&seed, 16));
            size_t size = 1 + pick(&which, pick(&which, 4) ? 24 : sizeof word);
            for (size_t i = 0; i < size; i++) word[i] = (char)('a' + pick(&which, 2));
            put_word(&words, &s, word, size);
        }
        for (size_t i = 0; i < LENGTH(caches); i++) {
            /* After the first rounds only growth allocates. It fails once at each size. */
            size_t size = encoders[i]->cache.size;
            heap.calls = 0, heap.fail_at = round > 2 && failed_at_size[i] != size;
            bool ok = check_words(encoders[i], &words);
            CHECK(ok == !(heap.fail_at && heap.calls));
            heap.fail_at = 0;
            if (!ok) failed_at_size[i] = size;
            CHECK(ok || check_words(encoders[i], &words));
        }
        free(words.text.data), free(words.ids.data);
    }
    CHECK(failed_at_size[LENGTH(caches) - 1] > 1 << 14);
    for (size_t i = 0; i < LENGTH(caches); i++) {
        const bpe_cache *cache = &encoders[i]->cache;
        CHECK(!i || cache->size + cache->spill_size <= caches[i]);
        CHECK(!i || cache->spill_start);                       /* it started over */
        CHECK((cache->size > 1 << 14) == (caches[i] > 30000)); /* it grew */
        bpe_encoder_free(encoders[i]);
    }
    bpe_model_free(s.model);
    free((void *)s.recipe);
}

const test cache_tests[] = {TEST(cache_hits_compare_bytes),
                            TEST(long_words_with_one_hash_are_told_apart),
                            TEST(restarts_and_growth_keep_the_ids),
                            {0}};
