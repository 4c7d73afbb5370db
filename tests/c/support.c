/* Buffers, chance, and calls that must succeed. */
#include "support.h"

void fail(const char *file, int line, const char *condition) {
    fflush(stdout);
    fprintf(stderr, "\n%s:%d: failed: %s\n", file, line, condition);
    abort();
}

static void *with_room(void *data, size_t *capacity, size_t needed, size_t item_size) {
    if (needed < *capacity) return data;
    *capacity = needed + needed / 2 + 16;
    CHECK(data = realloc(data, *capacity * item_size));
    return data;
}

void put(bytes *to, const void *data, size_t size) {
    to->data = with_room(to->data, &to->capacity, to->size + size, 1);
    if (size) memcpy(to->data + to->size, data, size);
    to->data[to->size += size] = 0;
}

void put_text(bytes *to, const char *text) { put(to, text, strlen(text)); }

void put_byte(bytes *to, size_t byte) { put(to, &(uint8_t){(uint8_t)byte}, 1); }

void put_u32(bytes *to, size_t n) {
    put(to, (uint8_t[]){(uint8_t)n, (uint8_t)(n >> 8), (uint8_t)(n >> 16), (uint8_t)(n >> 24)}, 4);
}

void put_copies(bytes *to, const char *text, size_t count) {
    for (size_t size = strlen(text); count--;) put(to, text, size);
}

void put_id(id_list *to, size_t id) {
    to->data = with_room(to->data, &to->capacity, to->size + 1, sizeof *to->data);
    to->data[to->size++] = (uint32_t)id;
}

bool same_bytes(bytes a, const void *data, size_t size) {
    return a.size == size && (!size || !memcmp(a.data, data, size));
}

bool same_ids(id_list a, id_list b) {
    return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size * sizeof *a.data));
}

bool starts_with(const char *text, size_t size, const char *prefix) {
    return size >= strlen(prefix) && !memcmp(text, prefix, strlen(prefix));
}

void *exactly(size_t size, const void *content) {
    if (!size) return NULL;
    void *copy = malloc(size);
    CHECK(copy);
    return content ? memcpy(copy, content, size) : copy;
}

size_t pick(uint64_t *seed, size_t limit) {
    uint64_t x = *seed += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
    return (size_t)((x >> 32) % limit);
}

bpe_model *open_model(bytes file) {
    bpe_error error;
    bpe_model *model = bpe_model_load(file.data, file.size, &error);
    if (!model) fail(__FILE__, __LINE__, error.message);
    free(file.data);
    return model;
}

void encode_onto(id_list *to, bpe_encoder *encoder, const char *text, size_t size,
                 const bpe_options *options) {
    for (size_t room = size + 16;;) {
        to->data = with_room(to->data, &to->capacity, to->size + room, sizeof *to->data);
        ptrdiff_t count = bpe_encode(encoder, text, size, options, to->data + to->size, room);
        if (count < 0) fail(__FILE__, __LINE__, bpe_strerror(count));
        if ((size_t)count <= room) {
            to->size += (size_t)count;
            return;
        }
        room = (size_t)count;
    }
}

id_list encode(const bpe_model *model, const char *text, size_t size, uint32_t flags) {
    id_list ids = {0};
    bpe_encoder *encoder = bpe_encoder_new(model, 1 << 14);
    CHECK(encoder);
    encode_onto(&ids, encoder, text, size, &(bpe_options){.flags = flags});
    bpe_encoder_free(encoder);
    return ids;
}

bytes decode(const bpe_model *model, id_list ids, uint32_t flags) {
    ptrdiff_t size = bpe_decode(model, ids.data, ids.size, flags, NULL, 0);
    if (size < 0) fail(__FILE__, __LINE__, bpe_strerror(size));
    bytes text = {exactly((size_t)size, NULL), (size_t)size, (size_t)size};
    CHECK(bpe_decode(model, ids.data, ids.size, flags, text.data, text.size) == size);
    return text;
}
