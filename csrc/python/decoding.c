/* An Engine's decoding. */
#include "engine.h"

/* Copies `ids` to the start of the worker's scratch. Returns their count, or -1 with an exception.
 * A buffer is copied too, since it need not be aligned and its owner may change it meanwhile. */
static ptrdiff_t read_ids(const glue_engine *engine, glue_worker *worker, PyObject *ids) {
    ptrdiff_t count;
    if (PyList_CheckExact(ids) || PyTuple_CheckExact(ids)) {
        count = glue_read_ids(ids, &worker->ids);
    } else {
        Py_buffer view;
        if (PyObject_GetBuffer(ids, &view, PyBUF_SIMPLE) < 0) return -1;
        bool copied = bpe_append(&worker->ids, view.buf, (size_t)view.len);
        count = copied ? (ptrdiff_t)BPE_COUNT(uint32_t, worker->ids) : BPE_ERROR_MEMORY;
        worker->ids.size = 0;
        PyBuffer_Release(&view);
    }
    if (count >= 0) return count;
    glue_raise(engine->state, count);
    return -1;
}

/* Moves the ids that have a token to the front, and returns how many they are. */
static size_t keep_valid_ids(const bpe_model *model, uint32_t *ids, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (bpe_token_kind(model, ids[i]) >= 0) ids[kept++] = ids[i];
    return kept;
}

/* Decodes the first `count` of the worker's ids: to bytes if `errors` is NULL, or else to a str. */
static PyObject *run_decoder(const glue_engine *engine, glue_worker *worker, size_t count,
                             uint32_t flags, const char *errors) {
    if (!worker->decoder) worker->decoder = bpe_decoder_new(engine->model, 0);
    if (!worker->decoder) return PyErr_NoMemory();
    const char *text;
    bpe_decoder_reset(worker->decoder, flags);
    ptrdiff_t size =
        bpe_decoder_feed(worker->decoder, BPE_ITEMS(uint32_t, worker->ids), count, true, &text);
    if (size < 0) return glue_raise(engine->state, size);
    PyObject *result = errors ? glue_from_utf8(engine->from_utf8, text, (size_t)size, errors)
                              : PyBytes_FromStringAndSize(text, size);
    if (size > GLUE_KEPT_SCRATCH) {
        bpe_decoder_free(worker->decoder);
        worker->decoder = NULL;
    }
    return result;
}

/* CPython deals with invalid UTF-8, except that a codepoint model has a "replace" of its own, which
 * is SentencePiece's. */
static PyObject *decode_ids(const glue_engine *engine, glue_worker *worker, size_t count,
                            glue_decoding how) {
    uint32_t flags = how.skip_special ? BPE_SKIP_SPECIAL : 0;
    if (bpe_is_byte_level(engine->model) || !how.errors || strcmp(how.errors, "replace") != 0)
        return run_decoder(engine, worker, count, flags | BPE_RAW_BYTES, how.errors);

    /* Valid text, the usual kind, is checked once this way and not twice. A skipped token or a
     * denormalizer could make valid text of bytes that the core would have replaced. */
    if (!how.skip_special && !(engine->traits & BPE_TRAIT_DENORMALIZES)) {
        PyObject *text = run_decoder(engine, worker, count, BPE_RAW_BYTES, "strict");
        if (text || !PyErr_ExceptionMatches(PyExc_UnicodeDecodeError)) return text;
        PyErr_Clear();
    }
    return run_decoder(engine, worker, count, flags, "replace");
}

PyObject *glue_decode(glue_engine *engine, PyObject *ids, glue_decoding how) {
    glue_worker *worker = glue_borrow_worker(engine);
    if (!worker) return NULL;
    PyObject *result = NULL;
    ptrdiff_t given = read_ids(engine, worker, ids);
    if (given >= 0) {
        size_t count = (size_t)given;
        if (how.skip_invalid)
            count = keep_valid_ids(engine->model, BPE_ITEMS(uint32_t, worker->ids), count);
        result = decode_ids(engine, worker, count, how);
    }
    glue_return_worker(engine, worker);
    return result;
}

/* decode(ids, skip_special, skip_invalid, errors or None) */
PyObject *glue_engine_decode(PyObject *self, PyObject *args) {
    PyObject *ids;
    int skip_special, skip_invalid;
    const char *errors;
    if (!PyArg_ParseTuple(args, "Oppz", &ids, &skip_special, &skip_invalid, &errors)) return NULL;
    glue_decoding how = {skip_special != 0, skip_invalid != 0, errors};
    return glue_decode((glue_engine *)self, ids, how);
}
