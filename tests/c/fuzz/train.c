/* Input: three bytes of settings, and lines to train on.
 *
 * Every merge is replayed on the plain corpus, which must give its count. In byte mode it must
 * also be the commonest pair, and the first among equals. Counting in two halves, in the wrong
 * order, must give the same merges. */
#include "../support.h"

enum { MOST_MERGES = 40, GAP = 1023 };

typedef struct {
    const recipe *recipe;
    const bpe_model *model;
    bpe_piece_options options;
    uint64_t weight, floor;
} setup;

enum { MODEL_COUNT = 8 + SCANNER_COUNT }; /* eight of them are codepoint models */

static void choose_model(setup *s, size_t number) {
    static specimen kept[MODEL_COUNT];
    if (!kept[number].model) {
        recipe *r = number < 8 ? codepoint_recipe(number & 1) : byte_recipe(scanners[number - 8]);
        if (!r->byte_mode) {
            add_tokens(r, "a|b|c|A|1|.|é|я|中|あ|😀|\xcc\x81|" BLOCK);
            /* As in the trainer's models, no token is cut out before the text is normalized. */
            r->tokens[1].kind = r->tokens[2].kind = BPE_NORMAL;
            add_token(r, "<u>", 3, BPE_USER_DEFINED);
            r->trim = number & 2, r->suffix = number == 1;
            r->rules = number & 4 ? some_rules : NULL;
        }
        kept[number] = (specimen){.recipe = r, .model = open_model(write_model(r))};
    }
    s->recipe = kept[number].recipe, s->model = kept[number].model;
}

static void lay_bytes(const setup *s, const char *text, size_t size, id_list *corpus) {
    for (size_t start = 0, at = 0; at <= size; at++) {
        size_t special = starts_with(text + at, size - at, "<s>")    ? 3
                         : starts_with(text + at, size - at, "</s>") ? 4
                                                                     : 0;
        if (!special && at < size) continue;
        id_list ends = slow_word_ends(s->recipe->scanner, text + start, at - start);
        for (size_t i = 0, k = 0; k < ends.size; k++, put_id(corpus, GAP))
            for (; i < ends.data[k]; i++) put_id(corpus, (uint8_t)text[start + i]);
        free(ends.data);
        start = at + special;
    }
}

static void lay_characters(const setup *s, const char *text, size_t size, id_list *corpus) {
    size_t room = 8 * size + 8;
    char *normal = exactly(room, NULL);
    size = (size_t)bpe_normalize_text(s->model, text, size, normal, NULL, room);
    for (size_t at = 0, width; at < size; at += width) {
        width = slow_char_size(normal + at, size - at);
        int id = normal[at] == ' ' ? find_token(s->recipe, BLOCK, 3, BPE_NORMAL)
                                   : find_token(s->recipe, normal + at, width, BPE_NORMAL);
        put_id(corpus, id < 0 ? GAP : (size_t)id);
    }
    put_id(corpus, GAP);
    free(normal);
}

/* Returns the highest count, and in `*first` the first place of a pair that has it. */
static size_t commonest_pair(id_list corpus, size_t *first) {
    static uint16_t counts[GAP + 1][GAP + 1];
    const uint32_t *c = corpus.data;
    size_t best = 0;
    for (size_t i = 0; i + 1 < corpus.size; i++)
        if (c[i] != GAP && c[i + 1] != GAP) counts[c[i]][c[i + 1]]++;
    for (size_t i = 0; i + 1 < corpus.size; i++) {
        if (counts[c[i]][c[i + 1]] > best) best = counts[c[i]][c[i + 1]], *first = i;
        counts[c[i]][c[i + 1]] = 0;
    }
    return best;
}

static void replay(const setup *s, id_list corpus, const bpe_merge *merges, size_t count) {
    uint32_t *c = corpus.data, id = (uint32_t)s->recipe->count;
    for (const bpe_merge *m = merges; m < merges + count; m++, id++) {
        size_t seen = 0, kept = 0, first = 0;
        for (size_t i = 0; i + 1 < corpus.size; i++)
            seen += c[i] == m->left && c[i + 1] == m->right;
        CHECK(m->left < id && m->right < id && m->count == seen * s->weight);
        CHECK(m->count >= s->floor && (m == merges || m->count <= m[-1].count));
        if (s->recipe->byte_mode)
            CHECK(commonest_pair(corpus, &first) == seen && c[first] == m->left &&
                  c[first + 1] == m->right);
        for (size_t i = 0; i < corpus.size; i++)
            if (i + 1 < corpus.size && c[i] == m->left && c[i + 1] == m->right)
                c[kept++] = id, i++;
            else
                c[kept++] = c[i];
        CHECK(m == merges || m[-1].length - m->length == (corpus.size - kept) * s->weight);
        corpus.size = kept;
    }
    if (s->recipe->byte_mode && count < MOST_MERGES) {
        uint64_t left = commonest_pair(corpus, &(size_t){0}) * s->weight;
        CHECK(!left || left < s->floor);
    }
}

