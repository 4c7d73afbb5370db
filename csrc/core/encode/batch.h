/* Encodes many documents in a row. Their words share the queue, so those that miss the cache are
 * merged together however short each document is. Not promised to C programs. */
#ifndef BPE_BATCH_H
#define BPE_BATCH_H

#include "../base/base.h"

/* The batch appends uint32_t ids to `ids`, and to `ends` a uint64_t for each document: the number
 * of ids in the buffer where it ends. Both lag behind the documents until the batch has ended.
 * Until then nothing else may change them, or use the encoder.
 *
 * `bos` and `eos` are the ids of any tokens to put around each document, or -1. As with BPE_BOS and
 * BPE_EOS, a BPE_CONTINUED document gets no `bos`, and a BPE_UNFINISHED one no `eos`. */
void bpe_batch_begin(bpe_encoder *encoder, bpe_buffer *ids, bpe_buffer *ends, int32_t bos,
                     int32_t eos);

/* Returns an error code. After an error the batch ignores more documents. `text` is not needed
 * once the call has returned. */
int bpe_batch_add(bpe_encoder *encoder, const char *text, size_t size, const bpe_options *options);

/* Returns the batch's error code, and is due even after an error. What a batch that failed has
 * appended is of no use. */
int bpe_batch_end(bpe_encoder *encoder);

/* For training: encodes one word that is not empty, with no steps and no added tokens. The model
 * has a token for every byte, and `ids` has room for one a byte. Returns as bpe_encode() does. */
ptrdiff_t bpe_encode_word(bpe_encoder *encoder, bpe_slice word, uint32_t *ids);

#endif
