/* usage: steps counted|trapped. Sorts, and prints the number of instructions and the nanoseconds that they took. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "prof.h"
#include "runtime/clock.h"
#include "runtime/trap_flag.h"

#define ITEMS 300

static volatile uint64_t traps;

static int compare(const void *one, const void *other)
{
    return *(const int *)one - *(const int *)other;
}

static uint64_t time_sorting(void)
{
    static int items[ITEMS];
    uint64_t began = clock_ns(CLOCK_MONOTONIC);
    for (int i = 0; i < ITEMS; i++)
        items[i] = i * 7919 % ITEMS;
    qsort(items, ITEMS, sizeof *items, compare);
    return clock_ns(CLOCK_MONOTONIC) - began;
}

static void count_trap(int number)
{
    traps += number == SIGTRAP;
}

int main(int argc, char **argv)
{
    uint64_t ns, count = 0;
    if (argc > 1 && strcmp(argv[1], "trapped") == 0) {
        signal(SIGTRAP, count_trap);
        trap_flag_exchange(true);
        ns = time_sorting();
        trap_flag_exchange(false);
        count = traps;
    } else {
        prof_profile *profile;
        ns = PROFILE_CALL(NULL, time_sorting(), .result = &profile, .collect = PROF_COLLECT_INSTRUCTIONS);
        if (prof_profile_total(profile, NULL, PROF_METRIC_INSTRUCTIONS, &count) != PROF_OK)
            return 1;
        prof_profile_free(profile);
    }
    printf("%lu %lu\n", count, ns);
}
