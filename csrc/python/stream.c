/* Stream, from which bpecore.StreamDecoder inherits: the core's decoder, with a prompt before the
 * text and stop strings that end it.
 *
 * Text is held back from the first place where a stop string could begin. So the text ends at the
 * stop string that starts first, however the ids divide it. With "abc" and "b", the "b" of "ab"
 * does not stop the stream until it is known that no "c" follows. */
#include "engine.h"

typedef enum { BETWEEN_STREAMS, AS_TEXT, AS_BYTES } stream_form;

typedef struct {
    PyObject base;
    glue_engine *engine; /* NULL until __init__ */
    bpe_decoder *decoder;
    bpe_buffer prompt; /* ids */
    PyObject *stops;   /* a tuple of bytes */
    uint32_t flags;
    bool skip_invalid, stopped;
    stream_form form;
    bpe_buffer held;
} stream;

/* ---- Stop strings ---- */

/* Returns how much of the held text comes before any stop string, whole or begun. */
static size_t find_stop(stream *s, bool final) {
    for (size_t at = 0; at < s->held.size; at++) {
        size_t left = s->held.size - at;
        bool is_begun = false;
        for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(s->stops); i++) {
            PyObject *stop = PyTuple_GET_ITEM(s->stops, i);
            size_t size = (size_t)PyBytes_GET_SIZE(stop);
            if (memcmp(s->held.data + at, PyBytes_AS_STRING(stop), BPE_MIN(size, left))) continue;
            s->stopped |= size <= left;
            is_begun = true;
        }
        if (s->stopped || (is_begun && !final)) return at;
    }
    return s->held.size;
}

static PyObject *make_chunk(stream_form form, const void *text, size_t size) {
    if (form == AS_BYTES) return PyBytes_FromStringAndSize(text, (Py_ssize_t)size);
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, "replace");
}

static PyObject *chunk_before_stop(stream *s, const char *text, size_t size, bool final) {
    if (!bpe_append(&s->held, text, size)) return PyErr_NoMemory();
    size_t ready = find_stop(s, final);
    PyObject *chunk = make_chunk(s->form, s->held.data, ready);
    s->held.size -= ready;
    memmove(s->held.data, s->held.data + ready, s->held.size);
    return chunk;
}

/* ---- Pushing and flushing ---- */

static PyObject *fail(stream *s, ptrdiff_t code) {
    s->form = BETWEEN_STREAMS;
    if (code == BPE_ERROR_MEMORY) return PyErr_NoMemory();
    return PyErr_Format(PyExc_ValueError, "%s", bpe_strerror(code));
}

/* Decodes the prompt and drops its text. Returns its size, or an error code. */
static ptrdiff_t begin_stream(stream *s, stream_form form) {
    const char *text;
    s->form = form;
    s->stopped = false;
    s->held.size = 0;
    bpe_decoder_reset(s->decoder, s->flags | (form == AS_BYTES ? BPE_RAW_BYTES : 0));
    return bpe_decoder_feed(s->decoder, BPE_ITEMS(uint32_t, s->prompt),
                            BPE_COUNT(uint32_t, s->prompt), false, &text);
}

/* Takes `count` ids, which is 0 or 1. */
static PyObject *advance(stream *s, stream_form form, const uint32_t *ids, size_t count,
                         bool final) {
    ptrdiff_t size = s->form == BETWEEN_STREAMS ? begin_stream(s, form) : 0;
    if (size < 0) return fail(s, size);
    if (s->form != form) {
        const char *ending = s->form == AS_BYTES ? "_bytes" : "";
        return PyErr_Format(PyExc_ValueError, "this stream began with push%s: end it with flush%s",
                            ending, ending);
    }
    const char *text = "";
    size = s->stopped ? 0 : bpe_decoder_feed(s->decoder, ids, count, final, &text);
    if (size < 0) return fail(s, size);
    PyObject *chunk = PyTuple_GET_SIZE(s->stops) && !s->stopped
                          ? chunk_before_stop(s, text, (size_t)size, final)
                          : make_chunk(form, text, (size_t)size);
    if (final) s->form = BETWEEN_STREAMS;
    return chunk;
}

/* A token that finds the decoder idle, and leaves it so, gives the same str every time. */
static PyObject *push_id(stream *s, stream_form form, uint32_t id, glue_table *chunks) {
    bool is_plain = form == AS_TEXT && s->form == AS_TEXT && !PyTuple_GET_SIZE(s->stops);
    if (!is_plain || !bpe_decoder_is_idle(s->decoder)) return advance(s, form, &id, 1, false);
    if (!glue_open_table(chunks)) return NULL;
    if (chunks->by_id[id]) return Py_NewRef(chunks->by_id[id]);
    PyObject *chunk = advance(s, form, &id, 1, false);
    bool may_be_skipped = bpe_token_kind(s->engine->model, id) == BPE_SPECIAL;
    if (!may_be_skipped && bpe_decoder_is_idle(s->decoder)) chunks->by_id[id] = Py_XNewRef(chunk);
    return chunk;
}

