/* BPE and Unigram as their definitions read: no cache, no tables, no windows and no cuts. */
#include <float.h>

#include "support.h"

#include "core/scan/split.h"
#include "core/base/simd.h"

size_t fast_valid_prefix(const char *text, size_t size) {
    static _Thread_local int simd = -1; /* tests call this from several threads */
    if (simd < 0) simd = bpe_has_simd();
    return bpe_valid_prefix(simd, (const uint8_t *)text, size);
}

size_t slow_char_size(const char *text, size_t size) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)*text;
    if (lead < 0x80) return 1;
    size_t width = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (lead < 0xc0 || lead >= 0xf8 || width > size) return 0;
    uint32_t c = lead & 0x7fu >> width;
    for (size_t i = 1; i < width; i++) {
        if (((uint8_t)text[i] & 0xc0) != 0x80) return 0;
        c = c << 6 | ((uint8_t)text[i] & 0x3f);
    }
    return c < least[width] || c > 0x10ffff || (c >= 0xd800 && c < 0xe000) ? 0 : width;
}

size_t slow_valid_prefix(const char *text, size_t size) {
    size_t at = 0;
    for (size_t width; at < size && (width = slow_char_size(text + at, size - at));) at += width;
    return at;
}

id_list slow_word_ends(const char *scanner, const char *text, size_t size) {
    bpe_scanner traits;
    bool splits = bpe_find_scanner((bpe_slice){(const uint8_t *)scanner, strlen(scanner)}, &traits);
    CHECK(splits || !strcmp(scanner, "none"));
    id_list ends = {0};
    for (size_t at = 0; at < size; put_id(&ends, at))
        at += splits ? bpe_scan_word(&traits, (const uint8_t *)text + at, size - at) : size;
    return ends;
}

typedef struct {
    const char *text;
    size_t size;
    double cost; /* of merging with the next one */
} symbol;

#define NEVER 1e9

static double cost_of(const recipe *r, symbol a, symbol b) {
    int id = find_token(r, a.text, a.size + b.size, BPE_NORMAL);
    if (id < 0) id = find_token(r, a.text, a.size + b.size, BPE_UNUSED);
    if (id < 0) return NEVER;
    if (!r->merge_list) return r->byte_mode ? (double)id : -(double)r->tokens[id].score;
    int left = find_token(r, a.text, a.size, BPE_NORMAL);
    int right = find_token(r, b.text, b.size, BPE_NORMAL);
    for (size_t i = 0; i < r->merge_count; i++)
        if ((int)r->merges[i][0] == left && (int)r->merges[i][1] == right) return (double)i;
    return NEVER;
}

static void merge_text(const recipe *r, const char *text, size_t size, size_t fewest, id_list *ids);

static void put_symbol(const recipe *r, symbol s, id_list *ids) {
    int id = find_token(r, s.text, s.size, BPE_NORMAL);
    if (id >= 0)
        put_id(ids, (size_t)id);
    else if (slow_char_size(s.text, s.size) < s.size)
        merge_text(r, s.text, s.size, 2, ids); /* an unused token falls back into its parts */
    else if (r->byte_fallback)
        for (size_t i = 0; i < s.size; i++) put_id(ids, 3u + (uint8_t)s.text[i]);
    else if (!ids->size || ids->data[ids->size - 1])
        put_id(ids, 0);
}

static void merge_text(const recipe *r, const char *text, size_t size, size_t fewest,
                       id_list *ids) {
    symbol *s = exactly(size * sizeof *s, NULL);
    size_t count = 0;
    for (size_t at = 0; at < size; at += s[count++].size)
        s[count] = (symbol){text + at, r->byte_mode ? 1 : slow_char_size(text + at, size - at), 0};
    for (size_t i = 0; i + 1 < count; i++) s[i].cost = cost_of(r, s[i], s[i + 1]);
    while (count > fewest) {
        size_t best = 0;
        for (size_t i = 1; i + 1 < count; i++)
            if (s[i].cost < s[best].cost) best = i;
        if (s[best].cost == NEVER) break;
        s[best].size += s[best + 1].size;
        memmove(s + best + 1, s + best + 2, (--count - best - 1) * sizeof *s);
        if (best) s[best - 1].cost = cost_of(r, s[best - 1], s[best]);
        if (best + 1 < count) s[best].cost = cost_of(r, s[best], s[best + 1]);
    }
    for (size_t i = 0; i < count; i++) put_symbol(r, s[i], ids);
    free(s);
}

static void encode_word(const recipe *r, const char *text, size_t size, id_list *ids) {
    int whole = r->whole_words && size ? find_token(r, text, size, BPE_NORMAL) : -1;
    bytes kept = {0};
    for (size_t i = 0; i < size; i++)
        if (!r->byte_mode || r->tokens[(uint8_t)text[i]].size) put(&kept, text + i, 1);
    if (whole >= 0)
        put_id(ids, (size_t)whole);
    else
        merge_text(r, kept.data, kept.size, 1, ids);
    free(kept.data);
}

