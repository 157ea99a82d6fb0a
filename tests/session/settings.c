/* What the options do to a session. */
#include <signal.h>
#include <stdlib.h>

#include "base/array.h"
#include "options/config.h"
#include "session/control.h"
#include "tests/session/cases.h"
#include "tests/session/log.h"

static const struct {
    prof_options options;
    prof_status status;
    const char *advice;
} mistakes[] = {
    {{.output = "no/such/a.prof"}, PROF_ERR_IO, "no/such"},
    {{.format = "calgrind"}, PROF_ERR_INVALID, "callgrind"},
    {{.engine = 17}, PROF_ERR_INVALID, "auto, perf, timer, itimer"},
    {{.metric = PROF_METRIC_LIVE_BYTES}, PROF_ERR_INVALID, "collect=heap"},
    {{.metric = PROF_METRIC_LOCK_WAIT}, PROF_ERR_INVALID, "collect=locks"},
    {{.metric = PROF_METRIC_CALLS}, PROF_ERR_INVALID, "-finstrument-functions"},
    {{.metric = PROF_METRIC_SAMPLES, .mode = PROF_MODE_TRACE}, PROF_ERR_INVALID, "mode=sample"},
    {{.metric = PROF_METRIC_TIME, .collect = PROF_COLLECT_HEAP}, PROF_ERR_INVALID, "collect=time"},
    {{.mode = PROF_MODE_COUNT, .collect = PROF_COLLECT_HEAP}, PROF_ERR_INVALID, "add time to collect"},
};

START_TEST(mistakes_fail_the_start_and_leave_the_flag_free)
{
    capture_log();
    prof_status status;
    prof_options options = mistakes[_i].options;
    options.size = sizeof options;
    options.status = &status;
    ck_assert_int_eq(prof_start(&options), mistakes[_i].status);
    ck_assert_contains(logged, mistakes[_i].advice);
    ck_assert(status == mistakes[_i].status && !prof_is_running());
}
END_TEST

START_TEST(strings_are_copied_at_the_start)
{
    char output[] = "a.out", format[] = "pprof";
    assert_ok(prof_start(&PROF_OPTIONS(.output = output, .format = format)));
    output[0] = format[0] = 'x';
    assert_ok(prof_stop());
    ck_assert_uint_eq(load_profile("a.out")->heading.passes, 1);
}
END_TEST

START_TEST(with_no_output_the_environment_or_the_program_names_the_file)
{
    setenv("PROF_FORMAT", "folded", 1);
    ck_assert(prof_start(NULL) == PROF_OK && prof_stop() == PROF_OK && file_exists("session.folded"));
    setenv("PROF_OUTPUT", "named", 1);
    PROFILE_CALL("code", (void)0);
    ck_assert(file_exists("code") && !file_exists("named"));
    PROFILE_CALL(NULL, (void)0);
    ck_assert(file_exists("named"));
}
END_TEST

static void configure(const char *text)
{
    struct settings settings = {0};
    assert_ok(config_parse(text, strlen(text), "app.conf", &settings));
    assert_ok(control_set_defaults(&settings));
    settings_free(&settings);
}

START_TEST(with_a_result_only_code_decides_what_is_measured)
{
    configure("[prof]\ncollect = heap\n");
    setenv("PROF_CLOCK", "wall", 1);
    setenv("PROF_HZ", "nonsense", 1);
    setenv("PROF_OUTPUT", "unwanted", 1);
    setenv("PROF_DIR", "out", 1);
    prof_profile *profile;
    PROFILE_CALL(NULL, (void)0, .result = &profile);
    ck_assert(profile->heading.clock == PROF_CLOCK_CPU && profile->metrics[0].id == PROF_METRIC_TIME);
    ck_assert(!file_exists("out") && !file_exists("unwanted"));
    prof_profile_free(profile);
    PROFILE_CALL("a.pb.gz", (void)0, .result = &profile);
    ck_assert(profile && load_profile("out/a.pb.gz")->heading.clock == PROF_CLOCK_CPU);
    prof_profile_free(profile);
}
END_TEST

static const struct heading *heading_of_a_pass(void)
{
    PROFILE_CALL(NULL, (void)0);
    return &load_profile("session.pb.gz")->heading;
}

START_TEST(the_config_gives_scopes_their_defaults_but_not_their_name)
{
    configure("[prof]\noutput = app\nformat = pprof\nclock = wall\n");
    ck_assert_int_eq(heading_of_a_pass()->clock, PROF_CLOCK_WALL);
    configure("[prof]\nformat = pprof\nclock = wall\nkeep = 3\n");
    ck_assert_uint_eq(heading_of_a_pass()->passes, 2);
    configure("[prof]\nformat = pprof\n");
    ck_assert_int_eq(heading_of_a_pass()->clock, PROF_CLOCK_CPU);
    setenv("PROF_CLOCK", "wall", 1);
    ck_assert_int_eq(heading_of_a_pass()->clock, PROF_CLOCK_WALL);
}
END_TEST

