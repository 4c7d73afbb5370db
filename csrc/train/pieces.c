/* Gives each character its role, and judges pieces by the roles of their characters. */
#include "pieces.h"

#include "unicode/scripts.h"

enum { SCRIPT_RUNS = sizeof script_runs / sizeof *script_runs };
enum { ANY_SCRIPT = -1 };
enum { FULLWIDTH_ZERO = 0xff10, UNIT_SEPARATOR = 0x1f, UNKNOWN_CHAR_MARK = 0x2585 };

/* A run of one script is its first code point above a byte that holds the script. */
static uint32_t run_start(size_t run) { return script_runs[run] >> 8; }
static uint8_t run_script(size_t run) { return (uint8_t)script_runs[run]; }

uint8_t bpe_script_of(uint32_t c) {
    size_t low = 0, high = SCRIPT_RUNS;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (run_start(middle) <= c)
            low = middle;
        else
            high = middle;
    }
    return run_script(low);
}

/* The script that a role's neighbours must agree with. */
static int script_of_role(const bpe_piece_options *options, unsigned role) {
    if (role == BPE_DIGIT) return options->split_by_number ? BPE_COMMON : ANY_SCRIPT;
    if (role == BPE_WHITE || role == BPE_INHERITED) return ANY_SCRIPT;
    return (int)role;
}

static bool scripts_clash(const bpe_piece_options *options, int a, int b) {
    return options->split_by_unicode_script && a != ANY_SCRIPT && b != ANY_SCRIPT && a != b;
}

static bool stands_alone(const bpe_piece_options *options, unsigned role) {
    return role == BPE_BANNED || (role == BPE_DIGIT && options->split_digits);
}

static bool are_apart(const bpe_piece_options *options, unsigned before, unsigned after) {
    if (stands_alone(options, before) || stands_alone(options, after)) return true;
    /* A space starts a piece or, as a suffix, ends one. */
    unsigned edge = options->treat_whitespace_as_suffix ? before : after;
    if (options->split_by_whitespace && edge == BPE_WHITE)
        return !(options->allow_whitespace_only_pieces && before == after);
    return scripts_clash(options, script_of_role(options, before), script_of_role(options, after));
}

void bpe_piece_rules_init(bpe_piece_rules *rules, const bpe_piece_options *options) {
    rules->options = *options;
    for (size_t run = 0; run_start(run) < BPE_LISTED_ROLES; run++) {
        size_t end = BPE_MIN(run_start(run + 1), BPE_LISTED_ROLES);
        memset(rules->roles + run_start(run), run_script(run), end - run_start(run));
    }
    memset(&rules->roles['0'], BPE_DIGIT, 10);
    memset(&rules->roles[FULLWIDTH_ZERO], BPE_DIGIT, 10);
    rules->roles[' '] = BPE_WHITE;
    rules->roles['\0'] = BPE_BANNED;
    rules->roles[UNIT_SEPARATOR] = BPE_BANNED;
    rules->roles[UNKNOWN_CHAR_MARK] = BPE_BANNED;
    for (unsigned before = 0; before < BPE_ROLES; before++)
        for (unsigned after = 0; after < BPE_ROLES; after++)
            rules->apart[before][after] = are_apart(options, before, after);
}

/* A space belongs at one end of a piece. Unless words split at spaces, it may be inside one too. */
static bool suits_a_space(const bpe_piece_options *options, bool first, bool last) {
    if (options->treat_whitespace_as_suffix ? last : first) return true;
    return !options->split_by_whitespace && !first && !last;
}

bool bpe_piece_is_valid(const bpe_piece_rules *rules, const uint8_t *text, size_t size) {
    const bpe_piece_options *options = &rules->options;
    size_t chars = 0, spaces = 0;
    bool misplaced_space = false;
    int script = ANY_SCRIPT;
    for (size_t at = 0; at < size;) {
        uint32_t c;
        at += bpe_read_char(text + at, size - at, &c);
        chars++;
        unsigned role = bpe_role_of(rules, c);
        if (chars > options->max_sentencepiece_length || stands_alone(options, role)) return false;
        if (role == BPE_WHITE) {
            if (!suits_a_space(options, chars == 1, at == size)) misplaced_space = true;
            spaces++;
        } else if (role != BPE_INHERITED) {
            int next_script = script_of_role(options, role);
            if (scripts_clash(options, script, next_script)) return false;
            script = next_script;
        }
    }
    return !misplaced_space || (options->allow_whitespace_only_pieces && spaces == chars);
}
