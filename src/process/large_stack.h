/* libdw and the writers need hundreds of KiB of stack, and a scope may end on a thread or coroutine that has 16. */
#pragma once
#include "prof.h"

/* Calls `work`, on a stack of our own unless the caller's is known to have room. */
prof_status on_large_stack(prof_status (*work)(void *argument), void *argument);

/* Calls `work` on a new stack, whose size is a multiple of 1,024. */
prof_status on_own_stack(size_t stack_size, prof_status (*work)(void *argument), void *argument);
