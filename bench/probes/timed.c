/*
 * usage: timed plain|readings|counted|latency|timeline CALLS
 *
 * Prints the picoseconds of a call of a tiny function: as it is, between two readings of the counter, or with a probe.
 */
#include <prof.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/clock.h"
#include "runtime/counter.h"
#include "tests/support/work.h"

static volatile uint64_t total;

KEPT static void tiny(void)
{
    total += 0x12345;
}

int main(int argc, char **argv)
{
    uint64_t calls = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;
    if (calls == 0)
        return 2;
    bool has_readings = strcmp(argv[1], "readings") == 0, has_probe = !has_readings && strcmp(argv[1], "plain") != 0;
    prof_profile *profile = NULL;
    prof_options options = PROF_OPTIONS(.result = &profile, .probe = "tiny");
    if (has_probe && strcmp(argv[1], "counted") != 0 && prof_options_set(&options, argv[1], "true") != PROF_OK)
        return 1;
    if (has_probe && prof_start(&options) != PROF_OK)
        return 1;
    uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID), ticks = 0, counted = calls;
    for (uint64_t call = 0; has_readings && call < calls; call++) {
        uint64_t start = cpu_counter();
        tiny();
        ticks += cpu_counter() - start;
    }
    for (uint64_t call = 0; !has_readings && call < calls; call++)
        tiny();
    total = ticks;
    printf("%lu\n", 1000 * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began) / calls);
    if (has_probe && (prof_stop() != PROF_OK || prof_profile_total(profile, "tiny", PROF_METRIC_CALLS, &counted)))
        return 1;
    prof_profile_free(profile);
    return counted != calls;
}
