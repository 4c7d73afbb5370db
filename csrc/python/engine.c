/* The Engine type and its workers. */
#include "engine.h"

/* The most that a worker's cache may grow to. Threads divide the text, so each has less to gain
 * from a large one, and together they would take much memory. */
enum { FIRST_CACHE_SIZE = 96 << 20, LATER_CACHE_SIZE = 24 << 20 };

glue_worker *glue_borrow_worker(glue_engine *engine) {
    glue_worker *worker;
    bool is_first;
    Py_BEGIN_CRITICAL_SECTION(engine);
    worker = engine->idle;
    if (worker) engine->idle = worker->next;
    is_first = !engine->has_workers;
    engine->has_workers = true;
    Py_END_CRITICAL_SECTION();
    if (worker) return worker;

    worker = calloc(1, sizeof *worker);
    if (!worker) {
        PyErr_NoMemory();
        return NULL;
    }
    worker->cache_size = is_first ? FIRST_CACHE_SIZE : LATER_CACHE_SIZE;
    worker->ints.count = worker->spellings.count = worker->chunks.count =
        bpe_vocab_size(engine->model);
    return worker;
}

static void release_scratch(glue_worker *worker) {
    bpe_release(&worker->utf8);
    bpe_release(&worker->ids);
    bpe_release(&worker->texts);
    bpe_decoder_free(worker->decoder);
    worker->decoder = NULL;
}

void glue_return_worker(glue_engine *engine, glue_worker *worker) {
    size_t scratch = worker->utf8.capacity + worker->ids.capacity + worker->texts.capacity;
    if (scratch > GLUE_KEPT_SCRATCH) release_scratch(worker);
    Py_BEGIN_CRITICAL_SECTION(engine);
    worker->next = engine->idle;
    engine->idle = worker;
    Py_END_CRITICAL_SECTION();
}

static PyObject *engine_spell(PyObject *self, PyObject *number) {
    return glue_id_to_token((glue_engine *)self, number);
}

static PyObject *engine_uses_simd(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    const glue_engine *engine = (glue_engine *)self;
    return PyBool_FromLong(engine->to_utf8 || engine->from_utf8);
}

/* Engine(owner, address of the model) */
static PyObject *engine_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *owner;
    unsigned long long address;
    if (!PyArg_ParseTuple(args, "OK", &owner, &address)) return NULL;
    glue_engine *engine = (glue_engine *)type->tp_alloc(type, 0);
    if (!engine) return NULL;
    engine->owner = Py_NewRef(owner);
    engine->model = (const bpe_model *)(uintptr_t)address;
    engine->traits = bpe_model_traits(engine->model);
    engine->state = glue_state_of(type);
    if (engine->traits & BPE_TRAIT_SIMD) {
        engine->to_utf8 = &engine->state->to_utf8;
        engine->from_utf8 = &engine->state->from_utf8;
    }
    return (PyObject *)engine;
}

static void engine_dealloc(PyObject *self) {
    glue_engine *engine = (glue_engine *)self;
    while (engine->idle) {
        glue_worker *worker = engine->idle;
        engine->idle = worker->next;
        bpe_encoder_free(worker->encoder);
        glue_release_table(&worker->ints);
        glue_release_table(&worker->spellings);
        glue_release_table(&worker->chunks);
        release_scratch(worker);
        free(worker);
    }
    Py_DECREF(engine->owner);
    glue_free_object(self);
}

static PyMethodDef methods[] = {
    {"encode", glue_engine_encode, METH_VARARGS, NULL},
    {"encode_texts", glue_engine_encode_texts, METH_VARARGS, NULL},
    {"encode_block", glue_engine_encode_block, METH_VARARGS, NULL},
    {"decode", glue_engine_decode, METH_VARARGS, NULL},
    {"spell", engine_spell, METH_O, NULL},
    {"refuse", glue_engine_refuse, METH_VARARGS, NULL},
    {"settings", glue_engine_settings, METH_VARARGS, NULL},
    {"uses_simd", engine_uses_simd, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_new, engine_new},
    {Py_tp_dealloc, engine_dealloc},
    {Py_tp_methods, methods},
    {0, NULL},
};

PyType_Spec glue_engine_spec = {
    .name = "bpecore._native._glue.Engine",
    .basicsize = sizeof(glue_engine),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};
