/* Input: which model, two bytes that choose the options, and a text. */
#include "../support.h"

static void run(const uint8_t *data, size_t size) {
    if (size < 3) return;
    uint64_t choices = (uint64_t)data[1] << 8 | data[2];
    check_encoding(specimen_number(data[0]), (const char *)data + 3, size - 3, choices);
}

static bytes seed(uint64_t number) {
    bytes input = {0};
    const recipe *r = specimen_number((size_t)number)->recipe;
    put_byte(&input, (size_t)number);
    put_byte(&input, pick(&number, 256));
    put_byte(&input, pick(&number, 256));
    put_random_text(&input, r, &number, pick(&number, pick(&number, 8) ? 200 : 2000));
    return input;
}

const fuzz_target fuzz_encode = {"encode", run, seed};
