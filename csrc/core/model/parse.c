/* Reads the protobuf framing of a .model file, allocating nothing. docs/internals/model-format.md
 * lists the fields. As in protobuf, a field of an unknown number or wire type is skipped. */
#include "file.h"

#include <stddef.h>

enum { FORMAT_VERSION = 3 };
enum { VARINT = 0, FIXED64 = 1, SIZED = 2, FIXED32 = 5 };
#define TAG(number, wire) ((number) << 3 | (wire))
enum { PIECE_TAG = TAG(1, SIZED), OWN_PIECE_TAG = TAG(234, SIZED) };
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

void bpe_next_piece(bpe_slice *rest, bpe_piece *piece) {
    wire_field f = {0};
    while (take_field(rest, &f) && f.tag != PIECE_TAG && f.tag != OWN_PIECE_TAG) continue;
    parse_piece(f.bytes, piece);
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

/* ---- Fields that are copied to a member of a struct ---- */

typedef enum { NUMBER_MEMBER, FLAG_MEMBER, SLICE_MEMBER } member_type;

/* A list of these ends with the number 0. */
typedef struct {
    uint8_t number, type;
    uint16_t offset;
} known_field;

#define TYPE_OF(value)                                                                             \
    _Generic(value, uint64_t: NUMBER_MEMBER, bool: FLAG_MEMBER, bpe_slice: SLICE_MEMBER)
#define FIELD(number, owner, member)                                                               \
    {number, TYPE_OF(((owner *)0)->member), offsetof(owner, member)}

/* clang-format off */
static const known_field step_fields[] = {
    FIELD(1, bpe_step_fields, kind),
    FIELD(3, bpe_step_fields, pattern),
    FIELD(4, bpe_step_fields, content),
    FIELD(5, bpe_step_fields, behavior),
    FIELD(6, bpe_step_fields, invert),
    FIELD(7, bpe_step_fields, view),
    FIELD(8, bpe_step_fields, table),
    FIELD(9, bpe_step_fields, automaton),
    FIELD(10, bpe_step_fields, group_size),
    FIELD(11, bpe_step_fields, marks_groups),
    {0}};

static const known_field trainer_fields[] = {
    FIELD(3, bpe_file, model_type),
    FIELD(24, bpe_file, suffix),
    FIELD(35, bpe_file, byte_fallback),
    FIELD(44, bpe_file, unk_surface),
    FIELD(46, bpe_file, bos_piece),
    FIELD(47, bpe_file, eos_piece),
    FIELD(48, bpe_file, pad_piece),
    {0}};

static const known_field normalizer_fields[] = {
    FIELD(2, bpe_normalizer_spec, charsmap),
    FIELD(3, bpe_normalizer_spec, dummy),
    FIELD(4, bpe_normalizer_spec, trim),
    FIELD(5, bpe_normalizer_spec, escape),
    {0}};

static const known_field model_fields[] = {
    FIELD(200, bpe_file, version),
    FIELD(201, bpe_file, byte_mode),
    FIELD(202, bpe_file, token_sizes),
    FIELD(203, bpe_file, token_bytes),
    FIELD(204, bpe_file, token_kinds),
    FIELD(205, bpe_file, merge_list),
    FIELD(206, bpe_file, merges),
    FIELD(207, bpe_file, whole_words),
    FIELD(209, bpe_file, scanner),
    FIELD(210, bpe_file, normal_form),
    FIELD(211, bpe_file, prefix),
    FIELD(212, bpe_file, strip),
    FIELD(213, bpe_file, added),
    FIELD(214, bpe_file, bos_id),
    FIELD(215, bpe_file, eos_id),
    FIELD(216, bpe_file, last_merges),
    FIELD(222, bpe_file, word_suffix),
    FIELD(223, bpe_file, separate_unknowns),
    FIELD(224, bpe_file, joining),
    FIELD(225, bpe_file, word_char),
    FIELD(226, bpe_file, compact_sizes),
    FIELD(227, bpe_file, algorithm),
    FIELD(228, bpe_file, double_scores),
    FIELD(230, bpe_file, config),
    FIELD(231, bpe_file, export_settings),
    FIELD(232, bpe_file, subword_prefix),
    FIELD(233, bpe_file, longest_word),
    {0}};
/* clang-format on */

static void store_field(const wire_field *f, const known_field *known, void *owner) {
    for (; known->number; known++) {
        unsigned wire = known->type == SLICE_MEMBER ? SIZED : VARINT;
        if (f->tag != TAG((unsigned)known->number, wire)) continue;
        void *member = (uint8_t *)owner + known->offset;
        if (known->type == SLICE_MEMBER) *(bpe_slice *)member = f->bytes;
        if (known->type == NUMBER_MEMBER) *(uint64_t *)member = f->number;
        if (known->type == FLAG_MEMBER) *(bool *)member = f->number;
    }
}

static bool parse_message(bpe_slice rest, const known_field *known, void *owner) {
    for (wire_field f; rest.size;) {
        if (!take_field(&rest, &f)) return false;
        store_field(&f, known, owner);
    }
    return true;
}

bpe_step_fields bpe_next_step(bpe_slice *rest) {
    wire_field f = {0};
    while (take_field(rest, &f) && f.tag != NORMALIZER_TAG && f.tag != SPLIT_TAG) continue;
    bpe_step_fields step = {.is_normalizer = f.tag == NORMALIZER_TAG};
    parse_message(f.bytes, step_fields, &step);
    return step;
}

/* ---- The checksum, which follows the version in a file that has one ---- */

/* Each step can be undone, so a change in any one number of eight bytes changes the result. */
uint64_t bpe_checksum(uint64_t start, const char *data, size_t size) {
    uint64_t sum = start;
    size_t at = 0;
    for (; size - at >= sizeof sum; at += sizeof sum)
        sum = (sum << 1 | sum >> 63) + bpe_load64((const uint8_t *)data + at);
    for (; at < size; at++) sum = (sum << 1 | sum >> 63) + (uint8_t)data[at];
    return sum;
}

static bool passes_checksum(bpe_slice file) {
    enum { VERSION_END = 3, HEADER_END = 6, FIELD_END = 14, THREE_BYTES = 0xffffff };
    const uint32_t header = 0x080eaa; /* field 229, of 8 bytes */
    if (file.size < FIELD_END) return true;
    uint32_t wrong_bits = (bpe_load32(file.data + VERSION_END) & THREE_BYTES) ^ header;
    /* A header with one wrong bit is damage. With more, it is another field. */
    if (wrong_bits) return wrong_bits & (wrong_bits - 1);
    return bpe_load64(file.data + HEADER_END) == bpe_checksum(bpe_load32(file.data) & THREE_BYTES,
                                                              (const char *)file.data + FIELD_END,
                                                              file.size - FIELD_END);
}

/* ---- The whole file ---- */

static bool parse_field(const wire_field *f, bpe_file *file) {
    bpe_piece piece;
    bpe_step_fields step;
    switch (f->tag) {
    case PIECE_TAG:
    case OWN_PIECE_TAG:
        if (file->piece_count && f->tag != file->piece_tag) return false; /* never both kinds */
        if (!parse_piece(f->bytes, &piece)) return false;
        file->piece_tag = f->tag;
        file->piece_count++;
        file->piece_bytes += piece.text.size;
        break;
    case TAG(2, SIZED): return parse_message(f->bytes, trainer_fields, file);
    case TAG(3, SIZED):
        file->has_normalizer = true;
        return parse_message(f->bytes, normalizer_fields, &file->normalizer);
    case TAG(5, SIZED): return parse_message(f->bytes, normalizer_fields, &file->denormalizer);
    case TAG(208, SIZED): file->has_patterns = true; break;
    case NORMALIZER_TAG:
        file->normalizer_count++;
        return parse_message(f->bytes, step_fields, &step);
    case SPLIT_TAG: file->split_count++; return parse_message(f->bytes, step_fields, &step);
    default: store_field(f, model_fields, file);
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
                       .pad_piece = BPE_LITERAL("<pad>"),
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
                            "the model's format version is newer than 3, the last that this "
                            "bpecore reads: upgrade bpecore",
                            -1);
    }
    if (!file->has_normalizer)
        return bpe_fail(error, BPE_ERROR_MODEL, "the model is truncated: it has no normalizer spec",
                        -1);
    return passes_checksum(file->whole) ||
           bpe_fail(error, BPE_ERROR_MODEL,
                    "the model is damaged: its checksum is wrong, so copy or download it again",
                    -1);
}
