/* Python text as UTF-8. CPython's own conversion is several times slower, and needs the GIL.
 *
 * Characters are read in place and converted a group at a time, with no branch for each. A group
 * that holds a surrogate, or a character past U+FFFF, goes one character at a time: a surrogate
 * pair is joined, and a lone surrogate becomes U+FFFD. */
#include "glue.h"

#include "../core/base/simd.h"

enum {
    GROUP = 16,        /* characters */
    READ_AHEAD = 2048, /* bytes; a long str is rarely in the processor's cache */
    SURROGATE = 0x1b   /* the bits of a surrogate above its lowest 11 */
};

/* ---- Finding the characters ---- */

static bool take_str(glue_text *text, PyObject *str) {
#if PY_VERSION_HEX < 0x030c0000
    if (PyUnicode_READY(str) < 0) return false;
#endif
    text->owner = Py_NewRef(str);
    text->data = PyUnicode_DATA(str);
    text->size = (size_t)PyUnicode_GET_LENGTH(str);
    text->width = PyUnicode_IS_ASCII(str) ? 0 : (size_t)PyUnicode_KIND(str);
    text->valid = true;
    return true;
}

/* Takes over the reference to `bytes`, which is NULL if it could not be made. */
static bool take_bytes(glue_text *text, PyObject *bytes) {
    if (!bytes) return false;
    *text = (glue_text){bytes, PyBytes_AS_STRING(bytes), (size_t)PyBytes_GET_SIZE(bytes), 0, false};
    return true;
}

bool glue_take_text(glue_text *text, PyObject *object) {
    if (PyUnicode_Check(object)) return take_str(text, object);
    if (PyBytes_Check(object)) return take_bytes(text, Py_NewRef(object));
    if (PyByteArray_Check(object) || PyMemoryView_Check(object)) /* they could change meanwhile */
        return take_bytes(text, PyBytes_FromObject(object));
    PyObject *name = PyType_GetName(Py_TYPE(object));
    if (!name) return false;
    PyErr_Format(PyExc_TypeError, "text must be str or bytes, not %U", name);
    Py_DECREF(name);
    return false;
}

BPE_INLINE uint32_t char_at(const void *chars, size_t width, size_t i) {
    return PyUnicode_READ((int)width, chars, (Py_ssize_t)i);
}

/* ---- One group ----
 *
 * Both twins return the end of what they wrote, and may write GROUP bytes past it. They return NULL
 * for a group that must go one character at a time. */

/* The compiler turns all but the last loop into vector code. */
BPE_INLINE uint8_t *portable_write_group(const void *chars, size_t width, uint8_t *out) {
    int32_t group[GROUP], all_bits = 0;
    for (size_t i = 0; i < GROUP; i++) {
        group[i] = (int32_t)char_at(chars, width, i);
        all_bits |= group[i];
    }
    if (all_bits < 0x80) {
        for (size_t i = 0; i < GROUP; i++) out[i] = (uint8_t)group[i];
        return out + GROUP;
    }
    int32_t spellings[GROUP], sizes[GROUP], any_surrogate = 0; /* a first byte is the lowest */
    for (size_t i = 0; i < GROUP; i++) {
        int32_t c = group[i];
        int32_t in_two = 0x80c0 | c >> 6 | (c & 0x3f) << 8; /* 110xxxxx 10xxxxxx */
        int32_t in_three = 0x8080e0 | c >> 12 | (c & 0xfc0) << 2 | (c & 0x3f) << 16;
        int32_t needs_two = -(c > 0x7f), needs_three = -(c > 0x7ff); /* all ones, or zero */
        spellings[i] = c ^ ((c ^ in_two) & needs_two) ^ ((in_two ^ in_three) & needs_three);
        sizes[i] = 1 - needs_two - needs_three;
        any_surrogate |= c >> 11 == SURROGATE;
    }
    if (any_surrogate || all_bits > 0xffff) return NULL;
    for (size_t i = 0; i < GROUP; i++) {
        for (size_t byte = 0; byte < 4; byte++) out[byte] = (uint8_t)(spellings[i] >> 8 * byte);
        out += sizes[i];
    }
    return out;
}

