/* Engine: runs one model for any number of Python threads. Each call borrows a worker, which is an
 * encoder, a decoder and their scratch. The GIL guards the idle ones, so there is no lock for a
 * fork to inherit. */
#ifndef BPE_ENGINE_H
#define BPE_ENGINE_H

#include "glue.h"

enum { KEPT_SCRATCH = 1 << 23 };

typedef struct worker {
    struct worker *next;
    bpe_encoder *encoder;
    bpe_decoder *decoder;
    bpe_buffer utf8, out, texts;
} worker;

typedef struct {
    PyObject base;
    PyObject *owner; /* keeps the model alive */
    bpe_model *model;
    size_t vocab_size;
    worker *idle;
} engine;

static inline PyObject *fail(ptrdiff_t code) {
    if (code == BPE_ERROR_MEMORY) return PyErr_NoMemory();
    PyObject *number = PyLong_FromSsize_t(code);
    if (number) PyErr_SetObject(glue_error, number);
    Py_XDECREF(number);
    return NULL;
}

static inline void free_scratch(worker *w) {
    bpe_release(&w->utf8), bpe_release(&w->out), bpe_release(&w->texts);
    bpe_decoder_free(w->decoder);
    w->decoder = NULL;
}

static inline worker *borrow(engine *self) {
    worker *w = self->idle;
    if (w)
        self->idle = w->next;
    else if (!(w = calloc(1, sizeof *w)))
        PyErr_NoMemory();
    return w;
}

static inline PyObject *give_back(engine *self, worker *w, PyObject *result) {
    if (w->utf8.capacity + w->out.capacity + w->texts.capacity > KEPT_SCRATCH) free_scratch(w);
    w->next = self->idle;
    self->idle = w;
    return result;
}

/* decode(ids, flags, errors or None) */
PyObject *glue_engine_decode(PyObject *self, PyObject *args);

#endif
