/* TokenizerBase, from which bpecore.Tokenizer inherits the calls that an app makes most often.
 *
 * Entering a Python function that has keyword defaults costs as much as encoding a short line, so
 * these methods read the usual values of their options themselves. Any other call, and any that the
 * core refuses, goes with the same arguments to the subclass's general method: `_encode` for
 * `encode`, and so on. That one checks every option and words the errors. */
#include "engine.h"

typedef struct {
    PyObject base;
    glue_engine *engine; /* NULL until __init__, and never replaced */
} tokenizer;

/* ---- Arguments ---- */

/* A call as CPython makes it: `count` positional arguments, then one for each of `keywords`. */
typedef struct {
    PyObject *self;
    PyObject *const *args;
    Py_ssize_t count;
    PyObject *keywords;
} method_call;

/* Puts each argument in `values` at the place of its name, and leaves the rest NULL. The first name
 * is the required argument and the others are keyword-only. False with a TypeError on a mismatch.
 */
BPE_INLINE bool match_arguments(const method_call *call, const char *method,
                                const char *const *names, size_t name_count, PyObject **values) {
    if (call->count > 1) {
        PyErr_Format(PyExc_TypeError, "%s() takes 1 positional argument but %zd were given", method,
                     call->count);
        return false;
    }
    if (call->count == 1) values[0] = call->args[0];
    Py_ssize_t keyword_count = call->keywords ? PyTuple_GET_SIZE(call->keywords) : 0;
    for (Py_ssize_t i = 0; i < keyword_count; i++) {
        PyObject *keyword = PyTuple_GET_ITEM(call->keywords, i);
        size_t place = 0;
        while (place < name_count && PyUnicode_CompareWithASCIIString(keyword, names[place]) != 0)
            place++;
        if (place == name_count || values[place]) {
            const char *fault =
                place == name_count ? "an unexpected keyword" : "multiple values for";
            PyErr_Format(PyExc_TypeError, "%s() got %s argument %R", method, fault, keyword);
            return false;
        }
        values[place] = call->args[call->count + i];
    }
    if (values[0]) return true;
    PyErr_Format(PyExc_TypeError, "%s() is missing its argument '%s'", method, names[0]);
    return false;
}

/* Only an interned name is found in the cache of attributes. */
static PyObject *attribute(PyObject *object, const char *name) {
    PyObject *interned = PyUnicode_InternFromString(name);
    PyObject *value = interned ? PyObject_GetAttr(object, interned) : NULL;
    Py_XDECREF(interned);
    return value;
}

static PyObject *call_general_method(const method_call *call, const char *method) {
    PyObject *name = PyUnicode_FromFormat("_%s", method);
    if (!name) return NULL;
    PyObject *bound = PyObject_GetAttr(call->self, name);
    Py_DECREF(name);
    if (!bound) return NULL;
    PyObject *result = PyObject_Vectorcall(bound, call->args, (size_t)call->count, call->keywords);
    Py_DECREF(bound);
    return result;
}

/* Whether a NULL from the engine was the core's refusal. If so, the exception is cleared. */
static bool was_refused(const glue_engine *engine) {
    if (!PyErr_ExceptionMatches(engine->state->error)) return false;
    PyErr_Clear();
    return true;
}

/* Each read_ function below takes an option, which is NULL if it was left out. It returns false,
 * with no exception, for a value that is not one of the usual ones. */

static bool read_flag(PyObject *value, bool *flag) {
    *flag = value == Py_True;
    return !value || PyBool_Check(value);
}

/* The id of the special token that `name` spells, or -1. */
static int32_t special_id(const bpe_model *model, PyObject *name) {
    if (!PyUnicode_CheckExact(name)) return -1;
    Py_ssize_t size;
    const char *text = PyUnicode_AsUTF8AndSize(name, &size);
    if (!text) {
        PyErr_Clear();
        return -1;
    }
    int32_t id = bpe_token_to_id(model, text, (size_t)size);
    return id >= 0 && bpe_token_kind(model, (uint32_t)id) == BPE_SPECIAL ? id : -1;
}

