/* An Engine's encoding: of one text to a Python object, and of many to a pair of Numbers. */
#include "engine.h"

#include "../core/encode/batch.h"
#include "../train/train.h"

enum {
    LONG_TEXT = 4096, /* from this size on, other threads gain more than detaching costs */
    SPARE_IDS = 16,   /* with room for this many beyond the text's size, bpe_encode is fastest */
    MARKERS = 2       /* BOS and EOS */
};

/* ---- One text, while the thread need not be attached ---- */

BPE_INLINE bool has_offsets(glue_form form) {
    return form == GLUE_AS_SPANS || form == GLUE_AS_TOKENS;
}

static bool ensure_encoder(const glue_engine *engine, glue_worker *worker) {
    if (!worker->encoder) worker->encoder = bpe_encoder_new(engine->model, worker->cache_size);
    return worker->encoder != NULL;
}

BPE_INLINE ptrdiff_t run_core(bpe_encoder *encoder, const glue_text *text,
                              const glue_request *request, void *out, size_t room) {
    bpe_options options = request->options;
    if (text->valid) options.flags |= BPE_VALID;
    bpe_token *tokens = has_offsets(request->form) ? out : NULL;
    if (tokens) return bpe_tokenize(encoder, text->data, text->size, &options, tokens, room);
    return bpe_encode(encoder, text->data, text->size, &options, out, room);
}

/* Writes a BOS or an EOS as item `index` of `out`. It spans nothing, at `offset` in the text. */
BPE_INLINE void write_marker(glue_form form, void *out, size_t index, int id, size_t offset) {
    if (form == GLUE_AS_IDS) ((uint32_t *)out)[index] = (uint32_t)id;
    if (has_offsets(form)) ((bpe_token *)out)[index] = (bpe_token){(uint32_t)id, offset, offset};
}

/* Encodes to `worker->ids`, which grows as needed. Returns the number of tokens, or an error code.
 */
BPE_INLINE ptrdiff_t encode_text(const glue_engine *engine, glue_worker *worker, glue_text *text,
                                 const glue_request *request) {
    bpe_buffer *to = &worker->ids;
    bool is_converted = text->width != 0;
    if (is_converted && !glue_to_utf8(engine->to_utf8, text, &worker->utf8))
        return BPE_ERROR_MEMORY;
    if (!ensure_encoder(engine, worker)) return BPE_ERROR_MEMORY;

    bool has_bos = request->bos >= 0 && !(request->options.flags & BPE_CONTINUED);
    bool has_eos = request->eos >= 0 && !(request->options.flags & BPE_UNFINISHED);
    size_t item_size = has_offsets(request->form) ? sizeof(bpe_token) : sizeof(uint32_t);
    size_t room = request->form == GLUE_AS_COUNT ? 0 : text->size + SPARE_IDS;
    size_t count;
    for (;;) { /* a second time if normalizing made the text longer than the room */
        size_t capacity = to->capacity;
        if (!bpe_reserve(to, room + MARKERS, item_size)) return BPE_ERROR_MEMORY;
        if (to->capacity != capacity) bpe_prefer_huge_pages(to->data, to->capacity);
        void *after_bos = to->data + (has_bos ? item_size : 0);
        ptrdiff_t result = run_core(worker->encoder, text, request, after_bos, room);
        if (result < 0) return result;
        count = (size_t)result;
        if (count <= room || request->form == GLUE_AS_COUNT) break;
        room = count;
    }
    if (has_bos) {
        write_marker(request->form, to->data, 0, request->bos, 0);
        count++;
    }
    if (has_eos) {
        write_marker(request->form, to->data, count, request->eos, text->size);
        count++;
    }
    if (is_converted && has_offsets(request->form))
        glue_count_in_characters(text->owner, BPE_ITEMS(bpe_token, *to), count);
    return (ptrdiff_t)count;
}

/* ---- One text to a Python object ---- */

static PyObject *make_result(const glue_engine *engine, glue_worker *worker,
                             const glue_request *request, size_t count) {
    switch (request->form) {
    case GLUE_AS_IDS: return glue_id_list(&worker->ints, BPE_ITEMS(uint32_t, worker->ids), count);
    case GLUE_AS_SPANS: return glue_span_bytes(BPE_ITEMS(bpe_token, worker->ids), count);
    case GLUE_AS_TOKENS: return glue_token_list(engine, worker, request->token_type, count);
    default: return PyLong_FromSize_t(count);
    }
}

