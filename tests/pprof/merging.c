/* What must come through files, filters and merges: gauges, the weights of samples, and the topics of notes. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "formats/description.h"
#include "formats/pprof/gzip.h"
#include "model/filter.h"
#include "model/gauges.h"
#include "model/merge.h"
#include "model/metric.h"
#include "model/precision.h"
#include "model/processes.h"
#include "model/query.h"
#include "model/sum.h"
#include "tests/model/sample.h"
#include "tests/pprof/helpers.h"

#define SECOND UINT64_C(1000000000)

/* Frees the profile. An old file is one whose reader finds no record of the process. */
static prof_profile *through_file(prof_profile *profile, bool is_old)
{
    struct buffer packed = {0}, bytes = {0};
    ck_assert_int_eq(pprof_write(profile, &packed), PROF_OK);
    ck_assert_int_eq(gzip_unpack((const uint8_t *)packed.data, packed.size, 1 << 24, &bytes), PROF_OK);
    if (is_old)
        *(char *)memmem(bytes.data, bytes.size, "libprof process", strlen("libprof process")) = 'x';
    prof_profile_free(profile);
    profile = read_bytes(&bytes);
    buffer_free(&packed);
    buffer_free(&bytes);
    return profile;
}

/* Frees both. */
static prof_profile *merged(prof_profile *into, prof_profile *from)
{
    ck_assert_int_eq(profile_merge(into, from), PROF_OK);
    prof_profile_free(from);
    return into;
}

static uint64_t total_of(const prof_profile *profile, const char *function, prof_metric metric)
{
    uint64_t value = 0;
    (void)profile_total(profile, function, metric, &value);
    return value;
}

static const struct period {
    uint64_t key;
    const char *program;
    uint32_t pid;
    uint64_t start_ms;
    const char *stack;
    uint64_t live;
} periods[] = {
    {1, "server", 1, 0, "main;warm_up", 500},
    {1, "server", 1, 1000, "main;cache", 7},
    {1, "server", 1, 2000, "main;cache", 10},
    /* The same program and pid on another host. */
    {2, "server", 1, 400, "main;cache", 300},
    {2, "server", 1, 1400, "main;cache", 20},
    /* A worker that ends with nothing, and the program that took its pid. */
    {3, "server", 2, 0, "main;warm_up", 900},
    {3, "server", 2, 1000, "main;warm_up", 0},
    {4, "tool", 2, 2000, "main;table", 4000},
};

static prof_profile *read_period(const struct period *period, bool is_old)
{
    prof_profile *profile = profile_create();
    profile->heading.program = profile_string(profile, period->program);
    profile->heading.pid = period->pid;
    profile->heading.start_unix_ns = 1700000000 * SECOND + period->start_ms * 1000000;
    profile->heading.elapsed_ns = SECOND + 2000000; /* a little past the next one's start */
    sample_add(profile, period->stack, PROF_METRIC_ALLOC_BYTES, 1);
    sample_add(profile, period->stack, PROF_METRIC_LIVE_BYTES, period->live);
    if (period->key)
        profile_set_process(profile, period->key);
    return through_file(profile, is_old);
}

/* Merges pairs at random, and each sum goes through a file. */
START_TEST(a_gauge_is_each_processes_latest_in_any_order)
{
    bool is_old = _i % 2;
    uint64_t random = (uint64_t)_i;
    prof_profile *parts[ARRAY_LENGTH(periods)];
    for (size_t i = 0; i < ARRAY_LENGTH(periods); i++)
        parts[i] = read_period(&periods[i], is_old);
    for (uint32_t count = ARRAY_LENGTH(periods); count > 1;) {
        uint32_t taken = sample_random(&random, count--), into = sample_random(&random, count);
        prof_profile *from = parts[taken];
        parts[taken] = parts[count];
        parts[into] = through_file(merged(parts[into], from), false);
    }
    ck_assert_uint_eq(total_of(parts[0], "cache", PROF_METRIC_LIVE_BYTES), 30);
    ck_assert_uint_eq(total_of(parts[0], NULL, PROF_METRIC_LIVE_BYTES), 4030);
    ck_assert_uint_eq(total_of(parts[0], NULL, PROF_METRIC_ALLOC_BYTES), ARRAY_LENGTH(periods));
    ck_assert_uint_eq(parts[0]->note_count, is_old);
    prof_profile_free(parts[0]);
}
END_TEST

