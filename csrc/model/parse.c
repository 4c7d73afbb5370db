/* Reads the protobuf framing of a .model file, allocating nothing. docs/model-format.md lists the
 * fields. As in protobuf, a field of an unknown number or wire type is skipped. */
#include "file.h"

enum { FORMAT_VERSION = 2 };
enum { VARINT = 0, FIXED64 = 1, SIZED = 2, FIXED32 = 5 };
#define TAG(number, wire) ((number) << 3 | (wire))
enum { NORMALIZER_TAG = TAG(220, SIZED), SPLIT_TAG = TAG(221, SIZED) };

typedef struct {
    uint64_t tag, number;
    bpe_slice bytes;
} wire_field;

bool bpe_fail(bpe_error *error, int code, const char *message, int64_t id) {
    *error = (bpe_error){code, message ? message : bpe_strerror(code), id};
    return false;
}

bool bpe_fail_memory(bpe_error *error) { return bpe_fail(error, BPE_ERROR_MEMORY, NULL, -1); }

static inline bool take_varint(bpe_slice *rest, uint64_t *value) {
    *value = 0;
    for (unsigned shift = 0; shift < 70 && rest->size; shift += 7) {
        uint8_t byte = *rest->data++;
        rest->size--;
        *value |= (uint64_t)(byte & 127) << shift;
        if (byte < 128) return true;
    }
    return false;
}

static inline bool take_field(bpe_slice *rest, wire_field *field) {
    if (!take_varint(rest, &field->tag) || field->tag < 8 || field->tag >> 32) return false;
    uint64_t wire = field->tag & 7, size = wire == FIXED32 ? 4 : 8;
    field->number = 0;
    field->bytes = (bpe_slice){rest->data, 0};
    if (wire == VARINT) return take_varint(rest, &field->number);
    if (wire == SIZED ? !take_varint(rest, &size) : wire != FIXED32 && wire != FIXED64)
        return false;
    if (size > rest->size) return false;
    field->bytes = (bpe_slice){rest->data, (size_t)size};
    rest->data += size;
    rest->size -= (size_t)size;
    return true;
}

static inline bool parse_piece(bpe_slice rest, bpe_piece *piece) {
    *piece = (bpe_piece){.text = {rest.data, 0}, .kind = BPE_NORMAL};
    /* Nearly every piece is a short text and then a score. */
    const uint8_t *p = rest.data;
    if (rest.size > 7 && rest.size < 128 && p[0] == TAG(1, SIZED) && p[1] == rest.size - 7 &&
        p[rest.size - 5] == TAG(2, FIXED32)) {
        piece->text = (bpe_slice){p + 2, p[1]};
        piece->score_bits = bpe_load32(p + rest.size - 4);
        return true;
    }
    for (wire_field f; rest.size;) {
        if (!take_field(&rest, &f)) return false;
        if (f.tag == TAG(1, SIZED)) piece->text = f.bytes;
        if (f.tag == TAG(2, FIXED32)) piece->score_bits = bpe_load32(f.bytes.data);
        if (f.tag == TAG(3, VARINT)) piece->kind = f.number;
    }
    return true;
}

bpe_piece bpe_next_piece(bpe_slice *rest) {
    wire_field f = {0};
    while (take_field(rest, &f) && f.tag != TAG(1, SIZED)) continue;
    bpe_piece piece;
    parse_piece(f.bytes, &piece);
    return piece;
}

uint64_t bpe_next_size(bpe_slice *rest, bool is_compact) {
    uint64_t size;
    if (is_compact) return take_varint(rest, &size) ? size : UINT64_MAX;
    if (rest->size < sizeof(uint32_t)) return UINT64_MAX;
    size = bpe_load32(rest->data);
    rest->data += sizeof(uint32_t);
    rest->size -= sizeof(uint32_t);
    return size;
}

static bool parse_step(bpe_slice rest, bpe_step_fields *step) {
    for (wire_field f; rest.size;) {
        if (!take_field(&rest, &f)) return false;
        switch (f.tag) {
        case TAG(1, VARINT): step->kind = f.number; break;
        case TAG(3, SIZED): step->pattern = f.bytes; break;
        case TAG(4, SIZED): step->content = f.bytes; break;
        case TAG(5, VARINT): step->behavior = f.number; break;
        case TAG(6, VARINT): step->invert = f.number; break;
        case TAG(7, VARINT): step->view = f.number; break;
        case TAG(8, SIZED): step->table = f.bytes; break;
        case TAG(9, SIZED): step->automaton = f.bytes; break;
        }
    }
    return true;
}

bpe_step_fields bpe_next_step(bpe_slice *rest) {
    wire_field f = {0};
    while (take_field(rest, &f) && f.tag != NORMALIZER_TAG && f.tag != SPLIT_TAG) continue;
    bpe_step_fields step = {.is_normalizer = f.tag == NORMALIZER_TAG};
    parse_step(f.bytes, &step);
    return step;
}

