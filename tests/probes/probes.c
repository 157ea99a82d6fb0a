#include "tests/probes/probes.h"

#include <stdlib.h>
#include <string.h>

#include "model/durations.h"
#include "tests/support/sessions.h"

static const prof_profile *profile;

void start_probes(const char *list, bool is_timed)
{
    start_session(PROF_OPTIONS(.probe = list, .latency = is_timed ? PROF_ON : PROF_OFF));
}

const prof_profile *stop_probes(void)
{
    return profile = stop_session();
}

uint64_t calls_of(const char *function)
{
    uint64_t calls;
    ck_assert_msg(prof_profile_total(profile, function, PROF_METRIC_CALLS, &calls) == PROF_OK, "%s", prof_last_error());
    return calls;
}

static const struct durations *durations_of(const char *function)
{
    static const struct durations none;
    for (size_t index = 0; index < profile->durations_count; index++)
        if (strcmp(profile->functions[profile->durations[index].function].name, function) == 0)
            return &profile->durations[index];
    return &none;
}

uint64_t timed_calls_of(const char *function)
{
    return durations_count(durations_of(function));
}

uint64_t longest_ns_of(const char *function)
{
    return durations_of(function)->max_ns;
}

uint64_t samples_under(const char *function, const char *caller)
{
    return COST(profile, SAMPLES, .function = function, .also = caller);
}

void assert_written(const char *format, const char *part)
{
    ck_assert_int_eq(prof_profile_write(profile, "report", format), PROF_OK);
    char *report = read_file("report");
    ck_assert_contains(report, part);
    free(report);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("probes");
    TCase *tests = add_case(suite, "probes");
    tcase_set_timeout(tests, 60);
    add_count_tests(tests);
    add_hazard_tests(tests);
    add_return_tests(tests);
    return suite;
}
