#include "testing/bench/benchmark.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/pool.h"
#include "model/metric.h"
#include "model/summary.h"

/* A benchmark is noisy if its median is unsure by more than this share, or it lost more of its time to others. */
#define TOLERATED_NOISE 0.05

#define EMPTY_LOOP_INSTRUCTIONS 3 /* a subtraction, a branch, and a share of the calls around the loop */
#define KEEP_ADVICE "Pass its result, and the address of its input, to PROF_KEEP"

struct benchmark benchmark_named(char *name)
{
    return (struct benchmark){.name = name, .allocations = NAN, .allocated_bytes = NAN, .peak_bytes = NAN};
}

void benchmark_free(struct benchmark *benchmark)
{
    free(benchmark->name);
    free(benchmark->repetitions);
    free(benchmark->costs);
    prof_profile_free(benchmark->profile);
    buffer_free(&benchmark->failure);
    buffer_free(&benchmark->warnings);
}

/* With its zero byte. It may hold the user's text, which must be fit for JSON and for a terminal. */
__attribute__((format(printf, 2, 0))) static void append_sentence(struct buffer *out, const char *format,
                                                                  va_list arguments)
{
    struct buffer text = {0};
    struct pool *pool = NULL;
    buffer_vprintf(&text, format, arguments);
    const char *clean = text.failed ? NULL : pool_text(&pool, buffer_text(&text), text.size);
    clean = clean ? clean : "Out of memory";
    buffer_append(out, clean, strlen(clean) + 1);
    pool_free(&pool);
    buffer_free(&text);
}

void benchmark_fail(struct benchmark *benchmark, const char *format, ...)
{
    if (benchmark->failed)
        return;
    benchmark->failed = true;
    va_list arguments;
    va_start(arguments, format);
    append_sentence(&benchmark->failure, format, arguments);
    va_end(arguments);
}

void benchmark_warn(struct benchmark *benchmark, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append_sentence(&benchmark->warnings, format, arguments);
    va_end(arguments);
}

void benchmark_add_repetition(struct benchmark *benchmark, struct repetition repetition)
{
    if (ARRAY_RESERVE(benchmark->repetitions, benchmark->repetition_capacity, benchmark->repetition_count + 1))
        benchmark->repetitions[benchmark->repetition_count++] = repetition;
    else
        benchmark_fail(benchmark, "Out of memory");
}

bool benchmark_waits(const struct benchmark *benchmark)
{
    size_t waited = 0;
    for (size_t i = 0; i < benchmark->repetition_count; i++)
        waited += benchmark->repetitions[i].waited;
    return waited > benchmark->repetition_count / 2;
}

/* ---- Times ---- */

static void estimate_times(struct benchmark *benchmark)
{
    size_t count = benchmark->repetition_count, empty = 0;
    double *wall = calloc(2 * count, sizeof *wall);
    if (!wall) {
        benchmark_fail(benchmark, "Out of memory");
        return;
    }
    double *cpu = wall + count;
    for (size_t i = 0; i < count; i++) {
        wall[i] = benchmark->repetitions[i].wall_ns;
        cpu[i] = benchmark->repetitions[i].cpu_ns;
        empty += cpu[i] <= benchmark->repetitions[i].empty_ns && !benchmark->repetitions[i].waited;
    }
    benchmark->wall = estimate_median(wall, count);
    benchmark->cpu = estimate_median(cpu, count);
    benchmark->optimised_away = empty > count / 2;
    free(wall);
}

static void warn_of_noise(struct benchmark *benchmark)
{
    const struct estimate *wall = &benchmark->wall;
    double lost = 1 - benchmark->cpu.median / wall->median;
    double doubt = (wall->high - wall->low) / 2 / wall->median;
    bool was_crowded = lost > TOLERATED_NOISE && !benchmark_waits(benchmark);
    if (was_crowded)
        benchmark_warn(benchmark, "The machine is too noisy: other work had the CPU for %.0f%% of the time",
                       lost * 100);
    else if (doubt > TOLERATED_NOISE)
        benchmark_warn(benchmark, "The machine or the body is too noisy: the median is unsure by %.0f%%", doubt * 100);
    benchmark->noisy = was_crowded || doubt > TOLERATED_NOISE;
}

