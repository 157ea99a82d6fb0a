/* The ways into an allocator that may bypass its malloc and free. */
#include <string.h>

#include "collectors/heap/hook_forms.h"
#include "collectors/heap/hooks.h"

DEFINE_ALLOCATOR(strdup, (const char *text), (text), strlen(block) + 1)
DEFINE_ALLOCATOR(__strdup, (const char *text), (text), strlen(block) + 1)
DEFINE_ALLOCATOR(strndup, (const char *text, size_t limit), (text, limit), strlen(block) + 1)
DEFINE_RESIZER(rallocx, (void *old, size_t size, int flags), (old, size, flags), size)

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

/* ---- mimalloc's interface, but for its separate heaps, which can be freed whole ---- */

/* clang-format off */
#define EACH_MIMALLOC_RELEASER(X) X(mi_free) X(mi_cfree) X(mi_free_size) X(mi_free_aligned) X(mi_free_size_aligned)
#define EACH_MIMALLOC_BY_SIZE(X)                                                                                  \
    X(mi_malloc) X(mi_zalloc) X(mi_malloc_small) X(mi_zalloc_small) X(mi_malloc_aligned) X(mi_zalloc_aligned)     \
    X(mi_new) X(mi_new_nothrow) X(mi_new_aligned) X(mi_new_aligned_nothrow)
#define EACH_MIMALLOC_BY_COUNT(X) X(mi_calloc) X(mi_mallocn) X(mi_calloc_aligned) X(mi_new_n)
#define EACH_MIMALLOC_RESIZER(X) X(mi_realloc) X(mi_rezalloc) X(mi_realloc_aligned) X(mi_new_realloc)
#define DEFINE_BY_COUNT(function) \
    DEFINE_ALLOCATOR(function, (size_t count, size_t size, uintptr_t third), (count, size, third), (count * size))
#define DEFINE_EXTENSION_RESIZER(function) \
    DEFINE_RESIZER(function, (void *old, size_t size, uintptr_t third), (old, size, third), size)

EACH_MIMALLOC_RELEASER(DEFINE_RELEASER)
EACH_MIMALLOC_BY_SIZE(DEFINE_EXTENSION_ALLOCATOR)
EACH_MIMALLOC_BY_COUNT(DEFINE_BY_COUNT)
EACH_MIMALLOC_RESIZER(DEFINE_EXTENSION_RESIZER)
DEFINE_ALLOCATOR(mi_strdup, (const char *text), (text), strlen(block) + 1)
DEFINE_ALLOCATOR(mi_strndup, (const char *text, size_t limit), (text, limit), strlen(block) + 1)

const struct interposer mimalloc_hooks[] = {
    EACH_MIMALLOC_RELEASER(LIST_INTERPOSER)
    EACH_MIMALLOC_BY_SIZE(LIST_INTERPOSER)
    EACH_MIMALLOC_BY_COUNT(LIST_INTERPOSER)
    EACH_MIMALLOC_RESIZER(LIST_INTERPOSER)
    OPTIONAL_INTERPOSER(mi_strdup), OPTIONAL_INTERPOSER(mi_strndup),
};
/* clang-format on */
