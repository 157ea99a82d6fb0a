/* The kernel can't be told to leave mappings out, so the program's are locked one by one. */
#include "process/memory_lock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/io.h"
#include "runtime/pages.h"
#include "runtime/thread.h"

#define MAPS_SIZE_MAX (64 * 1024 * 1024)

enum action {
    COUNT,
    LOCK,
    LOCK_ON_FAULT
};

/* Acts on what is not ours of a mapping, and returns how much that is. Like mlockall, it ignores what can't be read. */
static size_t act_on_mapping(struct page_range mapping, enum action action)
{
    size_t total = 0;
    while (mapping.start < mapping.end) {
        struct page_range own = mapping;
        if (!pages_find_own(&own))
            own.start = mapping.end;
        size_t size = own.start - mapping.start;
        if (size && action == LOCK)
            mlock((void *)mapping.start, size);
        if (size && action == LOCK_ON_FAULT)
            mlock2((void *)mapping.start, size, MLOCK_ONFAULT);
        total += size;
        mapping.start = own.end;
    }
    return total;
}

/* A line starts with "start-end permissions". */
static size_t act_on_mappings(const char *maps, bool accessible, enum action action)
{
    size_t total = 0;
    for (const char *line = maps; *line; line += strcspn(line, "\n"), line += *line != '\0') {
        char *rest;
        struct page_range mapping = {.start = strtoull(line, &rest, 16)};
        mapping.end = strtoull(rest + 1, &rest, 16);
        if ((strncmp(rest, " ---", 4) != 0) == accessible)
            total += act_on_mapping(mapping, action);
    }
    return total;
}

static void unlock_own_pages(void)
{
    for (struct page_range own = {0, UINTPTR_MAX}; pages_find_own(&own);
         own = (struct page_range){own.end, UINTPTR_MAX})
        munlock((void *)own.start, own.end - own.start);
}

/* Inaccessible mappings are not counted, and come last: they include 64 MiB that malloc sets aside for our thread. */
static int lock_mappings(const char *maps, int flags, int (*real_mlockall)(int))
{
    struct rlimit limit;
    if (real_mlockall(flags | MCL_ONFAULT) == 0)
        unlock_own_pages();
    else if (errno != ENOMEM)
        return errno;
    else if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || act_on_mappings(maps, true, COUNT) > limit.rlim_cur)
        return ENOMEM;
    if (flags & MCL_FUTURE)
        real_mlockall(flags & ~MCL_CURRENT);
    act_on_mappings(maps, true, flags & MCL_ONFAULT ? LOCK_ON_FAULT : LOCK);
    act_on_mappings(maps, false, flags & MCL_ONFAULT ? LOCK_ON_FAULT : LOCK);
    return 0;
}

int memory_lock_all(int flags, int (*real_mlockall)(int))
{
    if (!(flags & MCL_CURRENT))
        return real_mlockall(flags);
    int saved_errno = errno, error = 0;
    struct buffer maps = {0};
    profiler_enter();
    if (read_path("/proc/thread-self/maps", MAPS_SIZE_MAX, &maps) == 0)
        error = lock_mappings(buffer_text(&maps), flags, real_mlockall);
    else if (real_mlockall(flags) == 0)
        unlock_own_pages();
    else
        error = errno;
    buffer_free(&maps);
    profiler_leave();
    errno = error ? error : saved_errno;
    return error ? -1 : 0;
}