PyObject *glue_encode(glue_engine *engine, PyObject *given, const glue_request *request) {
    glue_text text;
    if (!glue_take_text(&text, given)) return NULL;
    PyObject *result = NULL;
    glue_worker *worker = glue_borrow_worker(engine);
    if (worker) {
        PyThreadState *detached = text.size >= LONG_TEXT ? PyEval_SaveThread() : NULL;
        ptrdiff_t count = encode_text(engine, worker, &text, request);
        if (detached) PyEval_RestoreThread(detached);
        result = count < 0 ? glue_raise(engine->state, count)
                           : make_result(engine, worker, request, (size_t)count);
        glue_return_worker(engine, worker);
    }
    Py_DECREF(text.owner);
    return result;
}

/* Reads the tuple (flags, allowed ids as bytes, dropout, seed, bos, eos) into a glue_request. The
 * tuple outlives the call that it was passed to. */
static int read_options(PyObject *tuple, void *address) {
    glue_request *request = address;
    const char *allowed;
    Py_ssize_t allowed_size;
    unsigned long long seed;
    if (!PyArg_ParseTuple(tuple, "Iy#dKii", &request->options.flags, &allowed, &allowed_size,
                          &request->options.dropout, &seed, &request->bos, &request->eos))
        return 0;
    request->options.allowed = (const void *)allowed;
    request->options.allowed_count = (size_t)allowed_size / sizeof(uint32_t);
    request->options.seed = seed;
    return 1;
}

/* encode(options, form, text, the type of a token) */
PyObject *glue_engine_encode(PyObject *self, PyObject *args) {
    glue_request request = {0};
    PyObject *text;
    int form;
    if (!PyArg_ParseTuple(args, "O&iOO", read_options, &request, &form, &text, &request.token_type))
        return NULL;
    request.form = (glue_form)form;
    return glue_encode((glue_engine *)self, text, &request);
}

/* ---- Many documents to a pair of Numbers ---- */

typedef struct {
    glue_engine *engine;
    glue_worker *worker;
    glue_request request;
    int fresh_seeds;            /* whether each document gets a dropout seed of its own */
    glue_numbers *ids, *ends;   /* the output: ids, and where each document's ids end */
    size_t ids_size, ends_size; /* their sizes before this batch */
    bool is_short;              /* too short to be worth detaching for */
    PyThreadState *detached;
} batch;

static void begin_batch(batch *b) {
    b->ids_size = b->ids->items.size;
    b->ends_size = b->ends->items.size;
    b->detached = b->is_short ? NULL : PyEval_SaveThread();
    bpe_batch_begin(b->worker->encoder, &b->ids->items, &b->ends->items, b->request.bos,
                    b->request.eos);
}

static ptrdiff_t add_document(batch *b, glue_text *text) {
    glue_numbers_expect(b->ids, text->size); /* an id, of four bytes, for every four characters */
    if (text->width && !glue_to_utf8(b->engine->to_utf8, text, &b->worker->utf8))
        return BPE_ERROR_MEMORY;
    bpe_options options = b->request.options;
    if (text->valid) options.flags |= BPE_VALID;
    if (b->fresh_seeds) b->request.options.seed++;
    return bpe_batch_add(b->worker->encoder, text->data, text->size, &options);
}

/* A batch that fails leaves its output as it was. */
static PyObject *end_batch(batch *b, ptrdiff_t status) {
    int last_status = bpe_batch_end(b->worker->encoder);
    if (status == BPE_OK) status = last_status;
    if (b->detached) PyEval_RestoreThread(b->detached);
    if (status == BPE_OK) Py_RETURN_NONE;
    b->ids->items.size = b->ids_size;
    b->ends->items.size = b->ends_size;
    return glue_raise(b->engine->state, status);
}

