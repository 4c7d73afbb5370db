/* Encoding: known results, errors, and the inputs that break other tokenizers. */
#define _DEFAULT_SOURCE /* for MAP_ANONYMOUS */
#include "tests.h"

#if !defined(__wasm__) && !defined(_WIN32)
#define HAS_MMAP
#include <sys/mman.h>
#endif

static recipe *llama_like(void) {
    recipe *r = codepoint_recipe(true);
    add_tokens(r, "go|on|" BLOCK "go|" BLOCK "on|" BLOCK "|g|o|n|a|b");
    return r;
}

static ptrdiff_t count_with(const bpe_model *model, const char *text, bpe_options options) {
    bpe_encoder *encoder = bpe_encoder_new(model, 0);
    ptrdiff_t count = bpe_encode(encoder, text, strlen(text), &options, NULL, 0);
    CHECK(bpe_encode(encoder, "a", 1, NULL, NULL, 0) > 0); /* usable after any error */
    bpe_encoder_free(encoder);
    return count;
}

static void invalid_options_are_refused(void) {
    recipe *r = codepoint_recipe(false);
    r->tokens[1].kind = r->tokens[2].kind = BPE_NORMAL;
    bpe_model *model = build(r);
    volatile double zero = 0;
    bpe_options bad[] = {
        {.flags = BPE_BOS},       {.flags = BPE_EOS},
        {.dropout = -0.1},        {.dropout = 1.1},
        {.dropout = zero / zero}, {.allowed = (uint32_t[]){2, 1}, .allowed_count = 2}};
    for (size_t i = 0; i < LENGTH(bad); i++)
        CHECK(count_with(model, "a", bad[i]) == BPE_ERROR_ARGUMENT);
    CHECK(count_with(model, "a", (bpe_options){.flags = BPE_LOSSLESS}) == BPE_ERROR_LOSSY);
    bpe_model_free(model);
}

static void a_missing_byte_is_an_error_unless_skipped(void) {
    recipe *r = byte_recipe("gpt2");
    r->tokens['Z'] = (token){.kind = BPE_UNUSED};
    add_tokens(r, "ab");
    bpe_model *model = build(r);
    CHECK(count_with(model, "aZb", (bpe_options){0}) == BPE_ERROR_MISSING_BYTE);
    CHECK(encodes_as(model, "aZb Z", BPE_SKIP_MISSING_BYTES, "ab| "));
    bpe_model_free(model);
}

static void a_rule_past_the_limit_is_an_error(void) {
    for (size_t over = 0; over < 2; over++) {
        bytes key = {0};
        put_copies(&key, "a", BPE_MAX_RULE_SIZE + over);
        recipe *r = llama_like();
        const rule rules[] = {{key.data, "b"}, {0}};
        r->rules = r->rules_back = rules;
        bpe_model *model = build(r);
        CHECK(count_with(model, key.data, (bpe_options){0}) == (over ? BPE_ERROR_LIMIT : 2));
        uint32_t ids[BPE_MAX_RULE_SIZE + 1];
        for (size_t i = 0; i < key.size; i++) ids[i] = 3 + 'a';
        CHECK(bpe_decode(model, ids, key.size, 0, NULL, 0) == (over ? BPE_ERROR_LIMIT : 1));
        bpe_model_free(model);
        free(key.data);
    }
}

static void specials_are_text_unless_allowed(void) {
    bpe_model *model = build(llama_like());
    CHECK(encodes_as(model, "<s>", 0, BLOCK "|<0x3C>|<0x73>|<0x3E>"));
    CHECK(encodes_as(model, "", BPE_BOS | BPE_EOS, "<s>|</s>"));
    CHECK(encodes_as(model, "<s>go</s> on", BPE_ALLOW_SPECIAL, "<s>|" BLOCK "go|</s>|" BLOCK "on"));
    CHECK(decodes_as(model, IDS(1, 261, 2, 262), 0, "<s>go</s> on"));
    bpe_options only_eos = {.allowed = (uint32_t[]){2}, .allowed_count = 1};
    CHECK(count_with(model, "</s><s>", only_eos) == 5);
    bpe_model_free(model);
}

static void added_tokens_claim_spaces(void) {
    recipe *r = byte_recipe("gpt2");
    r->tokens[256].added = LISTED | LSTRIP, r->tokens[257].added = LISTED | RSTRIP;
    bpe_model *model = build(r);
    CHECK(encodes_as(model,
                     "a \xe3\x80\x80<s> b </s>\n\xc2\xa0"
                     "c",
                     BPE_ALLOW_SPECIAL, "a|<s>| |b| |</s>|c"));
    CHECK(encodes_as(model, " \x80<s></s> <s>", BPE_ALLOW_SPECIAL, " |\x80|<s>|</s>|<s>"));
    bpe_options both = {.flags = BPE_LOSSLESS | BPE_ALLOW_SPECIAL};
    CHECK(count_with(model, "a", both) == BPE_ERROR_LOSSY);
    bpe_model_free(model);
}

