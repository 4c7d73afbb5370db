/* Works out what tokens decode to: a byte token to its byte, and a piece's U+2581 to a space. */
#include "records.h"

static bool decodes_verbatim(const bpe_model *m, uint32_t id) {
    if (m->byte_mode) return true;
    if (m->kinds[id] == BPE_BYTE) return false;
    /* A model that escapes spaces keeps them as spaces, and a U+2581 only in an inert piece. */
    return m->escape ? !(m->kinds[id] & BPE_INERT) : m->joining != BPE_JOIN_PLAIN;
}

size_t bpe_write_decoded(const bpe_model *m, uint32_t id, uint8_t *out) {
    bpe_slice text = bpe_token_text(m, id);
    if (m->kinds[id] == BPE_BYTE) {
        out[0] = (uint8_t)bpe_piece_byte(text);
        return 1;
    }
    if (decodes_verbatim(m, id)) {
        memcpy(out, text.data, text.size);
        return text.size;
    }
    size_t size = 0;
    for (size_t at = 0; at < text.size;) {
        bool is_block = bpe_is_block(text.data + at, text.size - at);
        out[size++] = is_block ? ' ' : text.data[at];
        at += is_block ? sizeof BPE_BLOCK - 1 : 1;
    }
    return size;
}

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

bool bpe_load_records(bpe_model *m, bpe_error *error) {
    m->records = bpe_model_zeros(m, m->vocab_size * sizeof *m->records);
    if (!m->records) return bpe_fail_memory(error);
    bool adds_spaces = m->joining == BPE_JOIN_SPACES || m->joining == BPE_JOIN_SUFFIX;
    for (uint32_t id = 0; id < m->vocab_size; id++) {
        bpe_record *record = &m->records[id];
        bpe_slice text = bpe_token_text(m, id);
        if (!text.size || text.size > sizeof record->bytes || m->skippable[id] ||
            (int32_t)id == m->unk_id || adds_spaces) {
            record->size = BPE_NO_RECORD;
        } else if (bpe_joins_wordpieces(m)) {
            uint8_t joined[sizeof record->bytes + 1];
            size_t size = bpe_join_wordpiece(m, joined, bpe_write_decoded(m, id, joined), false);
            memcpy(record->bytes, joined, BPE_MIN(size, sizeof record->bytes));
            record->size = size > sizeof record->bytes ? BPE_NO_RECORD : (uint8_t)size;
        } else if (decodes_verbatim(m, id)) {
            _Static_assert(sizeof record->bytes <= BPE_TEXT_SLACK, "a fixed size needs no branch");
            memcpy(record->bytes, text.data, sizeof record->bytes);
            record->size = (uint8_t)text.size;
        } else {
            record->size = (uint8_t)bpe_write_decoded(m, id, record->bytes);
        }
    }
    return true;
}
