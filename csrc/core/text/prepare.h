/* All that happens to a text before merging, for encoding and for training alike. The order is
 * Hugging Face's, with SentencePiece's own normalizer at the end:
 *
 *   1. Cut out the added tokens.                                  added.c
 *   2. Run the normalizers on each stretch between them.          steps.c
 *   3. Cut out the added tokens that match normalized text.       added.c
 *   4. Put the prefix before each stretch, and run the splits.    steps.c
 *   5. In codepoint mode, apply SentencePiece's rules, and cut    normalize.c
 *      out its user-defined pieces.
 *
 * A model skips the stages that it has nothing for, and text that no stage changes is not copied.
 */
#ifndef BPE_PREPARE_H
#define BPE_PREPARE_H

#include "boundary.h"
#include "steps.h"

/* Prepared text, which is not empty, and lasts only for the call that takes it. */
typedef struct {
    bpe_text text;
    const size_t *ends; /* of its words; NULL if the model has no splits, and bpe_split() is due */
    size_t word_count;
} bpe_stretch;

/* Who gets the tokens and the stretches, in order. Both functions return an error code. */
typedef struct {
    void *context;
    int (*take_token)(void *context, uint32_t id, bpe_span span);
    int (*take_stretch)(void *context, const bpe_stretch *stretch);
    /* A long text is prepared in parts, which keeps its copies small and in the processor's cache.
     * This says where it may be cut if no word ends. */
    bpe_cut_rule cut_rule;
    bool unshielded; /* user-defined pieces are normalized too, as training has it */
} bpe_receiver;

/* One thread's working state. Start with the first two fields set, and the others zero. */
typedef struct {
    const bpe_model *model;
    bpe_receiver receiver;

    const bpe_options *options;
    bool first; /* no ordinary text has come yet */
    int error;
    bpe_step_memory normalizing, splitting;
    bpe_buffer normal, origins; /* for bpe_normalize() */
} bpe_preparer;

/* Returns an error code. Without `wants_spans`, the spans that the receiver gets mean nothing. */
int bpe_prepare(bpe_preparer *p, bpe_slice text, const bpe_options *options, bool wants_spans);

/* The working memory can be given back at any time between texts. */
size_t bpe_preparer_memory(const bpe_preparer *p);
void bpe_preparer_release(bpe_preparer *p);

#endif
