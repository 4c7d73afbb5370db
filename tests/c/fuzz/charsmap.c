/* Input: settings, a text's size, the text, and a charsmap to normalize or denormalize with. */
#include "../support.h"

enum { TRIM = 1, NO_DUMMY = 2, BACKWARDS = 4, NO_BYTES = 8 };

static bytes plain_file(bool byte_fallback) {
    recipe *r = codepoint_recipe(byte_fallback);
    add_tokens(r, "a|b|c|é|中|" BLOCK "|ab|" BLOCK "a|" BLOCK BLOCK "|中中");
    add_token(r, "<u>", 3, BPE_USER_DEFINED);
    bytes file = write_model(r);
    free(r);
    return file;
}

static void run(const uint8_t *data, size_t size) {
    static bytes plain[2];
    if (size < 2 || size - 2 < data[1]) return;
    bool backwards = data[0] & BACKWARDS, byte_fallback = !(data[0] & NO_BYTES);
    if (!plain[byte_fallback].size) plain[byte_fallback] = plain_file(byte_fallback);
    bytes file = {0}, spec = {0};
    put(&file, plain[byte_fallback].data, plain[byte_fallback].size);
    put_field(&spec, 2, data + 2 + data[1], size - 2 - data[1]);
    put_number(&spec, 3, !backwards && !(data[0] & NO_DUMMY));
    put_number(&spec, 4, !backwards && data[0] & TRIM);
    put_message(&file, backwards ? 5 : 3, spec);
    if (backwards) put_field(&file, 5, "\x28\x00", 2); /* escape_whitespaces = false */
    bytes text = {0};
    for (int i = 0; i < 3; i++) put(&text, data + 2, data[1]); /* long enough for a boundary */
    check_model_file(file.data, file.size, text.data, text.size);
    free(file.data), free(text.data);
}

static bytes seed(uint64_t number) {
    bytes input = {0}, blob = write_charsmap(number & BACKWARDS ? some_rules_back : some_rules);
    size_t size = pick(&(uint64_t){number}, 200);
    put_byte(&input, (size_t)number % 16);
    put_byte(&input, size + 25);
    put_text(&input, "Abbc e\xcc\x81 ﬁ\t\x01文abcaé ");
    put_random_text(&input, specimen_number(1)->recipe, &number, size + 27 - input.size);
    put(&input, blob.data, blob.size);
    free(blob.data);
    return input;
}

const fuzz_target fuzz_charsmap = {"charsmap", run, seed};
