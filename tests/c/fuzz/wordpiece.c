/* Input: a .model file, as in model.c. The seeds are WordPiece models, and BPE models with a
 * subword prefix. A WordPiece model's search is also compared with its slow twin. */
#include "../support.h"
#include "core/text/steps.h"
#include "core/wordpiece/wordpiece.h"

const char text_for_wordpiece[] = "b bb bcb<s>caéb \xff a#b#c ##ba . n't a<unk>a中bc"
                                  "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbabcbcbc";

static uint32_t slow_token(const bpe_model *m, bytes text) {
    uint32_t id = bpe_find(m, (const uint8_t *)text.data, text.size,
                           BPE_KIND(BPE_NORMAL) | BPE_KIND(BPE_UNKNOWN));
    bool is_special = (int32_t)id == m->unk_id && m->skippable[id];
    return is_special ? BPE_NO_SYMBOL : id;
}

/* Tries every end for each token, from the last. */
static id_list slow_wordpiece(const bpe_model *m, const char *word, size_t size) {
    id_list ids = {0};
    size_t chars = 0;
    for (size_t at = 0; at < size; at += slow_char_size(word + at, size - at)) chars++;
    bool failed = chars > m->wordpiece.longest_word;
    for (size_t start = 0, end = size; start < size && !failed;) {
        bytes text = {0};
        if (start) put(&text, m->subword_prefix.data, m->subword_prefix.size);
        put(&text, word + start, end - start);
        uint32_t id = slow_token(m, text);
        free(text.data);
        if (id == BPE_NO_SYMBOL) {
            failed = --end == start;
        } else {
            put_id(&ids, id);
            start = end;
            end = size;
        }
    }
    if (failed) {
        ids.size = 0;
        put_id(&ids, (size_t)m->unk_id);
    }
    return ids;
}

static void put_random_word(bytes *to, uint64_t *seed, size_t most_parts) {
    static const char *const parts[] = {"b", "b", "c", "a", "é", "中", "#", ".", " ", "n't"};
    for (size_t left = 1 + pick(seed, most_parts); left; left--)
        put_text(to, parts[pick(seed, LENGTH(parts))]);
}

static void run(const uint8_t *data, size_t size) {
    check_model_file((const char *)data, size, text_for_wordpiece, strlen(text_for_wordpiece));
    bpe_model *m = bpe_model_load(data, size, NULL);
    uint64_t choices = size;
    for (int round = 0; m && bpe_is_wordpiece(m) && round < 30; round++) {
        bytes word = {0};
        put_random_word(&word, &choices, 8);
        id_list fast = {.data = exactly(word.size * sizeof(uint32_t), NULL)};
        fast.size = bpe_wordpiece_word(m, (bpe_slice){(uint8_t *)word.data, word.size}, fast.data);
        id_list slow = slow_wordpiece(m, word.data, word.size);
        CHECK(same_ids(fast, slow));
        free(word.data), free(fast.data), free(slow.data);
    }
    bpe_model_free(m);
}

bytes write_wordpiece(const recipe *r, const char *prefix, size_t longest_word, unsigned joining) {
    bytes file = write_model(r);
    put_number(&file, 227, r->merge_list ? BPE_ALGORITHM_BPE : BPE_ALGORITHM_WORDPIECE);
    put_field(&file, 232, prefix, strlen(prefix));
    put_number(&file, 233, longest_word);
    put_number(&file, 224, joining);
    return file;
}

static uint32_t add_once(recipe *r, const char *prefix, bytes word) {
    bytes text = {0};
    put_text(&text, prefix);
    put(&text, word.data, word.size);
    int found = find_token(r, text.data, text.size, 0);
    uint32_t id = found >= 0 ? (uint32_t)found : add_token(r, text.data, text.size, BPE_NORMAL);
    free(text.data);
    return id;
}

/* Adds two tokens, the one that they make, and the merge. */
static void add_random_merge(recipe *r, const char *prefix, uint64_t *seed) {
    const char *left_prefix = pick(seed, 2) ? prefix : "";
    bytes left = {0}, right = {0};
    put_random_word(&left, seed, 2);
    put_random_word(&right, seed, 2);
    r->merges[r->merge_count][0] = add_once(r, left_prefix, left);
    r->merges[r->merge_count++][1] = add_once(r, prefix, right);
    put(&left, right.data, right.size);
    add_once(r, left_prefix, left);
    free(left.data), free(right.data);
}

static bytes seed(uint64_t number) {
    static const char *const prefixes[] = {"##", "##", "é", ""};
    uint64_t choices = number;
    const char *prefix = prefixes[pick(&choices, LENGTH(prefixes))];
    recipe *r = codepoint_recipe(false);
    r->dummy = r->escape = false;
    r->merge_list = number % 4 == 3;
    for (size_t left = pick(&choices, 60); left; left--) add_random_merge(r, prefix, &choices);
    if (!r->merge_list) r->merge_count = 0;
    if (pick(&choices, 2)) r->tokens[0].added = LISTED | IF_ALLOWED; /* the unknown token */
    unsigned joining = BPE_JOIN_WORDPIECE_CLEANUP - (unsigned)pick(&choices, 3);
    bytes file = write_wordpiece(r, prefix, pick(&choices, 4) ? 100 : 4, joining);
    if (pick(&choices, 4)) put_step(&file, words_between_a());
    free(r);
    return file;
}

const fuzz_target fuzz_wordpiece = {"wordpiece", run, seed};
