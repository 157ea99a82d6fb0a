/*
 * A program from a time when prof_options was shorter. It declares the interface itself, as its prof.h did, so that
 * a change to today's header can't change it.
 */
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/support.h"

struct short_options {
    size_t size;
    const char *output, *dir, *format, *focus;
    int *status;
};

enum {
    OK = 0,
    ERR_INVALID = 3,
};

int prof_options_set(struct short_options *options, const char *key, const char *value);
int prof_start(const struct short_options *options);
int prof_stop(void);

/* Any access past its end faults. */
static struct short_options *options_at_the_end_of_a_page(void)
{
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(pages, MAP_FAILED);
    ck_assert_int_eq(mprotect(pages + page, page, PROT_NONE), 0);
    struct short_options *options = (struct short_options *)(pages + page) - 1;
    options->size = sizeof *options;
    return options;
}

START_TEST(the_fields_that_it_has_work_and_the_rest_are_defaults)
{
    int status = -1;
    struct short_options *options = options_at_the_end_of_a_page();
    options->output = "old.prof";
    options->status = &status;
    ck_assert_int_eq(prof_options_set(options, "dir", "profiles"), OK);
    ck_assert_int_eq(prof_start(options), OK);
    ck_assert_int_eq(status, OK);
    ck_assert_int_eq(prof_stop(), OK);
    char *report = read_file("profiles/old.prof");
    ck_assert_contains(report, "sample, cpu clock");
    free(report);
}
END_TEST

START_TEST(a_field_that_it_lacks_is_refused)
{
    ck_assert_int_eq(prof_options_set(options_at_the_end_of_a_page(), "clock", "wall"), ERR_INVALID);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("compatibility");
    TCase *tests = add_case(suite, "short options");
    tcase_add_test(tests, the_fields_that_it_has_work_and_the_rest_are_defaults);
    tcase_add_test(tests, a_field_that_it_lacks_is_refused);
    return suite;
}
