/* A tournament tree finds the best pair in O(log n).
 *
 * Its leaves are the pairs, and each node above holds the best priority among its children. A key
 * is priority * FAN_OUT + the node's place among its siblings. So the least key of a group of
 * siblings names the best of them, and the leftmost if they tie. */
#include "tree.h"

enum { FAN_OUT = 8 };
#define NO_PAIR_KEY UINT32_MAX
_Static_assert((1ull << BPE_MERGE_BITS) * FAN_OUT < NO_PAIR_KEY, "a key fits in 32 bits");

static size_t parents_of(size_t nodes) { return (nodes + FAN_OUT - 1) / FAN_OUT; }

/* Lays the arrays out in `memory`. Each level is padded to whole groups of siblings. */
static bool allocate_tree(bpe_tree *tree, bpe_buffer *memory, size_t count) {
    size_t level_starts[BPE_TREE_LEVELS];
    size_t levels = 0, keys = 0;
    size_t nodes = count;
    do {
        level_starts[levels++] = keys;
        nodes = parents_of(nodes);
        keys += nodes * FAN_OUT;
    } while (nodes > 1);
    /* Four arrays of `count` and the keys, counted in fours so that the sum cannot overflow. */
    if (!bpe_reserve(memory, count + keys / 4, 4 * sizeof(uint32_t))) return false;

    tree->count = (uint32_t)count;
    tree->symbols = BPE_ITEMS(uint32_t, *memory);
    tree->next = tree->symbols + count;
    tree->previous = tree->next + count;
    tree->results = tree->previous + count;
    uint32_t *first_key = tree->results + count;
    memset(first_key, 0xff, keys * sizeof *first_key); /* NO_PAIR_KEY */
    for (size_t level = 0; level < levels; level++)
        tree->levels[level] = first_key + level_starts[level];
    tree->top = levels - 1;
    return true;
}

/* The least key at `level` among the children of `parent`. */
BPE_INLINE uint32_t least_child(const bpe_tree *tree, size_t level, size_t parent) {
    _Static_assert(FAN_OUT == 8, "the children are compared two by two below");
    const uint32_t *keys = tree->levels[level] + parent * FAN_OUT;
    uint32_t a = BPE_MIN(keys[0], keys[1]), b = BPE_MIN(keys[2], keys[3]);
    uint32_t c = BPE_MIN(keys[4], keys[5]), d = BPE_MIN(keys[6], keys[7]);
    uint32_t first_half = BPE_MIN(a, b), second_half = BPE_MIN(c, d);
    return BPE_MIN(first_half, second_half);
}

BPE_INLINE uint32_t node_key(uint32_t priority, size_t node) {
    return priority * FAN_OUT + (uint32_t)(node % FAN_OUT);
}

/* Sets a parent's key from those of its children, which are at `level`. */
BPE_INLINE void update_parent(bpe_tree *tree, size_t level, size_t parent) {
    uint32_t priority = least_child(tree, level, parent) / FAN_OUT;
    tree->levels[level + 1][parent] = node_key(priority, parent);
}

/* ---- Dropout ---- */

static bool drops_out(bpe_merger *merger) {
    if (!merger->dropout) return false;
    merger->random += BPE_ODD_1;
    uint64_t bits = bpe_mix(bpe_mix(merger->random, BPE_ODD_2), BPE_ODD_3);
    return (bits >> (64 - BPE_DROPOUT_BITS)) < merger->dropout;
}

/* Once merges drop out, a token of a model of ranks or scores can form from any of its splits. The
 * table of pairs holds only its last merge, so the pair's text is looked up instead. */
static bool merges_by_text(const bpe_model *m, const bpe_merger *merger) {
    return merger->dropout && !m->merge_list;
}

static bool can_merge(const bpe_model *m, uint32_t symbol) {
    return symbol != BPE_NO_SYMBOL && (symbol >= m->vocab_size || m->kinds[symbol] != BPE_BYTE);
}

static size_t write_symbol_text(const bpe_model *m, uint32_t symbol, uint8_t *out) {
    if (symbol >= m->vocab_size) return bpe_write_char(symbol - m->vocab_size, out);
    bpe_slice text = bpe_token_text(m, symbol);
    memcpy(out, text.data, text.size);
    return text.size;
}