/* The SIMD twin spells each character in the last bytes of three, and a shuffle drops the others.
 * A shuffle takes four characters, four bytes apart. Its mask has two bits for each, of which as
 * many are set as there are bytes to drop. Its last entry is the number of bytes that it keeps. */
enum { KEPT = 15 };

void glue_make_to_utf8_shuffles(glue_shuffles *shuffles) {
    for (unsigned mask = 0; mask < 256; mask++) {
        uint8_t *order = shuffles->by_mask[mask];
        uint8_t kept = 0;
        for (unsigned i = 0; i < 4; i++) {
            unsigned dropped = bpe_bit_count(mask >> 2 * i & 3);
            for (unsigned byte = dropped; byte < 3; byte++) order[kept++] = (uint8_t)(4 * i + byte);
        }
        order[KEPT] = kept;
    }
}

#ifdef BPE_AVX2
/* A group in lanes of 16 bits. A character past U+FFFF becomes U+FFFF. */
BPE_SIMD inline __m256i load_group(const char *chars, size_t width) {
    if (width == 1) return _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)chars));
    if (width == 2) return simd_load(chars);
    __m256i interleaved = _mm256_packus_epi32(simd_load(chars), simd_load(chars + 32));
    return _mm256_permute4x64_epi64(interleaved, _MM_SHUFFLE(3, 1, 2, 0));
}

BPE_SIMD inline __m256i lanes_of(uint16_t value) { return _mm256_set1_epi16((short)value); }

BPE_SIMD inline uint8_t *write_four(const uint8_t *order, __m128i four, uint8_t *out) {
    _mm_storeu_si128((void *)out, _mm_shuffle_epi8(four, _mm_loadu_si128((const void *)order)));
    return out + order[KEPT];
}

BPE_SIMD inline uint8_t *simd_write_group(const glue_shuffles *shuffles, const void *chars,
                                          size_t width, uint8_t *out) {
    __m256i c = load_group(chars, width);
    __m256i above_11_bits = _mm256_srli_epi16(c, 11);
    __m256i unusual = _mm256_or_si256(_mm256_cmpeq_epi16(above_11_bits, lanes_of(SURROGATE)),
                                      _mm256_cmpeq_epi16(c, lanes_of(0xffff)));
    if (_mm256_movemask_epi8(unusual)) return NULL;
    __m256i fits_one = _mm256_cmpeq_epi16(_mm256_srli_epi16(c, 7), lanes_of(0));
    __m256i fits_two = _mm256_cmpeq_epi16(above_11_bits, lanes_of(0));

    /* The first two bytes are 1110xxxx 10xxxxxx. Where two will do, the second is 110xxxxx. */
    __m256i marks = _mm256_or_si256(lanes_of(0x80e0), _mm256_and_si256(fits_two, lanes_of(0x4000)));
    __m256i middle_bits = _mm256_and_si256(_mm256_slli_epi16(c, 2), lanes_of(0x3f00));
    __m256i first = _mm256_or_si256(marks, _mm256_or_si256(_mm256_srli_epi16(c, 12), middle_bits));
    /* The last byte is 10xxxxxx, or the character itself where one will do. */
    __m256i continuation = _mm256_or_si256(lanes_of(0x80), _mm256_and_si256(c, lanes_of(0x3f)));
    __m256i last = _mm256_blendv_epi8(continuation, c, fits_one);

    uint32_t masks = (uint32_t)_mm256_movemask_epi8(
        _mm256_or_si256(_mm256_srli_epi16(fits_one, 8), _mm256_slli_epi16(fits_two, 8)));
    __m256i low = _mm256_unpacklo_epi16(first, last);  /* characters 0 to 3 and 8 to 11 */
    __m256i high = _mm256_unpackhi_epi16(first, last); /* 4 to 7 and 12 to 15 */
    out = write_four(shuffles->by_mask[masks & 0xff], _mm256_castsi256_si128(low), out);
    out = write_four(shuffles->by_mask[masks >> 8 & 0xff], _mm256_castsi256_si128(high), out);
    out = write_four(shuffles->by_mask[masks >> 16 & 0xff], _mm256_extracti128_si256(low, 1), out);
    return write_four(shuffles->by_mask[masks >> 24], _mm256_extracti128_si256(high, 1), out);
}
#else
#define simd_write_group(shuffles, chars, width, out)                                              \
    ((void)(shuffles), portable_write_group(chars, width, out))
