/* Ids to Python lists and back.
 *
 * The stable ABI takes two calls to read an id and one to write it, which is half of a decode. So
 * in the versions of CPython whose layouts are known, lists and small ints are used in place. Any
 * other version takes the calls. */
#include "glue.h"

typedef struct {
    PyVarObject base;
    PyObject **items;
} known_list;

typedef struct {
    PyObject base;
    size_t form; /* the sign and the number of digits */
    uint32_t digit;
} known_int;

static size_t one_digit; /* the form of a positive int below 2^30, or 0 if layouts are unknown */

bool glue_lists_setup(bool known) {
    PyObject *sample = PyLong_FromLong(1 << 29);
    if (!sample) return false;
    known = known && ((known_int *)sample)->digit == 1 << 29;
    one_digit = known ? ((known_int *)sample)->form : 0;
    Py_DECREF(sample);
    return true;
}

PyObject *glue_id_list(PyObject **ints, const uint32_t *ids, size_t count) {
    /* Rare ints have left the processor's cache: let the first come while the list is made. */
    for (size_t i = 0; i < BPE_MIN(count, 64); i++) BPE_PREFETCH(ints[ids[i]]);
    PyObject *list = PyList_New((Py_ssize_t)count);
    PyObject **items = list && one_digit ? ((known_list *)list)->items : NULL;
    for (size_t i = 0; list && i < count; i++) {
        PyObject *number = ints[ids[i]];
        if (BPE_RARELY(!number) && !(number = ints[ids[i]] = PyLong_FromUnsignedLong(ids[i])))
            Py_CLEAR(list);
        else if (items)
            items[i] = Py_NewRef(number);
        else
            PyList_SetItem(list, (Py_ssize_t)i, Py_NewRef(number));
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
    size_t form = one_digit;
    PyObject **items = form ? ((known_list *)list)->items : NULL;
    for (size_t i = 0; i < count; i++) {
        PyObject *item = items ? items[i] : PyList_GetItem(list, (Py_ssize_t)i);
        bool in_place = items && PyLong_CheckExact(item) && ((known_int *)item)->form == form;
        size_t id = BPE_RARELY(!in_place) ? (size_t)PyLong_AsSsize_t(item) /* runs no Python code */
                                          : ((known_int *)item)->digit;
        if (BPE_RARELY(id >= UINT32_MAX)) return PyErr_Clear(), false;
        ids[i] = (uint32_t)id;
    }
    return true;
}
