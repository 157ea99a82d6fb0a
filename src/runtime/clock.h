/* Clocks in nanoseconds. Signal-safe. */
#pragma once
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

static inline uint64_t timespec_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

/* Whether some thread has given up the processor's counter, with PR_SET_TSC. libc's clocks would crash on it. */
__attribute__((weak, visibility("hidden"))) atomic_bool counter_is_forbidden; /* weak: one for all who include this */

/* 0 if the clock can't be read, as that of a thread that has ended; errno is set then. */
static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    bool asks_kernel = atomic_load_explicit(&counter_is_forbidden, memory_order_relaxed);
    return (asks_kernel ? syscall(SYS_clock_gettime, clock, &now) : clock_gettime(clock, &now)) == 0 ? timespec_ns(now)
                                                                                                     : 0;
}

static inline struct timespec timespec_of(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / NS_PER_S), .tv_nsec = (long)(ns % NS_PER_S)};
}

/* Not for hot paths. A signal does not shorten it. */
static inline void nap_ns(uint64_t ns)
{
    struct timespec length = timespec_of(ns);
    while (nanosleep(&length, &length) != 0 && errno == EINTR)
        continue;
}

/* The kernel keeps three CPU clocks for a thread. The first two may move only on a tick. */
enum cpu_clock_kind {
    CPU_CLOCK_USER_AND_SYSTEM,
    CPU_CLOCK_USER,
    CPU_CLOCK_EXACT,
};

/* The encoding is kernel ABI (include/linux/posix-timers_types.h). A tid of 0 is the caller. */
static inline clockid_t thread_cpu_clock(pid_t tid, enum cpu_clock_kind kind)
{
    const unsigned per_thread = 4;
    return (clockid_t)(~(unsigned)tid << 3 | per_thread | kind);
}
