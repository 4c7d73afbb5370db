/* Takes one field from each line of JSON Lines.
 *
 * The scanner may decline any line, and Python's `json` then reads it. So it has no error messages,
 * and leaves out what is rare: lone surrogates, deep nesting, a key that occurs twice. It is exact
 * as long as it takes no line that `json` refuses or reads otherwise.
 *
 * Only lines that end in a line feed are scanned. No token may hold one, so it stops every loop,
 * and only reads of several bytes at once need a check of the bounds.
 *
 * Each parsing function takes the place of a token's first byte, and returns the place after its
 * last, or NULL to decline the line. */
#include "../../core/base/simd.h"
#include "escapes.h"
#include "corpus.h"

enum { MAX_DEPTH = 64, BLOCK = 64 };
_Static_assert((int)BPE_JSON_SLACK >= (int)BLOCK, "a string is copied a whole block at a time");

typedef struct {
    const uint8_t *end;
    uint8_t *out; /* every string is written here, and only the field's moves it on */
    bool simd;
} parser;

/* A path is what is left of the field's. An empty one asks for the value at hand. */
static const bpe_slice NOT_WANTED = {NULL, 0};

/* ---- Strings ---- */

/* Copies a block at a time, and keeps the bytes before the first that needs a closer look. */
BPE_INLINE const uint8_t *copy_string(bool simd, const parser *p, const uint8_t *at, size_t *size) {
    const uint8_t *end = p->end;
    uint8_t *out = p->out;
    for (at++;;) {
        uint8_t spare[BLOCK];
        const uint8_t *block = bpe_block(at, (size_t)(end - at), spare);
        uint64_t stops = bpe_in_range(simd, block, '"', '"') |
                         bpe_in_range(simd, block, '\\', '\\') |
                         bpe_in_range(simd, block, 0, ' ' - 1);
        memcpy(out, block, BLOCK);
        if (!stops) {
            at += BLOCK;
            out += BLOCK;
            continue;
        }
        size_t plain = bpe_lowest(simd, stops);
        at += plain;
        out += plain;
        if (*at == '"') break;
        if (*at != '\\') return NULL;
        while (*at == '\\') {
            at = bpe_json_unescape(at, end, &out);
            if (!at) return NULL;
        }
    }
    *size = (size_t)(out - p->out);
    return at + 1;
}

BPE_SIMD const uint8_t *copy_string_simd(const parser *p, const uint8_t *at, size_t *size) {
    return copy_string(true, p, at, size);
}

/* Writes the string's text at `p->out`, and its size to `size`. */
static const uint8_t *string(const parser *p, const uint8_t *at, size_t *size) {
    if (*at != '"') return NULL;
    return p->simd ? copy_string_simd(p, at, size) : copy_string(false, p, at, size);
}

/* ---- Numbers and names ---- */

static const uint8_t *skip_spaces(const uint8_t *at) {
    while (*at == ' ' || *at == '\t' || *at == '\r') at++;
    return at;
}

static bool is_digit(uint8_t byte) { return byte >= '0' && byte <= '9'; }

static const uint8_t *digits(const uint8_t *at) {
    if (!is_digit(*at)) return NULL;
    while (is_digit(*at)) at++;
    return at;
}

