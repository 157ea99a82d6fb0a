/*
 * Where a wait's stack ends. Inside glibc, waits of every kind pass through the same few helpers: since 2.41 nearly
 * all end in __syscall_cancel_arch. They would be one row, and a nameless one without libc's debug package.
 */
#pragma once
#include <stddef.h>

#include "runtime/code.h"

/* Before the first stack. Not on a thread of ours, since it takes the loader's lock. */
void libc_waits_prepare(void);

/* Drops those helpers, so that the leaf is the function that libc exports, such as poll. Returns the new depth. */
size_t libc_wait_trim(code_id *frames, size_t depth);
