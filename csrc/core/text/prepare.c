/* The stages that prepare.h lists, from the last to the first. */
#include "prepare.h"

#include "added.h"
#include "metaspace.h"
#include "normalize.h"

enum { PART_SIZE = 1 << 16 };

/* What a stretch knows of its surroundings. The first two concern its start. */
enum {
    AT_START = 1,  /* it starts the text */
    CONTINUES = 2, /* it goes on from an earlier part of the same stretch */
    AT_END = 4,    /* it ends the text */
    PREFIXED = 8   /* the prefix was seen to before normalized tokens were cut out */
};

typedef void stage(bpe_preparer *p, bpe_text text, unsigned place);

static void give_token(bpe_preparer *p, uint32_t id, bpe_span span) {
    if (!p->error) p->error = p->receiver.take_token(p->receiver.context, id, span);
}

static void give_stretch(bpe_preparer *p, bpe_text text, const size_t *ends, size_t word_count) {
    bpe_stretch stretch = {text, ends, word_count};
    if (p->error || !text.bytes.size) return;
    p->first = false;
    p->error = p->receiver.take_stretch(p->receiver.context, &stretch);
}

/* ---- SentencePiece's rules ---- */

static unsigned normalize_flags(const bpe_preparer *p) {
    unsigned flags = p->receiver.unshielded ? BPE_UNSHIELDED : 0;
    if (p->model->byte_mode || p->options->flags & BPE_LOSSLESS) flags |= BPE_VERBATIM;
    if (p->options->flags & BPE_VALID) flags |= BPE_CHECKED;
    return flags;
}

/* Normalizes the rewriter's input from `start` to `end`. */
static void rewrite_by_rules(bpe_preparer *p, size_t start, size_t end, unsigned flags) {
    bpe_rewriter *r = &p->splitting.rewriter;
    bpe_slice text = bpe_text_part(&r->input, start, end).bytes;
    bpe_buffer *wanted = r->wants_spans ? &p->origins : NULL;
    if (!r->error) r->error = bpe_normalize(p->model, text, flags, &p->normal, wanted);
    if (r->error) return;
    bpe_slice normal = {p->normal.data, p->normal.size};
    if (!wanted) {
        bpe_rewrite(r, start, end, normal);
        return;
    }
    /* The bytes that have one origin replace the text up to the next origin. */
    const size_t *origins = BPE_ITEMS(size_t, p->origins);
    bpe_rewrite(r, start, start + origins[0], (bpe_slice){0});
    for (size_t at = 0, next; at < normal.size; at = next) {
        next = at + 1;
        while (next < normal.size && origins[next] == origins[at]) next++;
        bpe_slice content = {normal.data + at, next - at};
        bool is_same_byte = content.size == 1 && origins[next] == origins[at] + 1 &&
                            content.data[0] == text.data[origins[at]];
        if (!is_same_byte) bpe_rewrite(r, start + origins[at], start + origins[next], content);
    }
    bpe_rewrite(r, start + origins[normal.size], end, (bpe_slice){0});
}

static bpe_text apply_rules(bpe_preparer *p, bpe_text text, unsigned flags) {
    bpe_rewriter *r = &p->splitting.rewriter;
    if (!r->wants_spans) { /* which spares a copy */
        p->error = bpe_normalize(p->model, text.bytes, flags, &p->normal, NULL);
        return (bpe_text){{p->normal.data, p->normal.size}, NULL, text.base};
    }
    bpe_rewrite_begin(r, text);
    rewrite_by_rules(p, 0, text.bytes.size, flags);
    text = bpe_rewrite_end(r);
    p->error = r->error;
    return text;
}

/* Whether it is plain that SentencePiece's normalizer would change nothing. */
static bool rules_keep(const bpe_model *m, bpe_slice text) {
    if (m->rules.cells || m->trim) return false;
    const uint8_t *end = text.data + text.size;
    for (const uint8_t *p = text.data;
         m->escape && (p = memchr(p, BPE_BLOCK[0], (size_t)(end - p))); p++)
        if (bpe_is_block(p, (size_t)(end - p))) return false;
    return bpe_valid_prefix(m->simd, text.data, text.size) == text.size;
}

