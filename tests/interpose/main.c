#include <sys/wait.h>

#include "tests/interpose/cases.h"

int wait_for(pid_t child)
{
    int status = 0;
    ck_assert(child > 0 && waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("interpose");
    add_thread_event_tests(suite);
    add_entry_tests(suite);
    add_exec_event_tests(suite);
    add_signal_guard_tests(suite);
    add_background_tests(suite);
    return suite;
}
