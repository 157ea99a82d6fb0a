#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "formats/format.h"
#include "model/query.h"
#include "tests/session/cases.h"

const prof_profile *load(const char *path)
{
    static prof_profile *loaded;
    prof_profile_free(loaded);
    struct buffer bytes = {0};
    ck_assert_msg(read_path(path, SIZE_MAX, &bytes) == 0, "%s can't be read", path);
    assert_ok(formats_read(bytes.data, bytes.size, path, &loaded));
    buffer_free(&bytes);
    return loaded;
}

uint64_t time_in(const prof_profile *profile, const char *function)
{
    uint64_t ns;
    return profile_total(profile, function, PROF_METRIC_TIME, &ns) == PROF_OK ? ns : 0;
}

bool has_note(const prof_profile *profile, const char *part)
{
    for (size_t index = 0; index < profile->note_count; index++)
        if (strstr(profile->notes[index], part))
            return true;
    return false;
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
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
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
    add_owner_tests(suite);
    return suite;
}
