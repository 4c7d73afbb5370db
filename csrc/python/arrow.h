/* Reads columns of strings through Arrow's C data interface, which is a stable ABI: the three
 * structs below have the layout that its specification fixes. bpecore/_native/readers.py gets them
 * from a producer, which answers for their being valid. */
#ifndef BPE_ARROW_H
#define BPE_ARROW_H

#include <stddef.h>
#include <stdint.h>

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

enum bpe_arrow_layout {
    BPE_ARROW_OFFSETS_32, /* string and binary */
    BPE_ARROW_OFFSETS_64, /* their large forms */
    BPE_ARROW_VIEWS,      /* their view forms */
    BPE_ARROW_NULLS       /* the null type, which an empty column often has */
};

typedef struct {
    const struct ArrowArray *array;
    size_t index_size; /* bytes in an index into the array's dictionary, or 0 if it has none */
    enum bpe_arrow_layout layout; /* of the strings, be they the array's or the dictionary's */
} bpe_arrow_column;

/* Takes rows from `first` on, and writes where each would end if they were laid end to end. Stops
 * at a null, after `room` rows, or before a row that would end past `size`, unless that is the
 * first. Returns the number of rows. */
size_t bpe_arrow_measure(const bpe_arrow_column *column, size_t first, uint64_t size,
                         uint64_t *ends, size_t room);

/* Where row `first` starts if the column's rows already lie end to end, or else NULL. */
const char *bpe_arrow_in_place(const bpe_arrow_column *column, size_t first);

/* Copies rows that bpe_arrow_measure() took to `out`, end to end. */
void bpe_arrow_gather(const bpe_arrow_column *column, size_t first, size_t count, char *out);

#endif
