/*
 * One of these functions may be built on another, as reallocarray is on realloc. Then the inner one counts: the outer
 * one sees that the thread's sampling mark has moved. That needs no flag, which an exception would leave set.
 */
#include "collectors/heap/hooks.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/heap/recording.h"
#include "collectors/heap/sampling.h"

/* ---- Allocating ---- */

static inline __attribute__((always_inline)) void *count_block(void *block, size_t size, uint64_t mark_before)
{
    if (block && sampling_mark() == mark_before && !sampling_skips(size) && sampling_takes(size))
        return heap_record(block, size);
    return block;
}

DECLARE_REAL(malloc);

TRANSPARENT_FRAME __attribute__((noinline)) static void *malloc_and_count(size_t size)
{
    uint64_t mark = sampling_mark();
    return count_block(real_malloc(size), size, mark);
}

/* This one decides beforehand, so that it can end in a jump. */
TRANSPARENT_FRAME static void *wrap_malloc(size_t size)
{
    return sampling_skips(size) ? real_malloc(size) : malloc_and_count(size);
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declarator */
#define DECLARE_ALLOCATOR(function, parameters) static void *(*real_##function)parameters

#define DEFINE_ALLOCATOR(function, parameters, arguments, bytes)  \
    DECLARE_ALLOCATOR(function, parameters);                      \
    TRANSPARENT_FRAME static void *wrap_##function parameters     \
    {                                                             \
        uint64_t mark = sampling_mark();                          \
        void *block = real_##function arguments;                  \
        return block ? count_block(block, (bytes), mark) : block; \
    }

DEFINE_ALLOCATOR(calloc, (size_t count, size_t size), (count, size), (count * size))
DEFINE_ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
DEFINE_ALLOCATOR(memalign, (size_t alignment, size_t size), (alignment, size), size)
DEFINE_ALLOCATOR(valloc, (size_t size), (size), size)
DEFINE_ALLOCATOR(pvalloc, (size_t size), (size), size)
DEFINE_ALLOCATOR(strdup, (const char *text), (text), strlen(block) + 1)
DEFINE_ALLOCATOR(__strdup, (const char *text), (text), strlen(block) + 1)
DEFINE_ALLOCATOR(strndup, (const char *text, size_t limit), (text, limit), strlen(block) + 1)

DECLARE_REAL(posix_memalign);

TRANSPARENT_FRAME static int wrap_posix_memalign(void **block, size_t alignment, size_t size)
{
    uint64_t mark = sampling_mark();
    int error = real_posix_memalign(block, alignment, size);
    if (!error)
        count_block(*block, size, mark);
    return error;
}

/* ---- Resizing ---- */

/* It frees one block and allocates another. A NULL result is a failure, unless no bytes were asked for. */
#define DEFINE_RESIZER(function, parameters, arguments, bytes)       \
    DECLARE_ALLOCATOR(function, parameters);                         \
    TRANSPARENT_FRAME static void *wrap_##function parameters        \
    {                                                                \
        uint8_t tag = may_be_live(old) ? heap_begin_resize(old) : 0; \
        uint64_t mark = sampling_mark();                             \
        void *block = real_##function arguments;                     \
        if (tag)                                                     \
            heap_end_resize(old, tag, block || (bytes) == 0);        \
        return count_block(block, (bytes), mark);                    \
    }

static size_t saturated_product(size_t count, size_t size)
{
    size_t product;
    return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}

DEFINE_RESIZER(realloc, (void *old, size_t size), (old, size), size)
DEFINE_RESIZER(reallocarray, (void *old, size_t count, size_t size), (old, count, size), saturated_product(count, size))
DEFINE_RESIZER(rallocx, (void *old, size_t size, int flags), (old, size, flags), size)

/* ---- Freeing ---- */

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

DEFINE_RELEASER(free)
DEFINE_RELEASER(free_sized)
DEFINE_RELEASER(free_aligned_sized)

const struct interposer standard_hooks[] = {
    INTERPOSER(free),
    OPTIONAL_INTERPOSER(free_sized),
    OPTIONAL_INTERPOSER(free_aligned_sized),
    INTERPOSER(realloc),
    OPTIONAL_INTERPOSER(reallocarray),
    INTERPOSER(malloc),
    INTERPOSER(calloc),
    OPTIONAL_INTERPOSER(aligned_alloc),
    OPTIONAL_INTERPOSER(posix_memalign),
    OPTIONAL_INTERPOSER(memalign),
    OPTIONAL_INTERPOSER(valloc),
    OPTIONAL_INTERPOSER(pvalloc),
};

/* ---- C++'s operators, single and array: plain, sized, aligned and nothrow. And jemalloc's own interface. ---- */

/* clang-format off */
#define EACH_EXTENSION_RELEASER(X)                                                                                     \
    X(_ZdlPv) X(_ZdlPvm) X(_ZdlPvRKSt9nothrow_t)                                                                  \
    X(_ZdlPvSt11align_val_t) X(_ZdlPvmSt11align_val_t) X(_ZdlPvSt11align_val_tRKSt9nothrow_t)                     \
    X(_ZdaPv) X(_ZdaPvm) X(_ZdaPvRKSt9nothrow_t)                                                                  \
    X(_ZdaPvSt11align_val_t) X(_ZdaPvmSt11align_val_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)                     \
    X(dallocx) X(sdallocx) X(cfree) X(tc_free)
#define EACH_EXTENSION_ALLOCATOR(X)                                                                                    \
    X(_Znwm) X(_ZnwmRKSt9nothrow_t) X(_ZnwmSt11align_val_t) X(_ZnwmSt11align_val_tRKSt9nothrow_t)                 \
    X(_Znam) X(_ZnamRKSt9nothrow_t) X(_ZnamSt11align_val_t) X(_ZnamSt11align_val_tRKSt9nothrow_t)                 \
    X(mallocx)
#define DEFINE_EXTENSION_ALLOCATOR(function) \
    DEFINE_ALLOCATOR(function, (size_t size, uintptr_t second, uintptr_t third), (size, second, third), size)
#define LIST_INTERPOSER(function) OPTIONAL_INTERPOSER(function),

EACH_EXTENSION_RELEASER(DEFINE_RELEASER)
EACH_EXTENSION_ALLOCATOR(DEFINE_EXTENSION_ALLOCATOR)

const struct interposer extension_hooks[] = {
    EACH_EXTENSION_RELEASER(LIST_INTERPOSER)
    EACH_EXTENSION_ALLOCATOR(LIST_INTERPOSER)
    OPTIONAL_INTERPOSER(rallocx), OPTIONAL_INTERPOSER(strdup), OPTIONAL_INTERPOSER(__strdup), OPTIONAL_INTERPOSER(strndup),
};
/* clang-format on */
