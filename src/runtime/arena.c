#include "runtime/arena.h"

#include <stdatomic.h>

#include "runtime/pages.h"

#define ALIGNMENT ((size_t)16)

/* Between these, a new chunk is a quarter of what the arena holds, so that little is mapped ahead of need. */
#define SMALLEST_CHUNK ((size_t)64 << 10)
#define LARGEST_CHUNK ((size_t)8 << 20)

struct chunk {
    struct chunk *older;
    size_t size; /* with this heading */
    atomic_size_t used;
    _Alignas(64) char bytes[];
};

/* It lies in its own first chunk. */
struct arena {
    _Alignas(64) _Atomic(struct chunk *) newest;
    size_t max_memory;
    atomic_size_t used;
};

static atomic_size_t bytes_in_use;

/* Its first `used` bytes are taken. */
static struct chunk *chunk_create(size_t size, size_t used, struct chunk *older)
{
    size = size > sizeof(struct chunk) + used ? size : sizeof(struct chunk) + used;
    struct chunk *chunk = pages_map(size);
    if (chunk) {
        chunk->older = older;
        chunk->size = size;
        chunk->used = used;
    }
    return chunk;
}

static void *chunk_allocate(struct chunk *chunk, size_t size)
{
    size_t used = atomic_load_explicit(&chunk->used, memory_order_relaxed);
    while (size <= chunk->size - sizeof *chunk - used)
        if (atomic_compare_exchange_weak(&chunk->used, &used, used + size))
            return chunk->bytes + used;
    return NULL;
}

struct arena *arena_create(size_t max_memory)
{
    struct chunk *first = chunk_create(ARENA_FLOOR + 4096, sizeof(struct arena), NULL);
    if (!first)
        return NULL;
    struct arena *arena = (struct arena *)first->bytes;
    arena->newest = first;
    arena->max_memory = max_memory;
    return arena;
}

static void *take(struct arena *arena, size_t size)
{
    for (struct chunk *newest = arena->newest;;) {
        void *bytes = chunk_allocate(newest, size);
        if (bytes)
            return bytes;
        size_t share = (arena->used / 4 / SMALLEST_CHUNK + 1) * SMALLEST_CHUNK;
        struct chunk *fresh = chunk_create(share < LARGEST_CHUNK ? share : LARGEST_CHUNK, size, newest);
        if (!fresh)
            return NULL;
        if (atomic_compare_exchange_strong(&arena->newest, &newest, fresh))
            return fresh->bytes;
        pages_unmap(fresh, fresh->size);
    }
}

void *arena_allocate(struct arena *arena, size_t size)
{
    if (size > PTRDIFF_MAX)
        return NULL;
    size = (size + ALIGNMENT - 1) & ~(ALIGNMENT - 1);
    if (arena->used + size > ARENA_FLOOR && bytes_in_use + size > arena->max_memory)
        return NULL;
    void *bytes = take(arena, size);
    if (bytes) {
        arena->used += size;
        bytes_in_use += size;
    }
    return bytes;
}

void arena_destroy(struct arena *arena)
{
    if (!arena)
        return;
    bytes_in_use -= arena->used;
    for (struct chunk *chunk = arena->newest, *older; chunk; chunk = older) {
        older = chunk->older;
        pages_unmap(chunk, chunk->size);
    }
}

size_t arena_bytes_in_use(void)
{
    return bytes_in_use;
}

struct arena *arena_on_first_use(_Atomic(struct arena *) *place, size_t max_memory)
{
    struct arena *arena = *place, *created = arena ? NULL : arena_create(max_memory);
    if (created && atomic_compare_exchange_strong(place, &arena, created))
        return created;
    arena_destroy(created);
    return arena;
}
