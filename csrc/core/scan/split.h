/* Splits normalized text into words. */
#ifndef BPE_SPLIT_H
#define BPE_SPLIT_H

#include "../model/model.h"
#include "scanner.h"

/* Writes where the first words of a text end, as bpe_scan() does, and returns how many. */
size_t bpe_split(const bpe_model *m, const uint8_t *text, size_t size, size_t *ends);

/* The group of the character that starts with this byte, for BPE_SPLIT_GROUPS. */
unsigned bpe_group_of(uint8_t lead);

#endif
