#include "tests/faults/inject.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <malloc.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/faults/blocks.h"

void *__libc_malloc(size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

static struct fault_plan *_Atomic plan;
static atomic_long calls;
static atomic_uint persisting_kind;
static atomic_bool has_chosen;
static size_t heap_limit;

__attribute__((constructor)) static void prepare(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_MAX, 0);
    backtrace((void *[1]){0}, 1); /* its first call loads a library */
}

void faults_follow(struct fault_plan *next)
{
    calls = 0;
    persisting_kind = 0;
    has_chosen = false;
    heap_limit = next && next->heap_room ? mallinfo2().uordblks + next->heap_room : 0;
    plan = next;
}

/* It leaves out its own frame and the failing function's. */
__attribute__((noinline)) static bool should_fail(const char *name, enum fault_kind kind, size_t size)
{
    struct fault_plan *current = plan;
    if (!current || !(current->kinds & kind))
        return false;
    bool is_over_limit = current->heap_room && size && mallinfo2().uordblks + size > heap_limit;
    if (has_chosen || (!is_over_limit && !current->is_wanted && calls++ != current->number))
        return is_over_limit || persisting_kind == kind;
    void *frames[FAULT_FRAMES + 2] = {0};
    backtrace(frames, FAULT_FRAMES + 2);
    if ((current->is_wanted && !current->is_wanted(frames + 2)) || atomic_exchange(&has_chosen, true))
        return is_over_limit;
    memcpy(current->frames, frames + 2, sizeof current->frames);
    current->failed_call = name;
    persisting_kind = current->persists ? kind : 0;
    return true;
}

#define CALLER (plan ? __builtin_return_address(0) : NULL)

/* ---- The heap. New blocks are cleared, since what was there before could hide a leak. ---- */

static void *note_block(void *block, size_t size, void *caller)
{
    if (block)
        blocks_add(memset(block, 0, size), size, BLOCK_HEAP, caller);
    else
        errno = ENOMEM;
    return block;
}

void *malloc(size_t size)
{
    return note_block(should_fail("malloc", FAULT_MEMORY, size) ? NULL : __libc_malloc(size), size, CALLER);
}

void *calloc(size_t nmemb, size_t size)
{
    size_t bytes;
    bool fails = __builtin_mul_overflow(nmemb, size, &bytes) || should_fail("calloc", FAULT_MEMORY, bytes);
    return note_block(fails ? NULL : __libc_malloc(bytes), bytes, CALLER);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    bool fails = should_fail("aligned_alloc", FAULT_MEMORY, size);
    return note_block(fails ? NULL : __libc_memalign(alignment, size), size, CALLER);
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    bool fails = should_fail("posix_memalign", FAULT_MEMORY, size);
    *memptr = note_block(fails ? NULL : __libc_memalign(alignment, size), size, CALLER);
    return *memptr ? 0 : ENOMEM;
}

void free(void *ptr)
{
    blocks_remove(ptr);
    __libc_free(ptr);
}

/* It always moves, which shows up a pointer that is kept into the old block. */
void *realloc(void *ptr, size_t size)
{
    void *block = note_block(should_fail("realloc", FAULT_MEMORY, size) ? NULL : __libc_malloc(size), size, CALLER);
    if (block && ptr) {
        size_t old_size = malloc_usable_size(ptr);
        memcpy(block, ptr, old_size < size ? old_size : size);
        blocks_remove(ptr);
        __libc_free(ptr);
    }
    return block;
}

/* ---- The rest. All take and return words, so one signature passes any of them on. ---- */

typedef long any_function(long a, long b, long c, long d, long e, long f, long g);
#define ARGUMENTS a, b, c, d, e, f, g

