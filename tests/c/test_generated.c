/* The fuzz targets' checks, on seeded input, so that they run on every platform. */
#include "tests.h"

static void run_seeds(const fuzz_target *target, size_t count) {
    for (uint64_t number = 0; number < count; number++) {
        bytes input = target->seed(number);
        target->run((const uint8_t *)input.data, input.size);
        free(input.data);
    }
}

static void run_corrupted(const fuzz_target *target, size_t count) {
    for (uint64_t number = 0, seed = 0; number < 100; number++) {
        bytes input = target->seed(number);
        for (size_t i = 0; i < count / 100; i++) {
            uint8_t *copy = exactly(input.size, input.data);
            for (size_t left = 1 + pick(&seed, 3); left--;)
                copy[pick(&seed, input.size)] ^=
                    (uint8_t)(pick(&seed, 2) ? 1u << pick(&seed, 8) : 1 + pick(&seed, 255));
            target->run(copy, input.size);
            free(copy);
        }
        free(input.data);
    }
}

static void encoding_matches_its_twins(void) { run_seeds(&fuzz_encode, 3000 * effort); }
static void streams_match_decode(void) { run_seeds(&fuzz_decode, 3000 * effort); }
static void merges_match_the_plain_corpus(void) { run_seeds(&fuzz_train, 400 * effort); }
static void unigram_learning_ignores_order(void) { run_seeds(&fuzz_train_unigram, 100 * effort); }
static void best_paths_match_a_plain_count(void) { run_seeds(&fuzz_paths, 1000 * effort); }
static void guarded_words_match_the_plain_search(void) { run_seeds(&fuzz_unigram, 500 * effort); }
static void random_models_work(void) { run_seeds(&fuzz_model, 100 * effort); }
static void corrupted_charsmaps_work_or_fail(void) { run_corrupted(&fuzz_charsmap, 1000 * effort); }

static void corrupted_vocabs_read_or_decline(void) { run_corrupted(&fuzz_vocab, 1000 * effort); }

static void corrupted_json_lines_scan_as_each_alone(void) {
    run_corrupted(&fuzz_json_lines, 1000 * effort);
}

static void corrupted_models_work_or_fail(void) {
    run_corrupted(&fuzz_model, 1000 * effort * effort);
}

/* Texts of many queues and windows. */
static void long_texts_match_their_twins(void) {
    for (uint64_t round = 0, seed = 0; round < 32 * effort; round++) {
        const specimen *s = specimen_number((size_t)round);
        bytes text = {0};
        put_random_text(&text, s->recipe, &seed, 6000);
        check_encoding(s, text.data, text.size, round);
        free(text.data);
    }
}

/* A text that is normalized in parts. Offsets into the normalized text take it whole. */
static void parts_match_the_whole(void) {
    for (uint64_t number = 1, seed = 0; number < 8 * effort; number += 2) {
        const specimen *s = specimen_number((size_t)number);
        bytes text = {0};
        while (text.size < 300000) put_random_text(&text, s->recipe, &seed, 300);
        id_list parts = encode(s->model, text.data, text.size, 0);
        id_list whole = encode(s->model, text.data, text.size, BPE_NORMAL_OFFSETS);
        CHECK(same_ids(parts, whole));
        check_decoding(s, parts, 0);
        free(text.data), free(parts.data), free(whole.data);
    }
}

static void utf8_checking_matches_its_twin(void) {
    static const uint8_t edges[] = {0,    0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc1,
                                    0xc2, 0xdf, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5};
    const size_t n = LENGTH(edges);
    for (size_t i = 0; i < n * n * n * n; i++) {
        char text[70];
        size_t at = 59 + i % 7;
        memset(text, 'a', sizeof text);
        for (size_t k = 0, rest = i; k < 4; k++, rest /= n) text[at + k] = (char)edges[rest % n];
        CHECK(fast_valid_prefix(text, sizeof text) == slow_valid_prefix(text, sizeof text));
    }
}

const test generated_tests[] = {TEST(encoding_matches_its_twins),
                                TEST(streams_match_decode),
                                TEST(merges_match_the_plain_corpus),
                                TEST(unigram_learning_ignores_order),
                                TEST(best_paths_match_a_plain_count),
                                TEST(guarded_words_match_the_plain_search),
                                TEST(random_models_work),
                                TEST(corrupted_charsmaps_work_or_fail),
                                TEST(corrupted_models_work_or_fail),
                                TEST(long_texts_match_their_twins),
                                TEST(parts_match_the_whole),
                                TEST(utf8_checking_matches_its_twin),
                                TEST(corrupted_vocabs_read_or_decline),
                                TEST(corrupted_json_lines_scan_as_each_alone),
                                {0}};
