/* Ids to Python lists and back. Most of the cost is in cache misses, on the ints and on the table
 * of them, so each step is a loop of its own over a few ids, where the misses overlap. */
#include "glue.h"

enum { GROUP = 64 };

PyObject *glue_id_list(PyObject **ints, const uint32_t *ids, size_t count) {
    for (size_t i = 0; i < BPE_MIN(count, GROUP); i++) BPE_PREFETCH(&ints[ids[i]]);
    PyObject *list = PyList_New((Py_ssize_t)count), *group[GROUP];
    for (size_t start = 0; list && start < count; start += GROUP, ids += GROUP) {
        size_t size = BPE_MIN(count - start, GROUP);
        for (size_t i = 0; i < size; i++) BPE_PREFETCH(group[i] = ints[ids[i]]);
        for (size_t i = 0; i < size; i++) {
            PyObject *number = group[i];
            if (BPE_RARELY(!number) && !(number = ints[ids[i]]) &&
                !(number = ints[ids[i]] = PyLong_FromUnsignedLong(ids[i]))) {
                Py_DECREF(list);
                return NULL;
            }
            PyList_SetItem(list, (Py_ssize_t)(start + i), Py_NewRef(number));
        }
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
    PyObject *group[GROUP];
    for (size_t start = 0; start < count; start += GROUP) {
        size_t size = BPE_MIN(count - start, GROUP);
        for (size_t i = 0; i < size; i++)
            BPE_PREFETCH(group[i] = PyList_GetItem(list, (Py_ssize_t)(start + i)));
        for (size_t i = 0; i < size; i++) {
            size_t id = (size_t)PyLong_AsSsize_t(group[i]); /* never runs Python code */
            if (BPE_RARELY(id >= UINT32_MAX)) return PyErr_Clear(), false;
            ids[start + i] = (uint32_t)id;
        }
    }
    return true;
}
