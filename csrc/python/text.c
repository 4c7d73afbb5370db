/* Finds the characters of Python text. Where the layout of a str is known they are read in place:
 * CPython's own conversion is slower than convert.c, and needs the GIL. */
#include "glue.h"

typedef struct {
    PyVarObject base; /* its size is the number of characters */
    Py_hash_t hash;
    unsigned interned : 2, width : 3, compact : 1, ascii : 1;
} known_str;

static size_t header_sizes[2]; /* by `ascii`; 0 if the layout is unknown */

static bool take_in_place(glue_text *text, PyObject *object) {
    const known_str *str = (const known_str *)object;
    if (!header_sizes[0] || !str->compact) return false;
    *text = (glue_text){Py_NewRef(object), (const char *)object + header_sizes[str->ascii],
                        (size_t)str->base.ob_size, str->ascii ? 0 : str->width, true};
    return true;
}

bool glue_text_setup(bool known) {
    PyObject *sample = PyUnicode_FromString("ab");
    const char *chars = sample ? PyUnicode_AsUTF8AndSize(sample, NULL) : NULL;
    size_t old = Py_Version < 0x030c0000 ? sizeof(void *) : 0; /* a field of each header in 3.11 */
    size_t ascii = header_sizes[1] = sizeof(known_str) + old;
    known = known && (uintptr_t)chars - (uintptr_t)sample == ascii;
    header_sizes[0] = known ? ascii + 2 * sizeof(void *) + old : 0;
    Py_XDECREF(sample);
    return chars;
}

size_t glue_wide_header_size(void) { return header_sizes[0]; }

static bool take_bytes(glue_text *text, PyObject *bytes, bool valid) {
    if (!bytes) return false;
    *text = (glue_text){bytes, PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes), 0, valid};
    return true;
}

static bool take_copy(glue_text *text, PyObject *str) {
    if (take_bytes(text, PyUnicode_AsUTF8String(str), true)) return true;
    PyErr_Clear(); /* it holds a surrogate */
    if (!take_bytes(text, PyUnicode_AsEncodedString(str, "utf-32", "surrogatepass"), true))
        return false;
    text->data += 4, text->size = text->size / 4 - 1, text->width = 4; /* past the BOM */
    return true;
}

bool glue_text_take(glue_text *text, PyObject *object) {
    if (PyUnicode_CheckExact(object) || PyUnicode_Check(object))
        return take_in_place(text, object) || take_copy(text, object);
    if (PyBytes_Check(object)) return take_bytes(text, Py_NewRef(object), false);
    if (PyByteArray_Check(object) || PyMemoryView_Check(object))
        return take_bytes(text, PyBytes_FromObject(object), false);
    PyObject *name = PyType_GetName(Py_TYPE(object));
    if (name) PyErr_Format(PyExc_TypeError, "text must be str or bytes, not %U", name);
    Py_XDECREF(name);
    return false;
}
