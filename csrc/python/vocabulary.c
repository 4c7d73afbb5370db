/* Looking tokens up, and spelling them as their ecosystem does.
 *
 * A byte model's ordinary tokens are spelled in GPT-2's alphabet, which has a printable character
 * for each byte, so that a space reads "Ġ". Every other token is spelled as its own text. */
#include "engine.h"

#include "../core/model/file.h"

/* ---- GPT-2's alphabet ----
 *
 * A visible byte is its own code point. The hidden ones get those from 256 on, in order. They are
 * the bytes up to the space, those from DEL to the no-break space, and the soft hyphen. */

enum { SPACE = 0x20, DEL = 0x7f, NO_BREAK_SPACE = 0xa0, SOFT_HYPHEN = 0xad };
enum {
    FOR_NUL = 256,
    FOR_DEL = FOR_NUL + SPACE + 1,
    FOR_SOFT_HYPHEN = FOR_DEL + NO_BREAK_SPACE - DEL + 1
};

static Py_UCS4 char_of(uint8_t byte) {
    if (byte <= SPACE) return FOR_NUL + (Py_UCS4)byte;
    if (byte >= DEL && byte <= NO_BREAK_SPACE) return FOR_DEL + (Py_UCS4)(byte - DEL);
    return byte == SOFT_HYPHEN ? FOR_SOFT_HYPHEN : byte;
}

/* For a character outside the alphabet, the result is a byte that char_of() does not take back. */
static uint8_t byte_of(Py_UCS4 c) {
    if (c == FOR_SOFT_HYPHEN) return SOFT_HYPHEN;
    return (uint8_t)(c >= FOR_DEL ? c - FOR_DEL + DEL : c);
}

static PyObject *in_alphabet(bpe_slice token) {
    Py_UCS4 greatest = 0;
    for (size_t i = 0; i < token.size; i++) greatest = BPE_MAX(greatest, char_of(token.data[i]));
    PyObject *str = PyUnicode_New((Py_ssize_t)token.size, greatest);
    if (!str) return NULL;
    int kind = (int)PyUnicode_KIND(str);
    void *chars = PyUnicode_DATA(str);
    for (size_t i = 0; i < token.size; i++)
        PyUnicode_WRITE(kind, chars, (Py_ssize_t)i, char_of(token.data[i]));
    return str;
}

/* ---- From an id ---- */

/* The ValueError for an id that has no token. `where` follows the id in the message. */
static PyObject *no_token(const glue_engine *engine, PyObject *number, const char *where) {
    size_t count = bpe_vocab_size(engine->model);
    if ((size_t)PyNumber_AsSsize_t(number, NULL) < count)
        return PyErr_Format(PyExc_ValueError, "id %S%s has no token", number, where);
    return PyErr_Format(PyExc_ValueError, "id %S%s is out of range: ids run from 0 to %zu", number,
                        where, count - 1);
}

PyObject *glue_no_token(const glue_engine *engine, PyObject *number) {
    return no_token(engine, number, "");
}

/* refuse(id, where) */
PyObject *glue_engine_refuse(PyObject *self, PyObject *args) {
    PyObject *number;
    const char *where;
    if (!PyArg_ParseTuple(args, "O!s", &PyLong_Type, &number, &where)) return NULL;
    return no_token((glue_engine *)self, number, where);
}

static PyObject *make_spelling(const bpe_model *model, uint32_t id) {
    if (bpe_is_byte_level(model) && bpe_token_kind(model, id) == BPE_NORMAL)
        return in_alphabet(bpe_token_text(model, id));
    ptrdiff_t size = bpe_id_to_token(model, id, NULL, 0);
    char *text = PyMem_Malloc((size_t)size);
    if (!text) return PyErr_NoMemory();
    bpe_id_to_token(model, id, text, (size_t)size);
    PyObject *str = PyUnicode_DecodeUTF8(text, size, "replace");
    PyMem_Free(text);
    return str;
}

PyObject *glue_spelling(const glue_engine *engine, glue_worker *worker, uint32_t id) {
    if (!glue_open_table(&worker->spellings)) return NULL;
    PyObject **kept = &worker->spellings.by_id[id];
    if (!*kept) *kept = make_spelling(engine->model, id);
    return Py_XNewRef(*kept);
}

PyObject *glue_id_to_token(glue_engine *engine, PyObject *number) {
    uint32_t id;
    if (!glue_read_id(number, &id)) return NULL;
    glue_worker *worker = glue_borrow_worker(engine);
    if (!worker) return NULL;
    /* An id that has been spelled needs no check, which would read three more tables. */
    const glue_table *spellings = &worker->spellings;
    bool is_kept = spellings->by_id && id < spellings->count && spellings->by_id[id];
    bool has_token = is_kept || bpe_token_kind(engine->model, id) >= 0;
    PyObject *str = has_token ? glue_spelling(engine, worker, id) : glue_no_token(engine, number);
    glue_return_worker(engine, worker);
    return str;
}

