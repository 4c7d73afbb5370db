/* Random models and texts. A model has few letters, so that ties, runs and overlaps are common. */
#include "support.h"

const char *const scanners[SCANNER_COUNT] = {"none",
                                             "gpt2",
                                             "digits-gpt2",
                                             "cl100k",
                                             "llama3",
                                             "qwen2",
                                             "o200k",
                                             "tekken",
                                             "qwen3.5",
                                             "kimi",
                                             "deepseek",
                                             "llama3+digits=2+no-contractions",
                                             "o200k+digits=any+no-newlines"};

const rule some_rules[] = {{"A", "a"},      {"\t", " "}, {"\x01", ""},         {"e\xcc\x81", "é"},
                           {"ﬁ", "fi"},     {"bb", "b"}, {"bbc", " c " BLOCK}, {"\xc2\xa0", " "},
                           {"文", "中 中"}, {NULL, NULL}};
const rule some_rules_back[] = {{"a", "A"}, {"ab", ""}, {"abca", "中"}, {"é ", "e"}, {NULL, NULL}};

static const char *const letters[] = {"a", "b",  "c",  " ",  " ",  "\n", "1",
                                      "A", "'",  "s",  ".",  "/",  "é",  "я",
                                      "Я", "中", "文", "あ", "😀", "。", "\xcc\x81"};

/* Characters of every class and width, and bytes that are no characters. */
/* clang-format off */
static const char *const oddities[] = {
    "\t", "\r", "\r\n", "  ", "\v", "\x01", "\x7f", "23", "e", "Z", "'ll", "'RE", "'ve", "'D",
    "'ſ", "ǅ", "ʰ", "٣", "²", "ﬁ", "𐐀", "𐐨", "𠀀", "—", "<", "<s", "<s>", "</s>", "<u>", BLOCK,
    REPLACEMENT, "\xc2\xa0", "\xc2\x85", "\xe3\x80\x80", "\xe2\x80\xa8", "\xcd\xb8",
    "\xf0\x91\xb7\xa0", "\xf0\x96\xbf\xb4", "\xf4\x8f\xbf\xbf", "\x80", "\xff", "\xc3", "\xe4\xb8",
    "\xe2\x96", "\xf0\x9f\x98", "\xc0\x80", "\xe0\x80\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80",
    "〇", "⼀", "・", "龦", "\xf0\x96\xbf\xb0", "\xe2\x80\x8d", "\xe3\x82\x99"};
/* clang-format on */

static void choose_settings(recipe *r, uint64_t *seed) {
    r->merge_list = !pick(seed, 3);
    r->whole_words = !pick(seed, r->byte_mode ? 2 : 10);
    if (!pick(seed, 4)) {
        r->prefix = (unsigned)pick(seed, 4), r->strip = (unsigned)pick(seed, 4);
        if (r->prefix == PREFIX_EVERY && pick(seed, 2)) r->strip = STRIP_ONE_SPACE;
    } else if (!r->byte_mode && pick(seed, 2)) {
        r->dummy = pick(seed, 2), r->trim = pick(seed, 2), r->escape = pick(seed, 4);
        r->suffix = !pick(seed, 4);
        r->rules = pick(seed, 2) ? some_rules : NULL;
        r->rules_back = pick(seed, 3) ? NULL : some_rules_back;
    }
}

static uint32_t find_or_add(recipe *r, const char *text, size_t size) {
    int id = find_token(r, text, size, 0);
    return id < 0 ? add_token(r, text, size, BPE_NORMAL) : (uint32_t)id;
}

/* Joins tokens at random, so that some are made twice and some are never reached. */
static void add_merges(recipe *r, uint64_t *seed) {
    uint32_t pool[MOST_TOKENS];
    size_t count = 0;
    for (size_t left = 2 + pick(seed, 10); left--;) {
        const char *letter = letters[pick(seed, pick(seed, 2) ? 5 : LENGTH(letters))];
        if (r->escape && *letter == ' ') letter = BLOCK;
        if (!r->byte_mode) pool[count++] = find_or_add(r, letter, strlen(letter));
        for (; r->byte_mode && *letter; letter++) pool[count++] = (uint8_t)*letter;
    }
    for (size_t left = pick(seed, 200), first = count; left--;) {
        uint32_t a = pool[pick(seed, pick(seed, 3) ? count : first)];
        uint32_t b = pool[pick(seed, pick(seed, 2) ? count : first)];
        char text[2 * MOST_TOKEN_SIZE];
        size_t size = r->tokens[a].size + r->tokens[b].size;
        if (size > MOST_TOKEN_SIZE) continue;
        memcpy(text, r->tokens[a].text, r->tokens[a].size);
        memcpy(text + r->tokens[a].size, r->tokens[b].text, r->tokens[b].size);
        pool[count++] = find_or_add(r, text, size);
        r->merges[r->merge_count][0] = a, r->merges[r->merge_count++][1] = b;
    }
}

static void disorder(recipe *r, uint64_t *seed) {
    for (size_t i = 0; i < r->merge_count; i++) {
        uint32_t pair[2], *other = r->merges[pick(seed, i + 1)];
        memcpy(pair, other, sizeof pair);
        memmove(other, r->merges[i], sizeof pair);
        memcpy(r->merges[i], pair, sizeof pair);
    }
    for (size_t id = 0; id < r->count; id++) r->tokens[id].score = 8.5f - (float)pick(seed, 16);
}

