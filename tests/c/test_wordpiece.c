/* WordPiece, its decoder, and BPE with a subword prefix. */
#include "tests.h"
#include "core/text/steps.h"

static recipe *plain_recipe(const char *between_bars) {
    recipe *r = codepoint_recipe(false);
    r->dummy = r->escape = false;
    add_tokens(r, between_bars);
    return r;
}

/* Its words lie between the letters a. Frees the recipe. */
static bpe_model *with_prefix(recipe *r, size_t longest_word, unsigned joining) {
    bytes file = write_wordpiece(r, "##", longest_word, joining);
    put_step(&file, words_between_a());
    free(r);
    return open_model(file);
}

static void the_longest_token_comes_first(void) {
    bpe_model *model = with_prefix(plain_recipe("b|bc|##c|##cd|##d|é|##é"), 4, BPE_JOIN_WORDPIECE);
    CHECK(encodes_as(model, "bccdabd", 0, "bc|##cd|b|##d"));
    CHECK(encodes_as(model, "bxacab", 0, "<unk>|<unk>|b"));
    CHECK(encodes_as(model, "ééééaééééé", 0, "é|##é|##é|##é|<unk>"));
    bpe_token tokens[3];
    bpe_encoder *encoder = bpe_encoder_new(model, 0);
    CHECK(bpe_tokenize(encoder, "abdaabxd", 8, NULL, tokens, 3) == 3);
    CHECK(tokens[1].start == 2 && tokens[1].end == 3 && tokens[2].start == 5 && tokens[2].end == 8);
    bpe_encoder_free(encoder);
    bpe_model_free(model);

    model = with_prefix(plain_recipe("b|#b"), 4, BPE_JOIN_WORDPIECE);
    CHECK(encodes_as(model, "babb", 0, "b|<unk>"));
    bpe_model_free(model);
}

static void decoding_joins_subwords_and_cleans_up(void) {
    const char *tokens = "##b|c|.|n't|do not|fifteen_letters";
    id_list ids = IDS(3, 3, 4, 5, 6, 7, 8, 0);
    for (unsigned cleans = 0; cleans < 2; cleans++) {
        bpe_model *model = with_prefix(plain_recipe(tokens), 9, BPE_JOIN_WORDPIECE + cleans);
        const char *text = cleans ? "##bb c.n't don't fifteen_letters  \xe2\x81\x87 "
                                  : "##bb c . n't do not fifteen_letters  \xe2\x81\x87 ";
        CHECK(decodes_as(model, ids, 0, text));
        CHECK(decodes_as(model, IDS(1, 4, 2, 3), BPE_SKIP_SPECIAL, "cb"));
        bpe_model_free(model);
    }
}

static recipe *merging_recipe(uint32_t left, uint32_t right) {
    recipe *r = plain_recipe("b|##b|##c|bc");
    r->merge_list = true;
    r->merges[0][0] = left;
    r->merges[r->merge_count++][1] = right;
    return r;
}

static void a_merge_drops_the_prefix_of_its_right_token(void) {
    bpe_model *model = with_prefix(merging_recipe(3, 5), 0, BPE_JOIN_WORDPIECE);
    CHECK(encodes_as(model, "bcbcacb", 0, "bc|##b|##c|<unk>|##b"));
    bpe_model_free(model);
}

static bool is_refused(recipe *r, const char *prefix) {
    bytes file = write_wordpiece(r, prefix, 9, BPE_JOIN_WORDPIECE);
    bpe_error error;
    bpe_model_free(bpe_model_load(file.data, file.size, &error));
    free(file.data), free(r);
    return error.code == BPE_ERROR_MODEL;
}

static void a_damaged_wordpiece_model_is_refused(void) {
    char long_prefix[BPE_MAX_RULE_SIZE + 2] = {0};
    memset(long_prefix, '#', BPE_MAX_RULE_SIZE + 1);
    recipe *no_unknown = plain_recipe("b");
    no_unknown->tokens[0].kind = BPE_NORMAL;
    CHECK(is_refused(no_unknown, "##"));
    CHECK(is_refused(codepoint_recipe(true), "##"));
    CHECK(is_refused(plain_recipe("b"), long_prefix));
    CHECK(is_refused(merging_recipe(3, 3), "##"));
    CHECK(!is_refused(plain_recipe("b"), "##"));
}

static void generated_wordpiece_models_work_and_damaged_ones_fail(void) {
    for (uint64_t number = 0, seed = 0; number < 40 * effort; number++) {
        bytes file = fuzz_wordpiece.seed(number);
        bpe_model *model = bpe_model_load(file.data, file.size, NULL);
        CHECK(model);
        bpe_model_free(model);
        for (int round = 0; round < 4; round++) {
            fuzz_wordpiece.run((const uint8_t *)file.data, file.size);
            file.data[pick(&seed, file.size)] ^= (char)(1 << pick(&seed, 7));
        }
        free(file.data);
    }
}

static void wordpiece_survives_each_failed_allocation(void) {
    for (uint64_t number = 0; number < 8; number++)
        check_failed_allocations(fuzz_wordpiece.seed(number), text_for_wordpiece);
}

const test wordpiece_tests[] = {TEST(the_longest_token_comes_first),
                                TEST(decoding_joins_subwords_and_cleans_up),
                                TEST(a_merge_drops_the_prefix_of_its_right_token),
                                TEST(a_damaged_wordpiece_model_is_refused),
                                TEST(generated_wordpiece_models_work_and_damaged_ones_fail),
                                TEST(wordpiece_survives_each_failed_allocation),
                                {0}};
