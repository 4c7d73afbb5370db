/* Shortcuts: `encode(text)` and `decode(ids)` with no options go straight to the engine, since
 * entering a Python function with keyword defaults costs as much as encoding a short line. Any
 * other call, and any that the core refuses, goes to the Python method, which explains it. */
#include "glue.h"

#include <structmember.h>

enum { ENCODE, DECODE };
static PyObject *python_methods[2];
static Py_ssize_t engine_offset; /* of the slot `_engine` in a Tokenizer */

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
        /* A short str's characters follow its header, and the next text of a list often follows
         * those: let them come meanwhile. */
        for (uintptr_t at = 64; which == ENCODE && at <= 320; at += 64)
            BPE_PREFETCH((const void *)((uintptr_t)args[0] + at));
        PyObject *engine = *(PyObject **)(void *)((char *)self + engine_offset), *result = NULL;
        if (engine && (PyObject *)Py_TYPE(engine) == glue_engine_type) {
            Py_INCREF(engine);
            result = (which == ENCODE ? glue_encode_plainly : glue_decode_plainly)(engine, args[0]);
            Py_DECREF(engine);
        }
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

static bool find_engine_slot(PyObject *type) {
    const PyMemberDef *slot = PyType_GetSlot((PyTypeObject *)type, Py_tp_members);
    for (; slot && slot->name; slot++)
        if (!strcmp(slot->name, "_engine")) return engine_offset = slot->offset, true;
    return PyErr_Format(PyExc_TypeError, "the class has no slot named _engine");
}

/* shortcut(class, 0 or 1, the Python method, its signature and docstring). Both are kept for good.
 */
PyObject *glue_shortcut(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *type, *method, *doc;
    int which;
    if (!PyArg_ParseTuple(args, "O!pOU", &PyType_Type, &type, &which, &method, &doc) ||
        !find_engine_slot(type) ||
        !(methods[which].ml_doc = PyUnicode_AsUTF8AndSize(Py_NewRef(doc), NULL)))
        return NULL;
    python_methods[which] = Py_NewRef(method);
    return PyDescr_NewMethod((PyTypeObject *)type, &methods[which]);
}
