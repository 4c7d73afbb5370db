/* What each token decodes to in the middle of a text. */
#ifndef BPE_RECORDS_H
#define BPE_RECORDS_H

#include "model.h"

/* Records have one size, so that the decoder copies each whole, with no branch on its text. */
typedef struct bpe_record {
    uint8_t bytes[15];
    uint8_t size; /* or BPE_NO_RECORD */
} bpe_record;

/* The token is too long for a record, depends on the decoder's options, or does not exist. */
enum { BPE_NO_RECORD = UINT8_MAX };

/* Fills `m->records`, once the special tokens are known. */
bool bpe_load_records(bpe_model *m, bpe_error *error);

/* Writes what a token decodes to, which is no longer than its own text, and returns the size. */
size_t bpe_write_decoded(const bpe_model *m, uint32_t id, uint8_t *out);

/* Turns a token's text into what Hugging Face's WordPiece decoder gives for it, in place, and
 * returns the new size. The text has room for one more byte. */
size_t bpe_join_wordpiece(const bpe_model *m, uint8_t *text, size_t size, bool is_first);

#endif
