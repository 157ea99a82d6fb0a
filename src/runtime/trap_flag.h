/* x86's trap flag, with which the processor traps after each instruction. Other processors have none for user code. */
#pragma once
#include <stdint.h>

#include "runtime/thread.h"

#define TRAP_FLAG 0x100

/* Returns whether it was set. */
static inline __attribute__((always_inline)) bool trap_flag_exchange(bool is_set)
{
    uint64_t flags = 0;
#ifdef __x86_64__
    uint64_t bit = is_set ? TRAP_FLAG : 0;
    /* The pushes must miss the red zone. */
    __asm__ volatile("lea -128(%%rsp), %%rsp; pushf; mov (%%rsp), %0; andq %2, (%%rsp); or %1, (%%rsp); popf;"
                     "lea 128(%%rsp), %%rsp"
                     : "=&r"(flags)
                     : "r"(bit), "i"(~TRAP_FLAG)
                     : "cc", "memory");
#else
    (void)is_set;
#endif
    return flags & TRAP_FLAG;
}
