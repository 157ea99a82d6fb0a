/* PROF_BENCH_LOOP_INTO: every repetition, and then the heap pass, in one loop of the caller's. */
#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "runtime/float_state.h"
#include "testing/bench/loop.h"

#define REPETITIONS 10
#define REPETITION_NS (20 * NS_PER_MS)
#define MAX_TIME_NS (2 * NS_PER_S) /* half of what Check gives a test */

/* On the heap, since a failed assertion may leave the caller's frame by longjmp. */
struct inline_loop {
    struct loop loop; /* first */
    struct benchmark benchmark;
    uint64_t token, began;
    prof_bench_stats *stats;
    size_t stats_size;
};

static bool plan_next_step(struct loop *loop)
{
    if (loop->step.kind == PASS_HEAP)
        return false;
    const struct inline_loop *self = (struct inline_loop *)loop;
    /* Room for one more, and for the heap pass. */
    double needed = (double)(clock_ns(CLOCK_MONOTONIC) - self->began) + 2 * fmax(loop->iteration_ns, REPETITION_NS);
    if (self->benchmark.repetition_count < REPETITIONS && needed < MAX_TIME_NS)
        loop->step = (struct step){.kind = PASS_TIMED, .duration_ns = REPETITION_NS};
    else
        loop->step = (struct step){.kind = PASS_HEAP, .duration_ns = HEAP_PASS_NS};
    return true;
}

static struct inline_loop *current_inline_loop(void)
{
    struct loop *loop = loop_current();
    return loop && loop->plan_next_step == plan_next_step ? (struct inline_loop *)loop : NULL;
}

static prof_bench_stats unmeasured(prof_status status)
{
    return (prof_bench_stats){.wall_ns = NAN,
                              .wall_low_ns = NAN,
                              .wall_high_ns = NAN,
                              .cpu_ns = NAN,
                              .allocations = NAN,
                              .allocated_bytes = NAN,
                              .peak_bytes = NAN,
                              .status = status};
}

static prof_bench_stats stats_of(const struct benchmark *benchmark)
{
    prof_bench_stats stats = {
        .wall_ns = benchmark->wall.median,
        .wall_low_ns = benchmark->wall.low,
        .wall_high_ns = benchmark->wall.high,
        .cpu_ns = benchmark->cpu.median,
        .allocations = benchmark->allocations,
        .allocated_bytes = benchmark->allocated_bytes,
        .peak_bytes = benchmark->peak_bytes,
        .repetitions = (uint32_t)benchmark->repetition_count,
        .outliers = (uint32_t)benchmark->wall.outliers,
        .optimised_away = benchmark->optimised_away,
        .noisy = benchmark->noisy,
    };
    for (size_t i = 0; i < benchmark->repetition_count; i++)
        stats.iterations += benchmark->repetitions[i].iterations;
    return stats;
}

/* The caller's struct may be of another release. Fields that this one lacks become zero. */
static void hand_back(prof_bench_stats *to, size_t size, prof_bench_stats stats)
{
    stats.size = size;
    if (to) {
        memset(to, 0, size);
        memcpy(to, &stats, size < sizeof stats ? size : sizeof stats);
    }
}

static void report(struct inline_loop *self)
{
    struct benchmark *benchmark = &self->benchmark;
    benchmark_conclude(benchmark, REPETITIONS);
    if (benchmark->failed) {
        log_failure(fail(PROF_ERR_INVALID, "%s: %s", benchmark->name, buffer_text(&benchmark->failure)));
        return;
    }
    FOR_EACH_WARNING(warning, benchmark)
        log_message(PROF_LOG_WARNING, "%s: %s", benchmark->name, warning);
    hand_back(self->stats, self->stats_size, stats_of(benchmark));
}

static void destroy(struct inline_loop *self)
{
    benchmark_free(&self->benchmark);
    free(self);
}

/* One that longjmp left, or that this loop stands in: there is no telling which. Its stats say that it failed. */
static void drop_earlier_loop(void)
{
    struct inline_loop *earlier = current_inline_loop();
    if (!earlier)
        return;
    loop_leave(&earlier->loop);
    log_failure(
        fail(PROF_ERR_INVALID, "%s: The loop was left by longjmp, or has another inside it", earlier->benchmark.name));
    destroy(earlier);
}

static uint64_t open_loop(prof_bench_stats *stats, size_t size, const char *file, int line)
{
    static _Atomic uint64_t last_token;
    hand_back(stats, size, unmeasured(PROF_ERR_INVALID));
    drop_earlier_loop();
    if (loop_current()) {
        prof_bench_fail("PROF_BENCH_LOOP_INTO is for other functions; in a PROF_BENCH, use PROF_BENCH_LOOP");
        return 0;
    }
    char *name;
    struct inline_loop *self = malloc(sizeof *self);
    if (!self || asprintf(&name, "%s:%d", file, line) < 0) {
        free(self);
        hand_back(stats, size, unmeasured(log_failure(fail_no_memory())));
        return 0;
    }
    *self = (struct inline_loop){
        .loop.benchmark = &self->benchmark,
        .loop.step = {.kind = PASS_TIMED, .warm_up_ns = REPETITION_NS, .duration_ns = REPETITION_NS},
        .loop.plan_next_step = plan_next_step,
        .benchmark = benchmark_named(name),
        .token = ++last_token,
        .began = clock_ns(CLOCK_MONOTONIC),
        .stats = stats,
        .stats_size = size,
    };
    if (!stats)
        benchmark_fail(&self->benchmark, "PROF_BENCH_LOOP_INTO has nowhere to put its stats: they are NULL");
    loop_enter(&self->loop);
    return self->token;
}

uint64_t prof_bench_open_(prof_bench_stats *stats, size_t size, const char *file, int line)
{
    int saved_errno = errno;
    uint64_t token = open_loop(stats, size, file, line);
    errno = saved_errno;
    return token;
}

void prof_bench_close_(const uint64_t *token)
{
    struct inline_loop *self = current_inline_loop();
    if (!self || self->token != *token)
        return;
    int saved_errno = errno;
    loop_leave(&self->loop);
    struct float_state floats = float_state_reset();
    report(self);
    float_state_restore(floats);
    destroy(self);
    errno = saved_errno;
}
