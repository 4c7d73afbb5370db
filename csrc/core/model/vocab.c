/* The vocabulary: reads and checks the tokens, and finds them by id and by text. */
#include "file.h"

enum { ANY_KIND = 0xffff, INDEXED_TOGETHER = 32 };
#define RESERVED_KINDS (BPE_KIND(BPE_UNKNOWN) | BPE_KIND(BPE_SPECIAL) | BPE_KIND(BPE_BYTE))

static bool bad_token(bpe_error *error, const char *message, int64_t id) {
    return bpe_fail(error, BPE_ERROR_MODEL, message, id);
}

static uint32_t tag_of(uint64_t hash) { return (uint32_t)hash << BPE_SYMBOL_BITS; }

/* The slot that holds such a token, or the empty one where it would go. */
BPE_INLINE uint32_t *find_slot(const bpe_model *m, uint64_t hash, bpe_slice text, unsigned kinds) {
    for (size_t i = bpe_scale(hash, m->index_size);; i = i + 1 < m->index_size ? i + 1 : 0) {
        uint32_t id = (m->index[i] ^ tag_of(hash)) - 1;
        if (!m->index[i]) return &m->index[i];
        if (id >= m->vocab_size) continue;
        bpe_slice token = bpe_token_text(m, id);
        if (token.size == text.size && BPE_KIND(m->kinds[id]) & kinds &&
            !memcmp(token.data, text.data, text.size))
            return &m->index[i];
    }
}

uint32_t bpe_find(const bpe_model *m, const uint8_t *text, size_t size, unsigned kinds) {
    if (size > m->longest) return BPE_NO_SYMBOL;
    uint32_t slot = *find_slot(m, bpe_hash(m->seed, text, size), (bpe_slice){text, size}, kinds);
    return (slot - 1) & BPE_NO_SYMBOL;
}

int bpe_piece_byte(bpe_slice piece) {
    static const char digits[16] = {'0', '1', '2', '3', '4', '5', '6', '7',
                                    '8', '9', 'A', 'B', 'C', 'D', 'E', 'F'};
    if (piece.size != 6 || memcmp(piece.data, "<0x", 3) || piece.data[5] != '>') return -1;
    const char *high = memchr(digits, piece.data[3], 16), *low = memchr(digits, piece.data[4], 16);
    return high && low ? (int)((high - digits) * 16 + (low - digits)) : -1;
}

static bool allocate_vocab(bpe_model *m, size_t count, size_t text_size, bpe_error *error) {
    if (!count) return bad_token(error, "the model has no tokens", -1);
    if (count > (size_t)(m->byte_mode ? BPE_MAX_TOKENS : BPE_MAX_PIECES))
        return bpe_fail(error, BPE_ERROR_LIMIT,
                        "the vocabulary is past the limit of 2,000,000 tokens in byte mode and "
                        "900,000 in codepoint mode",
                        -1);
    m->vocab_size = (uint32_t)count;
    m->index_size = 2 * count + 1;
    m->text = malloc(text_size + BPE_TEXT_SLACK);
    m->starts = bpe_model_zeros(m, (count + 1) * sizeof *m->starts);
    m->kinds = bpe_model_memory(m, count);
    m->index = bpe_model_zeros(m, m->index_size * sizeof *m->index);
    return (m->text && m->starts && m->kinds && m->index) || bpe_fail_memory(error);
}

/* Ranks make pairs out of the tokens' text, so only a merge list can keep a token out of merging.
 */
static bool check_byte_token(const bpe_model *m, uint32_t id, size_t size, bpe_error *error) {
    unsigned kind = m->kinds[id];
    if (kind < BPE_NORMAL || kind > BPE_UNUSED || (kind == BPE_UNKNOWN && !m->merge_list))
        return bad_token(error, "a token's kind is not one of a byte model", id);
    if (kind == BPE_UNKNOWN && m->unk_id >= 0)
        return bad_token(error, "the model has two unknown tokens", id);
    if (kind == BPE_UNUSED && size && !m->merge_list)
        return bad_token(error, "an unused id has text", id);
    return size || kind == BPE_UNUSED || bad_token(error, "a token is empty", id);
}