/* ---- Functions ---- */

static int compare_costs(const void *one, const void *other)
{
    const struct function_cost *a = one, *b = other;
    int order = compare_reals(&b->self, &a->self);
    return order ? order : strcmp(a->name, b->name);
}

static uint32_t main_caller(const struct summary *summary, size_t metric, size_t function)
{
    uint32_t caller = 0;
    uint64_t most = 0;
    for (size_t i = 1; i < summary->edge_count; i++) {
        const struct edge *edge = &summary->edges[i];
        uint64_t cost = cost_at(summary->edge_costs, metric, i).total;
        if (edge->callee == function && edge->caller != function && cost > most) {
            most = cost;
            caller = edge->caller;
        }
    }
    return caller;
}

static void share_out(struct benchmark *benchmark, const struct summary *summary, size_t metric, double divisor)
{
    const prof_profile *profile = benchmark->profile;
    for (size_t i = 1; i < profile->function_count; i++) {
        uint64_t self = cost_at(summary->function_costs, metric, i).self;
        if (self > 0)
            benchmark->costs[benchmark->cost_count++] = (struct function_cost){
                .name = profile->functions[i].name,
                .file = profile->functions[i].file,
                .caller = profile->functions[main_caller(summary, metric, i)].name,
                .self = (double)self / divisor,
            };
    }
    qsort(benchmark->costs, benchmark->cost_count, sizeof *benchmark->costs, compare_costs);
}

/* A function's cost is its part of the profile, over `divisor`. */
static void list_costs(struct benchmark *benchmark, prof_metric metric, double divisor)
{
    struct summary summary;
    benchmark->costs = calloc(benchmark->profile->function_count, sizeof *benchmark->costs);
    if (!benchmark->costs || summary_build(benchmark->profile, SUMMARY_EDGES, &summary) != PROF_OK) {
        benchmark_fail(benchmark, "Out of memory");
        return;
    }
    share_out(benchmark, &summary, profile_metric_index(benchmark->profile, metric), divisor);
    summary_free(&summary);
}

void benchmark_conclude(struct benchmark *benchmark, size_t wanted)
{
    if (benchmark->repetition_count == 0)
        benchmark_fail(benchmark, "Time ran out before its turn; raise --max-time");
    else if (!benchmark->failed)
        estimate_times(benchmark);
    if (benchmark->failed)
        return;
    if (benchmark->repetition_count < wanted)
        benchmark_warn(benchmark, "The cap on time left room for only %zu of %zu repetitions",
                       benchmark->repetition_count, wanted);
    if (benchmark->optimised_away)
        benchmark_warn(benchmark, "The body was optimised away, or is too short to time: it takes about as long as an "
                                  "empty one. " KEEP_ADVICE);
    else
        warn_of_noise(benchmark);
    /* The profile gives only the shares: sampling slows its pass, and the timed ones know better what the whole is. */
    if (benchmark->profile)
        list_costs(benchmark, PROF_METRIC_TIME,
                   (double)profile_sum_by_id(benchmark->profile, PROF_METRIC_TIME) / benchmark->wall.median);
}

void benchmark_conclude_counts(struct benchmark *benchmark, uint64_t iterations)
{
    benchmark->counted_iterations = iterations;
    benchmark->instructions =
        (double)profile_sum_by_id(benchmark->profile, PROF_METRIC_INSTRUCTIONS) / (double)iterations;
    benchmark->optimised_away = benchmark->instructions < EMPTY_LOOP_INSTRUCTIONS;
    if (benchmark->optimised_away)
        benchmark_warn(benchmark, "The body was optimised away. " KEEP_ADVICE);
    list_costs(benchmark, PROF_METRIC_INSTRUCTIONS, (double)iterations);
}
