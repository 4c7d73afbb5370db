/* Quick looks at a whole block of documents. */
#include "../../core/base/simd.h"
#include "corpus.h"

size_t bpe_count_line_feeds(const char *text, size_t size) {
    enum { RUN = 240 }; /* so that a byte holds a run's count, which compilers vectorize well */
    size_t count = 0;
    size_t at = 0;
    for (; at + RUN <= size; at += RUN) {
        uint8_t in_run = 0;
        for (size_t i = 0; i < RUN; i++) in_run = (uint8_t)(in_run + (text[at + i] == '\n'));
        count += in_run;
    }
    for (; at < size; at++) count += text[at] == '\n';
    return count;
}

/* They are if the whole is, and no document starts inside a character. */
int bpe_documents_are_utf8(const char *text, const uint64_t *ends, size_t count, int simd) {
    const uint8_t *bytes = (const uint8_t *)text;
    size_t size = count ? (size_t)ends[count - 1] : 0;
    if (bpe_valid_prefix(simd, bytes, size) < size) return false;
    for (size_t i = 0; i < count; i++) {
        if (ends[i] < size && bpe_is_continuation(bytes[ends[i]])) return false;
    }
    return true;
}
