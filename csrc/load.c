/* Opens a model: checks its settings, then has each table built in turn. */
#include "base/simd.h"
#include "bpe/cuts.h"
#include "bpe/pairs.h"
#include "model/file.h"
#include "model/records.h"
#include "text/charsmap.h"
#include "text/matcher.h"
#include "text/scanner.h"

static bool check_model_type(const bpe_file *file, bpe_error *error) {
    static const char *const refusals[] = {
        "the model's type is unknown, and bpecore runs only BPE",
        "this is a Unigram model, and bpecore runs only BPE: use sentencepiece for it", NULL,
        "this is a word model, and bpecore runs only BPE: use sentencepiece for it",
        "this is a char model, and bpecore runs only BPE: use sentencepiece for it"};
    const char *refusal = refusals[file->model_type <= 4 ? file->model_type : 0];
    return !refusal || bpe_fail(error, BPE_ERROR_UNSUPPORTED, refusal, -1);
}

static bpe_splitter choose_splitter(const bpe_file *file, bpe_scanner *scanner) {
    if (!file->byte_mode) return file->whole_words ? BPE_SPLIT_NONE : BPE_SPLIT_GROUPS;
    if (file->scanner.size == 4 && !memcmp(file->scanner.data, "none", 4)) return BPE_SPLIT_NONE;
    return bpe_find_scanner(file->scanner, scanner) ? BPE_SPLIT_SCANNER : BPE_SPLIT_REGEX;
}

static bool load_settings(bpe_model *m, const bpe_file *file, bpe_error *error) {
    m->byte_mode = file->byte_mode;
    m->merge_list = file->merge_list;
    m->whole_words = file->whole_words;
    m->splitter = choose_splitter(file, &m->scanner);
    m->normal_form = file->normal_form.size;
    m->needs_python =
        m->normal_form || m->splitter == BPE_SPLIT_REGEX || (!m->byte_mode && file->has_patterns);
    if (file->prefix > BPE_PREFIX_IF_MISSING || file->strip > BPE_STRIP_FIRST_TOKEN ||
        (m->splitter == BPE_SPLIT_REGEX && !file->has_patterns) ||
        (m->byte_mode && (!file->version || file->piece_count)))
        return bpe_fail(error, BPE_ERROR_MODEL, "the model is damaged: a setting is invalid", -1);
    m->prefix = (unsigned)file->prefix;
    m->strip = (unsigned)file->strip;
    if (m->byte_mode) return true;

    const bpe_normalizer_spec *back = &file->denormalizer;
    if (!check_model_type(file, error)) return false;
    if (back->charsmap.size && (back->dummy || back->trim || back->escape))
        return bpe_fail(error, BPE_ERROR_UNSUPPORTED,
                        "a denormalizer that adds, trims or escapes spaces is not supported", -1);
    m->byte_fallback = file->byte_fallback;
    m->suffix = file->suffix;
    m->dummy = file->normalizer.dummy && m->prefix == BPE_PREFIX_SPEC;
    m->trim = file->normalizer.trim;
    m->escape = file->normalizer.escape;
    if (!bpe_append(&m->unk_surface, file->unk_surface.data, file->unk_surface.size))
        return bpe_fail_memory(error);
    if (m->unk_surface.size > BPE_MAX_PIECE_SIZE)
        return bpe_fail(error, BPE_ERROR_LIMIT, "unk_surface is past the limit of 7,999 bytes", -1);
    return bpe_charsmap_load(&m->rules, file->normalizer.charsmap, error) &&
           bpe_charsmap_load(&m->denormalizer, back->charsmap, error);
}

enum { IS_ADDED = 0x80 };