/* Normalizes each word alone, and keeps the ends of those that are left. */
static bpe_text apply_rules_to_words(bpe_preparer *p, bpe_text text) {
    bpe_rewriter *r = &p->splitting.rewriter;
    size_t *ends = BPE_ITEMS(size_t, p->splitting.ends);
    if (rules_keep(p->model, text.bytes)) return text;
    size_t kept = 0, start = 0;
    bpe_rewrite_begin(r, text);
    for (size_t i = 0; i < BPE_COUNT(size_t, p->splitting.ends) && !r->error; i++) {
        rewrite_by_rules(p, start, ends[i], normalize_flags(p));
        start = ends[i];
        ends[kept] = bpe_rewritten_offset(r, start);
        if (ends[kept] > (kept ? ends[kept - 1] : 0)) kept++;
    }
    p->splitting.ends.size = kept * sizeof *ends;
    return bpe_rewrite_end(r);
}

static void cut_user_pieces(bpe_preparer *p, bpe_text text) {
    for (size_t at = 0; at < text.bytes.size && !p->error;) {
        size_t start = at;
        const bpe_entry *piece =
            bpe_search(&p->model->user, text.bytes.data, text.bytes.size, &at, NULL);
        give_stretch(p, bpe_text_part(&text, start, at), NULL, 0);
        if (!piece) break;
        p->first = false;
        give_token(p, piece->id, bpe_span_of(&text, at, at + piece->text.size));
        at += piece->text.size;
    }
}

/* ---- The prefix and the splits ---- */

static bool lacks_prefix(const bpe_model *m, bpe_slice text, unsigned place) {
    if (m->prefix == BPE_PREFIX_SPEC || place & (CONTINUES | PREFIXED)) return false;
    if (m->prefix == BPE_PREFIX_EVERY) return true;
    if (m->prefix == BPE_PREFIX_START_IF_MISSING && !(place & AT_START)) return false;
    return text.data[0] != ' ' && !(m->escape && bpe_is_block(text.data, text.size));
}

static void split_stretch(bpe_preparer *p, bpe_text text, bool add_space) {
    bpe_step_memory *memory = &p->splitting;
    bpe_rewrite_begin(&memory->rewriter, text);
    if (add_space) bpe_rewrite(&memory->rewriter, 0, 0, BPE_LITERAL(" "));
    text = bpe_rewrite_end(&memory->rewriter);
    const bpe_steps *steps = p->model->steps;
    bool is_fast = BPE_HAS_UNIGRAM && steps->is_metaspace && !memory->rewriter.wants_spans;
    if (text.bytes.size)
        text = is_fast ? bpe_run_metaspace(memory, text) : bpe_run_splits(steps, memory, text);
    if (text.bytes.size && !p->model->byte_mode) text = apply_rules_to_words(p, text);
    p->error = memory->rewriter.error;
    give_stretch(p, text, BPE_ITEMS(size_t, memory->ends), BPE_COUNT(size_t, memory->ends));
}

static void finish_stretch(bpe_preparer *p, bpe_text text, unsigned place) {
    const bpe_model *m = p->model;
    bool add_space = lacks_prefix(m, text.bytes, place);
    p->splitting.rewriter.source_size = text.bytes.size;
    if (bpe_has_splits(m)) {
        split_stretch(p, text, add_space || (p->first && m->dummy));
    } else if (m->byte_mode && !add_space) {
        give_stretch(p, text, NULL, 0);
    } else {
        unsigned flags = normalize_flags(p);
        if (p->first) flags |= BPE_FIRST;
        if (place & AT_END) flags |= BPE_LAST;
        if (add_space) flags |= BPE_ADD_SPACE;
        cut_user_pieces(p, apply_rules(p, text, flags));
    }
}

/* ---- Added tokens and the normalizers ---- */

