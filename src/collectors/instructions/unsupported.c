/* The instructions collector, on a processor that can't single-step a thread by itself. */
#include "base/error.h"
#include "collectors/collector.h"

static bool is_wanted(const struct collector_settings *settings)
{
    return settings->collect & PROF_COLLECT_INSTRUCTIONS;
}

static prof_status refuse(const struct collector_settings *settings, void **opened)
{
    (void)settings;
    (void)opened;
    return fail(
        PROF_ERR_UNAVAILABLE,
        "Instructions can be counted in a scope only on x86-64. Write a benchmark and run it with --instructions");
}

const struct collector instructions_collector = {.name = "instructions", .is_wanted = is_wanted, .open = refuse};
