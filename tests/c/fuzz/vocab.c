/* Input: the vocabulary and the merges of a tokenizer.json, from the vocabulary's brace on. */
#include "python/readers/vocab.h"
#include "../support.h"

static void check_merges(const bpe_json_vocab *vocab) {
    id_list starts = {0};
    put_id(&starts, 0);
    for (size_t i = 0; i < vocab->names_size; i++)
        if ((uint8_t)vocab->names[i] == BPE_JSON_NAME_END) put_id(&starts, i + 1);
    CHECK(starts.size == vocab->token_count + 1);
    for (size_t i = 0; i < 2 * vocab->merge_count; i++) CHECK(vocab->pairs[i] < vocab->token_count);
    for (size_t id = 0; id < vocab->token_count; id++) {
        size_t number = vocab->first_merges[id];
        CHECK(number <= vocab->merge_count);
        if (!number) continue;
        bytes made = {0};
        for (size_t side = 0; side < 2; side++) {
            const uint32_t *part = starts.data + vocab->pairs[2 * (number - 1) + side];
            put(&made, vocab->names + part[0], part[1] - part[0] - 1);
        }
        const uint32_t *whole = starts.data + id;
        CHECK(same_bytes(made, vocab->names + whole[0], whole[1] - whole[0] - 1));
        free(made.data);
    }
    free(starts.data);
}

static void run(const uint8_t *data, size_t size) {
    if (!size) return;
    size_t most = size / BPE_JSON_SHORTEST_ENTRY + 1;
    bpe_json_vocab vocab = {.text = (const char *)data,
                            .size = size,
                            .names = malloc(size),
                            .pairs = malloc(2 * most * sizeof(uint32_t)),
                            .first_merges = malloc(most * sizeof(uint32_t))};
    if (bpe_json_read_vocab(&vocab)) {
        CHECK(vocab.read <= size && data[vocab.read - 1] == ']');
        check_merges(&vocab);
    }
    free(vocab.names);
    free(vocab.pairs);
    free(vocab.first_merges);
}

static bytes seed(uint64_t number) {
    bytes input = {0};
    put_text(&input, "{\"a\": 0, \"\\n\":1,\n \"a\\n\": 2, \"\\ud83d\\ude00\": 3, \"a😀\": 4, ");
    put_text(&input, "\"aa\": 5, \"aaa\": 6, \"");
    put_copies(&input, "é", (size_t)number % 16 * 136 + 1);
    put_text(&input, "\": 7}, \"merges\": ");
    put_text(&input, number % 2 ? "[\"a \\n\", \"a 😀\", \"a a\", \"aa a\", \"a aa\"]}}"
                                : "[[\"a\", \"\\u000a\"], [\"aa\", \"a\"], [\"a\", \"aa\"]]}}");
    return input;
}

const fuzz_target fuzz_vocab = {"vocab", run, seed};
