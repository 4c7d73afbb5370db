/* Steps from tables that are written out here. tests/steps/ compares real ones with their twins. */
#include "tests.h"
#include "core/base/simd.h"
#include "core/text/steps.h"

#define TO(state) ((state) << 1)
#define ACCEPT 1
#define ACUTE "\xcc\x81"
#define DOT_BELOW "\xcc\xa3"

enum { CLASS_A = 2, CLASS_B = 3, CLASS_OTHER = 4, SEPARATES = 1, IGNORES = 2 };

/* The regex `a`. A word ends beside each a, and no match holds any other character. */
static bytes finds_a(void) {
    static const uint16_t rows[][AUTOMATON_CLASSES] = {
        {0}, {0, 0, TO(2), 0, 0}, {ACCEPT, ACCEPT, ACCEPT, ACCEPT, ACCEPT}};
    bytes table = write_automaton(rows, LENGTH(rows));
    char *cuts = table.data + table.size - AUTOMATON_CLASSES * AUTOMATON_CLASSES;
    for (size_t before = CLASS_A; before <= CLASS_OTHER; before++)
        for (size_t after = CLASS_A; after <= CLASS_OTHER; after++)
            cuts[before * AUTOMATON_CLASSES + after] =
                before == CLASS_A || after == CLASS_A ? SEPARATES : IGNORES;
    return table;
}

static bytes file_with_step(step_recipe step) {
    recipe *r = byte_recipe("none");
    add_token(r, "b\xc3\xa9", 3, BPE_USER_DEFINED);
    r->tokens[r->count - 1].added = LISTED | BPE_NORMALIZED;
    bytes file = write_model(r);
    put_step(&file, step);
    free(r);
    return file;
}

static step_recipe split_at_a(unsigned behavior, bool invert) {
    return (step_recipe){true, invert, BPE_STEP_SPLIT, behavior, .automaton = finds_a()};
}

static step_recipe form(bool composes) {
    return (step_recipe){.kind = BPE_STEP_FORM, .table = write_form(composes)};
}

/* An added token is shown as "#". Frees the model. */
static bool has_words(bpe_model *model, const char *text, const char *between_bars) {
    bpe_word_list list;
    bytes got = {0};
    CHECK(bpe_list_words(model, text, strlen(text), &(bpe_options){0}, &list) == BPE_OK);
    put_text(&got, "");
    for (size_t i = 0, at = 0; i < list.count; at += list.words[i++].size) {
        put_text(&got, i ? "|" : "");
        if (list.words[i].id < 0)
            put(&got, list.text + at, list.words[i].size);
        else
            put_text(&got, "#");
    }
    bool same = same_bytes(got, between_bars, strlen(between_bars));
    if (!same) printf("got %.*s\n", (int)got.size, got.data);
    free(got.data);
    bpe_word_list_free(&list);
    bpe_model_free(model);
    return same;
}

static bool step_gives(step_recipe step, const char *text, const char *between_bars) {
    return has_words(open_model(file_with_step(step)), text, between_bars);
}

static void each_behavior_splits_its_way(void) {
    CHECK(step_gives(split_at_a(BPE_ISOLATED, false), "xaayza", "x|a|a|yz|a"));
    CHECK(step_gives(split_at_a(BPE_REMOVED, false), "xaayza", "x|yz"));
    CHECK(step_gives(split_at_a(BPE_REMOVED, true), "xaayza", "a|a|a"));
    CHECK(step_gives(split_at_a(BPE_WITH_PREVIOUS, false), "xaayza", "xa|a|yza"));
    CHECK(step_gives(split_at_a(BPE_WITH_NEXT, false), "xaayza", "x|a|ayz|a"));
    CHECK(step_gives(split_at_a(BPE_CONTIGUOUS, false), "xaayza", "x|aa|yz|a"));
    CHECK(has_words(build(byte_recipe("gpt2")), "one two", "one| two"));
}