static PyObject *add_texts(batch *b, PyObject *list) {
    if (!ensure_encoder(b->engine, b->worker)) return PyErr_NoMemory();
    Py_ssize_t count = PyList_GET_SIZE(list), taken = 0;
    if (!bpe_reserve(&b->worker->texts, (size_t)count, sizeof(glue_text))) return PyErr_NoMemory();
    glue_text *texts = BPE_ITEMS(glue_text, b->worker->texts);
    while (taken < count && glue_take_text(&texts[taken], PyList_GET_ITEM(list, taken))) taken++;
    PyObject *result = NULL;
    if (taken == count) {
        begin_batch(b);
        ptrdiff_t status = BPE_OK;
        for (Py_ssize_t i = 0; i < count && status == BPE_OK; i++)
            status = add_document(b, &texts[i]);
        result = end_batch(b, status);
    }
    for (Py_ssize_t i = 0; i < taken; i++) Py_DECREF(texts[i].owner);
    return result;
}

static PyObject *add_block(batch *b, const bpe_documents *block) {
    if (!ensure_encoder(b->engine, b->worker)) return PyErr_NoMemory();
    uint32_t flags = b->request.options.flags;
    size_t offset = 0, index = 0;
    bpe_documents document;
    begin_batch(b);
    ptrdiff_t status = BPE_OK;
    while (status == BPE_OK && bpe_next_document(block, &offset, &index, &document)) {
        glue_text text = {.data = document.text, .size = document.size};
        b->request.options.flags = flags | document.flags;
        status = add_document(b, &text);
    }
    return end_batch(b, status);
}

static PyObject *encode_texts(batch *b, PyObject *list) {
    b->worker = glue_borrow_worker(b->engine);
    if (!b->worker) return NULL;
    PyObject *result = add_texts(b, list);
    glue_return_worker(b->engine, b->worker);
    return result;
}

PyObject *glue_encode_list(glue_engine *engine, PyObject *texts, size_t size,
                           const glue_request *request) {
    const uint64_t first_start = 0;
    batch b = {.engine = engine, .request = *request, .is_short = size < LONG_TEXT};
    PyTypeObject *numbers = engine->state->numbers_type;
    b.ids = glue_numbers_new(numbers, sizeof(uint32_t), size + SPARE_IDS);
    if (!b.ids) return NULL;
    b.ends = glue_numbers_new(numbers, sizeof(uint64_t), (size_t)PyList_GET_SIZE(texts) + 1);
    PyObject *result = NULL;
    if (b.ends) {
        bpe_append(&b.ends->items, &first_start, sizeof first_start); /* there is room */
        result = encode_texts(&b, texts);
    }
    if (result) {
        glue_numbers_trim(b.ids);
        Py_SETREF(result, PyTuple_Pack(2, b.ids, b.ends));
    }
    Py_DECREF(b.ids);
    Py_XDECREF(b.ends);
    return result;
}

/* encode_texts(options, fresh_seeds, ids, ends, a list of texts that no other thread has) */
PyObject *glue_engine_encode_texts(PyObject *self, PyObject *args) {
    batch b = {.engine = (glue_engine *)self};
    PyTypeObject *numbers = b.engine->state->numbers_type;
    PyObject *list;
    if (!PyArg_ParseTuple(args, "O&pO!O!O!", read_options, &b.request, &b.fresh_seeds, numbers,
                          &b.ids, numbers, &b.ends, &PyList_Type, &list))
        return NULL;
    return encode_texts(&b, list);
}

/* encode_block(options, fresh_seeds, ids, ends, data, document ends or None, the block's flags) */
PyObject *glue_engine_encode_block(PyObject *self, PyObject *args) {
    batch b = {.engine = (glue_engine *)self};
    PyTypeObject *numbers = b.engine->state->numbers_type;
    Py_buffer data, ends;
    uint32_t flags;
    if (!PyArg_ParseTuple(args, "O&pO!O!y*z*I", read_options, &b.request, &b.fresh_seeds, numbers,
                          &b.ids, numbers, &b.ends, &data, &ends, &flags))
        return NULL;
    PyObject *result = NULL;
    b.worker = glue_borrow_worker(b.engine);
    if (b.worker) {
        size_t count = (size_t)ends.len / sizeof(uint64_t);
        bpe_documents block = {data.buf, (size_t)data.len, ends.buf, count, flags};
        result = add_block(&b, &block);
        glue_return_worker(b.engine, b.worker);
    }
    PyBuffer_Release(&data);
    PyBuffer_Release(&ends);
    return result;
}
