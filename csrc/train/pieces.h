/* sentencepiece's rules for what may be a piece. Spaces here stand for U+2581, as in model.h. */
#ifndef BPE_PIECES_H
#define BPE_PIECES_H

#include "../core/base/base.h"
#include "train.h"

/* A character's *role* is all that the rules need to know of it: its script, or one of the last
 * three here. */
enum { BPE_COMMON, BPE_INHERITED, BPE_DIGIT = 253, BPE_WHITE, BPE_BANNED, BPE_ROLES };

enum { BPE_LISTED_ROLES = 0x10000 };

typedef struct {
    bpe_piece_options options;
    uint8_t roles[BPE_LISTED_ROLES];     /* by code point */
    uint8_t apart[BPE_ROLES][BPE_ROLES]; /* 1 if no piece may hold the one before the other */
} bpe_piece_rules;

void bpe_piece_rules_init(bpe_piece_rules *rules, const bpe_piece_options *options);
uint8_t bpe_script_of(uint32_t c);

BPE_INLINE uint8_t bpe_role_of(const bpe_piece_rules *rules, uint32_t c) {
    return c < BPE_LISTED_ROLES ? rules->roles[c] : bpe_script_of(c);
}

/* Whether normalized text of two or more characters may be a piece. */
bool bpe_piece_is_valid(const bpe_piece_rules *rules, const uint8_t *text, size_t size);

#endif