static step_recipe groups_of_a(bool marks_groups) {
    static const uint16_t rows[][AUTOMATON_CLASSES] = {
        {0}, {0, 0, TO(2), 0, 0}, {ACCEPT, ACCEPT, TO(2) | ACCEPT, ACCEPT, ACCEPT}};
    return (step_recipe){true, .kind = BPE_STEP_SPLIT, .group_size = 3,
                         .automaton = write_automaton(rows, LENGTH(rows)),
                         .marks_groups = marks_groups};
}

static void runs_are_grouped_from_the_right(void) {
    CHECK(step_gives(groups_of_a(false), "xaaaaayaaaza", "x|aa|aaa|y|aaa|z|a"));
    CHECK(step_gives(groups_of_a(true), "xaaaaayaaaza", "xaa|aaay|aaaza"));
}

static void a_character_map_replaces_drops_and_surrounds(void) {
    static const rule rules[] = {{"A", "a"}, {ACUTE, ""}, {"\xc3\xa8", "(\1)"}, {0}};
    step_recipe map = {.kind = BPE_STEP_MAP, .table = write_charsmap(rules)};
    CHECK(step_gives(map, "xA" ACUTE "\xc3\xa8\xc3\xa9\xc3", "xa(\xc3\xa8)\xc3\xa9\xc3"));
}

static void normal_forms_order_and_compose(void) {
    CHECK(step_gives(form(true), "e" ACUTE DOT_BELOW, "\xc3\xa9" DOT_BELOW));
    CHECK(step_gives(form(true), "\xff" ACUTE ACUTE "x", "\xff" ACUTE ACUTE "x"));
    CHECK(step_gives(form(false), "\xc3\xa9" DOT_BELOW, "e" DOT_BELOW ACUTE));
    CHECK(step_gives(form(true), "\xe1\x84\x80\xe1\x85\xa1\xe1\x86\xa8", "각"));
    CHECK(step_gives(form(false), "가각",
                     "\xe1\x84\x80\xe1\x85\xa1\xe1\x84\x80\xe1\x85\xa1\xe1\x86\xa8"));
    CHECK(step_gives(form(true), "0123456789abcdef0123456789 be" ACUTE "!",
                     "0123456789abcdef0123456789 |#|!"));
}

static void a_set_of_bytes_finds_its_members(void) {
    uint8_t text[256];
    for (size_t i = 0; i < sizeof text; i++) text[i] = (uint8_t)(i * 37);
    for (unsigned pattern = 0; pattern < 256; pattern++) { /* a bit for each byte modulo 8 */
        bpe_byte_set set = {0};
        for (unsigned byte = 0; byte < 256; byte++)
            if (pattern >> byte % 8 & 1) bpe_byte_set_add(&set, (uint8_t)byte);
        for (size_t at = 0; at < sizeof text; at += 31) {
            uint64_t slow = 0;
            for (size_t i = 0; i < 64 && at + i < sizeof text; i++)
                slow |= (uint64_t)(pattern >> text[at + i] % 8 & 1) << i;
            CHECK(bpe_byte_set_mask(&set, false, text + at, sizeof text - at) == slow);
            CHECK(bpe_byte_set_mask(&set, bpe_has_simd(), text + at, sizeof text - at) == slow);
        }
    }
}

static size_t boundary_with(step_recipe step, const char *text) {
    bpe_model *model = open_model(file_with_step(step));
    size_t found = bpe_boundary(model, text, strlen(text), 16);
    bpe_model_free(model);
    return found;
}

static void a_boundary_keeps_clear_of_what_steps_change(void) {
#define AROUND(middle) "               x" middle "yz              "
    step_recipe replace = {.kind = BPE_STEP_REPLACE, .content = "b", .automaton = finds_a()};
    CHECK(boundary_with(replace, AROUND("aa")) == 19);
    CHECK(boundary_with(split_at_a(BPE_ISOLATED, false), AROUND("aa")) == 16);
    CHECK(boundary_with(split_at_a(BPE_CONTIGUOUS, false), AROUND("aa")) == 19);
    CHECK(boundary_with(form(true), AROUND("e" ACUTE)) == 21);
    step_recipe graphemes = {.kind = BPE_STEP_PRECOMPILED, .automaton = finds_a()};
    CHECK(boundary_with(graphemes, AROUND("aaa")) == 17);
}

