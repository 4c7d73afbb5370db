/* The ints that lists of ids are made of: one table, in order of value, that all models share.
 *
 * They are laid out like CPython's own small ints, and are immortal like them. So filling a list
 * takes no allocation, no look-up and no reference count: a rare id's int has left the processor's
 * cache, and waiting for it was a tenth of a short call. A table is never freed, since any list may
 * still hold its ints. */
#include "glue.h"

enum { INTS_PER_USE = 16 }; /* a program that lists only a few ids never makes a table */

size_t glue_one_digit;
static glue_ints ints;
static void *volatile every_table[64]; /* never read: it tells leak checkers that they are kept */
static size_t room, filled, wanted;

/* Before 3.12 nothing is immortal, but no program can use up a count of this size. */
static void make_immortal(PyObject *object) {
    if (Py_Version < 0x030c0000) Py_SET_REFCNT(object, PY_SSIZE_T_MAX / 2);
}

/* CPython's ints stay in use where it has them, so that `is` goes on working for those. */
static void find_small_ints(void) {
    for (ints.small_count = 0;; ints.small_count++) {
        PyObject *number = PyLong_FromSize_t(ints.small_count);
        if (!ints.small_count) ints.tables[0] = (glue_int *)number;
        if (!number || (glue_int *)number != ints.tables[0] + ints.small_count) {
            Py_XDECREF(number);
            return;
        }
        make_immortal(number);
    }
}

bool glue_ints_setup(bool known) {
    PyObject *sample = PyLong_FromLong(1 << 29);
    if (!sample) return false;
    known = known && ((glue_int *)sample)->digit == 1 << 29;
    glue_one_digit = known ? ((glue_int *)sample)->form : 0;
    Py_DECREF(sample);
    ints.small_count = 0;
    if (known && sizeof(Py_ssize_t) == 8) find_small_ints();
    return !PyErr_Occurred();
}

/* Room at least doubles, so the tables left behind take less than the one in use. */
static bool fill(size_t count) {
    if (count > room) {
        size_t more = (size_t)2 << bpe_highest_bit(count);
        glue_int *table = bpe_aligned(more * sizeof *table);
        if (!table) return false;
        every_table[bpe_highest_bit(more)] = ints.tables[1] = table;
        room = more, filled = 0;
    }
    for (; filled < count; filled++)
        ints.tables[1][filled] = (glue_int){ints.tables[0]->base, glue_one_digit, (uint32_t)filled};
    return true;
}

const glue_ints *glue_ints_below(size_t limit, size_t uses) {
    if (ints.small_count < 2) return NULL;
    if (limit <= filled) return &ints;
    wanted += uses;
    return wanted >= limit / INTS_PER_USE && fill(limit) ? &ints : NULL;
}

size_t glue_ints_values(PyObject *const *items, size_t count, uint32_t *values) {
    size_t small_size = ints.small_count * sizeof(glue_int), size = filled * sizeof(glue_int), i;
    for (i = 0; i < count; i++) {
        BPE_PREFETCH((const void *)((uintptr_t)&items[i] + 2048)); /* an old list is in no cache */
        uintptr_t address = (uintptr_t)items[i];
        bool is_large = address - (uintptr_t)ints.tables[0] >= small_size;
        uintptr_t offset = address - (uintptr_t)ints.tables[is_large];
        if (offset >= size) break;
        values[i] = (uint32_t)(offset / sizeof(glue_int));
    }
    return i;
}
