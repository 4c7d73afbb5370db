/* Input: three bytes of settings, and lines to train on.
 *
 * Learning must end with distinct, valid pieces that occur in the text, whose probabilities add up
 * to at most 1. Counting the lines backwards, on two counters, must give the same bits. */
#include <math.h>

#include "../support.h"
#include "train/pieces.h"

static const uint32_t alphabet[] = {' ', 'a',  'b',   'c',    'A',    '1',
                                    '.', 0xe9, 0x301, 0x4e2d, 0x1f600};

typedef struct {
    bpe_piece_options rules;
    bpe_unigram_options options;
    uint64_t weight;
} setup;

static const bpe_model *counting_model(void) {
    static bpe_model *model;
    if (!model) {
        recipe *r = codepoint_recipe(false);
        r->tokens[1].kind = r->tokens[2].kind = BPE_NORMAL;
        add_token(r, "<u>", 3, BPE_USER_DEFINED);
        model = build(r);
    }
    return model;
}

static bpe_counter *new_counter(const setup *s) {
    bpe_counter *counter = bpe_counter_new(counting_model(), &s->rules, NULL, 0);
    CHECK(counter);
    bpe_counter_note_followers(counter);
    return counter;
}

static void count(const setup *s, bpe_counter *counter, const char *text, size_t size) {
    CHECK(!bpe_counter_add(counter, &(bpe_documents){text, size, NULL, 0, 0}, 0, s->weight));
}

static bpe_counter *count_backwards(const setup *s, const char *text, size_t size) {
    bpe_counter *counters[] = {new_counter(s), new_counter(s)};
    for (size_t start = size, end = size, turn = 0; start--;) {
        if (start > 0 && text[start - 1] != '\n') continue;
        count(s, counters[turn++ % 2], text + start, end - start);
        end = start;
    }
    size_t dump_size;
    const char *dump = bpe_counter_dump(counters[1], &dump_size);
    CHECK(bpe_counter_absorb(counters[0], dump, dump_size) == BPE_OK);
    bpe_counter_free(counters[1]);
    return counters[0];
}

/* Frees the counter. */
static bpe_unigram_learner *learn(const setup *s, bpe_counter *counter, bpe_scored_pieces *pieces) {
    bpe_unigram_learner *learner;
    CHECK(!bpe_unigram_learner_new(counter, alphabet, LENGTH(alphabet), &s->options, &learner));
    bpe_counter_free(counter);
    ptrdiff_t left = PTRDIFF_MAX;
    while ((size_t)left > s->options.final_size) {
        ptrdiff_t before = left;
        left = bpe_unigram_learner_step(learner);
        CHECK(0 <= left && left < before);
    }
    CHECK(bpe_unigram_learner_pieces(learner, pieces) == BPE_OK && pieces->count == (size_t)left);
    return learner;
}

static bool holds(bytes text, const char *part) {
    for (size_t at = 0; at < text.size; at++)
        if (starts_with(text.data + at, text.size - at, part)) return true;
    return false;
}

static bytes normalized_lines(const char *text, size_t size) {
    bytes all = {0};
    for (size_t start = 0, end; start < size; start = end + 1) {
        for (end = start; end < size && text[end] != '\n';) end++;
        size_t room = 3 * (end - start) + 8;
        char *line = exactly(room, NULL);
        ptrdiff_t written =
            bpe_normalize_text(counting_model(), text + start, end - start, line, NULL, room);
        put(&all, line, (size_t)written);
        put_byte(&all, '\n');
        free(line);
    }
    return all;
}

static void check_pieces(const setup *s, bpe_scored_pieces pieces, bytes text) {
    static bpe_piece_rules rules;
    bpe_piece_rules_init(&rules, &s->rules);
    double total = 0;
    const char *piece = pieces.text;
    for (size_t i = 0; i < pieces.count; i++, piece += strlen(piece) + 1) {
        size_t size = strlen(piece);
        bool is_character = slow_char_size(piece, size) == size;
        CHECK(is_character || bpe_piece_is_valid(&rules, (const uint8_t *)piece, size));
        CHECK(holds(text, piece) && isfinite(pieces.scores[i]));
        for (const char *other = pieces.text; other < piece; other += strlen(other) + 1)
            CHECK(strcmp(other, piece));
        total += exp(pieces.scores[i]);
    }
    CHECK(total < 1.0001);
}

static void run(const uint8_t *data, size_t size) {
    static const uint64_t weights[] = {1, 3, 10000, 1ull << 44};
    if (size < 4 || size > 10000) return;
    int o = data[0], u = data[1];
    setup s = {.rules = {o & 1, o & 2, o & 4, o & 8, o & 16, o & 32, 1u << (o >> 6) * 3},
               .options = {.unit = u & 1 ? 7 : 1,
                           .least_count = u & 2 ? 5 : 0,
                           .seed_size = u & 4 ? 20 : 1000,
                           .estimates = u & 8 ? 1 : 2,
                           .shrinking_factor = u & 16 ? 0.5 : 0.75,
                           .final_size = LENGTH(alphabet) + data[2] % 32},
               .weight = weights[u >> 6]};
    char *text = exactly(size -= 3, data + 3);
    bpe_counter *counter = new_counter(&s);
    count(&s, counter, text, size);
    bpe_scored_pieces pieces, again;
    bpe_unigram_learner *first = learn(&s, counter, &pieces);
    bpe_unigram_learner *second = learn(&s, count_backwards(&s, text, size), &again);
    CHECK(again.count == pieces.count && again.text_size == pieces.text_size);
    if (pieces.count) {
        CHECK(!memcmp(again.text, pieces.text, pieces.text_size));
        CHECK(!memcmp(again.scores, pieces.scores, pieces.count * sizeof *pieces.scores));
    }
    bytes normalized = normalized_lines(text, size);
    check_pieces(&s, pieces, normalized);
    bpe_unigram_learner_free(first), bpe_unigram_learner_free(second);
    free(text), free(normalized.data);
}

/* Every eighth input is one word, so long that its probability underflows. */
static bytes seed(uint64_t number) {
    static const char *const parts[] = {"a", "b", "c", "A",  "é",  "ab",       " ",    " ",  "\n",
                                        "1", ".", "z", "中", "😀", "\xcc\x81", "\xff", "<u>"};
    bool is_one_word = number % 8 == 0;
    bytes input = {0};
    for (size_t i = 0; i < 3; i++) put_byte(&input, pick(&number, 256));
    size_t kinds = is_one_word ? 6 : 1 + pick(&number, LENGTH(parts));
    for (size_t left = is_one_word ? 900 : pick(&number, 300); left--;)
        put_text(&input, parts[pick(&number, kinds)]);
    return input;
}

const fuzz_target fuzz_train_unigram = {"train_unigram", run, seed};
