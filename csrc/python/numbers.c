/* Numbers: flat output that grows in place, and that NumPy wraps without a copy. One thread at a
 * time has it, until it is viewed as a buffer. From then on it does not change.
 *
 * Fresh pages cost a seventh of a large batch's time. So a large array can take over the memory of
 * a *spare*, and hands its own back to that when it is freed. */
#include "glue.h"

enum {
    LARGE = 2 << 20,         /* bytes; a smaller array is not worth a system call */
    PAGED_AHEAD = 256 << 10, /* bytes to give pages beyond those that are expected */
    LARGEST_SPARE = 256 << 20
};

/* Asks for many small pages in one call. Huge ones can cost several times as much in a virtual
 * machine, whose host takes them back while they are free, so they are the second choice. */
void glue_numbers_expect(glue_numbers *numbers, size_t size) {
    const bpe_buffer *items = &numbers->items;
    if (items->size + size <= numbers->paged || items->capacity < LARGE) return;
    numbers->paged = BPE_MIN(items->size + size + PAGED_AHEAD, items->capacity);
    if (bpe_populate_pages(items->data + items->size, numbers->paged - items->size)) return;
    bpe_prefer_huge_pages(items->data, items->capacity);
    numbers->paged = items->capacity;
}

glue_numbers *glue_numbers_new(PyTypeObject *type, size_t item_size, size_t room) {
    glue_numbers *numbers = (glue_numbers *)type->tp_alloc(type, 0);
    if (!numbers) return NULL;
    numbers->item_size = item_size;
    if (bpe_reserve(&numbers->items, room, item_size)) return numbers;
    Py_DECREF(numbers);
    PyErr_NoMemory();
    return NULL;
}

/* Threads share a spare, but not the array that it trades with. */
static void trade_memory(glue_numbers *numbers, glue_numbers *spare) {
    bpe_buffer items = {numbers->items.data, 0, numbers->items.capacity};
    size_t paged = numbers->paged;
    Py_BEGIN_CRITICAL_SECTION(spare);
    numbers->items = spare->items;
    numbers->paged = spare->paged;
    spare->items = items;
    spare->paged = paged;
    Py_END_CRITICAL_SECTION();
}

/* successor(room): a new array, which has this one as its spare if it is large. */
static PyObject *numbers_successor(PyObject *self, PyObject *number) {
    glue_numbers *spare = (glue_numbers *)self;
    size_t room = PyLong_AsSize_t(number);
    if (PyErr_Occurred()) return NULL;
    glue_numbers *numbers = (glue_numbers *)Py_TYPE(self)->tp_alloc(Py_TYPE(self), 0);
    if (!numbers) return NULL;
    numbers->item_size = spare->item_size;
    if (room >= LARGE / numbers->item_size) {
        numbers->spare = (glue_numbers *)Py_NewRef(self);
        trade_memory(numbers, spare);
    }
    if (bpe_reserve(&numbers->items, room, numbers->item_size)) return (PyObject *)numbers;
    Py_DECREF(numbers);
    return PyErr_NoMemory();
}

/* Numbers(item_size, room) */
static PyObject *numbers_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    Py_ssize_t item_size, room;
    if (!PyArg_ParseTuple(args, "nn", &item_size, &room)) return NULL;
    if (item_size != sizeof(uint32_t) && item_size != sizeof(uint64_t))
        return PyErr_Format(PyExc_ValueError, "an item has 4 or 8 bytes, not %zd", item_size);
    return (PyObject *)glue_numbers_new(type, (size_t)item_size, (size_t)room);
}

static void numbers_dealloc(PyObject *self) {
    glue_numbers *numbers = (glue_numbers *)self;
    if (numbers->spare && numbers->items.capacity <= LARGEST_SPARE)
        trade_memory(numbers, numbers->spare);
    Py_XDECREF(numbers->spare);
    bpe_release(&numbers->items);
    glue_free_object(self);
}

static Py_ssize_t numbers_length(PyObject *self) {
    const glue_numbers *numbers = (glue_numbers *)self;
    return (Py_ssize_t)(numbers->items.size / numbers->item_size);
}

static int numbers_export(PyObject *self, Py_buffer *view, int flags) {
    glue_numbers *numbers = (glue_numbers *)self;
    Py_ssize_t size = (Py_ssize_t)numbers->items.size;
    if (PyBuffer_FillInfo(view, self, numbers->items.data, size, false, flags) < 0) return -1;
    numbers->exports++;
    return 0;
}

static void numbers_unexport(PyObject *self, Py_buffer *Py_UNUSED(view)) {
    ((glue_numbers *)self)->exports--;
}

static bool append(glue_numbers *numbers, const void *items, size_t count, uint64_t shift) {
    size_t size = count * numbers->item_size;
    if (!count) return true;
    if (!bpe_reserve(&numbers->items, count, numbers->item_size)) return false;
    glue_numbers_expect(numbers, size);
    void *added = memcpy(numbers->items.data + numbers->items.size, items, size);
    numbers->items.size += size;
    if (numbers->item_size == sizeof(uint64_t))
        for (size_t i = 0; i < count; i++) ((uint64_t *)added)[i] += shift;
    return true;
}

/* extend(buffer, shift): appends items of the same size, with `shift` added to 64-bit ones. */
static PyObject *numbers_extend(PyObject *self, PyObject *args) {
    glue_numbers *numbers = (glue_numbers *)self;
    Py_buffer view;
    unsigned long long shift;
    if (numbers->exports) return PyErr_Format(PyExc_BufferError, "viewed Numbers cannot grow");
    if (!PyArg_ParseTuple(args, "y*K", &view, &shift)) return NULL;
    PyThreadState *detached = PyEval_SaveThread();
    bool appended = append(numbers, view.buf, (size_t)view.len / numbers->item_size, shift);
    PyEval_RestoreThread(detached);
    PyBuffer_Release(&view);
    if (!appended) return PyErr_NoMemory();
    Py_RETURN_NONE;
}

static PyObject *numbers_clear(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    ((glue_numbers *)self)->items.size = 0;
    Py_RETURN_NONE;
}

void glue_numbers_trim(glue_numbers *numbers) {
    size_t capacity = numbers->items.size + 1; /* realloc may free a block of size 0 */
    uint8_t *data = numbers->exports ? NULL : realloc(numbers->items.data, capacity);
    if (data) {
        numbers->items.data = data;
        numbers->items.capacity = capacity;
        numbers->paged = BPE_MIN(numbers->paged, capacity);
    }
}

static PyObject *numbers_trim(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    glue_numbers_trim((glue_numbers *)self);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"successor", numbers_successor, METH_O, NULL},
    {"extend", numbers_extend, METH_VARARGS, NULL},
    {"clear", numbers_clear, METH_NOARGS, NULL},
    {"trim", numbers_trim, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_new, numbers_new},
    {Py_tp_dealloc, numbers_dealloc},
    {Py_tp_methods, methods},
    {Py_sq_length, numbers_length},
    {Py_bf_getbuffer, numbers_export},
    {Py_bf_releasebuffer, numbers_unexport},
    {0, NULL},
};

PyType_Spec glue_numbers_spec = {
    .name = "bpecore._native._glue.Numbers",
    .basicsize = sizeof(glue_numbers),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};