/* Fills `skippable` with the flags of each token that is matched in the caller's text. */
static bool flag_added_tokens(bpe_model *m, bpe_slice added, bpe_error *error) {
    const char *damaged = "the model's list of added tokens is damaged";
    if (!(m->skippable = calloc(m->vocab_size, 1))) return bpe_fail_memory(error);
    if (added.size % 8) return bpe_fail(error, BPE_ERROR_MODEL, damaged, -1);
    for (size_t i = 0; i < added.size; i += 8) {
        uint32_t id = bpe_load32(added.data + i), flags = bpe_load32(added.data + i + 4);
        if (id >= m->vocab_size || !bpe_token_text(m, id).size || flags > 31)
            return bpe_fail(error, BPE_ERROR_MODEL, damaged, id);
        m->skippable[id] = (uint8_t)(IS_ADDED | flags);
    }
    for (uint32_t id = 0; id < m->vocab_size; id++) {
        int kind = m->kinds[id] & ~BPE_INERT;
        if (kind == BPE_SPECIAL) m->skippable[id] |= IS_ADDED | BPE_IF_ALLOWED;
        if (kind == BPE_USER_DEFINED && m->byte_mode) m->skippable[id] |= IS_ADDED;
    }
    return true;
}

static bool is_matched(const bpe_model *m, uint32_t id) {
    return m->skippable[id] || (m->kinds[id] & ~BPE_INERT) == BPE_USER_DEFINED;
}

static bool load_matchers(bpe_model *m, const bpe_file *file, bpe_error *error) {
    if (!flag_added_tokens(m, file->added, error)) return false;
    size_t room = 1, used = 0;
    for (uint32_t id = 0; id < m->vocab_size; id++)
        if (is_matched(m, id)) room += (size_t)bpe_id_to_token(m, id, NULL, 0);
    if (!(m->spelled = malloc(room))) return bpe_fail_memory(error);
    for (uint32_t id = 0; id < m->vocab_size; id++) {
        if (!is_matched(m, id)) continue;
        uint8_t *place = m->spelled + used, flags = m->skippable[id];
        bpe_slice text = {place, (size_t)bpe_id_to_token(m, id, (char *)place, room - used)};
        used += text.size;
        m->skippable[id] &= BPE_IF_ALLOWED;
        if (!bpe_matcher_add(flags ? &m->added : &m->shielded, text, id, flags, error) ||
            (!flags && m->kinds[id] == BPE_USER_DEFINED &&
             !bpe_matcher_add(&m->user, bpe_token_text(m, id), id, 0, error)))
            return false;
    }
    bpe_matcher_finish(&m->added);
    bpe_matcher_finish(&m->shielded);
    bpe_matcher_finish(&m->user);
    return true;
}

static bool find_marker(const bpe_model *m, uint64_t given, bpe_slice name, int32_t *marker,
                        bpe_error *error) {
    if (given == UINT64_MAX) {
        int32_t id = m->byte_mode ? -1 : bpe_token_to_id(m, (const char *)name.data, name.size);
        *marker = id >= 0 && (m->kinds[id] & ~BPE_INERT) == BPE_SPECIAL ? id : -1;
        return true;
    }
    *marker = (int32_t)(given & BPE_NO_SYMBOL);
    return (given < m->vocab_size && bpe_token_kind(m, (uint32_t)given) >= 0) ||
           bpe_fail(error, BPE_ERROR_MODEL, "the model's BOS or EOS id has no token", -1);
}

/* Whether decoding gives back any bytes, once U+2581 and invalid ones are written as bytes. */
static bool can_be_lossless(const bpe_model *m) {
    if (m->normal_form || m->missing_bytes || m->rules.cells || m->denormalizer.cells || m->trim)
        return false;
    if (!m->byte_mode && !(m->byte_fallback && m->escape && m->char_ids[' '])) return false;
    if (m->prefix == BPE_PREFIX_EVERY) return m->strip == BPE_STRIP_ONE_SPACE;
    if (m->prefix != BPE_PREFIX_SPEC) return false;
    if (m->dummy) return !m->suffix && m->strip == BPE_STRIP_SPEC && !m->added.any_always;
    return m->strip <= BPE_STRIP_NONE;
}