static bool read_byte_tokens(bpe_model *m, const bpe_file *file, bpe_error *error) {
    size_t count = file->token_kinds.size, total = 0;
    const char *mismatch = "the model is damaged: its tokens' sizes do not match their bytes";
    bool is_compact = file->compact_sizes.size;
    bpe_slice sizes = is_compact ? file->compact_sizes : file->token_sizes;
    if (!allocate_vocab(m, count, file->token_bytes.size, error)) return false;
    for (uint32_t id = 0; id < count; id++) {
        uint64_t size = bpe_next_size(&sizes, is_compact);
        uint8_t kind = m->kinds[id] = file->token_kinds.data[id];
        if (size > file->token_bytes.size - total) return bad_token(error, mismatch, -1);
        if (size > BPE_MAX_TOKEN_SIZE)
            return bpe_fail(error, BPE_ERROR_LIMIT, "a token is past the limit of 1 MiB", id);
        if (!check_byte_token(m, id, (size_t)size, error)) return false;
        if (kind == BPE_UNKNOWN) m->unk_id = (int32_t)id;
        m->starts[id + 1] = (uint32_t)(total += (size_t)size);
    }
    if (sizes.size || total != file->token_bytes.size) return bad_token(error, mismatch, -1);
    if (total) memcpy(m->text, file->token_bytes.data, total);
    return true;
}

static bool check_piece(const bpe_model *m, bpe_piece piece, uint32_t id, bpe_error *error) {
    bpe_slice text = piece.text;
    if (!text.size) return bad_token(error, "a token is empty", id);
    if (text.size > BPE_MAX_PIECE_SIZE)
        return bpe_fail(error, BPE_ERROR_LIMIT, "a token is past the limit of 7,999 bytes", id);
    if (piece.kind < BPE_NORMAL || piece.kind > BPE_BYTE)
        return bad_token(error, "a token's type is unknown", id);
    if (piece.kind == BPE_BYTE && !m->byte_fallback)
        return bad_token(error, "a byte token is present, but byte_fallback is off", id);
    if (piece.kind == BPE_BYTE && bpe_piece_byte(text) < 0)
        return bad_token(error, "a byte token is not spelled like <0x4A>", id);
    if (piece.kind == BPE_UNKNOWN && m->unk_id >= 0)
        return bad_token(error, "the model has two unknown tokens", id);
    return true;
}

/* How many of the eight bytes at `p`, from the first on, are ASCII above the space. */
static size_t count_plain_bytes(const uint8_t *p) {
    const uint64_t each_byte = UINT64_MAX / 0xff;
    uint64_t bytes = bpe_load64(p);
    uint64_t others = (bytes | (bytes - '!' * each_byte)) & 0x80 * each_byte;
    return others ? bpe_lowest_bit(others) / 8 : 8;
}

/* Copies a piece to the end of the model's text, and checks its characters on the way. The file has
 * `bytes_after` more. */
static bool store_piece(bpe_model *m, bpe_slice text, size_t bytes_after, uint32_t id,
                        bpe_error *error) {
    uint8_t *out = m->text + m->starts[id];
    bool escape = m->escape;
    /* Most pieces are ASCII, and half start with U+2581. */
    bool spaced = escape & bpe_is_block(text.data, text.size);
    size_t at = spaced * (sizeof BPE_BLOCK - 1);
    *out = ' ';
    out += spaced;
    if (bytes_after >= sizeof(uint64_t)) { /* a step of one size spares a wrongly guessed branch */
        size_t plain = BPE_MIN(count_plain_bytes(text.data + at), text.size - at);
        memcpy(out, text.data + at, sizeof(uint64_t));
        out += plain;
        at += plain;
    }
    while (at < text.size && text.data[at] > ' ' && text.data[at] < 0x80) *out++ = text.data[at++];
    while (at < text.size) {
        uint32_t c;
        at += bpe_read_char(text.data + at, text.size - at, &c);
        if (escape && c == BPE_BLOCK_CHAR) {
            *out++ = ' ';
        } else if (c == BPE_INVALID || (!c && text.size > 1)) {
            return bad_token(error, c ? "a token is not valid UTF-8" : "a token holds a NUL", id);
        } else {
            if (escape && c == ' ') {
                m->kinds[id] |= BPE_INERT;
                c = BPE_BLOCK_CHAR;
            }
            out += bpe_write_char(c, out);
        }
    }
    m->starts[id + 1] = (uint32_t)(out - m->text);
    return true;
}

