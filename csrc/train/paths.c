/* Both searches lay out all edges of the text, as unigram/unigram.h defines them. They then find
 * what the rest of the text is worth from each offset, and walk forwards. */
#include "paths.h"

#include <math.h>

#include "../core/model/trie.h"

typedef struct {
    size_t start, end;
    uint32_t id; /* BPE_NO_SYMBOL for an unknown character */
    float score;
} edge;

typedef struct {
    const bpe_model *model;
    bpe_slice text;
    bpe_buffer edges; /* by start, and then by end */
    size_t *first;    /* by offset: the first edge that starts there or later */
    double *rest;     /* by offset: what the text from there on is worth */
} lattice;

static const edge *edges_from(const lattice *l, size_t offset) {
    return BPE_ITEMS(edge, l->edges) + l->first[offset];
}

/* ---- The lattice ---- */

/* Here sentencepiece scores a user-defined piece by its characters. Its encoder counts bytes. */
static float score_of(const bpe_model *m, uint32_t id) {
    if (m->kinds[id] != BPE_USER_DEFINED) return (float)m->unigram.scores[id];
    bpe_slice text = bpe_token_text(m, id);
    double characters = 0;
    for (size_t i = 0; i < text.size; i++) characters += !bpe_is_continuation(text.data[i]);
    return (float)(0.1 * (characters - 1));
}

static bool add_edges(lattice *l, size_t start, size_t character_end) {
    const bpe_model *m = l->model;
    const bpe_trie_cell *trie = m->unigram.trie;
    edge found = {start, character_end, BPE_NO_SYMBOL, (float)m->unigram.unknown_score};
    if (!bpe_append(&l->edges, &found, sizeof found)) return false;
    uint32_t node = 0;
    for (size_t end = start + 1; end <= l->text.size; end++) {
        node = bpe_trie_next(trie, node, l->text.data[end - 1]);
        if (!node) break;
        uint32_t id = bpe_trie_id(trie, node);
        if (id == BPE_NO_SYMBOL || trie[node].is_special) continue;
        if (end == character_end) l->edges.size -= sizeof found; /* the character is known */
        found = (edge){start, end, id, score_of(m, id)};
        if (!bpe_append(&l->edges, &found, sizeof found)) return false;
    }
    return true;
}

static int build_lattice(lattice *l, const bpe_model *m, const char *text, size_t size) {
    *l = (lattice){.model = m, .text = {(const uint8_t *)text, size}};
    bool is_valid = bpe_valid_prefix(m->simd, l->text.data, size) == size;
    if (!bpe_carries_sum(m) || m->steps || !is_valid) return BPE_ERROR_ARGUMENT;
    l->first = calloc(size + 1, sizeof *l->first);
    l->rest = calloc(size + 1, sizeof *l->rest);
    if (!l->first || !l->rest) return BPE_ERROR_MEMORY;
    for (size_t at = 0; at < size;) {
        uint32_t c;
        size_t end = at + bpe_read_char(l->text.data + at, size - at, &c);
        if (!add_edges(l, at, end)) return BPE_ERROR_MEMORY;
        while (at < end) l->first[++at] = BPE_COUNT(edge, l->edges);
    }
    return BPE_OK;
}

static void release_lattice(lattice *l) {
    bpe_release(&l->edges);
    free(l->first);
    free(l->rest);
}

/* ---- From a path to tokens ---- */

/* A path is a buffer of edges. */
static bool extend(bpe_buffer *path, const edge *next) {
    return bpe_append(path, next, sizeof *next);
}

static void add_token(bpe_spelling *spelling, uint32_t id, size_t end) {
    spelling->ids[spelling->count] = id;
    spelling->ends[spelling->count++] = end;
}

static void add_byte_tokens(const lattice *l, const edge *unknown, bpe_spelling *spelling) {
    bpe_slice bytes = {l->text.data + unknown->start, unknown->end - unknown->start};
    if (l->model->escape && bytes.data[0] == ' ') bytes = BPE_LITERAL(BPE_BLOCK);
    for (size_t i = 0; i < bytes.size; i++) {
        size_t end = i + 1 == bytes.size ? unknown->end : unknown->start;
        add_token(spelling, l->model->byte_symbols[bytes.data[i]], end);
    }
}

static bool spell(const lattice *l, bpe_buffer path, bpe_spelling *spelling) {
    const edge *edges = BPE_ITEMS(edge, path);
    size_t count = BPE_COUNT(edge, path), room = count + 1;
    for (size_t i = 0; i < count; i++)
        if (edges[i].id == BPE_NO_SYMBOL) room += BPE_MAX_CHAR_SIZE;
    spelling->ids = calloc(room, sizeof *spelling->ids);
    spelling->ends = calloc(room, sizeof *spelling->ends);
    if (!spelling->ids || !spelling->ends) return false;
    for (size_t i = 0; i < count; i++) {
        spelling->score += edges[i].score;
        if (edges[i].id != BPE_NO_SYMBOL)
            add_token(spelling, edges[i].id, edges[i].end);
        else if (l->model->byte_fallback)
            add_byte_tokens(l, &edges[i], spelling);
        else if (i > 0 && edges[i - 1].id == BPE_NO_SYMBOL)
            spelling->ends[spelling->count - 1] = edges[i].end; /* a run is one unknown token */
        else
            add_token(spelling, (uint32_t)l->model->unk_id, edges[i].end);
    }
    return true;
}

void bpe_spellings_free(bpe_spelling *spellings, size_t count) {
    for (size_t i = 0; i < count; i++) {
        free(spellings[i].ids);
        free(spellings[i].ends);
    }
}

/* ---- The best paths ----
 *
 * Every path but the best is a better path with one more *detour*: it follows that path for a
 * while, takes another edge, and then goes on in the best way. So each path that is found offers
 * its own detours, from its last one onwards, and the cheapest of all offers is the next path. */

