/* Input: a .model file, as in model.c. The seeds have steps, and the text gives them work. */
#include "../support.h"
#include "core/text/steps.h"

const char text_for_steps[] =
    " Ab  ab<s> aab e\xcc\x81\xcc\xa3 \xc3\xa9 b\xcc\xa3\xcc\x81 A\xcc\x81 각"
    "\xe1\x84\x80\xe1\x85\xa1\xe1\x86\xa8 \xc2\xad\xc2\x80\xff\xcc\x81<u>b"
    "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa" BLOCK "a\t ";

/* U+00E9 is e with U+0301, which U+0323 goes before. A form that composes also has Hangul's vowel
 * and tail among the characters that may change. */
bytes write_form(bool composes) {
    enum { ACUTE = 0x301, DOT_BELOW = 0x323, E_ACUTE = 0xe9 };
    const uint32_t changes = 1u << 24, when_composing = composes ? changes : 0;
    const uint32_t entries[][2] = {{E_ACUTE, composes ? 0 : changes},
                                   {ACUTE, 2 | 230u << 16 | when_composing},
                                   {DOT_BELOW, 2 | 220u << 16},
                                   {0x1161, 2 | when_composing},
                                   {0x11a8, 2 | when_composing}};
    const uint32_t pair_and_pool[] = {'e', ACUTE, E_ACUTE, 'e', ACUTE};
    bytes table = {0};
    put_u32(&table, LENGTH(entries));
    put_u32(&table, composes);
    put_u32(&table, 2);
    for (size_t i = 0; i < 2 * LENGTH(entries); i++) put_u32(&table, entries[i / 2][i % 2]);
    for (size_t i = composes ? 0 : 3; i < LENGTH(pair_and_pool); i++)
        put_u32(&table, pair_and_pool[i]);
    return table;
}

void put_step(bytes *file, step_recipe step) {
    bytes message = {0};
    put_number(&message, 1, step.kind);
    if (step.content) put_field(&message, 4, step.content, strlen(step.content));
    put_number(&message, 5, step.behavior);
    put_number(&message, 6, step.invert);
    put_number(&message, 7, step.view);
    if (step.table.size) put_message(&message, 8, step.table);
    if (step.automaton.size) put_message(&message, 9, step.automaton);
    put_number(&message, 10, step.group_size);
    put_number(&message, 11, step.marks_groups);
    put_message(file, step.is_split ? 221 : 220, message);
}

step_recipe words_between_a(void) {
    enum { IN_WORD = 2 << 1, ACCEPT = 1, GOES_ON = IN_WORD | ACCEPT };
    static const uint16_t rows[][AUTOMATON_CLASSES] = {
        {0}, {0, IN_WORD, 0, IN_WORD, IN_WORD}, {ACCEPT, GOES_ON, ACCEPT, GOES_ON, GOES_ON}};
    return (step_recipe){true, true, BPE_STEP_SPLIT, BPE_REMOVED,
                         .automaton = write_automaton(rows, LENGTH(rows))};
}

static bytes random_automaton(uint64_t *seed) {
    uint16_t rows[5][AUTOMATON_CLASSES] = {{0}};
    for (size_t state = 1; state < LENGTH(rows); state++)
        for (size_t i = 0; i < AUTOMATON_CLASSES; i++)
            rows[state][i] = (uint16_t)(pick(seed, LENGTH(rows)) << 1 | !pick(seed, 3));
    return write_automaton((const uint16_t (*)[AUTOMATON_CLASSES])rows, LENGTH(rows));
}

static step_recipe random_step(uint64_t *seed, bool byte_mode) {
    static const char *const contents[] = {"", " ", "b", "éa"};
    step_recipe step = {.kind = pick(seed, 2) ? BPE_STEP_SPLIT : 2 + (unsigned)pick(seed, 4)};
    step.is_split = step.kind == BPE_STEP_SPLIT || (step.kind == BPE_STEP_REPLACE && pick(seed, 2));
    step.behavior = (unsigned)pick(seed, BPE_CONTIGUOUS + 1);
    step.invert = pick(seed, 2);
    step.view = (unsigned)pick(seed, byte_mode ? BPE_VIEW_BYTES + 1 : BPE_VIEW_BYTES);
    step.content = contents[pick(seed, LENGTH(contents))];
    if (step.kind == BPE_STEP_FORM) step.table = write_form(pick(seed, 2));
    if (step.kind > BPE_STEP_FORM) step.table = write_charsmap(some_rules);
    if (step.kind != BPE_STEP_FORM && step.kind != BPE_STEP_MAP)
        step.automaton = random_automaton(seed);
    if (!pick(seed, 4)) step.group_size = 1 + (unsigned)pick(seed, 3);
    step.marks_groups = !pick(seed, 4);
    return step;
}

static void run(const uint8_t *data, size_t size) {
    check_model_file((const char *)data, size, text_for_steps, strlen(text_for_steps));
}

static bytes seed(uint64_t number) {
    recipe *r = random_recipe(number);
    uint64_t choices = number;
    for (token *t = r->tokens; t < r->tokens + r->count; t++)
        if (t->added || t->kind == BPE_USER_DEFINED)
            t->added = LISTED | (unsigned)pick(&choices, 32);
    bool may_end_words = r->merge_list && !r->byte_fallback;
    if (may_end_words && r->byte_mode) add_token(r, "<?>", 3, BPE_UNKNOWN);
    if (may_end_words) add_token(r, "a</w>", 5, BPE_NORMAL);
    bytes file = write_model(r);
    for (size_t left = 1 + pick(&choices, 4); left; left--)
        put_step(&file, random_step(&choices, r->byte_mode));
    if (may_end_words && pick(&choices, 2)) put_field(&file, 222, "</w>", 4);
    put_number(&file, 223, pick(&choices, 2));
    put_number(&file, 224, pick(&choices, BPE_JOIN_SUFFIX + 1));
    put_message(&file, 225, random_automaton(&choices));
    free(r);
    return file;
}

const fuzz_target fuzz_steps = {"steps", run, seed};