START_TEST(a_reused_pid_and_two_scopes_add_up)
{
    struct period first = {_i ? 1 : 0, "server", 1, 0, "main", 1}, second = {_i ? 2 : 0, "server", 1, 5000, "main", 2};
    prof_profile *sum = merged(read_period(&first, false), read_period(&second, false));
    ck_assert_uint_eq(total_of(sum, NULL, PROF_METRIC_LIVE_BYTES), 3);
    prof_profile_free(sum);
}
END_TEST

START_TEST(a_period_without_a_reading_hides_none)
{
    prof_profile *parts[] = {read_period(&periods[0], false), read_period(&periods[1], false), profile_create()};
    parts[2]->heading = (struct heading){.program = profile_string(parts[2], "server"), .pid = 1, .elapsed_ns = SECOND};
    parts[2]->heading.start_unix_ns = 1800000000 * SECOND;
    parts[2]->heading.engine = parts[2]->heading.engine_reason = parts[2]->heading.focus = profile_string(parts[2], "");
    sample_add(parts[2], "main", PROF_METRIC_TIME, 1);
    profile_set_process(parts[2], 1);
    prof_profile *sum = merged(merged(parts[_i % 3], parts[(_i + 1 + _i / 3) % 3]), parts[(_i + 2 - _i / 3) % 3]);
    ck_assert_uint_eq(total_of(sum, NULL, PROF_METRIC_LIVE_BYTES), 7);
    ck_assert_uint_eq(sum->process_count, 1);
    ck_assert_uint_eq(process_lifetime_ns(sum->processes), 100000001 * SECOND);
    prof_profile_free(sum);
}
END_TEST

/* Its cost is its pid. A scope's profile has a thread, but no process. */
static prof_profile *run_of(uint32_t pid, bool is_scope)
{
    prof_profile *profile = profile_create();
    profile->heading.program = profile_string(profile, pid % 2 ? "sed" : "cc1");
    profile->heading.pid = pid;
    uint32_t context = profile_context(profile, (struct context){.thread_id = pid, .thread_name = "worker"});
    profile_add(profile, sample_node(profile, "main"), context, profile_metric(profile, PROF_METRIC_TIME, false), pid);
    if (!is_scope)
        profile_set_process(profile, pid);
    return profile;
}

START_TEST(a_sum_pools_the_cheapest_and_loses_nothing)
{
    const uint32_t count = _i ? SUM_MOST_THREADS + 500 : SUM_MOST_PROCESSES + 1500;
    struct profile_sum sum = {0};
    for (uint32_t i = 0; i < count; i++)
        if (profile_sum_add(&sum, run_of(i * 11 % count + 1, _i)) != PROF_OK)
            ck_abort_msg("%s", prof_last_error());
    prof_profile *total;
    ck_assert_int_eq(profile_sum_finish(&sum, &total), PROF_OK);
    total = through_file(total, false);
    ck_assert_uint_eq(profile_sum_by_id(total, PROF_METRIC_TIME), (uint64_t)count * (count + 1) / 2);
    ck_assert_uint_eq(profile_process_total(total), _i ? 0 : count);
    ck_assert_uint_eq(total->process_count, _i ? 1 : SUM_MOST_PROCESSES + 2);
    ck_assert_uint_eq(total->sample_count - 1, _i ? SUM_MOST_THREADS + 1 : SUM_MOST_PROCESSES + 2);
    for (size_t i = 1; i < total->context_count; i++)
        if (total->contexts[i].thread_id && total->contexts[i].thread_id <= (_i ? 500 : 1500))
            ck_abort_msg("the cheap thread %u was kept", total->contexts[i].thread_id);
    prof_profile_free(total);
}
END_TEST

