/* The one place where a word that is not in the cache goes to the model's algorithm. */
#ifndef BPE_SEGMENT_H
#define BPE_SEGMENT_H

#include "encoder.h"

/* Replaces `e->merger.merged` with the symbols of a word of any length, and returns an error code.
 * `whole` is false for a fragment of a word. */
int bpe_segment_word(bpe_encoder *e, bpe_slice word, bool whole);

/* Sets the symbols of the short words that wait in the queue's `lane_words`. */
void bpe_segment_short_words(bpe_encoder *e);

#endif