/* Reads `bos` or `eos`: False, True for the model's own token, or a special token's text. */
BPE_INLINE bool read_marker(const bpe_model *model, PyObject *value,
                            int32_t (*own_id)(const bpe_model *), int *id) {
    *id = -1;
    if (!value || value == Py_False) return true;
    *id = value == Py_True ? own_id(model) : special_id(model, value);
    return *id >= 0;
}

enum { MOST_ALLOWED = 32 };

/* Adds to `ids`, which stay in the rising order that the core wants. */
static bool allow(int32_t id, uint32_t *ids, size_t *count) {
    if (id < 0 || *count == MOST_ALLOWED) return false;
    size_t place = (*count)++;
    for (; place > 0 && ids[place - 1] > (uint32_t)id; place--) ids[place] = ids[place - 1];
    ids[place] = (uint32_t)id;
    return true;
}

/* Reads `allowed_special`: "all", or a built-in collection of a few names. Any other iterable might
 * be used up by the time that the general method gets it. */
static bool read_allowed(const bpe_model *model, PyObject *value, uint32_t ids[MOST_ALLOWED],
                         bpe_options *options) {
    if (PyUnicode_CheckExact(value)) {
        options->flags |= BPE_ALLOW_SPECIAL;
        return PyUnicode_CompareWithASCIIString(value, "all") == 0;
    }
    if (!PyAnySet_CheckExact(value) && !PyTuple_CheckExact(value) && !PyList_CheckExact(value))
        return false;
    options->allowed = ids;
    PyObject *names = PyObject_GetIter(value);
    bool usual = names != NULL;
    while (usual) {
        PyObject *name = PyIter_Next(names);
        if (!name) break;
        usual = allow(special_id(model, name), ids, &options->allowed_count);
        Py_DECREF(name);
    }
    Py_XDECREF(names);
    if (!PyErr_Occurred()) return usual;
    PyErr_Clear();
    return false;
}

/* ---- encode, count and tokenize ---- */

enum { TEXT, BOS, EOS, ALLOWED_SPECIAL, LOSSLESS, DROPOUT, SEED, ENCODE_ARGUMENTS };
static const char *const encode_names[ENCODE_ARGUMENTS] = {
    "text", "bos", "eos", "allowed_special", "lossless", "dropout", "seed",
};

BPE_INLINE bool read_request(const bpe_model *model, PyObject *const *values,
                             uint32_t allowed[MOST_ALLOWED], glue_request *request) {
    PyObject *dropout = values[DROPOUT];
    if (dropout && !(PyFloat_CheckExact(dropout) && PyFloat_AS_DOUBLE(dropout) == 0)) return false;
    if (values[SEED] && values[SEED] != Py_None) return false;
    bool lossless;
    if (!read_flag(values[LOSSLESS], &lossless)) return false;
    if (lossless) request->options.flags |= BPE_LOSSLESS;
    if (!read_marker(model, values[BOS], bpe_bos_id, &request->bos)) return false;
    if (!read_marker(model, values[EOS], bpe_eos_id, &request->eos)) return false;
    return !values[ALLOWED_SPECIAL] ||
           read_allowed(model, values[ALLOWED_SPECIAL], allowed, &request->options);
}

/* An exception from a regex that Python runs must not lead to a second try. */
BPE_INLINE bool may_try(const glue_engine *engine) {
    return engine && !(engine->traits & BPE_TRAIT_USES_ENGINE);
}

static PyObject *encode_as(glue_form form, const char *method, const method_call *call) {
    PyObject *values[ENCODE_ARGUMENTS] = {NULL};
    if (!match_arguments(call, method, encode_names, ENCODE_ARGUMENTS, values)) return NULL;
    glue_engine *engine = ((tokenizer *)call->self)->engine;
    glue_request request = {.form = form};
    uint32_t allowed[MOST_ALLOWED];
    if (may_try(engine) && read_request(engine->model, values, allowed, &request)) {
        if (form == GLUE_AS_TOKENS) {
            request.token_type = attribute(call->self, "_token_type");
            if (!request.token_type) return NULL;
        }
        PyObject *result = glue_encode(engine, values[TEXT], &request);
        Py_XDECREF(request.token_type);
        if (result || !was_refused(engine)) return result;
    }
    return call_general_method(call, method);
}

