/* A benchmark program's command line. */
#pragma once
#include "base/buffer.h"

struct bench_flags {
    const char **filters; /* none chooses every benchmark */
    size_t filter_count;
    const char *json; /* or NULL */
    uint64_t repetitions;
    uint64_t min_time_ns; /* of a repetition */
    uint64_t max_time_ns; /* of the whole run */
    bool instructions, profile, no_allocations, list, help;
};

/* The strings are borrowed. Free it even on failure. */
prof_status bench_flags_parse(int argc, char **argv, struct bench_flags *flags);
void bench_flags_free(struct bench_flags *flags);

void bench_flags_append_help(struct buffer *out);