static void a_long_text_is_prepared_in_parts(void) {
    bytes file = file_with_step(form(true)), text = {0};
    put_step(&file, split_at_a(BPE_REMOVED, false));
    bpe_model *model = open_model(file);
    put_copies(&text, "xyz abe" ACUTE " ", 30000);
    id_list parts = encode(model, text.data, text.size, 0);
    id_list whole = encode(model, text.data, text.size, BPE_NORMAL_OFFSETS);
    CHECK(parts.size == 6 * 30000 && same_ids(parts, whole));
    free(parts.data);
    free(whole.data);
    free(text.data);
    bpe_model_free(model);
}

static void training_counts_the_words_of_the_splits(void) {
    for (int byte_mode = 0; byte_mode < 2; byte_mode++) {
        recipe *r = byte_mode ? byte_recipe("none") : codepoint_recipe(true);
        r->dummy = false;
        bytes file = write_model(r);
        put_step(&file, split_at_a(BPE_REMOVED, false));
        bpe_model *model = open_model(file);
        bpe_piece_options options = {.max_sentencepiece_length = 16};
        bpe_counter *counter = bpe_counter_new(model, &options, NULL, 0);
        CHECK(bpe_counter_add(counter, &(bpe_documents){.text = "xyaxyaz", .size = 7}, 0, 1) ==
              BPE_OK);
        CHECK(bpe_counter_totals(counter).bytes == 5 &&
              bpe_counter_totals(counter).distinct_bytes == 3);
        bpe_counter_free(counter);
        bpe_model_free(model);
        free(r);
    }
}

/* Matches the second byte of any text, and fails on a text of one. */
static ptrdiff_t find_second_byte(void *context, const char *pattern, size_t pattern_size,
                                  const char *text, size_t size, size_t *offsets) {
    CHECK(!context && pattern && !pattern_size && text);
    offsets[0] = 1;
    offsets[1] = 2;
    return size > 1 ? 1 : BPE_ERROR_ENGINE;
}

static void an_engine_runs_a_regex_that_has_no_table(void) {
    bytes file = file_with_step((step_recipe){.is_split = true, .kind = BPE_STEP_SPLIT});
    bpe_error error;
    CHECK(!bpe_model_load(file.data, file.size, &error) && error.code == BPE_ERROR_NEEDS_PYTHON);
    bpe_regex_engine engine = {find_second_byte, NULL};
    bpe_model *model = bpe_model_open(file.data, file.size, 0, &engine, NULL);
    CHECK(model && bpe_model_traits(model) & BPE_TRAIT_USES_ENGINE);
    bpe_encoder *encoder = bpe_encoder_new(model, 0);
    CHECK(bpe_encode(encoder, "x", 1, NULL, NULL, 0) == BPE_ERROR_ENGINE);
    bpe_encoder_free(encoder);
    CHECK(has_words(model, "xyz", "x|y|z"));
    free(file.data);
}

static int status_of(bytes file) {
    bpe_error error;
    bpe_model_free(bpe_model_load(file.data, file.size, &error));
    free(file.data);
    return error.code;
}

