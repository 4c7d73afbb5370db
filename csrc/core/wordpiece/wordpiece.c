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
    w->trie = bpe_build_trie(m, ids, count, NULL);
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
