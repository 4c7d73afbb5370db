/* The calls of the WebAssembly module that take a struct, flattened to numbers so that JavaScript
 * need not know a layout. It calls the rest of the library as it is: tools/make/js.mk lists the
 * exports.
 *
 * Each tokenizer has an instance of the module to itself, so the static error is never shared. */
#include "core/model/file.h"

_Static_assert(sizeof(bpe_token) == sizeof(uint32_t[3]) || sizeof(size_t) != sizeof(uint32_t),
               "JavaScript reads a token as three 32-bit numbers");

static bpe_error load_error;

bpe_model *wasm_load(const void *data, size_t size) {
    return bpe_model_load(data, size, &load_error);
}

int wasm_load_error_code(void) { return load_error.code; }
const char *wasm_load_error_message(void) { return load_error.message; }
int32_t wasm_load_error_id(void) { return (int32_t)load_error.id; }

/* Points `*json` at the configuration in a file that has loaded, and returns its size. */
size_t wasm_config(const uint8_t *data, size_t size, const uint8_t **json) {
    bpe_file file;
    bpe_parse(&file, (bpe_slice){data, size}, &load_error);
    *json = file.config.data;
    return file.config.size;
}

ptrdiff_t wasm_encode(bpe_encoder *encoder, const char *text, size_t size, uint32_t flags,
                      const uint32_t *allowed, size_t allowed_count, uint32_t *ids,
                      size_t capacity) {
    bpe_options options = {.flags = flags, .allowed = allowed, .allowed_count = allowed_count};
    return bpe_encode(encoder, text, size, &options, ids, capacity);
}

ptrdiff_t wasm_tokenize(bpe_encoder *encoder, const char *text, size_t size, uint32_t flags,
                        const uint32_t *allowed, size_t allowed_count, bpe_token *tokens,
                        size_t capacity) {
    bpe_options options = {.flags = flags, .allowed = allowed, .allowed_count = allowed_count};
    return bpe_tokenize(encoder, text, size, &options, tokens, capacity);
}
