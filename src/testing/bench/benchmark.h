/* One benchmark at one size: what was measured, and what that comes to. */
#pragma once
#include <string.h>

#include "base/buffer.h"
#include "prof_test.h"
#include "testing/bench/complexity.h"
#include "testing/bench/statistics.h"

/* The times are for one iteration. */
struct repetition {
    uint64_t iterations;
    double wall_ns, cpu_ns;
    double empty_ns; /* up to this, it can't be told from a body that does nothing */
    bool waited;     /* the thread gave up the CPU of its own accord */
};

struct function_cost {
    const char *name, *file;
    const char *caller; /* the one that it spent most under, or "" */
    double self;        /* for one iteration: nanoseconds, or instructions */
};

struct benchmark {
    char *name;
    const prof_bench_definition_ *definition; /* NULL for PROF_BENCH_LOOP_INTO */
    size_t family, instance;                  /* the index of its definition among those chosen, and of its size */

    struct repetition *repetitions;
    size_t repetition_count, repetition_capacity;
    uint64_t items, bytes;               /* handled by an iteration; 0 if not said */
    double allocations, allocated_bytes; /* by an iteration; NaN if not counted */
    double peak_bytes;                   /* in the whole pass that counted them; NaN likewise */
    prof_profile *profile;
    uint64_t sample_count; /* in the profile */

    bool failed;
    struct buffer failure;
    struct buffer warnings; /* each ends with a zero byte */

    /* benchmark_conclude fills these. */
    struct estimate wall, cpu;
    double instructions; /* of an iteration, if they were counted in place of time */
    uint64_t counted_iterations;
    enum complexity complexity; /* over all sizes of its definition; the first size has it */
    bool optimised_away, noisy;
    struct function_cost *costs; /* the costliest first */
    size_t cost_count;
};

#define FOR_EACH_WARNING(warning, benchmark)                                           \
    for (const char *(warning) = buffer_text(&(benchmark)->warnings);                  \
         (warning) < buffer_text(&(benchmark)->warnings) + (benchmark)->warnings.size; \
         (warning) += strlen(warning) + 1)

/* Takes `name` over. */
struct benchmark benchmark_named(char *name);
void benchmark_free(struct benchmark *benchmark);

/* The first failure is kept. Neither text ends with a full stop. */
void benchmark_fail(struct benchmark *benchmark, const char *format, ...) PRINTF_LIKE(2);
void benchmark_warn(struct benchmark *benchmark, const char *format, ...) PRINTF_LIKE(2);

void benchmark_add_repetition(struct benchmark *benchmark, struct repetition repetition);

/* Whether it blocks in most repetitions, as on a file or another thread. */
bool benchmark_waits(const struct benchmark *benchmark);

/* Once, after all of its runs. `wanted` is how many repetitions it should have had. */
void benchmark_conclude(struct benchmark *benchmark, size_t wanted);

/* In place of that, for a benchmark whose profile has the instructions of so many iterations. */
void benchmark_conclude_counts(struct benchmark *benchmark, uint64_t iterations);
