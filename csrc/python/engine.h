/* An Engine runs one model for any number of Python threads.
 *
 * Each call borrows a worker, which holds all that changes during a call. No two threads have the
 * same worker, so only the list of idle ones needs guarding. The GIL does that, or where there is
 * none the engine's critical section. */
#ifndef BPE_ENGINE_H
#define BPE_ENGINE_H

#include "glue.h"

typedef struct glue_worker {
    struct glue_worker *next;
    size_t cache_size;
    bpe_encoder *encoder; /* each of these five is made on first use */
    bpe_decoder *decoder;
    glue_table ints, spellings, chunks;
    bpe_buffer utf8, ids, texts; /* scratch */
} glue_worker;

typedef struct {
    PyObject base;
    PyObject *owner; /* keeps the model alive */
    const bpe_model *model;
    uint32_t traits;
    const glue_state *state;
    const glue_shuffles *to_utf8, *from_utf8; /* NULL if the model uses no SIMD */
    glue_worker *idle;
    bool has_workers;
} glue_engine;

/* ---- engine.c ---- */

enum { GLUE_KEPT_SCRATCH = 8 << 20 }; /* the most bytes of scratch that an idle worker keeps */

/* NULL with an exception if memory runs out. */
glue_worker *glue_borrow_worker(glue_engine *engine);
void glue_return_worker(glue_engine *engine, glue_worker *worker);

/* ---- encoding.c ---- */

typedef enum { GLUE_AS_IDS, GLUE_AS_COUNT, GLUE_AS_SPANS, GLUE_AS_TOKENS } glue_form;

typedef struct {
    bpe_options options;
    int bos, eos; /* the ids to put before and after a document, or -1 */
    glue_form form;
    PyObject *token_type; /* for GLUE_AS_TOKENS */
} glue_request;

PyObject *glue_encode(glue_engine *engine, PyObject *text, const glue_request *request);

/* Encodes a list that no other thread has, and returns a tuple of two Numbers: the ids, and 0
 * followed by where each text's ids end. `size` is the sum of the texts' lengths. */
PyObject *glue_encode_list(glue_engine *engine, PyObject *texts, size_t size,
                           const glue_request *request);

PyObject *glue_engine_encode(PyObject *self, PyObject *args);
PyObject *glue_engine_encode_texts(PyObject *self, PyObject *args);
PyObject *glue_engine_encode_block(PyObject *self, PyObject *args);

/* ---- offsets.c ---- */

/* Changes offsets into a str's UTF-8 to offsets into the str, rounding down. The thread need not be
 * attached. */
void glue_count_in_characters(PyObject *str, bpe_token *tokens, size_t count);

/* Each token's id, start and end as int64s, in one bytes object. */
PyObject *glue_span_bytes(const bpe_token *tokens, size_t count);

/* The worker's first `count` tokens, as a list of the named tuple `type`. */
PyObject *glue_token_list(const glue_engine *engine, glue_worker *worker, PyObject *type,
                          size_t count);

/* ---- vocabulary.c ---- */

/* A new reference to the spelling of an id that has a token. */
PyObject *glue_spelling(const glue_engine *engine, glue_worker *worker, uint32_t id);

/* Raises the ValueError for an integer that is no token's id, and returns NULL. */
PyObject *glue_no_token(const glue_engine *engine, PyObject *number);

PyObject *glue_id_to_token(glue_engine *engine, PyObject *number);
PyObject *glue_token_bytes(glue_engine *engine, PyObject *number);
PyObject *glue_token_to_id(glue_engine *engine, PyObject *str);

PyObject *glue_engine_refuse(PyObject *self, PyObject *args);
PyObject *glue_engine_settings(PyObject *self, PyObject *args);

/* ---- decoding.c ---- */

typedef struct {
    bool skip_special, skip_invalid;
    const char *errors; /* NULL for a result of bytes */
} glue_decoding;

/* `ids` is a list or a tuple of ints, or a buffer of uint32. */
PyObject *glue_decode(glue_engine *engine, PyObject *ids, glue_decoding how);

PyObject *glue_engine_decode(PyObject *self, PyObject *args);

#endif
