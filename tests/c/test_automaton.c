/* Automata from tables that are written out here. tests/steps/ has those of real regexes. */
#include "tests.h"
#include "core/text/automaton.h"

#define TO(state) ((state) << 1)
#define ACCEPT 1

/* a*b|a. The columns are the text's end, a final line feed, "a", "b" and all else. */
static bytes reads_ahead(void) {
    static const uint16_t rows[][AUTOMATON_CLASSES] = {
        {0, 0, 0, 0, 0},
        {0, 0, TO(2), TO(4), 0},                                  /* at the start */
        {ACCEPT, ACCEPT, TO(3) | ACCEPT, TO(4) | ACCEPT, ACCEPT}, /* after one a */
        {0, 0, TO(3), TO(4), 0},                                  /* after more */
        {ACCEPT, ACCEPT, ACCEPT, ACCEPT, ACCEPT},                 /* after b */
    };
    return write_automaton(rows, LENGTH(rows));
}

static int read_table(bpe_automaton *automaton, bytes table) {
    uint8_t *exact = exactly(table.size, table.data);
    int status = bpe_automaton_read(automaton, exact, table.size);
    free(exact);
    return status;
}

static void automaton_gives_matches_and_gaps(void) {
    const char *text = "aab中\xff"
                       "aa\n";
    const size_t wanted[] = {3, 7, 8, 9, 10};
    bytes table = reads_ahead();
    bpe_automaton automaton;
    bpe_search_state search;
    size_t ends[8];
    CHECK(read_table(&automaton, table) == BPE_OK);
    bpe_search_start(&search, &automaton, (const uint8_t *)text, strlen(text));
    CHECK(bpe_search_words(&search, ends, LENGTH(ends)) == LENGTH(wanted));
    CHECK(!memcmp(ends, wanted, sizeof wanted) && !bpe_search_words(&search, ends, LENGTH(ends)));
    bpe_automaton_free(&automaton);
    free(table.data);
}

static void damaged_automata_are_refused(void) {
    enum { RUNS = 12, STARTS = RUNS + 4 * 4, MOVES = STARTS + 2 * AUTOMATON_CLASSES };
    static const struct {
        size_t at;
        char value;
    } damage[] = {
        {0, 6},          /* more states than there are */
        {RUNS + 1, 1},   /* code point 0 has no class */
        {RUNS + 4, 5},   /* no such class */
        {RUNS + 4, 0},   /* a code point as the text's end */
        {RUNS + 5, 'z'}, /* runs out of order */
        {RUNS + 15, 18}, /* past the last code point */
        {STARTS, 5},     /* no such state */
        {MOVES, TO(1)},  /* a way out of the dead state */
        {MOVES + 10, TO(5)},
    };
    bpe_automaton automaton;
    for (size_t i = 0; i < LENGTH(damage); i++) {
        bytes table = reads_ahead();
        table.data[damage[i].at] = damage[i].value;
        CHECK(read_table(&automaton, table) == BPE_ERROR_MODEL);
        free(table.data);
    }
    bytes table = reads_ahead();
    while (table.size--) CHECK(read_table(&automaton, table) == BPE_ERROR_MODEL);
    free(table.data);
}

static void random_automata_work_or_fail(void) {
    for (uint64_t round = 0, seed = 0; round < 300 * effort; round++) {
        bytes input = fuzz_automaton.seed(round);
        for (uint64_t left = round % 3; left; left--)
            input.data[pick(&seed, input.size)] = (char)pick(&seed, 8);
        fuzz_automaton.run((const uint8_t *)input.data, input.size);
        free(input.data);
    }
}

/* The first allocation is the table, and the second the notes that keep the time linear. */
static void automaton_survives_failed_allocations(void) {
    enum { SIZE = 1000000 };
    bytes table = reads_ahead(), text = {0};
    put_copies(&text, "a", SIZE);
    size_t live = heap.live;
    for (size_t failing = 1; failing <= 3; failing++) {
        bpe_automaton automaton;
        heap.calls = 0;
        heap.fail_at = failing;
        int status = bpe_automaton_read(&automaton, (const uint8_t *)table.data, table.size);
        CHECK(status == (failing == 1 ? BPE_ERROR_MEMORY : BPE_OK));
        if (status == BPE_OK) {
            bpe_search_state search;
            size_t ends[64], words = 0, count;
            bpe_search_start(&search, &automaton, (const uint8_t *)text.data, text.size);
            while ((count = bpe_search_words(&search, ends, LENGTH(ends)))) words += count;
            CHECK(search.failed == (failing == 2) && (search.failed || words == SIZE));
        }
        bpe_automaton_free(&automaton);
        heap.fail_at = 0;
        CHECK(heap.live == live);
    }
    free(table.data);
    free(text.data);
}

const test automaton_tests[] = {TEST(automaton_gives_matches_and_gaps),
                                TEST(damaged_automata_are_refused),
                                TEST(random_automata_work_or_fail),
                                TEST(automaton_survives_failed_allocations),
                                {0}};