static bool read_pieces(bpe_model *m, const bpe_file *file, bpe_error *error) {
    /* Exchanging spaces can triple a piece; what is not used is given back below. */
    if (!allocate_vocab(m, file->piece_count, 3 * file->piece_bytes, error)) return false;
    if (!m->merge_list) {
        m->scores = bpe_model_memory(m, (m->vocab_size + 1) * sizeof *m->scores);
        if (!m->scores) return bpe_fail_memory(error);
    }
    bpe_slice rest = file->whole;
    for (uint32_t id = 0; id < m->vocab_size; id++) {
        bpe_piece piece;
        bpe_next_piece(&rest, &piece);
        if (!check_piece(m, piece, id, error)) return false;
        if (piece.kind == BPE_UNKNOWN)
            m->unk_id = (int32_t)id;
        else if (!piece.text.data[0] && m->byte_fallback && !m->merge_list &&
                 !bpe_has_double_scores(m))
            piece.kind = BPE_UNUSED;
        m->kinds[id] = (uint8_t)piece.kind;
        if (m->scores) m->scores[id] = piece.score_bits;
        if (!store_piece(m, piece.text, rest.size, id, error)) return false;
    }
    uint8_t *fitted = realloc(m->text, m->starts[m->vocab_size] + BPE_TEXT_SLACK);
    if (fitted) m->text = fitted;
    m->char_ids = calloc(0x10000, sizeof *m->char_ids); /* most of it is never touched */
    return (fitted && m->char_ids) || bpe_fail_memory(error);
}

static bool index_token(bpe_model *m, uint32_t id, uint64_t hash, bpe_error *error) {
    bpe_slice text = bpe_token_text(m, id);
    unsigned kind = m->kinds[id], rivals = ANY_KIND;
    /* In byte mode and in sentencepiece's Unigram, a special token may be spelled like an ordinary
     * one. An unused token that only decodes may be spelled like any. */
    if (kind == BPE_UNUSED && (m->byte_mode || bpe_has_double_scores(m))) return true;
    if (m->byte_mode) rivals = kind == BPE_NORMAL ? BPE_KIND(kind) : ~BPE_KIND(BPE_NORMAL);
    if (bpe_carries_sum(m))
        rivals = BPE_KIND(kind) & RESERVED_KINDS ? RESERVED_KINDS : ~RESERVED_KINDS;
    uint32_t *slot = find_slot(m, hash, text, rivals), c;
    if (*slot) return bad_token(error, "a token is a duplicate of an earlier one", id);
    *slot = tag_of(hash) | (id + 1);
    m->longest = BPE_MAX(m->longest, text.size);
    if (kind == BPE_BYTE) m->byte_symbols[bpe_piece_byte(text)] = id;
    if (kind != BPE_NORMAL) return true;
    if (text.size == 1) m->lone_bytes[text.data[0]] = id;
    if (m->byte_mode) {
        if (text.size == 1) m->byte_symbols[text.data[0]] = id;
    } else if (bpe_read_char(text.data, text.size, &c) == text.size && c < 0x10000) {
        m->char_ids[c] = id + 1;
    }
    return true;
}

/* Takes a few tokens at a time, so that their slots are fetched from memory together. */
static bool index_tokens(bpe_model *m, bpe_error *error) {
    for (uint32_t first = 0; first < m->vocab_size; first += INDEXED_TOGETHER) {
        uint32_t count = BPE_MIN(m->vocab_size - first, INDEXED_TOGETHER);
        uint64_t hashes[INDEXED_TOGETHER];
        for (uint32_t i = 0; i < count; i++) {
            bpe_slice text = bpe_token_text(m, first + i);
            hashes[i] = bpe_hash(m->seed, text.data, text.size);
            BPE_PREFETCH(&m->index[bpe_scale(hashes[i], m->index_size)]);
        }
        for (uint32_t i = 0; i < count; i++)
            if (!index_token(m, first + i, hashes[i], error)) return false;
    }
    return true;
}

uint32_t bpe_marked_symbol(const bpe_model *m, bpe_slice text, bool is_first, bool is_last) {
    uint8_t token[BPE_MAX_CHAR_SIZE + 2 * BPE_MAX_RULE_SIZE];
    size_t size = 0;
    for (size_t i = 0; !is_first && i < m->subword_prefix.size; i++)
        token[size++] = m->subword_prefix.data[i];
    for (size_t i = 0; i < text.size; i++) token[size++] = text.data[i];
    for (size_t i = 0; is_last && i < m->word_suffix.size; i++)
        token[size++] = m->word_suffix.data[i];
    return bpe_find(m, token, size, BPE_KIND(BPE_NORMAL));
}

static bool check_marks(const bpe_model *m, bpe_error *error) {
    bool can_spell_words = m->merge_list && !m->byte_fallback;
    for (unsigned i = 0; i < 256 && m->unk_id < 0; i++) {
        uint8_t byte = (uint8_t)i;
        for (unsigned place = 0; place < 4; place++) /* first or not, and last or not */
            can_spell_words &=
                bpe_marked_symbol(m, (bpe_slice){&byte, 1}, place & 1, place & 2) != BPE_NO_SYMBOL;
    }
    return can_spell_words ||
           bpe_fail(error, BPE_ERROR_UNSUPPORTED,
                    "a subword prefix or a word suffix needs a merge list, no byte_fallback, and "
                    "either an unknown token or a token for each byte in each place of a word",
                    -1);
}