static void derive_traits(bpe_model *m) {
    m->lossless = can_be_lossless(m);
    const bpe_entry *added = BPE_ITEMS(bpe_entry, m->added.entries);
    bool any_rstrip = false, any_spaced = false;
    for (size_t i = 0; i < BPE_COUNT(bpe_entry, m->added.entries); i++) {
        uint32_t flags = added[i].flags, first;
        bpe_read_char(added[i].text.data, added[i].text.size, &first);
        any_spaced |= bpe_char_class(first) == BPE_SPACE;
        any_rstrip |= (flags & BPE_RSTRIP) != 0;
        /* Hugging Face also finds tokens in the whitespace that another token has claimed. */
        if (flags & BPE_PYTHON_FLAGS || (any_rstrip && any_spaced))
            m->needs_python = m->python_tokens = true;
        bool changes_spaces = flags & (BPE_LSTRIP | BPE_RSTRIP) || m->prefix != BPE_PREFIX_SPEC;
        if (changes_spaces && flags & BPE_IF_ALLOWED)
            m->lossy_specials = true;
        else if (changes_spaces)
            m->lossless = false;
    }
    for (uint8_t two[2] = {0}; two[0] < 128; two[0]++) {
        bool plain = m->shielded.first[two[0]] == m->shielded.first[two[0] + 1];
        for (two[1] = 0; plain && m->rules.cells && two[1] < 128; two[1]++) {
            bpe_rule rule = bpe_charsmap_match(&m->rules, two, 2);
            plain = !rule.size && rule.walked < 2;
        }
        m->plain[two[0]] = plain;
    }
}

static bool load_model(bpe_model *m, const bpe_file *file, uint32_t flags, bpe_error *error) {
    m->seed = bpe_seed(m);
    m->simd = bpe_has_simd() && !(flags & BPE_OPEN_PORTABLE);
    if (!load_settings(m, file, error) || !bpe_load_vocab(m, file, error) ||
        !load_matchers(m, file, error) ||
        !find_marker(m, file->bos_id, file->bos_piece, &m->bos_id, error) ||
        !find_marker(m, file->eos_id, file->eos_piece, &m->eos_id, error))
        return false;
    derive_traits(m);
    if (m->needs_python && !(flags & BPE_OPEN_FOR_PYTHON))
        return bpe_fail(error, BPE_ERROR_NEEDS_PYTHON, NULL, -1);
    return bpe_load_pairs(m, file, error) && bpe_load_cuts(m, error) && bpe_load_records(m, error);
}

bpe_model *bpe_model_open(const void *data, size_t size, uint32_t flags, bpe_error *error) {
    bpe_error unwanted;
    bpe_file file;
    if (!error) error = &unwanted;
    *error = (bpe_error){BPE_OK, bpe_strerror(BPE_OK), -1};
    if (!bpe_parse(&file, (bpe_slice){data, size}, error)) return NULL;
    bpe_model *m = calloc(1, sizeof *m);
    if (m ? load_model(m, &file, flags, error) : bpe_fail_memory(error)) return m;
    bpe_model_free(m);
    return NULL;
}

bpe_model *bpe_model_load(const void *data, size_t size, bpe_error *error) {
    return bpe_model_open(data, size, 0, error);
}

void bpe_model_free(bpe_model *m) {
    if (!m) return;
    void *owned[] = {m->text,
                     m->starts,
                     m->kinds,
                     m->index,
                     m->char_ids,
                     m->parts,
                     m->scores,
                     m->pairs.slots,
                     m->pairs.filter,
                     m->pairs.priorities,
                     m->pairs.results,
                     m->pairs.of_bytes,
                     m->crossings,
                     m->added.entries.data,
                     m->shielded.entries.data,
                     m->user.entries.data,
                     m->spelled,
                     m->rules.cells,
                     m->denormalizer.cells,
                     m->records,
                     m->unk_surface.data,
                     m->skippable,
                     m};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) free(owned[i]);
}

int bpe_is_byte_level(const bpe_model *m) { return m->byte_mode; }
int32_t bpe_bos_id(const bpe_model *m) { return m->bos_id; }
int32_t bpe_eos_id(const bpe_model *m) { return m->eos_id; }

uint32_t bpe_model_traits(const bpe_model *m) {
    return (m->needs_python ? BPE_TRAIT_NEEDS_PYTHON : 0u) |
           (m->merge_list ? BPE_TRAIT_MERGE_LIST : 0u) |
           (m->denormalizer.cells ? BPE_TRAIT_DENORMALIZES : 0u) |
           (m->escape ? BPE_TRAIT_ESCAPES : 0u) | (m->simd ? BPE_TRAIT_SIMD : 0u) |
           (m->bare_ranks ? BPE_TRAIT_BARE_RANKS : 0u);
}
