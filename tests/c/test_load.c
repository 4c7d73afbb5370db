/* Loading: every way to be refused, the limits, and looking tokens up. */
#include "tests.h"

static bytes file_of(recipe *r) {
    bytes file = write_model(r);
    free(r);
    return file;
}

static bytes byte_file(void) { return file_of(byte_recipe("gpt2")); }

static bytes piece_file(void) {
    recipe *r = codepoint_recipe(false);
    add_tokens(r, "a|b|ab|" BLOCK);
    return file_of(r);
}

/* Frees the file. The message must hold `words`. */
static bool gives(bytes file, int code, const char *words) {
    bpe_error error;
    bpe_model *model = bpe_model_load(file.data, file.size, &error);
    bool right = error.code == code && !model == (code < 0) && strstr(error.message, words);
    if (!right) printf("got %d: %s\n", error.code, error.message);
    bpe_model_free(model);
    free(file.data);
    return right;
}

static bytes text_file(const char *text) {
    bytes file = {0};
    put_text(&file, text);
    return file;
}

static void other_formats_are_named(void) {
    const char *cases[][2] = {
        {"{\"version\":\"1.0\"}", "tokenizer.json"},
        {"\xef\xbb\xbf\r\n{\r\n  \"version\": \"1.0\"}", "tokenizer.json"},
        {"IQ== 0\nIg== 1\n", "rank file"},
        {"\xef\xbb\xbf+/8=\t12\r\n", "rank file"},
        {"GGUF\3", "GGUF"},
        {"#version: 0.2\nh e\n", "merges.txt"},
        {"minbpe v1\n", "minbpe"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        CHECK(gives(text_file(cases[i][0]), BPE_ERROR_MODEL, cases[i][1]));
        CHECK(gives(text_file(cases[i][0]), BPE_ERROR_MODEL, "`bpecore convert"));
    }
    /* The first is a .model whose first piece takes 123 bytes, cut short. */
    const char *unknown[] = {"\n{\n\5<unk>", "Hello world\n", "chapter 1: a text", "  "};
    for (size_t i = 0; i < LENGTH(unknown); i++)
        CHECK(gives(text_file(unknown[i]), BPE_ERROR_MODEL, "truncated"));
}

static bytes with_number(bytes file, unsigned field, uint64_t number) {
    return put_number(&file, field, number), file;
}

static bytes with_field(bytes file, unsigned field, const char *data, size_t size) {
    return put_field(&file, field, data, size), file;
}

static bytes with_message(bytes file, unsigned field, bytes message) {
    return put_message(&file, field, message), file;
}

static bytes with_piece(bytes file, const char *text, int kind) {
    return put_piece(&file, text, strlen(text), kind, 0), file;
}

static bytes with_pair(bytes file, unsigned field, size_t first, size_t second) {
    bytes pair = {0};
    put_u32(&pair, first), put_u32(&pair, second);
    return with_message(file, field, pair);
}

static bytes repeated(const char *text, size_t count) {
    bytes all = {0};
    return put_copies(&all, text, count), all;
}

static void every_code_has_its_own_text(void) {
    for (int code = BPE_OK; code >= BPE_ERROR_LOSSY - 1; code--)
        for (int other = BPE_OK; other > code; other--)
            CHECK(strcmp(bpe_strerror(code), bpe_strerror(other)));
    CHECK(!strcmp(bpe_strerror(5), bpe_strerror(BPE_OK)));
    CHECK(!bpe_model_load(NULL, 0, NULL));
    bpe_model_free(NULL), bpe_encoder_free(NULL), bpe_decoder_free(NULL);
    bpe_counter_free(NULL), bpe_learner_free(NULL);
}

static void other_files_are_refused(void) {
    const char *pointer =
        "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 499723\n";
    CHECK(gives((bytes){0}, BPE_ERROR_MODEL, "empty"));
    CHECK(gives(repeated(pointer, 1), BPE_ERROR_MODEL, "git lfs pull"));
    CHECK(gives(repeated("IQ== 0\nIg== 1\n", 9), BPE_ERROR_MODEL, "")); /* a rank file */
    CHECK(gives(repeated("\xff", 20), BPE_ERROR_MODEL, "not a .model"));
    CHECK(gives(repeated("\xf8\xff\xff\xff\x7f\x01", 1), BPE_ERROR_MODEL, "not a .model"));
    CHECK(gives(with_field((bytes){0}, 3, "", 0), BPE_ERROR_MODEL, "no tokens"));
    CHECK(gives(with_field(piece_file(), 2, "\x18\x03", 2), BPE_ERROR_UNSUPPORTED, "word"));
    CHECK(gives(with_field(piece_file(), 2, "\x18\x09", 2), BPE_ERROR_UNSUPPORTED, "unknown"));
    CHECK(gives(with_number(byte_file(), 200, 4), BPE_ERROR_VERSION, "upgrade"));
    bytes spec = with_message((bytes){0}, 2, write_charsmap(some_rules_back));
    CHECK(gives(with_message(piece_file(), 5, spec), BPE_ERROR_UNSUPPORTED, "denormalizer"));
}

static void a_checksum_catches_each_flipped_bit(void) {
    bytes rest = byte_file(), sum = {0}, file = {0};
    uint64_t checksum = bpe_checksum(0x010cc0, rest.data, rest.size);
    put_u32(&sum, (uint32_t)checksum), put_u32(&sum, (uint32_t)(checksum >> 32));
    put_number(&file, 200, 1);
    put_message(&file, 229, sum);
    put(&file, rest.data, rest.size);
    for (size_t bit = 0; bit < 8 * file.size; bit++) {
        file.data[bit / 8] = (char)(file.data[bit / 8] ^ 1 << bit % 8);
        CHECK(!bpe_model_load(file.data, file.size, NULL));
        file.data[bit / 8] = (char)(file.data[bit / 8] ^ 1 << bit % 8);
    }
    CHECK(gives(file, BPE_OK, ""));
    CHECK(bpe_checksum(9, "abcdefghi", 9) == 0xd0cecccac8c6c54f);
    free(rest.data);
}

static void unknown_fields_are_skipped(void) {
    bytes file = with_field(with_number(piece_file(), 999, 7), 998, "x", 1);
    put(&file,
        "\x31"
        "12345678"
        "\x35"
        "1234",
        14);
    CHECK(gives(file, BPE_OK, ""));
}

static bytes byte_file_with(const char *text, int kind) {
    recipe *r = byte_recipe("gpt2");
    add_token(r, text, strlen(text), kind);
    return file_of(r);
}

static void steps_without_tables_are_refused(void) {
    bytes files[] = {with_field(file_of(byte_recipe("")), 208, "\\w+", 3),
                     with_field(piece_file(), 208, "\\w+", 3),
                     with_field(byte_file(), 210, "NFC", 3),
                     with_pair(byte_file(), 213, 256, SINGLE_WORD)};
    for (size_t i = 0; i < LENGTH(files); i++)
        CHECK(gives(files[i], BPE_ERROR_NEEDS_PYTHON, "bpecore convert"));
}

static void damaged_settings_are_refused(void) {
    CHECK(gives(with_number(byte_file(), 211, 4), BPE_ERROR_MODEL, "setting"));
    CHECK(gives(with_number(byte_file(), 212, 4), BPE_ERROR_MODEL, "setting"));
    CHECK(gives(with_number(byte_file(), 200, 0), BPE_ERROR_MODEL, "setting"));
    CHECK(gives(with_piece(byte_file(), "a", BPE_NORMAL), BPE_ERROR_MODEL, "setting"));
    CHECK(gives(file_of(byte_recipe("gpt3")), BPE_ERROR_MODEL, "setting"));
    CHECK(gives(with_number(byte_file(), 214, 258), BPE_ERROR_MODEL, "BOS or EOS"));
    CHECK(gives(with_number(byte_file(), 215, 1ull << 32), BPE_ERROR_MODEL, "BOS or EOS"));
    CHECK(gives(with_field(byte_file(), 213, "abc", 3), BPE_ERROR_MODEL, "added"));
    CHECK(gives(with_pair(byte_file(), 213, 258, 0), BPE_ERROR_MODEL, "added"));
    CHECK(gives(with_pair(byte_file(), 213, 256, 32), BPE_ERROR_MODEL, "added"));
    for (unsigned field = 1; field <= 3; field++)
        CHECK(gives(with_field(piece_file(), field, "\x0a\x05", 2), BPE_ERROR_MODEL, "damaged"));
}

static void damaged_merges_are_refused(void) {
    static const uint32_t pairs[][2] = {{'a', 999}, {256, 'a'}, {'a', 'b'}};
    for (size_t i = 0; i < LENGTH(pairs); i++)
        CHECK(gives(with_pair(with_number(byte_file(), 205, 1), 206, pairs[i][0], pairs[i][1]),
                    BPE_ERROR_MODEL, i < 2 ? "no ordinary token" : "unknown"));
    CHECK(
        gives(with_field(with_number(byte_file(), 205, 1), 206, "a", 1), BPE_ERROR_MODEL, "list"));
}

/* A file whose one longer token is "ab", and which lists one last merge. */
static bytes with_last_merge(uint32_t id, uint32_t left, uint32_t right) {
    bytes list = {0};
    for (uint32_t i = 0; i < 259; i++)
        put_u32(&list, i == id ? left : UINT32_MAX), put_u32(&list, i == id ? right : UINT32_MAX);
    return with_message(byte_file_with("ab", BPE_NORMAL), 216, list);
}

static void damaged_last_merges_are_refused(void) {
    static const uint32_t wrong[][3] = {{258, 'b', 'b'},        {258, 'a', 'a'}, {258, 'a', 258},
                                        {258, 999, 'b'},        {258, 'a', 256}, {256, 'a', 'b'},
                                        {258, 'a', UINT32_MAX}, {'a', 'a', 'a'}};
    CHECK(gives(with_last_merge(258, 'a', 'b'), BPE_OK, ""));
    for (size_t i = 0; i < LENGTH(wrong); i++)
        CHECK(gives(with_last_merge(wrong[i][0], wrong[i][1], wrong[i][2]), BPE_ERROR_MODEL,
                    "last merges"));
    CHECK(gives(with_pair(byte_file(), 216, 'a', 'b'), BPE_ERROR_MODEL, "last merges"));
}

/* "aaa" is said to come from "aa", which nothing makes. Each load has another hash. */
static void wrong_last_merges_give_the_same_ids_each_time(void) {
    enum { AA = 258, AAA, LOADS = 40 };
    recipe *r = byte_recipe("gpt2");
    r->whole_words = true;
    add_tokens(r, "aa|aaa");
    for (int i = 0; i < 240; i++) add_token(r, (char[]){'b', (char)i}, 2, BPE_NORMAL);
    bpe_model *models[LOADS];
    for (size_t i = 0; i < LOADS; i++) {
        bytes list = {0};
        for (size_t id = 0; id < r->count; id++) {
            put_u32(&list, id == AAA ? AA : UINT32_MAX);
            put_u32(&list, id == AAA ? 'a' : UINT32_MAX);
        }
        models[i] = open_model(with_message(write_model(r), 216, list));
        CHECK(encodes_as(models[i], "aaa", 0, "a|a|a"));
    }
    for (size_t i = 0; i < LOADS; i++) bpe_model_free(models[i]);
    free(r);
}

/* The tokens "a" and 300 of "b". */
static bytes compact_file(const char *sizes, size_t size) {
    bytes file = with_number(with_number((bytes){0}, 200, 2), 201, 1);
    bytes text = repeated("b", 301);
    text.data[0] = 'a';
    file = with_field(with_message(file, 203, text), 204, "\1\1", 2);
    return with_field(with_field(with_field(file, 209, "none", 4), 226, sizes, size), 3, "", 0);
}

static void compact_sizes_are_read_and_checked(void) {
    bpe_model *model = open_model(compact_file("\1\xac\2", 3));
    CHECK(bpe_id_to_token(model, 0, NULL, 0) == 1 && bpe_id_to_token(model, 1, NULL, 0) == 300);
    bpe_model_free(model);
    CHECK(gives(compact_file("\1\xac", 2), BPE_ERROR_MODEL, "sizes"));
    CHECK(gives(compact_file("\1\xac\2\0", 4), BPE_ERROR_MODEL, "sizes"));
    /* 2^32 + 300, which a 32-bit size_t would take for 300. */
    CHECK(gives(compact_file("\1\xac\x82\x80\x80\x10", 6), BPE_ERROR_MODEL, "sizes"));
}

static void an_unused_id_of_a_byte_model_is_never_added(void) {
    static const char *const texts[] = {"", "<u>"};
    for (size_t i = 0; i < LENGTH(texts); i++) {
        recipe *r = byte_recipe("gpt2");
        r->merge_list = true;
        uint32_t id = (uint32_t)r->count;
        add_token(r, texts[i], strlen(texts[i]), BPE_UNUSED);
        CHECK(gives(write_model(r), BPE_OK, ""));
        for (uint32_t flags = 0; flags < 2; flags++)
            CHECK(gives(with_pair(write_model(r), 213, id, flags), BPE_ERROR_MODEL, "unused id"));
        free(r);
    }
}

static void damaged_tokens_are_refused(void) {
    CHECK(gives(byte_file_with("", BPE_NORMAL), BPE_ERROR_MODEL, "empty"));
    CHECK(gives(byte_file_with("ab", BPE_UNUSED), BPE_ERROR_MODEL, "unused id has text"));
    CHECK(gives(byte_file_with("a", BPE_NORMAL), BPE_ERROR_MODEL, "duplicate"));
    CHECK(gives(byte_file_with("<s>", BPE_USER_DEFINED), BPE_ERROR_MODEL, "duplicate"));
    CHECK(gives(byte_file_with("<s>", BPE_NORMAL), BPE_OK, ""));
    for (int kind = 0; kind <= BPE_BYTE; kind += kind ? 4 : 2)
        CHECK(gives(byte_file_with("ab", kind), BPE_ERROR_MODEL, "kind"));
    CHECK(gives(with_field(byte_file(), 202, "", 0), BPE_ERROR_MODEL, "sizes"));
    CHECK(gives(with_field(byte_file(), 203, "", 0), BPE_ERROR_MODEL, "sizes"));
    CHECK(gives(with_message(byte_file(), 203, repeated("a", 999)), BPE_ERROR_MODEL, "sizes"));
    CHECK(gives(with_field(with_field(byte_file(), 202, "", 0), 204, "", 0), BPE_ERROR_MODEL,
                "no tokens"));

    static const struct {
        const char *text;
        int kind;
        const char *words;
    } pieces[] = {{"", BPE_NORMAL, "empty"},
                  {"\xe9", BPE_NORMAL, "UTF-8"},
                  {"c", 0, "type"},
                  {"c", 7, "type"},
                  {"ab", BPE_SPECIAL, "duplic"},
                  {"?", BPE_UNKNOWN, "two unknown"},
                  {"<0x41>", BPE_BYTE, "is off"}};
    for (size_t i = 0; i < LENGTH(pieces); i++)
        CHECK(gives(with_piece(piece_file(), pieces[i].text, pieces[i].kind), BPE_ERROR_MODEL,
                    pieces[i].words));
    static const char *const misspelled[] = {"<0x4a>", "<0xG1>", "<0x411>", "<1x41>", "<0x41)"};
    for (size_t i = 0; i < LENGTH(misspelled); i++)
        CHECK(gives(with_piece(file_of(codepoint_recipe(true)), misspelled[i], BPE_BYTE),
                    BPE_ERROR_MODEL, "spelled"));
    CHECK(gives(with_field(piece_file(), 1, "\x0a\x02x\0", 4), BPE_ERROR_MODEL, "NUL"));
    CHECK(gives(with_field(piece_file(), 2, "\x98\x02\x01", 3), BPE_ERROR_MODEL, "missing"));
    recipe *r = codepoint_recipe(false);
    r->tokens[0].kind = BPE_NORMAL;
    CHECK(gives(file_of(r), BPE_ERROR_MODEL, "neither"));

    bpe_error error;
    bytes file = with_piece(piece_file(), "ab", BPE_NORMAL);
    CHECK(!bpe_model_load(file.data, file.size, &error) && error.id == 7);
    free(file.data);
}

static bytes with_charsmap(bytes blob) {
    return with_message(piece_file(), 3, with_message((bytes){0}, 2, blob));
}

static void damaged_charsmaps_are_refused(void) {
    /* The size, the root's label, a value past the pool, a jump past the array, the last NUL. */
    static const struct {
        size_t at;
        uint32_t value;
    } faults[] = {
        {0, 0},          {0, 1000},      {0, 2048},         {4, 0x401}, {4, 0}, {400, 0x80000009},
        {400, 0x100001}, {400, 0x18d01}, {400, 0x80000001}, {1027, ~0u}};
    for (size_t i = 0; i < LENGTH(faults); i++) {
        bytes blob = write_charsmap((rule[]){{"x", "é"}, {0}});
        for (size_t k = 0; k < 4; k++)
            blob.data[faults[i].at + k] = (char)(faults[i].value >> 8 * k);
        CHECK(gives(with_charsmap(blob), BPE_ERROR_MODEL, "normalization table"));
    }
    CHECK(gives(with_charsmap(repeated("a", 4)), BPE_ERROR_MODEL, "normalization table"));
    CHECK(gives(with_charsmap(write_charsmap((rule[]){{"x", "\xff"}, {0}})), BPE_ERROR_MODEL,
                "normalization table"));
}

static void every_prefix_of_a_model_is_refused(void) {
    bytes files[] = {byte_file_with("ab", BPE_NORMAL), file_of(random_recipe(1))};
    for (size_t i = 0; i < LENGTH(files); i++) {
        for (size_t size = 0; size < files[i].size; size++)
            CHECK(gives((bytes){exactly(size, files[i].data), size, 0}, BPE_ERROR_MODEL,
                        size ? "truncated" : "empty"));
        CHECK(gives(files[i], BPE_OK, ""));
    }
}

/* "a", "aa", "aaaa" and so on up to `longest` bytes, by a merge list or by rank. */
static bytes doubling_file(size_t longest, bool merge_list, size_t extra) {
    bytes sizes = {0}, text = {0}, kinds = {0}, merges = {0};
    for (size_t size = 1, id = 0; size <= longest; size *= 2, id++) {
        put_u32(&sizes, size + (size == longest ? extra : 0));
        put_copies(&text, "a", size + (size == longest ? extra : 0));
        put_byte(&kinds, BPE_NORMAL);
        if (id) put_u32(&merges, id - 1), put_u32(&merges, id - 1);
    }
    bytes file = with_number(with_number(byte_file(), 214, 0), 215, 0);
    file = with_message(with_message(with_message(file, 202, sizes), 203, text), 204, kinds);
    return with_message(with_number(file, 205, merge_list), 206, merges);
}

static void one_huge_token_works(void) {
    for (int merge_list = 0; merge_list < 2; merge_list++) {
        bpe_model *model = open_model(doubling_file(BPE_MAX_TOKEN_SIZE, merge_list, 0));
        bytes text = repeated("a", BPE_MAX_TOKEN_SIZE + 3);
        id_list ids = encode(model, text.data, text.size, 0);
        CHECK(same_ids(ids, IDS(20, 1, 0)) && decodes_as(model, ids, 0, text.data));
        free(text.data), free(ids.data);
        bpe_model_free(model);
    }
}

static void limits_are_kept(void) {
    CHECK(gives(doubling_file(BPE_MAX_TOKEN_SIZE, true, 1), BPE_ERROR_LIMIT, "1 MiB"));
    bytes merges = {0}; /* each spells 1 MiB, so the last passes 2 GiB */
    for (size_t i = 0; i <= 2048; i++) put_u32(&merges, 19), put_u32(&merges, 19);
    CHECK(gives(with_message(doubling_file(BPE_MAX_TOKEN_SIZE, true, 0), 206, merges),
                BPE_ERROR_LIMIT, "very long tokens"));
    for (size_t over = 0; over < 2; over++) {
        int code = over ? BPE_ERROR_LIMIT : BPE_OK;
        bytes text = repeated("a", BPE_MAX_PIECE_SIZE + over);
        CHECK(gives(with_piece(piece_file(), text.data, BPE_SPECIAL), code, ""));
        bytes spec = with_field((bytes){0}, 44, text.data, text.size);
        CHECK(gives(with_message(piece_file(), 2, spec), code, ""));
        text.data[BPE_MAX_RULE_SIZE + over] = 0;
        CHECK(gives(with_charsmap(write_charsmap((rule[]){{"x", text.data}, {0}})), code, ""));
        free(text.data);

        bytes file = piece_file();
        for (size_t i = 2; i < BPE_MAX_ADDED + over; i++) {
            char name[16];
            put_piece(&file, name, (size_t)sprintf(name, "<%zu>", i), BPE_SPECIAL, 0);
        }
        CHECK(gives(file, code, over ? "100,000" : ""));
    }
    CHECK(gives(with_pair(doubling_file(8192, true, 0), 213, 13, 1), BPE_ERROR_LIMIT, "7,999"));
}

static bool is_refused_cheaply(bytes file, const char *words) {
    size_t before = heap.peak = heap.live;
    return gives(file, BPE_ERROR_LIMIT, words) && heap.peak - before < 100000;
}

static bytes zeros(size_t size) {
    bytes all = {calloc(size, 1), size, size};
    CHECK(all.data);
    return all;
}

static void sizes_are_checked_before_allocating(void) {
    CHECK(is_refused_cheaply(zeros(BPE_MAX_MODEL_SIZE + 1), "256 MiB"));
    bytes weights = zeros(BPE_MAX_MODEL_SIZE + 1);
    memcpy(weights.data, "GGUF", 4);
    CHECK(gives(weights, BPE_ERROR_MODEL, "GGUF"));
    bytes file = with_message(byte_file(), 202, zeros(4 * (BPE_MAX_TOKENS + 1)));
    CHECK(is_refused_cheaply(with_message(file, 204, zeros(BPE_MAX_TOKENS + 1)), "2,000,000"));
    file = with_message(with_number(byte_file(), 205, 1), 206, zeros(8 * (BPE_MAX_MERGES + 1)));
    CHECK(is_refused_cheaply(file, "merges"));
    file = piece_file();
    for (size_t i = 7; i <= BPE_MAX_PIECES; i++) put(&file, "\x0a\0", 2);
    CHECK(is_refused_cheaply(file, "900,000"));
}

static void tokens_are_found_by_id_and_by_text(void) {
    recipe *r = codepoint_recipe(true);
    add_tokens(r, BLOCK "a|a b");
    add_token(r, "\0", 1, BPE_NORMAL);
    add_token(r, "<u>", 3, BPE_USER_DEFINED);
    bpe_model *model = build(r);
    char name[8] = ".......";
    uint32_t specials[2];
    CHECK(bpe_vocab_size(model) == 263 && !bpe_is_byte_level(model));
    CHECK(bpe_bos_id(model) == 1 && bpe_eos_id(model) == 2);
    CHECK(bpe_special_ids(model, specials) == 2 && specials[0] == 1 && specials[1] == 2);
    CHECK(bpe_token_kind(model, 0) == BPE_UNKNOWN && bpe_token_kind(model, 1) == BPE_SPECIAL);
    CHECK(bpe_token_kind(model, 3) == BPE_BYTE && bpe_token_kind(model, 260) == BPE_NORMAL);
    CHECK(bpe_token_kind(model, 261) == BPE_UNUSED &&
          bpe_token_kind(model, 262) == BPE_USER_DEFINED);
    CHECK(bpe_token_kind(model, 263) == BPE_ERROR_ID);
    CHECK(bpe_id_to_token(model, 259, name, 2) == 4 && !strcmp(name, "\xe2\x96....."));
    CHECK(bpe_token_to_id(model, BLOCK "a", 4) == 259 && bpe_token_to_id(model, " a", 2) == -1);
    CHECK(bpe_token_to_id(model, "a b", 3) == 260 && bpe_token_to_id(model, NULL, 0) == -1);
    bytes spaces = repeated(" ", BPE_MAX_PIECE_SIZE + 1);
    CHECK(bpe_token_to_id(model, spaces.data, spaces.size) == -1);
    CHECK(bpe_token_to_id(model, spaces.data, spaces.size - 1) == -1);
    CHECK((bpe_model_traits(model) & ~(uint32_t)BPE_TRAIT_SIMD) == BPE_TRAIT_ESCAPES);
    free(spaces.data);
    bpe_model_free(model);

    model = open_model(with_field(piece_file(), 2,
                                  "\xf2\x02\x04</s>\xfa\x02\x01"
                                  "a",
                                  11));
    CHECK(bpe_bos_id(model) == 2 && bpe_eos_id(model) == -1); /* an ordinary token is no EOS */
    bpe_model_free(model);
}

static void each_token_has_its_last_merge(void) {
    recipe *r = byte_recipe("gpt2");
    add_tokens(r, "bc|ab|abc|xyz");
    bpe_model *model = build(r);
    uint32_t parts[2 * 262];
    CHECK(bpe_last_merges(model, parts) == BPE_OK && parts[2 * 'a'] == UINT32_MAX);
    CHECK(same_ids((id_list){parts + 2 * 258, 8, 0},
                   IDS('b', 'c', 'a', 'b', 'a', 258, UINT32_MAX, UINT32_MAX)));
    bpe_model_free(model);
    model = open_model(doubling_file(4, true, 0));
    CHECK(bpe_last_merges(model, parts) == BPE_OK && parts[0] == UINT32_MAX);
    CHECK(same_ids((id_list){parts + 2, 4, 0}, IDS(0, 0, 1, 1)));
    bpe_model_free(model);
}

const test load_tests[] = {TEST(other_formats_are_named),
                           TEST(every_code_has_its_own_text),
                           TEST(other_files_are_refused),
                           TEST(a_checksum_catches_each_flipped_bit),
                           TEST(unknown_fields_are_skipped),
                           TEST(steps_without_tables_are_refused),
                           TEST(damaged_settings_are_refused),
                           TEST(damaged_merges_are_refused),
                           TEST(damaged_last_merges_are_refused),
                           TEST(wrong_last_merges_give_the_same_ids_each_time),
                           TEST(compact_sizes_are_read_and_checked),
                           TEST(an_unused_id_of_a_byte_model_is_never_added),
                           TEST(damaged_tokens_are_refused),
                           TEST(damaged_charsmaps_are_refused),
                           TEST(every_prefix_of_a_model_is_refused),
                           TEST(one_huge_token_works),
                           TEST(limits_are_kept),
                           TEST(sizes_are_checked_before_allocating),
                           TEST(tokens_are_found_by_id_and_by_text),
                           TEST(each_token_has_its_last_merge),
                           {0}};
