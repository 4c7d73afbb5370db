/* The table of scanners, and the places where every scanner ends a word. */
#include "scanner.h"
#include "class_of.h"

/* clang-format off */
static const struct {
    char name[12];
    bpe_scanner traits;
} named_scanners[] = {
    {"gpt2",        {BPE_SHAPE_GPT2, .digit_group = BPE_ANY_DIGITS, .contractions = true}},
    {"digits-gpt2", {BPE_SHAPE_GPT2, .digit_group = 1, .contractions = true,
                     .numbers_first = true}},
    {"cl100k",      {BPE_SHAPE_CL100K, .digit_group = 3, .contractions = true,
                     .takes_newlines = true, .whole_last_space = true}},
    {"llama3",      {BPE_SHAPE_CL100K, .digit_group = 3, .contractions = true,
                     .takes_newlines = true}},
    {"qwen2",       {BPE_SHAPE_CL100K, .digit_group = 1, .contractions = true,
                     .takes_newlines = true}},
    {"qwen3.5",     {BPE_SHAPE_CL100K, .digit_group = 1, .contractions = true,
                     .takes_newlines = true, .marks_are_letters = true}},
    {"o200k",       {BPE_SHAPE_O200K, .digit_group = 3, .contractions = true,
                     .takes_newlines = true, .takes_slashes = true}},
    {"tekken",      {BPE_SHAPE_O200K, .digit_group = 1,
                     .takes_newlines = true, .takes_slashes = true}},
    {"kimi",        {BPE_SHAPE_O200K, .digit_group = 3, .contractions = true,
                     .takes_newlines = true, .han_apart = true}},
    {"deepseek",    {BPE_SHAPE_DEEPSEEK, .digit_group = 3, .numbers_first = true,
                     .takes_newlines = true, .marks_are_letters = true}},
};
/* clang-format on */

/* Applies the changes that follow a name in the table. False if anything else is there. */
static bool apply_changes(bpe_slice changes, bpe_scanner *scanner) {
    if (scanner->shape != BPE_SHAPE_CL100K && scanner->shape != BPE_SHAPE_O200K)
        return changes.size == 0;
    if (bpe_take_prefix(&changes, "+digits=any")) {
        scanner->digit_group = BPE_ANY_DIGITS;
    } else if (bpe_take_prefix(&changes, "+digits=")) {
        if (!changes.size || changes.data[0] < '1' || changes.data[0] > '9') return false;
        scanner->digit_group = (uint8_t)(changes.data[0] - '0');
        changes.data++;
        changes.size--;
    }
    if (bpe_take_prefix(&changes, "+no-contractions")) scanner->contractions = false;
    if (bpe_take_prefix(&changes, "+no-newlines")) {
        scanner->takes_newlines = false;
        scanner->takes_slashes = false;
    }
    return changes.size == 0;
}

bool bpe_find_scanner(bpe_slice name, bpe_scanner *scanner) {
    for (size_t i = 0; i < sizeof named_scanners / sizeof *named_scanners; i++) {
        if (!bpe_take_prefix(&name, named_scanners[i].name)) continue;
        *scanner = named_scanners[i].traits; /* no name in the table begins with another */
        return apply_changes(name, scanner);
    }
    return false;
}

bool bpe_scanner_splits(const bpe_scanner *scanner, uint32_t before, uint32_t after) {
    unsigned left = bpe_class_bit(before);
    unsigned right = bpe_class_bit(after);
    /* How whitespace splits depends on what follows it. */
    if (left & BPE_SPACES) return false;
    /* \p{Han}+ joins letters, numbers and symbols. */
    if (scanner->han_apart && (left & BPE_HAN) && (right & BPE_HAN)) return false;
    /* A word has a space only at its start or among other whitespace. */
    if (after == ' ') return true;
    /* Numbers share a word with nothing else. */
    if ((left | right) & BPE_NUMBERS) return !(left & BPE_NUMBERS) || !(right & BPE_NUMBERS);
    /* After a letter, a word goes on only with a letter, a mark or a contraction. */
    return (left & BPE_LETTERS) && !(right & (BPE_LETTERS | BPE_MARKS)) && after != '\'';
}
