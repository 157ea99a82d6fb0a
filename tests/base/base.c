#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/support.h"

#include "base/array.h"
#include "base/io.h"
#include "base/log.h"
#include "base/text.h"

START_TEST(a_buffer_grows_to_fit_any_formatted_text)
{
    struct buffer buffer = {0};
    ck_assert_str_eq(buffer_text(&buffer), "");
    size_t expected = 0;
    for (int width = 1; width < 300; width++) {
        buffer_printf(&buffer, "%*d", width, 7);
        expected += (size_t)width;
    }
    ck_assert_uint_eq(buffer.size, expected);
    ck_assert_uint_eq(strlen(buffer.data), expected);
    buffer_truncate(&buffer, 3);
    char *text = buffer_take(&buffer);
    ck_assert_str_eq(text, "7 7");
    ck_assert_ptr_null(buffer.data);
    free(text);
}
END_TEST

START_TEST(a_buffer_remembers_that_it_failed)
{
    struct buffer buffer = {0};
    buffer_append_text(&buffer, "kept");
    ck_assert_ptr_null(buffer_reserve(&buffer, SIZE_MAX - 2));
    buffer_append_text(&buffer, "lost");
    ck_assert_int_eq(buffer_status(&buffer), PROF_ERR_NOMEM);
    ck_assert_str_eq(buffer_text(&buffer), "kept");
    ck_assert_ptr_null(buffer_take(&buffer));
}
END_TEST

START_TEST(an_array_that_cannot_grow_is_unchanged)
{
    uint64_t *items = NULL;
    size_t capacity = 0;
    ck_assert(ARRAY_RESERVE(items, capacity, 3));
    const uint64_t *before = items;
    ck_assert(!ARRAY_RESERVE(items, capacity, SIZE_MAX / 4));
    ck_assert_ptr_eq(items, before);
    free(items);
}
END_TEST

static void *fail_elsewhere(void *unused)
{
    set_error("elsewhere");
    return unused;
}

START_TEST(the_last_error_is_the_threads_own_and_can_be_wrapped)
{
    ck_assert_int_eq(fail_errno(PROF_ERR_IO, ENOENT, "Can't open %s", "a"), PROF_ERR_IO);
    pthread_t other;
    pthread_create(&other, NULL, fail_elsewhere, NULL);
    pthread_join(other, NULL);
    set_error("No profile. %s", prof_last_error());
    ck_assert_str_eq(prof_last_error(), "No profile. Can't open a: No such file or directory");
}
END_TEST

static void log_to_buffer(prof_log_level level, const char *message, void *buffer)
{
    buffer_printf(buffer, "%d %s;", (int)level, message);
}

START_TEST(the_logger_can_be_replaced_and_brought_back)
{
    ck_assert_ptr_nonnull(freopen("errors", "w", stderr));
    struct buffer logged = {0};
    prof_set_logger(log_to_buffer, &logged);
    log_failure(PROF_OK);
    log_failure(fail(PROF_ERR_IO, "100%% full"));
    prof_set_logger(NULL, NULL);
    log_message(PROF_LOG_WARNING, "second");
    ck_assert_str_eq(buffer_text(&logged), "1 100% full;");
    char *errors = read_file("errors");
    ck_assert_str_eq(errors, "prof: second\n");
    free(errors);
    buffer_free(&logged);
}
END_TEST

START_TEST(a_failed_write_raises_no_signal)
{
    int ends[2];
    ck_assert(pipe(ends) == 0 && close(ends[0]) == 0);
    ck_assert_int_eq(write_all(ends[1], "x", 1), EPIPE);

    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    int file = open("large", O_CREAT | O_WRONLY | O_CLOEXEC, 0600);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){2, usual.rlim_max});
    int error = write_all(file, "four", 4);
    setrlimit(RLIMIT_FSIZE, &usual);
    ck_assert_int_eq(error, EFBIG);
}
END_TEST

START_TEST(a_read_stops_at_its_limit)
{
    struct buffer text = {0};
    write_file("five", "12345");
    ck_assert_int_eq(read_path("five", 5, &text), 0);
    ck_assert_str_eq(buffer_text(&text), "12345");
    ck_assert_int_eq(read_path("/dev/zero", 100000, &text), EFBIG);
    ck_assert_int_eq(read_path("missing", 5, &text), ENOENT);
    buffer_free(&text);
}
END_TEST

START_TEST(paths_are_compared_by_whole_steps)
{
    ck_assert(path_ends_with("/a/b/c.h", "b/c.h:f", 5) && !path_ends_with("/ab/c.h", "b/c.h", 5));
    ck_assert(path_is_system_library("/lib/libz.so") && path_is_system_library("/usr/lib64/libz.so"));
    ck_assert(path_is_packaged("/usr/bin/xz") && path_is_packaged("/sbin/init") &&
              path_is_packaged("/usr/libexec/cc1"));
    ck_assert(!path_is_packaged("/usr/local/bin/app") && !path_is_packaged("/binaries/app"));
    ck_assert(!path_is_system_library("/library/app") && !path_is_system_library("/usr/libexec/app"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("base");
    TCase *tests = add_case(suite, "base");
    tcase_add_test(tests, a_buffer_grows_to_fit_any_formatted_text);
    tcase_add_test(tests, a_buffer_remembers_that_it_failed);
    tcase_add_test(tests, an_array_that_cannot_grow_is_unchanged);
    tcase_add_test(tests, the_last_error_is_the_threads_own_and_can_be_wrapped);
    tcase_add_test(tests, the_logger_can_be_replaced_and_brought_back);
    tcase_add_test(tests, a_failed_write_raises_no_signal);
    tcase_add_test(tests, a_read_stops_at_its_limit);
    tcase_add_test(tests, paths_are_compared_by_whole_steps);
    return suite;
}
