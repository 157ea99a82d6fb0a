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

/* Counts as ours what someone else has mapped for us. False if it was counted already. */
bool pages_adopt(const void *start, size_t size);

/* Before they unmap it. */
void pages_disown(const void *start);

struct page_range {
    uintptr_t start, end;
};

/* Cuts `range` to the lowest part of it that is ours. False if none is. */
bool pages_find_own(struct page_range *range);
