/* What the page's bytes hold. What a browser makes of them is in page.test.mjs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/html/html.h"
#include "tests/html/shop.h"
#include "tests/html/suite.h"
#include "tests/support/support.h"

static char *page_of(prof_profile *profile)
{
    struct buffer page = {0};
    ck_assert_int_eq(html_write(profile, &page), PROF_OK);
    prof_profile_free(profile);
    return buffer_take(&page);
}

static size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

/* With a cost on every `step`th line, from 20 up to `last_line`, of a file in the test's folder. */
static prof_profile *profile_in(const char *name, unsigned step, unsigned last_line)
{
    char folder[512];
    char path[1024];
    ck_assert_ptr_nonnull(getcwd(folder, sizeof folder));
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    prof_profile *profile = profile_create();
    for (unsigned line = 20; line <= last_line; line += step) {
        char frame[32];
        (void)snprintf(frame, sizeof frame, "hot:%u", line);
        add_stack(profile, path, STACK(frame), (struct context){0}, PROF_METRIC_TIME, MS);
    }
    return profile;
}

static void write_lines(const char *path, unsigned count, int width)
{
    struct buffer text = {0};
    for (unsigned line = 1; line <= count; line++)
        buffer_printf(&text, "%-*u;\r\n", width, line);
    write_file(path, buffer_text(&text));
    buffer_free(&text);
}

START_TEST(names_cannot_end_the_data)
{
    prof_profile *profile = profile_create();
    add_stack(profile, "", STACK("</script><!--\"\\"), (struct context){0}, PROF_METRIC_TIME, INT64_MAX);
    char *page = page_of(profile);
    ck_assert_contains(page, "\"\\u003c/script>\\u003c!--\\u0022\\u005c\"");
    ck_assert_contains(page, "\"values\":[0,9223372036854775807]");
    ck_assert_uint_eq(occurrences(page, "</script"), 3);
    ck_assert_uint_eq(occurrences(page, "<!--"), 0);
    free(page);
}
END_TEST

START_TEST(only_lines_near_a_cost_are_embedded)
{
    write_lines("hot.c", 100, 0);
    char *page = page_of(profile_in("hot.c", 1, 20));
    ck_assert_contains(page, "\"changed\":false,\"lines\":{\"1\":\"1;\"");
    ck_assert_contains(page, "\"7\":\"7;\",\"14\":\"14;\"");
    ck_assert_contains(page, "\"26\":\"26;\"}");
    free(page);
}
END_TEST

START_TEST(a_file_newer_than_the_profile_is_marked)
{
    write_lines("hot.c", 3, 0);
    prof_profile *profile = profile_in("hot.c", 1, 20);
    profile->heading.start_unix_ns = 1;
    char *page = page_of(profile);
    ck_assert_contains(page, "\"changed\":true");
    free(page);
}
END_TEST

static const char *const not_sources[] = {"notes.txt", "link.c", "pipe.c", "folder.c", "missing.c", "huge.c"};

START_TEST(what_is_not_a_source_file_is_not_read)
{
    write_lines("notes.txt", 30, 0);
    write_lines("huge.c", 30, 0);
    ck_assert_int_eq(truncate("huge.c", 33 << 20), 0);
    ck_assert_int_eq(symlink("notes.txt", "link.c"), 0);
    ck_assert_int_eq(mkfifo("pipe.c", 0600), 0);
    ck_assert_int_eq(mkdir("folder.c", 0700), 0);
    char *page = page_of(profile_in(not_sources[_i], 1, 20));
    ck_assert_contains(page, "\"sources\":[]");
    free(page);
}
END_TEST

START_TEST(embedded_source_is_bounded)
{
    write_lines("wide.c", 10000, 300);
    char *page = page_of(profile_in("wide.c", 10, 10000));
    char *without_source = page_of(profile_in("missing.c", 10, 10000));
    ck_assert_uint_gt(strlen(page) - strlen(without_source), 1 << 20);
    ck_assert_uint_lt(strlen(page) - strlen(without_source), (1 << 20) + 1000);
    free(without_source);
    ck_assert_uint_eq(occurrences(page, " ;\","), 0);
    free(page);
}
END_TEST

START_TEST(a_buffer_without_memory_is_an_error)
{
    prof_profile *profile = shop_profile("", 400);
    struct buffer page = {.failed = true};
    ck_assert_int_eq(html_write(profile, &page), PROF_ERR_NOMEM);
    prof_profile_free(profile);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("html");
    TCase *writer = add_case(suite, "writer");
    tcase_add_test(writer, names_cannot_end_the_data);
    tcase_add_test(writer, only_lines_near_a_cost_are_embedded);
    tcase_add_test(writer, a_file_newer_than_the_profile_is_marked);
    tcase_add_loop_test(writer, what_is_not_a_source_file_is_not_read, 0, sizeof not_sources / sizeof *not_sources);
    tcase_add_test(writer, embedded_source_is_bounded);
    tcase_add_test(writer, a_buffer_without_memory_is_an_error);
    add_excerpt_tests(suite);
    return suite;
}
