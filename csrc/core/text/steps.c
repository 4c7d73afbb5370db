/* Runs a model's normalizers and splits, as Hugging Face runs the steps that they stand for. */
#include "steps.h"

enum { ENDS_AT_ONCE = 256 };
enum { LONGEST_GRAPHEME = 5 }; /* Hugging Face maps a longer one a character at a time */
enum { SAME_CHAR = 1 }; /* in a character map's replacement, it stands for the character itself */

static void reserve(bpe_step_memory *memory, bpe_buffer *buffer, size_t count, size_t item_size) {
    if (!bpe_reserve(buffer, count, item_size)) memory->rewriter.error = BPE_ERROR_MEMORY;
}

static void append(bpe_step_memory *memory, bpe_buffer *buffer, const void *data, size_t size) {
    if (!bpe_append(buffer, data, size)) memory->rewriter.error = BPE_ERROR_MEMORY;
}

/* ---- Finding matches ---- */

/* GPT-2's alphabet keeps the bytes that print in Latin-1, and numbers the others from U+0100. */
static uint32_t alphabet_char(uint8_t byte) {
    enum { FIRST_MOVED = 0x100, DELETE = 0x7f, NO_BREAK_SPACE = 0xa0, SOFT_HYPHEN = 0xad };
    enum { AFTER_SPACE = FIRST_MOVED + ' ' + 1, LAST = AFTER_SPACE + NO_BREAK_SPACE - DELETE + 1 };
    if (byte <= ' ') return FIRST_MOVED + (uint32_t)byte;
    if (byte >= DELETE && byte <= NO_BREAK_SPACE) return AFTER_SPACE + (uint32_t)byte - DELETE;
    return byte == SOFT_HYPHEN ? LAST : byte;
}

/* Writes a byte as a view other than BPE_VIEW_TEXT shows it, and returns its size there. */
static size_t show_byte(unsigned view, uint8_t byte, uint8_t *out) {
    if (view == BPE_VIEW_BYTES) return bpe_write_char(alphabet_char(byte), out);
    if (byte == ' ') return bpe_write_char(BPE_BLOCK_CHAR, out);
    *out = byte;
    return 1;
}

static bpe_slice show_word(unsigned view, bpe_step_memory *memory, bpe_slice word) {
    size_t size = 0;
    reserve(memory, &memory->view, word.size, 4);
    for (size_t i = 0; i < word.size && !memory->rewriter.error; i++)
        size += show_byte(view, word.data[i], memory->view.data + size);
    return (bpe_slice){memory->view.data, size};
}

/* Turns rising offsets in the view of a word into offsets in the word. */
static void leave_view(unsigned view, bpe_slice word, size_t *offsets, size_t count) {
    size_t at = 0, shown_at = 0;
    for (size_t i = 0; i < count; i++) {
        uint8_t shown[4];
        while (shown_at < offsets[i]) shown_at += show_byte(view, word.data[at++], shown);
        offsets[i] = at;
    }
}

static void search_outside(const bpe_step *step, bpe_step_memory *memory, bpe_slice text) {
    reserve(memory, &memory->matches, text.size + 1, 2 * sizeof(size_t));
    if (memory->rewriter.error) return;
    ptrdiff_t count = step->engine.find(step->engine.context, (const char *)step->pattern.data,
                                        step->pattern.size, (const char *)text.data, text.size,
                                        BPE_ITEMS(size_t, memory->matches));
    if (count < 0)
        memory->rewriter.error = (int)count;
    else
        memory->matches.size = (size_t)count * 2 * sizeof(size_t);
}

/* Lists the matches in a run, such as the 12, 345 and 678 of 12345678. */
static void list_groups(const bpe_step *step, bpe_step_memory *memory, const uint8_t *text,
                        size_t start, size_t end) {
    uint32_t c;
    size_t chars_left = 0;
    for (size_t at = start; at < end; chars_left++) at += bpe_read_char(text + at, end - at, &c);
    for (size_t at = start; at < end;) {
        size_t match[2] = {at, at};
        bool is_full = chars_left % step->group_size == 0;
        do {
            at += bpe_read_char(text + at, end - at, &c);
            chars_left--;
        } while (chars_left % step->group_size);
        if (!step->marks_groups) match[1] = at;
        if (!step->marks_groups || is_full) append(memory, &memory->matches, match, sizeof match);
    }
}

static void search_automaton(const bpe_step *step, bpe_step_memory *memory, bpe_slice text) {
    bpe_search_state search;
    bpe_search_start(&search, &step->automaton, text.data, text.size);
    for (size_t match[2]; bpe_search_next(&search, &match[0], &match[1]);) {
        if (step->group_size)
            list_groups(step, memory, text.data, match[0], match[1]);
        else
            append(memory, &memory->matches, match, sizeof match);
    }
    if (search.failed) memory->rewriter.error = BPE_ERROR_MEMORY;
}

