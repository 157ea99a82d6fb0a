/* libdw and the writers need hundreds of KiB of stack, and a scope may end on a thread or coroutine that has 16. */
#pragma once
#include "prof.h"

/* Calls `work`, on a stack of our own unless the caller's is known to have room. */
prof_status on_large_stack(prof_status (*work)(void *argument), void *argument);
