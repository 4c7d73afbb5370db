/* Reading an automaton's table, and walking it.
 *
 * An attempt walks from one place until the dead state, and its match ends at the last place that
 * accepted. What it read past that place is read again by the next attempt, which could take
 * quadratic time. So once much is wasted, attempts note their state at regular places. One that
 * meets a note stops, since the attempt that left the note found no match from there on. */
#include "automaton.h"

enum { DEAD = 0, ACCEPTS = 1, ENDS_WORD = 1 };
enum { EDGE = 0, FINAL_LINE_FEED = 1 }; /* the classes that hold no code point of their own */
enum { SEPARATES = 1, IGNORES = 2 };
enum { CODE_LIMIT = 0x110000, PAGE_CODES = 256, PAGE_COUNT = CODE_LIMIT / PAGE_CODES };
enum { HEADER_SIZE = 12, MOST_STATES = 1 << 15, MOST_CLASSES = 256 };
enum { ESCAPED_BYTES = 0xdc00, LONGEST_CHAR = 4, LEAST_INTERVAL = 5, FREE_WASTE = 256 };
#define NO_MATCH SIZE_MAX

/* ---- Reading ---- */

static uint32_t load16(const uint8_t *p) { return p[0] | (uint32_t)p[1] << 8; }

/* Makes the pages of classes from the runs. A page that lies inside the same run as the page before
 * it shares its memory, so each run adds at most two. */
static bool read_runs(bpe_automaton *a, const uint8_t *runs, size_t count) {
    uint32_t code = 0, used = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t run = bpe_load32(runs + 4 * i), first = run >> 8, class = run & 0xff;
        uint32_t stop = i + 1 < count ? bpe_load32(runs + 4 * i + 4) >> 8 : CODE_LIMIT;
        if (first != code || stop <= first || stop > CODE_LIMIT) return false;
        if (class <= FINAL_LINE_FEED || class >= a->class_count) return false;
        while (code < stop) {
            uint32_t offset = code % PAGE_CODES, size = BPE_MIN(stop - code, PAGE_CODES - offset);
            bool repeats = size == PAGE_CODES && code >= first + PAGE_CODES;
            if (!offset && !repeats) used++;
            a->page_of[code / PAGE_CODES] = (uint16_t)(used - 1);
            if (!repeats) memset(a->pages + (used - 1) * PAGE_CODES + offset, (int)class, size);
            code += size;
        }
    }
    return code == CODE_LIMIT;
}

static bool read_moves(bpe_automaton *a, const uint8_t *starts, const uint8_t *moves) {
    uint32_t classes = a->class_count;
    for (uint32_t class = 0; class < classes; class++) {
        uint32_t state = load16(starts + 2 * class);
        if (state >= a->state_count) return false;
        a->starts[class] = state * classes;
        if (a->starts[class] != a->starts[EDGE]) a->looks_behind = true;
    }
    for (uint32_t i = 0; i < a->state_count * classes; i++) {
        uint32_t move = load16(moves + 2 * i), state = move >> 1;
        if (state >= a->state_count || (i < classes && move != DEAD)) return false;
        a->moves[i] = state * classes << 1 | (move & ACCEPTS);
    }
    /* Where a match accepts and cannot go on, the same character starts the next word. The dead
     * state's row is free, and serves to start the first word. */
    for (uint32_t i = 0; i < a->state_count * classes; i++) {
        uint32_t restart = a->moves[a->starts[EDGE] + i % classes] >> 1 << 1;
        if (i < classes)
            a->word_moves[i] = restart;
        else if (a->moves[i] == (DEAD | ACCEPTS))
            a->word_moves[i] = restart | ENDS_WORD;
        else
            a->word_moves[i] = a->moves[i] >> 1 << 1;
    }
    return true;
}

int bpe_automaton_read(bpe_automaton *a, const uint8_t *data, size_t size) {
    *a = (bpe_automaton){0};
    if (size < HEADER_SIZE) return BPE_ERROR_MODEL;
    size_t states = a->state_count = bpe_load32(data);
    size_t classes = a->class_count = bpe_load32(data + 4);
    size_t runs = bpe_load32(data + 8);
    if (!states || states > MOST_STATES || !classes || classes > MOST_CLASSES || runs > CODE_LIMIT)
        return BPE_ERROR_MODEL;
    size_t cells = states * classes, pairs = classes * classes;
    size_t starts_at = HEADER_SIZE + 4 * runs, moves_at = starts_at + 2 * classes;
    size_t cuts_at = moves_at + 2 * cells;
    if (size != cuts_at + pairs) return BPE_ERROR_MODEL;

    size_t most_pages = BPE_MIN(2 * runs, PAGE_COUNT);
    a->starts = malloc((classes + 2 * cells) * sizeof *a->moves + PAGE_COUNT * sizeof *a->page_of +
                       pairs + most_pages * PAGE_CODES);
    if (!a->starts) return BPE_ERROR_MEMORY;
    a->moves = a->starts + classes;
    a->word_moves = a->moves + cells;
    a->page_of = (uint16_t *)(a->word_moves + cells);
    a->cuts = (uint8_t *)(a->page_of + PAGE_COUNT);
    a->pages = a->cuts + pairs;
    memcpy(a->cuts, data + cuts_at, pairs);
    if (read_runs(a, data + HEADER_SIZE, runs) && read_moves(a, data + starts_at, data + moves_at))
        return BPE_OK;
    bpe_automaton_free(a);
    return BPE_ERROR_MODEL;
}

