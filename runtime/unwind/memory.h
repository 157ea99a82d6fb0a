/*
 * How a walk reads the loader's records, code and unwind data. What the calling thread is running can't be unloaded,
 * so it is read in place, and `memory` is NULL. What another thread was running may vanish, so it is copied.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For functions that read memory which is not theirs, such as the padding between a program's variables. */
#define UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined")))

/* No supported system has smaller pages. */
#define PAGE_BYTES ((uintptr_t)4096)

typedef uintptr_t __attribute__((aligned(1), may_alias)) any_word;

struct memory {
    bool (*copy)(struct memory *memory, uintptr_t address, void *to, size_t size);
    /* Drops any copies that it kept. False if some copy has failed. */
    bool (*refresh)(struct memory *memory);
};

/* In place, the caller answers for the address. */
static inline bool memory_read(struct memory *memory, uintptr_t address, void *to, size_t size)
{
    if (memory)
        return memory->copy(memory, address, to, size);
    __builtin_memcpy(to, (const void *)address, size);
    return true;
}
