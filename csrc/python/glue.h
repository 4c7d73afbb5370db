/* The few calls that make or read Python objects in bulk, where cffi's own cost would dominate.
 * They keep to CPython 3.11's stable ABI. bpecore/_native.py is their only caller. */
#ifndef BPE_GLUE_H
#define BPE_GLUE_H

#ifndef Py_LIMITED_API
#define Py_LIMITED_API 0x030b0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "../base.h"
#include "../train/train.h"

#define GLUE_FASTCALL(name, function)                                                              \
    {name, (PyCFunction)(void (*)(void))function, METH_FASTCALL, NULL}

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

bool glue_text_setup(void);
bool glue_text_take(glue_text *text, PyObject *object, bpe_buffer *wide);
bool glue_text_finish(glue_text *text, const bpe_buffer *wide, bpe_buffer *narrow);

/* ---- engine.c ---- */

extern PyType_Spec glue_engine_spec;
extern PyObject *glue_error; /* its one argument is the core's error code */

#endif
