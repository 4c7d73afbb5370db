/* Input: a byte that chooses a Unigram model, a byte for the number of paths, and a text.
 *
 * The best spellings must fall in score and be as many as a plain count finds. A random one must
 * be among them if they are all there are. Each must spell the whole text. */
#include "train/paths.h"

#include "../support.h"

enum { MOST_PATHS = 64, MODEL_COUNT = 4 };

const specimen *paths_specimen(size_t number) {
    static specimen kept[MODEL_COUNT];
    if (!kept[number].model) {
        recipe *r = codepoint_recipe(number & 1);
        add_tokens(r, "a|ab|aa|b|ba|aba|é|cc|" BLOCK "a|a" BLOCK "b");
        if (number & 2) add_tokens(r, BLOCK);
        add_token(r, "bé", 3, BPE_USER_DEFINED);
        bytes file = write_model(r), trainer_spec = {0};
        put_number(&trainer_spec, 3, 1); /* model_type: Unigram */
        put_message(&file, 2, trainer_spec);
        kept[number] = (specimen){.recipe = r, .model = open_model(file)};
    }
    return &kept[number];
}

static bool is_piece(const recipe *r, const char *text, size_t size) {
    bytes piece = {0};
    for (size_t i = 0; i < size; i++)
        text[i] == ' ' ? put_text(&piece, BLOCK) : put(&piece, text + i, 1);
    bool found = find_token(r, piece.data, piece.size, BPE_NORMAL) >= 0 ||
                 find_token(r, piece.data, piece.size, BPE_USER_DEFINED) >= 0;
    free(piece.data);
    return found;
}

/* Counts the paths, up to one more than MOST_PATHS. */
static size_t count_paths(const recipe *r, const char *text, size_t size) {
    size_t *counts = calloc(size + 1, sizeof *counts);
    counts[0] = 1;
    for (size_t at = 0, width; at < size; at += width) {
        width = slow_char_size(text + at, size - at);
        for (size_t end = at + width; end <= MIN(at + 4, size); end++)
            if (end == at + width || is_piece(r, text + at, end - at))
                counts[end] = MIN(counts[end] + counts[at], MOST_PATHS + 1);
    }
    size_t count = counts[size];
    free(counts);
    return count;
}

static void check_spelling(const recipe *r, const bpe_spelling *s, const char *text, size_t size) {
    size_t start = 0;
    for (size_t i = 0; i < s->count; start = s->ends[i++]) {
        CHECK(s->ids[i] < r->count && start <= s->ends[i] && s->ends[i] <= size);
        int kind = r->tokens[s->ids[i]].kind;
        if (kind == BPE_NORMAL || kind == BPE_USER_DEFINED)
            CHECK(is_piece(r, text + start, s->ends[i] - start));
        else
            CHECK(kind == (r->byte_fallback ? BPE_BYTE : BPE_UNKNOWN));
    }
    CHECK(start == size);
}

static bool same_spelling(const bpe_spelling *a, const bpe_spelling *b) {
    return a->count == b->count && !memcmp(a->ids, b->ids, a->count * sizeof *a->ids) &&
           !memcmp(a->ends, b->ends, a->count * sizeof *a->ends);
}

static void run(const uint8_t *data, size_t size) {
    if (size < 2 || size > 2000) return;
    const specimen *s = paths_specimen(data[0] % MODEL_COUNT);
    size_t most = data[1] % (MOST_PATHS + 1u), room = 3 * size + 8;
    char *text = exactly(room, NULL);
    size = (size_t)bpe_normalize_text(s->model, (const char *)data + 2, size - 2, text, NULL, room);

    bpe_spelling best[MOST_PATHS] = {{0}}, drawn = {0};
    size_t all = count_paths(s->recipe, text, size), count = MIN(all, most), matches = 0;
    CHECK(bpe_best_spellings(s->model, text, size, best, most) == (ptrdiff_t)count);
    CHECK(bpe_draw_spelling(s->model, text, size, data[0] / 64.0, data[1], &drawn) == BPE_OK);
    check_spelling(s->recipe, &drawn, text, size);
    for (size_t i = 0; i < count; i++) {
        check_spelling(s->recipe, &best[i], text, size);
        CHECK(i == 0 || best[i].score <= best[i - 1].score + 1e-6);
        matches += same_spelling(&best[i], &drawn);
    }
    CHECK(matches <= 1);
    CHECK(matches || (count < all && (!count || drawn.score <= best[count - 1].score + 1e-6)));
    bpe_spellings_free(best, most), bpe_spellings_free(&drawn, 1);
    free(text);
}

static bytes seed(uint64_t number) {
    static const char *const parts[] = {"a", "a", "b", "ab", " ", "é", "c", "中", "\xff"};
    bytes input = {0};
    put_byte(&input, pick(&number, 256));
    put_byte(&input, pick(&number, 256));
    for (size_t left = pick(&number, 20); left--;)
        put_text(&input, parts[pick(&number, LENGTH(parts))]);
    return input;
}

const fuzz_target fuzz_paths = {"paths", run, seed};