#define ENCODE_SIGNATURE                                                                           \
    "($self, /, text, *, bos=False, eos=False, allowed_special=(), lossless=False, dropout=0.0, "  \
    "seed=None)\n--\n\n"

PyDoc_STRVAR(
    encode_doc,
    "encode" ENCODE_SIGNATURE "Return the ids of `text`.\n"
    "\n"
    "`bos` and `eos` put a token before and after it: the model's own for True, or the\n"
    "special token with this text. In `text`, a special token's spelling is ordinary text\n"
    "unless `allowed_special` names it or is \"all\". `lossless` makes any bytes round-trip\n"
    "in codepoint mode. `dropout` is the chance that a merge is skipped, and `seed` makes\n"
    "that repeatable.\n"
    "\n"
    ">>> gpt2.encode(\"hello world\")\n"
    "[31373, 995]\n");

static PyObject *tokenizer_encode(PyObject *self, PyObject *const *args, Py_ssize_t count,
                                  PyObject *keywords) {
    return encode_as(GLUE_AS_IDS, "encode", &(method_call){self, args, count, keywords});
}

PyDoc_STRVAR(count_doc,
             "count" ENCODE_SIGNATURE "Return `len(encode(text, ...))` without building the list.\n"
             "\n"
             ">>> gpt2.count(\"hello world\")\n"
             "2\n");

static PyObject *tokenizer_count(PyObject *self, PyObject *const *args, Py_ssize_t count,
                                 PyObject *keywords) {
    return encode_as(GLUE_AS_COUNT, "count", &(method_call){self, args, count, keywords});
}

PyDoc_STRVAR(tokenize_doc,
             "tokenize" ENCODE_SIGNATURE
             "Return each token with its place in `text`. The options are those of `encode`.\n"
             "\n"
             ">>> gpt2.tokenize(\"hello world\")[1]\n"
             "Token(id=995, text='\xc4\xa0world', start=5, end=11)\n");

static PyObject *tokenizer_tokenize(PyObject *self, PyObject *const *args, Py_ssize_t count,
                                    PyObject *keywords) {
    return encode_as(GLUE_AS_TOKENS, "tokenize", &(method_call){self, args, count, keywords});
}

/* ---- encode_batch ---- */

enum { THREADS = ENCODE_ARGUMENTS, BATCH_ARGUMENTS };
static const char *const batch_names[BATCH_ARGUMENTS] = {
    "texts", "bos", "eos", "allowed_special", "lossless", "dropout", "seed", "threads",
};

/* Up to these sizes the general method would start no thread either. */
enum { MOST_CHARACTERS = 1 << 18, MOST_TEXTS = 1 << 15 };

static bool read_threads(PyObject *value) {
    if (!value || value == Py_None) return true;
    int overflow;
    return PyLong_CheckExact(value) && PyLong_AsLongAndOverflow(value, &overflow) > 0;
}

/* Adds up the lengths of a list's texts. */
static bool read_texts(PyObject *list, size_t *size) {
    *size = 0;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list) && *size <= MOST_CHARACTERS; i++) {
        PyObject *text = PyList_GET_ITEM(list, i);
        if (!PyUnicode_CheckExact(text) && !PyBytes_CheckExact(text)) return false;
        *size += (size_t)PyObject_Size(text);
    }
    return *size <= MOST_CHARACTERS;
}

PyDoc_STRVAR(
    encode_batch_doc,
    "encode_batch($self, /, texts, *, threads=None, bos=False, eos=False, allowed_special=(), "
    "lossless=False, dropout=0.0, seed=None)\n--\n\n"
    "Encode many texts, or a few huge ones, on `threads` threads (by default, every core).\n"
    "\n"
    ">>> gpt2.encode_batch([\"hello\", \"hello world\"])[1]\n"
    "[31373, 995]\n");

