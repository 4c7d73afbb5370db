/* Splits normalized text into words. */
#ifndef BPE_SPLIT_H
#define BPE_SPLIT_H

#include "../model/model.h"

#define BPE_CLASS(name) (1u << BPE_##name)
#define BPE_LETTERS (BPE_CLASS(UPPER) | BPE_CLASS(LOWER) | BPE_CLASS(CASELESS))
#define BPE_OTHERS (BPE_CLASS(OTHER) | BPE_CLASS(UNASSIGNED) | BPE_CLASS(MARK))

/* The size of the first word of a text that is not empty. */
size_t bpe_scan_word(bpe_scanner scanner, const uint8_t *text, size_t size);

/* The size of the 's, 'll or the like that starts the text, or 0. */
size_t bpe_scan_contraction(const uint8_t *text, size_t size, bool any_case);

/* Writes where the first words of a text end, and returns how many: at least one. */
enum { BPE_ENDS = 256, BPE_ENDS_ROOM = BPE_ENDS + 80 };
size_t bpe_split(const bpe_model *m, const uint8_t *text, size_t size, size_t *ends);

/* The group of the character that starts with this byte, for BPE_SCAN_GROUPS. */
unsigned bpe_group_of(uint8_t lead);

#endif
