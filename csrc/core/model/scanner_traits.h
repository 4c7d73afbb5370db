/* A scanner as data: its shape and its traits. text/scanner.h finds one by name and runs it. */
#ifndef BPE_SCANNER_TRAITS_H
#define BPE_SCANNER_TRAITS_H

#include "../base/base.h"

typedef enum {
    BPE_SHAPE_GPT2,    /* a run of letters, numbers or punctuation, which a space may lead */
    BPE_SHAPE_CL100K,  /* punctuation may lead letters too, and whitespace stops at a line's end */
    BPE_SHAPE_O200K,   /* as cl100k, but a capital after a small letter starts a word */
    BPE_SHAPE_DEEPSEEK /* as cl100k, once numbers and runs of Han and kana are cut out */
} bpe_shape;

enum { BPE_ANY_DIGITS = 0 };

typedef struct {
    uint8_t shape;          /* a bpe_shape */
    uint8_t digit_group;    /* the n of \p{N}{1,n}, or BPE_ANY_DIGITS for \p{N}+ */
    bool numbers_first;     /* an earlier regex cuts numbers out, so the text seems to end at one */
    bool contractions;      /* 's|'t|'re|'ve|'m|'ll|'d */
    bool marks_are_letters; /* [\p{L}\p{M}]+ in place of \p{L}+ */
    bool han_apart;         /* \p{Han}+ comes first, and Han is no part of other letters' words */
    bool takes_newlines;    /* punctuation is followed by [\r\n]* */
    bool takes_slashes;     /* and that set also holds a slash */
    bool whole_last_space;  /* \s++$ */
} bpe_scanner;

#endif