static PyObject *tokenizer_encode_batch(PyObject *self, PyObject *const *args, Py_ssize_t count,
                                        PyObject *keywords) {
    const method_call call = {self, args, count, keywords};
    PyObject *values[BATCH_ARGUMENTS] = {NULL};
    if (!match_arguments(&call, "encode_batch", batch_names, BATCH_ARGUMENTS, values)) return NULL;
    glue_engine *engine = ((tokenizer *)self)->engine;
    glue_request request = {.form = GLUE_AS_IDS};
    uint32_t allowed[MOST_ALLOWED];
    PyObject *given = values[TEXT];
    bool is_usual = may_try(engine) && (PyList_CheckExact(given) || PyTuple_CheckExact(given)) &&
                    PyObject_Size(given) <= MOST_TEXTS && read_threads(values[THREADS]) &&
                    read_request(engine->model, values, allowed, &request);
    if (!is_usual) return call_general_method(&call, "encode_batch");

    PyObject *texts = PySequence_List(given); /* a copy, which no other thread can change */
    if (!texts) return NULL;
    size_t size;
    is_usual = read_texts(texts, &size);
    PyObject *arrays = is_usual ? glue_encode_list(engine, texts, size, &request) : NULL;
    Py_DECREF(texts);
    if (!arrays)
        return !is_usual || was_refused(engine) ? call_general_method(&call, "encode_batch") : NULL;
    PyObject *make_batch = attribute(self, "_batch");
    PyObject *batch = make_batch ? PyObject_CallObject(make_batch, arrays) : NULL;
    Py_XDECREF(make_batch);
    Py_DECREF(arrays);
    return batch;
}

/* ---- decode and decode_bytes ---- */

enum { IDS, SKIP_SPECIAL, SKIP_INVALID, ERRORS, DECODE_ARGUMENTS };
static const char *const decode_names[DECODE_ARGUMENTS] = {"ids", "skip_special", "skip_invalid",
                                                           "errors"};

/* Reads `errors`: the name of a handler that exists. */
static bool read_errors(PyObject *value, const char **errors) {
    if (!value) return true;
    if (!PyUnicode_CheckExact(value)) return false;
    Py_ssize_t size;
    *errors = PyUnicode_AsUTF8AndSize(value, &size);
    PyObject *handler = *errors ? PyCodec_LookupError(*errors) : NULL;
    if (!handler) {
        PyErr_Clear();
        return false;
    }
    Py_DECREF(handler);
    return strlen(*errors) == (size_t)size;
}

static PyObject *decode_as(bool text, const char *method, const method_call *call) {
    PyObject *values[DECODE_ARGUMENTS] = {NULL};
    size_t name_count = text ? DECODE_ARGUMENTS : ERRORS; /* bytes have no errors to handle */
    if (!match_arguments(call, method, decode_names, name_count, values)) return NULL;
    glue_engine *engine = ((tokenizer *)call->self)->engine;
    glue_decoding how = {.errors = text ? "replace" : NULL};
    if (engine && (PyList_CheckExact(values[IDS]) || PyTuple_CheckExact(values[IDS])) &&
        read_flag(values[SKIP_SPECIAL], &how.skip_special) &&
        read_flag(values[SKIP_INVALID], &how.skip_invalid) &&
        read_errors(values[ERRORS], &how.errors)) {
        PyObject *result = glue_decode(engine, values[IDS], how);
        if (result || !was_refused(engine)) return result;
    }
    return call_general_method(call, method);
}

PyDoc_STRVAR(
    decode_doc,
    "decode($self, /, ids, *, skip_special=False, skip_invalid=False, errors='replace')\n"
    "--\n\n"
    "Return the text that `ids` spell.\n"
    "\n"
    "An id with no token, such as -100, is an error unless `skip_invalid` is set. A token\n"
    "may end inside a character; `errors` treats that as `bytes.decode` does. In codepoint\n"
    "mode \"replace\" gives a U+FFFD for each such byte, as sentencepiece does.\n"
    "\n"
    ">>> gpt2.decode([31373, 995])\n"
    "'hello world'\n");

static PyObject *tokenizer_decode(PyObject *self, PyObject *const *args, Py_ssize_t count,
                                  PyObject *keywords) {
    return decode_as(true, "decode", &(method_call){self, args, count, keywords});
}