/* Lists the start and the end of each match in `memory->matches`, as offsets in the rewriter's
 * input, and returns how many offsets there are. */
static size_t find_matches(const bpe_step *step, bpe_step_memory *memory, size_t start,
                           size_t end) {
    bpe_slice word = bpe_text_part(&memory->rewriter.input, start, end).bytes;
    bpe_slice shown = step->view == BPE_VIEW_TEXT ? word : show_word(step->view, memory, word);
    if (memory->rewriter.error) return 0;
    memory->matches.size = 0;
    (step->engine.find ? search_outside : search_automaton)(step, memory, shown);
    if (memory->rewriter.error) return 0;

    size_t *offsets = BPE_ITEMS(size_t, memory->matches);
    size_t count = BPE_COUNT(size_t, memory->matches);
    if (step->view != BPE_VIEW_TEXT) leave_view(step->view, word, offsets, count);
    for (size_t i = 0; i < count; i++) offsets[i] += start;
    return count;
}

/* ---- Normalizers ---- */

static void replace_matches(const bpe_step *step, bpe_step_memory *memory, size_t start,
                            size_t end) {
    size_t count = find_matches(step, memory, start, end);
    const size_t *offsets = BPE_ITEMS(size_t, memory->matches);
    bpe_slice content = {step->content.data, step->content.size};
    for (size_t i = 0; i < count; i += 2)
        bpe_rewrite(&memory->rewriter, offsets[i], offsets[i + 1], content);
}

/* Replaces the input up to `end` if the bytes up to `key_end` have a rule. */
static bool apply_rule(const bpe_step *step, bpe_rewriter *r, size_t start, size_t key_end,
                       size_t end) {
    bpe_rule rule = bpe_charsmap_match(&step->rules, r->input.bytes.data + start, key_end - start);
    if (rule.size != key_end - start) return false;
    bpe_rewrite(r, start, end, rule.value);
    return true;
}

static size_t char_end(const bpe_rewriter *r, size_t at, size_t end) {
    uint32_t c;
    return at + bpe_read_char(r->input.bytes.data + at, end - at, &c);
}

/* The shortest rule that starts a short grapheme replaces all of it, marks included. */
static void map_grapheme(const bpe_step *step, bpe_rewriter *r, size_t start, size_t end) {
    bool is_short = end - start <= LONGEST_GRAPHEME;
    if (is_short && char_end(r, start, end) < end) {
        for (size_t key_end = start; key_end < end;) {
            key_end = char_end(r, key_end, end);
            if (apply_rule(step, r, start, key_end, end)) return;
        }
    }
    for (size_t at = start, next; at < end; at = next) {
        next = char_end(r, at, end);
        apply_rule(step, r, at, next, next);
    }
}

static void map_graphemes(const bpe_step *step, bpe_rewriter *r, size_t start, size_t end) {
    bpe_search_state search;
    bpe_search_start(&search, &step->automaton, r->input.bytes.data + start, end - start);
    size_t at = start, ends[ENDS_AT_ONCE];
    for (size_t count; (count = bpe_search_words(&search, ends, ENDS_AT_ONCE));)
        for (size_t i = 0; i < count; at = start + ends[i++])
            map_grapheme(step, r, at, start + ends[i]);
    if (search.failed) r->error = BPE_ERROR_MEMORY;
}

/* Whether a grapheme ends at an offset inside the text, whatever comes before and after. */
static bool surely_ends_grapheme(const bpe_step *step, bpe_slice text, size_t at) {
    uint32_t before, after;
    bpe_read_char_before(text.data, at, &before);
    bpe_read_char(text.data + at, text.size - at, &after);
    return before != BPE_INVALID && after != BPE_INVALID &&
           bpe_automaton_separates(&step->automaton, before, after);
}

/* Most text has no rule, so graphemes are sought only around the places where one starts. */
static void apply_precompiled(const bpe_step *step, bpe_rewriter *r) {
    bpe_slice text = r->input.bytes;
    bool dropped_start = r->dropped_start;
    for (size_t at = 0, done = 0; at < text.size;) {
        size_t kept = 0;
        if (text.data[at] < 0x80)
            kept = bpe_charsmap_keeps_ascii(&step->rules, text.data + at, text.size - at);
        if (!kept) kept = bpe_charsmap_keeps(&step->rules, text.data + at, text.size - at);
        if (kept) {
            at += kept;
        } else if (!bpe_charsmap_match(&step->rules, text.data + at, text.size - at).size) {
            at = char_end(r, at, text.size);
        } else {
            size_t start = at, end = at + 1;
            while (start > done && !surely_ends_grapheme(step, text, start)) start--;
            while (end < text.size && !surely_ends_grapheme(step, text, end)) end++;
            map_graphemes(step, r, start, end);
            at = done = end;
        }
    }
    r->dropped_start = dropped_start; /* in Hugging Face, what is left here still starts the text */
}

