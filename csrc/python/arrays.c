#include "arrays.h"

#include "../core/base/simd.h"

int bpe_glue_has_simd(void) { return bpe_has_simd(); }

size_t bpe_glue_utf8_prefix(const char *text, size_t size, int simd) {
    return bpe_valid_prefix(simd != 0, (const uint8_t *)text, size);
}

void bpe_glue_narrow(const uint32_t *ids, size_t count, uint16_t *out) {
    for (size_t i = 0; i < count; i++) out[i] = (uint16_t)ids[i];
}

void bpe_glue_shift(uint64_t *numbers, size_t count, uint64_t amount) {
    for (size_t i = 0; i < count; i++) numbers[i] += amount;
}

void bpe_glue_pad(const uint32_t *ids, const uint64_t *offsets, size_t rows, size_t width,
                  int64_t pad_id, int on_left, int64_t *padded, int64_t *mask) {
    for (size_t row = 0; row < rows; row++) {
        const uint32_t *row_ids = ids + offsets[row];
        size_t count = (size_t)(offsets[row + 1] - offsets[row]);
        size_t first_id = on_left ? width - count : 0;
        size_t first_pad = on_left ? 0 : count;
        for (size_t i = 0; i < count; i++) {
            padded[first_id + i] = row_ids[i];
            mask[first_id + i] = 1;
        }
        for (size_t i = 0; i < width - count; i++) {
            padded[first_pad + i] = pad_id;
            mask[first_pad + i] = 0;
        }
        padded += width;
        mask += width;
    }
}

uint64_t bpe_glue_tally(const uint32_t *ids, size_t count, const uint64_t *ends, size_t end_count,
                        const uint8_t *breaks, uint64_t document, bpe_glue_use *uses) {
    size_t ended = 0;
    for (size_t i = 0; i < count; i++) {
        for (; ended < end_count && ends[ended] <= i; ended++) document++;
        bpe_glue_use *use = &uses[ids[i]];
        bool again = use->last_document == document; /* too random to branch on */
        use->count++;
        use->documents += !again;
        use->last_document = document;
        use->in_last = use->in_last * again + 1;
        if (use->in_last > use->most_in_one) use->most_in_one = use->in_last;
        document += breaks[ids[i]];
    }
    return document + (end_count - ended);
}