static bool parse_trainer(bpe_slice rest, bpe_file *file) {
    for (wire_field f; rest.size;) {
        if (!take_field(&rest, &f)) return false;
        switch (f.tag) {
        case TAG(3, VARINT): file->model_type = f.number; break;
        case TAG(24, VARINT): file->suffix = f.number; break;
        case TAG(35, VARINT): file->byte_fallback = f.number; break;
        case TAG(44, SIZED): file->unk_surface = f.bytes; break;
        case TAG(46, SIZED): file->bos_piece = f.bytes; break;
        case TAG(47, SIZED): file->eos_piece = f.bytes; break;
        }
    }
    return true;
}

static bool parse_normalizer(bpe_slice rest, bpe_normalizer_spec *spec) {
    spec->present = true;
    for (wire_field f; rest.size;) {
        if (!take_field(&rest, &f)) return false;
        switch (f.tag) {
        case TAG(2, SIZED): spec->charsmap = f.bytes; break;
        case TAG(3, VARINT): spec->dummy = f.number; break;
        case TAG(4, VARINT): spec->trim = f.number; break;
        case TAG(5, VARINT): spec->escape = f.number; break;
        }
    }
    return true;
}

static bool parse_field(const wire_field *f, bpe_file *file) {
    bpe_piece piece;
    bpe_step_fields step;
    switch (f->tag) {
    case TAG(1, SIZED):
        if (!parse_piece(f->bytes, &piece)) return false;
        file->piece_count++;
        file->piece_bytes += piece.text.size;
        break;
    case TAG(2, SIZED): return parse_trainer(f->bytes, file);
    case TAG(3, SIZED): return parse_normalizer(f->bytes, &file->normalizer);
    case TAG(5, SIZED): return parse_normalizer(f->bytes, &file->denormalizer);
    case TAG(200, VARINT): file->version = f->number; break;
    case TAG(201, VARINT): file->byte_mode = f->number; break;
    case TAG(202, SIZED): file->token_sizes = f->bytes; break;
    case TAG(203, SIZED): file->token_bytes = f->bytes; break;
    case TAG(204, SIZED): file->token_kinds = f->bytes; break;
    case TAG(205, VARINT): file->merge_list = f->number; break;
    case TAG(206, SIZED): file->merges = f->bytes; break;
    case TAG(207, VARINT): file->whole_words = f->number; break;
    case TAG(208, SIZED): file->has_patterns = true; break;
    case TAG(209, SIZED): file->scanner = f->bytes; break;
    case TAG(210, SIZED): file->normal_form = f->bytes; break;
    case TAG(211, VARINT): file->prefix = f->number; break;
    case TAG(212, VARINT): file->strip = f->number; break;
    case TAG(213, SIZED): file->added = f->bytes; break;
    case TAG(214, VARINT): file->bos_id = f->number; break;
    case TAG(215, VARINT): file->eos_id = f->number; break;
    case TAG(216, SIZED): file->last_merges = f->bytes; break;
    case NORMALIZER_TAG: file->normalizer_count++; return parse_step(f->bytes, &step);
    case SPLIT_TAG: file->split_count++; return parse_step(f->bytes, &step);
    case TAG(222, SIZED): file->word_suffix = f->bytes; break;
    case TAG(223, VARINT): file->separate_unknowns = f->number; break;
    case TAG(224, VARINT): file->joining = f->number; break;
    case TAG(225, SIZED): file->word_char = f->bytes; break;
    case TAG(226, SIZED): file->compact_sizes = f->bytes; break;
    }
    return true;
}

bool bpe_parse(bpe_file *file, bpe_slice data, bpe_error *error) {
    const bpe_normalizer_spec defaults = {.dummy = true, .trim = true, .escape = true};
    *file = (bpe_file){.whole = data,
                       .model_type = 1,
                       .bos_id = UINT64_MAX,
                       .eos_id = UINT64_MAX,
                       .unk_surface = BPE_LITERAL(" \xe2\x81\x87 "),
                       .bos_piece = BPE_LITERAL("<s>"),
                       .eos_piece = BPE_LITERAL("</s>"),
                       .normalizer = defaults,
                       .denormalizer = defaults};
    if (!data.size) return bpe_fail(error, BPE_ERROR_MODEL, "the model is empty", -1);
    if (data.size > BPE_MAX_MODEL_SIZE)
        return bpe_fail(error, BPE_ERROR_LIMIT, "the model is past the limit of 256 MiB", -1);
    for (wire_field f; data.size;) {
        if (!take_field(&data, &f) || !parse_field(&f, file))
            return bpe_fail(error, BPE_ERROR_MODEL,
                            "the model is truncated or damaged, or is not a .model file", -1);
        if (file->version > FORMAT_VERSION)
            return bpe_fail(error, BPE_ERROR_VERSION,
                            "the model's format version is newer than 2, the last that this "
                            "bpecore reads: upgrade bpecore",
                            -1);
    }
    if (!file->normalizer.present)
        return bpe_fail(error, BPE_ERROR_MODEL, "the model is truncated: it has no normalizer spec",
                        -1);
    return true;
}
