/* The writer turns symbols into what the caller gets: ids, or tokens with their offsets. */
#ifndef BPE_OUTPUT_H
#define BPE_OUTPUT_H

#include "../model/model.h"
#include "../text/rewrite.h"

/* The normalized text that the next symbols spell, by which their offsets are found. */
typedef struct {
    bpe_text text;
    size_t cursor; /* how much of it has its tokens */
    /* If words are taken one at a time, `text` is one of `words`, and ends at `*end`. Each
     * BPE_WORD_END moves on to the next. */
    bpe_text words;
    const size_t *end;
    size_t words_left;
} bpe_source;

typedef struct {
    bpe_output output;
    size_t count; /* of the whole result, which may be more than the output has room for */
    bpe_buffer *batch_ids, *batch_ends; /* in a batch, `output` is a view of the first */
    bool after_unknown;                 /* an unknown character now would join the last token */
    bool dropping_bytes;                /* the text holds bytes that the model has no token for */
    float sum; /* of the scores so far, if the model carries it: unigram/guard.c */
    bpe_source source;
} bpe_writer;

/* A symbol that gives no id, but ends a word, and so a run of unknown characters. */
enum { BPE_WORD_END = BPE_NO_SYMBOL };

/* These write at once. Only the queue calls them, since it may hold ids that come earlier. */
void bpe_put_symbols(bpe_encoder *e, const uint32_t *symbols, size_t count);
void bpe_put_token(bpe_encoder *e, uint32_t id, size_t start, size_t end);
void bpe_put_document_end(bpe_encoder *e);

#endif
