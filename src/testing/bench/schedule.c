/* Runs a suite in rounds of one repetition each, so that a noisy spell costs every benchmark just one. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"
#include "testing/bench/loop.h"
#include "testing/bench/suite.h"

#define WARM_UP_SHARE 5                  /* a fifth of a repetition */
#define SHORTEST_REPETITION_NS NS_PER_MS /* to which the cap may press one */
#define SLOW_ITERATION_NS (100 * NS_PER_MS)

#define PROFILE_PASS_NS (150 * NS_PER_MS)
#define ENOUGH_SAMPLES 1000
#define MOST_PROFILE_PASSES 16 /* a timer gives only about 250 samples a second */

#define CLEAR_LINE "\r\033[K"

/* From a benchmark's last run. */
struct pace {
    double iteration_ns;
    double set_up_ns; /* all that was not the pass or its warm-up */
};

struct schedule {
    struct suite *suite;
    struct pace *paces;
    uint64_t deadline;
    uint64_t repetition_ns;
    bool shows_progress;
};

static double time_left(const struct schedule *schedule)
{
    return (double)schedule->deadline - (double)clock_ns(CLOCK_MONOTONIC);
}

static struct step plan_step(const struct schedule *schedule, size_t index, enum pass_kind kind)
{
    const uint64_t durations[] = {
        [PASS_TIMED] = schedule->repetition_ns,
        [PASS_HEAP] = schedule->repetition_ns < HEAP_PASS_NS ? schedule->repetition_ns : HEAP_PASS_NS,
        [PASS_PROFILE] = PROFILE_PASS_NS,
    };
    /* Set-up leaves the caches cold each time, but that is lost in a slow iteration. */
    bool is_slow = schedule->paces[index].iteration_ns > SLOW_ITERATION_NS;
    uint64_t warm_up_ns = (kind == PASS_HEAP ? durations[kind] : schedule->repetition_ns) / WARM_UP_SHARE + 1;
    return (struct step){kind, .warm_up_ns = is_slow ? 0 : warm_up_ns, .duration_ns = durations[kind]};
}

static double expected_ns(const struct schedule *schedule, size_t index, enum pass_kind kind)
{
    struct step step = plan_step(schedule, index, kind);
    const struct pace *pace = &schedule->paces[index];
    double warm_up_ns = step.warm_up_ns ? fmax((double)step.warm_up_ns, pace->iteration_ns) : 0;
    return pace->set_up_ns + warm_up_ns + fmax((double)step.duration_ns, pace->iteration_ns);
}

/*
 * The time that a repetition must leave: for all untimed passes, and for the remaining repetitions of benchmarks that
 * are far cheaper. So the cap falls on the slow ones.
 */
static double reserved_ns(const struct schedule *schedule, size_t index)
{
    const struct bench_flags *flags = schedule->suite->flags;
    double own_ns = expected_ns(schedule, index, PASS_TIMED), reserved = 0;
    for (size_t i = 0; i < schedule->suite->count; i++) {
        const struct benchmark *other = &schedule->suite->benchmarks[i];
        double repetition_ns = expected_ns(schedule, i, PASS_TIMED);
        if (other->failed)
            continue;
        if (repetition_ns < own_ns / 2)
            reserved += repetition_ns * (double)(flags->repetitions - other->repetition_count);
        if (!flags->no_allocations)
            reserved += expected_ns(schedule, i, PASS_HEAP);
        if (flags->profile)
            reserved += expected_ns(schedule, i, PASS_PROFILE);
    }
    /* Times matter more than the untimed passes. */
    return fmin(reserved, (double)flags->max_time_ns / 2);
}

static void show_progress(const struct schedule *schedule, const struct benchmark *benchmark, enum pass_kind kind)
{
    /* The name is cut, since a line that wrapped could not be taken away. */
    if (schedule->shows_progress && kind == PASS_TIMED)
        dprintf(STDERR_FILENO, CLEAR_LINE "repetition %zu of %zu: %.40s", benchmark->repetition_count + 1,
                (size_t)schedule->suite->flags->repetitions, benchmark->name);
    else if (schedule->shows_progress)
        dprintf(STDERR_FILENO, CLEAR_LINE "%s: %.40s", kind == PASS_HEAP ? "allocations" : "profile", benchmark->name);
}