static uint32_t merge_by_text(const bpe_model *m, uint8_t *joined, uint32_t left, uint32_t right) {
    if (!can_merge(m, left) || !can_merge(m, right)) return m->pairs.no_merge;
    size_t size = write_symbol_text(m, left, joined);
    size += write_symbol_text(m, right, joined + size);
    uint32_t id = bpe_find(m, joined, size, BPE_MERGEABLE);
    if (id == BPE_NO_SYMBOL) return m->pairs.no_merge;
    return m->kinds[id] == BPE_NORMAL || bpe_has_parts(m, id) ? id : m->pairs.no_merge;
}

/* ---- Merging ---- */

/* Looks up the pair that starts at a place. */
BPE_INLINE void update_leaf(const bpe_model *m, bpe_merger *merger, bpe_tree *tree, uint32_t at) {
    uint32_t left = tree->symbols[at];
    uint32_t right = tree->next[at] < tree->count ? tree->symbols[tree->next[at]] : BPE_NO_SYMBOL;
    uint32_t merge = merges_by_text(m, merger) ? merge_by_text(m, merger->joined.data, left, right)
                                               : bpe_merge_of(&m->pairs, left, right);
    tree->results[at] = bpe_result(&m->pairs, merge);
    tree->levels[0][at] = node_key(bpe_priority(&m->pairs, merge), at);
}

static void fill_tree(const bpe_model *m, bpe_merger *merger, bpe_tree *tree,
                      const uint32_t *symbols) {
    uint32_t count = tree->count;
    memcpy(tree->symbols, symbols, count * sizeof *symbols);
    for (uint32_t at = 0; at < count; at++) {
        tree->next[at] = at + 1;
        tree->previous[at] = at - 1;
    }
    for (uint32_t at = 0; at < count; at++) update_leaf(m, merger, tree, at);
    size_t nodes = count;
    for (size_t level = 0; level < tree->top; level++) {
        nodes = parents_of(nodes);
        for (size_t parent = 0; parent < nodes; parent++) update_parent(tree, level, parent);
    }
}

/* Carries a change in three neighbouring leaves up to the top. They mostly share their parents. */
BPE_INLINE void update_ancestors(bpe_tree *tree, uint32_t before, uint32_t at, uint32_t after) {
    for (size_t level = 0; level < tree->top; level++) {
        before /= FAN_OUT;
        at /= FAN_OUT;
        after /= FAN_OUT;
        update_parent(tree, level, at);
        if (before != at) update_parent(tree, level, before);
        if (after != at) update_parent(tree, level, after);
    }
}

static void make_merges(const bpe_model *m, bpe_merger *merger, bpe_tree *tree) {
    for (;;) {
        uint32_t best = least_child(tree, tree->top, 0);
        if (best / FAN_OUT >= m->pairs.no_merge) return;
        uint32_t at = best % FAN_OUT;
        for (size_t level = tree->top; level > 0; level--)
            at = at * FAN_OUT + least_child(tree, level - 1, at) % FAN_OUT;

        if (drops_out(merger)) {
            tree->levels[0][at] = NO_PAIR_KEY;
            update_ancestors(tree, at, at, at);
            continue;
        }
        uint32_t right = tree->next[at], after = tree->next[right];
        tree->last_pair[0] = tree->symbols[at];
        tree->last_pair[1] = tree->symbols[right];
        tree->symbols[at] = tree->results[at];
        tree->next[at] = after;
        if (after < tree->count) tree->previous[after] = at;
        tree->levels[0][right] = NO_PAIR_KEY;
        update_leaf(m, merger, tree, at);
        uint32_t before = at;
        if (at > 0) {
            before = tree->previous[at];
            update_leaf(m, merger, tree, before);
        }
        update_ancestors(tree, before, at, right);
    }
}

bool bpe_merge_in_tree(const bpe_model *m, bpe_merger *merger, bpe_tree *tree,
                       const uint32_t *symbols, size_t count) {
    size_t longest_symbol = BPE_MAX(m->longest, BPE_MAX_CHAR_SIZE);
    if (merges_by_text(m, merger) && !bpe_reserve(&merger->joined, 2 * longest_symbol, 1))
        return false;
    if (!allocate_tree(tree, &merger->nodes, count)) return false;
    fill_tree(m, merger, tree, symbols);
    make_merges(m, merger, tree);
    return true;
}
