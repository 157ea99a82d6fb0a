/* Code to set budgets on. Each file is built in its own way. */
#pragma once
#include <stddef.h>

/* Both counted.c and plain.c have a copy of each, and call them from `*_use_header`. */
static inline __attribute__((always_inline)) void inlined_from_header(void)
{
    __asm__ volatile("nop");
}

static __attribute__((noinline, unused)) void called_from_header(void)
{
    __asm__ volatile("nop");
}

void counted_use_header(void);
void plain_use_header(void);

/* counted.c, with -finstrument-functions */
void call_leaf(int times); /* calls `leaf`, and the inlined `small`, so often */
void recurse(int depth);   /* calls `leaf` at each level, by two paths */
void never_called(void);   /* has `small_and_never_called` inlined */
void exempt(void);         /* PROF_NO_TRACE, with `small` inlined */
void counted_work(unsigned ms);

/* plain.c, optimised, with -g */
extern void *volatile kept_block;
void allocate(int blocks, size_t size); /* through the inlined `make_block`, and frees */
void allocate_nothing(void);
void leak(size_t size);
void *allocate_last(size_t size); /* a tail call of malloc */
void hand_over(void);             /* a tail call of `allocate` */
void heavy(unsigned ms);
void light(unsigned ms);

/* bare.c, optimised, without -g */
void bare_caller(void); /* allocates through `bare_inlined`, which also has a symbol */