typedef struct {
    double loss;     /* of the whole path, against the best */
    size_t follows;  /* which earlier path */
    size_t distance; /* for how many edges */
    const edge *turn;
} detour;

typedef struct {
    detour *by_rank; /* those that were taken, and then the cheapest offers */
    size_t count, most;
} detour_list;

static double best_total_through(const lattice *l, const edge *e) {
    return e->score + l->rest[e->end];
}

static const edge *best_edge_from(const lattice *l, size_t offset) {
    const edge *best = edges_from(l, offset);
    for (const edge *e = best + 1; e < edges_from(l, offset + 1); e++)
        if (best_total_through(l, e) > best_total_through(l, best)) best = e;
    return best;
}

/* No offer is cheaper than the path that makes it, so none moves a path that was taken. */
static void offer(detour_list *list, detour offered) {
    if (list->count == list->most && list->by_rank[list->most - 1].loss <= offered.loss) return;
    if (list->count < list->most) list->count++;
    size_t to = list->count - 1;
    for (; list->by_rank[to - 1].loss > offered.loss; to--)
        list->by_rank[to] = list->by_rank[to - 1];
    list->by_rank[to] = offered;
}

static bool take_detour(const lattice *l, detour_list *list, bpe_buffer *paths, size_t rank) {
    detour taken = list->by_rank[rank];
    bpe_buffer *path = &paths[rank];
    size_t at = 0;
    if (taken.turn) {
        if (!bpe_append(path, paths[taken.follows].data, taken.distance * sizeof(edge)))
            return false;
        if (!extend(path, taken.turn)) return false;
        at = taken.turn->end;
    }
    while (at < l->text.size) {
        const edge *best = best_edge_from(l, at);
        for (const edge *e = edges_from(l, at); e < edges_from(l, at + 1); e++) {
            double loss = best_total_through(l, best) - best_total_through(l, e);
            if (e != best)
                offer(list, (detour){taken.loss + loss, rank, BPE_COUNT(edge, *path), e});
        }
        if (!extend(path, best)) return false;
        at = best->end;
    }
    return true;
}

static ptrdiff_t spell_best_paths(lattice *l, bpe_spelling *spellings, size_t most) {
    for (size_t at = l->text.size; at--;)
        if (!bpe_is_continuation(l->text.data[at]))
            l->rest[at] = best_total_through(l, best_edge_from(l, at));
    /* The first entry stays zeros: the best path, which has no detour. */
    detour_list list = {calloc(most, sizeof *list.by_rank), 1, most};
    bpe_buffer *paths = calloc(most, sizeof *paths);
    bool has_memory = list.by_rank && paths;
    for (size_t rank = 0; rank < list.count && has_memory; rank++)
        has_memory = take_detour(l, &list, paths, rank) && spell(l, paths[rank], &spellings[rank]);
    for (size_t rank = 0; rank < most && paths; rank++) bpe_release(&paths[rank]);
    free(paths);
    free(list.by_rank);
    return has_memory ? (ptrdiff_t)list.count : BPE_ERROR_MEMORY;
}

ptrdiff_t bpe_best_spellings(const bpe_model *model, const char *text, size_t size,
                             bpe_spelling *spellings, size_t most) {
    lattice l;
    ptrdiff_t result = build_lattice(&l, model, text, size);
    if (result == BPE_OK && most) result = spell_best_paths(&l, spellings, most);
    release_lattice(&l);
    return result;
}

/* ---- A random path ---- */

/* The logarithm of the summed odds of all paths that go on through an edge. */
static double log_odds_through(const lattice *l, const edge *e, double alpha) {
    return alpha * e->score + l->rest[e->end];
}

static double log_odds_from(const lattice *l, size_t offset, double alpha) {
    double highest = -HUGE_VAL, sum = 0;
    for (const edge *e = edges_from(l, offset); e < edges_from(l, offset + 1); e++)
        highest = BPE_MAX(highest, log_odds_through(l, e, alpha));
    for (const edge *e = edges_from(l, offset); e < edges_from(l, offset + 1); e++)
        sum += exp(log_odds_through(l, e, alpha) - highest);
    return highest + log(sum);
}

/* A number from 0 up to 1. */
static double next_random(uint64_t *state) {
    *state += BPE_ODD_1;
    return (double)(bpe_mix(bpe_mix(*state, BPE_ODD_2), BPE_ODD_3) >> 11) * 0x1p-53;
}

static int spell_random_path(lattice *l, double alpha, uint64_t seed, bpe_spelling *spelling) {
    for (size_t at = l->text.size; at--;)
        if (!bpe_is_continuation(l->text.data[at])) l->rest[at] = log_odds_from(l, at, alpha);
    bpe_buffer path = {0};
    bool has_memory = true;
    for (size_t at = 0; at < l->text.size && has_memory;) {
        const edge *e = edges_from(l, at), *last = edges_from(l, at + 1) - 1;
        for (double chance = next_random(&seed); e < last; e++) {
            chance -= exp(log_odds_through(l, e, alpha) - l->rest[at]);
            if (chance < 0) break;
        }
        has_memory = extend(&path, e);
        at = e->end;
    }
    has_memory = has_memory && spell(l, path, spelling);
    bpe_release(&path);
    return has_memory ? BPE_OK : BPE_ERROR_MEMORY;
}

int bpe_draw_spelling(const bpe_model *model, const char *text, size_t size, double alpha,
                      uint64_t seed, bpe_spelling *spelling) {
    lattice l;
    int status = build_lattice(&l, model, text, size);
    if (status == BPE_OK) status = spell_random_path(&l, alpha, seed, spelling);
    release_lattice(&l);
    return status;
}