void bpe_automaton_free(bpe_automaton *a) {
    free(a->starts);
    *a = (bpe_automaton){0};
}

/* ---- Classes ---- */

BPE_INLINE uint32_t class_in_table(const bpe_automaton *a, uint32_t code) {
    return a->pages[(size_t)a->page_of[code / PAGE_CODES] * PAGE_CODES + code % PAGE_CODES];
}

static bool cut_has(const bpe_automaton *a, uint32_t before, uint32_t after, unsigned flag) {
    if (before >= CODE_LIMIT || after >= CODE_LIMIT) return false;
    return a->cuts[class_in_table(a, before) * a->class_count + class_in_table(a, after)] & flag;
}

bool bpe_automaton_separates(const bpe_automaton *a, uint32_t before, uint32_t after) {
    return cut_has(a, before, after, SEPARATES);
}

bool bpe_automaton_ignores(const bpe_automaton *a, uint32_t before, uint32_t after) {
    return cut_has(a, before, after, IGNORES);
}

typedef struct {
    uint32_t class, size;
} sized_class;

static BPE_OUTLINE sized_class next_class_slowly(const bpe_search_state *s, size_t at) {
    if (at == s->size) return (sized_class){EDGE, 1};
    if (at + 1 == s->size && s->text[at] == '\n') return (sized_class){FINAL_LINE_FEED, 1};
    uint32_t code, size = (uint32_t)bpe_read_char(s->text + at, s->size - at, &code);
    if (code == BPE_INVALID) code = ESCAPED_BYTES + s->text[at];
    return (sized_class){class_in_table(s->automaton, code), size};
}

BPE_INLINE sized_class next_class(const bpe_search_state *s, size_t at) {
    if (at + 1 < s->size && s->text[at] < 0x80)
        return (sized_class){s->automaton->pages[s->text[at]], 1};
    return next_class_slowly(s, at);
}

static uint32_t previous_class(const bpe_search_state *s, size_t at) {
    if (!at) return EDGE;
    for (size_t size = BPE_MIN(at, LONGEST_CHAR); size > 1; size--) {
        sized_class c = next_class_slowly(s, at - size);
        if (c.size == size) return c.class;
    }
    return next_class_slowly(s, at - 1).class;
}

/* ---- Searching ---- */

void bpe_search_start(bpe_search_state *s, const bpe_automaton *a, const uint8_t *text,
                      size_t size) {
    *s = (bpe_search_state){.automaton = a, .text = text, .size = size, .match_end = NO_MATCH};
}

void bpe_search_stop(bpe_search_state *s) {
    if (s->visited) free(s->visited);
    s->visited = NULL;
    s->at = s->size + 1;
}

/* A place has a bit for each state, and at least as many bytes of text. */
static bool start_noting_visits(bpe_search_state *s) {
    s->interval = BPE_MAX(LEAST_INTERVAL, bpe_highest_bit(s->automaton->state_count) + 1);
    s->visited = calloc(((s->size + 1) >> s->interval) + 1, (size_t)1 << s->interval >> 3);
    return s->visited != NULL;
}

/* Notes that an attempt is in `state` at its first stop since a place. True if one was before. */
static bool was_visited(bpe_search_state *s, size_t at, uint32_t state) {
    size_t bit = (at >> s->interval << s->interval) + state / s->automaton->class_count;
    bool visited = s->visited[bit / 8] >> bit % 8 & 1;
    s->visited[bit / 8] |= (uint8_t)(1 << bit % 8);
    return visited;
}

/* Returns the end of the match that starts at `start`, or NO_MATCH. */
BPE_INLINE size_t attempt(bpe_search_state *s, size_t start) {
    const bpe_automaton *a = s->automaton;
    uint32_t state = a->starts[a->looks_behind ? previous_class(s, start) : EDGE];
    size_t at = start, end = NO_MATCH;
    for (;;) {
        sized_class c = next_class(s, at);
        uint32_t move = a->moves[state + c.class];
        if (move & ACCEPTS) end = at;
        state = move >> 1;
        if (state == DEAD || c.class == EDGE) break;
        at += c.size;
        if (BPE_RARELY(s->visited) && at >> s->interval != (at - c.size) >> s->interval &&
            was_visited(s, at, state))
            break;
    }
    s->wasted += at - (end == NO_MATCH ? start : end);
    return end;
}

