/* sentencepiece's rules for what may be a piece. Spaces here stand for U+2581, as in model.h. */
#include "counter.h"

#include "../unicode/scripts.h"

enum { RUNS = sizeof script_runs / sizeof *script_runs };

uint8_t bpe_script_of(uint32_t c) {
    size_t low = 0, high = RUNS;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (script_runs[middle] >> 8 <= c)
            low = middle;
        else
            high = middle;
    }
    return (uint8_t)script_runs[low];
}

/* The script that a role must agree with, or -1 if it fits any. */
static int script_of_role(const bpe_piece_options *options, unsigned role) {
    if (role == BPE_DIGIT) return options->split_by_number ? BPE_COMMON : -1;
    return role == BPE_WHITE || role == BPE_INHERITED ? -1 : (int)role;
}

static bool is_alone(const bpe_piece_options *options, unsigned role) {
    return role == BPE_BANNED || (role == BPE_DIGIT && options->split_digits);
}

static bool are_apart(const bpe_piece_options *o, unsigned x, unsigned y) {
    if (is_alone(o, x) || is_alone(o, y)) return true;
    if (o->split_by_whitespace && (o->treat_whitespace_as_suffix ? x : y) == BPE_WHITE)
        return !(o->allow_whitespace_only_pieces && x == y);
    int a = script_of_role(o, x), b = script_of_role(o, y);
    return o->split_by_unicode_script && a >= 0 && b >= 0 && a != b;
}

void bpe_piece_rules_init(bpe_piece_rules *rules, const bpe_piece_options *options) {
    rules->options = *options;
    for (size_t i = 0; script_runs[i] >> 8 < 0x10000; i++) {
        size_t start = script_runs[i] >> 8, end = BPE_MIN(script_runs[i + 1] >> 8, 0x10000);
        memset(rules->roles + start, (uint8_t)script_runs[i], end - start);
    }
    memset(&rules->roles['0'], BPE_DIGIT, 10);
    memset(rules->roles + 0xff10, BPE_DIGIT, 10);
    rules->roles[' '] = BPE_WHITE;
    rules->roles[0] = rules->roles[0x1f] = rules->roles[0x2585] = BPE_BANNED;
    for (unsigned x = 0; x < 256; x++)
        for (unsigned y = 0; y < 256; y++) rules->apart[x][y] = are_apart(options, x, y);
}

bool bpe_piece_is_valid(const bpe_piece_rules *rules, const uint8_t *text, size_t size) {
    const bpe_piece_options *o = &rules->options;
    size_t chars = 0, spaces = 0;
    bool misplaced_space = false;
    int script = -1;
    for (size_t at = 0; at < size;) {
        bool first = !at;
        uint32_t c;
        at += bpe_read_char(text + at, size - at, &c);
        unsigned role = bpe_role_of(rules, c);
        if (++chars > o->max_sentencepiece_length || is_alone(o, role)) return false;
        if (role == BPE_WHITE) {
            bool own_end = o->treat_whitespace_as_suffix ? at == size : first;
            misplaced_space |= !own_end && (o->split_by_whitespace || first || at == size);
            spaces++;
        } else if (role != BPE_INHERITED) {
            int next = script_of_role(o, role);
            if (o->split_by_unicode_script && script >= 0 && next >= 0 && script != next)
                return false;
            script = next;
        }
    }
    return !misplaced_space || (o->allow_whitespace_only_pieces && spaces == chars);
}
