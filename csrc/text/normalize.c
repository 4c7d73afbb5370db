/* SentencePiece's normalizer. Text is read in *units*: a user-defined piece, else the longest rule,
 * else one character, else one invalid byte. Where the model escapes spaces, a U+2581 comes out as
 * a space, which is how the model's tokens spell it (see model.h). */
#include "normalize.h"

#include "charsmap.h"
#include "matcher.h"

typedef struct {
    const bpe_model *model;
    bpe_buffer *out, *origins;
    bool after_space; /* a space now would be one too many */
    int error;
} normalizer;

static void emit(normalizer *n, const void *bytes, size_t size, size_t origin) {
    if (!bpe_append(n->out, bytes, size)) n->error = BPE_ERROR_MEMORY;
    for (size_t i = 0; n->origins && i < size; i++)
        if (!bpe_append(n->origins, &origin, sizeof origin)) n->error = BPE_ERROR_MEMORY;
}

/* Returns what the unit at `*at` becomes, and moves past it. */
static bpe_slice read_unit(normalizer *n, bpe_slice text, size_t *at, unsigned flags) {
    const uint8_t *p = text.data + *at;
    size_t size = text.size - *at;
    if (flags & BPE_VERBATIM) return ++*at, (bpe_slice){p, 1};
    const bpe_entry *piece =
        flags & BPE_UNSHIELDED ? NULL : bpe_match(&n->model->shielded, p, size, NULL);
    if (piece) return *at += piece->text.size, piece->text;
    bpe_rule rule = bpe_charsmap_match(&n->model->rules, p, size);
    if (rule.walked > BPE_MAX_RULE_SIZE) n->error = BPE_ERROR_LIMIT;
    if (rule.size) return *at += rule.size, rule.value;
    uint32_t c;
    *at += size = bpe_read_char(p, size, &c);
    return c == BPE_INVALID ? (bpe_slice){(const uint8_t *)BPE_REPLACEMENT, 3}
                            : (bpe_slice){p, size};
}

static void emit_unit(normalizer *n, bpe_slice unit, size_t origin) {
    size_t from = 0;
    while (n->after_space && from < unit.size && unit.data[from] == ' ') from++;
    if (from == unit.size) return;
    for (size_t i = from; n->model->escape && i < unit.size; i++) {
        if (!bpe_is_block(unit.data + i, unit.size - i)) continue;
        emit(n, unit.data + from, i - from, origin);
        emit(n, " ", 1, origin);
        from = i + 3;
    }
    emit(n, unit.data + from, unit.size - from, origin);
    n->after_space = n->model->trim && unit.data[unit.size - 1] == ' ';
}

/* Copies units that are sure to stay as they are, and returns where the next one starts. */
static size_t copy_plain(normalizer *n, bpe_slice text, size_t at, size_t *valid_end) {
    const bpe_model *m = n->model;
    if (!bpe_reserve(n->out, text.size - at, 1)) return n->error = BPE_ERROR_MEMORY, text.size;
    const uint8_t *p = text.data;
    uint8_t *out = n->out->data + n->out->size;
    if (m->rules.cells || m->trim) {
        bool trim = m->trim, after_space = n->after_space;
        for (; at + 1 < text.size && (p[at] | p[at + 1]) < 0x80 && m->plain[p[at]]; at++) {
            bool space = p[at] == ' ';
            *out = p[at];
            out += !(space & after_space);
            after_space = space & trim;
        }
        n->after_space = after_space;
    } else {
        if (*valid_end <= at) *valid_end = at + bpe_valid_prefix(m->simd, p + at, text.size - at);
        const uint8_t *stop = p + at, *end = p + *valid_end;
        while ((stop = memchr(stop, 0xe2, (size_t)(end - stop))) &&
               !bpe_is_block(stop, (size_t)(end - stop)))
            stop++;
        size_t size = (size_t)((stop ? stop : end) - (p + at));
        out = (uint8_t *)memcpy(out, p + at, size) + size;
        at += size;
    }
    n->out->size = (size_t)(out - n->out->data);
    return at;
}

int bpe_normalize(const bpe_model *m, bpe_slice text, unsigned flags, bpe_buffer *out,
                  bpe_buffer *origins) {
    normalizer n = {m, out, origins, m->trim && flags & BPE_FIRST, BPE_OK};
    size_t at = 0, end = text.size, valid_end = flags & BPE_CHECKED ? text.size : 0;
    out->size = 0;
    if (origins) origins->size = 0;
    for (size_t next = 0; n.after_space && at < text.size; at = next) {
        bpe_slice unit = read_unit(&n, text, &next, flags);
        if (unit.size != 1 || unit.data[0] != ' ') break;
    }
    bool any = at < text.size;
    if (any && (flags & BPE_ADD_SPACE || (flags & BPE_FIRST && m->dummy && !m->suffix)))
        emit(&n, " ", 1, at);
    if (flags & BPE_VERBATIM && !origins) emit(&n, text.data, text.size, 0), at = text.size;
    while (at < text.size && !n.error) {
        if (!origins && (at = copy_plain(&n, text, at, &valid_end)) == text.size) break;
        size_t origin = at;
        emit_unit(&n, read_unit(&n, text, &at, flags), origin);
    }
    if (n.error) return n.error;
    while (flags & BPE_LAST && m->trim && out->size && out->data[out->size - 1] == ' ') {
        out->size--;
        if (origins) end = BPE_ITEMS(size_t, *origins)[out->size], origins->size -= sizeof end;
    }
    if (any && flags & BPE_LAST && m->dummy && m->suffix) emit(&n, " ", 1, end);
    if (origins && !bpe_append(origins, &end, sizeof end)) return BPE_ERROR_MEMORY;
    return n.error;
}

ptrdiff_t bpe_normalize_text(const bpe_model *m, const char *text, size_t size, char *out,
                             size_t *origins, size_t capacity) {
    bpe_buffer normal = {0}, places = {0};
    int status = bpe_normalize(m, (bpe_slice){(const uint8_t *)text, size}, BPE_FIRST | BPE_LAST,
                               &normal, origins ? &places : NULL);
    ptrdiff_t result = status ? status : (ptrdiff_t)normal.size;
    if (!status && normal.size <= capacity) {
        if (normal.size) memcpy(out, normal.data, normal.size);
        if (origins) memcpy(origins, places.data, places.size);
    }
    bpe_release(&normal);
    bpe_release(&places);
    return result;
}
