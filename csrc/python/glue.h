/* The few calls that make or read Python objects in bulk, where cffi's own cost would dominate.
 * They link only to CPython 3.11's stable ABI. bpecore/_core.pyi declares them. */
#ifndef BPE_GLUE_H
#define BPE_GLUE_H

#ifndef Py_LIMITED_API
#define Py_LIMITED_API 0x030b0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "../base/base.h"
#include "../train/train.h"

/* ---- numbers.c: a growing array of uint32 or uint64 that Python sees as a buffer ---- */

typedef struct {
    PyObject base;
    bpe_buffer items;
    Py_ssize_t item_size, exports;
    size_t ready; /* bytes of `items` that have their pages */
} glue_numbers;

extern PyType_Spec glue_numbers_spec;

/* A hint that about `size` bytes will be appended. */
void glue_numbers_expect(glue_numbers *numbers, size_t size);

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

/* How far into a str that is not ASCII its characters lie, or 0 if that is unknown. */
size_t glue_wide_header_size(void);

void glue_convert_setup(bool simd);
bool glue_convert(glue_text *text, bpe_buffer *utf8);

/* ---- widen.c: UTF-8 as a str ---- */

void glue_widen_setup(bool simd); /* after glue_text_setup */
PyObject *glue_str(const char *utf8, size_t size, const char *errors);

/* ---- ints.c ---- */

typedef struct {
    PyObject base;
    size_t form; /* the sign and the number of digits */
    uint32_t digit;
} glue_int;

/* The form of a positive int below 2^30, or 0 if layouts are unknown. */
extern size_t glue_one_digit;

/* The int `n` is `tables[n >= small_count][n]`. */
typedef struct {
    glue_int *tables[2];
    size_t small_count;
} glue_ints;

bool glue_ints_setup(bool known);

/* NULL if layouts are unknown, or until so many `uses` have added up that a table pays. */
const glue_ints *glue_ints_below(size_t limit, size_t uses);

/* Reads items by their addresses alone, up to the first that is in no table. Returns how many. */
size_t glue_ints_values(PyObject *const *items, size_t count, uint32_t *values);

/* ---- lists.c ---- */

PyObject *glue_id_list(const uint32_t *ids, size_t count, size_t vocab_size);
PyObject *glue_span_list(const bpe_token *tokens, size_t count);

/* False, with no exception set, if an item is no int of 32 bits. */
bool glue_read_list(PyObject *list, size_t count, uint32_t *ids);

/* ---- engine.c, decoding.c ---- */

extern PyType_Spec glue_engine_spec;
extern PyObject *glue_engine_type;
extern PyObject *glue_error; /* its one argument is the core's error code */

/* With every option at its default. */
PyObject *glue_encode_plainly(PyObject *engine, PyObject *text);
PyObject *glue_decode_plainly(PyObject *engine, PyObject *ids);

/* ---- shortcut.c ---- */

PyObject *glue_shortcut(PyObject *module, PyObject *args);

#endif
