/* The malloc family. */
#include "collectors/heap/hooks.h"

#include <malloc.h>
#include <stdlib.h>

#include "collectors/heap/hook_forms.h"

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

DEFINE_ALLOCATOR(calloc, (size_t count, size_t size), (count, size), (count * size))
DEFINE_ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
DEFINE_ALLOCATOR(memalign, (size_t alignment, size_t size), (alignment, size), size)
DEFINE_ALLOCATOR(valloc, (size_t size), (size), size)
DEFINE_ALLOCATOR(pvalloc, (size_t size), (size), size)

DECLARE_REAL(posix_memalign);

TRANSPARENT_FRAME static int pass_posix_memalign(void **block, size_t alignment, size_t size,
                                                 __typeof__(posix_memalign) *real)
{
    uint64_t mark = sampling_mark();
    int error = real(block, alignment, size);
    if (!error)
        count_block(*block, size, mark);
    return error;
}

TRANSPARENT_FRAME static int wrap_posix_memalign(void **block, size_t alignment, size_t size)
{
    return pass_posix_memalign(block, alignment, size, real_posix_memalign);
}

DEFINE_RESIZER(realloc, (void *old, size_t size), (old, size), size)
DEFINE_RESIZER(reallocarray, (void *old, size_t count, size_t size), (old, count, size), saturated_product(count, size))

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

/* ---- In other namespaces, where the fourth argument says which allocator to pass on to ---- */

#define UNUSED __attribute__((unused)) uintptr_t

TRANSPARENT_FRAME static void *pass_malloc(size_t size, UNUSED second, UNUSED third, __typeof__(malloc) *real)
{
    ALLOCATE(real(size), size);
}

TRANSPARENT_FRAME static void *pass_calloc(size_t count, size_t size, UNUSED third, __typeof__(calloc) *real)
{
    ALLOCATE(real(count, size), count * size);
}

TRANSPARENT_FRAME static void *pass_memalign(size_t alignment, size_t size, UNUSED third, __typeof__(memalign) *real)
{
    ALLOCATE(real(alignment, size), size);
}

TRANSPARENT_FRAME static void *pass_realloc(void *old, size_t size, UNUSED third, __typeof__(realloc) *real)
{
    RESIZE(real(old, size), size);
}

const struct namespace_interposer namespace_hooks[] = {
    {"malloc", (void *)pass_malloc},
    {"free", (void *)forget_and_release},
    {"calloc", (void *)pass_calloc},
    {"realloc", (void *)pass_realloc},
    {"aligned_alloc", (void *)pass_memalign},
    {"memalign", (void *)pass_memalign},
    {"posix_memalign", (void *)pass_posix_memalign},
    {"valloc", (void *)pass_malloc},
    {"pvalloc", (void *)pass_malloc},
};
