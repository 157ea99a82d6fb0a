/* Benchmark results, read from JSON in Google Benchmark's layout: its own, or libprof's. */
#pragma once
#include "base/error.h"
#include "base/hash.h"

struct function_share {
    const char *name;
    const char *caller; /* or "" */
    double self;        /* nanoseconds or instructions */
};

struct result {
    const char *name;
    double *costs; /* of one iteration, in nanoseconds or instructions: one for each repetition, in the order run */
    size_t count, capacity;
    const char *failure; /* or NULL */
    bool optimised_away;
    double family; /* its "family_index" in the file being read, or NaN */

    struct function_share *functions; /* by name, each name once */
    size_t function_count;
    double sample_count;

    UT_hash_handle hh;
};

/* NULL or 0 is unknown. */
struct machine {
    const char *host, *cpu_model;
    const char *compiler, *libc, *architecture;
    double cpu_count, mhz, cache_bytes;
};

enum benchmark_clock {
    BENCHMARK_WALL,
    BENCHMARK_CPU,
    /* Wall time without what other programs took: so CPU time, if it never waited. For our runs of one repetition. */
    BENCHMARK_OWN,
};

/* Start from {0}, with `clock` set. Strings are valid UTF-8 without control characters. */
struct results {
    enum benchmark_clock clock;
    struct result *by_name; /* iterates in the order of the file */
    struct machine machine;
    bool has_times, has_instructions; /* never both */
    bool is_of_later_release;         /* so libprof's additions were not read */
    struct pool *strings;
};

/* Adds to the results. An error starts with `source`, and gives the place. */
prof_status results_read(struct results *results, const char *text, size_t size, const char *source);

/* NULL if there is none. */
struct result *results_find(const struct results *results, const char *name);

void results_free(struct results *results);
