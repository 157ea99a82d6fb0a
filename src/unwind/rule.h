/* How to get from one place in the code to its caller, in one word. Nearly all frames need no more. */
#pragma once
#include <stdint.h>

enum rule_kind {
    RULE_FROM_SP,  /* CFA = sp + cfa_offset */
    RULE_FROM_FP,  /* CFA = fp + cfa_offset */
    RULE_END,      /* a thread's first function */
    RULE_CONTEXT,  /* where makecontext has a coroutine return to */
    RULE_SIGNAL,   /* where a handler returns to; the interrupted registers are at sp + cfa_offset */
    RULE_STUB,     /* where a timed probe has a call return to: see runtime/return_stubs.h */
    RULE_COMPLEX,  /* only the full unwind data can say */
    RULE_BOUNDARY, /* a function's last byte, and not a call's: no true return address follows it */
    RULE_MISSING,  /* code without usable unwind data */
    RULE_NOT_CODE, /* a module's data, or memory that can't be read */
};

#define RULE_OFFSET_BITS 24

/* A walk waits for `kind` and `cfa_offset` at each step. At the two ends of the word, each is one instruction away. */
struct rule {
    unsigned kind : 5;
    unsigned is_hidden : 1;   /* TRANSPARENT_FRAME or OVERHEAD_CODE */
    unsigned is_overhead : 1; /* OVERHEAD_CODE */
    unsigned is_entry : 1;    /* the return address was planted, so the frame's code begins at it and not before */
    /* Where the caller's values are saved, in words from the CFA. With 0, they are still in their registers. */
    int16_t fp_index;
    int16_t return_index;
    int cfa_offset : RULE_OFFSET_BITS;
} __attribute__((packed, aligned(8)));
