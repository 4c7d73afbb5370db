/* SentencePiece's normalization rules, which map strings to strings. */
#ifndef BPE_CHARSMAP_H
#define BPE_CHARSMAP_H

#include "../model/model.h"

typedef struct {
    size_t size; /* of the longest key that starts the text, or 0 */
    bpe_slice value;
    size_t walked; /* bytes that some key begins with */
} bpe_rule;

bool bpe_charsmap_load(bpe_charsmap *map, bpe_slice blob, bpe_error *error);

/* A walk that passes BPE_MAX_RULE_SIZE stops there, and the caller reports the limit. */
bpe_rule bpe_charsmap_match(const bpe_charsmap *map, const uint8_t *text, size_t size);

#endif