static void any_bytes_come_back_when_lossless(void) {
    bpe_model *model = build(llama_like());
    CHECK(encodes_as(model, "a" BLOCK "b\xe9", 0, BLOCK "|a|" BLOCK "|b|<0xEF>|<0xBF>|<0xBD>"));
    CHECK(encodes_as(model, "a" BLOCK "b\xe9", BPE_LOSSLESS,
                     BLOCK "|a|<0xE2>|<0x96>|<0x81>|b|<0xE9>"));
    bpe_model_free(model);
    model = build(byte_recipe("cl100k"));
    id_list ids = encode(model, "caf\xe9 \xff", 6, 0);
    CHECK(decodes_as(model, ids, BPE_RAW_BYTES, "caf\xe9 \xff"));
    free(ids.data);
    bpe_model_free(model);
}

static void a_word_that_is_a_token_is_that_token(void) {
    for (int whole = 0; whole < 2; whole++) {
        recipe *r = byte_recipe("llama3");
        r->whole_words = whole;
        add_tokens(r, " soubor|12|123|45|456|34");
        bpe_model *model = build(r);
        CHECK(encodes_as(model, " soubor", 0, whole ? " soubor" : " |s|o|u|b|o|r"));
        CHECK(encodes_as(model, "1234567", 0, "123|456|7"));
        bpe_model_free(model);
    }
}

static void offsets_are_the_callers(void) {
    recipe *r = llama_like();
    r->rules = some_rules, r->trim = true;
    bpe_model *model = build(r);
    bpe_encoder *encoder = bpe_encoder_new(model, 0);
    const char text[] = "  go \t Aé ";
    const size_t spans[][2] = {{0, 0}, {2, 4}, {4, 7}, {7, 8}, {8, 8}, {8, 10}, {11, 11}};
    bpe_token got[16];
    bpe_options options = {.flags = BPE_BOS | BPE_EOS};
    CHECK(bpe_tokenize(encoder, text, sizeof text - 1, &options, got, 16) == LENGTH(spans));
    for (size_t i = 0; i < LENGTH(spans); i++)
        CHECK(got[i].start == spans[i][0] && got[i].end == spans[i][1]);
    options.flags = BPE_NORMAL_OFFSETS;
    CHECK(bpe_tokenize(encoder, text, sizeof text - 1, &options, got, 16) == 5);
    CHECK(got[0].start == 0 && got[0].end == 3 && got[4].end == 7);
    bpe_encoder_free(encoder);
    bpe_model_free(model);
}

static void dropout_skips_merges_by_its_seed(void) {
    bpe_model *model = build(llama_like());
    bytes text = {0};
    put_copies(&text, "go", 1000);
    CHECK(count_with(model, text.data, (bpe_options){.dropout = 1}) == 2001);
    ptrdiff_t counts[3];
    for (size_t i = 0; i < 3; i++) {
        counts[i] = count_with(model, text.data, (bpe_options){.dropout = 0.25, .seed = i / 2});
        CHECK(counts[i] > 1200 && counts[i] < 1300);
    }
    CHECK(counts[0] == counts[1] && counts[1] != counts[2]);
    free(text.data);
    bpe_model_free(model);
}

/* With quadratic cost, none of these would end. */
static void long_runs_encode(void) {
    static const char *const units[] = {"q", " ", "\n", "1", "中", "\xff", "Q", " \n", "'s", BLOCK};
    for (size_t kind = 0; kind <= LENGTH(scanners); kind++) {
        recipe *r = kind < LENGTH(scanners) ? byte_recipe(scanners[kind]) : codepoint_recipe(true);
        add_tokens(r, r->byte_mode ? "qq|qqqq|  |\n\n|11|\xe4\xb8|中|中中"
                                   : "qq|qqqq|q|中|中中|" BLOCK "|" BLOCK BLOCK);
        bpe_model *model = build(r);
        for (size_t i = 0; i < LENGTH(units); i++) {
            if (effort == 1 && (i + kind) % 3) continue;
            bytes text = {0};
            put_copies(&text, units[i], 100000 * effort / strlen(units[i]));
            put_text(&text, "x");
            id_list ids = encode(model, text.data, text.size, BPE_LOSSLESS);
            CHECK(decodes_as(model, ids, BPE_RAW_BYTES, text.data));
            CHECK(i || ids.size == 25000 * effort + 1 + !bpe_is_byte_level(model));
            free(text.data), free(ids.data);
        }
        bpe_model_free(model);
    }
}

