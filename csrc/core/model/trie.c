/* Builds the trie from the root down. A node's tokens are sorted by their next byte, which gives
 * its children, and those take the first base at which all their cells are free. */
#include "trie.h"

enum {
    ROW = 256,           /* the cells that one base can reach */
    LOOK_BACK = 2 * ROW, /* free cells further from the end are given up, which bounds a search */
    FEW_TOKENS = 64      /* below this, an insertion sort beats a radix sort */
};

/* A node that has yet to get its children: `count` tokens share its `depth` bytes. */
typedef struct {
    uint32_t node, depth, first, count;
} open_node;

typedef struct {
    const bpe_model *model;
    uint32_t *ids, *spare;
    uint16_t *labels;          /* of each of `ids`, at the node that is being filled */
    bpe_buffer cells, is_base; /* the second has a bool for each cell */
    bpe_buffer open;           /* a stack, so a node lies near its descendants */
    size_t first_free, end;    /* cells from `end` on are all free */
} trie_builder;

/* A token's byte plus one, or 0 where it ends. */
static uint16_t label_of(const bpe_model *m, uint32_t id, size_t depth) {
    bpe_slice text = bpe_token_text(m, id);
    return (uint16_t)(depth < text.size ? text.data[depth] + 1 : 0);
}

/* Sorts a node's tokens by their labels, and leaves those in `b->labels`. */
static void sort_by_label(trie_builder *b, uint32_t *ids, size_t count, size_t depth) {
    uint16_t *labels = b->labels;
    if (count >= FEW_TOKENS) {
        uint32_t starts[ROW + 2] = {0};
        for (size_t i = 0; i < count; i++) {
            labels[i] = label_of(b->model, ids[i], depth);
            starts[labels[i] + 1]++;
        }
        for (size_t label = 1; label <= ROW; label++) starts[label] += starts[label - 1];
        for (size_t i = 0; i < count; i++) b->spare[starts[labels[i]]++] = ids[i];
        memcpy(ids, b->spare, count * sizeof *ids);
    }
    for (size_t i = 0; i < count; i++) { /* this moves nothing if they are sorted already */
        uint32_t id = ids[i];
        uint16_t label = label_of(b->model, id, depth);
        size_t place = i;
        for (; place && labels[place - 1] > label; place--) {
            ids[place] = ids[place - 1];
            labels[place] = labels[place - 1];
        }
        ids[place] = id;
        labels[place] = label;
    }
}

static bool append_zeros(bpe_buffer *buffer, size_t size) {
    if (!bpe_reserve(buffer, size, 1)) return false;
    memset(buffer->data + buffer->size, 0, size);
    buffer->size += size;
    return true;
}

/* Keeps enough free cells past the end that a search for a base cannot leave the array. */
static bool add_free_cells(trie_builder *b) {
    if (b->is_base.size >= b->end + 2 * ROW) return true;
    return append_zeros(&b->cells, 2 * ROW * sizeof(bpe_trie_cell)) &&
           append_zeros(&b->is_base, 2 * ROW);
}

/* Takes a base for the children with these labels, which rise. */
static size_t take_base(trie_builder *b, const uint16_t *labels, size_t count) {
    const bpe_trie_cell *cells = BPE_ITEMS(bpe_trie_cell, b->cells);
    bool *is_base = BPE_ITEMS(bool, b->is_base);
    while (cells[b->first_free].label || b->first_free + LOOK_BACK < b->end) b->first_free++;
    for (size_t base = b->first_free + 1 - labels[0];; base++) {
        size_t fitting = 0;
        while (fitting < count && !cells[base + labels[fitting] - 1].label) fitting++;
        if (fitting < count || is_base[base]) continue;
        is_base[base] = true;
        b->end = BPE_MAX(b->end, base + labels[count - 1]);
        return base;
    }
}

static bool fill_node(trie_builder *b, open_node parent) {
    if (!add_free_cells(b) || !bpe_reserve(&b->open, ROW, sizeof parent)) return false;
    bpe_trie_cell *cells = BPE_ITEMS(bpe_trie_cell, b->cells);
    uint32_t *ids = b->ids + parent.first;
    sort_by_label(b, ids, parent.count, parent.depth);

    open_node *children = BPE_ITEMS(open_node, b->open) + BPE_COUNT(open_node, b->open);
    uint16_t labels[ROW];
    size_t count = 0;
    for (uint32_t i = 0; i < parent.count; i++) {
        if (!b->labels[i]) {
            cells[parent.node].id = ids[i] & BPE_NO_SYMBOL;
            cells[parent.node].is_special = b->model->skippable[ids[i]] != 0;
        } else if (count && labels[count - 1] == b->labels[i]) {
            children[count - 1].count++;
        } else {
            labels[count] = b->labels[i];
            children[count++] = (open_node){0, parent.depth + 1, parent.first + i, 1};
        }
    }
    if (!count) return true; /* a leaf keeps base 0, whose row stays free */

    size_t base = take_base(b, labels, count);
    cells[parent.node].base = (uint32_t)base;
    for (size_t i = 0; i < count; i++) {
        children[i].node = (uint32_t)(base + labels[i] - 1);
        cells[children[i].node] = (bpe_trie_cell){.label = labels[i] & 0x1ffu, .id = BPE_NO_SYMBOL};
    }
    b->open.size += count * sizeof *children;
    return true;
}

const bpe_trie_cell *bpe_build_trie(bpe_model *m, uint32_t *ids, size_t count, size_t *cell_count) {
    trie_builder b = {m, ids, ids + count, .first_free = ROW, .end = ROW};
    b.labels = malloc((count + 1) * sizeof *b.labels);
    bool ok =
        b.labels && add_free_cells(&b) && fill_node(&b, (open_node){.count = (uint32_t)count});
    while (ok && b.open.size) {
        b.open.size -= sizeof(open_node);
        ok = fill_node(&b, BPE_ITEMS(open_node, b.open)[BPE_COUNT(open_node, b.open)]);
    }
    bpe_trie_cell *trie = ok ? bpe_model_memory(m, b.cells.size) : NULL;
    if (trie) memcpy(trie, b.cells.data, b.cells.size);
    if (cell_count) *cell_count = BPE_COUNT(bpe_trie_cell, b.cells);
    free(b.labels);
    bpe_release(&b.cells);
    bpe_release(&b.is_base);
    bpe_release(&b.open);
    return trie;
}