static const uint8_t *number(const uint8_t *at) {
    if (*at == '-') at++;
    at = *at == '0' ? at + 1 : digits(at);
    if (at && *at == '.') at = digits(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = digits(at[1] == '+' || at[1] == '-' ? at + 2 : at + 1);
    return at;
}

static const uint8_t *literal(const uint8_t *at, const char *name) {
    for (; *name; name++, at++) {
        if (*at != (uint8_t)*name) return NULL;
    }
    return at;
}

/* ---- Objects and arrays ---- */

static const uint8_t *value(parser *p, const uint8_t *at, bpe_slice path, int depth);

/* What is left of `path` after `key`, which may hold dots. */
static bpe_slice follow(bpe_slice path, const uint8_t *key, size_t size) {
    size_t step = size + 1;
    if (path.size < step || (path.size > step && path.data[step] != '.')) return NOT_WANTED;
    if (memcmp(path.data + 1, key, size)) return NOT_WANTED;
    return (bpe_slice){path.data + step, path.size - step};
}

static const uint8_t *object(parser *p, const uint8_t *at, bpe_slice path, int depth) {
    size_t matches = 0;
    at = skip_spaces(at + 1);
    for (bool more = *at != '}'; more;) {
        size_t key_size;
        at = string(p, at, &key_size);
        if (!at) return NULL;
        bpe_slice rest = follow(path, p->out, key_size);
        if (rest.data) matches++;
        at = skip_spaces(at);
        if (*at != ':') return NULL;
        at = value(p, at + 1, rest, depth + 1);
        if (!at) return NULL;
        more = *at == ',';
        if (more) at = skip_spaces(at + 1);
    }
    if (*at != '}' || (path.data && matches != 1)) return NULL;
    return at + 1;
}

/* The step `*` takes every item, and puts a line feed between their texts. */
static const uint8_t *array(parser *p, const uint8_t *at, bpe_slice path, int depth) {
    bpe_slice rest = follow(path, (const uint8_t *)"*", 1);
    if (path.data && !rest.data) return NULL;
    at = skip_spaces(at + 1);
    for (bool more = *at != ']'; more;) {
        at = value(p, at, rest, depth + 1);
        if (!at) return NULL;
        more = *at == ',';
        if (more) at++;
        if (more && path.data) *p->out++ = '\n';
    }
    return *at == ']' ? at + 1 : NULL;
}

static const uint8_t *bare_value(parser *p, const uint8_t *at, bpe_slice path, int depth) {
    if (*at == '{') return object(p, at, path, depth);
    if (*at == '[') return array(p, at, path, depth);
    if (*at == '"' && !path.size) {
        size_t size;
        at = string(p, at, &size);
        if (at && path.data) p->out += size;
        return at;
    }
    if (path.data) return NULL;
    if (*at == 't') return literal(at, "true");
    if (*at == 'f') return literal(at, "false");
    if (*at == 'n') return literal(at, "null");
    if (*at == 'N') return literal(at, "NaN"); /* not JSON, but Python writes and reads it */
    return number(at);
}

/* A value with the spaces on both sides of it. */
static const uint8_t *value(parser *p, const uint8_t *at, bpe_slice path, int depth) {
    if (depth > MAX_DEPTH) return NULL;
    at = bare_value(p, skip_spaces(at), path, depth);
    return at ? skip_spaces(at) : NULL;
}

/* ---- Lines ---- */

/* Moves `checked` to the end of the last whole line before any byte that is not UTF-8. */
static void check_lines(bpe_json_scan *scan) {
    const uint8_t *start = (const uint8_t *)scan->text + scan->read;
    size_t size = bpe_valid_prefix(scan->simd, start, scan->size - scan->read);
    while (size && start[size - 1] != '\n') size--;
    scan->checked = scan->read + size;
}

void bpe_json_take_lines(bpe_json_scan *scan) {
    if (scan->checked <= scan->read) check_lines(scan);
    const uint8_t *text = (const uint8_t *)scan->text;
    uint8_t *out = (uint8_t *)scan->out;
    bpe_slice path = {(const uint8_t *)scan->path, scan->path_size};
    parser p = {text + scan->checked, out + scan->written, scan->simd};
    while (scan->read < scan->checked) {
        const uint8_t *at = skip_spaces(text + scan->read);
        if (*at != '\n') {
            at = *at == '{' ? value(&p, at, path, 0) : NULL;
            if (!at || *at != '\n') return;
            scan->written = (size_t)(p.out - out);
            scan->ends[scan->documents++] = scan->written;
        }
        scan->read = (size_t)(at + 1 - text);
        scan->lines++;
    }
}
