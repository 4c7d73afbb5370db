/* Opens a model: checks its settings, then has each table built in turn. */
#include "base/simd.h"
#include "bpe/cuts.h"
#include "bpe/pairs.h"
#include "model/file.h"
#include "model/records.h"
#include "text/added.h"
#include "text/boundary.h"
#include "scan/scanner.h"
#include "unigram/unigram.h"
#include "wordpiece/wordpiece.h"

static const char invalid_setting[] = "the model is damaged: a setting is invalid";

/* The values of SentencePiece's `model_type`. */
enum { UNIGRAM_TYPE = 1, BPE_TYPE, WORD_TYPE, CHAR_TYPE };

static bool refuse(bpe_error *error, const char *message) {
    return bpe_fail(error, BPE_ERROR_UNSUPPORTED, message, -1);
}

/* A file that has no `algorithm` field of ours names its algorithm as SentencePiece does. */
static bool choose_algorithm(bpe_model *m, const bpe_file *file, bpe_error *error) {
    uint64_t algorithm = file->algorithm;
    if (!algorithm && !file->byte_mode) {
        if (file->model_type == WORD_TYPE)
            return refuse(error,
                          "bpecore does not run word models: use sentencepiece for this one");
        if (file->model_type == CHAR_TYPE)
            return refuse(error,
                          "bpecore does not run char models: use sentencepiece for this one");
        if (file->model_type != UNIGRAM_TYPE && file->model_type != BPE_TYPE)
            return refuse(error, "the model's type is unknown");
        if (file->model_type == UNIGRAM_TYPE) algorithm = BPE_ALGORITHM_UNIGRAM;
    }
    bool needs_bpe = file->byte_mode || file->merge_list || file->whole_words;
    if (algorithm > BPE_ALGORITHM_WORDPIECE || (algorithm != BPE_ALGORITHM_BPE && needs_bpe))
        return bpe_fail(error, BPE_ERROR_MODEL, invalid_setting, -1);
    m->algorithm = (uint8_t)algorithm;
    m->unigram.carries_sum = bpe_is_unigram(m) && !file->double_scores.size;
    if (algorithm == BPE_ALGORITHM_UNIGRAM && !BPE_HAS_UNIGRAM)
        return refuse(error, "this is a Unigram model: build bpecore without BPE_NO_UNIGRAM");
    bool needs_wordpiece = algorithm == BPE_ALGORITHM_WORDPIECE || m->joining >= BPE_JOIN_WORDPIECE;
    if (needs_wordpiece && !BPE_HAS_WORDPIECE)
        return refuse(error, "this model needs WordPiece: build bpecore without BPE_NO_WORDPIECE");
    return true;
}

