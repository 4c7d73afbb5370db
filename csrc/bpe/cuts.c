/* Cuts long words where no token can cross, so that their fragments come from the cache.
 *
 * If no token holds two characters side by side, no merge joins them and a cut between them is
 * exact. The pairs that tokens do hold are kept as a hashed set of bits: a collision only loses a
 * cut. A byte-level token may begin or end inside a character; it then counts as holding the one
 * byte of it that touches the place. */
#include "../encode/encoder.h"
#include "../base/simd.h"

/* A character's key is its bytes, the first lowest. A part's key is one byte above 0x7F. */
typedef struct {
    uint32_t key;
    uint8_t first, last;
} char_key;

typedef struct {
    const uint32_t *bits;
    unsigned shift;
    bool partial;
} crossings;

BPE_INLINE crossings crossings_of(const bpe_model *m) {
    return (crossings){m->crossings, m->crossing_shift, m->partial_crossings};
}

BPE_INLINE uint64_t crossing_bit(crossings set, uint32_t before, uint32_t after) {
    return (before * BPE_ODD_2 + after * BPE_ODD_3) >> set.shift;
}

BPE_INLINE uint32_t holds(crossings set, uint32_t before, uint32_t after) {
    uint64_t bit = crossing_bit(set, before, after);
    return set.bits[bit / 32] >> bit % 32;
}

BPE_INLINE bool is_crossed(crossings set, char_key x, char_key y) {
    uint32_t found = holds(set, x.key, y.key);
    if (set.partial)
        found |=
            holds(set, x.last, y.key) | holds(set, x.key, y.first) | holds(set, x.last, y.first);
    return found & 1;
}

/* Reads a character by its shape alone. Returns 0 if its continuation bytes are not all there. */
BPE_INLINE size_t read_key(const uint8_t *p, size_t size, char_key *c) {
    static const uint8_t widths[16] = {1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 2, 2, 3, 4};
    size_t width = widths[*p >> 4];
    uint32_t bytes = 0, mask = (uint32_t)((1ull << 8 * width) - 1);
    if (size >= 4) {
        bytes = bpe_load32(p);
        /* A branch for the usual case lets the next character be read before this one is. */
        if ((bytes & 0xc0c0f0) == 0x8080e0) return *c = (char_key){bytes & 0xffffff, p[0], p[2]}, 3;
    } else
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
        uint64_t bit = crossing_bit(crossings_of(m), before.key, here.key);
        m->crossings[bit / 32] |= 1u << bit % 32;
        if (!m->byte_mode) m->joins[bpe_group_of(before.first)][bpe_group_of(byte)] = ~0ull;
    }
}

/* Most tokens are ASCII, and their pairs repeat: those are first only marked. */
static void note_tokens(bpe_model *m) {
    uint8_t seen[128][128] = {{0}};
    for (uint32_t id = 0; id < m->vocab_size; id++) {
        if (!(BPE_KIND(m->kinds[id]) & BPE_MERGEABLE)) continue;
        bpe_slice rest = bpe_token_text(m, id);
        for (; rest.size > 1 && (rest.data[0] | rest.data[1]) < 0x80; rest.data++, rest.size--)
            seen[rest.data[0]][rest.data[1]] = 1;
        if (rest.size > 1) note_crossings(m, rest);
    }
    for (uint8_t two[2] = {0}; two[0] < 128; two[0]++)
        for (two[1] = 0; two[1] < 128; two[1]++)
            if (seen[two[0]][two[1]]) note_crossings(m, (bpe_slice){two, 2});
}

bool bpe_load_cuts(bpe_model *m, bpe_error *error) {
    size_t bits = 1 << 12;
    while (bits < 4 * (size_t)m->vocab_size) bits *= 2;
    m->crossing_shift = 64 - bpe_highest_bit(bits);
    if (!(m->crossings = calloc(bits / 32, sizeof *m->crossings))) return bpe_fail_memory(error);

    note_tokens(m);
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
    return read_key(bytes[0], 4, &x) && read_key(bytes[1], 4, &y) &&
           !is_crossed(crossings_of(m), x, y);
}

BPE_INLINE size_t cut(crossings set, const uint8_t *word, size_t size, size_t *ends) {
    size_t count = 0, at = 0;
    char_key before = {0}, here;
    for (bool after_char = false; at < size && count < BPE_ENDS;) {
        size_t width = read_key(word + at, size - at, &here);
        if (BPE_RARELY(!width)) {
            after_char = false, at++;
            continue;
        }
        ends[count] = at;
        count += after_char & !is_crossed(set, before, here);
        after_char = true, before = here, at += width;
    }
    if (at == size) ends[count++] = size;
    return count;
}

BPE_SIMD size_t cut_simd(const bpe_model *m, const uint8_t *word, size_t size, size_t *ends) {
    return cut(crossings_of(m), word, size, ends);
}

size_t bpe_cut(const bpe_model *m, const uint8_t *word, size_t size, size_t *ends) {
    return m->simd ? cut_simd(m, word, size, ends) : cut(crossings_of(m), word, size, ends);
}
