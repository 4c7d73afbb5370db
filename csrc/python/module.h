/* What cffi calls in the glue. */
#ifndef BPE_MODULE_H
#define BPE_MODULE_H

#include <stddef.h>
#include <stdint.h>

/* Adds Engine, Numbers and Error to the module at this address. Returns 0 on failure. */
int bpe_glue_install(uintptr_t module);

/* For token files, without NumPy. */
void bpe_glue_narrow(const uint32_t *ids, size_t count, uint16_t *out);
void bpe_glue_shift(uint64_t *numbers, size_t count, uint64_t amount);

#endif
