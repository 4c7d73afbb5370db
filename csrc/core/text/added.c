/* Loads the added tokens, and applies their flags to what the matcher finds. */
#include "added.h"

enum { IS_ADDED = 0x80, ALL_FLAGS = 2 * BPE_NORMALIZED - 1, ADDED_SIZE = 8 };

/* ---- Finding ---- */

static size_t spaces_before(bpe_slice text, size_t floor, size_t at) {
    while (at > floor) {
        uint32_t c;
        size_t size = bpe_read_char_before(text.data + floor, at - floor, &c);
        if (bpe_char_class(c) != BPE_SPACE) return at;
        at -= size;
    }
    return floor;
}

static size_t spaces_after(bpe_slice text, size_t at) {
    while (at < text.size) {
        uint32_t c;
        size_t size = bpe_read_char(text.data + at, text.size - at, &c);
        if (bpe_char_class(c) != BPE_SPACE) break;
        at += size;
    }
    return at;
}

/* One character is too short a text for the search to allocate. */
static bool is_word_char(const bpe_model *m, const uint8_t *bytes, size_t size) {
    bpe_search_state search;
    size_t start, end;
    bpe_search_start(&search, &m->steps->word_char, bytes, size);
    bool found = bpe_search_next(&search, &start, &end);
    bpe_search_stop(&search);
    return found;
}

static bool touches_word(const bpe_model *m, bpe_slice text, size_t start, size_t end) {
    uint32_t c;
    size_t before = start ? bpe_read_char_before(text.data, start, &c) : 0;
    size_t after = end < text.size ? bpe_read_char(text.data + end, text.size - end, &c) : 0;
    return is_word_char(m, text.data + start - before, before) ||
           is_word_char(m, text.data + end, after);
}

const bpe_entry *bpe_next_added(bpe_added_search *search) {
    bpe_slice text = search->text;
    for (;;) {
        const bpe_entry *token =
            bpe_search(search->matcher, text.data, text.size, &search->at, search->options);
        if (!token) return NULL;
        size_t start = search->at, end = start + token->text.size;
        search->at = end;
        if (token->flags & BPE_SINGLE_WORD && touches_word(search->model, text, start, end))
            continue;
        if (token->flags & BPE_LSTRIP) start = spaces_before(text, search->end, start);
        if (token->flags & BPE_RSTRIP) {
            /* Tokens inside one run of whitespace would each read all of it again. */
            if (end > search->spaces_end) search->spaces_end = spaces_after(text, end);
            end = search->spaces_end;
        }
        search->start = start;
        search->end = end;
        return token;
    }
}

bpe_text bpe_prefix_and_escape(const bpe_model *m, bpe_rewriter *r, bpe_text text, bool prefixed) {
    bool escapes = bpe_escapes_early(m);
    bpe_slice space = escapes ? BPE_LITERAL(BPE_BLOCK) : BPE_LITERAL(" ");
    bpe_rewrite_begin(r, text);
    if (prefixed) bpe_rewrite(r, 0, 0, space);
    for (size_t at = 0; escapes && at < text.bytes.size; at++)
        if (text.bytes.data[at] == ' ') bpe_rewrite(r, at, at + 1, space);
    return bpe_rewrite_end(r);
}

/* ---- Loading ---- */

static int kind_of(const bpe_model *m, uint32_t id) { return m->kinds[id] & ~BPE_INERT; }

/* Fills `flags` by id, with IS_ADDED for each added token. */
static bool read_flags(const bpe_model *m, bpe_slice list, uint8_t *flags, bpe_error *error) {
    const char *damaged = "the model's list of added tokens is damaged";
    if (list.size % ADDED_SIZE) return bpe_fail(error, BPE_ERROR_MODEL, damaged, -1);
    for (size_t at = 0; at < list.size; at += ADDED_SIZE) {
        uint32_t id = bpe_load32(list.data + at), given = bpe_load32(list.data + at + 4);
        if (id >= m->vocab_size || given > ALL_FLAGS)
            return bpe_fail(error, BPE_ERROR_MODEL, damaged, id);
        /* An unused id of a byte model has no token, or one that only decodes. */
        if (m->byte_mode && kind_of(m, id) == BPE_UNUSED)
            return bpe_fail(error, BPE_ERROR_MODEL, "an unused id is listed as added", id);
        if (given & BPE_SINGLE_WORD && !(m->steps && m->steps->word_char.state_count))
            return bpe_fail(error, BPE_ERROR_NEEDS_PYTHON, NULL, -1);
        flags[id] = (uint8_t)(IS_ADDED | given);
    }
    /* SentencePiece finds user-defined pieces its own way, which a split would get in the way of.
     */
    bool user_defined_are_added = m->byte_mode || bpe_has_splits(m);
    for (uint32_t id = 0; id < m->vocab_size; id++) {
        if (kind_of(m, id) == BPE_SPECIAL) flags[id] |= IS_ADDED | BPE_IF_ALLOWED;
        if (kind_of(m, id) == BPE_USER_DEFINED && user_defined_are_added) flags[id] |= IS_ADDED;
    }
    return true;
}

