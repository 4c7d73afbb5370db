/* The few calls that make or read Python objects in bulk, where cffi's own cost would dominate.
 * They link only to CPython 3.11's stable ABI. bpecore/_core.pyi declares them. */
#ifndef BPE_GLUE_H
#define BPE_GLUE_H

#ifndef Py_LIMITED_API
#define Py_LIMITED_API 0x030b0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "../base.h"
#include "../train/train.h"

/* ---- numbers.c: a growing array of uint32 or uint64 that Python sees as a buffer ---- */

typedef struct {
    PyObject base;
    bpe_buffer items;
    Py_ssize_t item_size, exports;
} glue_numbers;

extern PyType_Spec glue_numbers_spec;
bool glue_numbers_reserve(glue_numbers *numbers, size_t more);

/* ---- text.c, convert.c: a str or a buffer as UTF-8. Only the first step needs the GIL ---- */

typedef struct {
    PyObject *owner;
    const char *data;
    size_t size, width; /* `size` code points of `width` bytes, or with width 0 that many bytes */
    bool valid;         /* as UTF-8, once it is converted */
} glue_text;

/* Unless the layouts of CPython's objects are `known`, nothing but its stable ABI is used. */
bool glue_text_setup(bool known);
bool glue_text_take(glue_text *text, PyObject *object);

void glue_convert_setup(bool portable);
bool glue_convert(glue_text *text, bpe_buffer *utf8);

/* ---- lists.c ---- */

bool glue_lists_setup(bool known);

/* `ints` has a place for each id's int, which is made on first use. */
PyObject *glue_id_list(PyObject **ints, const uint32_t *ids, size_t count);
PyObject *glue_span_list(const bpe_token *tokens, size_t count);

/* False, with no exception set, if an item is no int of 32 bits. */
bool glue_read_list(PyObject *list, size_t count, uint32_t *ids);

/* ---- engine.c ---- */

extern PyType_Spec glue_engine_spec;
extern PyObject *glue_engine_type;
extern PyObject *glue_error; /* its one argument is the core's error code */

/* With every option at its default. */
PyObject *glue_encode_plainly(PyObject *engine, PyObject *text);
PyObject *glue_decode_plainly(PyObject *engine, PyObject *ids);

/* ---- shortcut.c ---- */

PyObject *glue_shortcut(PyObject *module, PyObject *args);

#endif
