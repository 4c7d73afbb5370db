/* One trie holds all the tokens. The search for a word's first token starts at its root, and that
 * for a later token at the node which the subword prefix leads to. */
#include "wordpiece.h"

#include "../model/trie.h"

/* ---- Loading ---- */

/* Text never spells a special token by way of the search, unless that token is ordinary too. */
static bool can_be_found(const bpe_model *m, uint32_t id) {
    return m->kinds[id] == BPE_NORMAL || (m->kinds[id] == BPE_UNKNOWN && !m->skippable[id]);
}

bool bpe_load_wordpiece(bpe_model *m, const bpe_file *file, bpe_error *error) {
    bpe_wordpiece *w = &m->wordpiece;
    if (m->unk_id < 0 || m->byte_fallback || m->word_suffix.size)
        return bpe_fail(error, BPE_ERROR_MODEL,
                        "a WordPiece model needs an unknown token, and can have neither "
                        "byte_fallback nor a word suffix",
                        -1);
    uint32_t *ids = malloc(2 * (size_t)m->vocab_size * sizeof *ids);
    if (!ids) return bpe_fail_memory(error);
    size_t count = 0;
    for (uint32_t id = 0; id < m->vocab_size; id++)
        if (can_be_found(m, id)) ids[count++] = id;
    w->trie = bpe_build_trie(m, ids, count);
    free(ids);
    if (!w->trie) return bpe_fail_memory(error);

    w->has_subwords = true;
    for (size_t i = 0; i < m->subword_prefix.size && w->has_subwords; i++) {
        w->subword_node = bpe_trie_next(w->trie, w->subword_node, m->subword_prefix.data[i]);
        w->has_subwords = w->subword_node != 0;
    }
    w->longest_word = file->longest_word;
    return true;
}

/* ---- Encoding ---- */

static bool is_too_long(const bpe_wordpiece *w, bpe_slice word) {
    if (word.size <= w->longest_word) return false;
    size_t chars = 0;
    for (size_t i = 0; i < word.size; i++) chars += !bpe_is_continuation(word.data[i]);
    return chars > w->longest_word;
}

/* Finds the longest token that goes on from `node` with the text at `start`. Returns where it ends,
 * which is `start` if there is none. */
static size_t longest_token(const bpe_trie_cell *trie, uint32_t node, bpe_slice word, size_t start,
                            uint32_t *id) {
    size_t end = start;
    for (size_t at = start; at < word.size; at++) {
        node = bpe_trie_next(trie, node, word.data[at]);
        if (!node) break;
        if (bpe_trie_id(trie, node) == BPE_NO_SYMBOL) continue;
        *id = bpe_trie_id(trie, node);
        end = at + 1;
    }
    return end;
}

/* Returns 0 if the tokens cannot spell the word. */
static size_t spell_word(const bpe_wordpiece *w, bpe_slice word, uint32_t *ids) {
    size_t count = 0;
    for (size_t start = 0; start < word.size; count++) {
        if (start && !w->has_subwords) return 0;
        size_t end = longest_token(w->trie, start ? w->subword_node : 0, word, start, &ids[count]);
        if (end == start) return 0;
        start = end;
    }
    return count;
}

size_t bpe_wordpiece_word(const bpe_model *m, bpe_slice word, uint32_t *ids) {
    size_t count = is_too_long(&m->wordpiece, word) ? 0 : spell_word(&m->wordpiece, word, ids);
    if (!count) ids[count++] = (uint32_t)m->unk_id;
    return count;
}

/* ---- Decoding ---- */

/* `to` is shorter than `from`. */
static size_t replace_all(uint8_t *text, size_t size, const char *from, const char *to) {
    size_t from_size = strlen(from), kept = 0;
    for (size_t at = 0; at < size;) {
        if (size - at >= from_size && !memcmp(text + at, from, from_size)) {
            for (const char *c = to; *c; c++) text[kept++] = (uint8_t)*c;
            at += from_size;
        } else {
            text[kept++] = text[at++];
        }
    }
    return kept;
}

/* Hugging Face cleans up each token alone, so `it ' s` keeps its spaces. */
static size_t clean_up(uint8_t *text, size_t size) {
    static const char replacements[][2][8] = {
        {" .", "."},   {" ?", "?"},     {" !", "!"},     {" ,", ","},
        {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},   {" do not", " don't"},
        {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
    };
    for (size_t i = 0; i < sizeof replacements / sizeof *replacements; i++)
        size = replace_all(text, size, replacements[i][0], replacements[i][1]);
    return size;
}

size_t bpe_join_wordpiece(const bpe_model *m, uint8_t *text, size_t size, bool is_first) {
    bpe_buffer prefix = m->subword_prefix;
    bool continues_word =
        !prefix.size || (size >= prefix.size && !memcmp(text, prefix.data, prefix.size));
    if (!is_first && continues_word) {
        size -= prefix.size;
        memmove(text, text + prefix.size, size);
    } else if (!is_first) {
        memmove(text + 1, text, size++);
        text[0] = ' ';
    }
    /* Each replacement starts at a space, and has a quote, a stop or a second space after it. So
     * most tokens, which are letters and digits, need not be searched. */
    bool is_plain = true;
    for (size_t i = text[0] == ' '; i < size; i++) is_plain &= text[i] >= '0' && text[i] != '?';
    return m->joining == BPE_JOIN_WORDPIECE_CLEANUP && !is_plain ? clean_up(text, size) : size;
}
