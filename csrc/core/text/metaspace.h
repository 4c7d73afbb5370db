/* A fast path for the pre-tokenizers of T5 and XLM-R: WhitespaceSplit, and then Metaspace. A model
 * holds them as four steps, which remain the slow twin and find the offsets. This does them in one
 * pass, which triples the speed of encoding. */
#ifndef BPE_METASPACE_H
#define BPE_METASPACE_H

#include "steps.h"

/* Whether a file's splits are those four. */
bool bpe_splits_are_metaspace(const bpe_file *file);

/* As bpe_run_splits(), but gives no spans. */
bpe_text bpe_run_metaspace(bpe_step_memory *memory, bpe_text text);

#endif