static bpe_counter *count_lines(const setup *s, const char *text, size_t size, uint32_t flags) {
    /* No character of the delimiter has a token, so it is a gap in the plain corpus too. */
    bpe_counter *counter =
        bpe_counter_new(s->model, &s->options, "<s>", s->recipe->byte_mode ? 0 : 3);
    bpe_documents lines = {text, size, NULL, 0, flags};
    CHECK(counter);
    CHECK(bpe_counter_add(counter, &lines, flags == BPE_CONTINUED, s->weight) == BPE_OK);
    return counter;
}

static size_t learn(const setup *s, bpe_counter *counter, bpe_merge *merges, size_t step) {
    bpe_learner *learner;
    size_t count = 0;
    CHECK(bpe_learner_new(s->model, counter, s->floor, SIZE_MAX, &learner) == BPE_OK);
    for (ptrdiff_t made = 1; made && count < MOST_MERGES; count += (size_t)made)
        CHECK((made = bpe_learner_step(learner, merges + count, MIN(step, MOST_MERGES - count))) >=
              0);
    bpe_learner_free(learner);
    return count;
}

static void check_halves(const setup *s, const bpe_counter *whole, const char *text, size_t size,
                         const bpe_merge *merges, size_t count) {
    size_t cut = bpe_counter_boundary(whole, text, size, size / 3), dump_size;
    if (cut == size || text[cut] == '\n') return;
    bpe_counter *first = count_lines(s, text, cut, BPE_UNFINISHED);
    bpe_counter *second = count_lines(s, text + cut, size - cut, BPE_CONTINUED);
    const char *dump = bpe_counter_dump(first, &dump_size);
    bpe_counter_rest(second);
    CHECK(bpe_counter_absorb(second, dump, dump_size) == BPE_OK);
    CHECK(bpe_counter_totals(second).bytes == bpe_counter_totals(whole).bytes);
    CHECK(bpe_counter_totals(second).barriers == bpe_counter_totals(whole).barriers);
    bpe_merge again[MOST_MERGES];
    CHECK(learn(s, second, again, 3) == count);
    /* Among pairs that no longer occur, two may spell one token, and then either is right. */
    for (size_t i = 0; i < count && merges[i].count; i++)
        CHECK(again[i].left == merges[i].left && again[i].right == merges[i].right &&
              again[i].count == merges[i].count);
    bpe_counter_free(first), bpe_counter_free(second);
}

static void run(const uint8_t *data, size_t size) {
    static const uint64_t weights[] = {1, 1000, 2047, (1ull << 32) + 1};
    if (size < 4 || size > 10000) return;
    int o = data[1];
    setup s = {.options = {o & 1, o & 2, o & 4, o & 8, o & 16, o & 32, 2u << (o >> 6) * 2},
               .weight = weights[data[2] % 4]};
    s.floor = data[2] / 4 % 3 * s.weight;
    choose_model(&s, data[0] % MODEL_COUNT);
    char *text = exactly(size -= 3, data + 3);
    id_list corpus = {0};
    for (size_t start = 0, end; start < size; start = end + 1) {
        for (end = start; end < size && text[end] != '\n';) end++;
        (s.recipe->byte_mode ? lay_bytes : lay_characters)(&s, text + start, end - start, &corpus);
    }
    bpe_merge merges[MOST_MERGES];
    bpe_counter *counter = count_lines(&s, text, size, 0);
    size_t count = learn(&s, counter, merges, MOST_MERGES);
    replay(&s, corpus, merges, count);
    check_halves(&s, counter, text, size, merges, count);
    bpe_counter_free(counter);
    free(text), free(corpus.data);
}

static bytes seed(uint64_t number) {
    bytes input = {0};
    put_byte(&input, (size_t)number);
    put_byte(&input, pick(&number, 256));
    put_byte(&input, pick(&number, 256));
    const recipe *r = specimen_number(pick(&number, SPECIMENS))->recipe;
    put_random_text(&input, r, &number, pick(&number, pick(&number, 4) ? 100 : 900));
    return input;
}

const fuzz_target fuzz_train = {"train", run, seed};