/* Pushes an id, or flushes if `number` is NULL. */
static PyObject *step(PyObject *self, stream_form form, PyObject *number) {
    stream *s = (stream *)self;
    if (!s->engine) return PyErr_Format(PyExc_TypeError, "get a stream from stream_decoder()");
    uint32_t id = GLUE_NO_ID;
    if (number && !glue_read_id(number, &id)) return NULL;
    bool has_token = bpe_token_kind(s->engine->model, id) >= 0;
    if (number && !has_token && !s->skip_invalid) return glue_no_token(s->engine, number);
    /* Waiting for a worker inside the critical section would let another thread in. */
    glue_worker *worker = glue_borrow_worker(s->engine);
    if (!worker) return NULL;
    PyObject *chunk;
    Py_BEGIN_CRITICAL_SECTION(self);
    chunk = has_token ? push_id(s, form, id, &worker->chunks) : advance(s, form, NULL, 0, !number);
    Py_END_CRITICAL_SECTION();
    glue_return_worker(s->engine, worker);
    return chunk;
}

PyDoc_STRVAR(push_doc, "push($self, id, /)\n--\n\n"
                       "Return the text that this id completes, which may be none.");
static PyObject *stream_push(PyObject *self, PyObject *id) { return step(self, AS_TEXT, id); }

PyDoc_STRVAR(flush_doc,
             "flush($self, /)\n--\n\n"
             "End the stream and return what was held back. The next `push` starts a new one.");
static PyObject *stream_flush(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    return step(self, AS_TEXT, NULL);
}

PyDoc_STRVAR(push_bytes_doc,
             "push_bytes($self, id, /)\n--\n\n"
             "Return the bytes that this id adds, even if they end inside a character.");
static PyObject *stream_push_bytes(PyObject *self, PyObject *id) {
    return step(self, AS_BYTES, id);
}

PyDoc_STRVAR(flush_bytes_doc, "flush_bytes($self, /)\n--\n\n"
                              "End a stream of `push_bytes`, and return what was held back.");
static PyObject *stream_flush_bytes(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    return step(self, AS_BYTES, NULL);
}

static PyObject *stream_stopped(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(((stream *)self)->stopped);
}

/* ---- The type ---- */

static int set_up(stream *s, glue_engine *engine, PyObject *prompt, PyObject *stops) {
    bool is_usable = !s->decoder;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(stops); i++)
        is_usable &= PyBytes_Check(PyTuple_GET_ITEM(stops, i)) != 0;
    if (!is_usable) {
        PyErr_SetString(PyExc_TypeError, "a stream is set up once, by stream_decoder()");
        return -1;
    }
    s->decoder = bpe_decoder_new(engine->model, 0);
    ptrdiff_t count = s->decoder ? glue_read_ids(prompt, &s->prompt) : BPE_ERROR_MEMORY;
    if (count < 0) {
        fail(s, count);
        return -1;
    }
    s->prompt.size = (size_t)count * sizeof(uint32_t);
    s->stops = Py_NewRef(stops);
    s->engine = (glue_engine *)Py_NewRef(engine);
    return 0;
}

/* __init__(engine, a list of ids that have tokens, stop strings, skip_special, skip_invalid) */
static int stream_init(PyObject *self, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    stream *s = (stream *)self;
    PyObject *engine, *prompt, *stops;
    int skip_special, skip_invalid;
    if (!PyArg_ParseTuple(args, "O!O!O!pp", glue_state_of(Py_TYPE(self))->engine_type, &engine,
                          &PyList_Type, &prompt, &PyTuple_Type, &stops, &skip_special,
                          &skip_invalid) ||
        set_up(s, (glue_engine *)engine, prompt, stops) < 0)
        return -1;
    s->flags = skip_special ? BPE_SKIP_SPECIAL : 0;
    s->skip_invalid = skip_invalid != 0;
    return 0;
}

static void stream_dealloc(PyObject *self) {
    stream *s = (stream *)self;
    bpe_decoder_free(s->decoder);
    bpe_release(&s->prompt);
    bpe_release(&s->held);
    Py_XDECREF(s->stops);
    Py_XDECREF(s->engine);
    glue_free_object(self);
}

static PyMethodDef methods[] = {
    {"push", stream_push, METH_O, push_doc},
    {"flush", stream_flush, METH_NOARGS, flush_doc},
    {"push_bytes", stream_push_bytes, METH_O, push_bytes_doc},
    {"flush_bytes", stream_flush_bytes, METH_NOARGS, flush_bytes_doc},
    {NULL, NULL, 0, NULL},
};

static PyGetSetDef properties[] = {
    {"stopped", stream_stopped, NULL, "Whether the text has ended at a stop string.", NULL},
    {NULL, NULL, NULL, NULL, NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_init, stream_init},
    {Py_tp_dealloc, stream_dealloc},
    {Py_tp_methods, methods},
    {Py_tp_getset, properties},
    {0, NULL},
};

PyType_Spec glue_stream_spec = {
    .name = "bpecore._native._glue.Stream",
    .basicsize = sizeof(stream),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};
