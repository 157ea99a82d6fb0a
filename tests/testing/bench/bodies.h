/* Bodies whose cost is known on any machine, however busy. */
#pragma once
#include <prof_test.h>
#include <stdlib.h>
#include <time.h>

static inline uint64_t cpu_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Takes at least this much CPU time, and hardly more. */
static inline void burn_us(uint64_t us)
{
    for (uint64_t end = cpu_now() + us * 1000; cpu_now() < end;)
        continue;
}

static inline void sleep_us(long us)
{
    nanosleep(&(struct timespec){us / 1000000, us % 1000000 * 1000}, NULL);
}

static inline void allocate(size_t size)
{
    void *block = malloc(size);
    PROF_KEEP(block);
    free(block);
}