/* If the character is the last part of a decomposed one, such as the accent of an é, then the part
 * before it takes over its span. */
static void drop_char(bpe_rewriter *r, size_t start, size_t end) {
    bpe_rewrite(r, start, end, (bpe_slice){0});
    size_t count = BPE_COUNT(bpe_span, r->spans[r->turn]);
    if (!count) return;
    bpe_span *before = BPE_ITEMS(bpe_span, r->spans[r->turn]) + count - 1;
    bpe_span dropped = bpe_span_of(&r->input, start, end);
    if (before->start == dropped.start) before->end = dropped.end;
}

static void replace_char(bpe_rewriter *r, size_t start, size_t end, bpe_slice value) {
    const uint8_t *same = value.size > 1 ? memchr(value.data, SAME_CHAR, value.size) : NULL;
    if (same) {
        size_t before = (size_t)(same - value.data);
        bpe_rewrite(r, start, start, (bpe_slice){value.data, before});
        bpe_rewrite(r, end, end, (bpe_slice){same + 1, value.size - before - 1});
    } else if (value.size) {
        bpe_rewrite(r, start, end, value);
    } else {
        drop_char(r, start, end);
    }
}

static void map_chars(const bpe_step *step, bpe_rewriter *r) {
    bpe_slice text = r->input.bytes;
    for (size_t at = 0; at < text.size;) {
        if (!step->starts_rule[text.data[at]]) {
            at++;
            continue;
        }
        size_t end = char_end(r, at, text.size);
        bpe_rule rule = bpe_charsmap_match(&step->rules, text.data + at, end - at);
        if (rule.size == end - at) replace_char(r, at, end, rule.value);
        at = end;
    }
}

bpe_text bpe_run_normalizers(const bpe_steps *steps, bpe_step_memory *memory, bpe_text text) {
    bpe_rewriter *r = &memory->rewriter;
    for (size_t i = 0; i < steps->normalizer_count && text.bytes.size; i++) {
        const bpe_step *step = &steps->all[i];
        bpe_rewrite_begin(r, text);
        switch (step->kind) {
        case BPE_STEP_REPLACE: replace_matches(step, memory, 0, text.bytes.size); break;
        case BPE_STEP_FORM: bpe_apply_form(&step->form, steps->simd, r, &memory->chars); break;
        case BPE_STEP_MAP: map_chars(step, r); break;
        case BPE_STEP_PRECOMPILED: apply_precompiled(step, r); break;
        }
        text = bpe_rewrite_end(r);
    }
    return text;
}

/* ---- Splits ---- */

/* Ends a word at an offset of the input, unless the word would be empty. */
static void end_word_at(bpe_step_memory *memory, size_t offset) {
    size_t end = bpe_rewritten_offset(&memory->rewriter, offset);
    size_t count = BPE_COUNT(size_t, memory->ends);
    size_t last_end = count ? BPE_ITEMS(size_t, memory->ends)[count - 1] : 0;
    if (end > last_end) append(memory, &memory->ends, &end, sizeof end);
}

/* The usual split, which needs to know only where matches start and end. */
static void isolate_matches(const bpe_step *step, bpe_step_memory *memory, size_t start,
                            size_t end) {
    bpe_search_state search;
    bpe_search_start(&search, &step->automaton, memory->rewriter.input.bytes.data + start,
                     end - start);
    for (size_t last_end = start; last_end < end;) {
        reserve(memory, &memory->ends, ENDS_AT_ONCE, sizeof(size_t));
        if (memory->rewriter.error) break;
        size_t *ends = BPE_ITEMS(size_t, memory->ends) + BPE_COUNT(size_t, memory->ends);
        size_t count = bpe_search_words(&search, ends, ENDS_AT_ONCE);
        if (!count) {
            memory->rewriter.error = BPE_ERROR_MEMORY;
            break;
        }
        for (size_t i = 0; start && i < count; i++) ends[i] += start;
        memory->ends.size += count * sizeof(size_t);
        last_end = ends[count - 1];
    }
    bpe_search_stop(&search);
}

/* BERT's split, which keeps its matches and drops the rest. This writes them straight into the
 * rewriter's result, which has no spans then. */
