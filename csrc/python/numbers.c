/* Numbers: flat output that grows in place, and that NumPy wraps without a copy. */
#include "glue.h"

enum { LARGE = 1 << 21, STEP = 1 << 18 };

static bool reserve(glue_numbers *self, size_t more) {
    return !self->exports && bpe_reserve(&self->items, more, (size_t)self->item_size);
}

/* Asks for many small pages in one call. Huge ones can cost several times as much in a virtual
 * machine, whose host takes them back while they are free, so they are the second choice. */
void glue_numbers_expect(glue_numbers *self, size_t size) {
    const bpe_buffer *items = &self->items;
    if (items->size + size <= self->ready || items->capacity < LARGE) return;
    self->ready = BPE_MIN(items->size + size + STEP, items->capacity);
    if (bpe_populate_pages(items->data + items->size, self->ready - items->size)) return;
    bpe_prefer_huge_pages(items->data, self->ready = items->capacity);
}

/* Numbers(item_size, room) */
static PyObject *numbers_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    Py_ssize_t item_size, room;
    if (!PyArg_ParseTuple(args, "nn", &item_size, &room)) return NULL;
    glue_numbers *self = (glue_numbers *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    self->item_size = item_size == 8 ? 8 : 4;
    if (reserve(self, (size_t)room)) return (PyObject *)self;
    Py_DECREF((PyObject *)self);
    return PyErr_NoMemory();
}

static void numbers_dealloc(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    bpe_release(&((glue_numbers *)self)->items);
    PyObject_Free(self);
    Py_DECREF((PyObject *)type);
}

static Py_ssize_t numbers_length(PyObject *object) {
    glue_numbers *self = (glue_numbers *)object;
    return (Py_ssize_t)self->items.size / self->item_size;
}

static int numbers_export(PyObject *object, Py_buffer *view, int flags) {
    glue_numbers *self = (glue_numbers *)object;
    if (PyBuffer_FillInfo(view, object, self->items.data, (Py_ssize_t)self->items.size, 0, flags))
        return -1;
    self->exports++;
    return 0;
}

static void numbers_unexport(PyObject *self, Py_buffer *Py_UNUSED(view)) {
    ((glue_numbers *)self)->exports--;
}

/* extend(buffer, shift): appends items of the same size, with `shift` added to 64-bit ones. */
static PyObject *numbers_extend(PyObject *object, PyObject *args) {
    glue_numbers *self = (glue_numbers *)object;
    Py_buffer view;
    unsigned long long shift;
    if (!PyArg_ParseTuple(args, "y*K", &view, &shift)) return NULL;
    size_t count = (size_t)(view.len / self->item_size), size = count * (size_t)self->item_size;
    PyThreadState *state = PyEval_SaveThread();
    bool ok = reserve(self, count);
    if (ok && count) {
        glue_numbers_expect(self, size);
        uint64_t *added = memcpy(self->items.data + self->items.size, view.buf, size);
        for (size_t i = 0; self->item_size == 8 && i < count; i++) added[i] += shift;
        self->items.size += size;
    }
    PyEval_RestoreThread(state);
    PyBuffer_Release(&view);
    return ok ? Py_NewRef(Py_None) : PyErr_NoMemory();
}

static PyObject *numbers_clear(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    ((glue_numbers *)self)->items.size = 0;
    Py_RETURN_NONE;
}

static PyObject *numbers_trim(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    glue_numbers *self = (glue_numbers *)object;
    uint8_t *data = self->exports ? NULL : realloc(self->items.data, self->items.size + 1);
    if (data) self->items.data = data, self->items.capacity = self->items.size + 1;
    Py_RETURN_NONE;
}

static PyMethodDef numbers_methods[] = {{"extend", numbers_extend, METH_VARARGS, NULL},
                                        {"clear", numbers_clear, METH_NOARGS, NULL},
                                        {"trim", numbers_trim, METH_NOARGS, NULL},
                                        {NULL, NULL, 0, NULL}};

static PyType_Slot numbers_slots[] = {{Py_tp_new, numbers_new},
                                      {Py_tp_dealloc, numbers_dealloc},
                                      {Py_tp_methods, numbers_methods},
                                      {Py_sq_length, numbers_length},
                                      {Py_bf_getbuffer, numbers_export},
                                      {Py_bf_releasebuffer, numbers_unexport},
                                      {0, NULL}};

PyType_Spec glue_numbers_spec = {"bpecore._core.Numbers", sizeof(glue_numbers), 0,
                                 Py_TPFLAGS_DEFAULT, numbers_slots};
