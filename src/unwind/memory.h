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
    /* Only for another process's memory, of which our loader knows nothing: see mapping_of. */
    struct mapping (*find_mapping)(struct memory *memory, uintptr_t address);
};

static inline bool memory_is_foreign(const struct memory *memory)
{
    return memory && memory->find_mapping;
}

/* Not memcpy, which a sanitizer replaces, and which would then object to the padding between variables. */
UNSANITIZED static inline void copy_unsanitized(uint8_t *to, const volatile uint8_t *from, size_t size)
{
    for (size_t index = 0; index < size; index++)
        to[index] = from[index];
}

/* In place, the caller answers for the address. */
static inline bool memory_read(struct memory *memory, uintptr_t address, void *to, size_t size)
{
    if (memory)
        return memory->copy(memory, address, to, size);
    if (__builtin_constant_p(size) && size <= sizeof(uintptr_t))
        __builtin_memcpy(to, (const void *)address, size);
    else
        copy_unsanitized(to, (const uint8_t *)address, size);
    return true;
}
