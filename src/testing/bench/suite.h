/* The benchmarks that a program has defined and its flags have chosen, and what is done with them. */
#pragma once
#include "testing/bench/benchmark.h"
#include "testing/bench/flags.h"

/* Of what the JSON has under "libprof". It is raised only when a reader of the last version would go wrong. */
#define BENCH_JSON_VERSION 1

struct suite {
    const struct bench_flags *flags;
    struct benchmark *benchmarks; /* by file, then by line, then by size as listed */
    size_t count;
    uint64_t repetition_ns; /* --min-time, or less if the cap asks for it; set by suite_run */
};

/* It is an error if there are none. Free it even on failure. */
prof_status suite_choose(const struct bench_flags *flags, struct suite *suite);
void suite_free(struct suite *suite);

/* Times and concludes each benchmark. */
prof_status suite_run(struct suite *suite);

/* The same for instructions. It first starts the program afresh, under callgrind. */
prof_status suite_count_instructions(struct suite *suite);

/* After either, for each definition that has enough sizes. */
prof_status suite_fit_complexities(struct suite *suite);

void suite_append_table(const struct suite *suite, struct buffer *out);

/* In Google Benchmark's layout. */
void suite_append_json(const struct suite *suite, struct buffer *out);
