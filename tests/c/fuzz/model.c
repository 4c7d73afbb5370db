/* Input: a .model file. It is refused, or it loads and works. */
#include "../support.h"

static void run(const uint8_t *data, size_t size) {
    static const char text[] =
        " ab  abc<s> A's\n123 é中文😀" BLOCK "\xff<u>aaaaaaaaaaaaaaaaaaaaaaaaa"
        "aaaaaaaaaa bbc\t.";
    check_model_file((const char *)data, size, text, sizeof text - 1);
}

static bytes seed(uint64_t number) {
    recipe *r = random_recipe(number);
    bytes file = (number % 3 ? save_model : write_model)(r);
    free(r);
    return file;
}

const fuzz_target fuzz_model = {"model", run, seed};
