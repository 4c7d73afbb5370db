/* Turns documents into words to count.
 *
 * Byte mode uses the encoder's splitter. Codepoint mode cuts between any two characters that no
 * piece may hold side by side. That changes no pair's count, and leaves far fewer distinct words
 * than cutting at spaces does. */
#include "counter.h"

#include "../core/bpe/cuts.h"
#include "../core/scan/split.h"

/* As bpe_split(), but between the characters that no piece may hold side by side. */
static size_t split_pieces(const bpe_piece_rules *rules, const uint8_t *text, size_t size,
                           size_t *ends) {
    size_t count = 0, at = 0;
    unsigned before = 0;
    while (at < size && count < BPE_ENDS) {
        uint32_t c;
        size_t width = bpe_read_char(text + at, size - at, &c);
        unsigned role = bpe_role_of(rules, c);
        /* Every place is written and only the ends are counted, which takes no branch. */
        ends[count] = at;
        count += rules->apart[before][role] & (at > 0);
        before = role;
        at += width;
    }
    if (at == size) ends[count++] = size;
    return count;
}

static void count_stretch(bpe_counter *c, const uint8_t *text, size_t size) {
    size_t ends[BPE_ENDS_ROOM];
    for (size_t at = 0; at < size && !c->error;) {
        size_t count = c->rules ? split_pieces(c->rules, text + at, size - at, ends)
                                : bpe_split(c->model, text + at, size - at, ends);
        bpe_count_words(c, text + at, ends, count);
        at += ends[count - 1];
    }
}

static void count_between_delimiters(bpe_counter *c, const uint8_t *text, size_t size) {
    size_t width = c->delimiter.size;
    size_t start = 0, at = 0;
    while (width && at + width <= size) {
        if (memcmp(text + at, c->delimiter.data, width)) {
            at++;
            continue;
        }
        count_stretch(c, text + start, at - start);
        bpe_count_barrier(c);
        at += width;
        start = at;
    }
    count_stretch(c, text + start, size - start);
}

static int count_prepared(void *context, const bpe_stretch *stretch) {
    bpe_counter *c = context;
    bpe_slice text = stretch->text.bytes;
    if (!stretch->ends) count_between_delimiters(c, text.data, text.size);
    for (size_t done = 0; done < stretch->word_count && !c->error;) {
        size_t start = done ? stretch->ends[done - 1] : 0;
        if (c->rules) { /* a word of a codepoint model is cut further */
            count_between_delimiters(c, text.data + start, stretch->ends[done++] - start);
            continue;
        }
        size_t ends[BPE_ENDS], count = BPE_MIN(stretch->word_count - done, BPE_ENDS);
        for (size_t i = 0; i < count; i++) ends[i] = stretch->ends[done++] - start;
        bpe_count_words(c, text.data + start, ends, count);
    }
    return c->error;
}

/* Every token that is found as text is a barrier. */
static int count_token(void *context, uint32_t id, bpe_span span) {
    (void)id;
    (void)span;
    bpe_counter *c = context;
    bpe_count_barrier(c);
    return c->error;
}

/* Whether a word ends between two characters, and no barrier can span them. */
static bool pieces_split(const void *context, uint32_t before, uint32_t after) {
    const bpe_counter *c = context;
    uint8_t bytes[BPE_MAX_CHAR_SIZE];
    size_t size = bpe_write_char(before, bytes);
    return c->rules->apart[bpe_role_of(c->rules, before)][bpe_role_of(c->rules, after)] &&
           !memchr(c->delimiter.data, bytes[size - 1], c->delimiter.size) &&
           bpe_may_cut(c->model, before, after);
}

/* A document that goes on in another block is cut before a space, so that its last word's follower
 * is known. */
static bool pieces_split_at_space(const void *context, uint32_t before, uint32_t after) {
    return after == ' ' && pieces_split(context, before, after);
}