static bool load_piece_settings(bpe_model *m, const bpe_file *file, bpe_error *error) {
    const bpe_normalizer_spec *back = &file->denormalizer;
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

static bool choose_splitter(bpe_model *m, const bpe_file *file, bpe_error *error) {
    bool has_none = file->scanner.size == 4 && !memcmp(file->scanner.data, "none", 4);
    m->splitter = BPE_SPLIT_NONE;
    if (file->split_count || (m->byte_mode && has_none)) return true;
    if (m->byte_mode && bpe_find_scanner(file->scanner, &m->scanner)) {
        m->splitter = BPE_SPLIT_SCANNER;
        return true;
    }
    if (file->has_patterns) return bpe_fail(error, BPE_ERROR_NEEDS_PYTHON, NULL, -1);
    bool needs_whole_words = m->whole_words || m->marks_words;
    if (bpe_is_bpe(m) ? !needs_whole_words : bpe_carries_sum(m)) m->splitter = BPE_SPLIT_GROUPS;
    return !m->byte_mode || bpe_fail(error, BPE_ERROR_MODEL, invalid_setting, -1);
}

static bool load_word_marks(bpe_model *m, const bpe_file *file, bpe_error *error) {
    bpe_slice prefix = file->subword_prefix, suffix = file->word_suffix;
    if (prefix.size > BPE_MAX_RULE_SIZE || suffix.size > BPE_MAX_RULE_SIZE ||
        (prefix.size && m->whole_words))
        return bpe_fail(error, BPE_ERROR_MODEL, invalid_setting, -1);
    m->marks_words = prefix.size || suffix.size || bpe_is_wordpiece(m);
    if ((prefix.size && !bpe_append(&m->subword_prefix, prefix.data, prefix.size)) ||
        (suffix.size && !bpe_append(&m->word_suffix, suffix.data, suffix.size)))
        return bpe_fail_memory(error);
    return true;
}

static bool load_settings(bpe_model *m, const bpe_file *file, bpe_error *error) {
    m->byte_mode = file->byte_mode;
    m->merge_list = file->merge_list;
    m->whole_words = file->whole_words;
    if (file->prefix > BPE_PREFIX_IF_MISSING || file->strip > BPE_STRIP_FIRST_TOKEN ||
        file->joining > BPE_JOIN_WORDPIECE_CLEANUP ||
        (m->byte_mode && (!file->version || file->piece_count)))
        return bpe_fail(error, BPE_ERROR_MODEL, invalid_setting, -1);
    m->prefix = (unsigned)file->prefix;
    m->strip = (unsigned)file->strip;
    m->joining = (unsigned)file->joining;
    /* Version 1 names a normal form, but has no table for it. */
    if (file->normal_form.size) return bpe_fail(error, BPE_ERROR_NEEDS_PYTHON, NULL, -1);
    if (!choose_algorithm(m, file, error) || !load_word_marks(m, file, error) ||
        !choose_splitter(m, file, error))
        return false;
    return m->byte_mode || load_piece_settings(m, file, error);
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
    if (m->steps && m->steps->changes_text) return false;
    if (m->missing_bytes || m->rules.cells || m->denormalizer.cells || m->trim) return false;
    if (m->marks_words || m->joining > BPE_JOIN_VERBATIM) return false;
    if (m->byte_mode && m->unk_id >= 0) return false;
    if (bpe_has_double_scores(m)) return false; /* the text <0x41> is the token of that byte */
    if (!m->byte_mode && !(m->byte_fallback && m->escape && m->char_ids[' '])) return false;
    if (m->prefix == BPE_PREFIX_EVERY) return m->strip == BPE_STRIP_ONE_SPACE;
    if (m->prefix != BPE_PREFIX_SPEC) return false;
    bool any_always = m->added.any_always || m->normalized.any_always;
    if (m->dummy) return !m->suffix && m->strip == BPE_STRIP_SPEC && !any_always;
    return m->strip <= BPE_STRIP_NONE;
}

/* A token loses spaces if it takes them, and gains one if the text after it gets a prefix. */
static void note_lossy_tokens(bpe_model *m, const bpe_matcher *matcher) {
    const bpe_entry *tokens = BPE_ITEMS(bpe_entry, matcher->entries);
    for (size_t i = 0; i < BPE_COUNT(bpe_entry, matcher->entries); i++) {
        uint32_t flags = tokens[i].flags;
        bool changes_spaces = flags & (BPE_LSTRIP | BPE_RSTRIP) || m->prefix != BPE_PREFIX_SPEC;
        /* Once spaces are escaped, they cannot be told from the text's own U+2581s. */
        changes_spaces |= matcher == &m->normalized && bpe_escapes_early(m);
        if (changes_spaces && flags & BPE_IF_ALLOWED)
            m->lossy_specials = true;
        else if (changes_spaces)
            m->lossless = false;
    }
}

static void find_plain_ascii(bpe_model *m) {
    for (uint8_t two[2] = {0}; two[0] < 128; two[0]++) {
        bool plain = m->shielded.first[two[0]] == m->shielded.first[two[0] + 1];
        for (two[1] = 0; plain && m->rules.cells && two[1] < 128; two[1]++) {
            bpe_rule rule = bpe_charsmap_match(&m->rules, two, 2);
            plain = !rule.size && rule.walked < 2;
        }
        m->plain[two[0]] = plain;
    }
}

/* Builds the tables by which words become tokens. */
static bool load_algorithm(bpe_model *m, const bpe_file *file, bpe_error *error) {
    if (bpe_is_unigram(m)) return bpe_load_unigram(m, file, error);
    if (bpe_is_wordpiece(m)) return bpe_load_wordpiece(m, file, error);
    if (!bpe_allocate_crossings(m)) return bpe_fail_memory(error);
    bpe_note_user_pieces(m);
    return bpe_load_pairs(m, file, error);
}

static bool load_model(bpe_model *m, const bpe_file *file, uint32_t flags,
                       const bpe_regex_engine *engine, bpe_error *error) {
    m->seed = bpe_seed(m);
    m->simd = bpe_has_simd() && !(flags & BPE_OPEN_PORTABLE);
    m->may_share_page = flags & BPE_OPEN_HUGE_PAGE;
    if (!load_settings(m, file, error) || !bpe_load_steps(m, file, engine, error) ||
        !bpe_load_vocab(m, file, error) || !bpe_load_added(m, file->added, error) ||
        !bpe_load_boundaries(m, error) ||
        !find_marker(m, file->bos_id, file->bos_piece, &m->bos_id, error) ||
        !find_marker(m, file->eos_id, file->eos_piece, &m->eos_id, error))
        return false;
    m->lossless = can_be_lossless(m);
    note_lossy_tokens(m, &m->added);
    note_lossy_tokens(m, &m->normalized);
    find_plain_ascii(m);
    return load_algorithm(m, file, error) && bpe_load_records(m, error);
}

bpe_model *bpe_model_open(const void *data, size_t size, uint32_t flags,
                          const bpe_regex_engine *engine, bpe_error *error) {
    bpe_error unwanted;
    bpe_file file;
    if (!error) error = &unwanted;
    *error = (bpe_error){BPE_OK, bpe_strerror(BPE_OK), -1};
    if (!bpe_parse(&file, (bpe_slice){data, size}, error)) {
        const char *advice = bpe_foreign_format((bpe_slice){data, size});
        if (advice) bpe_fail(error, BPE_ERROR_MODEL, advice, -1);
        return NULL;
    }
    bpe_model *m = calloc(1, sizeof *m);
    if (m ? load_model(m, &file, flags, engine, error) : bpe_fail_memory(error)) return m;
    bpe_model_free(m);
    return NULL;
}

bpe_model *bpe_model_load(const void *data, size_t size, bpe_error *error) {
    return bpe_model_open(data, size, 0, NULL, error);
}

void bpe_model_free(bpe_model *m) {
    if (!m) return;
    bpe_steps_free(m->steps);
    bpe_release_tables(m);
    free(m->text);
    free(m->char_ids);
    free(m->pairs.results);
    free(m->added.entries.data);
    free(m->shielded.entries.data);
    free(m->user.entries.data);
    free(m->normalized.entries.data);
    free(m->spellings.data);
    free(m->word_suffix.data);
    free(m->subword_prefix.data);
    free(m->rules.cells);
    free(m->denormalizer.cells);
    free(m->unk_surface.data);
    free(m);
}

int bpe_version(void) { return BPE_VERSION_NUMBER; }

int bpe_is_byte_level(const bpe_model *m) { return m->byte_mode; }
int bpe_algorithm(const bpe_model *m) { return m->algorithm; }
int32_t bpe_bos_id(const bpe_model *m) { return m->bos_id; }
int32_t bpe_eos_id(const bpe_model *m) { return m->eos_id; }

uint32_t bpe_model_traits(const bpe_model *m) {
    return (m->steps && m->steps->uses_engine ? BPE_TRAIT_USES_ENGINE : 0u) |
           (m->merge_list ? BPE_TRAIT_MERGE_LIST : 0u) |
           (m->denormalizer.cells ? BPE_TRAIT_DENORMALIZES : 0u) |
           (m->escape ? BPE_TRAIT_ESCAPES : 0u) | (m->simd ? BPE_TRAIT_SIMD : 0u) |
           (m->bare_ranks ? BPE_TRAIT_BARE_RANKS : 0u);
}