/* Each pair outranks the one before it, so the last letter decides how the first one merges. */
static void a_merge_can_reach_back_over_many_windows(void) {
    enum { LETTERS = 3000 };
    recipe *r = codepoint_recipe(false);
    r->dummy = false;
    bytes file = write_model(r), text = {0};
    for (size_t i = 0; i < LETTERS; i++) {
        put_byte(&text, 0xe5), put_byte(&text, 0x80 | i >> 6), put_byte(&text, 0x80 | (i & 63));
        put_piece(&file, text.data + 3 * i, 3, BPE_NORMAL, 0);
        if (i) put_piece(&file, text.data + 3 * i - 3, 6, BPE_NORMAL, (float)i);
    }
    bpe_model *model = open_model(file);
    for (size_t count = LETTERS - 3; count <= LETTERS; count++) {
        id_list ids = encode(model, text.data, 3 * count, 0), expected = {0};
        for (size_t end = 2 - count % 2; end <= count; end += 2) put_id(&expected, 2 * end + 1);
        CHECK(same_ids(ids, expected));
        free(ids.data), free(expected.data);
    }
    free(r), free(text.data);
    bpe_model_free(model);
}

static void thousands_of_specials_share_a_prefix(void) {
    enum { COUNT = 20000 };
    recipe *r = llama_like();
    bytes file = write_model(r), text = {0};
    for (size_t i = 0; i < COUNT; i++) {
        char name[64];
        size_t size = (size_t)sprintf(name, "<|reserved_special_token_%zu", i);
        put_piece(&file, name, size, i % 2 ? BPE_SPECIAL : BPE_UNUSED, 0);
        if (i % 2) put(&text, name, size);
    }
    bpe_model *model = open_model(file);
    id_list ids = encode(model, text.data, text.size, BPE_ALLOW_SPECIAL);
    CHECK(ids.size == COUNT / 2);
    for (size_t i = 0; i < ids.size; i++) CHECK(ids.data[i] == r->count + 2 * i + 1);
    /* The longest that is allowed wins: here "_1", and two digits of text. */
    bpe_options one = {.allowed = (uint32_t[]){(uint32_t)r->count + 1}, .allowed_count = 1};
    CHECK(count_with(model, "<|reserved_special_token_111", one) == 4);
    free(r), free(text.data), free(ids.data);
    bpe_model_free(model);
}

#ifdef HAS_MMAP
static void no_read_passes_either_end_of_the_text(void) {
    enum { PAGE = 1 << 16 };
    char *pages = mmap(NULL, 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && !mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE));
    for (uint64_t round = 0, seed = 0; round < 32 * 140; round++) {
        const specimen *s = specimen_number((size_t)round % 32);
        bytes text = {0};
        put_random_text(&text, s->recipe, &seed, (size_t)round / 32);
        bpe_options options = {.flags = BPE_SKIP_MISSING_BYTES | BPE_ALLOW_SPECIAL};
        id_list expected = encode(s->model, text.data, text.size, options.flags);
        for (int way = 0; way < 4; way++) {
            const bpe_model *model = way / 2 ? s->portable : s->model;
            char *place = way % 2 ? pages + PAGE : pages + 2 * PAGE - text.size;
            memcpy(place, text.data, text.size);
            id_list ids = encode(model, place, text.size, options.flags);
            CHECK(same_ids(ids, expected));
            CHECK(bpe_boundary(model, place, text.size, 0) ==
                  bpe_boundary(model, text.data, text.size, 0));
            CHECK(bpe_token_to_id(model, place, text.size) ==
                  bpe_token_to_id(model, text.data, text.size));
            CHECK(fast_valid_prefix(place, text.size) == slow_valid_prefix(text.data, text.size));
            free(ids.data);
        }
        free(text.data), free(expected.data);
    }
    CHECK(!munmap(pages, 3 * PAGE));
}
#endif

const test encode_tests[] = {TEST(invalid_options_are_refused),
                             TEST(a_missing_byte_is_an_error_unless_skipped),
                             TEST(a_rule_past_the_limit_is_an_error),
                             TEST(specials_are_text_unless_allowed),
                             TEST(added_tokens_claim_spaces),
                             TEST(any_bytes_come_back_when_lossless),
                             TEST(a_word_that_is_a_token_is_that_token),
                             TEST(offsets_are_the_callers),
                             TEST(dropout_skips_merges_by_its_seed),
                             TEST(long_runs_encode),
                             TEST(a_merge_can_reach_back_over_many_windows),
                             TEST(thousands_of_specials_share_a_prefix),
#ifdef HAS_MMAP
                             TEST(no_read_passes_either_end_of_the_text),
#endif
                             {0}};
