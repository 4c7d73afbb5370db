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

/* Returns the size of the unit that starts the text, and what the unit becomes. */
static bpe_rule read_unit(normalizer *n, const uint8_t *text, size_t size, unsigned flags) {
    if (flags & BPE_VERBATIM) return (bpe_rule){.size = 1, .value = {text, 1}};
    const bpe_entry *piece =
        flags & BPE_UNSHIELDED ? NULL : bpe_match(&n->model->shielded, text, size, NULL);
    if (piece) return (bpe_rule){.size = piece->text.size, .value = piece->text};
    bpe_rule rule = bpe_charsmap_match(&n->model->rules, text, size);
    if (rule.walked > BPE_MAX_RULE_SIZE) n->error = BPE_ERROR_LIMIT;
    if (rule.size) return rule;
    uint32_t c;
    rule.size = bpe_read_char(text, size, &c);
    rule.value = c == BPE_INVALID ? BPE_LITERAL(BPE_REPLACEMENT) : (bpe_slice){text, rule.size};
    return rule;
}

static void emit_unit(normalizer *n, bpe_slice unit, size_t origin) {
    size_t from = 0;
    while (n->after_space && from < unit.size && unit.data[from] == ' ') from++;
    if (from == unit.size) return;
    for (size_t i = from; n->model->escape && i < unit.size; i++) {
        if (!bpe_is_block(unit.data + i, unit.size - i)) continue;
        emit(n, unit.data + from, i - from, origin);
        emit(n, " ", 1, origin);
        from = i + sizeof BPE_BLOCK - 1;
    }
    emit(n, unit.data + from, unit.size - from, origin);
    n->after_space = n->model->trim && unit.data[unit.size - 1] == ' ';
}

/* The next two copy units that are sure to stay as they are, and return where the next one starts.
 * The output has room for the rest of the text. */

/* For a model that has rules or trims: characters that no rule touches, less the spaces that are
 * extra. Each is written, and only those that stay are counted, which takes no branch. */
static size_t copy_plain_chars(normalizer *n, bpe_slice text, size_t at) {
    const bpe_model *m = n->model;
    uint8_t *out = n->out->data + n->out->size;
    bool trim = m->trim, after_space = n->after_space;
    for (size_t size; at + BPE_MAX_CHAR_SIZE <= text.size; at += size) {
        const uint8_t *p = text.data + at;
        size = 1;
        if ((p[0] | p[1]) >= 0x80 || !m->plain[p[0]]) {
            size = bpe_charsmap_keeps(&m->rules, p, text.size - at);
            bool may_be_piece = m->shielded.first[p[0]] != m->shielded.first[p[0] + 1];
            if (!size || may_be_piece || bpe_is_block(p, size)) break;
        }
        bool space = p[0] == ' ';
        memcpy(out, p, BPE_MAX_CHAR_SIZE);
        out += size - (space & after_space);
        after_space = space & trim;
    }
    n->after_space = after_space;
    n->out->size = (size_t)(out - n->out->data);
    return at;
}

/* For any other model: all up to the next U+2581, or to `valid_end`, where the UTF-8 stops. */
static size_t copy_valid_text(normalizer *n, bpe_slice text, size_t at, size_t valid_end) {
    size_t end = at;
    while (end < valid_end && !bpe_is_block(text.data + end, valid_end - end)) {
        const uint8_t *lead = memchr(text.data + end + 1, BPE_BLOCK[0], valid_end - end - 1);
        end = lead ? (size_t)(lead - text.data) : valid_end;
    }
    memcpy(n->out->data + n->out->size, text.data + at, end - at);
    n->out->size += end - at;
    return end;
}

/* copy_plain_chars(), with the origins of what it copies. */
static size_t copy_with_origins(normalizer *n, bpe_slice text, size_t at) {
    bool after_space = n->after_space;
    size_t end = copy_plain_chars(n, text, at);
    if (!bpe_reserve(n->origins, end - at, sizeof at)) {
        n->error = BPE_ERROR_MEMORY;
        return end;
    }
    size_t *origins = BPE_ITEMS(size_t, *n->origins), count = BPE_COUNT(size_t, *n->origins);
    bool trim = n->model->trim;
    for (size_t char_start = at; at < end; at++) {
        bool space = text.data[at] == ' ';
        char_start = bpe_is_continuation(text.data[at]) ? char_start : at;
        origins[count] = char_start;
        count += !(space & after_space);
        after_space = space & trim;
    }
    n->origins->size = count * sizeof at;
    return end;
}

/* Returns where the first unit starts that is not a space. */
static size_t skip_leading_spaces(normalizer *n, bpe_slice text, unsigned flags) {
    size_t at = 0;
    while (at < text.size) {
        bpe_rule unit = read_unit(n, text.data + at, text.size - at, flags);
        if (unit.value.size != 1 || unit.value.data[0] != ' ') break;
        at += unit.size;
    }
    return at;
}

static void emit_units(normalizer *n, bpe_slice text, size_t at, unsigned flags) {
    const bpe_model *m = n->model;
    size_t valid_end = flags & BPE_CHECKED ? text.size : 0;
    while (at < text.size && !n->error) {
        if (!(flags & BPE_VERBATIM)) { /* most bytes can be copied in bulk */
            if (!bpe_reserve(n->out, text.size - at, 1)) {
                n->error = BPE_ERROR_MEMORY;
            } else if (n->origins) {
                at = copy_with_origins(n, text, at);
            } else if (m->rules.cells || m->trim) {
                at = copy_plain_chars(n, text, at);
            } else {
                if (valid_end <= at)
                    valid_end = at + bpe_valid_prefix(m->simd, text.data + at, text.size - at);
                at = copy_valid_text(n, text, at, valid_end);
            }
            if (at == text.size) break;
        }
        bpe_rule unit = read_unit(n, text.data + at, text.size - at, flags);
        emit_unit(n, unit.value, at);
        at += unit.size;
    }
}

/* Returns the offset at which the text then ends. */
static size_t drop_trailing_spaces(normalizer *n, size_t end) {
    while (n->out->size && n->out->data[n->out->size - 1] == ' ') {
        n->out->size--;
        if (!n->origins) continue;
        end = BPE_ITEMS(size_t, *n->origins)[n->out->size];
        n->origins->size -= sizeof end;
    }
    return end;
}

int bpe_normalize(const bpe_model *m, bpe_slice text, unsigned flags, bpe_buffer *out,
                  bpe_buffer *origins) {
    normalizer n = {m, out, origins, m->trim && flags & BPE_FIRST, BPE_OK};
    out->size = 0;
    if (origins) origins->size = 0;
    size_t start = n.after_space ? skip_leading_spaces(&n, text, flags) : 0;
    bool has_text = start < text.size;
    bool has_dummy_prefix = flags & BPE_FIRST && m->dummy && !m->suffix;
    if (has_text && (flags & BPE_ADD_SPACE || has_dummy_prefix)) emit(&n, " ", 1, start);
    if (flags & BPE_VERBATIM && !origins)
        emit(&n, text.data, text.size, 0);
    else
        emit_units(&n, text, start, flags);
    if (n.error) return n.error;

    size_t end = flags & BPE_LAST && m->trim ? drop_trailing_spaces(&n, text.size) : text.size;
    if (has_text && flags & BPE_LAST && m->dummy && m->suffix) emit(&n, " ", 1, end);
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
