/* The Engine type, and its encoding. */
#include "engine.h"

enum { CACHE_SIZE = 24 << 20, WORTH_THE_GIL = 1 << 12 };
enum { AS_IDS, AS_COUNT, AS_SPANS };

PyObject *glue_error, *glue_engine_type;

typedef struct {
    bpe_options options;
    int form;
    bool prepared; /* by the Python pipeline, which may have found the words too */
    const uint64_t *ends;
    size_t count;
} request;

/* Encodes to the free end of `to`, growing it as needed. Runs without the GIL. */
BPE_INLINE ptrdiff_t encode_onto(const engine *self, worker *w, glue_text *given, request *r,
                                 bpe_buffer *to) {
    if (given->width && !glue_convert(given, &w->utf8)) return BPE_ERROR_MEMORY;
    const char *text = given->data;
    size_t size = given->size;
    r->options.flags = (r->options.flags & ~(uint32_t)BPE_VALID) | (given->valid ? BPE_VALID : 0);
    size_t item = r->form == AS_SPANS ? sizeof(bpe_token) : sizeof(uint32_t);
    size_t room = r->form == AS_COUNT ? 0 : size + 16;
    if (!w->encoder && !(w->encoder = bpe_encoder_new(self->model, CACHE_SIZE)))
        return BPE_ERROR_MEMORY;
    for (;;) {
        size_t capacity = to->capacity;
        if (!bpe_reserve(to, room, item)) return BPE_ERROR_MEMORY;
        if (to == &w->out && to->capacity != capacity)
            bpe_prefer_huge_pages(to->data, to->capacity);
        void *end = to->data + to->size;
        bpe_output out = {end, r->form == AS_SPANS ? end : NULL, room};
        ptrdiff_t count =
            r->prepared
                ? bpe_encode_words(w->encoder, text, size, r->ends, r->count, &r->options, out)
            : out.tokens ? bpe_tokenize(w->encoder, text, size, &r->options, end, room)
                         : bpe_encode(w->encoder, text, size, &r->options, end, room);
        if (count <= (ptrdiff_t)room || r->form == AS_COUNT) return count;
        room = (size_t)count;
    }
}

/* Takes over the text's reference. */
BPE_INLINE PyObject *encode_one(engine *self, glue_text *text, request *r) {
    worker *w = borrow(self);
    if (!w) return Py_DECREF(text->owner), NULL;
    PyThreadState *state = text->size >= WORTH_THE_GIL ? PyEval_SaveThread() : NULL;
    ptrdiff_t count = encode_onto(self, w, text, r, &w->out);
    if (state) PyEval_RestoreThread(state);
    Py_DECREF(text->owner);
    return give_back(
        self, w,
        count < 0 ? fail(count)
        : r->form == AS_IDS
            ? glue_id_list(BPE_ITEMS(uint32_t, w->out), (size_t)count, self->vocab_size)
        : r->form == AS_COUNT ? PyLong_FromSsize_t(count)
                              : glue_span_list(BPE_ITEMS(bpe_token, w->out), (size_t)count));
}

PyObject *glue_encode_plainly(PyObject *object, PyObject *given) {
    engine *self = (engine *)object;
    glue_text text;
    if (!glue_text_take(&text, given)) return NULL;
    return encode_one(self, &text, &(request){0});
}

/* Options are (flags, allowed ids as bytes, dropout, seed). The tuple outlives the call. */
static int read_options(PyObject *tuple, void *address) {
    bpe_options *options = address;
    const char *allowed;
    Py_ssize_t size;
    unsigned long long seed;
    if (!PyArg_ParseTuple(tuple, "Iy#dK", &options->flags, &allowed, &size, &options->dropout,
                          &seed))
        return 0;
    options->allowed = (const void *)allowed, options->allowed_count = (size_t)size / 4;
    options->seed = seed;
    return 1;
}

/* run(options, form, text, prepared, word_ends or None) */
static PyObject *engine_run(PyObject *self, PyObject *args) {
    request r = {0};
    PyObject *given;
    glue_text text;
    Py_buffer ends;
    int prepared;
    if (!PyArg_ParseTuple(args, "O&iOpz*", read_options, &r.options, &r.form, &given, &prepared,
                          &ends))
        return NULL;
    r.prepared = prepared, r.ends = ends.buf, r.count = (size_t)ends.len / 8;
    bool ok = glue_text_take(&text, given);
    PyObject *result = ok ? encode_one((engine *)self, &text, &r) : NULL;
    PyBuffer_Release(&ends);
    return result;
}

/* Where a run of documents goes. With `stride` set, each gets a dropout seed of its own. */
typedef struct {
    request request;
    glue_numbers *ids, *ends;
    size_t ids_size, ends_size;
    int stride;
} batch;

static ptrdiff_t add_document(const engine *self, worker *w, batch *b, glue_text *text) {
    glue_numbers_expect(b->ids, text->size); /* an id, of four bytes, for every four characters */
    ptrdiff_t count = encode_onto(self, w, text, &b->request, &b->ids->items);
    if (count < 0) return count;
    b->ids->items.size += (size_t)count * sizeof(uint32_t);
    b->request.options.seed += (uint64_t)b->stride;
    uint64_t end = BPE_COUNT(uint32_t, b->ids->items);
    return bpe_append(&b->ends->items, &end, sizeof end) ? BPE_OK : BPE_ERROR_MEMORY;
}