/* Appends the text by which a token is found. Returns an error code. */
static int append_spelling(bpe_model *m, uint32_t id, unsigned flags, bpe_step_memory *memory) {
    bpe_buffer *all = &m->spellings;
    size_t size = (size_t)bpe_id_to_token(m, id, NULL, 0);
    if (!bpe_reserve(all, size, 1)) return BPE_ERROR_MEMORY;
    bpe_text text = {.bytes = {all->data + all->size, size}};
    bpe_id_to_token(m, id, (char *)all->data + all->size, size);
    if (flags & BPE_NORMALIZED) {
        /* A user-defined token is stored with the prefix that it takes. */
        bool prefixed = m->prefix == BPE_PREFIX_EVERY && kind_of(m, id) != BPE_USER_DEFINED;
        memory->rewriter.source_size = size;
        if (m->steps) text = bpe_run_normalizers(m->steps, memory, text);
        if (text.bytes.size) text = bpe_prefix_and_escape(m, &memory->rewriter, text, prefixed);
        if (memory->rewriter.error) return memory->rewriter.error;
    }
    if (text.bytes.data != all->data + all->size)
        return bpe_append(all, text.bytes.data, text.bytes.size) ? BPE_OK : BPE_ERROR_MEMORY;
    all->size += text.bytes.size;
    return BPE_OK;
}

typedef struct {
    uint32_t id;
    size_t end; /* of its text in the model's `spellings` */
} spelled_token;

static bool spell_tokens(bpe_model *m, const uint8_t *flags, bpe_buffer *tokens, bpe_error *error) {
    bpe_step_memory memory = {0};
    int status = BPE_OK;
    for (uint32_t id = 0; id < m->vocab_size && !status; id++) {
        if (!flags[id] && kind_of(m, id) != BPE_USER_DEFINED) continue;
        status = append_spelling(m, id, flags[id], &memory);
        spelled_token token = {id, m->spellings.size};
        if (!status && !bpe_append(tokens, &token, sizeof token)) status = BPE_ERROR_MEMORY;
        if (m->spellings.size > BPE_MAX_MODEL_SIZE) status = BPE_ERROR_LIMIT;
    }
    bpe_step_memory_release(&memory);
    return !status || bpe_fail(error, status, NULL, -1);
}

static bool add_to_matchers(bpe_model *m, uint32_t id, bpe_slice text, unsigned flags,
                            bpe_error *error) {
    if (!text.size) return true; /* the normalizers left nothing to find */
    if (flags & BPE_NORMALIZED) return bpe_matcher_add(&m->normalized, text, id, flags, error);
    if (flags) return bpe_matcher_add(&m->added, text, id, flags, error);
    if (!bpe_matcher_add(&m->shielded, text, id, 0, error)) return false;
    /* Unigram leaves user-defined pieces in the text, where they compete with other tokens. */
    if (m->kinds[id] & BPE_INERT || bpe_is_unigram(m)) return true;
    return bpe_matcher_add(&m->user, bpe_token_text(m, id), id, 0, error);
}

static bool add_unknown_piece(bpe_model *m, const uint8_t *flags, bpe_error *error) {
    bool is_sentencepiece = !m->merge_list && !bpe_has_double_scores(m) && !bpe_is_wordpiece(m);
    if (!is_sentencepiece || m->unk_id < 0 || flags[m->unk_id]) return true;
    uint32_t id = (uint32_t)m->unk_id;
    return add_to_matchers(m, id, bpe_token_text(m, id), BPE_IF_ALLOWED | BPE_UNKNOWN_PIECE, error);
}

bool bpe_load_added(bpe_model *m, bpe_slice list, bpe_error *error) {
    uint8_t *flags = calloc(m->vocab_size, 1);
    m->skippable = bpe_model_zeros(m, m->vocab_size);
    bpe_buffer spelled = {0};
    bool ok = (flags && m->skippable) || bpe_fail_memory(error);
    ok = ok && read_flags(m, list, flags, error) && spell_tokens(m, flags, &spelled, error);

    const spelled_token *tokens = BPE_ITEMS(spelled_token, spelled);
    size_t special_count = 0;
    for (size_t i = 0; ok && i < BPE_COUNT(spelled_token, spelled); i++) {
        uint32_t id = tokens[i].id;
        size_t start = i ? tokens[i - 1].end : 0;
        bpe_slice text = {m->spellings.data + start, tokens[i].end - start};
        m->skippable[id] = flags[id] & BPE_IF_ALLOWED;
        special_count += m->skippable[id];
        ok = add_to_matchers(m, id, text, flags[id], error);
    }
    ok = ok && add_unknown_piece(m, flags, error);
    free(flags);
    bpe_release(&spelled);
    if (ok && special_count > BPE_MAX_ADDED)
        return bpe_fail(error, BPE_ERROR_LIMIT, "the model has over 100,000 special tokens", -1);
    if (!ok) return false;
    bpe_matcher_finish(&m->added, m->simd);
    bpe_matcher_finish(&m->normalized, m->simd);
    bpe_matcher_finish(&m->shielded, m->simd);
    bpe_matcher_finish(&m->user, m->simd);
    return true;
}
