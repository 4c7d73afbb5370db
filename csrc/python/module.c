/* Joins the glue to the module that cffi builds. */
#include "glue.h"

#include "../base/simd.h"
#include "module.h"

#define FIRST_UNKNOWN_VERSION 0x03100000

static PyMethodDef functions[] = {{"shortcut", glue_shortcut, METH_VARARGS, NULL},
                                  {NULL, NULL, 0, NULL}};

/* Returns the type, which the module keeps alive. */
static PyObject *add_type(PyObject *module, const char *name, PyType_Spec *spec) {
    PyObject *type = PyType_FromSpec(spec);
    bool ok = type && !PyModule_AddObjectRef(module, name, type);
    Py_XDECREF(type);
    return ok ? type : NULL;
}

int bpe_glue_install(uintptr_t address, int portable) {
    PyGILState_STATE state = PyGILState_Ensure(); /* cffi has dropped it for this call */
    PyObject *module = (PyObject *)address;
    bool known = !portable && Py_Version < FIRST_UNKNOWN_VERSION;
    bool simd = !portable && bpe_has_simd();
    if (!glue_error) glue_error = PyErr_NewException("bpecore._core.Error", NULL, NULL);
    bool ok = glue_error && !PyModule_AddObjectRef(module, "Error", glue_error) &&
              glue_text_setup(known) && glue_ints_setup(known) &&
              !PyModule_AddFunctions(module, functions) &&
              (glue_engine_type = add_type(module, "Engine", &glue_engine_spec)) &&
              add_type(module, "Numbers", &glue_numbers_spec);
    glue_convert_setup(simd), glue_widen_setup(simd);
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

uint64_t bpe_glue_tally(const uint32_t *ids, size_t count, const uint64_t *ends, size_t end_count,
                        const uint8_t *breaks, uint64_t document, bpe_glue_use *uses) {
    for (size_t i = 0; i < count; i++) {
        for (; end_count && *ends <= i; end_count--) ends++, document++;
        bpe_glue_use *use = uses + ids[i];
        bool again = use->last_document == document;
        use->count++, use->documents += !again, use->last_document = document;
        use->in_last = use->in_last * again + 1;
        if (use->in_last > use->most_in_one) use->most_in_one = use->in_last;
        document += breaks[ids[i]];
    }
    return document + end_count;
}