/* Asking for origins takes the normalizer's slow path, which encoding to ids does not. */
static bytes normalize(const specimen *s, bytes text) {
    size_t size = (size_t)bpe_normalize_text(s->model, text.data, text.size, NULL, NULL, 0);
    char *normal = exactly(size, NULL);
    size_t *origins = exactly((size + 1) * sizeof *origins, NULL);
    CHECK(bpe_normalize_text(s->model, text.data, text.size, normal, origins, size) ==
          (ptrdiff_t)size);
    bytes spelled = {0};
    put(&spelled, "", 0);
    for (size_t i = 0; i < size; i++)
        if (normal[i] == ' ' && s->recipe->escape)
            put_text(&spelled, BLOCK);
        else
            put(&spelled, normal + i, 1);
    free(normal), free(origins);
    return spelled;
}

static void encode_pieces(const recipe *r, bytes text, id_list *ids) {
    size_t start = 0;
    for (size_t at = 0; at < text.size;) {
        int id = -1;
        for (size_t size = MIN(text.size - at, 8); size && id < 0; size--)
            id = find_token(r, text.data + at, size, BPE_USER_DEFINED);
        if (id < 0 || r->tokens[id].added) {
            at++;
            continue;
        }
        encode_word(r, text.data + start, at - start, ids);
        put_id(ids, (size_t)id);
        start = at += r->tokens[id].size;
    }
    encode_word(r, text.data + start, text.size - start, ids);
}

/* ---- Unigram ---- */

typedef struct {
    double sum;
    size_t size; /* of the last edge, or 0 */
    int id;      /* of its token, or -1 for an unknown character */
} arrival;

/* The token that a text is as an edge, with its score, or -1. */
static int edge_of(const recipe *r, const char *text, size_t size, double *score) {
    int id = find_token(r, text, size, 0);
    if (id < 0) return -1;
    const token *t = &r->tokens[id];
    *score = t->score;
    if (t->kind == BPE_SPECIAL || t->added & IF_ALLOWED || t->kind == BPE_UNUSED) return -1;
    if (r->double_scores) return id;
    if (t->kind == BPE_USER_DEFINED) *score = (float)(0.1 * (double)(size - 1));
    return t->kind == BPE_NORMAL || t->kind == BPE_USER_DEFINED ? id : -1;
}

static void arrive(const recipe *r, arrival *from, size_t size, int id, double score) {
    double sum = r->double_scores ? from->sum + score : (float)(from->sum + (float)score);
    if (!from[size].size || sum > from[size].sum) from[size] = (arrival){sum, size, id};
}

static void put_path(const recipe *r, const char *text, const arrival *best, size_t size,
                     id_list *ids) {
    id_list ends = {0};
    for (size_t at = size; at; at -= best[at].size) put_id(&ends, at);
    for (size_t i = ends.size; i--;) {
        arrival edge = best[ends.data[i]];
        if (edge.id < 0 && r->byte_fallback)
            for (size_t k = edge.size; k; k--) put_id(ids, 3u + (uint8_t)text[ends.data[i] - k]);
        else if (edge.id > 0 || r->byte_fallback)
            put_id(ids, (size_t)edge.id);
        else if (!ids->size || ids->data[ids->size - 1])
            put_id(ids, 0);
    }
    free(ends.data);
}

/* Searches the whole text at once. */
static void search_pieces(const recipe *r, bytes text, id_list *ids) {
    double lowest = FLT_MAX, score;
    for (const token *t = r->tokens; t < r->tokens + r->count; t++)
        if (r->double_scores || t->kind == BPE_NORMAL) lowest = MIN(lowest, t->score);
    arrival *best = calloc(text.size + 1, sizeof *best);
    CHECK(best);
    for (size_t at = 0, width; at < text.size; at += width) {
        size_t reach = MIN(text.size - at, MOST_TOKEN_SIZE);
        double sum = best[at].sum;
        if (!r->double_scores && (sum > 100000 || sum < -100000)) {
            for (size_t i = 1; i <= reach; i++) best[at + i].sum = (float)(best[at + i].sum - sum);
            best[at].sum = 0;
        }
        width = slow_char_size(text.data + at, text.size - at);
        for (size_t size = width; size <= reach; size++) {
            int id = edge_of(r, text.data + at, size, &score);
            if (id >= 0) arrive(r, best + at, size, id, score);
            if (id < 0 && size == width) arrive(r, best + at, size, -1, lowest - 10);
        }
    }
    put_path(r, text.data, best, text.size, ids);
    free(best);
}

id_list slow_encode(const specimen *s, const char *given, size_t size) {
    const recipe *r = s->recipe;
    id_list ids = {0};
    bytes text = {0};
    bool spaced = starts_with(given, size, " ") || (r->escape && starts_with(given, size, BLOCK));
    if (size && (r->prefix == PREFIX_EVERY || (r->prefix && !spaced))) put_text(&text, " ");
    put(&text, given, size);
    if (r->byte_mode) {
        id_list ends = slow_word_ends(r->scanner, text.data, text.size);
        for (size_t i = 0, start = 0; i < ends.size; start = ends.data[i++])
            encode_word(r, text.data + start, ends.data[i] - start, &ids);
        free(ends.data);
    } else {
        bytes normal = normalize(s, text);
        (r->unigram ? search_pieces : encode_pieces)(r, normal, &ids);
        free(normal.data);
    }
    free(text.data);
    return ids;
}
