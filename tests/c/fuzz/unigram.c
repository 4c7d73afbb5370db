/* Input: two bytes that choose the options, a score for each token, and a text. The scores are any
 * bits, and the tokens overlap in every way, so this looks for a word that the guard lets through
 * although sentencepiece's rounding would spell it otherwise. */
#include "../support.h"

static const char names[] = "a|b|aa|ab|ba|bb|aaa|aba|bab|abab|" BLOCK "|" BLOCK "a|b" BLOCK "|é|éa";
enum { NAME_COUNT = 15, TEXT_START = 2 + NAME_COUNT * sizeof(float) };

static void run(const uint8_t *data, size_t size) {
    if (size < TEXT_START) return;
    recipe *r = codepoint_recipe(data[0] & 1);
    r->unigram = true, r->double_scores = !(data[0] & 14);
    add_tokens(r, names);
    bool is_finite = true;
    for (size_t i = 0; i < NAME_COUNT; i++) {
        const uint8_t *p = data + 2 + i * sizeof(float);
        uint32_t bits = p[0] | (uint32_t)p[1] << 8 | (uint32_t)p[2] << 16 | (uint32_t)p[3] << 24;
        memcpy(&r->tokens[r->count - NAME_COUNT + i].score, &bits, sizeof bits);
        is_finite &= (bits >> 23 & 0xff) != 0xff;
    }
    bytes file = write_model(r);
    specimen s = {r, bpe_model_load(file.data, file.size, NULL), NULL};
    CHECK((s.model != NULL) == is_finite);
    if (s.model) {
        open_twins(&s, file.data, file.size);
        check_encoding(&s, (const char *)data + TEXT_START, size - TEXT_START, data[1]);
    }
    bpe_model_free(s.model), bpe_model_free(s.portable);
    free(file.data), free(r);
}

static bytes seed(uint64_t number) {
    static const char *const parts[] = {"a", "a", "b", "ab", " ", " ", "é", "z", "\xff"};
    bytes input = {0};
    put_byte(&input, pick(&number, 256));
    put_byte(&input, pick(&number, 256));
    float scale = random_scale(&number);
    for (size_t i = 0; i < NAME_COUNT; i++) {
        float score = random_score(&number, scale);
        uint32_t bits;
        memcpy(&bits, &score, sizeof bits);
        put_u32(&input, bits);
    }
    for (size_t left = pick(&number, 600); left--;)
        put_text(&input, parts[pick(&number, LENGTH(parts))]);
    return input;
}

const fuzz_target fuzz_unigram = {"unigram", run, seed};
