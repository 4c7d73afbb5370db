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

/* ---- text.c: a str or a buffer as UTF-8, in two steps so that the second needs no GIL ---- */

typedef struct {
    PyObject *owner;
    const char *data; /* NULL while it is `size` code points at `wide_start` in the scratch */
    size_t size, wide_start;
} glue_text;

bool glue_text_setup(bool portable);
bool glue_text_take(glue_text *text, PyObject *object, bpe_buffer *wide);
bool glue_text_finish(glue_text *text, const bpe_buffer *wide, bpe_buffer *narrow);

/* ---- lists.c ---- */

/* With `portable`, nothing but the stable ABI is used. */
bool glue_lists_setup(bool portable);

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
