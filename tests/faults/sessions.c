/* Scenarios that record. Each does work whose counts are known. */
#include <glob.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/faults/cases.h"

#include "base/error.h"
#include "model/metric.h"
#include "model/query.h"
#include "prof_test.h"
#include "tests/testing/subjects/subjects.h"

#define CALLS 10
#define EVERYTHING .collect = PROF_COLLECT_TIME | PROF_COLLECT_HEAP | PROF_COLLECT_LOCKS, .heap_interval = 1

static uint64_t blocks; /* the work's own allocations fail too */
static prof_profile *result;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *help(void *unused)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    return unused;
}

KEPT static void take_block(void)
{
    kept_block = malloc(100);
    blocks += kept_block != NULL;
    free(kept_block);
    kept_block = NULL;
}

KEPT static void do_work(void)
{
    PROFILE_LABEL("phase", "work");
    PROFILE_ZONE("work");
    pthread_t helper;
    pthread_mutex_lock(&mutex);
    bool has_helper = pthread_create(&helper, NULL, help, NULL) == 0;
    call_leaf(CALLS);
    take_block();
    heavy(1);
    pthread_mutex_unlock(&mutex);
    if (has_helper)
        pthread_join(helper, NULL);
}

static void reset(void)
{
    blocks = 0;
    result = NULL;
}

static uint64_t total(const prof_profile *profile, const char *function, prof_metric metric)
{
    uint64_t value;
    return profile_total(profile, function, metric, &value) == PROF_OK ? value : 0;
}

/* It frees the profile. */
static bool holds_work(prof_profile *profile, uint64_t calls)
{
    if (!profile)
        return false;
    observe_notes(profile);
    uint64_t found_blocks = total(profile, "take_block", PROF_METRIC_ALLOC_COUNT),
             found_calls = total(profile, "leaf", PROF_METRIC_CALLS);
    bool has_time = profile_metric_index(profile, PROF_METRIC_TIME) != NO_METRIC;
    bool is_right = found_blocks == blocks && found_calls == calls && has_time;
    if (!is_right)
        set_error("%" PRIu64 " of %" PRIu64 " blocks, %" PRIu64 " of %" PRIu64 " calls", found_blocks, blocks,
                  found_calls, calls);
    prof_profile_free(profile);
    return is_right;
}

/* ---- prof_start, with each way to measure time ---- */

static const prof_options measurements[] = {
    {.mode = PROF_MODE_COUNT, .format = "pprof,text,callgrind,pstats,folded,html"},
    {.mode = PROF_MODE_SAMPLE, .clock = PROF_CLOCK_WALL, .engine = PROF_ENGINE_TIMER},
    {.mode = PROF_MODE_SAMPLE, .engine = PROF_ENGINE_ITIMER, .threads = PROF_THREADS_CURRENT},
    {.mode = PROF_MODE_TRACE, .latency = PROF_ON, .clock = PROF_CLOCK_WALL},
    {.mode = PROF_MODE_SAMPLE, .focus = "do_work"},
    {.mode = PROF_MODE_SAMPLE, .slow = 1000},
};
static prof_options measurement;

static void run_session(void)
{
    prof_options options =
        PROF_OPTIONS(.output = "run.pb.gz", .dir = "out/deep", .result = &result, EVERYTHING, .mode = measurement.mode,
                     .format = measurement.format, .clock = measurement.clock, .engine = measurement.engine,
                     .threads = measurement.threads, .latency = measurement.latency, .focus = measurement.focus,
                     .slow = measurement.slow);
    if (observe(prof_start(&options)) != PROF_OK)
        return;
    do_work();
    if (!measurement.format)
        observe(prof_flush());
    observe(prof_pause());
    observe(prof_resume());
    do_work();
    observe(prof_stop());
}

static bool is_session_right(void)
{
    uint64_t calls = measurement.mode == PROF_MODE_SAMPLE ? 0 : 2 * CALLS;
    bool is_right = holds_work(result, calls);
    return holds_work(load_if_present("out/deep/run.pb.gz"), calls) && is_right &&
           (!measurement.format || (file_exists("out/deep/run.prof") && file_exists("out/deep/run.html")));
}

START_TEST(sessions)
{
    measurement = measurements[_i];
    sweep(&(struct scenario){reset, run_session, is_session_right});
}
END_TEST

START_TEST(a_session_with_a_full_heap)
{
    measurement = measurements[0];
    sweep_full_heap(&(struct scenario){reset, run_session, is_session_right});
}
END_TEST

/* ---- A scope that runs again ---- */

static char scope_output[32];

static void name_scope(void)
{
    static int runs;
    reset();
    snprintf(scope_output, sizeof scope_output, "scope%d.pb.gz", runs++);
}

static void run_passes(void)
{
    for (int pass = 0; pass < 3; pass++) {
        prof_status status;
        PROFILE_CALL(scope_output, do_work(), EVERYTHING, .mode = PROF_MODE_COUNT, .status = &status);
        observe(status);
    }
}

static bool are_passes_right(void)
{
    return holds_work(load_if_present(scope_output), 3 * CALLS);
}

START_TEST(repeated_scopes)
{
    sweep(&(struct scenario){name_scope, run_passes, are_passes_right});
}
END_TEST

/* ---- The whole application ---- */

static const char *app_settings;

static void write_config(void)
{
    reset();
    FILE *file = fopen("app.conf", "we");
    fprintf(file, "[prof]\nenable = true\ncollect = time,heap,locks\nheap_interval = 1\ndir = out\n%s", app_settings);
    fclose(file);
}

static void run_app(void)
{
    observe(prof_app_start("app.conf"));
    do_work();
    if (prof_is_running())
        observe(prof_flush());
    observe(prof_app_stop());
}