PyDoc_STRVAR(decode_bytes_doc,
             "decode_bytes($self, /, ids, *, skip_special=False, skip_invalid=False)\n"
             "--\n\n"
             "Return the bytes that `ids` spell, whether or not they are UTF-8.\n");

static PyObject *tokenizer_decode_bytes(PyObject *self, PyObject *const *args, Py_ssize_t count,
                                        PyObject *keywords) {
    return decode_as(false, "decode_bytes", &(method_call){self, args, count, keywords});
}

/* ---- The vocabulary ---- */

BPE_INLINE PyObject *look_up(PyObject *self, PyObject *(*find)(glue_engine *, PyObject *),
                             PyObject *key) {
    glue_engine *engine = ((tokenizer *)self)->engine;
    if (engine) return find(engine, key);
    return PyErr_Format(PyExc_TypeError, "this Tokenizer has no model: call its __init__");
}

PyDoc_STRVAR(id_to_token_doc,
             "id_to_token($self, id, /)\n--\n\n"
             "Return a token as its ecosystem spells it: `\xe2\x96\x81the` or `\xc4\xa0the`.");

static PyObject *tokenizer_id_to_token(PyObject *self, PyObject *id) {
    return look_up(self, glue_id_to_token, id);
}

PyDoc_STRVAR(token_to_id_doc,
             "token_to_id($self, token, /)\n--\n\n"
             "Return the id of the token that `id_to_token` spells this way, or None.");

static PyObject *tokenizer_token_to_id(PyObject *self, PyObject *token) {
    return look_up(self, glue_token_to_id, token);
}

PyDoc_STRVAR(token_bytes_doc, "token_bytes($self, id, /)\n--\n\n"
                              "Return the bytes that a token decodes to in the middle of a text.");

static PyObject *tokenizer_token_bytes(PyObject *self, PyObject *id) {
    return look_up(self, glue_token_bytes, id);
}

/* ---- The type ---- */

/* __init__(engine). A second call is refused, since another thread may be using the first engine.
 */
static int tokenizer_init(PyObject *self, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *engine;
    if (!PyArg_ParseTuple(args, "O!", glue_state_of(Py_TYPE(self))->engine_type, &engine))
        return -1;
    bool is_new;
    Py_BEGIN_CRITICAL_SECTION(self);
    is_new = !((tokenizer *)self)->engine;
    if (is_new) ((tokenizer *)self)->engine = (glue_engine *)Py_NewRef(engine);
    Py_END_CRITICAL_SECTION();
    if (is_new) return 0;
    PyErr_SetString(PyExc_TypeError, "a Tokenizer never changes its model: make a new one");
    return -1;
}

static void tokenizer_dealloc(PyObject *self) {
    Py_XDECREF(((tokenizer *)self)->engine);
    glue_free_object(self);
}

/* The cast through void (*)(void) tells the compiler that the change of type is meant. */
#define FAST_METHOD(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL | METH_KEYWORDS

static PyMethodDef methods[] = {
    {"encode", FAST_METHOD(tokenizer_encode), encode_doc},
    {"count", FAST_METHOD(tokenizer_count), count_doc},
    {"tokenize", FAST_METHOD(tokenizer_tokenize), tokenize_doc},
    {"encode_batch", FAST_METHOD(tokenizer_encode_batch), encode_batch_doc},
    {"decode", FAST_METHOD(tokenizer_decode), decode_doc},
    {"decode_bytes", FAST_METHOD(tokenizer_decode_bytes), decode_bytes_doc},
    {"id_to_token", tokenizer_id_to_token, METH_O, id_to_token_doc},
    {"token_to_id", tokenizer_token_to_id, METH_O, token_to_id_doc},
    {"token_bytes", tokenizer_token_bytes, METH_O, token_bytes_doc},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_init, tokenizer_init},
    {Py_tp_dealloc, tokenizer_dealloc},
    {Py_tp_methods, methods},
    {0, NULL},
};

PyType_Spec glue_tokenizer_spec = {
    .name = "bpecore._native._glue.TokenizerBase",
    .basicsize = sizeof(tokenizer),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};
