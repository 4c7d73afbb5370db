/* Tokens with their places in the caller's text, as Python gets them. */
#include "engine.h"

/* ---- From offsets in UTF-8 to offsets in a str ---- */

/* Walks a str as to_utf8.c has converted it. */
typedef struct {
    const void *chars;
    int width;
    Py_ssize_t length, index;
    size_t offset; /* of the character at `index`, in UTF-8 */
} char_cursor;

/* Moves over the characters that end at or before `offset`, and returns how many there are. */
BPE_INLINE size_t chars_before(char_cursor *cursor, size_t offset) {
    while (cursor->offset < offset) {
        Py_UCS4 c = PyUnicode_READ(cursor->width, cursor->chars, cursor->index);
        size_t size = 1u + (c > 0x7f) + (c > 0x7ff) + (c > 0xffff);
        bool is_pair = BPE_RARELY(Py_UNICODE_IS_HIGH_SURROGATE(c)) &&
                       cursor->index + 1 < cursor->length &&
                       Py_UNICODE_IS_LOW_SURROGATE(
                           PyUnicode_READ(cursor->width, cursor->chars, cursor->index + 1));
        if (is_pair) size = BPE_MAX_CHAR_SIZE;
        if (cursor->offset + size > offset) break;
        cursor->offset += size;
        cursor->index += is_pair ? 2 : 1;
    }
    return (size_t)cursor->index;
}

void glue_count_in_characters(PyObject *str, bpe_token *tokens, size_t count) {
    char_cursor cursor = {.chars = PyUnicode_DATA(str),
                          .width = (int)PyUnicode_KIND(str),
                          .length = PyUnicode_GET_LENGTH(str)};
    for (size_t i = 0; i < count; i++) { /* the core's offsets never decrease */
        tokens[i].start = chars_before(&cursor, tokens[i].start);
        tokens[i].end = chars_before(&cursor, tokens[i].end);
    }
}

/* ---- The results ---- */

PyObject *glue_span_bytes(const bpe_token *tokens, size_t count) {
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(count * sizeof(int64_t[3])));
    if (!bytes) return NULL;
    int64_t *out = (void *)PyBytes_AS_STRING(bytes);
    for (size_t i = 0; i < count; i++) {
        *out++ = tokens[i].id;
        *out++ = (int64_t)tokens[i].start;
        *out++ = (int64_t)tokens[i].end;
    }
    return bytes;
}

enum { TOKEN_FIELDS = 4, FETCHED_AHEAD = 8 };

/* Ints and a str can be in no cycle, so the garbage collector is never told of the tuple. */
BPE_INLINE PyObject *make_token(const glue_engine *engine, glue_worker *worker, PyTypeObject *type,
                                const bpe_token *token) {
    PyTupleObject *tuple = PyObject_GC_NewVar(PyTupleObject, type, TOKEN_FIELDS);
    if (!tuple) return NULL;
#if PY_VERSION_HEX >= 0x030e0000
    tuple->ob_hash = -1; /* not yet computed */
#endif
    PyObject *id = glue_int(&worker->ints, token->id);
    PyObject *text = Py_XNewRef(worker->spellings.by_id[token->id]);
    if (BPE_RARELY(!text) && id) text = glue_spelling(engine, worker, token->id);
    PyObject *start = id && text ? glue_int(&worker->ints, token->start) : NULL;
    PyObject *end = start ? glue_int(&worker->ints, token->end) : NULL;
    PyTuple_SET_ITEM(tuple, 0, id);
    PyTuple_SET_ITEM(tuple, 1, text);
    PyTuple_SET_ITEM(tuple, 2, start);
    PyTuple_SET_ITEM(tuple, 3, end);
    if (end) return (PyObject *)tuple;
    Py_DECREF(tuple);
    return NULL;
}

PyObject *glue_token_list(const glue_engine *engine, glue_worker *worker, PyObject *type,
                          size_t count) {
    if (!PyType_Check(type) || !PyType_IsSubtype((PyTypeObject *)type, &PyTuple_Type))
        return PyErr_Format(PyExc_TypeError, "tokens are made as a named tuple, not as %R", type);
    if (!glue_open_table(&worker->ints) || !glue_open_table(&worker->spellings)) return NULL;
    const bpe_token *tokens = BPE_ITEMS(bpe_token, worker->ids);
    PyObject *list = PyList_New((Py_ssize_t)count);
    if (!list) return NULL;
    PyObject_GC_UnTrack(list); /* or each collection that the new tuples set off would walk it */
    for (size_t i = 0; i < count; i++) {
        if (i + 2 * FETCHED_AHEAD < count) { /* first the tables' entries, then their objects */
            BPE_PREFETCH(&worker->ints.by_id[tokens[i + 2 * FETCHED_AHEAD].id]);
            BPE_PREFETCH(&worker->spellings.by_id[tokens[i + 2 * FETCHED_AHEAD].id]);
            BPE_PREFETCH(worker->ints.by_id[tokens[i + FETCHED_AHEAD].id]);
            BPE_PREFETCH(worker->spellings.by_id[tokens[i + FETCHED_AHEAD].id]);
        }
        PyObject *token = make_token(engine, worker, (PyTypeObject *)type, &tokens[i]);
        if (!token) {
            Py_DECREF(list);
            return NULL;
        }
        PyList_SET_ITEM(list, (Py_ssize_t)i, token);
    }
    PyObject_GC_Track(list);
    return list;
}
