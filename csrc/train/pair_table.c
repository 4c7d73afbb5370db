/* The learner's pairs: a list that only grows, and an index to find them by their two tokens. */
#include "learner.h"

enum { MOST_PAIRS = UINT32_MAX / 8 };

static uint64_t hash_of_pair(const bpe_learner *l, uint32_t left, uint32_t right) {
    return bpe_mix(bpe_pair_key(left, right) ^ l->seed, BPE_ODD_1);
}

static bpe_pair *pair_in_slot(const bpe_learner *l, size_t i) {
    return BPE_ITEMS(bpe_pair, l->pairs) + bpe_index_number(&l->index, i) - 1;
}

void bpe_prefetch_pair_slot(const bpe_learner *l, uint32_t left, uint32_t right) {
    BPE_PREFETCH(&l->index.slots[bpe_index_home(&l->index, hash_of_pair(l, left, right))]);
}

void bpe_prefetch_pair(const bpe_learner *l, uint32_t left, uint32_t right) {
    const bpe_index *index = &l->index;
    uint64_t hash = hash_of_pair(l, left, right);
    size_t i = bpe_index_home(index, hash);
    while (index->slots[i] && !bpe_index_matches(index, i, hash)) i = bpe_index_next(index, i);
    if (index->slots[i]) BPE_PREFETCH(pair_in_slot(l, i));
}

bpe_pair *bpe_find_pair(const bpe_learner *l, uint32_t left, uint32_t right) {
    const bpe_index *index = &l->index;
    uint64_t hash = hash_of_pair(l, left, right);
    for (size_t i = bpe_index_home(index, hash); index->slots[i]; i = bpe_index_next(index, i)) {
        if (!bpe_index_matches(index, i, hash)) continue;
        bpe_pair *pair = pair_in_slot(l, i);
        if (pair->left == left && pair->right == right) return pair;
    }
    return NULL;
}

/* Returns an error code. The index stays between one third and two thirds full. */
static int make_room_for_pair(bpe_learner *l) {
    size_t count = BPE_COUNT(bpe_pair, l->pairs);
    size_t old_capacity = l->pairs.capacity;
    if (count >= MOST_PAIRS) return BPE_ERROR_DISTINCT_WORDS;
    if (!bpe_reserve(&l->pairs, 1, sizeof(bpe_pair))) return BPE_ERROR_MEMORY;
    if (l->pairs.capacity != old_capacity) bpe_prefer_huge_pages(l->pairs.data, l->pairs.capacity);
    bool is_full = 3 * count >= 2 * l->index.size;
    if (is_full && !bpe_index_resize(&l->index, 3 * count + BPE_LEAST_PAIR_SLOTS))
        return BPE_ERROR_MEMORY;
    return BPE_OK;
}

bpe_pair *bpe_add_pair(bpe_learner *l, uint32_t left, uint32_t right) {
    int status = make_room_for_pair(l);
    if (status != BPE_OK) {
        l->error = status;
        return NULL;
    }
    uint32_t number = (uint32_t)BPE_COUNT(bpe_pair, l->pairs);
    bpe_index_add(&l->index, hash_of_pair(l, left, right), number + 1);
    bpe_pair *pair = BPE_ITEMS(bpe_pair, l->pairs) + number;
    *pair = (bpe_pair){.left = left, .right = right & BPE_NO_SYMBOL}; /* all of a symbol's bits */
    l->pairs.size += sizeof *pair;
    return pair;
}

bpe_slice bpe_pair_text(bpe_learner *l, uint32_t left, uint32_t right) {
    const bpe_learned *tokens = BPE_ITEMS(bpe_learned, l->tokens);
    bpe_learned a = tokens[left], b = tokens[right];
    if (!bpe_reserve(&l->text, a.size + b.size, 1)) {
        l->error = BPE_ERROR_MEMORY;
        return (bpe_slice){l->text.data, 0};
    }
    uint8_t *end = l->text.data + l->text.size;
    memcpy(end, l->text.data + a.start, a.size);
    memcpy(end + a.size, l->text.data + b.start, b.size);
    return (bpe_slice){end, a.size + b.size};
}

bool bpe_may_merge(bpe_learner *l, uint32_t left, uint32_t right) {
    const bpe_learned *tokens = BPE_ITEMS(bpe_learned, l->tokens);
    if (!l->rules) return tokens[left].size + tokens[right].size <= l->longest_token;
    bpe_slice text = bpe_pair_text(l, left, right);
    return bpe_piece_is_valid(l->rules, text.data, text.size);
}
