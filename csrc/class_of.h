/* The class of a character, inlined where text is split. */
#ifndef BPE_CLASS_OF_H
#define BPE_CLASS_OF_H

#include "base.h"

extern const uint8_t bpe_class_page_of[];
extern const uint32_t bpe_class_pages[];

BPE_INLINE enum bpe_class bpe_class_of(uint32_t c) {
    uint32_t eight = bpe_class_pages[bpe_class_page_of[c >> 8] * 32u + (c >> 3 & 31)];
    return (enum bpe_class)(eight >> (c & 7) * 4 & 7);
}

#endif
