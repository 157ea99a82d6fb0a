#include "runtime/pages.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A mapping past this many works all the same, but mlockall takes it for the program's. */
#define MAX_LISTED 2048

static struct {
    _Atomic uintptr_t start, end; /* `start` claims the entry, and `end` is 0 until it is filled */
} listed[MAX_LISTED];

static void list(uintptr_t start, size_t size)
{
    uintptr_t page_mask = getauxval(AT_PAGESZ) - 1;
    for (size_t index = 0; index < MAX_LISTED; index++) {
        if (!listed[index].start && atomic_compare_exchange_strong(&listed[index].start, &(uintptr_t){0}, start)) {
            listed[index].end = (start + size + page_mask) & ~page_mask;
            return;
        }
    }
}

static size_t index_of(uintptr_t start)
{
    size_t index = 0;
    while (index < MAX_LISTED && listed[index].start != start)
        index++;
    return index;
}

static void *map_anonymous(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* After mlockall(MCL_FUTURE) a new mapping is locked, and counts against RLIMIT_MEMLOCK. One that grows is not new. */
static void *map_unlocked(size_t size)
{
    void *page = map_anonymous(1);
    if (page == MAP_FAILED)
        return MAP_FAILED;
    syscall(SYS_munlock, page, 1L);
    void *start = (void *)syscall(SYS_mremap, page, 1L, size, MREMAP_MAYMOVE);
    if (start == MAP_FAILED)
        munmap(page, 1);
    return start;
}

void *pages_map(size_t size)
{
    int saved_errno = errno;
    void *start = map_anonymous(size);
    /* The kernel refuses to discard locked pages. */
    bool is_locked = start == MAP_FAILED ? errno == EAGAIN : madvise(start, 1, MADV_DONTNEED) != 0 && errno == EINVAL;
    if (is_locked && start != MAP_FAILED)
        munmap(start, size);
    if (is_locked)
        start = map_unlocked(size);
    if (start != MAP_FAILED) {
        /* A huge page would turn the first record into 2 MiB, zeroed inside a signal handler. */
        madvise(start, size, MADV_NOHUGEPAGE);
        list((uintptr_t)start, size);
    }
    errno = saved_errno;
    return start == MAP_FAILED ? NULL : start;
}

void pages_disown(const void *start)
{
    size_t index = index_of((uintptr_t)start);
    if (index < MAX_LISTED) {
        listed[index].end = 0;
        listed[index].start = 0;
    }
}

void pages_unmap(void *start, size_t size)
{
    if (!start)
        return;
    pages_disown(start);
    int saved_errno = errno;
    munmap(start, size);
    errno = saved_errno;
}

bool pages_adopt(const void *start, size_t size)
{
    if (index_of((uintptr_t)start) < MAX_LISTED)
        return false;
    int saved_errno = errno;
    if (madvise((void *)start, 1, MADV_COLD) != 0 && errno == EINVAL) /* refused for locked pages */
        syscall(SYS_munlock, start, size);
    errno = saved_errno;
    list((uintptr_t)start, size);
    return true;
}

bool pages_find_own(struct page_range *range)
{
    struct page_range lowest = {range->end, range->end};
    for (size_t index = 0; index < MAX_LISTED; index++) {
        struct page_range own = {listed[index].start, listed[index].end};
        if (own.start && own.start < lowest.start && own.end > range->start)
            lowest = own;
    }
    if (lowest.start == range->end)
        return false;
    range->start = lowest.start > range->start ? lowest.start : range->start;
    range->end = lowest.end < range->end ? lowest.end : range->end;
    return true;
}