static PyThreadState *begin_batch(batch *b) {
    b->ids_size = b->ids->items.size, b->ends_size = b->ends->items.size;
    return PyEval_SaveThread();
}

/* A batch that fails leaves its output as it was. */
static PyObject *end_batch(batch *b, PyThreadState *state, ptrdiff_t status) {
    PyEval_RestoreThread(state);
    if (status == BPE_OK) Py_RETURN_NONE;
    b->ids->items.size = b->ids_size, b->ends->items.size = b->ends_size;
    return fail(status);
}

/* encode_texts(options, stride, ids, ends, list of texts) */
static PyObject *engine_encode_texts(PyObject *object, PyObject *args) {
    engine *self = (engine *)object;
    batch b = {0};
    PyObject *list, *result = NULL;
    if (!PyArg_ParseTuple(args, "O&pOOO!", read_options, &b.request.options, &b.stride, &b.ids,
                          &b.ends, &PyList_Type, &list))
        return NULL;
    worker *w = borrow(self);
    if (!w) return NULL;
    size_t count = (size_t)PyList_Size(list), taken = 0;
    if (!bpe_reserve(&w->texts, count, sizeof(glue_text)))
        return give_back(self, w, PyErr_NoMemory());
    glue_text *texts = BPE_ITEMS(glue_text, w->texts);
    while (taken < count && glue_text_take(&texts[taken], PyList_GetItem(list, (Py_ssize_t)taken)))
        taken++;
    if (taken == count) {
        PyThreadState *state = begin_batch(&b);
        ptrdiff_t status = BPE_OK;
        for (size_t i = 0; i < count && !status; i++) status = add_document(self, w, &b, &texts[i]);
        result = end_batch(&b, state, status);
    }
    for (size_t i = 0; i < taken; i++) Py_DECREF(texts[i].owner);
    return give_back(self, w, result);
}

/* encode_block(options, stride, ids, ends, data, document ends or None, CONTINUED | UNFINISHED) */
static PyObject *engine_encode_block(PyObject *object, PyObject *args) {
    engine *self = (engine *)object;
    batch b = {0};
    Py_buffer data, ends;
    uint32_t place;
    if (!PyArg_ParseTuple(args, "O&pOOy*z*I", read_options, &b.request.options, &b.stride, &b.ids,
                          &b.ends, &data, &ends, &place))
        return NULL;
    PyObject *result = NULL;
    worker *w = borrow(self);
    if (w) {
        bpe_documents all = {data.buf, (size_t)data.len, ends.buf, (size_t)ends.len / 8, place},
                      one;
        uint32_t flags = b.request.options.flags;
        PyThreadState *state = begin_batch(&b);
        ptrdiff_t status = BPE_OK;
        for (size_t at = 0, i = 0; !status && bpe_next_document(&all, &at, &i, &one);) {
            b.request.options.flags = flags | one.flags;
            status = add_document(self, w, &b, &(glue_text){.data = one.text, .size = one.size});
        }
        result = give_back(self, w, end_batch(&b, state, status));
    }
    PyBuffer_Release(&data);
    PyBuffer_Release(&ends);
    return result;
}

/* token(id): as the file spells it, or None */
static PyObject *engine_token(PyObject *object, PyObject *number) {
    const bpe_model *model = ((engine *)object)->model;
    size_t id = (size_t)PyNumber_AsSsize_t(number, NULL);
    if (PyErr_Occurred()) return NULL;
    ptrdiff_t size = bpe_id_to_token(model, (uint32_t)BPE_MIN(id, UINT32_MAX), NULL, 0);
    PyObject *token = size < 0 ? Py_NewRef(Py_None) : PyBytes_FromStringAndSize(NULL, size);
    if (token && size > 0)
        bpe_id_to_token(model, (uint32_t)id, PyBytes_AsString(token), (size_t)size);
    return token;
}

/* Engine(owner, address of the model) */
static PyObject *engine_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *owner;
    unsigned long long address;
    if (!PyArg_ParseTuple(args, "OK", &owner, &address)) return NULL;
    engine *self = (engine *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    self->owner = Py_NewRef(owner);
    self->model = (bpe_model *)(uintptr_t)address;
    self->vocab_size = bpe_vocab_size(self->model);
    return (PyObject *)self;
}

static void engine_dealloc(PyObject *object) {
    engine *self = (engine *)object;
    PyTypeObject *type = Py_TYPE(object);
    for (worker *w; (w = self->idle); free(w)) {
        self->idle = w->next;
        bpe_encoder_free(w->encoder);
        free_scratch(w);
    }
    Py_DECREF(self->owner);
    PyObject_Free(object);
    Py_DECREF((PyObject *)type);
}

static PyMethodDef engine_methods[] = {{"run", engine_run, METH_VARARGS, NULL},
                                       {"encode_texts", engine_encode_texts, METH_VARARGS, NULL},
                                       {"encode_block", engine_encode_block, METH_VARARGS, NULL},
                                       {"decode", glue_engine_decode, METH_VARARGS, NULL},
                                       {"token", engine_token, METH_O, NULL},
                                       {NULL, NULL, 0, NULL}};

static PyType_Slot engine_slots[] = {{Py_tp_new, engine_new},
                                     {Py_tp_dealloc, engine_dealloc},
                                     {Py_tp_methods, engine_methods},
                                     {0, NULL}};

PyType_Spec glue_engine_spec = {"bpecore._core.Engine", sizeof(engine), 0, Py_TPFLAGS_DEFAULT,
                                engine_slots};
