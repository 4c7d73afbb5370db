/* How each compiler for x86-64 is told to use AVX2 in one function, and how it asks the processor
 * whether that may run. */
#ifndef BPE_AVX2_H
#define BPE_AVX2_H

#include <immintrin.h>

#include "base.h"

/* In Microsoft's mode, Clang before 19 includes only what its flags enable. The order matters. */
#if defined(BPE_MICROSOFT) && defined(__clang__)
/* clang-format off */
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <bmiintrin.h>
/* clang-format on */
#endif

#define BPE_AVX2
#if defined(__GNUC__) || defined(__clang__)
#define BPE_SIMD static __attribute__((target("avx2,bmi,bmi2,lzcnt,popcnt")))
#else
#define BPE_SIMD static /* Microsoft's compiler takes any intrinsic in any function */
#endif

typedef struct {
    unsigned a, b, c, d;
} cpu_registers;

#ifdef BPE_MICROSOFT
static inline cpu_registers ask_cpu(int leaf) {
    int answer[4];
    __cpuidex(answer, leaf, 0);
    cpu_registers registers;
    memcpy(&registers, answer, sizeof registers);
    return registers;
}

static inline uint64_t registers_saved(void) { return _xgetbv(0); }
#else
static inline cpu_registers ask_cpu(int leaf) {
    cpu_registers r;
    __asm__("cpuid" : "=a"(r.a), "=b"(r.b), "=c"(r.c), "=d"(r.d) : "a"(leaf), "c"(0));
    return r;
}

static inline uint64_t registers_saved(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#endif

/* Slow in a virtual machine, so keep the answer. __builtin_cpu_supports would add 4 KB. */
static inline bool bpe_has_simd(void) {
    enum { HIGHEST_LEAF = 0, FEATURES = 1, MORE_FEATURES = 7 };
    enum { HAS_XGETBV = 1 << 27, HAS_BMI = 1 << 3, HAS_AVX2 = 1 << 5, HAS_BMI2 = 1 << 8 };
    const unsigned wanted = HAS_AVX2 | HAS_BMI | HAS_BMI2;
    const unsigned vector_registers = 6; /* XMM and YMM, which the system must save */
    return ask_cpu(HIGHEST_LEAF).a >= MORE_FEATURES && ask_cpu(FEATURES).c & HAS_XGETBV &&
           (registers_saved() & vector_registers) == vector_registers &&
           (ask_cpu(MORE_FEATURES).b & wanted) == wanted;
}

#endif
