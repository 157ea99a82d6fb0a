#include "tests/faults/cases.h"

#include <errno.h>

#include "base/io.h"
#include "formats/format.h"

prof_profile *load_if_present(const char *path)
{
    struct buffer bytes = {0};
    prof_profile *profile = NULL;
    if (read_path(path, SIZE_MAX, &bytes) != ENOENT && formats_read(bytes.data, bytes.size, path, &profile) != PROF_OK)
        sweep_reject("%s", prof_last_error());
    buffer_free(&bytes);
    return profile;
}

/* A name that the library calls by another spelling, such as open64 for open, would pass the sweep by. */
START_TEST(each_kind_of_call_has_failed)
{
    const char *calls[] = {"malloc", "calloc",     "realloc",      "mmap",           "mprotect",       "open64",
                           "read",   "write",      "close",        "rename",         "mkdir",          "lstat64",
                           "getcwd", "getdents64", "timer_create", "pthread_create", "perf_event_open"};
    for (size_t index = 0; index < sizeof calls / sizeof *calls; index++)
        ck_assert_msg(sweep_has_failed(calls[index]), "no call of %s was made to fail", calls[index]);
}
END_TEST

Suite *test_suite(void)
{
    const double exhaustive_timeout_s = 7200;
    sweep_prepare();
    Suite *suite = suite_create("faults");
    TCase *sessions = add_case(suite, "sessions"), *files = add_case(suite, "files");
    tcase_set_timeout(sessions, exhaustive_timeout_s);
    tcase_set_timeout(files, exhaustive_timeout_s);
    add_control_tests(add_case(suite, "controls"));
    add_session_tests(sessions);
    add_file_tests(files);
    tcase_add_test(add_case(suite, "coverage"), each_kind_of_call_has_failed);
    return suite;
}