START_TEST(a_variable_that_sets_nothing_of_a_scope_does_not_restart_it)
{
    static const char *const variables[] = {"PROF_FAMILY", "PROF_KEEP", "PROF_CLOCKWORK_ORANGE"};
    configure("[prof]\nformat = pprof\n");
    ck_assert_uint_eq(heading_of_a_pass()->passes, 1);
    for (size_t index = 0; index < ARRAY_LENGTH(variables); index++) {
        setenv(variables[index], "3", 1);
        ck_assert_uint_eq(heading_of_a_pass()->passes, index + 2);
    }
}
END_TEST

START_TEST(the_metric_option_chooses_the_default)
{
    prof_profile *profile;
    PROFILE_CALL(NULL, (void)0, .result = &profile, .metric = PROF_METRIC_SAMPLES);
    ck_assert_int_eq(profile->metrics[profile->default_metric].id, PROF_METRIC_SAMPLES);
    prof_profile_free(profile);
}
END_TEST

START_TEST(focus_keeps_one_function)
{
    capture_log();
    prof_profile *profile;
    PROFILE_CALL(NULL, (first_work(30), second_work(30)), .result = &profile, .focus = "second_work");
    ck_assert_uint_gt(time_in(profile, NULL), 0);
    ck_assert_uint_eq(time_in(profile, NULL), time_in(profile, "second_work"));
    ck_assert_str_eq(profile->heading.focus, "second_work");
    ck_assert_str_eq(logged, "");
    prof_profile_free(profile);
}
END_TEST

static const struct {
    const char *focus;
    bool has_first, has_second;
} cxx_focuses[] = {
    {"scale", true, true},
    {"scale(double)", false, true},
    {"_ZL5scalei", true, false},
    {"tagged", false, true},
};

START_TEST(a_focus_that_the_start_finds_is_found_at_the_end)
{
    prof_profile *profile;
    PROFILE_CALL(NULL, run_overloads(), .result = &profile, .focus = cxx_focuses[_i].focus);
    ck_assert_int_eq(time_in(profile, "first_work") > 0, cxx_focuses[_i].has_first);
    ck_assert_int_eq(time_in(profile, "second_work") > 0, cxx_focuses[_i].has_second);
    prof_profile_free(profile);
}
END_TEST

START_TEST(an_unknown_focus_is_reported_at_both_ends)
{
    capture_log();
    prof_profile *profile;
    PROFILE_CALL(NULL, first_work(20), .result = &profile, .focus = "frist_work");
    ck_assert_contains(logged, "frist_work");
    ck_assert(time_in(profile, NULL) == 0 && has_note(profile, "never seen") && profile->heading.elapsed_ns > 0);
    prof_profile_free(profile);
}
END_TEST

static void on_own_signal(int number)
{
    (void)number;
}

START_TEST(a_named_engine_that_cannot_work_fails_the_start)
{
    capture_log();
    signal(SIGPROF, on_own_signal);
    prof_options options =
        PROF_OPTIONS(.engine = PROF_ENGINE_ITIMER, .collect = PROF_COLLECT_TIME | PROF_COLLECT_LOCKS);
    ck_assert_int_eq(prof_start(&options), PROF_ERR_UNAVAILABLE);
    ck_assert(log_count == 1 && !prof_is_running());
}
END_TEST

void add_setting_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "settings");
    tcase_add_loop_test(tests, mistakes_fail_the_start_and_leave_the_flag_free, 0, ARRAY_LENGTH(mistakes));
    tcase_add_test(tests, strings_are_copied_at_the_start);
    tcase_add_test(tests, with_no_output_the_environment_or_the_program_names_the_file);
    tcase_add_test(tests, with_a_result_only_code_decides_what_is_measured);
    tcase_add_test(tests, the_config_gives_scopes_their_defaults_but_not_their_name);
    tcase_add_test(tests, a_variable_that_sets_nothing_of_a_scope_does_not_restart_it);
    tcase_add_test(tests, the_metric_option_chooses_the_default);
    tcase_add_test(tests, focus_keeps_one_function);
    tcase_add_loop_test(tests, a_focus_that_the_start_finds_is_found_at_the_end, 0, ARRAY_LENGTH(cxx_focuses));
    tcase_add_test(tests, an_unknown_focus_is_reported_at_both_ends);
    tcase_add_test(tests, a_named_engine_that_cannot_work_fails_the_start);
}
