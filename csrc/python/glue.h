/* The glue: the few calls that make or read Python objects in bulk, where cffi's own cost would
 * dominate. It is a second extension module in the library that cffi builds, and
 * bpecore/_native/_glue.pyi declares it.
 *
 * It uses CPython's public headers alone and is built for each version. All that it keeps belongs
 * to a module or to an object, so interpreters share nothing. "Attached" below means that the
 * thread may touch Python objects: it holds the GIL, where there is one. */
#ifndef BPE_GLUE_H
#define BPE_GLUE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "../core/base/base.h"

/* Before 3.13 there is always a GIL, and it does the job of a critical section. */
#ifndef Py_BEGIN_CRITICAL_SECTION
#define Py_BEGIN_CRITICAL_SECTION(object) {
#define Py_END_CRITICAL_SECTION() }
#endif

/* ---- module.c ---- */

/* For each mask of eight bits, the order in which a SIMD shuffle gathers 16 bytes. */
typedef struct {
    uint8_t by_mask[256][16];
} glue_shuffles;

typedef struct {
    PyObject *error; /* an exception whose one argument is the core's error code */
    PyTypeObject *engine_type, *numbers_type;
    glue_shuffles to_utf8, from_utf8;
} glue_state;

/* The state of the module that made `type` or one of its bases. */
glue_state *glue_state_of(PyTypeObject *type);

/* Raises the exception for one of the core's error codes, and returns NULL. */
PyObject *glue_raise(const glue_state *state, ptrdiff_t code);

/* The last step of a tp_dealloc. */
void glue_free_object(PyObject *object);

/* ---- numbers.c: a growing array of uint32 or uint64 that Python sees as a buffer ---- */

typedef struct glue_numbers {
    PyObject base;
    bpe_buffer items;
    size_t item_size;
    size_t paged;               /* bytes of `items` that have their pages */
    Py_ssize_t exports;         /* views of `items`, which must not move while there are any */
    struct glue_numbers *spare; /* NULL, or an empty array that inherits this one's memory */
} glue_numbers;

extern PyType_Spec glue_numbers_spec;

/* Makes an empty one with room for `room` items. */
glue_numbers *glue_numbers_new(PyTypeObject *type, size_t item_size, size_t room);

/* Gives back the room that was not used, if it can. */
void glue_numbers_trim(glue_numbers *numbers);

/* A hint that about `size` bytes will be appended. */
void glue_numbers_expect(glue_numbers *numbers, size_t size);

/* ---- to_utf8.c: a str or a buffer as UTF-8 ---- */

typedef struct {
    PyObject *owner; /* a reference that keeps `data` alive */
    const char *data;
    size_t size;  /* in code points if `width` is set, and otherwise in bytes */
    size_t width; /* bytes in a code point, or 0 if the text needs no converting */
    bool valid;   /* whether it is known to be UTF-8, once it is converted */
} glue_text;

/* Finds the characters of `object`. False with an exception if it is not text. */
bool glue_take_text(glue_text *text, PyObject *object);

/* Converts a text that has a `width` into `utf8`, and points it there. The thread need not be
 * attached. With no `shuffles` it uses no SIMD. False if memory runs out. */
bool glue_to_utf8(const glue_shuffles *shuffles, glue_text *text, bpe_buffer *utf8);
void glue_make_to_utf8_shuffles(glue_shuffles *shuffles);

/* ---- from_utf8.c: UTF-8 as a str ---- */

/* Gives what PyUnicode_DecodeUTF8 gives. With no `shuffles` it uses no SIMD. */
PyObject *glue_from_utf8(const glue_shuffles *shuffles, const char *utf8, size_t size,
                         const char *errors);
void glue_make_from_utf8_shuffles(glue_shuffles *shuffles);

/* ---- lists.c: ids to Python lists and back ---- */

/* An object for each id, made when that id first needs one. */
typedef struct {
    PyObject **by_id; /* NULL until the table is opened */
    size_t count;
} glue_table;

/* False with an exception if memory runs out. */
BPE_INLINE bool glue_open_table(glue_table *table) {
    if (!table->by_id) table->by_id = calloc(table->count, sizeof *table->by_id);
    if (!table->by_id) PyErr_NoMemory();
    return table->by_id != NULL;
}
void glue_release_table(glue_table *table);

/* Any number as an int. One that is small enough comes from an open table of ints. */
BPE_INLINE PyObject *glue_int(glue_table *ints, size_t number) {
    if (number >= ints->count) return PyLong_FromSize_t(number);
    if (BPE_RARELY(!ints->by_id[number])) ints->by_id[number] = PyLong_FromSize_t(number);
    return Py_XNewRef(ints->by_id[number]);
}

/* Every id must be below `ints->count`. */
PyObject *glue_id_list(glue_table *ints, const uint32_t *ids, size_t count);

/* Reads a list or a tuple into the start of `ids`, and returns the count or an error code. An int
 * that does not fit becomes GLUE_NO_ID, and an item of any other type is BPE_ERROR_ID. */
ptrdiff_t glue_read_ids(PyObject *sequence, bpe_buffer *ids);
#define GLUE_NO_ID UINT32_MAX

/* Reads one integer of any type in that way. False with an exception if it is none. */
bool glue_read_id(PyObject *number, uint32_t *id);

/* ---- engine.c, tokenizer.c, rows.c, stream.c ---- */

extern PyType_Spec glue_engine_spec, glue_tokenizer_spec, glue_rows_spec, glue_stream_spec;

#endif