static bool is_app_right(void)
{
    return holds_work(load_if_present("out/app.pb.gz"), 0);
}

static bool has_app_periods(void)
{
    glob_t found;
    bool has_any = glob("out/app-[0-9]*.pb.gz", 0, NULL, &found) == 0;
    uint64_t sum = 0;
    for (size_t index = 0; has_any && index < found.gl_pathc; index++) {
        prof_profile *profile = load_if_present(found.gl_pathv[index]);
        observe_notes(profile);
        sum += total(profile, "take_block", PROF_METRIC_ALLOC_COUNT);
        prof_profile_free(profile);
    }
    set_error("%" PRIu64 " of %" PRIu64 " blocks, in %zu files", sum, blocks, has_any ? found.gl_pathc : 0);
    globfree(&found);
    return has_any && sum == blocks;
}

START_TEST(the_whole_application)
{
    app_settings = _i ? "output = app-%n.pb.gz\ninterval = 1h\nkeep = 5\nwatch = true\n" : "output = app.pb.gz\n";
    sweep(&(struct scenario){write_config, run_app, _i ? has_app_periods : is_app_right});
}
END_TEST

/* ---- Budgets, and the fixture as Check would drive it ---- */

static bool verdicts_are_right;

static void judge(prof_status verdict, prof_status expected)
{
    if (verdict == PROF_OK && expected != PROF_OK)
        sweep_reject("a budget passed by accident");
    if (verdict != expected)
        observe(verdict);
    verdicts_are_right &= verdict == expected;
}

static void run_budgets(void)
{
    verdicts_are_right = true;
    PROFILE_CALL(NULL, do_work(), .result = &result, .mode = PROF_MODE_COUNT, EVERYTHING);
    judge(prof_budget_le(result, "leaf", PROF_METRIC_CALLS, CALLS), PROF_OK);
    judge(prof_budget_le(result, "leaf", PROF_METRIC_CALLS, CALLS - 1), PROF_ERR_OVER_BUDGET);
    judge(prof_budget_percent_le(result, "leaf", PROF_METRIC_CALLS, 10), PROF_ERR_OVER_BUDGET);
    judge(prof_budget_le(result, "exempt", PROF_METRIC_CALLS, 0), PROF_ERR_UNAVAILABLE);
    if (blocks)
        judge(prof_budget_le(result, "take_block", PROF_METRIC_ALLOC_COUNT, 0), PROF_ERR_OVER_BUDGET);
    prof_profile_free(result);
}

static bool are_verdicts_right(void)
{
    return verdicts_are_right;
}

START_TEST(budgets)
{
    sweep(&(struct scenario){reset, run_budgets, are_verdicts_right});
}
END_TEST

static void run_counted(void)
{
    verdicts_are_right = true;
    PROFILE_CALL(NULL, call_leaf(CALLS), .result = &result, .collect = PROF_COLLECT_INSTRUCTIONS);
    judge(prof_budget_le(result, "leaf", PROF_METRIC_INSTRUCTIONS, 1000 * CALLS), PROF_OK);
    judge(prof_budget_le(result, "leaf", PROF_METRIC_INSTRUCTIONS, CALLS), PROF_ERR_OVER_BUDGET);
    prof_profile_free(result);
}

static void run_probed(void)
{
    verdicts_are_right = true;
    PROFILE_CALL(NULL, call_leaf(CALLS), .result = &result, .probe = "lea*f", .timeline = PROF_ON);
    judge(prof_budget_le(result, "leaf", PROF_METRIC_CALLS, CALLS - 1), PROF_ERR_OVER_BUDGET);
    prof_profile_free(result);
}

START_TEST(probes)
{
    sweep(&(struct scenario){reset, run_probed, are_verdicts_right});
}
END_TEST

START_TEST(instructions)
{
#ifndef __x86_64__
    skip_if(true, "it needs x86-64");
#endif
    sweep(&(struct scenario){reset, run_counted, are_verdicts_right});
}
END_TEST

static void (*checked_teardown)(void);

static void run_unchecked(struct TCase *tcase, void (*setup)(void), void (*teardown)(void))
{
    (void)tcase, (void)teardown;
    setup();
}

static void run_checked(struct TCase *tcase, void (*setup)(void), void (*teardown)(void))
{
    run_unchecked(tcase, setup, teardown);
    checked_teardown = teardown;
}

static const char *name_test(void)
{
    return checked_teardown ? scope_output : NULL;
}

static void run_fixture(void)
{
    checked_teardown = NULL;
    *strchr(scope_output, '.') = '\0';
    prof_fixture_add_((struct TCase *)&checked_teardown, &PROF_OPTIONS(.dir = "out", .format = "pprof", EVERYTHING),
                      run_checked, run_unchecked, name_test);
    do_work();
    PROFILE_CALL("inner.folded", heavy(1));
    if (checked_teardown)
        checked_teardown();
}

static bool is_fixture_right(void)
{
    char path[64];
    snprintf(path, sizeof path, "out/%s.pb.gz", scope_output);
    return holds_work(load_if_present(path), 0);
}

START_TEST(the_fixture)
{
    sweep(&(struct scenario){name_scope, run_fixture, is_fixture_right});
}
END_TEST

void add_session_tests(TCase *tests)
{
    tcase_add_loop_test(tests, sessions, 0, sizeof measurements / sizeof *measurements);
    tcase_add_test(tests, a_session_with_a_full_heap);
    tcase_add_test(tests, repeated_scopes);
    tcase_add_loop_test(tests, the_whole_application, 0, 2);
    tcase_add_test(tests, budgets);
    tcase_add_test(tests, probes);
    tcase_add_test(tests, instructions);
    tcase_add_test(tests, the_fixture);
}
