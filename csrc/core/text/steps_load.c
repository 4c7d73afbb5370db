/* Reads and checks the steps of a model. */
#include "metaspace.h"

static int copy_text(bpe_buffer *to, bpe_slice text) {
    return bpe_append(to, text.data, text.size) ? BPE_OK : BPE_ERROR_MEMORY;
}

static int read_regex(bpe_step *step, const bpe_step_fields *fields,
                      const bpe_regex_engine *engine) {
    bpe_slice table = fields->automaton;
    if (fields->group_size > UINT32_MAX) return BPE_ERROR_MODEL;
    step->group_size = (size_t)fields->group_size;
    step->marks_groups = fields->marks_groups;
    if (table.size) return bpe_automaton_read(&step->automaton, table.data, table.size);
    if (!engine) return BPE_ERROR_NEEDS_PYTHON;
    step->engine = *engine;
    return copy_text(&step->pattern, fields->pattern);
}

static int read_split(bpe_step *step, const bpe_step_fields *fields, bool byte_mode) {
    /* Splitting between the bytes of a character would leave a codepoint model no characters. */
    unsigned last_view = byte_mode ? BPE_VIEW_BYTES : BPE_VIEW_ESCAPED;
    if (fields->behavior > BPE_CONTIGUOUS || fields->view > last_view) return BPE_ERROR_MODEL;
    step->behavior = (unsigned)fields->behavior;
    step->view = (unsigned)fields->view;
    step->invert = fields->invert;
    return BPE_OK;
}

static int read_content(bpe_step *step, bpe_slice content) {
    if (content.size > BPE_MAX_RULE_SIZE) return BPE_ERROR_LIMIT;
    if (bpe_valid_prefix(false, content.data, content.size) < content.size) return BPE_ERROR_MODEL;
    return copy_text(&step->content, content);
}

static int read_rules(bpe_step *step, bpe_slice table) {
    bpe_error error;
    if (!bpe_charsmap_load(&step->rules, table, &error)) return error.code;
    for (unsigned i = 0; i < 256; i++) {
        uint8_t byte = (uint8_t)i;
        step->starts_rule[byte] =
            !bpe_is_continuation(byte) && bpe_charsmap_match(&step->rules, &byte, 1).walked;
    }
    return BPE_OK;
}

/* A table that is missing is no damage: the Python package fills it in. */
static int read_step(bpe_step *step, const bpe_step_fields *fields, bool byte_mode,
                     const bpe_regex_engine *engine) {
    int status = BPE_ERROR_MODEL;
    step->kind = (unsigned)fields->kind;
    switch (fields->kind) {
    case BPE_STEP_SPLIT:
        if (!fields->is_normalizer) status = read_split(step, fields, byte_mode);
        return status ? status : read_regex(step, fields, engine);
    case BPE_STEP_REPLACE:
        status = read_content(step, fields->content);
        return status ? status : read_regex(step, fields, engine);
    }
    if (!fields->is_normalizer) return BPE_ERROR_MODEL;
    switch (fields->kind) {
    case BPE_STEP_FORM:
        if (!fields->table.size) return BPE_ERROR_NEEDS_PYTHON;
        return bpe_form_read(&step->form, fields->table);
    case BPE_STEP_MAP:
        if (!fields->table.size) return BPE_ERROR_NEEDS_PYTHON;
        return read_rules(step, fields->table);
    case BPE_STEP_PRECOMPILED:
        status = read_rules(step, fields->table);
        return status ? status : read_regex(step, fields, NULL);
    }
    return BPE_ERROR_MODEL;
}

static int read_steps(bpe_steps *steps, const bpe_file *file, const bpe_regex_engine *engine) {
    bpe_slice rest = file->whole;
    size_t next_normalizer = 0, next_split = steps->normalizer_count;
    for (size_t i = 0; i < steps->count; i++) {
        bpe_step_fields fields = bpe_next_step(&rest);
        bpe_step *step = &steps->all[fields.is_normalizer ? next_normalizer++ : next_split++];
        int status = read_step(step, &fields, file->byte_mode, engine);
        if (status) return status;
        steps->uses_engine |= step->engine.find != NULL;
        steps->changes_text |= step->kind != BPE_STEP_SPLIT || step->behavior == BPE_REMOVED;
    }
    if (!file->word_char.size) return BPE_OK;
    return bpe_automaton_read(&steps->word_char, file->word_char.data, file->word_char.size);
}

bool bpe_load_steps(bpe_model *m, const bpe_file *file, const bpe_regex_engine *engine,
                    bpe_error *error) {
    size_t count = file->normalizer_count + file->split_count;
    if (!count && !file->word_char.size) return true;
    if (count > BPE_MAX_STEPS)
        return bpe_fail(error, BPE_ERROR_LIMIT, "the model is past the limit of 64 steps", -1);
    m->steps = calloc(1, sizeof *m->steps + count * sizeof(bpe_step));
    if (!m->steps) return bpe_fail_memory(error);
    m->steps->normalizer_count = file->normalizer_count;
    m->steps->count = count;
    m->steps->simd = m->simd;
    m->steps->is_metaspace = BPE_HAS_UNIGRAM && bpe_splits_are_metaspace(file);

    int status = read_steps(m->steps, file, engine);
    const char *message = NULL;
    if (status == BPE_ERROR_MODEL) message = "a normalizer or a split of the model is damaged";
    if (status == BPE_ERROR_LIMIT) message = "a replacement is past the limit of 256 bytes";
    return !status || bpe_fail(error, status, message, -1);
}

void bpe_steps_free(bpe_steps *steps) {
    if (!steps) return;
    for (bpe_step *step = steps->all; step < steps->all + steps->count; step++) {
        bpe_automaton_free(&step->automaton);
        bpe_release(&step->pattern);
        bpe_release(&step->content);
        free(step->rules.cells);
        bpe_form_free(&step->form);
    }
    bpe_automaton_free(&steps->word_char);
    free(steps);
}