static void damaged_steps_are_refused(void) {
    char long_content[BPE_MAX_RULE_SIZE + 2] = {0};
    memset(long_content, 'a', BPE_MAX_RULE_SIZE + 1);
    step_recipe cut = form(true), misplaced = form(true), unknown_behavior = split_at_a(9, false);
    cut.table.size--;
    misplaced.is_split = true;
    const struct {
        step_recipe step;
        int status;
    } cases[] = {
        {cut, BPE_ERROR_MODEL},
        {misplaced, BPE_ERROR_MODEL},
        {unknown_behavior, BPE_ERROR_MODEL},
        {{.kind = 9}, BPE_ERROR_MODEL},
        {{.kind = BPE_STEP_SPLIT}, BPE_ERROR_MODEL},
        {{.kind = BPE_STEP_REPLACE, .content = "\xff"}, BPE_ERROR_MODEL},
        {{.kind = BPE_STEP_REPLACE, .content = long_content}, BPE_ERROR_LIMIT},
        {{.kind = BPE_STEP_FORM}, BPE_ERROR_NEEDS_PYTHON},
        {{.kind = BPE_STEP_MAP}, BPE_ERROR_NEEDS_PYTHON},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        CHECK(status_of(file_with_step(cases[i].step)) == cases[i].status);
    bytes file = file_with_step(form(true));
    for (size_t i = 0; i < BPE_MAX_STEPS; i++) put_step(&file, split_at_a(BPE_ISOLATED, false));
    CHECK(status_of(file) == BPE_ERROR_LIMIT);
}

static void generated_steps_work_and_damaged_ones_fail(void) {
    for (uint64_t number = 0, seed = 0; number < 150 * effort; number++) {
        bytes file = fuzz_steps.seed(number);
        bpe_model *model = bpe_model_load(file.data, file.size, NULL);
        CHECK(model);
        bpe_model_free(model);
        for (int round = 0; round < 4; round++) { /* the steps are at the file's end */
            fuzz_steps.run((const uint8_t *)file.data, file.size);
            file.data[file.size - 1 - pick(&seed, 400)] ^= (char)(1 << pick(&seed, 7));
        }
        free(file.data);
    }
}

static int load_and_encode(bytes file, const char *text) {
    bpe_error error;
    bpe_model *model = bpe_model_load(file.data, file.size, &error);
    bpe_encoder *encoder = model ? bpe_encoder_new(model, 0) : NULL;
    ptrdiff_t count = model ? BPE_ERROR_MEMORY : error.code;
    bpe_token tokens[1];
    bpe_options options = {.flags = BPE_ALLOW_SPECIAL | BPE_SKIP_MISSING_BYTES};
    if (encoder) count = bpe_encode(encoder, text, strlen(text), &options, NULL, 0);
    if (count >= 0) count = bpe_tokenize(encoder, text, strlen(text), &options, tokens, 1);
    bpe_encoder_free(encoder);
    bpe_model_free(model);
    return count < 0 ? (int)count : BPE_OK;
}

void check_failed_allocations(bytes file, const char *text) {
    size_t live = heap.live, failures = 0;
    for (bool failed = true; failed; failures++) {
        heap.calls = 0;
        heap.fail_at = failures + 1;
        int status = load_and_encode(file, text);
        failed = heap.calls >= heap.fail_at;
        heap.fail_at = 0;
        CHECK(status == (failed ? BPE_ERROR_MEMORY : BPE_OK) && heap.live == live);
    }
    free(file.data);
}

static void steps_survive_each_failed_allocation(void) {
    for (uint64_t number = 0; number < 12 + 4 * effort; number++)
        check_failed_allocations(fuzz_steps.seed(number), text_for_steps);
}

const test step_tests[] = {TEST(each_behavior_splits_its_way),
                           TEST(runs_are_grouped_from_the_right),
                           TEST(a_character_map_replaces_drops_and_surrounds),
                           TEST(normal_forms_order_and_compose),
                           TEST(a_set_of_bytes_finds_its_members),
                           TEST(a_boundary_keeps_clear_of_what_steps_change),
                           TEST(a_long_text_is_prepared_in_parts),
                           TEST(training_counts_the_words_of_the_splits),
                           TEST(an_engine_runs_a_regex_that_has_no_table),
                           TEST(damaged_steps_are_refused),
                           TEST(generated_steps_work_and_damaged_ones_fail),
                           TEST(steps_survive_each_failed_allocation),
                           {0}};