#endif

/* ---- A whole text ---- */

/* Reads the character at `*i`, or the surrogate pair, and moves past it. */
BPE_INLINE uint32_t next_char(const char *chars, size_t width, size_t count, size_t *i) {
    uint32_t c = char_at(chars, width, (*i)++);
    if (!Py_UNICODE_IS_SURROGATE(c)) return c;
    uint32_t next = *i < count ? char_at(chars, width, *i) : 0;
    if (!Py_UNICODE_IS_HIGH_SURROGATE(c) || !Py_UNICODE_IS_LOW_SURROGATE(next))
        return Py_UNICODE_REPLACEMENT_CHARACTER;
    (*i)++;
    return Py_UNICODE_JOIN_SURROGATES(c, next);
}

BPE_INLINE uint8_t *write_chars(bool simd, const glue_shuffles *shuffles, const char *chars,
                                size_t width, size_t count, uint8_t *out) {
    for (size_t i = 0; i < count;) {
        size_t stop = BPE_MIN(i + GROUP, count), padding = i + GROUP - stop;
        const void *group = chars + i * width;
        BPE_PREFETCH(chars + BPE_MIN(i * width + READ_AHEAD, count * width));
        union {
            Py_UCS2 narrow[GROUP];
            Py_UCS4 wide[GROUP];
        } padded;
        if (BPE_RARELY(padding)) { /* with U+0000s, which give a byte each */
            memset(&padded, 0, sizeof padded);
            group = memcpy(&padded, group, (stop - i) * width);
        }
        uint8_t *end = simd ? simd_write_group(shuffles, group, width, out)
                            : portable_write_group(group, width, out);
        if (BPE_RARELY(!end)) {
            while (i < stop) out += bpe_write_char(next_char(chars, width, count, &i), out);
        } else {
            out = end - padding;
            i = stop;
        }
    }
    return out;
}

/* Gives each width a loop of its own. */
BPE_INLINE uint8_t *write_text(bool simd, const glue_shuffles *shuffles, const glue_text *text,
                               uint8_t *out) {
    switch (text->width) {
    case 1: return write_chars(simd, shuffles, text->data, 1, text->size, out);
    case 2: return write_chars(simd, shuffles, text->data, 2, text->size, out);
    default: return write_chars(simd, shuffles, text->data, 4, text->size, out);
    }
}

BPE_SIMD uint8_t *simd_write_text(const glue_shuffles *shuffles, const glue_text *text,
                                  uint8_t *out) {
    return write_text(true, shuffles, text, out);
}

bool glue_to_utf8(const glue_shuffles *shuffles, glue_text *text, bpe_buffer *utf8) {
    size_t most_bytes = BPE_MIN(text->width + 1, 4); /* for one character */
    if (!bpe_reserve(utf8, text->size + 2 * GROUP, most_bytes)) return false;
    uint8_t *end = shuffles ? simd_write_text(shuffles, text, utf8->data)
                            : write_text(false, NULL, text, utf8->data);
    text->data = (const char *)utf8->data;
    text->size = (size_t)(end - utf8->data);
    return true;
}