bpe_counter *bpe_counter_new(const bpe_model *model, const bpe_piece_options *options,
                             const char *delimiter, size_t delimiter_size) {
    static const bpe_counted no_barriers = {0};
    bpe_counter *c = calloc(1, sizeof *c);
    if (!c) return NULL;
    c->model = model;
    c->seed = bpe_seed(c);
    if (!model->byte_mode) c->rules = malloc(sizeof *c->rules);
    if ((!model->byte_mode && !c->rules) ||
        !bpe_append(&c->records, &no_barriers, bpe_counted_size(0)) ||
        !bpe_append(&c->delimiter, delimiter, delimiter_size)) {
        bpe_counter_free(c);
        return NULL;
    }
    if (c->rules) bpe_piece_rules_init(c->rules, options);
    bpe_cut_rule rule = {c->rules ? pieces_split : NULL, c};
    c->preparer.model = model;
    c->preparer.receiver = (bpe_receiver){c, count_token, count_prepared, rule, .unshielded = true};
    return c;
}

void bpe_counter_note_followers(bpe_counter *c) { c->notes_followers = c->rules != NULL; }

void bpe_counter_free(bpe_counter *c) {
    if (!c) return;
    bpe_release(&c->records);
    bpe_release(&c->delimiter);
    bpe_preparer_release(&c->preparer);
    free(c->index.slots);
    free(c->rules);
    free(c);
}

int bpe_next_document(const bpe_documents *all, size_t *at, size_t *index, bpe_documents *one) {
    size_t start = *at, end;
    bool last;
    if (all->ends) {
        if (*index == all->count) return 0;
        uint64_t given = BPE_MIN(all->ends[*index], all->size);
        end = BPE_MAX((size_t)given, start);
        *at = end;
        last = *index + 1 == all->count;
    } else {
        if (start == all->size) return 0;
        const char *newline = memchr(all->text + start, '\n', all->size - start);
        end = newline ? (size_t)(newline - all->text) : all->size;
        *at = newline ? end + 1 : end;
        last = *at == all->size;
    }
    uint32_t flags = 0; /* those that may apply to this document */
    if (*index == 0) flags |= BPE_CONTINUED;
    if (last) flags |= BPE_UNFINISHED;
    *one = (bpe_documents){all->text + start, end - start, NULL, 0, all->flags & flags};
    ++*index;
    return 1;
}

/* What follows a document's last word. A word that comes alone and with a count is from a list of
 * frequencies, so anything might follow it. Otherwise no word of that list could become a piece. */
static uint64_t follower_at_end(const bpe_counter *c, uint32_t flags, uint64_t bytes_before) {
    if (flags & BPE_UNFINISHED) return bpe_follower_of(' ');
    uint64_t word_bytes = bpe_counted_at(c, c->last_word)->size * c->weight;
    bool is_alone = c->bytes - bytes_before == word_bytes && !(flags & BPE_CONTINUED);
    return is_alone && c->weight > 1 ? BPE_MANY_FOLLOWERS : BPE_END_FOLLOWS;
}

int bpe_counter_add(bpe_counter *c, const bpe_documents *documents, uint64_t order,
                    uint64_t weight) {
    /* The highest order stands for a word that has no first place yet. */
    if (order >= bpe_below(BPE_ORDER_BITS)) return BPE_ERROR_ARGUMENT;
    if (order != c->order) c->new_words = 0;
    c->order = order;
    c->weight = weight;
    c->error = BPE_OK;
    if (!weight) return BPE_OK;
    size_t at = 0, index = 0;
    bpe_documents one;
    while (!c->error && bpe_next_document(documents, &at, &index, &one)) {
        bpe_options options = {.flags = one.flags | BPE_ALLOW_SPECIAL};
        bpe_slice text = {(const uint8_t *)one.text, one.size};
        uint64_t bytes_before = c->bytes;
        c->error = bpe_prepare(&c->preparer, text, &options, false);
        if (c->last_word) bpe_note_follower(c, follower_at_end(c, one.flags, bytes_before));
    }
    return c->error;
}

size_t bpe_counter_boundary(const bpe_counter *c, const char *text, size_t size, size_t start) {
    bpe_cut_rule rule = c->preparer.receiver.cut_rule;
    if (c->notes_followers) rule.allows = pieces_split_at_space;
    return bpe_find_boundary(c->model, (bpe_slice){(const uint8_t *)text, size}, start, rule);
}
