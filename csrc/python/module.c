/* The module bpecore._native._glue, and its state. */
#include "glue.h"

PyObject *glue_raise(const glue_state *state, ptrdiff_t code) {
    if (code == BPE_ERROR_MEMORY) return PyErr_NoMemory();
    PyObject *number = PyLong_FromSsize_t(code);
    if (!number) return NULL;
    PyErr_SetObject(state->error, number);
    Py_DECREF(number);
    return NULL;
}

void glue_free_object(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    type->tp_free(object);
    Py_DECREF(type);
}

/* capsule_address(capsule, name): the pointer in a capsule, for cffi to cast. */
static PyObject *capsule_address(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule;
    const char *name;
    if (!PyArg_ParseTuple(args, "Os", &capsule, &name)) return NULL;
    void *pointer = PyCapsule_GetPointer(capsule, name);
    return pointer ? PyLong_FromVoidPtr(pointer) : NULL;
}

/* empty_matrix(rows, columns): a view of no int64s, whose shape memoryview.cast would refuse. */
static PyObject *empty_matrix(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_ssize_t shape[2];
    if (!PyArg_ParseTuple(args, "nn", &shape[0], &shape[1])) return NULL;
    if (shape[0] && shape[1]) return PyErr_Format(PyExc_ValueError, "the matrix is not empty");
    static const int64_t nothing = 0; /* a view needs an address, even if it never uses it */
    Py_buffer view = {
        .buf = (void *)&nothing,
        .itemsize = sizeof nothing,
        .format = "q",
        .ndim = 2,
        .shape = shape,
    };
    return PyMemoryView_FromBuffer(&view);
}

static PyMethodDef functions[] = {
    {"capsule_address", capsule_address, METH_VARARGS, NULL},
    {"empty_matrix", empty_matrix, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

/* Returns a new reference. */
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec) {
    PyTypeObject *type = (PyTypeObject *)PyType_FromModuleAndSpec(module, spec, NULL);
    if (type && PyModule_AddType(module, type) < 0) Py_CLEAR(type);
    return type;
}

static int fill_module(PyObject *module) {
    glue_state *state = PyModule_GetState(module);
    glue_make_to_utf8_shuffles(&state->to_utf8);
    glue_make_from_utf8_shuffles(&state->from_utf8);
    state->error = PyErr_NewException("bpecore._native._glue.CoreError", NULL, NULL);
    if (PyModule_AddObjectRef(module, "CoreError", state->error) < 0) return -1;
    state->engine_type = add_type(module, &glue_engine_spec);
    if (!state->engine_type) return -1;
    state->numbers_type = add_type(module, &glue_numbers_spec);
    if (!state->numbers_type) return -1;
    PyType_Spec *base_classes[] = {&glue_tokenizer_spec, &glue_rows_spec, &glue_stream_spec};
    for (size_t i = 0; i < sizeof base_classes / sizeof *base_classes; i++) {
        PyTypeObject *type = add_type(module, base_classes[i]);
        if (!type) return -1;
        Py_DECREF(type);
    }
    return 0;
}

static int traverse_state(PyObject *module, visitproc visit, void *arg) {
    glue_state *state = PyModule_GetState(module);
    Py_VISIT(state->error);
    Py_VISIT(state->engine_type);
    Py_VISIT(state->numbers_type);
    return 0;
}

static int clear_state(PyObject *module) {
    glue_state *state = PyModule_GetState(module);
    Py_CLEAR(state->error);
    Py_CLEAR(state->engine_type);
    Py_CLEAR(state->numbers_type);
    return 0;
}

static void free_state(void *module) { clear_state(module); }

static PyModuleDef_Slot slots[] = {
    {Py_mod_exec, fill_module},
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, NULL},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "bpecore._native._glue",
    .m_size = sizeof(glue_state),
    .m_methods = functions,
    .m_slots = slots,
    .m_traverse = traverse_state,
    .m_clear = clear_state,
    .m_free = free_state,
};

glue_state *glue_state_of(PyTypeObject *type) {
    return PyModule_GetState(PyType_GetModuleByDef(type, &definition));
}

PyMODINIT_FUNC PyInit__glue(void) { return PyModuleDef_Init(&definition); }
