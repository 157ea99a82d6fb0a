/*
 * System calls for the handler that go round libc's wrappers. ThreadSanitizer replaces those, and if one is called in
 * a handler just as another signal comes, it leaves the thread with every signal blocked (gcc 12, clang 14).
 */
#pragma once
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/clock.h"

static inline uint64_t direct_clock_ns(clockid_t clock)
{
    struct timespec now;
    return syscall(SYS_clock_gettime, clock, &now) == 0 ? timespec_ns(now) : 0;
}

static inline long direct_ioctl(int descriptor, unsigned long request, uintptr_t argument)
{
    return syscall(SYS_ioctl, descriptor, request, argument);
}
