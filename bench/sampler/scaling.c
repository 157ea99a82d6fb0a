/*
 * Prints the memory that a session took, in KiB, and the time of its stop, in milliseconds.
 *
 * usage: scaling STACKS THREADS MILLISECONDS     the stacks and the CPU time are shared among the threads
 */
#include <prof.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/peak.h"
#include "runtime/clock.h"
#include "runtime/random.h"

#define LEVELS 20
#define MAX_THREADS 256

static uint64_t stacks_each, cpu_ns_each;

/* Each bit of `path` chooses one of two call sites. */
__attribute__((noinline)) static void walk(uint64_t path, int level)
{
    if (level == 0) {
        for (long left = 20000; left > 0; left--)
            __asm__ volatile("");
    } else if (path & 1) {
        walk(path >> 1, level - 1);
        __asm__ volatile("nop");
    } else {
        walk(path >> 1, level - 1);
        __asm__ volatile("");
    }
}

static void *work(void *number)
{
    uint64_t random = (uintptr_t)number;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < cpu_ns_each)
        for (int batch = 0; batch < 50; batch++)
            walk(mix_bits((uintptr_t)number * stacks_each + random_below(&random, stacks_each)), LEVELS);
    return NULL;
}

int main(int argc, char **argv)
{
    uintptr_t count = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;
    if (count == 0 || count > MAX_THREADS)
        return 2;
    stacks_each = strtoul(argv[1], NULL, 10) / count;
    cpu_ns_each = strtoul(argv[3], NULL, 10) * NS_PER_MS / count;
    pthread_t threads[MAX_THREADS];

    long before = peak_kib();
    if (prof_start(&PROF_OPTIONS(.output = "scaling.prof", .hz = 10000)) != PROF_OK)
        return 1;
    for (uintptr_t number = 0; number < count; number++)
        pthread_create(&threads[number], NULL, work, (void *)number);
    for (uintptr_t number = 0; number < count; number++)
        pthread_join(threads[number], NULL);
    uint64_t began = clock_ns(CLOCK_MONOTONIC);
    if (prof_stop() != PROF_OK)
        return 1;
    printf("%ld %f\n", peak_kib() - before, (double)(clock_ns(CLOCK_MONOTONIC) - began) / 1e6);
    return 0;
}