/* Gives out the tokens of a matcher, and hands each stretch between them to the next stage. */
BPE_INLINE void cut_added(bpe_preparer *p, const bpe_matcher *matcher, bpe_text text,
                          unsigned place, stage *next) {
    size_t done = 0;
    if (bpe_may_match(matcher, p->options)) {
        bpe_added_search search = {p->model, matcher, p->options, text.bytes, .at = 0};
        for (const bpe_entry *token; !p->error && (token = bpe_next_added(&search));) {
            if (done < search.start)
                next(p, bpe_text_part(&text, done, search.start), place & ~(unsigned)AT_END);
            if (search.start < search.end)
                give_token(p, token->id, bpe_span_of(&text, search.start, search.end));
            /* The text starts after a special token, but any other token is its start. */
            if (!p->model->skippable[token->id]) p->first = false;
            done = search.end;
            place &= ~(unsigned)(AT_START | CONTINUES);
        }
    }
    if (done < text.bytes.size && !p->error)
        next(p, bpe_text_part(&text, done, text.bytes.size), place);
}

static void normalize_part(bpe_preparer *p, bpe_text text, unsigned place) {
    const bpe_model *m = p->model;
    bpe_rewriter *r = &p->normalizing.rewriter;
    r->source_size = text.bytes.size;
    if (m->steps) {
        r->dropped_start = false;
        text = bpe_run_normalizers(m->steps, &p->normalizing, text);
        if (r->dropped_start) place &= ~(unsigned)AT_START;
    }
    bool is_changed_for_tokens = m->prefix == BPE_PREFIX_EVERY || bpe_escapes_early(m);
    if (is_changed_for_tokens && text.bytes.size && bpe_may_match(&m->normalized, p->options)) {
        bool prefixed = m->prefix == BPE_PREFIX_EVERY && !(place & CONTINUES);
        text = bpe_prefix_and_escape(m, r, text, prefixed);
        place |= PREFIXED;
    }
    p->error = r->error;
    cut_added(p, &m->normalized, text, place, finish_stretch);
}

static void normalize_stretch(bpe_preparer *p, bpe_text text, unsigned place) {
    const bpe_model *m = p->model;
    bool in_parts = (m->steps || !m->byte_mode) && !(p->options->flags & BPE_NORMAL_OFFSETS);
    while (in_parts && text.bytes.size > 2 * PART_SIZE && !p->error) {
        size_t end = bpe_find_boundary(m, text.bytes, PART_SIZE, p->receiver.cut_rule);
        if (end == text.bytes.size) break;
        normalize_part(p, bpe_text_part(&text, 0, end), place & ~(unsigned)AT_END);
        text = bpe_text_part(&text, end, text.bytes.size);
        place = (place & AT_END) | CONTINUES;
    }
    if (!p->error) normalize_part(p, text, place);
}

int bpe_prepare(bpe_preparer *p, bpe_slice text, const bpe_options *options, bool wants_spans) {
    unsigned place = options->flags & BPE_CONTINUED ? CONTINUES : AT_START;
    if (!(options->flags & BPE_UNFINISHED)) place |= AT_END;
    p->options = options;
    p->first = place & AT_START;
    p->error = p->normalizing.rewriter.error = p->splitting.rewriter.error = BPE_OK;
    p->normalizing.rewriter.wants_spans = p->splitting.rewriter.wants_spans = wants_spans;
    cut_added(p, &p->model->added, (bpe_text){.bytes = text}, place, normalize_stretch);
    return p->error;
}

size_t bpe_preparer_memory(const bpe_preparer *p) {
    size_t size = p->normal.capacity + p->origins.capacity;
    return size + bpe_step_memory_size(&p->normalizing) + bpe_step_memory_size(&p->splitting);
}

void bpe_preparer_release(bpe_preparer *p) {
    bpe_step_memory_release(&p->normalizing);
    bpe_step_memory_release(&p->splitting);
    bpe_release(&p->normal);
    bpe_release(&p->origins);
}