START_TEST(arguments_go_to_files_and_to_no_server)
{
    prof_profile *profile = run_of(1, false);
    profile->processes[0].arguments = profile_string(profile, "curl --user s3cret");
    struct buffer packed = {0}, bytes = {0};
    ck_assert_int_eq(pprof_encode(profile, (struct pprof_options){.dialect = _i}, &packed, NULL), PROF_OK);
    ck_assert_int_eq(gzip_unpack((const uint8_t *)packed.data, packed.size, 1 << 20, &bytes), PROF_OK);
    ck_assert_int_eq(memmem(bytes.data, bytes.size, "s3cret", strlen("s3cret")) != NULL, _i == PPROF_FILE);
    buffer_free(&packed);
    buffer_free(&bytes);
    prof_profile_free(profile);
}
END_TEST

/* In "mixed", 100 samples of 1 and 1 of 100; in "even", 50 of 2. */
static prof_profile *weighted(void)
{
    prof_profile *profile = profile_create();
    sample_add(profile, "mixed", PROF_METRIC_TIME, 200000);
    sample_add(profile, "mixed", PROF_METRIC_SAMPLES, 101);
    profile_add_weight_squares(profile, sample_node(profile, "mixed"), 0, 10100e6);
    sample_add(profile, "even", PROF_METRIC_TIME, 100000);
    sample_add(profile, "even", PROF_METRIC_SAMPLES, 50);
    return through_file(profile, false);
}

static double effective_count(const prof_profile *profile)
{
    return weights_effective_count(weights_of_profile(profile));
}

START_TEST(the_effective_number_of_samples_survives)
{
    prof_profile *profile = weighted(), *part;
    ck_assert_double_eq_tol(effective_count(profile), 300.0 * 300 / 10300, 0.01);
    ck_assert_int_eq(profile_filter(profile, &(struct filter){.focus = "mixed"}, &part), PROF_OK);
    ck_assert_double_eq_tol(effective_count(part), 200.0 * 200 / 10100, 0.01);
    profile = through_file(merged(profile, weighted()), false);
    ck_assert_double_eq_tol(effective_count(profile), 600.0 * 600 / 20600, 0.01);

    /* A fixed rate in each of two files is still two rates in their sum. */
    prof_profile *slow = profile_create(), *fast = profile_create();
    sample_add(slow, "f", PROF_METRIC_TIME, 100000), sample_add(slow, "f", PROF_METRIC_SAMPLES, 1);
    sample_add(fast, "f", PROF_METRIC_TIME, 100000), sample_add(fast, "f", PROF_METRIC_SAMPLES, 100);
    slow = through_file(merged(slow, fast), false);
    ck_assert_double_eq_tol(effective_count(slow), 200.0 * 200 / 10100, 0.01);
    prof_profile_free(slow);

    prof_profile *queued = profile_create();
    sample_add(queued, "f", PROF_METRIC_TIME, 100000), sample_add(queued, "f", PROF_METRIC_SAMPLES, 0);
    profile_add_weight_squares(queued, sample_node(queued, "f"), 0, 1e9);
    queued = through_file(merged(profile_create(), queued), false);
    ck_assert_double_eq_tol(effective_count(queued), 10, 0.01);
    prof_profile_free(queued);
    prof_profile_free(part);
    prof_profile_free(profile);
}
END_TEST

