/* Merges one word of any length. lanes.h is the faster way for many short ones. */
#ifndef BPE_MERGE_H
#define BPE_MERGE_H

#include "pairs.h"

enum { BPE_DROPOUT_BITS = 53 }; /* those of a double's fraction */

/* Working state, which starts from {0}. */
typedef struct {
    bpe_buffer merged;                         /* the result: uint32_t symbols */
    bpe_buffer symbols, widths, nodes, joined; /* scratch */
    uint64_t random;                           /* the state of dropout's generator */
    uint64_t dropout; /* a merge is skipped if BPE_DROPOUT_BITS random bits are below this */
} bpe_merger;

/* Which ends of its word a text has, which matters to a subword prefix and a word suffix. */
enum { BPE_STARTS_WORD = 1, BPE_ENDS_WORD = 2, BPE_WHOLE_WORD = BPE_STARTS_WORD | BPE_ENDS_WORD };

/* Writes the symbols that a text starts as, at most one a byte, and returns how many. */
size_t bpe_first_symbols(const bpe_model *m, const uint8_t *word, size_t size, unsigned place,
                         uint32_t *symbols);

/* Replaces `merger->merged`, and returns an error code. `whole` tells that this is a whole word,
 * which bpe_whole_word() may take for a token, and not a fragment of one. */
int bpe_merge_word(const bpe_model *m, bpe_merger *merger, bpe_slice word, bool whole);

void bpe_merger_release(bpe_merger *merger);

#endif
