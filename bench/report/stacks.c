/*
 * usage: stacks COUNT > FILE.pb.gz
 *
 * A profile of that many distinct stacks through a made-up program. Each leaves an earlier stack at a random place,
 * so they come in no order, as when a sampler empties its hash table. The writer then puts them in that of the tree.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"
#include "formats/pprof/pprof.h"

#define FUNCTION_COUNT 5000
#define CALLS_IN_A_FUNCTION 8
#define MAX_NEW_FRAMES 4
#define PERIOD_NS 1000000

static uint32_t random_below(size_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((state >> 33) % limit);
}

static void add_functions(prof_profile *profile)
{
    uint32_t module = profile_module(profile, (struct module){"/opt/service", "0123456789abcdef"});
    for (uint32_t i = 0; i < FUNCTION_COUNT; i++) {
        char name[40], file[40];
        snprintf(name, sizeof name, "service_function_%u", i);
        snprintf(file, sizeof file, "/src/service/part_%u.c", i / 25);
        profile_function(profile, (struct function){name, file, 1 + i % 25 * 40, module});
    }
}

static uint32_t add_call(prof_profile *profile, uint32_t node)
{
    uint32_t call = random_below(CALLS_IN_A_FUNCTION);
    uint32_t callee = 1 + (node_function(profile, node) * 31 + call * 617) % FUNCTION_COUNT;
    struct frame frame = {.function = callee, .line = profile->functions[callee].line + call};
    return profile_node(profile, node, profile_frame(profile, frame));
}

static void add_stacks(prof_profile *profile, size_t count)
{
    size_t time = profile_metric(profile, PROF_METRIC_TIME, false);
    size_t samples = profile_metric(profile, PROF_METRIC_SAMPLES, false);
    while (profile->sample_count <= count && profile_status(profile) == PROF_OK) {
        uint32_t node = random_below(profile->node_count);
        for (uint32_t left = 1 + random_below(MAX_NEW_FRAMES); left > 0; left--)
            node = add_call(profile, node);
        uint64_t hits = 1 + random_below(5);
        profile_add(profile, node, 0, samples, hits);
        profile_add(profile, node, 0, time, hits * PERIOD_NS);
    }
}

int main(int argc, char **argv)
{
    prof_profile *profile = argc == 2 ? profile_create() : NULL;
    if (!profile)
        return 2;
    profile->heading.clock = PROF_CLOCK_CPU;
    add_functions(profile);
    add_stacks(profile, strtoul(argv[1], NULL, 10));
    struct buffer bytes = {0};
    bool written = profile_status(profile) == PROF_OK && pprof_write(profile, &bytes) == PROF_OK &&
                   write_all(STDOUT_FILENO, bytes.data, bytes.size) == 0;
    buffer_free(&bytes);
    prof_profile_free(profile);
    return written ? 0 : 1;
}