static void keep_matches(const bpe_step *step, bpe_step_memory *memory, size_t start, size_t end) {
    bpe_rewriter *r = &memory->rewriter;
    bpe_buffer *result = &r->bytes[r->turn];
    bpe_rewrite(r, start, end, (bpe_slice){0});
    reserve(memory, result, end - start, 1);
    bpe_search_state search;
    bpe_search_start(&search, &step->automaton, r->input.bytes.data + start, end - start);
    for (size_t count = ENDS_AT_ONCE; count == ENDS_AT_ONCE;) {
        reserve(memory, &memory->ends, ENDS_AT_ONCE, sizeof(size_t));
        if (r->error) break;
        size_t *ends = BPE_ITEMS(size_t, memory->ends) + BPE_COUNT(size_t, memory->ends);
        count = bpe_search_and_copy(&search, result, ends, ENDS_AT_ONCE);
        memory->ends.size += count * sizeof(size_t);
    }
    if (search.failed) r->error = BPE_ERROR_MEMORY;
    bpe_search_stop(&search);
}

/* Whether two neighbouring parts of a word stay together, by which of them are matches. */
static bool stay_together(unsigned behavior, bool first, bool second) {
    switch (behavior) {
    case BPE_WITH_PREVIOUS: return !first && second;
    case BPE_WITH_NEXT: return first && !second;
    case BPE_CONTIGUOUS: return first == second;
    default: return false;
    }
}

/* A word falls into parts: its matches, even empty ones, and the gaps that are not empty. */
static void split_word(const bpe_step *step, bpe_step_memory *memory, size_t start, size_t end) {
    size_t count = find_matches(step, memory, start, end);
    const size_t *offsets = BPE_ITEMS(size_t, memory->matches);
    bool after_match = false;
    for (size_t i = 0, part_end; i <= count; i++, start = part_end) {
        part_end = i < count ? offsets[i] : end;
        bool is_gap = i % 2 == 0, is_match = is_gap == step->invert;
        if (is_gap && start == part_end) continue;
        if (!stay_together(step->behavior, after_match, is_match)) end_word_at(memory, start);
        if (is_match && step->behavior == BPE_REMOVED)
            bpe_rewrite(&memory->rewriter, start, part_end, (bpe_slice){0});
        after_match = is_match;
    }
}

static void run_on_word(const bpe_step *step, bpe_step_memory *memory, size_t start, size_t end) {
    bool is_plain_search = step->view == BPE_VIEW_TEXT && !step->engine.find && !step->group_size;
    bool keeps_matches = step->behavior == BPE_REMOVED && step->invert;
    if (step->kind == BPE_STEP_REPLACE)
        replace_matches(step, memory, start, end);
    else if (step->behavior == BPE_ISOLATED && is_plain_search)
        isolate_matches(step, memory, start, end);
    else if (BPE_HAS_WORDPIECE && keeps_matches && is_plain_search && !memory->rewriter.wants_spans)
        keep_matches(step, memory, start, end); /* a build for BPE alone is smaller without it */
    else
        split_word(step, memory, start, end);
    end_word_at(memory, end);
}

bpe_text bpe_run_splits(const bpe_steps *steps, bpe_step_memory *memory, bpe_text text) {
    bpe_rewriter *r = &memory->rewriter;
    memory->ends.size = 0;
    append(memory, &memory->ends, &text.bytes.size, sizeof(size_t));
    for (size_t i = steps->normalizer_count; i < steps->count; i++) {
        bpe_buffer words = memory->ends;
        memory->ends = memory->old_ends;
        memory->ends.size = 0;
        memory->old_ends = words;

        const size_t *ends = BPE_ITEMS(size_t, words);
        bpe_rewrite_begin(r, text);
        for (size_t word = 0; word < BPE_COUNT(size_t, words) && !r->error; word++)
            run_on_word(&steps->all[i], memory, word ? ends[word - 1] : 0, ends[word]);
        text = bpe_rewrite_end(r);
    }
    return text;
}

size_t bpe_step_memory_size(const bpe_step_memory *memory) {
    return bpe_rewriter_memory(&memory->rewriter) + memory->ends.capacity +
           memory->old_ends.capacity + memory->view.capacity + memory->matches.capacity +
           memory->chars.capacity;
}

void bpe_step_memory_release(bpe_step_memory *memory) {
    bpe_rewriter_release(&memory->rewriter);
    bpe_release(&memory->ends);
    bpe_release(&memory->old_ends);
    bpe_release(&memory->view);
    bpe_release(&memory->matches);
    bpe_release(&memory->chars);
}
