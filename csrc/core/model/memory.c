/* The memory of a model's tables, which lasts as long as the model.
 *
 * Most tables are too small for a huge page each, so those of a large vocabulary can share one.
 * That spares hundreds of page faults, and about 0.6 ms of loading Llama 2. But aligning the page
 * wastes up to as much again of the heap, so only a caller that asks for it gets it. */
#include "model.h"

enum { TOKENS_TO_FILL_A_PAGE = 30000 };

static void *new_block(bpe_model *m, size_t size) {
    void *block = bpe_aligned(size);
    if (block && bpe_append(&m->blocks, &block, sizeof block)) return block;
    free(block);
    return NULL;
}

void *bpe_model_memory(bpe_model *m, size_t size) {
    if (m->may_share_page && !m->blocks.size && m->vocab_size >= TOKENS_TO_FILL_A_PAGE) {
        m->page_rest = new_block(m, BPE_HUGE_PAGE);
        if (!m->page_rest) return NULL;
        m->page_room = BPE_HUGE_PAGE;
    }
    if (size >= m->page_room) return new_block(m, size);
    uint8_t *memory = m->page_rest;
    size_t whole_lines = (size + BPE_CACHE_LINE - 1) / BPE_CACHE_LINE * BPE_CACHE_LINE;
    m->page_rest += whole_lines;
    m->page_room -= whole_lines;
    return memory;
}

void *bpe_model_zeros(bpe_model *m, size_t size) {
    void *memory = bpe_model_memory(m, size);
    return memory ? memset(memory, 0, size) : NULL;
}

void bpe_give_back(bpe_model *m, void *memory) {
    void **blocks = BPE_ITEMS(void *, m->blocks);
    if (memory == blocks[BPE_COUNT(void *, m->blocks) - 1]) {
        m->blocks.size -= sizeof *blocks;
        free(memory);
    } else {
        m->page_room += (size_t)(m->page_rest - (uint8_t *)memory);
        m->page_rest = memory;
    }
}

void bpe_release_tables(bpe_model *m) {
    void **blocks = BPE_ITEMS(void *, m->blocks);
    for (size_t i = 0; i < BPE_COUNT(void *, m->blocks); i++) free(blocks[i]);
    bpe_release(&m->blocks);
}
