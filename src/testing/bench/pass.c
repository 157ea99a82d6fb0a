#include "testing/bench/pass.h"

#include <math.h>
#include <sys/resource.h>

#include "model/merge.h"
#include "model/metric.h"
#include "runtime/thread.h"

#define PROFILE_HZ 10000
#define EMPTY_LOOPS 2.5      /* alignment alone can double the time of an empty loop */
#define DOUBT_OF_A_PAUSE 0.2 /* the share of its cost that may be left after subtracting it */

static long count_waits(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw : 0;
}

static void warn_of_session(const struct pass *pass, struct benchmark *benchmark)
{
    benchmark_warn(benchmark, "%s. %s", pass->kind == PASS_HEAP ? "Allocations were not counted" : "It has no profile",
                   prof_last_error());
}

/* As a scope, so that a test's fixture steps aside. */
static bool begin_session(struct pass *pass, struct benchmark *benchmark)
{
    static const prof_place_ place = {__FILE__, "a benchmark's untimed pass", __LINE__, 0};
    prof_options options = PROF_OPTIONS(.result = &pass->profile, .status = &pass->status, .mode = PROF_MODE_SAMPLE);
    if (pass->kind == PASS_HEAP) {
        options.collect = PROF_COLLECT_HEAP;
        options.heap_interval = 1;
    } else {
        options.hz = PROFILE_HZ;
        options.threads = PROF_THREADS_CURRENT;
        options.clock = benchmark_waits(benchmark) ? PROF_CLOCK_WALL : PROF_CLOCK_CPU;
    }
    pass->session = prof_scope_begin_(&options, &place);
    if (!pass->session)
        warn_of_session(pass, benchmark);
    return pass->session != 0;
}

static void end_session(struct pass *pass)
{
    if (pass->session)
        prof_scope_end_(&pass->session);
    pass->session = 0;
}

bool pass_begin(struct pass *pass, enum pass_kind kind, struct benchmark *benchmark)
{
    *pass = (struct pass){.kind = kind, .waits_before = count_waits()};
    return kind == PASS_TIMED || kind == PASS_COUNTED || begin_session(pass, benchmark);
}

/* A pause of the session covers all threads, but would cost a sampled pass system calls in every iteration. */
void pass_pause(struct pass *pass)
{
    if (pass->kind == PASS_TIMED)
        loop_timer_pause(&pass->timer);
    else if (pass->kind == PASS_HEAP)
        prof_pause();
    else if (pass->kind == PASS_PROFILE)
        profiler_enter();
}

void pass_resume(struct pass *pass)
{
    if (pass->kind == PASS_TIMED)
        loop_timer_resume(&pass->timer);
    else if (pass->kind == PASS_HEAP)
        prof_resume();
    else if (pass->kind == PASS_PROFILE)
        profiler_leave();
}

static void keep_times(const struct pass *pass, struct benchmark *benchmark)
{
    const struct loop_timer *timer = &pass->timer;
    bool waited = count_waits() > pass->waits_before;
    double iterations = (double)pass->iterations;
    double pauses_ns = timer->pauses ? (double)timer->pauses * loop_timer_pause_cost() : 0;
    double wall_ns = fmax((double)timer->wall_ns - pauses_ns, 0);
    double off_cpu_ns = fmin(fmax((double)timer->off_cpu_ns, 0), wall_ns);
    struct repetition repetition = {
        .iterations = pass->iterations,
        .wall_ns = wall_ns / iterations,
        .cpu_ns = (wall_ns - off_cpu_ns) / iterations,
        .empty_ns = EMPTY_LOOPS * loop_timer_empty_loop() + DOUBT_OF_A_PAUSE * pauses_ns / iterations,
        .waited = waited,
    };
    benchmark_add_repetition(benchmark, repetition);
}

static void keep_allocations(const struct pass *pass, struct benchmark *benchmark)
{
    benchmark->allocations =
        (double)profile_sum_by_id(pass->profile, PROF_METRIC_ALLOC_COUNT) / (double)pass->iterations;
    benchmark->allocated_bytes =
        (double)profile_sum_by_id(pass->profile, PROF_METRIC_ALLOC_BYTES) / (double)pass->iterations;
    benchmark->peak_bytes = (double)profile_sum_by_id(pass->profile, PROF_METRIC_PEAK_BYTES);
}

static void keep_profile(struct pass *pass, struct benchmark *benchmark)
{
    benchmark->sample_count += profile_sum_by_id(pass->profile, PROF_METRIC_SAMPLES);
    if (!benchmark->profile) {
        benchmark->profile = pass->profile;
        pass->profile = NULL;
    } else if (profile_merge(benchmark->profile, pass->profile) != PROF_OK) {
        benchmark_fail(benchmark, "%s", prof_last_error());
    }
}

void pass_end(struct pass *pass, struct benchmark *benchmark)
{
    if (pass->kind == PASS_COUNTED)
        return;
    end_session(pass);
    if (pass->kind == PASS_TIMED)
        keep_times(pass, benchmark);
    else if (!pass->profile && pass->status == PROF_OK)
        benchmark_fail(benchmark, "The body stopped the session that was measuring it");
    else if (!pass->profile)
        warn_of_session(pass, benchmark);
    else if (pass->kind == PASS_HEAP)
        keep_allocations(pass, benchmark);
    else
        keep_profile(pass, benchmark);
    pass_abandon(pass);
}

void pass_abandon(struct pass *pass)
{
    end_session(pass);
    prof_profile_free(pass->profile);
    pass->profile = NULL;
}
