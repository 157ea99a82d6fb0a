/*
 * Empty blocks in a loop. It prints the CPU time of one in picoseconds, and the peak memory in KiB. The session's
 * options come from the environment.
 *
 * usage: blocks floor|zone|idle-zone|label MILLIONS
 */
#include <prof.h>
#include <stdlib.h>
#include <string.h>

#include "bench/peak.h"
#include "runtime/counter.h"
#include "tests/support/work.h"

#define BATCH 1000000

static volatile uint64_t last_reading;

static KEPT void read_counter_twice(void)
{
    for (int block = 0; block < BATCH; block++) {
        last_reading = cpu_counter();
        last_reading = cpu_counter();
    }
}

static KEPT void run_zones(void)
{
    for (int block = 0; block < BATCH; block++) {
        PROFILE_ZONE("step");
    }
}

static KEPT void run_labels(void)
{
    static const char *const routes[] = {"/", "/search", "/cart/checkout", "/account/orders"};
    for (int block = 0; block < BATCH; block++) {
        PROFILE_LABEL("route", routes[block % 4]);
    }
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    const char *kind = arguments[1];
    void (*run)(void) = strcmp(kind, "floor") == 0   ? read_counter_twice
                        : strcmp(kind, "label") == 0 ? run_labels
                                                     : run_zones;
    bool is_profiled = strcmp(kind, "zone") == 0 || strcmp(kind, "label") == 0;
    if (is_profiled && prof_start(&PROF_OPTIONS(.output = "blocks.pb.gz")) != PROF_OK)
        return 1;
    run(); /* maps the ring */
    uint64_t batches = strtoull(arguments[2], NULL, 10);
    uint64_t ns = CPU_NS_OF(for (uint64_t batch = 0; batch < batches; batch++) run());
    printf("%lu %ld\n", 1000 * ns / (batches * BATCH), peak_kib());
    return is_profiled && prof_discard() != PROF_OK;
}
