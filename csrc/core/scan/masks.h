/* A block is 64 bytes of text, and a mask has a bit for each of them, the first byte lowest.
 * So `mask << 1` marks the bytes that come after those of `mask`, and `mask >> 1` those before. */
#ifndef BPE_MASKS_H
#define BPE_MASKS_H

#include "../base/simd.h"

/* The first bit of each run of bits. */
BPE_INLINE uint64_t bpe_run_starts(uint64_t runs) { return runs & ~(runs << 1); }

/* The first bit after each run in `runs` that holds a seed. A seed outside the runs stays. */
BPE_INLINE uint64_t bpe_skip_runs(uint64_t seeds, uint64_t runs) { return (runs + seeds) & ~runs; }

/* The bits of `runs` from each seed, which lies in a run, to the end of that run. Adding a seed
 * carries through exactly those bits. */
BPE_INLINE uint64_t bpe_spread_up(uint64_t seeds, uint64_t runs) {
    return (((runs + seeds) ^ runs) | seeds) & runs;
}

/* The same towards the start of each run. No carry goes that way, so the reach doubles each step.
 */
BPE_INLINE uint64_t bpe_spread_down(uint64_t seeds, uint64_t runs) {
    for (unsigned reach = 1; reach < BPE_BLOCK_SIZE; reach *= 2) {
        seeds |= (seeds >> reach) & runs;
        runs &= runs >> reach;
    }
    return seeds;
}

/* Asks for the text that later blocks will read, since the processor's own prefetching stops at
 * each page. Past the end of a text this is harmless, and the next text often lies there. */
BPE_INLINE void bpe_prefetch_text(const uint8_t *block) {
    enum { DISTANCE = 1024 };
    BPE_PREFETCH((const void *)((uintptr_t)block + DISTANCE));
}

/* Writes `base` plus the place of each bit, and returns how many there are. It writes in rounds of
 * a fixed size so that its branches are easy to predict, which leaves up to 11 entries of scratch.
 */
BPE_INLINE size_t bpe_write_places(bool simd, uint64_t bits, size_t base, size_t *out) {
    enum { FIRST_ROUND = 8, LATER_ROUND = 12 };
    size_t count = bpe_bit_count(bits);
    for (size_t i = 0; i < FIRST_ROUND; i++) {
        out[i] = base + bpe_lowest(simd, bits);
        bits &= bits - 1;
    }
    for (size_t done = FIRST_ROUND; done < count; done += LATER_ROUND) {
        for (size_t i = 0; i < LATER_ROUND; i++) {
            out[done + i] = base + bpe_lowest(simd, bits);
            bits &= bits - 1;
        }
    }
    return count;
}

#endif
