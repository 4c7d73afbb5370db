/* Shortcuts: `encode(text)` and `decode(ids)` with no options go straight to the engine, since
 * entering a Python function with keyword defaults costs as much as encoding a short line. Any
 * other call, and any that the core refuses, goes to the Python method, which explains it. */
#include "glue.h"

enum { ENCODE, DECODE };
static PyObject *python_methods[2], *engine_name;

static PyObject *call_python(PyObject *method, PyObject *self, PyObject *const *args,
                             Py_ssize_t count, PyObject *names) {
    PyObject *all = PyTuple_New(count + 1), *keywords = all ? PyDict_New() : NULL;
    bool ok = keywords;
    for (Py_ssize_t i = 0; ok && i <= count; i++)
        PyTuple_SetItem(all, i, Py_NewRef(i ? args[i - 1] : self));
    for (Py_ssize_t i = 0; ok && names && i < PyTuple_Size(names); i++)
        ok = !PyDict_SetItem(keywords, PyTuple_GetItem(names, i), args[count + i]);
    PyObject *result = ok ? PyObject_Call(method, all, keywords) : NULL;
    Py_XDECREF(all);
    Py_XDECREF(keywords);
    return result;
}

BPE_INLINE PyObject *call(int which, PyObject *self, PyObject *const *args, Py_ssize_t count,
                          PyObject *names) {
    if (count == 1 && !names && (which == ENCODE || PyList_CheckExact(args[0]))) {
        /* A short str's characters follow its header: let them come meanwhile. */
        for (uintptr_t at = 64; which == ENCODE && at <= 128; at += 64)
            BPE_PREFETCH((const void *)((uintptr_t)args[0] + at));
        PyObject *engine = PyObject_GetAttr(self, engine_name), *result = NULL;
        if (!engine) return NULL;
        if ((PyObject *)Py_TYPE(engine) == glue_engine_type)
            result = (which == ENCODE ? glue_encode_plainly : glue_decode_plainly)(engine, args[0]);
        Py_DECREF(engine);
        if (result || (PyErr_Occurred() && !PyErr_ExceptionMatches(glue_error))) return result;
        PyErr_Clear();
    }
    return call_python(python_methods[which], self, args, count, names);
}

static PyObject *encode(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    return call(ENCODE, self, args, count, names);
}

static PyObject *decode(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    return call(DECODE, self, args, count, names);
}

static PyMethodDef methods[] = {
    {"encode", (PyCFunction)(void (*)(void))encode, METH_FASTCALL | METH_KEYWORDS, NULL},
    {"decode", (PyCFunction)(void (*)(void))decode, METH_FASTCALL | METH_KEYWORDS, NULL}};

/* shortcut(class, 0 or 1, the Python method, its signature and docstring). Both are kept for good.
 */
PyObject *glue_shortcut(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *type, *method, *doc;
    int which;
    if (!PyArg_ParseTuple(args, "O!pOU", &PyType_Type, &type, &which, &method, &doc) ||
        !(engine_name = PyUnicode_InternFromString("_engine")) ||
        !(methods[which].ml_doc = PyUnicode_AsUTF8AndSize(Py_NewRef(doc), NULL)))
        return NULL;
    python_methods[which] = Py_NewRef(method);
    return PyDescr_NewMethod((PyTypeObject *)type, &methods[which]);
}
