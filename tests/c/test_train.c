/* Counting and learning: known results and errors. fuzz/train.c replays merges on random text. */
#include "tests.h"

static const bpe_piece_options llama = {1, 1, 1, 1, 0, 1, 16};

static int add(bpe_counter *counter, const char *lines, uint64_t order, uint64_t weight) {
    return bpe_counter_add(counter, &(bpe_documents){lines, strlen(lines), NULL, 0, 0}, order,
                           weight);
}

static size_t learn(const bpe_model *model, bpe_counter *counter, bpe_merge *merges, size_t most) {
    bpe_learner *learner;
    size_t count = 0;
    CHECK(bpe_learner_new(model, counter, 1, SIZE_MAX, &learner) == BPE_OK);
    for (ptrdiff_t made = 1; made && count < most; count += (size_t)made)
        CHECK((made = bpe_learner_step(learner, merges + count, most - count)) >= 0);
    bpe_learner_free(learner);
    bpe_counter_free(counter);
    return count;
}

static bpe_model *letters_model(void) {
    recipe *r = codepoint_recipe(false);
    r->dummy = false;
    add_tokens(r, "a|b|c|d|" BLOCK);
    return build(r);
}

static void counts_pass_32_bits(void) {
    bpe_model *model = build(byte_recipe("gpt2"));
    bpe_counter *counter = bpe_counter_new(model, NULL, NULL, 0);
    CHECK(!add(counter, "cd", 0, 5) && !add(counter, "ab", 1, (1ull << 32) + 1));
    CHECK(!add(counter, "xy", 2, 0));
    CHECK(add(counter, "ab", 2, 1ull << 63) == BPE_ERROR_TOTAL_WEIGHT);
    CHECK(add(counter, "ab", 1ull << 40, 1) == BPE_ERROR_ARGUMENT);
    bpe_merge merges[3];
    CHECK(learn(model, counter, merges, 3) == 2);
    CHECK(merges[0].left == 'a' && merges[0].count == (1ull << 32) + 1 && merges[1].count == 5);
    CHECK(merges[1].length == (1ull << 32) + 6);
    bpe_model_free(model);
}

static void ties_follow_the_corpus_or_the_alphabet(void) {
    bpe_model *bytewise = build(byte_recipe("gpt2")), *letters = letters_model();
    for (int way = 0; way < 4; way++) {
        const bpe_model *model = way / 2 ? letters : bytewise;
        bpe_counter *counter = bpe_counter_new(model, &llama, NULL, 0);
        if (way % 2) CHECK(!add(counter, "ab", 7, 1));
        CHECK(!add(counter, "cd", 3, 1));
        if (way % 2 == 0) CHECK(!add(counter, "ab", 7, 1));
        bpe_merge first;
        CHECK(learn(model, counter, &first, 1) == 1 && first.left == (way / 2 ? 3 : 'c'));
    }
    bpe_model_free(bytewise), bpe_model_free(letters);
}

static void learning_ends_when_no_pair_is_left(void) {
    bpe_model *models[] = {build(byte_recipe("gpt2")), letters_model()};
    for (size_t i = 0; i < 4; i++) {
        bpe_merge merges[9];
        bpe_counter *counter = bpe_counter_new(models[i / 2], &llama, NULL, 0);
        CHECK(!add(counter, i % 2 ? "ab" : "", 0, 1));
        CHECK(learn(models[i / 2], counter, merges, 9) == i % 2);
    }
    bpe_learner *learner;
    bpe_counter *counter = bpe_counter_new(models[0], NULL, NULL, 0);
    CHECK(bpe_learner_new(models[1], counter, 1, SIZE_MAX, &learner) == BPE_ERROR_ARGUMENT &&
          !learner);
    bpe_counter_free(counter);
    bpe_model_free(models[0]), bpe_model_free(models[1]);
}

static void learning_goes_on_from_a_model(void) {
    recipe *r = byte_recipe("gpt2");
    r->merge_list = true, r->merge_count = 1, r->merges[0][0] = 'a', r->merges[0][1] = 'b';
    add_tokens(r, "ab|xy"); /* no merge reaches "xy", and it must not be made a second time */
    bpe_model *model = build(r);
    bpe_counter *counter = bpe_counter_new(model, NULL, NULL, 0);
    bpe_merge merges[3];
    CHECK(!add(counter, "xy\nxy\nabc", 0, 1) && learn(model, counter, merges, 3) == 1);
    CHECK(merges[0].left == 258 && merges[0].right == 'c');
    bpe_model_free(model);
}

