#include "runtime/arena.h"

#include <stdatomic.h>
#include <sys/mman.h>

#define ALIGNMENT ((size_t)16)

struct arena {
    size_t reserved;
    size_t max_memory;
    atomic_size_t used;
    _Alignas(64) char bytes[];
};

static atomic_size_t bytes_in_use;

struct arena *arena_create(size_t max_memory)
{
    /* Pages cost nothing until they are touched. Under an address space limit, less is better than none. */
    for (size_t room = max_memory;; room /= 2) {
        size_t reserved = sizeof(struct arena) + ARENA_FLOOR + room;
        struct arena *arena = reserved < room ? MAP_FAILED
                                              : mmap(NULL, reserved, PROT_READ | PROT_WRITE,
                                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (arena != MAP_FAILED) {
            /* A huge page would turn the first record into 2 MiB, zeroed inside a signal handler. */
            madvise(arena, reserved, MADV_NOHUGEPAGE);
            arena->reserved = reserved;
            arena->max_memory = max_memory;
            return arena;
        }
        if (room < ARENA_FLOOR)
            return NULL;
    }
}

void *arena_allocate(struct arena *arena, size_t size)
{
    size_t capacity = arena->reserved - sizeof *arena;
    if (size > capacity)
        return NULL;
    size = (size + ALIGNMENT - 1) & ~(ALIGNMENT - 1);
    size_t used = atomic_load_explicit(&arena->used, memory_order_relaxed);
    do {
        size_t everywhere = atomic_load_explicit(&bytes_in_use, memory_order_relaxed);
        if (used + size > capacity || (used + size > ARENA_FLOOR && everywhere + size > arena->max_memory))
            return NULL;
    } while (!atomic_compare_exchange_weak(&arena->used, &used, used + size));
    atomic_fetch_add_explicit(&bytes_in_use, size, memory_order_relaxed);
    return arena->bytes + used;
}

void arena_destroy(struct arena *arena)
{
    if (!arena)
        return;
    bytes_in_use -= arena->used;
    munmap(arena, arena->reserved);
}

size_t arena_bytes_in_use(void)
{
    return bytes_in_use;
}
