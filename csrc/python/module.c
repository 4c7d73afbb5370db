/* Joins the glue to the module that cffi builds. */
#include "glue.h"
#include "module.h"

static bool add_type(PyObject *module, const char *name, PyType_Spec *spec) {
    PyObject *type = PyType_FromSpec(spec);
    bool ok = type && !PyModule_AddObjectRef(module, name, type);
    Py_XDECREF(type);
    return ok;
}

int bpe_glue_install(uintptr_t address) {
    PyGILState_STATE state = PyGILState_Ensure(); /* cffi has dropped it for this call */
    PyObject *module = (PyObject *)address;
    if (!glue_error) glue_error = PyErr_NewException("bpecore._core.Error", NULL, NULL);
    bool ok = glue_error && !PyModule_AddObjectRef(module, "Error", glue_error) &&
              glue_text_setup() && add_type(module, "Engine", &glue_engine_spec) &&
              add_type(module, "Numbers", &glue_numbers_spec);
    PyErr_Clear();
    PyGILState_Release(state);
    return ok;
}

void bpe_glue_narrow(const uint32_t *ids, size_t count, uint16_t *out) {
    for (size_t i = 0; i < count; i++) out[i] = (uint16_t)ids[i];
}

void bpe_glue_shift(uint64_t *numbers, size_t count, uint64_t amount) {
    for (size_t i = 0; i < count; i++) numbers[i] += amount;
}
