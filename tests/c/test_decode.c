/* Decoding and streaming: known results. test_generated.c compares the two on random ids. */
#include "tests.h"

enum { GO = 259, ON, SPACE, A, BYTE = 3 };

static recipe *llama_like(void) {
    recipe *r = codepoint_recipe(true);
    add_tokens(r, BLOCK "go|" BLOCK "on|" BLOCK "|a");
    return r;
}

/* The chunks, the flush last, with a bar after each. */
static bool streams_as(const bpe_model *model, id_list ids, uint32_t flags, const char *expected) {
    bpe_decoder *decoder = bpe_decoder_new(model, flags);
    bytes got = {0};
    for (size_t i = 0; i <= ids.size; i++) {
        const char *text;
        ptrdiff_t size = i < ids.size ? bpe_decoder_push(decoder, ids.data[i], &text)
                                      : bpe_decoder_flush(decoder, &text);
        CHECK(size >= 0);
        put(&got, text, (size_t)size);
        put_text(&got, "|");
    }
    bool same = same_bytes(got, expected, strlen(expected));
    free(got.data);
    bpe_decoder_free(decoder);
    return same;
}

static void a_stream_keeps_spaces_and_whole_characters(void) {
    bpe_model *model = build(llama_like());
    CHECK(streams_as(model, IDS(GO, ON, GO), 0, "go| on| go||"));
    id_list fox = IDS(GO, SPACE, BYTE + 0xf0, BYTE + 0x9f, BYTE + 0xa6, BYTE + 0x8a);
    CHECK(streams_as(model, fox, 0, "go| ||||🦊||"));
    CHECK(streams_as(model, fox, BPE_RAW_BYTES, "go| |\xf0|\x9f|\xa6|\x8a||"));
    CHECK(streams_as(model, IDS(BYTE + 0xf0, BYTE + 0x9f), 0, "||" REPLACEMENT REPLACEMENT "|"));
    bpe_model_free(model);
}

static void a_byte_model_replaces_as_python_does(void) {
    bpe_model *model = build(byte_recipe("gpt2"));
    CHECK(decodes_as(model, IDS(0xf0, 0x9f, 0xa6, 'a'), 0, REPLACEMENT "a"));
    CHECK(decodes_as(model, IDS(0xed, 0xa0, 0x80), 0, REPLACEMENT REPLACEMENT REPLACEMENT));
    CHECK(decodes_as(model, IDS(0xf4, 0x8f, 0xf4, 0x90), 0, REPLACEMENT REPLACEMENT REPLACEMENT));
    CHECK(decodes_as(model, IDS(0xc3, 256, 0xa9), BPE_SKIP_SPECIAL, "é"));
    bpe_model_free(model);
}

static void an_id_without_a_token_is_an_error(void) {
    recipe *r = byte_recipe("gpt2");
    add_token(r, "", 0, BPE_UNUSED);
    add_token(r, "<|end|>", 7, BPE_SPECIAL);
    bpe_model *model = build(r);
    const uint32_t bad[] = {258, 260, (uint32_t)-100, 1000000000};
    for (size_t i = 0; i < LENGTH(bad); i++) {
        CHECK(bpe_decode(model, (uint32_t[]){'a', bad[i], 'b'}, 3, 0, NULL, 0) == BPE_ERROR_ID);
        CHECK(bpe_id_to_token(model, bad[i], NULL, 0) == BPE_ERROR_ID);
    }
    CHECK(bpe_decode(model, NULL, 0, 0, NULL, 0) == 0);
    bpe_model_free(model);
}

static void each_strip_rule_takes_its_spaces(void) {
    static const char *const expected[][3] = {{" go", "<s>go", " \xe2\x81\x87  go"},
                                              {"  go", "<s> go", " \xe2\x81\x87  go"},
                                              {" go", "<s> go", "\xe2\x81\x87  go"},
                                              {" go", "<s> go", " \xe2\x81\x87  go"}};
    for (unsigned strip = STRIP_SPEC; strip <= STRIP_FIRST_TOKEN; strip++) {
        recipe *r = llama_like();
        r->strip = strip;
        bpe_model *model = build(r);
        CHECK(decodes_as(model, IDS(SPACE, GO), 0, expected[strip][0]));
        CHECK(decodes_as(model, IDS(1, GO), 0, expected[strip][1]));
        CHECK(decodes_as(model, IDS(0, GO), 0, expected[strip][2]));
        bpe_model_free(model);
    }
}

static void the_denormalizer_waits_for_the_longest_rule(void) {
    recipe *r = llama_like();
    r->rules_back = some_rules_back;
    bpe_model *model = build(r);
    CHECK(bpe_model_traits(model) & BPE_TRAIT_DENORMALIZES);
    CHECK(streams_as(model, IDS(A, BYTE + 'b', BYTE + 'c', A, GO, A), 0, "||||中 go||A|"));
    bpe_model_free(model);
}

static void a_rule_that_ends_inside_a_character_leaves_valid_text(void) {
    recipe *r = llama_like();
    r->rules_back = (rule[]){{"\xc3", "x"}, {"\xb8", "y"}, {0}};
    bpe_model *model = build(r);
    id_list ids = encode(model, "é中", 5, 0);
    CHECK(decodes_as(model, ids, 0, "x" REPLACEMENT "中"));
    free(ids.data);
    bpe_model_free(model);
}

const test decode_tests[] = {TEST(a_stream_keeps_spaces_and_whole_characters),
                             TEST(a_byte_model_replaces_as_python_does),
                             TEST(an_id_without_a_token_is_an_error),
                             TEST(each_strip_rule_takes_its_spaces),
                             TEST(the_denormalizer_waits_for_the_longest_rule),
                             TEST(a_rule_that_ends_inside_a_character_leaves_valid_text),
                             {0}};