static void run_once(struct schedule *schedule, size_t index, enum pass_kind kind)
{
    struct benchmark *benchmark = &schedule->suite->benchmarks[index];
    show_progress(schedule, benchmark, kind);
    struct loop loop = {.benchmark = benchmark, .step = plan_step(schedule, index, kind)};
    uint64_t began = clock_ns(CLOCK_MONOTONIC);
    loop_enter(&loop);
    benchmark->definition->function();
    loop_leave(&loop);
    if (kind == PASS_TIMED)
        schedule->paces[index] = (struct pace){
            .iteration_ns = loop.iteration_ns,
            .set_up_ns = (double)(clock_ns(CLOCK_MONOTONIC) - began - loop.total_ns),
        };
}

static void run_round(struct schedule *schedule, bool is_first)
{
    for (size_t i = 0; i < schedule->suite->count; i++) {
        const struct benchmark *benchmark = &schedule->suite->benchmarks[i];
        double needed = is_first ? 0 : expected_ns(schedule, i, PASS_TIMED) + reserved_ns(schedule, i);
        if (!benchmark->failed && needed < time_left(schedule))
            run_once(schedule, i, PASS_TIMED);
    }
}

/* False if there is no time for it. */
static bool try_untimed_pass(struct schedule *schedule, size_t index, enum pass_kind kind)
{
    bool fits = expected_ns(schedule, index, kind) < time_left(schedule);
    if (fits)
        run_once(schedule, index, kind);
    return fits;
}

static void run_untimed_round(struct schedule *schedule, enum pass_kind kind, const char *result)
{
    for (size_t i = 0; i < schedule->suite->count; i++) {
        struct benchmark *benchmark = &schedule->suite->benchmarks[i];
        if (!benchmark->failed && !try_untimed_pass(schedule, i, kind))
            benchmark_warn(benchmark, "The cap on time left no room for %s", result);
    }
}

static void fill_thin_profiles(struct schedule *schedule)
{
    for (size_t round = 1; round < MOST_PROFILE_PASSES; round++) {
        for (size_t i = 0; i < schedule->suite->count; i++) {
            const struct benchmark *benchmark = &schedule->suite->benchmarks[i];
            if (!benchmark->failed && benchmark->profile && benchmark->sample_count < ENOUGH_SAMPLES)
                try_untimed_pass(schedule, i, PASS_PROFILE);
        }
    }
}

/* In a large suite, repetitions get shorter before they get fewer. Half of the cap is left for all else. */
static uint64_t choose_repetition_ns(const struct suite *suite)
{
    uint64_t share = suite->flags->max_time_ns / 2 / suite->count / suite->flags->repetitions;
    share = share > SHORTEST_REPETITION_NS ? share : SHORTEST_REPETITION_NS;
    return suite->flags->min_time_ns < share ? suite->flags->min_time_ns : share;
}

prof_status suite_run(struct suite *suite)
{
    const struct bench_flags *flags = suite->flags;
    struct schedule schedule = {
        .suite = suite,
        .paces = calloc(suite->count, sizeof *schedule.paces),
        .deadline = clock_ns(CLOCK_MONOTONIC) + flags->max_time_ns,
        .repetition_ns = choose_repetition_ns(suite),
        .shows_progress = is_capable_terminal(STDERR_FILENO),
    };
    if (!schedule.paces)
        return fail_no_memory();
    suite->repetition_ns = schedule.repetition_ns;
    for (size_t round = 0; round < flags->repetitions && time_left(&schedule) > 0; round++)
        run_round(&schedule, round == 0);
    if (!flags->no_allocations)
        run_untimed_round(&schedule, PASS_HEAP, "counting allocations");
    if (flags->profile) {
        run_untimed_round(&schedule, PASS_PROFILE, "a profile");
        fill_thin_profiles(&schedule);
    }
    if (schedule.shows_progress)
        dprintf(STDERR_FILENO, CLEAR_LINE);
    for (size_t i = 0; i < suite->count; i++)
        benchmark_conclude(&suite->benchmarks[i], flags->repetitions);
    free(schedule.paces);
    return PROF_OK;
}
