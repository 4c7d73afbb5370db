/* Normalizes text as SentencePiece does. */
#ifndef BPE_NORMALIZE_H
#define BPE_NORMALIZE_H

#include "../model/model.h"

enum {
    BPE_FIRST = 1,       /* no ordinary text came before: the place for a dummy prefix */
    BPE_LAST = 2,        /* no text comes after */
    BPE_ADD_SPACE = 4,   /* put a space first, whatever the normalizer spec says */
    BPE_VERBATIM = 8,    /* change no byte */
    BPE_UNSHIELDED = 16, /* normalize user-defined pieces too, as training does */
    BPE_CHECKED = 32     /* the text is UTF-8 */
};

/* Replaces the content of `out`, and of `origins` unless that is NULL: a size_t offset into `text`
 * for each byte of `out`, and one for its end. Returns an error code. */
int bpe_normalize(const bpe_model *m, bpe_slice text, unsigned flags, bpe_buffer *out,
                  bpe_buffer *origins);

#endif
