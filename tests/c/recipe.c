/* Writes .model files, as bpecore/model/model.py does. */
#include "support.h"

uint32_t add_token(recipe *r, const char *text, size_t size, int kind) {
    CHECK(r->count < MOST_TOKENS && size <= MOST_TOKEN_SIZE);
    token *t = &r->tokens[r->count];
    *t = (token){.size = size, .kind = kind, .score = -(float)r->count};
    memcpy(t->text, text, size);
    t->earlier = r->latest[(uint8_t)t->text[0]];
    r->latest[(uint8_t)t->text[0]] = (int)++r->count;
    return (uint32_t)r->count - 1;
}

void add_tokens(recipe *r, const char *list) {
    for (size_t size; *list; list += size + (list[size] == '|'))
        add_token(r, list, size = strcspn(list, "|"), BPE_NORMAL);
}

int find_token(const recipe *r, const char *text, size_t size, int kind) {
    for (int id = r->latest[(uint8_t)*text] - 1; id >= 0; id = r->tokens[id].earlier - 1) {
        const token *t = &r->tokens[id];
        if (t->size == size && (!kind || t->kind == kind) && !memcmp(t->text, text, size))
            return id;
    }
    return -1;
}

recipe *byte_recipe(const char *scanner) {
    recipe *r = calloc(1, sizeof *r);
    CHECK(r);
    r->byte_mode = true, r->scanner = scanner;
    for (int byte = 0; byte < 256; byte++) add_token(r, &(char){(char)byte}, 1, BPE_NORMAL);
    add_token(r, "<s>", 3, BPE_SPECIAL);
    add_token(r, "</s>", 4, BPE_SPECIAL);
    return r;
}

recipe *codepoint_recipe(bool byte_fallback) {
    recipe *r = calloc(1, sizeof *r);
    CHECK(r);
    r->dummy = r->escape = true, r->byte_fallback = byte_fallback;
    add_token(r, "<unk>", 5, BPE_UNKNOWN);
    add_token(r, "<s>", 3, BPE_SPECIAL);
    add_token(r, "</s>", 4, BPE_SPECIAL);
    for (unsigned byte = 0; byte_fallback && byte < 256; byte++) {
        char name[8];
        snprintf(name, sizeof name, "<0x%02X>", byte);
        add_token(r, name, 6, BPE_BYTE);
    }
    return r;
}

static void put_varint(bytes *to, uint64_t number) {
    for (; number > 127; number >>= 7) put_byte(to, (size_t)(number & 127) | 128);
    put_byte(to, (size_t)number);
}

void put_number(bytes *to, unsigned field, uint64_t number) {
    put_varint(to, field << 3);
    put_varint(to, number);
}

void put_field(bytes *to, unsigned field, const void *data, size_t size) {
    put_varint(to, field << 3 | 2);
    put_varint(to, size);
    put(to, data, size);
}

void put_message(bytes *to, unsigned field, bytes message) {
    put_field(to, field, message.data, message.size);
    free(message.data);
}

void put_piece(bytes *to, const char *text, size_t size, int kind, float score) {
    bytes piece = {0};
    uint32_t bits;
    memcpy(&bits, &score, sizeof bits);
    put_field(&piece, 1, text, size);
    put_byte(&piece, 2 << 3 | 5);
    put_u32(&piece, bits);
    if (kind != BPE_NORMAL) put_number(&piece, 3, (uint64_t)kind);
    put_message(to, 1, piece);
}

static bytes write_normalizer(const rule *rules, bool dummy, bool trim, bool escape) {
    bytes spec = {0};
    if (rules) put_message(&spec, 2, write_charsmap(rules));
    put_number(&spec, 3, dummy);
    put_number(&spec, 4, trim);
    put_number(&spec, 5, escape);
    return spec;
}

static void put_byte_tokens(bytes *file, const recipe *r) {
    bytes sizes = {0}, text = {0}, kinds = {0};
    for (const token *t = r->tokens; t < r->tokens + r->count; t++) {
        put_u32(&sizes, t->size);
        put(&text, t->text, t->size);
        put_byte(&kinds, (size_t)t->kind);
    }
    put_message(file, 202, sizes);
    put_message(file, 203, text);
    put_message(file, 204, kinds);
    put_field(file, 209, r->scanner, strlen(r->scanner));
    put_number(file, 214, 256);
    put_number(file, 215, 257);
}

static void put_double_scores(bytes *file, const recipe *r) {
    bytes scores = {0};
    for (const token *t = r->tokens; t < r->tokens + r->count; t++) {
        uint64_t bits;
        memcpy(&bits, &(double){t->score}, sizeof bits);
        put_u32(&scores, (uint32_t)bits), put_u32(&scores, (uint32_t)(bits >> 32));
    }
    put_message(file, 228, scores);
}