static void one_long_line_is_all_counted(void) {
    bpe_model *models[] = {build(byte_recipe("none")), letters_model()};
    bytes line = {0};
    for (uint64_t seed = 0; line.size < 200000;) put_byte(&line, 'a' + pick(&seed, 4));
    for (size_t i = 0; i < LENGTH(models); i++) {
        static bpe_merge merges[2000];
        bpe_counter *counter = bpe_counter_new(models[i], &llama, NULL, 0);
        CHECK(!add(counter, line.data, 0, 1) && bpe_counter_totals(counter).bytes == line.size);
        CHECK(learn(models[i], counter, merges, 2000) == 2000);
        CHECK(merges[0].count > 12000 && merges[0].length + merges[0].count >= line.size);
        CHECK(merges[1999].length < line.size / 4);
        bpe_model_free(models[i]);
    }
    free(line.data);
}

static void documents_are_cut_at_their_ends(void) {
    bpe_model *model = letters_model();
    bpe_counter *counter = bpe_counter_new(model, &llama, "||", 2);
    bpe_documents documents = {"ab\nc||a b😀", 13, (uint64_t[]){1, 1, 99}, 3, 0};
    CHECK(!bpe_counter_add(counter, &documents, 0, 3));
    bpe_totals totals = bpe_counter_totals(counter);
    CHECK(totals.barriers == 3 && totals.bytes == 33);
    uint64_t *counts = calloc(0x110000, sizeof *counts);
    uint32_t *chars = calloc(0x110000, sizeof *chars);
    CHECK(bpe_counter_chars(counter, counts, chars) == 6);
    CHECK(counts['a'] == 6 && counts['\n'] == 3 && counts['|'] == 0 && counts[0x1f600] == 3);
    free(counts), free(chars);
    bpe_counter_free(counter);
    bpe_model_free(model);
}

static void a_damaged_dump_is_refused(void) {
    bpe_model *model = letters_model();
    bpe_counter *from = bpe_counter_new(model, &llama, NULL, 0);
    CHECK(!add(from, "abcdabcdabcdabcd ab", 0, 1));
    size_t size, accepted = 0;
    const char *dump = bpe_counter_dump(from, &size);
    for (size_t i = 0; i < 2 * size; i++) {
        size_t kept = i < size ? i : size;
        char *copy = exactly(kept, dump);
        if (i >= size) copy[i - size] = '\xff';
        bpe_counter *to = bpe_counter_new(model, &llama, NULL, 0);
        int status = bpe_counter_absorb(to, copy, kept);
        CHECK(!status || status == BPE_ERROR_ARGUMENT || status == BPE_ERROR_TOTAL_WEIGHT);
        accepted += i < size && !status;
        learn(model, to, (bpe_merge[9]){{0}}, 9);
        free(copy);
    }
    CHECK(accepted <= 3); /* a cut between two words cannot be seen */
    bpe_counter_free(from);
    bpe_model_free(model);
}

static void unigram_learning_needs_followers(void) {
    bpe_model *models[] = {build(byte_recipe("gpt2")), letters_model()};
    const bpe_unigram_options options = {1, 0, 100, 2, 0.75, 10};
    for (size_t i = 0; i < LENGTH(models); i++) {
        bpe_unigram_learner *learner;
        bpe_counter *counter = bpe_counter_new(models[i], &llama, NULL, 0);
        if (i == 0) bpe_counter_note_followers(counter); /* which byte mode cannot do */
        CHECK(bpe_unigram_learner_new(counter, NULL, 0, &options, &learner) == BPE_ERROR_ARGUMENT);
        bpe_counter_free(counter);
        bpe_model_free(models[i]);
    }
}

static void followers_are_known_across_a_cut(void) {
    bpe_model *model = letters_model();
    bpe_counter *counter = bpe_counter_new(model, &llama, NULL, 0);
    const char *text = "abababababababab1abababababababab abababababababab";
    CHECK(bpe_counter_boundary(counter, text, strlen(text), 0) == 16);
    bpe_counter_note_followers(counter);
    CHECK(bpe_counter_boundary(counter, text, strlen(text), 0) == 33);
    bpe_counter_free(counter);
    bpe_model_free(model);
}

const test train_tests[] = {TEST(counts_pass_32_bits),
                            TEST(ties_follow_the_corpus_or_the_alphabet),
                            TEST(learning_ends_when_no_pair_is_left),
                            TEST(learning_goes_on_from_a_model),
                            TEST(unigram_learning_needs_followers),
                            TEST(followers_are_known_across_a_cut),
                            TEST(one_long_line_is_all_counted),
                            TEST(documents_are_cut_at_their_ends),
                            TEST(a_damaged_dump_is_refused),
                            {0}};
