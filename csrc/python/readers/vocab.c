/* Reads a vocabulary and its merges as Hugging Face writes them.
 *
 * It may decline any file, and Python's `json` then reads that. So it has no error messages, and
 * leaves out what is rare: ids that do not count up from 0, an empty or a very long token, a token
 * or a merge that occurs twice. It is exact as long as it takes nothing that the reader in Python
 * refuses or reads otherwise. */
#include "vocab.h"
#include "escapes.h"

enum { MAX_TOKEN_SIZE = 4096, NO_MERGE = 0 };

typedef struct {
    const uint8_t *at, *end;
    bpe_json_vocab *vocab;
    bpe_buffer starts; /* uint32_t: where each name starts, and where one more would */
    uint32_t *slots;   /* a hash table of ids */
    size_t slot_count;
    uint64_t seed;
    /* The merges that make one token are a list, which starts at its `first_merges`. */
    bpe_buffer next_merges; /* uint32_t, by a merge's number less 1 */
} reader;

/* ---- JSON ---- */

/* Skips whitespace, and then `mark` if that comes next. */
static bool take(reader *r, uint8_t mark) {
    const uint8_t *at = r->at;
    while (at < r->end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')) at++;
    bool found = at < r->end && *at == mark;
    r->at = at + found;
    return found;
}

/* Writes a string's text, which is no longer than its spelling and at most a character over
 * MAX_TOKEN_SIZE. Returns its size, or 0 to decline. */
static size_t take_string(reader *r, uint8_t *text) {
    if (!take(r, '"')) return 0;
    const uint8_t *at = r->at;
    uint8_t *out = text;
    while (at && r->end - at >= 2 && *at != '"') {
        if (*at < ' ' || out - text >= MAX_TOKEN_SIZE) return 0;
        if (*at == '\\') {
            at = bpe_json_unescape(at, r->end, &out);
        } else {
            *out++ = *at++;
        }
    }
    if (!at || at == r->end || *at != '"') return 0;
    r->at = at + 1;
    return (size_t)(out - text);
}

/* Whether the next number is `id`. A fraction or an exponent is left for the caller to decline. */
static bool take_id(reader *r, size_t id) {
    if (take(r, '0')) return id == 0;
    size_t value = 0;
    while (r->at < r->end && *r->at >= '0' && *r->at <= '9' && value <= id)
        value = value * 10 + (size_t)(*r->at++ - '0');
    return id && value == id;
}

/* ---- Tokens ---- */

static bpe_slice name_of(const reader *r, uint32_t id) {
    const uint32_t *start = BPE_ITEMS(uint32_t, r->starts) + id;
    return (bpe_slice){(const uint8_t *)r->vocab->names + start[0], start[1] - start[0] - 1};
}

/* The slot that holds this token's id, or else the free one, BPE_INVALID, that would. */
static uint32_t *slot_of(const reader *r, const uint8_t *text, size_t size) {
    size_t place = bpe_scale(bpe_hash(r->seed, text, size), r->slot_count);
    while (r->slots[place] != BPE_INVALID) {
        bpe_slice name = name_of(r, r->slots[place]);
        if (name.size == size && !memcmp(name.data, text, size)) break;
        if (++place == r->slot_count) place = 0;
    }
    return &r->slots[place];
}

static bool mark_start(reader *r) {
    uint32_t start = (uint32_t)r->vocab->names_size;
    return bpe_append(&r->starts, &start, sizeof start);
}

static bool take_tokens(reader *r) {
    bpe_json_vocab *vocab = r->vocab;
    if (!take(r, '{')) return false;
    do {
        uint8_t *name = (uint8_t *)vocab->names + vocab->names_size;
        size_t size = take_string(r, name);
        if (!size || bpe_valid_prefix(false, name, size) != size) return false;
        if (!take(r, ':') || !take_id(r, vocab->token_count) || !mark_start(r)) return false;
        name[size] = BPE_JSON_NAME_END;
        vocab->names_size += size + 1;
        vocab->first_merges[vocab->token_count++] = NO_MERGE;
    } while (take(r, ','));
    return take(r, '}') && mark_start(r);
}

static bool index_tokens(reader *r) {
    r->slot_count = 3 * r->vocab->token_count;
    r->slots = malloc(r->slot_count * sizeof *r->slots);
    if (!r->slots) return false;
    for (size_t i = 0; i < r->slot_count; i++) r->slots[i] = BPE_INVALID;
    r->seed = bpe_seed(r->slots);
    for (uint32_t id = 0; id < r->vocab->token_count; id++) {
        bpe_slice name = name_of(r, id);
        uint32_t *slot = slot_of(r, name.data, name.size);
        if (*slot != BPE_INVALID) return false;
        *slot = id;
    }
    return true;
}

/* ---- Merges ---- */

/* The two tokens of a merge, end to end. */
typedef struct {
    uint8_t text[2 * (MAX_TOKEN_SIZE + BPE_MAX_CHAR_SIZE)];
    size_t left_size, right_size;
} merge;

/* ["a", "b"] */
static bool take_listed(reader *r, merge *m) {
    if (!take(r, '[')) return false;
    m->left_size = take_string(r, m->text);
    if (!m->left_size || !take(r, ',')) return false;
    m->right_size = take_string(r, m->text + m->left_size);
    return m->right_size && take(r, ']');
}

/* "a b" */
static bool take_spaced(reader *r, merge *m) {
    size_t size = take_string(r, m->text);
    uint8_t *space = memchr(m->text, ' ', size);
    if (!space) return false;
    m->left_size = (size_t)(space - m->text);
    m->right_size = size - m->left_size - 1;
    memmove(space, space + 1, m->right_size);
    return !memchr(space, ' ', m->right_size);
}

static bool add_merge(reader *r, const merge *m) {
    bpe_json_vocab *vocab = r->vocab;
    uint32_t left = *slot_of(r, m->text, m->left_size);
    uint32_t right = *slot_of(r, m->text + m->left_size, m->right_size);
    uint32_t made = *slot_of(r, m->text, m->left_size + m->right_size);
    if (left == BPE_INVALID || right == BPE_INVALID || made == BPE_INVALID) return false;
    uint32_t none = NO_MERGE;
    if (!bpe_append(&r->next_merges, &none, sizeof none)) return false;
    uint32_t *link = &vocab->first_merges[made];
    while (*link != NO_MERGE) {
        size_t earlier = *link - 1;
        if (vocab->pairs[2 * earlier] == left) return false;
        link = BPE_ITEMS(uint32_t, r->next_merges) + earlier;
    }
    vocab->pairs[2 * vocab->merge_count] = left;
    vocab->pairs[2 * vocab->merge_count + 1] = right;
    *link = (uint32_t)++vocab->merge_count;
    return true;
}

static bool take_merges(reader *r) {
    static const char KEY[] = "merges";
    merge m;
    if (!take(r, ',') || take_string(r, m.text) != strlen(KEY)) return false;
    if (memcmp(m.text, KEY, strlen(KEY)) || !take(r, ':') || !take(r, '[')) return false;
    reader ahead = *r;
    bool are_lists = take(&ahead, '[');
    do {
        if (!(are_lists ? take_listed(r, &m) : take_spaced(r, &m))) return false;
        if (!add_merge(r, &m)) return false;
    } while (take(r, ','));
    return take(r, ']');
}

int bpe_json_read_vocab(bpe_json_vocab *vocab) {
    const uint8_t *text = (const uint8_t *)vocab->text;
    reader r = {.at = text, .end = text + vocab->size, .vocab = vocab};
    vocab->names_size = vocab->token_count = vocab->merge_count = 0;
    bool taken = vocab->size < INT32_MAX && take_tokens(&r) && index_tokens(&r) && take_merges(&r);
    vocab->read = (size_t)(r.at - text);
    bpe_release(&r.starts);
    bpe_release(&r.next_merges);
    free(r.slots);
    return taken;
}