bytes write_model(const recipe *r) {
    bytes file = {0}, merges = {0}, added = {0}, trainer = {0};
    for (size_t i = 0; r->merge_list && i < r->merge_count; i++)
        put_u32(&merges, r->merges[i][0]), put_u32(&merges, r->merges[i][1]);
    for (size_t id = 0; id < r->count; id++)
        if (r->tokens[id].added) put_u32(&added, id), put_u32(&added, r->tokens[id].added - LISTED);
    put_number(&file, 200, 1);
    put_number(&file, 201, r->byte_mode);
    put_number(&file, 205, r->merge_list);
    put_message(&file, 206, merges);
    put_number(&file, 207, r->whole_words);
    put_number(&file, 211, r->prefix);
    put_number(&file, 212, r->strip);
    put_message(&file, 213, added);
    if (r->byte_mode) put_byte_tokens(&file, r);
    for (const token *t = r->tokens; !r->byte_mode && t < r->tokens + r->count; t++)
        put_piece(&file, t->text, t->size, t->kind, t->score);
    if (r->double_scores) put_double_scores(&file, r);
    put_number(&trainer, 3, r->unigram ? 1 : 2);
    put_number(&trainer, 24, r->suffix);
    put_number(&trainer, 35, r->byte_fallback);
    put_message(&file, 2, trainer);
    if (r->rules_back) put_message(&file, 5, write_normalizer(r->rules_back, false, false, false));
    put_message(&file, 3, write_normalizer(r->rules, r->dummy, r->trim, r->escape));
    return file;
}

bytes save_model(const recipe *r) {
    bytes file = write_model(r), list = {0};
    if (!r->byte_mode || r->merge_list) return file;
    uint32_t parts[2 * MOST_TOKENS];
    bpe_model *model = open_model(write_model(r));
    CHECK(bpe_last_merges(model, parts) == BPE_OK);
    bpe_model_free(model);
    for (size_t i = 0; i < 2 * r->count; i++) put_u32(&list, parts[i]);
    return put_message(&file, 216, list), file;
}

bpe_model *build(recipe *r) {
    bpe_model *model = open_model(write_model(r));
    free(r);
    return model;
}

/* A double-array trie: a node's child for a byte is in cell `base ^ byte`, its value in `base`. */
#define IS_VALUE 0x80000000u
typedef struct {
    const rule *rules;
    uint32_t cells[1024], count;
    bool taken[1024], is_base[1024];
    bytes pool;
} trie;

/* Places the node for the first `depth` bytes of `key`, and returns its base. */
static uint32_t place_node(trie *t, const char *key, size_t depth, bool *key_ends) {
    const rule *below[256] = {0};
    for (const rule *r = t->rules; r->key; r++)
        if (!strncmp(r->key, key, depth)) below[(uint8_t)r->key[depth]] = r;
    uint32_t base = 0;
    for (bool fits = false; !fits;) {
        CHECK(++base < LENGTH(t->cells));
        fits = !t->is_base[base];
        for (uint32_t byte = 0; byte < 256 && fits; byte++)
            fits = !below[byte] || !t->taken[base ^ byte];
    }
    t->is_base[base] = true;
    if (base >= t->count) t->count = (base | 255) + 1;
    for (uint32_t byte = 0; byte < 256; byte++) t->taken[base ^ byte] |= below[byte] != NULL;
    if ((*key_ends = below[0])) {
        t->cells[base] = IS_VALUE | (uint32_t)t->pool.size;
        put(&t->pool, below[0]->value, strlen(below[0]->value) + 1);
    }
    for (uint32_t byte = 1; byte < 256; byte++) {
        bool ends;
        if (!below[byte]) continue;
        uint32_t child = place_node(t, below[byte]->key, depth + 1, &ends);
        t->cells[base ^ byte] = (base ^ byte ^ child) << 10 | (ends ? 256u : 0) | byte;
    }
    return base;
}

bytes write_charsmap(const rule *rules) {
    trie t = {.rules = rules, .taken = {true}};
    bytes blob = {0};
    bool ends;
    for (size_t i = 0; i < LENGTH(t.cells); i++) t.cells[i] = IS_VALUE;
    t.cells[0] = place_node(&t, "", 0, &ends) << 10;
    put_u32(&blob, 4 * t.count);
    for (size_t i = 0; i < t.count; i++) put_u32(&blob, t.cells[i]);
    put(&blob, t.pool.data, t.pool.size);
    free(t.pool.data);
    return blob;
}
