/* Sizes, counts and offsets past 32 bits. Needs about 5 GB of memory. */
#define _DEFAULT_SOURCE /* for MAP_ANONYMOUS and fileno */
#include <sys/mman.h>

#include "../support.h"

#define SIZE ((size_t)4100 << 20)
#define LONG_WORD " aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
enum { TILE = 1 << 20 };

/* One megabyte, mapped over and over. */
static const char *tiled(const char *unit) {
    char *text = mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FILE *file = tmpfile();
    CHECK(text != MAP_FAILED && file);
    for (size_t at = 0; at < TILE; at += strlen(unit)) fputs(unit, file);
    CHECK(!fflush(file));
    for (size_t at = 0; at < SIZE; at += TILE)
        CHECK(mmap(text + at, TILE, PROT_READ, MAP_SHARED | MAP_FIXED, fileno(file), 0) ==
              text + at);
    fclose(file);
    return text;
}

int main(void) {
    recipe *r = byte_recipe("gpt2"), *pieces = codepoint_recipe(true);
    r->whole_words = true;
    add_tokens(r, LONG_WORD);
    add_tokens(pieces, BLOCK "|a|b|c|d|e|f|g");
    bpe_model *model = build(r), *codepoint = build(pieces);
    bpe_encoder *encoder = bpe_encoder_new(model, 1 << 20);
    const char *unmerged = tiled(" abcdefg"), *words = tiled(LONG_WORD);

    CHECK(bpe_encode(encoder, unmerged, SIZE, NULL, NULL, 0) == SIZE);
    CHECK(bpe_boundary(model, unmerged, SIZE, SIZE - 100) == SIZE - 96);
    CHECK(fast_valid_prefix(unmerged, SIZE) == SIZE);
    bpe_encoder *other = bpe_encoder_new(codepoint, 1 << 20);
    CHECK(bpe_encode(other, unmerged, SIZE, NULL, NULL, 0) == SIZE + 1);

    size_t count = SIZE / 32;
    bpe_token *tokens = exactly(count * sizeof *tokens, NULL);
    CHECK(bpe_tokenize(encoder, words, SIZE, NULL, tokens, count) == (ptrdiff_t)count);
    CHECK(tokens[count - 1].start == SIZE - 32 && tokens[count - 1].end == SIZE);
    free(tokens);

    uint32_t *ids = exactly(count * sizeof *ids, NULL);
    for (size_t i = 0; i < count; i++) ids[i] = 258;
    CHECK(bpe_decode(model, ids, count, BPE_RAW_BYTES, NULL, 0) == SIZE);
    free(ids);

    bpe_counter *counter = bpe_counter_new(model, NULL, NULL, 0);
    CHECK(!bpe_counter_add(counter, &(bpe_documents){words, SIZE, NULL, 0, 0}, 0, 1));
    CHECK(bpe_counter_totals(counter).bytes == SIZE);
    printf("%zu bytes were encoded, tokenized, decoded and counted\n", SIZE);
    return 0;
}
