/*
 * Zeroed memory for records, handed out without a lock and given back all at once. All arenas draw on one budget,
 * max_memory. arena_allocate is signal-safe; creating and destroying are not meant for handlers.
 */
#pragma once
#include <stddef.h>

struct arena;

/* It is mapped as it grows, which it may while all arenas together hold under `max_memory`. NULL on failure. */
struct arena *arena_create(size_t max_memory);

/* The arena at `place`, which is created if there is none yet. Threads may race to it. NULL on failure. */
struct arena *arena_on_first_use(_Atomic(struct arena *) *place, size_t max_memory);

/* Aligned to 16 bytes; NULL past the budget, or a limit of the process. The first ARENA_FLOOR bytes are never refused.
 */
#define ARENA_FLOOR ((size_t)32 * 1024)
void *arena_allocate(struct arena *arena, size_t size);

/* Accepts NULL. Nobody may be using its memory. */
void arena_destroy(struct arena *arena);

/* What all arenas hold. */
size_t arena_bytes_in_use(void);
