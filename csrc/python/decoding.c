/* An Engine's decoding. */
#include "engine.h"

/* Reads a list, or a buffer of uint32, into the worker's scratch. */
static ptrdiff_t read_ids(worker *w, PyObject *ids) {
    if (!PyList_CheckExact(ids)) {
        Py_buffer view;
        if (PyObject_GetBuffer(ids, &view, PyBUF_SIMPLE)) return -1;
        bool ok = bpe_append(&w->out, view.buf, (size_t)view.len);
        ptrdiff_t count = view.len / 4;
        w->out.size = 0;
        PyBuffer_Release(&view);
        return ok ? count : (PyErr_NoMemory(), -1);
    }
    Py_ssize_t count = PyList_Size(ids);
    if (!bpe_reserve(&w->out, (size_t)count, sizeof(uint32_t))) return PyErr_NoMemory(), -1;
    return glue_read_list(ids, (size_t)count, BPE_ITEMS(uint32_t, w->out))
               ? count
               : (fail(BPE_ERROR_ID), -1);
}

/* Gives bytes if `errors` is NULL, else str. */
static PyObject *decode(engine *self, PyObject *ids, uint32_t flags, const char *errors) {
    worker *w = borrow(self);
    if (!w) return NULL;
    ptrdiff_t count = read_ids(w, ids);
    if (count < 0) return give_back(self, w, NULL);
    if (!w->decoder && !(w->decoder = bpe_decoder_new(self->model, 0)))
        return give_back(self, w, PyErr_NoMemory());
    const char *text;
    bpe_decoder_reset(w->decoder, flags);
    ptrdiff_t size =
        bpe_decoder_feed(w->decoder, BPE_ITEMS(uint32_t, w->out), (size_t)count, 1, &text);
    PyObject *result = size < 0 ? fail(size)
                       : errors ? glue_str(text, (size_t)size, errors)
                                : PyBytes_FromStringAndSize(text, size);
    if (size > KEPT_SCRATCH) free_scratch(w);
    return give_back(self, w, result);
}

PyObject *glue_decode_plainly(PyObject *object, PyObject *ids) {
    engine *self = (engine *)object;
    if (bpe_is_byte_level(self->model)) return decode(self, ids, BPE_RAW_BYTES, "replace");
    if (!(bpe_model_traits(self->model) & BPE_TRAIT_DENORMALIZES)) {
        /* Valid text, the usual kind, is checked only once this way. */
        PyObject *text = decode(self, ids, BPE_RAW_BYTES, "strict");
        if (text || !PyErr_ExceptionMatches(PyExc_UnicodeDecodeError)) return text;
        PyErr_Clear();
    }
    return decode(self, ids, 0, "replace");
}

PyObject *glue_engine_decode(PyObject *self, PyObject *args) {
    PyObject *ids;
    uint32_t flags;
    const char *errors;
    if (!PyArg_ParseTuple(args, "OIz", &ids, &flags, &errors)) return NULL;
    return decode((engine *)self, ids, flags, errors);
}
