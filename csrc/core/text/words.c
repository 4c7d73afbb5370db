/* Lists what preparing a text gives, for the Python package's analyses and for the tests. */
#include "prepare.h"
#include "../scan/split.h"

typedef struct {
    const bpe_model *model;
    bpe_buffer words, text;
} word_collector;

static int collect(word_collector *c, int32_t id, bpe_span span, bpe_slice text) {
    bpe_listed_word word = {id, span.start, span.end, text.size};
    bool ok =
        bpe_append(&c->words, &word, sizeof word) && bpe_append(&c->text, text.data, text.size);
    return ok ? BPE_OK : BPE_ERROR_MEMORY;
}

static int collect_token(void *context, uint32_t id, bpe_span span) {
    return collect(context, (int32_t)id, span, (bpe_slice){0});
}

static int collect_words(word_collector *c, bpe_text text, const size_t *ends, size_t count) {
    int status = BPE_OK;
    for (size_t i = 0, start = 0; i < count && !status; start = ends[i++]) {
        bpe_slice word = bpe_text_part(&text, start, ends[i]).bytes;
        status = collect(c, -1, bpe_span_of(&text, start, ends[i]), word);
    }
    return status;
}

static int collect_stretch(void *context, const bpe_stretch *stretch) {
    word_collector *c = context;
    bpe_text rest = stretch->text;
    if (stretch->ends) return collect_words(c, rest, stretch->ends, stretch->word_count);
    /* The groups of a codepoint model are no words: they only make it faster. */
    if (c->model->splitter != BPE_SPLIT_SCANNER) return collect_words(c, rest, &rest.bytes.size, 1);
    int status = BPE_OK;
    for (size_t ends[BPE_ENDS_ROOM]; rest.bytes.size && !status;) {
        size_t count = bpe_split(c->model, rest.bytes.data, rest.bytes.size, ends);
        status = collect_words(c, rest, ends, count);
        rest = bpe_text_part(&rest, ends[count - 1], rest.bytes.size);
    }
    return status;
}

int bpe_list_words(const bpe_model *m, const char *text, size_t size, const bpe_options *options,
                   bpe_word_list *list) {
    word_collector c = {.model = m};
    bpe_preparer p = {m, .receiver = {&c, collect_token, collect_stretch, .unshielded = false}};
    int status = bpe_prepare(&p, (bpe_slice){(const uint8_t *)text, size}, options, true);
    bpe_preparer_release(&p);
    *list = (bpe_word_list){BPE_ITEMS(bpe_listed_word, c.words),
                            BPE_COUNT(bpe_listed_word, c.words), (char *)c.text.data, c.text.size};
    return status;
}

void bpe_word_list_free(bpe_word_list *list) {
    free(list->words);
    free(list->text);
}
