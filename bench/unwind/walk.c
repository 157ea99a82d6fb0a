/* Prints the median nanoseconds of one walk.  usage: walk ours|libunwind DEPTH warm|cold */
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/clock.h"
#include "unwind/unwind.h"

#define FRAMES_MAX 128
#define ROUNDS 101
#define WARM_WALKS 1000
#define EVICTING_BYTES ((size_t)64 << 20)

static bool is_ours, is_cold;
static int levels_left;

static int compare(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) - (*(const uint64_t *)left < *(const uint64_t *)right);
}

static void evict_caches(void)
{
    static volatile char filler[EVICTING_BYTES];
    for (size_t i = 0; i < EVICTING_BYTES; i += 64)
        filler[i]++;
}

__attribute__((noinline)) static void measure(void)
{
    static code_id frames[FRAMES_MAX];
    static void *addresses[FRAMES_MAX];
    uint64_t times[ROUNDS];
    size_t depth = 0;
    int walks = is_cold ? 1 : WARM_WALKS;
    for (int round = 0; round < ROUNDS; round++) {
        if (is_cold)
            evict_caches();
        clock_ns(CLOCK_MONOTONIC); /* so that the clock's own code is warm */
        uint64_t began = clock_ns(CLOCK_MONOTONIC);
        for (int i = 0; i < walks; i++)
            depth = is_ours ? unwind_here(frames, FRAMES_MAX) : (size_t)unw_backtrace(addresses, FRAMES_MAX);
        times[round] = clock_ns(CLOCK_MONOTONIC) - began;
    }
    qsort(times, ROUNDS, sizeof *times, compare);
    uint64_t median = times[ROUNDS / 2];
    printf("%f %zu\n", (double)median / walks, depth);
}

/* Each level is a function of its own, as in a real stack. */
#define LEVEL(name, next)                                        \
    __attribute__((noinline)) static void name(void)             \
    {                                                            \
        if (--levels_left > 0)                                   \
            next();                                              \
        else                                                     \
            measure();                                           \
        __asm__ volatile(".rept 50; nop; .endr" : : : "memory"); \
    }
#define FIVE_LEVELS(name, next) \
    LEVEL(name##4, next) LEVEL(name##3, name##4) LEVEL(name##2, name##3) LEVEL(name##1, name##2) LEVEL(name, name##1)

FIVE_LEVELS(fifth, measure) // NOLINT(bugprone-branch-clone)
FIVE_LEVELS(fourth, fifth)
FIVE_LEVELS(third, fourth)
FIVE_LEVELS(second, third)
FIVE_LEVELS(first, second)

int main(int argc, char **argv)
{
    const int other_frames = 5; /* measure, main, and three that start the program */
    if (argc != 4)
        return EXIT_FAILURE;
    is_ours = strcmp(argv[1], "ours") == 0;
    levels_left = (int)strtol(argv[2], NULL, 10) - other_frames;
    is_cold = strcmp(argv[3], "cold") == 0;
    unwind_prepare();
    first();
    return EXIT_SUCCESS;
}
