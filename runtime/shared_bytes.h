/*
 * Writes to memory that an atomic then hands to other threads. In a program built with ThreadSanitizer, libc's
 * memcpy is watched and our atomics are not, so it would report a race that does not exist. Signal-safe.
 */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* volatile keeps the compiler from turning these loops back into memcpy. */
static inline void shared_copy_text(volatile char *to, const char *from, size_t count)
{
    for (size_t index = 0; index < count; index++)
        to[index] = from[index];
}

static inline void shared_copy_words(volatile uint64_t *to, const uint64_t *from, size_t count)
{
    for (size_t index = 0; index < count; index++)
        to[index] = from[index];
}
