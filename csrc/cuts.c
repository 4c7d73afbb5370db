/* Cuts long words where no token can cross, so that their fragments come from the cache.
 *
 * If no token holds two characters side by side, no merge joins them and a cut between them is
 * exact. The pairs that tokens do hold are kept as a hashed set of bits: a collision only loses a
 * cut. A byte-level token may begin or end inside a character; it then counts as holding the one
 * byte of it that touches the place. */
#include "encoder.h"

/* A character's key is its bytes, the first lowest. A part's key is one byte above 0x7F. */
typedef struct {
    uint32_t key;
    uint8_t first, last;
} char_key;

BPE_INLINE size_t crossing_bit(const bpe_model *m, uint32_t before, uint32_t after) {
    return (size_t)bpe_mix((uint64_t)before << 32 | after, BPE_ODD_2) >> 8 & m->crossing_mask;
}

BPE_INLINE uint64_t holds(const bpe_model *m, uint32_t before, uint32_t after) {
    size_t bit = crossing_bit(m, before, after);
    return m->crossings[bit / 64] >> bit % 64;
}

BPE_INLINE bool is_crossed(const bpe_model *m, char_key x, char_key y) {
    uint64_t found = holds(m, x.key, y.key);
    if (m->partial_crossings)
        found |= holds(m, x.last, y.key) | holds(m, x.key, y.first) | holds(m, x.last, y.first);
    return found & 1;
}

/* Reads a character by its shape alone. Returns 0 if its continuation bytes are not all there. */
BPE_INLINE size_t read_key(const uint8_t *p, size_t size, char_key *c) {
    static const uint8_t widths[16] = {1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 2, 2, 3, 4};
    size_t width = widths[*p >> 4];
    uint32_t bytes = 0, mask = (uint32_t)((1ull << 8 * width) - 1);
    if (size >= 4)
        bytes = bpe_load32(p);
    else
        for (size_t i = 0; i < size; i++) bytes |= (uint32_t)p[i] << 8 * i;
    if (BPE_RARELY(!width || (bytes ^ 0x80808000) & 0xc0c0c000 & mask)) return 0;
    *c = (char_key){bytes & mask, *p, p[width - 1]};
    return width;
}

static void note_crossings(bpe_model *m, bpe_slice token) {
    char_key before = {0}, here;
    for (size_t at = 0, width; at < token.size; at += width, before = here) {
        uint8_t byte = token.data[at];
        if (!(width = read_key(token.data + at, token.size - at, &here))) {
            here = (char_key){byte, byte, byte}, width = 1;
            m->partial_crossings = true;
        }
        if (!at || bpe_is_continuation(byte)) continue;
        size_t bit = crossing_bit(m, before.key, here.key);
        m->crossings[bit / 64] |= 1ull << bit % 64;
        if (!m->byte_mode) m->joins[bpe_group_of(before.first)][bpe_group_of(byte)] = ~0ull;
    }
}

bool bpe_load_cuts(bpe_model *m, bpe_error *error) {
    size_t bits = 1 << 12;
    while (bits < 4 * (size_t)m->vocab_size) bits *= 2;
    m->crossing_mask = bits - 1;
    if (!(m->crossings = calloc(bits / 64, sizeof *m->crossings))) return bpe_fail_memory(error);

    for (uint32_t id = 0; id < m->vocab_size; id++)
        if (BPE_KIND(m->kinds[id]) & BPE_MERGEABLE) note_crossings(m, bpe_token_text(m, id));
    const bpe_entry *user = BPE_ITEMS(bpe_entry, m->user.entries);
    uint64_t joins[BPE_GROUPS][BPE_GROUPS];
    /* User-defined pieces are cut out before words are: only boundaries have to respect them. */
    memcpy(joins, m->joins, sizeof joins);
    for (size_t i = 0; i < BPE_COUNT(bpe_entry, m->user.entries); i++)
        note_crossings(m, user[i].text);
    memcpy(m->joins, joins, sizeof joins);
    return true;
}

bool bpe_may_cut(const bpe_model *m, uint32_t before, uint32_t after) {
    uint8_t bytes[2][4] = {{0}};
    char_key x, y;
    bpe_write_char(before, bytes[0]);
    bpe_write_char(after, bytes[1]);
    return read_key(bytes[0], 4, &x) && read_key(bytes[1], 4, &y) && !is_crossed(m, x, y);
}

size_t bpe_cut(const bpe_model *m, const uint8_t *word, size_t size, size_t *ends) {
    size_t count = 0, at = 0;
    char_key before = {0}, here;
    for (bool after_char = false; at < size && count < BPE_ENDS;) {
        size_t width = read_key(word + at, size - at, &here);
        if (BPE_RARELY(!width)) {
            after_char = false, at++;
            continue;
        }
        ends[count] = at;
        count += after_char & !is_crossed(m, before, here);
        after_char = true, before = here, at += width;
    }
    if (at == size) ends[count++] = size;
    return count;
}
