/* Python text as UTF-8. ASCII strings and bytes are read in place. Any other string is copied out
 * as code points and converted here: CPython's own conversion is slower, needs the GIL, and leaves
 * a copy on the string for life. A surrogate pair is joined, and a lone one becomes U+FFFD. */
#include "glue.h"

#include "../simd.h"
#include "module.h"

enum { GROUP = 16, LONG_STRING = 1 << 20 };

static PyCFunction is_ascii; /* str.isascii: the stable ABI has no quicker way to ask */

static bool simd;

bool glue_text_setup(bool portable) {
    simd = !portable && bpe_has_simd();
    PyObject *empty = PyUnicode_FromString("");
    PyObject *method = empty ? PyObject_GetAttrString(empty, "isascii") : NULL;
    if (method && PyCFunction_GetFlags(method) == METH_NOARGS)
        is_ascii = PyCFunction_GetFunction(method);
    Py_XDECREF(method);
    Py_XDECREF(empty);
    return !PyErr_Occurred();
}

static bool take_bytes(glue_text *text, PyObject *bytes) {
    if (!bytes) return false;
    *text = (glue_text){bytes, PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes), 0};
    return true;
}

bool glue_text_take(glue_text *text, PyObject *object, bpe_buffer *wide) {
    if (!PyUnicode_CheckExact(object) && !PyUnicode_Check(object)) {
        if (PyBytes_Check(object)) return take_bytes(text, Py_NewRef(object));
        if (PyByteArray_Check(object) || PyMemoryView_Check(object))
            return take_bytes(text, PyBytes_FromObject(object));
        PyObject *name = PyType_GetName(Py_TYPE(object));
        if (name) PyErr_Format(PyExc_TypeError, "text must be str or bytes, not %U", name);
        Py_XDECREF(name);
        return false;
    }
    PyObject *answer = is_ascii ? is_ascii(object, NULL) : NULL;
    bool ascii = answer == Py_True;
    Py_XDECREF(answer);
    Py_ssize_t size;
    if (ascii) {
        const char *data = PyUnicode_AsUTF8AndSize(object, &size);
        if (data) *text = (glue_text){Py_NewRef(object), data, (size_t)size, 0};
        return data;
    }
    if ((size = PyUnicode_GetLength(object)) > LONG_STRING) { /* spare it a fourfold copy */
        if (take_bytes(text, PyUnicode_AsUTF8String(object))) return true;
        PyErr_Clear();
    }
    if (!bpe_reserve(wide, (size_t)size + GROUP, sizeof(Py_UCS4))) return PyErr_NoMemory();
    *text = (glue_text){NULL, NULL, (size_t)size, BPE_COUNT(Py_UCS4, *wide)};
    Py_UCS4 *chars = BPE_ITEMS(Py_UCS4, *wide) + text->wide_start;
    memset(chars + size, 0, GROUP * sizeof *chars); /* so that the last group is a whole one */
    wide->size += ((size_t)size + GROUP) * sizeof *chars;
    return PyUnicode_AsUCS4(object, chars, size, 0);
}

/* Converts a group with no branch for each character, unless it holds a surrogate or a character
 * past U+FFFF: then returns NULL. The compiler turns the first two loops into vector code. */
BPE_INLINE uint8_t *write_group(const int32_t *restrict chars, uint8_t *restrict out) {
    int32_t any = 0, odd = 0, words[GROUP], sizes[GROUP];
    for (size_t i = 0; i < GROUP; i++) any |= chars[i];
    if (any < 0x80) {
        for (size_t i = 0; i < GROUP; i++) out[i] = (uint8_t)chars[i];
        return out + GROUP;
    }
    for (size_t i = 0; i < GROUP; i++) {
        int32_t c = chars[i], two = 0x80c0 | c >> 6 | (c & 0x3f) << 8;
        int32_t three = 0x8080e0 | c >> 12 | (c & 0xfc0) << 2 | (c & 0x3f) << 16;
        int32_t past_one = -(c > 0x7f), past_two = -(c > 0x7ff);
        words[i] = c ^ ((c ^ two) & past_one) ^ ((two ^ three) & past_two);
        sizes[i] = 1 - past_one - past_two;
        odd |= c >> 11 == 0x1b;
    }
    if (odd || any > 0xffff) return NULL;
    for (size_t i = 0; i < GROUP; out += sizes[i++])
        for (size_t k = 0; k < 4; k++) out[k] = (uint8_t)(words[i] >> 8 * k);
    return out;
}

BPE_INLINE uint8_t *write_chars(const Py_UCS4 *chars, size_t count, uint8_t *out) {
    for (size_t i = 0; i < count;) {
        size_t stop = BPE_MIN(i + GROUP, count);
        uint8_t *end = stop == i + GROUP ? write_group((const int32_t *)chars + i, out) : NULL;
        if (end) out = end, i = stop;
        while (i < stop) {
            uint32_t c = chars[i++];
            if (c >> 10 == 0x36 && i < count && chars[i] >> 10 == 0x37)
                c = 0x10000 + ((c & 0x3ff) << 10 | (chars[i++] & 0x3ff));
            out += bpe_write_char(c >> 11 == 0x1b ? 0xfffd : c, out);
        }
    }
    return out;
}

BPE_SIMD uint8_t *write_chars_simd(const Py_UCS4 *chars, size_t count, uint8_t *out) {
    return write_chars(chars, count, out);
}

bool glue_text_finish(glue_text *text, const bpe_buffer *wide, bpe_buffer *narrow) {
    if (text->data) return true;
    if (!bpe_reserve(narrow, text->size + GROUP, 4)) return false;
    const Py_UCS4 *chars = BPE_ITEMS(Py_UCS4, *wide) + text->wide_start;
    size_t count = (text->size + GROUP - 1) / GROUP * GROUP;
    uint8_t *end = simd ? write_chars_simd(chars, count, narrow->data)
                        : write_chars(chars, count, narrow->data);
    text->data = (const char *)narrow->data;
    text->size = (size_t)(end - narrow->data) - (count - text->size);
    return true;
}

size_t bpe_glue_utf8_prefix(const char *text, size_t size) {
    return bpe_valid_prefix(simd, (const uint8_t *)text, size);
}
