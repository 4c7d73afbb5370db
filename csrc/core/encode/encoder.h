/* An encoder's state. These are the stages of encoding, in the order that text meets them:
 *
 *   text/prepare.c    cuts out added tokens, normalizes, and runs the model's splits
 *   encode.c          takes what that gives, and has scan/split.c find any words not yet found
 *   queue.c           queues them with their keys, once bpe/cuts.c has cut the long ones
 *   lookup.c          reads them from the cache, a queue at a time
 *   segment.c         hands those that miss to the model's algorithm. For BPE:
 *   bpe/lanes.c       merges the short words that miss, side by side; bpe/merge.c merges any other
 *   output.c          turns symbols into ids and offsets */
#ifndef BPE_ENCODER_H
#define BPE_ENCODER_H

#include "../bpe/merge.h"
#include "../text/prepare.h"
#include "../unigram/unigram.h"
#include "output.h"
#include "queue.h"

struct bpe_encoder {
    const bpe_model *model;
    int error;

    int32_t batch_bos, batch_eos;
    bpe_preparer preparer;

    bpe_writer writer;
    bpe_merger merger;
    bpe_searcher searcher;
    bpe_cache cache;
    bpe_queue queue;
};

/* Whether symbols can be copied to the output just as they are. */
BPE_INLINE bool bpe_symbols_are_output(const bpe_encoder *e) {
    return !e->writer.output.tokens && !e->model->irregular;
}

#endif
