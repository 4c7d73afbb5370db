/* Unigram: the rules of each library, damaged files, and the fast path for its usual splits. */
#include <math.h>

#include "tests.h"

static recipe *unigram_recipe(const char *names, bool double_scores) {
    recipe *r = codepoint_recipe(false);
    r->unigram = true, r->double_scores = double_scores, r->dummy = false;
    add_tokens(r, names);
    return r;
}

static void set_score(recipe *r, const char *name, float score) {
    r->tokens[find_token(r, name, strlen(name), 0)].score = score;
}

static bool is_refused(bytes file, int code, const char *words) {
    bpe_error error;
    bool refused = !bpe_model_load(file.data, file.size, &error);
    free(file.data);
    return refused && error.code == code && strstr(error.message, words);
}

static void a_tie_goes_to_the_longest_last_token(void) {
    for (int double_scores = 0; double_scores < 2; double_scores++) {
        recipe *r = unigram_recipe("a|aa", double_scores);
        set_score(r, "a", -1), set_score(r, "aa", -2);
        bpe_model *model = build(r);
        CHECK(bpe_algorithm(model) == BPE_ALGORITHM_UNIGRAM);
        CHECK(encodes_as(model, "aaa", 0, "a|aa"));
        CHECK(encodes_as(model, "axya", 0, "a|<unk>|a"));
        bpe_model_free(model);
    }
}

static void user_defined_pieces_compete(void) {
    recipe *r = unigram_recipe("abc|a|b|c|d", false);
    set_score(r, "abc", -1);
    add_token(r, "ab", 2, BPE_USER_DEFINED);
    bpe_model *model = build(r);
    CHECK(encodes_as(model, "abcabd", 0, "abc|ab|d"));
    bpe_model_free(model);
}

static void only_hugging_face_matches_a_special_token_in_normalized_text(void) {
    static const rule brackets[] = {{"[", "<"}, {NULL, NULL}};
    for (int double_scores = 0; double_scores < 2; double_scores++) {
        recipe *r = unigram_recipe("<|s|>", double_scores);
        r->rules = brackets;
        bpe_model *model = build(r);
        CHECK(encodes_as(model, "[s>", 0, "<|s|>"));
        CHECK(encodes_as(model, "[s>", BPE_ALLOW_SPECIAL, double_scores ? "<s>" : "<|s|>"));
        CHECK(encodes_as(model, "x<unk>y", 0, double_scores ? "<unk>" : "<unk>|<|<unk>|>|<unk>"));
        bpe_model_free(model);
    }
}

static void unigram_has_no_merges_to_list_or_drop(void) {
    bpe_model *model = build(unigram_recipe("a|aa", false));
    bpe_encoder *encoder = bpe_encoder_new(model, 0);
    uint32_t parts[2 * 5];
    CHECK(bpe_last_merges(model, parts) == BPE_ERROR_ARGUMENT);
    CHECK(bpe_encode(encoder, "aa", 2, &(bpe_options){.dropout = 0.5}, NULL, 0) ==
          BPE_ERROR_ARGUMENT);
    bpe_encoder_free(encoder);
    bpe_model_free(model);
}

static void damaged_unigram_models_are_refused(void) {
    recipe *r = unigram_recipe("a|b", false);
    bytes file = write_model(r);
    put_field(&file, 228, "1234567", 7);
    CHECK(is_refused(file, BPE_ERROR_MODEL, "scores do not match"));
    file = write_model(r);
    put_field(&file, 228, (char[6 * 8]){0}, 6 * 8);
    CHECK(is_refused(file, BPE_ERROR_MODEL, "scores do not match"));
    file = write_model(r);
    put_number(&file, 227, 3);
    CHECK(is_refused(file, BPE_ERROR_MODEL, "setting is invalid"));
    r->whole_words = true;
    CHECK(is_refused(write_model(r), BPE_ERROR_MODEL, "setting is invalid"));
    r->whole_words = false;
    for (int i = 0; i < 4; i++) {
        r->double_scores = i % 2;
        set_score(r, "b", i < 2 ? NAN : -INFINITY);
        CHECK(is_refused(write_model(r), BPE_ERROR_MODEL, "not finite"));
    }
    free(r);
}