static PyObject *decode_inside(const glue_engine *engine, glue_worker *worker, uint32_t id) {
    if (!worker->decoder) worker->decoder = bpe_decoder_new(engine->model, 0);
    if (!worker->decoder) return PyErr_NoMemory();
    const char *text;
    ptrdiff_t size = bpe_decode_inside(worker->decoder, id, &text);
    return size < 0 ? PyErr_NoMemory() : PyBytes_FromStringAndSize(text, size);
}

PyObject *glue_token_bytes(glue_engine *engine, PyObject *number) {
    uint32_t id;
    if (!glue_read_id(number, &id)) return NULL;
    if (bpe_token_kind(engine->model, id) < 0) return glue_no_token(engine, number);
    glue_worker *worker = glue_borrow_worker(engine);
    if (!worker) return NULL;
    PyObject *bytes = decode_inside(engine, worker, id);
    glue_return_worker(engine, worker);
    return bytes;
}

/* ---- From a spelling. Each find_ function gives an id, or -1. ---- */

/* A byte model may have an ordinary token with the same bytes as a special or an added one. */
static int32_t find_as_text(const bpe_model *model, const char *text, size_t size) {
    if (!bpe_is_byte_level(model)) return bpe_token_to_id(model, text, size);
    const unsigned other_kinds = ~BPE_KIND(BPE_NORMAL);
    uint32_t other =
        size ? bpe_find(model, (const uint8_t *)text, size, other_kinds) : BPE_NO_SYMBOL;
    int32_t id = other == BPE_NO_SYMBOL ? bpe_token_to_id(model, text, size) : (int32_t)other;
    return id >= 0 && bpe_token_kind(model, (uint32_t)id) != BPE_NORMAL ? id : -1;
}

/* `bytes` has room for one for each character. */
static int32_t find_in_alphabet(const bpe_model *model, PyObject *str, uint8_t *bytes) {
    Py_ssize_t length = PyUnicode_GET_LENGTH(str);
    for (Py_ssize_t i = 0; i < length; i++) {
        Py_UCS4 c = PyUnicode_READ_CHAR(str, i);
        bytes[i] = byte_of(c);
        if (char_of(bytes[i]) != c) return -1;
    }
    int32_t id = bpe_token_to_id(model, (const char *)bytes, (size_t)length);
    return id >= 0 && bpe_token_kind(model, (uint32_t)id) == BPE_NORMAL ? id : -1;
}

PyObject *glue_token_to_id(glue_engine *engine, PyObject *str) {
    if (!PyUnicode_Check(str))
        return PyErr_Format(PyExc_TypeError, "a token is spelled as a str, not %s",
                            Py_TYPE(str)->tp_name);
    PyObject *utf8 = PyUnicode_AsEncodedString(str, "utf-8", "surrogatepass");
    if (!utf8) return NULL;
    char *text = PyBytes_AS_STRING(utf8);
    int32_t id = find_as_text(engine->model, text, (size_t)PyBytes_GET_SIZE(utf8));
    Py_DECREF(utf8);
    if (id < 0 && bpe_is_byte_level(engine->model)) {
        uint8_t *bytes = PyMem_Malloc((size_t)PyUnicode_GET_LENGTH(str));
        if (!bytes) return PyErr_NoMemory();
        id = find_in_alphabet(engine->model, str, bytes);
        PyMem_Free(bytes);
    }
    return id < 0 ? Py_NewRef(Py_None) : PyLong_FromLong(id);
}

/* ---- The tokens that have a role ---- */

/* settings(the model's file): its configuration, export settings, pad piece and unknown id. Python
 * would have to pass over every piece of the file to find them. */
PyObject *glue_engine_settings(PyObject *self, PyObject *args) {
    const char *data;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "y#", &data, &size)) return NULL;
    bpe_file file;
    bpe_error error;
    if (!bpe_parse(&file, (bpe_slice){(const uint8_t *)data, (size_t)size}, &error))
        return PyErr_Format(PyExc_ValueError, "%s", error.message);
    return Py_BuildValue("y#y#y#i", file.config.data, (Py_ssize_t)file.config.size,
                         file.export_settings.data, (Py_ssize_t)file.export_settings.size,
                         file.pad_piece.data, (Py_ssize_t)file.pad_piece.size,
                         ((glue_engine *)self)->model->unk_id);
}