static prof_profile *with_unsampled(enum note_topic topic, const char *note)
{
    prof_profile *profile = profile_create();
    profile->heading.engine = profile_string(profile, "timer");
    sample_add(profile, "work", PROF_METRIC_TIME, 700);
    sample_add(profile, "work", PROF_METRIC_SAMPLES, 7);
    sample_add(profile, UNSAMPLED_NAME, PROF_METRIC_TIME, 300);
    profile_note_on(profile, NOTE_NAMES, "A library is stripped.");
    profile_note_on(profile, topic, note);
    return through_file(profile, false);
}

START_TEST(notes_are_ranked_and_one_to_a_topic)
{
    /* The first is as an older file has it. */
    prof_profile *part, *sum = merged(with_unsampled(NOTE_OTHER, "This engine samples only at the tick."),
                                      with_unsampled(NOTE_UNSAMPLED, "A thread blocked signals."));
    struct description whole, focused;
    ck_assert_int_eq(description_build(sum, &whole), PROF_OK);
    ck_assert_uint_eq(whole.note_count, 3);
    ck_assert_str_eq(whole.notes[0], "[unsampled] holds 30.0% of the time. This engine samples only at the tick.");
    ck_assert_contains(whole.notes[1], "only 14 samples");
    ck_assert_ptr_null(strstr(whole.notes[1], "hz"));
    ck_assert_str_eq(whole.notes[2], "A library is stripped.");

    ck_assert_int_eq(profile_filter(sum, &(struct filter){.focus = "work"}, &part), PROF_OK);
    ck_assert_int_eq(description_build(part, &focused), PROF_OK);
    ck_assert_uint_eq(focused.note_count, 3);
    ck_assert_contains(focused.notes[0], "only the cost under work");
    ck_assert_contains(focused.notes[1], "only 14 samples");
    description_free(&whole);
    description_free(&focused);
    prof_profile_free(part);
    prof_profile_free(sum);
}
END_TEST

/* Older files have them in contexts that say "running". */
START_TEST(waits_for_locks_are_waiting)
{
    prof_profile *profile = profile_create(), *part;
    profile->heading.clock = PROF_CLOCK_CPU;
    sample_add(profile, "take", PROF_METRIC_TIME, 1);
    sample_add(profile, "take", PROF_METRIC_LOCK_WAIT, 2);
    struct filter filter = {.by_state = true, .state = (enum run_state)_i};
    if (_i == STATE_WAITING) {
        ck_assert_int_eq(profile_filter(profile, &filter, &part), PROF_ERR_INVALID);
        ck_assert_contains(prof_last_error(), "or choose the metric lock_wait");
        profile_choose_default_metric(profile, PROF_METRIC_LOCK_WAIT);
    }
    ck_assert_int_eq(profile_filter(profile, &filter, &part), PROF_OK);
    ck_assert_uint_eq(profile_sum_by_id(part, PROF_METRIC_TIME), _i == STATE_RUNNING);
    ck_assert_uint_eq(profile_sum_by_id(part, PROF_METRIC_LOCK_WAIT), _i == STATE_WAITING ? 2 : 0);
    prof_profile_free(part);
    prof_profile_free(profile);
}
END_TEST

void add_merging_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "merging");
    tcase_add_loop_test(tests, a_gauge_is_each_processes_latest_in_any_order, 0, 60);
    tcase_add_loop_test(tests, a_reused_pid_and_two_scopes_add_up, 0, 2);
    tcase_add_loop_test(tests, a_period_without_a_reading_hides_none, 0, 6);
    tcase_add_loop_test(tests, a_sum_pools_the_cheapest_and_loses_nothing, 0, 2);
    tcase_add_loop_test(tests, arguments_go_to_files_and_to_no_server, PPROF_FILE, PPROF_DATADOG + 1);
    tcase_add_test(tests, the_effective_number_of_samples_survives);
    tcase_add_test(tests, notes_are_ranked_and_one_to_a_topic);
    tcase_add_loop_test(tests, waits_for_locks_are_waiting, STATE_RUNNING, STATE_WAITING + 1);
}
