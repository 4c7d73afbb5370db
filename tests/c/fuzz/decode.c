/* Input: which model, the flags, and ids of two bytes each. A few of them have no token. */
#include "../support.h"

static void run(const uint8_t *data, size_t size) {
    if (size < 2) return;
    const specimen *s = specimen_number(data[0]);
    id_list ids = {0};
    for (size_t i = 2; i + 1 < size; i += 2) {
        size_t id = data[i] | (size_t)data[i + 1] << 8;
        put_id(&ids, id == 0xffff ? UINT32_MAX : id % (s->recipe->count + 1));
    }
    check_decoding(s, ids, data[1] & (BPE_SKIP_SPECIAL | BPE_RAW_BYTES));
    free(ids.data);
}

static bytes seed(uint64_t number) {
    bytes input = {0}, text = {0};
    const recipe *r = specimen_number((size_t)number)->recipe;
    put_byte(&input, (size_t)number);
    put_byte(&input, pick(&number, 4));
    put_random_text(&text, r, &number, pick(&number, 100));
    for (size_t i = 0; i < text.size;) {
        size_t id = (uint8_t)text.data[i] + (r->byte_mode ? 0u : 3u), source = pick(&number, 12);
        if (source == 0) id = pick(&number, 3);
        if (source == 1) id = pick(&number, r->count + 1);
        if (source == 2) id = r->count - 1 - pick(&number, MIN(r->count, 8));
        i += source > 2;
        put_byte(&input, id), put_byte(&input, id >> 8);
    }
    free(text.data);
    return input;
}

const fuzz_target fuzz_decode = {"decode", run, seed};