/* GPT-NeoX and its kin lack only the bytes that UTF-8 has no use for. */
static bool has_bytes_of_utf8(const bpe_model *m) {
    for (unsigned byte = 0; byte <= 0xf4; byte++)
        if (m->byte_symbols[byte] == BPE_NO_SYMBOL && byte != 0xc0 && byte != 0xc1) return false;
    return true;
}

bool bpe_load_vocab(bpe_model *m, const bpe_file *file, bpe_error *error) {
    m->unk_id = -1;
    if (!(m->byte_mode ? read_byte_tokens : read_pieces)(m, file, error)) return false;
    memset(m->text + m->starts[m->vocab_size], 0, BPE_TEXT_SLACK);
    for (size_t byte = 0; byte < 256; byte++)
        m->byte_symbols[byte] = m->lone_bytes[byte] = BPE_NO_SYMBOL;
    if (!index_tokens(m, error)) return false;
    bool all_bytes = true;
    for (size_t byte = 0; byte < 256; byte++) {
        /* An ASCII character that is a token never falls back, and Gemma 1 has no <0x09>. */
        if (m->byte_fallback && m->merge_list && m->byte_symbols[byte] == BPE_NO_SYMBOL &&
            byte < 0x80)
            m->byte_symbols[byte] = m->lone_bytes[byte];
        all_bytes &= m->byte_symbols[byte] != BPE_NO_SYMBOL;
    }
    m->missing_bytes = m->byte_mode && !all_bytes && m->unk_id < 0;
    m->has_bytes_of_utf8 = has_bytes_of_utf8(m);
    if (m->byte_fallback && !all_bytes)
        return bad_token(error, "byte_fallback is on, but some byte tokens are missing", -1);
    if (!m->byte_mode && !m->byte_fallback && m->unk_id < 0)
        return bad_token(error, "the model has neither an unknown token nor byte_fallback", -1);
    bool gives_unknown = m->unk_id >= 0 && (m->marks_words || !all_bytes);
    m->unknown_runs = gives_unknown && !file->separate_unknowns;
    m->words_end_runs = m->unknown_runs && m->merge_list && m->splitter != BPE_SPLIT_GROUPS;
    return !m->marks_words || bpe_is_wordpiece(m) || check_marks(m, error);
}

size_t bpe_vocab_size(const bpe_model *m) { return m->vocab_size; }

int bpe_token_kind(const bpe_model *m, uint32_t id) {
    if (id >= m->vocab_size || !bpe_token_text(m, id).size) return BPE_ERROR_ID;
    return m->skippable[id] ? BPE_SPECIAL : m->kinds[id] & ~BPE_INERT;
}

size_t bpe_special_ids(const bpe_model *m, uint32_t *ids) {
    size_t count = 0;
    for (uint32_t id = 0; id < m->vocab_size; id++)
        if (m->skippable[id]) ids[count++] = id;
    return count;
}

ptrdiff_t bpe_id_to_token(const bpe_model *m, uint32_t id, char *token, size_t capacity) {
    if (bpe_token_kind(m, id) < 0) return BPE_ERROR_ID;
    bpe_slice text = bpe_token_text(m, id);
    if (m->escape)
        return (ptrdiff_t)bpe_swap_spaces(text.data, text.size, (uint8_t *)token, capacity);
    if (capacity) memcpy(token, text.data, BPE_MIN(text.size, capacity));
    return (ptrdiff_t)text.size;
}

int32_t bpe_token_to_id(const bpe_model *m, const char *token, size_t size) {
    const uint8_t *text = (const uint8_t *)token;
    uint8_t swapped[3 * BPE_MAX_PIECE_SIZE];
    if (!size || (m->escape && size > BPE_MAX_PIECE_SIZE)) return -1;
    if (m->escape) {
        size = bpe_swap_spaces(text, size, swapped, sizeof swapped);
        text = swapped;
    }
    unsigned preferred = bpe_carries_sum(m) ? RESERVED_KINDS : BPE_KIND(BPE_NORMAL);
    uint32_t id = bpe_find(m, text, size, preferred);
    if (id == BPE_NO_SYMBOL) id = bpe_find(m, text, size, ANY_KIND);
    return id == BPE_NO_SYMBOL ? -1 : (int32_t)id;
}
