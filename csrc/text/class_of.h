/* The class of a character, inlined where text is split. */
#ifndef BPE_CLASS_OF_H
#define BPE_CLASS_OF_H

#include "../base/base.h"

extern const uint8_t bpe_class_page_of[];
extern const uint16_t bpe_class_pages[];
extern const uint64_t bpe_class_rows[];

BPE_INLINE enum bpe_class bpe_class_of(uint32_t c) {
    uint16_t row = bpe_class_pages[bpe_class_page_of[c >> 9] * 32u + (c >> 4 & 31)];
    return (enum bpe_class)(bpe_class_rows[row] >> (c & 15) * 4 & 7);
}

#endif
