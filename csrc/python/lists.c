/* Ids to Python lists and back.
 *
 * The stable ABI takes two calls to read an id and two to write it, which is half of a decode. So
 * in the versions of CPython whose layouts are known, lists and ints are used in place. Any other
 * version takes the calls. */
#include "glue.h"

typedef struct {
    PyVarObject base;
    PyObject **items;
} known_list;

static PyObject *list_of_fresh_ints(const uint32_t *ids, size_t count) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *number = PyLong_FromUnsignedLong(ids[i]);
        if (number)
            PyList_SetItem(list, (Py_ssize_t)i, number);
        else
            Py_CLEAR(list);
    }
    return list;
}

PyObject *glue_id_list(const uint32_t *ids, size_t count, size_t vocab_size) {
    const glue_ints *ints = glue_ints_below(vocab_size, count);
    if (!ints) return list_of_fresh_ints(ids, count);
    PyObject *list = PyList_New((Py_ssize_t)count);
    if (!list) return NULL;
    PyObject **items = ((known_list *)list)->items;
    for (size_t i = 0; i < count; i++) {
        items[i] = &ints->tables[ids[i] >= ints->small_count][ids[i]].base;
        BPE_PREFETCH(items[i]); /* for the caller, who will read it or drop it */
    }
    return list;
}

PyObject *glue_span_list(const bpe_token *tokens, size_t count) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *span = Py_BuildValue("Inn", tokens[i].id, (Py_ssize_t)tokens[i].start,
                                       (Py_ssize_t)tokens[i].end);
        if (span)
            PyList_SetItem(list, (Py_ssize_t)i, span);
        else
            Py_CLEAR(list);
    }
    return list;
}

bool glue_read_list(PyObject *list, size_t count, uint32_t *ids) {
    size_t form = glue_one_digit;
    PyObject **items = form ? ((known_list *)list)->items : NULL;
    for (size_t i = items ? glue_ints_values(items, count, ids) : 0; i < count; i++) {
        PyObject *item = items ? items[i] : PyList_GetItem(list, (Py_ssize_t)i);
        bool in_place = items && PyLong_CheckExact(item) && ((glue_int *)item)->form == form;
        size_t id = BPE_RARELY(!in_place) ? (size_t)PyLong_AsSsize_t(item) /* runs no Python code */
                                          : ((glue_int *)item)->digit;
        if (BPE_RARELY(id >= UINT32_MAX)) return PyErr_Clear(), false;
        ids[i] = (uint32_t)id;
    }
    return true;
}
