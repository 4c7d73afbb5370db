/* Reads the vocabulary and the merges of a tokenizer.json, so that no Python runs for each merge.
 * This is not part of the embeddable core. */
#ifndef BPE_JSON_VOCAB_H
#define BPE_JSON_VOCAB_H

#include <stddef.h>
#include <stdint.h>

enum {
    BPE_JSON_SHORTEST_ENTRY = 6, /* both "a":0, and "a b", */
    BPE_JSON_NAME_END = 255      /* a byte that UTF-8 never has */
};

typedef struct {
    const char *text; /* starts at the brace of {"a": 0, ...}, "merges": [...] */
    size_t size;

    /* The caller gives the room. An entry is a token or a merge, of which there are at most
     * size / BPE_JSON_SHORTEST_ENTRY + 1. */
    char *names;            /* `size` bytes: each token's text, then BPE_JSON_NAME_END */
    uint32_t *pairs;        /* two for each entry: the ids of each merge */
    uint32_t *first_merges; /* one for each entry: by id, the first merge, from 1, to make it */

    size_t read; /* bytes of `text`, up to the closing bracket of the merges */
    size_t names_size, token_count, merge_count;
} bpe_json_vocab;

/* Returns 0, with nothing of use in `vocab`, if the text is not a plain, good vocabulary. */
int bpe_json_read_vocab(bpe_json_vocab *vocab);

#endif
