/* Rows, from which bpecore.Batch inherits: flat ids, read as a sequence of lists. */
#include "engine.h"

typedef struct {
    PyObject base;
    Py_buffer ids, offsets; /* uint32 and uint64. Others may write to them, so nothing is trusted */
    Py_ssize_t count;       /* 0 until __init__ */
    glue_engine *engine;    /* whose ints the lists share, or NULL */
} rows;

static Py_ssize_t rows_length(PyObject *self) { return ((rows *)self)->count; }

static PyObject *make_row(glue_table *ints, const char *ids, size_t count) {
    if (ints->count && !glue_open_table(ints)) return NULL;
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        uint32_t id;
        memcpy(&id, ids + i * sizeof id, sizeof id);
        PyObject *number = glue_int(ints, id);
        if (number)
            PyList_SET_ITEM(list, (Py_ssize_t)i, number);
        else
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *rows_item(PyObject *self, Py_ssize_t index) {
    rows *r = (rows *)self;
    if (index < 0 || index >= r->count) {
        PyErr_SetString(PyExc_IndexError, "batch index out of range");
        return NULL;
    }
    uint64_t range[2];
    memcpy(range, (uint64_t *)r->offsets.buf + index, sizeof range);
    if (range[0] > range[1] || range[1] > (size_t)r->ids.len / sizeof(uint32_t))
        return PyErr_Format(PyExc_ValueError,
                            "this batch is damaged: its offsets do not fit its ids");
    const char *ids = (const char *)r->ids.buf + range[0] * sizeof(uint32_t);
    size_t count = (size_t)(range[1] - range[0]);
    if (!r->engine) return make_row(&(glue_table){0}, ids, count);
    glue_worker *worker = glue_borrow_worker(r->engine);
    if (!worker) return NULL;
    PyObject *list = make_row(&worker->ints, ids, count);
    glue_return_worker(r->engine, worker);
    return list;
}

static PyObject *rows_slice(PyObject *self, PyObject *slice) {
    Py_ssize_t start, stop, step;
    if (PySlice_Unpack(slice, &start, &stop, &step) < 0) return NULL;
    Py_ssize_t count = PySlice_AdjustIndices(rows_length(self), &start, &stop, step);
    PyObject *list = PyList_New(count);
    for (Py_ssize_t i = 0; list && i < count; i++) {
        PyObject *row = rows_item(self, start + i * step);
        if (row)
            PyList_SET_ITEM(list, i, row);
        else
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *rows_subscript(PyObject *self, PyObject *key) {
    if (PySlice_Check(key)) return rows_slice(self, key);
    Py_ssize_t index = PyNumber_AsSsize_t(key, PyExc_IndexError);
    if (index == -1 && PyErr_Occurred()) return NULL;
    return rows_item(self, index < 0 ? index + rows_length(self) : index);
}

/* __init__(ids, offsets, engine or None) */
static int rows_init(PyObject *self, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    rows *r = (rows *)self;
    Py_buffer ids, offsets;
    PyObject *engine;
    if (!PyArg_ParseTuple(args, "y*y*O", &ids, &offsets, &engine)) return -1;
    bool has_engine = Py_IS_TYPE(engine, glue_state_of(Py_TYPE(self))->engine_type);
    bool is_new;
    Py_BEGIN_CRITICAL_SECTION(self);
    is_new = !r->ids.obj;
    if (is_new) {
        r->ids = ids;
        r->offsets = offsets;
        r->engine = has_engine ? (glue_engine *)Py_NewRef(engine) : NULL;
        r->count = BPE_MAX(offsets.len / (Py_ssize_t)sizeof(uint64_t) - 1, 0);
    }
    Py_END_CRITICAL_SECTION();
    if (is_new) return 0;
    PyBuffer_Release(&ids);
    PyBuffer_Release(&offsets);
    PyErr_SetString(PyExc_TypeError, "a Batch never changes its arrays: make a new one");
    return -1;
}

static void rows_dealloc(PyObject *self) {
    rows *r = (rows *)self;
    PyBuffer_Release(&r->ids);
    PyBuffer_Release(&r->offsets);
    Py_XDECREF(r->engine);
    glue_free_object(self);
}

static PyType_Slot slots[] = {
    {Py_tp_init, rows_init},
    {Py_tp_dealloc, rows_dealloc},
    {Py_tp_iter, PySeqIter_New},
    {Py_sq_length, rows_length},
    {Py_sq_item, rows_item},
    {Py_mp_subscript, rows_subscript},
    {0, NULL},
};

PyType_Spec glue_rows_spec = {
    .name = "bpecore._native._glue.Rows",
    .basicsize = sizeof(rows),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};
