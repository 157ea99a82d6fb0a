#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "model/query.h"
#include "tests/session/cases.h"

uint64_t time_in(const prof_profile *profile, const char *function)
{
    uint64_t ns;
    return profile_total(profile, function, PROF_METRIC_TIME, &ns) == PROF_OK ? ns : 0;
}

KEPT void first_work(unsigned ms)
{
    COMPUTE_US(ms * 1000);
}

KEPT void second_work(unsigned ms)
{
    COMPUTE_US(ms * 1000);
}

pid_t run_child(void (*body)(void))
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        body();
        exit(0);
    }
    assert_child_succeeds(child);
    return child;
}

void fail_in_child(const char *condition, int line)
{
    fprintf(stderr, "Line %d: %s is false. Last error: %s\n", line, condition, prof_last_error());
    _exit(1);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("session");
    add_rule_tests(suite);
    add_setting_tests(suite);
    add_repeat_tests(suite);
    add_process_tests(suite);
    add_jump_tests(suite);
    add_owner_tests(suite);
    return suite;
}
