/* Input: a text's size, the text, and an automaton's table. */
#include "core/text/automaton.h"
#include "../support.h"

enum { ROOM = 5, COPIES = 8 };

static void put_u16(bytes *to, size_t number) {
    put_byte(to, number & 0xff);
    put_byte(to, number >> 8);
}

/* The classes are 2 for "a", 3 for "b" and 4 for all else. Every attempt starts in state 1. */
bytes write_automaton(const uint16_t (*rows)[AUTOMATON_CLASSES], size_t count) {
    const uint32_t runs[] = {4, 'a' << 8 | 2, 'b' << 8 | 3, 'c' << 8 | 4};
    bytes table = {0};
    put_u32(&table, count);
    put_u32(&table, AUTOMATON_CLASSES);
    put_u32(&table, LENGTH(runs));
    for (size_t i = 0; i < LENGTH(runs); i++) put_u32(&table, runs[i]);
    for (size_t i = 0; i < AUTOMATON_CLASSES; i++) put_u16(&table, 1);
    for (size_t state = 0; state < count; state++)
        for (size_t i = 0; i < AUTOMATON_CLASSES; i++) put_u16(&table, rows[state][i]);
    for (size_t i = 0; i < AUTOMATON_CLASSES * AUTOMATON_CLASSES; i++) put_byte(&table, 0);
    return table;
}

/* Whatever the table, matches come in order, and words end where they start and end. */
static void check_search(const bpe_automaton *automaton, const uint8_t *text, size_t size) {
    id_list wanted = {0}, got = {0};
    bpe_search_state search;
    size_t start, end, done = 0, ends[ROOM];
    bpe_search_start(&search, automaton, text, size);
    while (bpe_search_next(&search, &start, &end)) {
        CHECK(done <= start && start <= end && end <= size);
        if (start > done) put_id(&wanted, start);
        if (end > start) put_id(&wanted, end);
        done = end;
    }
    if (done < size) put_id(&wanted, size);
    bpe_search_start(&search, automaton, text, size);
    for (size_t count; (count = bpe_search_words(&search, ends, ROOM));)
        for (size_t i = 0; i < count; i++) put_id(&got, ends[i]);
    CHECK(same_ids(got, wanted));
    free(wanted.data);
    free(got.data);
}

static void run(const uint8_t *data, size_t size) {
    if (!size || size - 1 < data[0]) return;
    bpe_automaton automaton;
    int status = bpe_automaton_read(&automaton, data + 1 + data[0], size - 1 - data[0]);
    CHECK(status == BPE_OK || status == BPE_ERROR_MODEL);
    if (status != BPE_OK) return;
    bytes text = {0};
    for (int i = 0; i < COPIES; i++) put(&text, data + 1, data[0]); /* enough to waste much */
    uint8_t *exact = exactly(text.size, text.data);
    check_search(&automaton, exact, text.size);
    for (uint32_t code = 0; code <= 0x110000; code += 0x1000) {
        bpe_automaton_separates(&automaton, code, data[0]);
        bpe_automaton_ignores(&automaton, data[0], code + 0xfff);
    }
    free(exact);
    free(text.data);
    bpe_automaton_free(&automaton);
}

static bytes seed(uint64_t number) {
    static const char *const letters[] = {"a", "a", "b", "\n", "é", "中", "😀", "\xe4", "\x80"};
    uint16_t rows[8][AUTOMATON_CLASSES] = {{0}};
    size_t count = 2 + pick(&number, LENGTH(rows) - 1),
           variety = 1 + pick(&number, LENGTH(letters));
    for (size_t state = 1; state < count; state++)
        for (size_t i = 0; i < AUTOMATON_CLASSES; i++)
            rows[state][i] = (uint16_t)(pick(&number, count) << 1 | !pick(&number, 3));
    bytes text = {0}, input = {0};
    for (size_t left = pick(&number, 60); left; left--)
        put_text(&text, letters[pick(&number, variety)]);
    bytes table = write_automaton((const uint16_t (*)[AUTOMATON_CLASSES])rows, count);
    put_byte(&input, text.size);
    put(&input, text.data, text.size);
    put(&input, table.data, table.size);
    free(text.data);
    free(table.data);
    return input;
}

const fuzz_target fuzz_automaton = {"automaton", run, seed};
