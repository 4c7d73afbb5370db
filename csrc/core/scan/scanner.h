/* Scanners: code that splits text into words exactly as one of the popular patterns does.
 *
 * The patterns are variations on four shapes, so a scanner is a shape and a few traits. It has two
 * forms that give the same words: scan_word.c follows the regex one character at a time, and
 * scan_blocks.c finds the words of 64 bytes at once. bpecore/model/known_patterns.py has the
 * regexes. */
#ifndef BPE_SCANNER_H
#define BPE_SCANNER_H

#include "../model/scanner_traits.h"

/* Finds the scanner with a name such as "gpt2" or "llama3+digits=2". False if there is none. */
bool bpe_find_scanner(bpe_slice name, bpe_scanner *scanner);

/* Whether a word ends between two characters, and the words before them stay as they are, whatever
 * came earlier and whatever follows. A whole text may be cut at such a place. */
bool bpe_scanner_splits(const bpe_scanner *scanner, uint32_t before, uint32_t after);

/* Writes where the first words of a text end, and returns how many: at least one, and about
 * BPE_ENDS if the text has that many. The text is not empty. `ends` has room for BPE_ENDS_ROOM. */
enum { BPE_ENDS = 256, BPE_ENDS_ROOM = BPE_ENDS + 80 };
size_t bpe_scan(const bpe_scanner *scanner, bool simd, const uint8_t *text, size_t size,
                size_t *ends);

/* The size of the first word of a text that is not empty. */
size_t bpe_scan_word(const bpe_scanner *scanner, const uint8_t *text, size_t size);

/* The size of the 's, 'll or the like that starts the text, or 0. */
size_t bpe_scan_contraction(const uint8_t *text, size_t size, bool any_case);

#endif