#define INTERPOSE(name)                                                             \
    static any_function *real_##name;                                               \
    static long pass_##name(long a, long b, long c, long d, long e, long f, long g) \
    {                                                                               \
        if (!real_##name)                                                           \
            real_##name = (any_function *)dlsym(RTLD_NEXT, #name);                  \
        return real_##name(ARGUMENTS);                                              \
    }                                                                               \
    any_function interposed_##name __asm__(#name);                                  \
    long interposed_##name(long a, long b, long c, long d, long e, long f, long g)

static long failure(long result, int error)
{
    errno = error;
    return result;
}

#define FAILS(name, kind, result, error)                                                      \
    INTERPOSE(name)                                                                           \
    {                                                                                         \
        return should_fail(#name, kind, 0) ? failure(result, error) : pass_##name(ARGUMENTS); \
    }

FAILS(open, FAULT_FILES, -1, EMFILE)
FAILS(open64, FAULT_FILES, -1, EMFILE)
FAILS(openat64, FAULT_FILES, -1, EMFILE)
FAILS(fopen64, FAULT_FILES, 0, EMFILE)
FAILS(opendir, FAULT_FILES, 0, EMFILE)
FAILS(getdents64, FAULT_FILES, -1, EIO)
FAILS(read, FAULT_FILES, -1, EIO)
FAILS(pread64, FAULT_FILES, -1, EIO)
FAILS(fsync, FAULT_FILES, -1, EIO)
FAILS(rename, FAULT_FILES, -1, ENOSPC)
FAILS(mkdir, FAULT_FILES, -1, ENOSPC)
FAILS(access, FAULT_FILES, -1, EIO)
FAILS(faccessat, FAULT_FILES, -1, EIO)
FAILS(stat64, FAULT_FILES, -1, EIO)
FAILS(lstat64, FAULT_FILES, -1, EIO)
FAILS(fstat64, FAULT_FILES, -1, EIO)
FAILS(readlink, FAULT_FILES, -1, EIO)
FAILS(realpath, FAULT_FILES, 0, EIO)
FAILS(getcwd, FAULT_FILES, 0, EACCES)
FAILS(fcntl64, FAULT_FILES, -1, EMFILE)
FAILS(mprotect, FAULT_MEMORY, -1, ENOMEM)
FAILS(pthread_create, FAULT_SYSTEM, EAGAIN, EAGAIN)
FAILS(pthread_key_create, FAULT_SYSTEM, EAGAIN, EAGAIN)
FAILS(__register_atfork, FAULT_SYSTEM, ENOMEM, ENOMEM)
FAILS(timer_create, FAULT_SYSTEM, -1, EAGAIN)
FAILS(inotify_init1, FAULT_SYSTEM, -1, EMFILE)
FAILS(inotify_add_watch, FAULT_SYSTEM, -1, ENOSPC)
FAILS(eventfd, FAULT_SYSTEM, -1, EMFILE)
FAILS(pipe2, FAULT_SYSTEM, -1, EMFILE)

INTERPOSE(write)
{
    if (!should_fail("write", FAULT_FILES, 0))
        return pass_write(ARGUMENTS);
    pass_write(a, (long)TORN_WRITE, sizeof TORN_WRITE - 1, d, e, f, g);
    return failure(-1, ENOSPC);
}

/* The descriptor is gone even so. A network file system reports a failed write this late. */
INTERPOSE(close)
{
    if (!should_fail("close", FAULT_FILES, 0))
        return pass_close(ARGUMENTS);
    if ((int)a > 2)
        pass_write(a, (long)TORN_WRITE, sizeof TORN_WRITE - 1, d, e, f, g);
    pass_close(ARGUMENTS);
    return failure(-1, EIO);
}

INTERPOSE(syscall)
{
    if ((a == SYS_openat || a == SYS_read || a == SYS_getcwd) && should_fail("a raw file call", FAULT_FILES, 0))
        return failure(-1, EIO);
    if (a == SYS_perf_event_open && should_fail("perf_event_open", FAULT_SYSTEM, 0))
        return failure(-1, EMFILE);
    if (a == SYS_timer_create && should_fail("timer_create", FAULT_SYSTEM, 0))
        return failure(-1, EAGAIN);
    return pass_syscall(ARGUMENTS);
}

static long note_mapping(long start, long size, long protection, long flags, void *caller)
{
    bool holds_pointers = (protection & PROT_WRITE) && (flags & MAP_ANONYMOUS);
    if (start != (long)MAP_FAILED && !(flags & MAP_FIXED))
        blocks_add((void *)start, (size_t)size, holds_pointers ? BLOCK_PAGES : BLOCK_FILE, caller);
    return start;
}

#define MAPS(name)                                                    \
    INTERPOSE(name)                                                   \
    {                                                                 \
        if (should_fail("mmap", FAULT_MEMORY, 0))                     \
            return failure((long)MAP_FAILED, ENOMEM);                 \
        return note_mapping(pass_##name(ARGUMENTS), b, c, d, CALLER); \
    }

MAPS(mmap)
MAPS(mmap64)

INTERPOSE(munmap)
{
    blocks_remove((void *)a);
    return pass_munmap(ARGUMENTS);
}