/* Returns the first place from `at` on where an attempt would get past its first character. */
BPE_INLINE size_t skip_hopeless(const bpe_search_state *s, size_t at) {
    const uint32_t *first = s->automaton->moves + s->automaton->starts[EDGE];
    while (at < s->size) {
        sized_class c = next_class(s, at);
        if (first[c.class] != DEAD) break;
        at += c.size;
    }
    return at;
}

bool bpe_search_next(bpe_search_state *s, size_t *start, size_t *end) {
    while (s->at <= s->size) {
        if (s->wasted > s->size + FREE_WASTE && !s->visited && !start_noting_visits(s)) {
            s->failed = true;
            break;
        }
        size_t from = s->automaton->looks_behind ? s->at : skip_hopeless(s, s->at);
        size_t to = attempt(s, from);
        s->at = to == NO_MATCH || to == from ? from + next_class(s, from).size : to;
        if (to == NO_MATCH || to == s->match_end) continue;
        *start = from;
        *end = s->match_end = to;
        return true;
    }
    bpe_search_stop(s);
    return false;
}

/* Finds the class and the size of a character that is not ASCII. False if it is not valid. */
BPE_INLINE bool read_wide_class(const bpe_automaton *a, const uint8_t *text, size_t size,
                                size_t *class, size_t *char_size) {
    uint32_t code;
    *char_size = bpe_read_char(text, size, &code);
    if (code == BPE_INVALID) return false;
    *class = class_in_table(a, code);
    return true;
}

/* Gives the words that follow each other with no gap, and whose ends show in the next character.
 * That is nearly all, and it takes no branch on where they end, which makes it 2.6 times as fast
 * as one attempt after another. */
static size_t plain_words(bpe_search_state *s, size_t *ends, size_t capacity) {
    const bpe_automaton *a = s->automaton;
    const uint32_t *moves = a->word_moves;
    const uint8_t *text = s->text, *ascii = a->pages;
    size_t at = s->at, size = s->size, count = 0, state = DEAD;
    while (at + 1 < size && count < capacity) {
        size_t class = ascii[text[at]], step = 1;
        if (text[at] >= 0x80 && !read_wide_class(a, text + at, size - at, &class, &step)) break;
        uint32_t move = moves[class + state];
        ends[count] = at;
        count += move & ENDS_WORD;
        state = move >> 1;
        if (state == DEAD) break;
        at += step;
    }
    if (count) s->at = s->match_end = s->word_end = ends[count - 1];
    return count;
}

size_t bpe_search_words(bpe_search_state *s, size_t *ends, size_t capacity) {
    size_t count = 0;
    while (count + 2 <= capacity && s->word_end < s->size) {
        if (s->at == s->word_end && !s->automaton->looks_behind && !s->visited)
            count += plain_words(s, ends + count, capacity - 2 - count);
        size_t start = s->size, end = s->size;
        if (!bpe_search_next(s, &start, &end) && s->failed) return 0;
        if (start > s->word_end) ends[count++] = start;
        if (end > start) ends[count++] = end;
        s->word_end = end;
    }
    if (s->word_end == s->size) bpe_search_stop(s);
    return count;
}

/* Walks as plain_words() does, but also passes over characters that start no match. Every character
 * is copied and only those in a match are counted, so that takes no branch either. */
static size_t copy_plain_matches(bpe_search_state *s, bpe_buffer *out, size_t *ends,
                                 size_t capacity) {
    const bpe_automaton *a = s->automaton;
    const uint32_t *moves = a->word_moves;
    const uint8_t *text = s->text, *ascii = a->pages;
    uint8_t *copy = out->data;
    size_t at = s->at, size = s->size, copied = out->size, count = 0, match_end = 0, state = DEAD;
    while (at + LONGEST_CHAR < size && count < capacity) {
        size_t class = ascii[text[at]], step = 1;
        if (text[at] >= 0x80 && !read_wide_class(a, text + at, size - at, &class, &step)) break;
        uint32_t move = moves[class + state];
        if (BPE_RARELY((move == DEAD) & (state != DEAD))) break; /* the match ended earlier */
        ends[count] = copied;
        count += move & ENDS_WORD;
        match_end = move & ENDS_WORD ? at : match_end;
        state = move >> 1;
        memcpy(copy + copied, text + at, LONGEST_CHAR);
        copied += state == DEAD ? 0 : step;
        at += step;
    }
    if (count) {
        s->at = s->match_end = match_end;
        out->size = ends[count - 1];
    }
    return count;
}

size_t bpe_search_and_copy(bpe_search_state *s, bpe_buffer *out, size_t *ends, size_t capacity) {
    size_t count = 0;
    while (count < capacity) {
        if (!s->automaton->looks_behind && !s->visited)
            count += copy_plain_matches(s, out, ends + count, capacity - 1 - count);
        size_t start, end;
        if (!bpe_search_next(s, &start, &end)) break;
        memcpy(out->data + out->size, s->text + start, end - start);
        out->size += end - start;
        if (end > start) ends[count++] = out->size;
    }
    return count;
}
