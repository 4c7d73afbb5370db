#include "arrow.h"

#include "../core/base/base.h"

/* An array's buffers. The second holds offsets, views or indices, and views have many of data. */
enum { VALIDITY, ENTRIES, DATA };

/* A string of a view array. A short one lies in the view itself, right after its size. */
typedef struct {
    int32_t size;
    uint8_t prefix[4];
    int32_t buffer, offset;
} string_view;

enum { LONGEST_INLINE = sizeof(string_view) - sizeof(int32_t) };
_Static_assert(sizeof(string_view) == 16, "Arrow fixes the size of a view");

/* A `slot` is a row's place in an array's buffers, which differs in a sliced array. */
BPE_INLINE bool is_null(const struct ArrowArray *array, size_t slot) {
    const uint8_t *bits = array->buffers[VALIDITY];
    return bits && !(bits[slot / 8] >> slot % 8 & 1);
}

/* Reads an offset or an index, neither of which is ever negative. A buffer need not be aligned. */
BPE_INLINE size_t number_at(const struct ArrowArray *array, size_t size, size_t slot) {
    const uint8_t *entry = (const uint8_t *)array->buffers[ENTRIES] + slot * size;
    union {
        uint16_t two;
        uint32_t four;
        uint64_t eight;
    } number;
    switch (size) {
    case 1: return *entry;
    case 2: memcpy(&number, entry, 2); return number.two;
    case 4: memcpy(&number, entry, 4); return number.four;
    default: memcpy(&number, entry, 8); return (size_t)number.eight;
    }
}

BPE_INLINE bpe_slice viewed_string(const struct ArrowArray *array, size_t slot) {
    const uint8_t *entry = (const uint8_t *)array->buffers[ENTRIES] + slot * sizeof(string_view);
    string_view view;
    memcpy(&view, entry, sizeof view);
    size_t size = (size_t)view.size;
    if (size <= LONGEST_INLINE) return (bpe_slice){entry + offsetof(string_view, prefix), size};
    const uint8_t *data = array->buffers[DATA + view.buffer];
    return (bpe_slice){data + view.offset, size};
}

BPE_INLINE bpe_slice string_between_offsets(const struct ArrowArray *array, size_t offset_size,
                                            size_t slot) {
    const uint8_t *data = array->buffers[DATA]; /* may be NULL if every string is empty */
    size_t start = number_at(array, offset_size, slot);
    size_t end = number_at(array, offset_size, slot + 1);
    return (bpe_slice){data ? data + start : (const uint8_t *)"", end - start};
}

/* A row's string. Its `data` is NULL for a null. */
BPE_INLINE bpe_slice string_of(const bpe_arrow_column *column, size_t row) {
    const bpe_slice null = {NULL, 0};
    const struct ArrowArray *array = column->array;
    size_t slot = (size_t)array->offset + row;
    if (column->layout == BPE_ARROW_NULLS || is_null(array, slot)) return null;
    if (column->index_size) {
        size_t index = number_at(array, column->index_size, slot);
        array = array->dictionary;
        slot = (size_t)array->offset + index;
        if (is_null(array, slot)) return null;
    }
    if (column->layout == BPE_ARROW_VIEWS) return viewed_string(array, slot);
    return string_between_offsets(array, column->layout == BPE_ARROW_OFFSETS_32 ? 4 : 8, slot);
}

size_t bpe_arrow_measure(const bpe_arrow_column *column, size_t first, uint64_t size,
                         uint64_t *ends, size_t room) {
    uint64_t end = 0;
    for (size_t count = 0; count < room; count++) {
        bpe_slice string = string_of(column, first + count);
        end += string.size;
        if (!string.data || (count > 0 && end > size)) return count;
        ends[count] = end;
    }
    return room;
}

const char *bpe_arrow_in_place(const bpe_arrow_column *column, size_t first) {
    if (column->index_size || column->layout == BPE_ARROW_VIEWS) return NULL;
    return (const char *)string_of(column, first).data;
}

void bpe_arrow_gather(const bpe_arrow_column *column, size_t first, size_t count, char *out) {
    for (size_t row = first; row < first + count; row++) {
        bpe_slice string = string_of(column, row);
        if (!string.size) continue;
        memcpy(out, string.data, string.size);
        out += string.size;
    }
}