/* The steps name their regexes, but only Python could compile them. This engine runs those four. */
static ptrdiff_t find_plainly(void *context, const char *pattern, size_t pattern_size,
                              const char *text, size_t size, size_t *offsets) {
    static const char *const spaces[] = {" ", "\n", "\t", "\xc2\xa0", "\xe3\x80\x80"};
    (void)context;
    size_t count = 0;
    if (starts_with(pattern, pattern_size, "\\A")) {
        offsets[0] = offsets[1] = 0;
        return !starts_with(text, size, BLOCK);
    }
    const char *const *sought =
        *pattern == '\\' || *pattern == ' ' ? spaces : (const char *[]){BLOCK};
    for (size_t at = 0; at < size; at++)
        for (size_t i = 0; i < (*pattern == '\\' ? LENGTH(spaces) : 1); i++)
            if (starts_with(text + at, size - at, sought[i]))
                offsets[count++] = at, offsets[count++] = at + strlen(sought[i]);
    return (ptrdiff_t)count / 2;
}

static bpe_model *metaspace_model(void) {
    static const struct {
        unsigned kind, behavior;
        const char *pattern, *content;
    } splits[] = {{1, 1, "\\s+", ""},
                  {2, 0, " ", BLOCK},
                  {2, 0, "\\A(?!" BLOCK ")", BLOCK},
                  {1, 3, BLOCK, ""}};
    recipe *r = unigram_recipe("a|aa|" BLOCK "|" BLOCK "a|a" BLOCK "|あ|©|\x01", true);
    r->escape = false;
    bytes file = write_model(r);
    for (size_t i = 0; i < LENGTH(splits); i++) {
        bytes step = {0};
        put_number(&step, 1, splits[i].kind);
        put_field(&step, 3, splits[i].pattern, strlen(splits[i].pattern));
        put_field(&step, 4, splits[i].content, strlen(splits[i].content));
        put_number(&step, 5, splits[i].behavior);
        put_message(&file, 221, step);
    }
    bpe_regex_engine engine = {find_plainly, NULL};
    bpe_model *model = bpe_model_open(file.data, file.size, 0, &engine, NULL);
    CHECK(model);
    free(file.data), free(r);
    return model;
}

/* Asking for offsets takes the four steps one by one. */
static void the_metaspace_fast_path_matches_its_steps(void) {
    static const char *const parts[] = {"a",        "aaaaaaaaa",    " ",   " ",  "\n",
                                        "\xc2\xa0", "\xe3\x80\x80", BLOCK, "あ", "\x01",
                                        "©",        "\xe2",         "z"};
    bpe_model *model = metaspace_model();
    bpe_encoder *encoder = bpe_encoder_new(model, 4096);
    for (uint64_t round = 0, seed = 0; round < 300 * effort; round++) {
        bytes made = {0};
        for (size_t left = 1 + pick(&seed, 30); left--;)
            put_text(&made, parts[pick(&seed, round % 2 ? 4 : LENGTH(parts))]);
        char *text = exactly(made.size, made.data);
        id_list ids = encode(model, text, made.size, 0);
        bpe_token *tokens = exactly(ids.size * sizeof *tokens, NULL);
        CHECK(bpe_tokenize(encoder, text, made.size, NULL, tokens, ids.size) ==
              (ptrdiff_t)ids.size);
        for (size_t i = 0; i < ids.size; i++) CHECK(tokens[i].id == ids.data[i]);
        free(made.data), free(text), free(ids.data), free(tokens);
    }
    bpe_encoder_free(encoder);
    bpe_model_free(model);
}

static void the_metaspace_fast_path_survives_each_failure(void) {
    bpe_model *model = metaspace_model();
    ptrdiff_t count = BPE_ERROR_MEMORY;
    for (size_t failing = 1, live = heap.live; count < 0; failing++) {
        bpe_encoder *encoder = bpe_encoder_new(model, 0);
        heap.calls = 0, heap.fail_at = failing;
        count = bpe_encode(encoder, "a a", 3, NULL, NULL, 0);
        CHECK(count == (heap.calls >= failing ? BPE_ERROR_MEMORY : 2));
        heap.fail_at = 0;
        bpe_encoder_free(encoder);
        CHECK(heap.live == live);
    }
    bpe_model_free(model);
}

const test unigram_tests[] = {TEST(a_tie_goes_to_the_longest_last_token),
                              TEST(user_defined_pieces_compete),
                              TEST(only_hugging_face_matches_a_special_token_in_normalized_text),
                              TEST(unigram_has_no_merges_to_list_or_drop),
                              TEST(damaged_unigram_models_are_refused),
                              TEST(the_metaspace_fast_path_matches_its_steps),
                              TEST(the_metaspace_fast_path_survives_each_failure),
                              {0}};