static void add_matched_tokens(recipe *r, uint64_t *seed) {
    static const char *const names[] = {"<u>", "<u>a",    "<s>>", "AA.",
                                        "é<",  BLOCK "<", "< <",  "\t\t"};
    unsigned flags = 0;
    for (size_t i = 0; i < LENGTH(names); i++) {
        /* RSTRIP needs Python in a model with a token that starts with whitespace. */
        unsigned banned = *names[i] == '\t' ? RSTRIP : 0;
        if (flags & banned) continue;
        if (pick(seed, 2) || find_token(r, names[i], strlen(names[i]), 0) >= 0) continue;
        int kind = pick(seed, 2) ? BPE_SPECIAL : BPE_USER_DEFINED;
        token *t = &r->tokens[add_token(r, names[i], strlen(names[i]), kind)];
        if (!pick(seed, 4)) flags |= t->added = LISTED | ((unsigned)pick(seed, 8) & ~banned);
    }
}

float random_scale(uint64_t *seed) {
    static const float scales[] = {1, 1, 1, 7, 60, 900, 1e5f, 3e37f};
    return scales[pick(seed, LENGTH(scales))];
}

float random_score(uint64_t *seed, float scale) {
    float nudge = pick(seed, 2) ? 0 : 0.0007f * (float)pick(seed, 4); /* for near ties */
    return scale * (0.7f - 1.1f * (float)pick(seed, 8)) + nudge;
}

static void make_unigram(recipe *r, bool double_scores, uint64_t *seed) {
    r->unigram = true, r->double_scores = double_scores;
    r->merge_list = r->whole_words = false;
    float scale = random_scale(seed);
    for (size_t id = 0; id < r->count; id++) r->tokens[id].score = random_score(seed, scale);
}

recipe *random_recipe(uint64_t seed) {
    recipe *r =
        seed % 2 ? codepoint_recipe(seed % 6 > 1) : byte_recipe(scanners[seed / 2 % SCANNER_COUNT]);
    bool is_unigram = seed % 16 == 13 || seed % 16 == 15, double_scores = seed % 48 == 15;
    choose_settings(r, &seed);
    add_merges(r, &seed);
    if (!r->byte_mode && !r->merge_list && !pick(&seed, 3)) {
        for (token *t = r->tokens; t < r->tokens + r->count; t++)
            if (t->kind == BPE_NORMAL && slow_char_size(t->text, t->size) < t->size &&
                !pick(&seed, 5))
                t->kind = BPE_UNUSED;
        add_tokens(r, "Ze|e𐐀"); /* of characters that have no token */
    }
    if (r->byte_mode && !pick(&seed, 6)) r->tokens['Z'] = (token){"", 0, BPE_UNUSED, 0, 0, 0};
    if (pick(&seed, 2)) disorder(r, &seed);
    if (pick(&seed, 2)) add_matched_tokens(r, &seed);
    if (is_unigram) make_unigram(r, double_scores, &seed);
    return r;
}

static void put_spelled(bytes *to, const token *t) {
    for (size_t i = 0; i < t->size; i++)
        if (starts_with(t->text + i, t->size - i, BLOCK))
            put_text(to, " "), i += 2;
        else
            put(to, t->text + i, 1);
}

void put_random_text(bytes *to, const recipe *r, uint64_t *seed, size_t size) {
    size_t end = to->size + size, variety = 1 + pick(seed, 4), own = MIN(r->count - 1, 40);
    size_t rarity = (size_t)1 << pick(seed, 9);
    put(to, "", 0);
    while (to->size < end) {
        size_t start = to->size, source = pick(seed, rarity) ? 0 : pick(seed, variety);
        if (source == 1) {
            put_text(to, letters[pick(seed, LENGTH(letters))]);
        } else if (source > 1) {
            put_text(to, oddities[pick(seed, LENGTH(oddities))]);
        } else {
            const token *t = &r->tokens[r->count - 1 - pick(seed, pick(seed, 4) ? own : r->count)];
            if (t->kind == BPE_NORMAL || t->kind == BPE_UNUSED || variety == 4) put_spelled(to, t);
            if (to->size == start) put_text(to, letters[pick(seed, 5)]);
        }
        char unit[MOST_TOKEN_SIZE];
        size_t width = to->size - start;
        memcpy(unit, to->data + start, width);
        for (size_t more = pick(seed, 24) ? 0 : pick(seed, 1 + size / width); more--;)
            put(to, unit, width);
    }
    to->size = end;
}

void open_twins(specimen *s, const void *file, size_t size) {
    CHECK(s->portable = bpe_model_open(file, size, BPE_OPEN_PORTABLE, NULL, NULL));
}

const specimen *specimen_number(size_t number) {
    static specimen kept[SPECIMENS];
    specimen *s = &kept[number % SPECIMENS];
    if (!s->model) {
        bytes file = write_model(s->recipe = random_recipe(number % SPECIMENS));
        open_twins(s, file.data, file.size);
        s->model = open_model(save_model(s->recipe));
        free(file.data);
    }
    return s;
}
