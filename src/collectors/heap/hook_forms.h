/*
 * The three forms of a hook: one that allocates, one that resizes, and one that frees.
 *
 * One function may be built on another, as reallocarray is on realloc. Then the inner one counts: the outer one sees
 * that the thread's sampling mark has moved. That needs no flag, which an exception would leave set.
 */
#pragma once
#include "collectors/heap/recording.h"
#include "collectors/heap/sampling.h"

static inline __attribute__((always_inline)) void *count_block(void *block, size_t size, uint64_t mark_before)
{
    if (block && sampling_mark() == mark_before && !sampling_skips(size) && sampling_takes(size))
        return heap_record(block, size);
    return block;
}

static inline size_t saturated_product(size_t count, size_t size)
{
    size_t product;
    return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declarator */
#define DECLARE_ALLOCATOR(function, parameters) static void *(*real_##function)parameters

#define ALLOCATE(call, bytes)        \
    uint64_t mark = sampling_mark(); \
    void *block = call;              \
    return block ? count_block(block, (bytes), mark) : block

#define DEFINE_ALLOCATOR(function, parameters, arguments, bytes) \
    DECLARE_ALLOCATOR(function, parameters);                     \
    TRANSPARENT_FRAME static void *wrap_##function parameters    \
    {                                                            \
        ALLOCATE(real_##function arguments, bytes);              \
    }

/* It frees the block `old` and allocates another. A NULL result is a failure, unless no bytes were asked for. */
#define RESIZE(call, bytes)                                      \
    uint8_t tag = may_be_live(old) ? heap_begin_resize(old) : 0; \
    uint64_t mark = sampling_mark();                             \
    void *block = call;                                          \
    if (tag)                                                     \
        heap_end_resize(old, tag, block || (bytes) == 0);        \
    return count_block(block, (bytes), mark)

#define DEFINE_RESIZER(function, parameters, arguments, bytes) \
    DECLARE_ALLOCATOR(function, parameters);                   \
    TRANSPARENT_FRAME static void *wrap_##function parameters  \
    {                                                          \
        RESIZE(real_##function arguments, bytes);              \
    }

/* The forms differ only in up to two more words, which stay in their registers whether used or not. */
typedef void releaser(void *block, uintptr_t second, uintptr_t third);

TRANSPARENT_FRAME __attribute__((noinline)) static void forget_and_release(void *block, uintptr_t second,
                                                                           uintptr_t third, releaser *release)
{
    heap_forget(block);
    release(block, second, third);
}

#define DEFINE_RELEASER(function)                                                                 \
    static releaser *real_##function;                                                             \
    TRANSPARENT_FRAME static void wrap_##function(void *block, uintptr_t second, uintptr_t third) \
    {                                                                                             \
        if (may_be_live(block))                                                                   \
            forget_and_release(block, second, third, real_##function);                            \
        else                                                                                      \
            real_##function(block, second, third);                                                \
    }
