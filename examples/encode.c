/* Prints the ids of a text.
 *
 *     make amalgamation && cp examples/encode.c build/amalgamation && cd build/amalgamation
 *     cc encode.c bpecore.c && ./a.out my.model "Hello world"
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bpecore.h"

static void die(const char *subject, const char *message) {
    fprintf(stderr, "%s: %s\n", subject, message);
    exit(1);
}

static bpe_model *load(const char *path) {
    FILE *file = fopen(path, "rb");
    long size = file && !fseek(file, 0, SEEK_END) ? ftell(file) : -1;
    if (size > BPE_MAX_MODEL_SIZE) size = BPE_MAX_MODEL_SIZE + 1; /* enough to hear why it fails */
    char *data = size < 0 ? NULL : malloc((size_t)size + 1);
    if (!data || fseek(file, 0, SEEK_SET) || fread(data, 1, (size_t)size, file) != (size_t)size)
        die(path, "cannot read this file");
    fclose(file);

    bpe_error error;
    bpe_model *model = bpe_model_load(data, (size_t)size, &error);
    free(data);
    if (!model) die(path, error.message);
    return model;
}

int main(int argc, char **argv) {
    if (argc != 3) die("usage", "encode MODEL TEXT");
    bpe_model *model = load(argv[1]);
    bpe_encoder *encoder = bpe_encoder_new(model, 0); /* one text gains little from a cache */
    if (!encoder) die("encode", bpe_strerror(BPE_ERROR_MEMORY));

    /* The first call only counts. */
    size_t size = strlen(argv[2]);
    bpe_options options = {0};
    ptrdiff_t count = bpe_encode(encoder, argv[2], size, &options, NULL, 0);
    if (count == BPE_ERROR_MISSING_BYTE) {
        fprintf(stderr, "leaving out the bytes that this model has no token for\n");
        options.flags = BPE_SKIP_MISSING_BYTES;
        count = bpe_encode(encoder, argv[2], size, &options, NULL, 0);
    }
    uint32_t *ids = count < 0 ? NULL : calloc((size_t)count + 1, sizeof *ids);
    if (ids) count = bpe_encode(encoder, argv[2], size, &options, ids, (size_t)count);
    if (!ids || count < 0) die("encode", bpe_strerror(count < 0 ? count : BPE_ERROR_MEMORY));
    for (ptrdiff_t i = 0; i < count; i++) printf(i ? " %lu" : "%lu", (unsigned long)ids[i]);
    printf("\n");

    free(ids);
    bpe_encoder_free(encoder);
    bpe_model_free(model);
    return 0;
}
