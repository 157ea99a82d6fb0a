/*
 * The one source of the profiler's own mappings. Map only what is about to be used: even untouched address space
 * counts against the program's limits. Everything here is signal-safe and keeps errno.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed and writable, and left out of the program's mlockall. NULL if a limit is in the way. */
void *pages_map(size_t size);

/* Accepts NULL. */
void pages_unmap(void *start, size_t size);

/* Counts as ours, for good, what someone else has mapped for us. */
void pages_adopt(const void *start, size_t size);

struct page_range {
    uintptr_t start, end;
};

/* Cuts `range` to the lowest part of it that is ours. False if none is. */
bool pages_find_own(struct page_range *range);
