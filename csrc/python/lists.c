/* Ids to Python lists and back.
 *
 * Making an int for each id and freeing it again would cost more than encoding does, so a worker
 * keeps the ints that it has made. They are made in the order of first use, which puts the common
 * ones side by side in memory. */
#include "glue.h"

enum { FETCHED_AHEAD = 64 };

/* Makes the int of an id that has none yet. The table owns the reference. */
BPE_OUTLINE static PyObject *make_int(glue_table *ints, uint32_t id) {
    ints->by_id[id] = PyLong_FromUnsignedLong(id);
    return ints->by_id[id];
}

PyObject *glue_id_list(glue_table *ints, const uint32_t *ids, size_t count) {
    if (!glue_open_table(ints)) return NULL;
    PyObject **by_id = ints->by_id;
    /* A rare id's int has left the processor's cache. Let those come while the list is made. */
    for (size_t i = 0; i < BPE_MIN(count, FETCHED_AHEAD); i++) BPE_PREFETCH(by_id[ids[i]]);
    PyObject *list = PyList_New((Py_ssize_t)count);
    if (!list) return NULL;
    for (size_t i = 0; i < count; i++) {
        PyObject *number = by_id[ids[i]];
        if (BPE_RARELY(!number)) {
            number = make_int(ints, ids[i]);
            if (!number) {
                Py_DECREF(list);
                return NULL;
            }
        }
        PyList_SET_ITEM(list, (Py_ssize_t)i, Py_NewRef(number));
    }
    return list;
}

void glue_release_table(glue_table *table) {
    if (!table->by_id) return;
    for (size_t id = 0; id < table->count; id++) Py_XDECREF(table->by_id[id]);
    free(table->by_id);
    table->by_id = NULL;
}

/* The value of an int as an id. Nearly every id is one digit, which can be read without a call. */
BPE_INLINE uint32_t id_of(PyObject *number) {
    const PyLongObject *digits = (PyLongObject *)number;
#if PY_VERSION_HEX >= 0x030c0000
    if (PyUnstable_Long_IsCompact(digits)) {
        Py_ssize_t compact = PyUnstable_Long_CompactValue(digits);
        return (uint32_t)BPE_MIN((size_t)compact, GLUE_NO_ID);
    }
#else
    if (Py_SIZE(number) == 1) return digits->ob_digit[0];
#endif
    int overflow; /* which also makes the value -1 */
    long value = PyLong_AsLongAndOverflow(number, &overflow);
    return (uint32_t)BPE_MIN((unsigned long)value, GLUE_NO_ID);
}

bool glue_read_id(PyObject *number, uint32_t *id) {
    PyObject *integer = PyLong_CheckExact(number) ? Py_NewRef(number) : PyNumber_Index(number);
    if (!integer) return false;
    *id = id_of(integer);
    Py_DECREF(integer);
    return true;
}

/* This runs no Python code, so nothing can change the sequence meanwhile. */
static ptrdiff_t read_items(PyObject *sequence, bpe_buffer *buffer) {
    Py_ssize_t count = PySequence_Fast_GET_SIZE(sequence);
    PyObject **items = PySequence_Fast_ITEMS(sequence);
    if (!bpe_reserve(buffer, (size_t)count, sizeof(uint32_t))) return BPE_ERROR_MEMORY;
    uint32_t *ids = BPE_ITEMS(uint32_t, *buffer);
    for (Py_ssize_t i = 0; i < count; i++) {
        if (BPE_RARELY(!PyLong_CheckExact(items[i]))) return BPE_ERROR_ID;
        ids[i] = id_of(items[i]);
    }
    return count;
}

ptrdiff_t glue_read_ids(PyObject *sequence, bpe_buffer *ids) {
    ptrdiff_t count;
    Py_BEGIN_CRITICAL_SECTION(sequence);
    count = read_items(sequence, ids);
    Py_END_CRITICAL_SECTION();
    return count;
}
