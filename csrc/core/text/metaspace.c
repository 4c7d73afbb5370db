/* A word ends at whitespace, which is dropped, and before each U+2581. It starts with a U+2581. */
#include "metaspace.h"

static bool has_text(bpe_slice text, const char *expected) {
    return bpe_take_prefix(&text, expected) && !text.size;
}

bool bpe_splits_are_metaspace(const bpe_file *file) {
    static const struct {
        uint8_t kind, behavior;
        char pattern[12], content[4];
    } wanted[] = {{BPE_STEP_SPLIT, BPE_REMOVED, "\\s+", ""},
                  {BPE_STEP_REPLACE, 0, " ", BPE_BLOCK},
                  {BPE_STEP_REPLACE, 0, "\\A(?!" BPE_BLOCK ")", BPE_BLOCK},
                  {BPE_STEP_SPLIT, BPE_WITH_NEXT, BPE_BLOCK, ""}};
    if (file->split_count != sizeof wanted / sizeof *wanted) return false;
    bpe_slice rest = file->whole;
    for (size_t i = 0; i < file->split_count;) {
        bpe_step_fields step = bpe_next_step(&rest);
        if (step.is_normalizer) continue;
        if (step.kind != wanted[i].kind || step.behavior != wanted[i].behavior || step.invert ||
            step.view != BPE_VIEW_TEXT || !has_text(step.pattern, wanted[i].pattern) ||
            !has_text(step.content, wanted[i].content))
            return false;
        i++;
    }
    return true;
}

/* The top bit of each of eight bytes that is below `limit`, at least up to the first such byte. */
BPE_INLINE uint64_t bytes_below(uint64_t eight, uint8_t limit) {
    const uint64_t each_byte = UINT64_MAX / 0xff;
    return (eight - each_byte * limit) & ~eight & each_byte * 0x80;
}

/* How many of eight bytes come before one that may start whitespace or a U+2581. Those are the
 * ASCII controls, the space, 0xC2, and 0xE1 to 0xE3. */
BPE_INLINE size_t count_word_bytes(uint64_t eight) {
    const uint64_t each_byte = UINT64_MAX / 0xff;
    uint64_t stops = bytes_below(eight, ' ' + 1) | bytes_below(eight ^ each_byte * 0xc2, 1) |
                     bytes_below(eight ^ each_byte * 0xe2, 2) |
                     bytes_below(eight ^ each_byte * 0xe1, 1);
    return stops ? bpe_lowest_bit(stops) / 8 : sizeof eight;
}

/* Copies the rest of a word, and returns the offset past it and any whitespace that ended it. */
BPE_INLINE size_t copy_word(bpe_slice text, size_t at, uint8_t **out) {
    while (at < text.size) {
        if (text.size - at > sizeof(uint64_t)) {
            size_t count = count_word_bytes(bpe_load64(text.data + at));
            memcpy(*out, text.data + at, sizeof(uint64_t));
            *out += count;
            at += count;
            if (count == sizeof(uint64_t)) continue;
        }
        if (text.data[at] == ' ') return at + 1;
        uint32_t c;
        size_t size = bpe_read_char(text.data + at, text.size - at, &c);
        if (c == BPE_BLOCK_CHAR) return at;
        if (bpe_char_class(c) == BPE_SPACE) return at + size;
        while (size--) *(*out)++ = text.data[at++];
    }
    return at;
}

bpe_text bpe_run_metaspace(bpe_step_memory *memory, bpe_text text) {
    bpe_rewriter *r = &memory->rewriter;
    bpe_buffer *result = &r->bytes[r->turn];
    bpe_slice input = text.bytes;
    bpe_rewrite_begin(r, text);
    bpe_rewrite(r, 0, input.size, (bpe_slice){0});
    memory->ends.size = 0;
    /* At worst a letter and a space become a U+2581 and the letter. */
    size_t most_words = input.size / 2 + 1;
    if (!bpe_reserve(result, most_words + sizeof(uint64_t), BPE_BLOCK_CHAR_SIZE + 1) ||
        !bpe_reserve(&memory->ends, most_words, sizeof(size_t))) {
        r->error = BPE_ERROR_MEMORY;
        return bpe_rewrite_end(r);
    }
    size_t *ends = BPE_ITEMS(size_t, memory->ends), count = 0;
    for (size_t at = 0; at < input.size;) {
        bool has_block = bpe_is_block(input.data + at, input.size - at);
        uint8_t *start = result->data + result->size, *out = start + BPE_BLOCK_CHAR_SIZE;
        memcpy(start, BPE_BLOCK, BPE_BLOCK_CHAR_SIZE);
        at = copy_word(input, has_block ? at + BPE_BLOCK_CHAR_SIZE : at, &out);
        if (!has_block && out == start + BPE_BLOCK_CHAR_SIZE) continue; /* only whitespace */
        result->size = ends[count++] = (size_t)(out - result->data);
    }
    memory->ends.size = count * sizeof *ends;
    return bpe_rewrite_end(r);
}
