/* Budgets on the project's own writers and readers. */
#include <string.h>

#include "formats/format.h"
#include "prof_test.h"
#include "tests/model/sample.h"
#include "tests/support/support.h"

#define FEW_STACKS 100
#define MANY_STACKS 5000

/* About twice what each takes for the larger profile. A page holds a pprof file too. */
static const struct writer_budget {
    const char *format;
    uint64_t blocks, kibibytes;
} budgets[FORMAT_COUNT] = {
    {"text", 1000, 20000}, {"callgrind", 180, 1300}, {"pstats", 120, 1600},  {"folded", 80, 5000},
    {"pprof", 200, 2200},  {"html", 360, 7700},      {"perfetto", 120, 200},
};

static const struct writer_budget *budget_of(const struct format *format)
{
    for (size_t index = 0; index < FORMAT_COUNT; index++)
        if (budgets[index].format && strcmp(budgets[index].format, format->name) == 0)
            return &budgets[index];
    ck_abort_msg("The format %s has no budget", format->name);
}

static prof_profile *heap_of_writing(const struct format *format, const prof_profile *profile)
{
    prof_profile *heap;
    {
        PROFILE_SCOPE(NULL, .result = &heap, .collect = PROF_COLLECT_HEAP, .heap_interval = 1);
        struct buffer bytes = {0};
        ck_assert_int_eq(format->write(profile, &bytes), PROF_OK);
        buffer_free(&bytes);
    }
    return heap;
}

/* Arrays that double, and nothing for each stack or frame: fifty times the stacks must stay within the same count. */
START_TEST(a_writer_leaks_nothing_and_allocates_seldom)
{
    const struct format *format = &formats[_i / 2];
    prof_profile *profile =
        format->needs_timeline ? sample_frames() : sample_profile(1, _i % 2 ? MANY_STACKS : FEW_STACKS);
    /* The C library keeps its time zone and locale from their first use. */
    prof_profile_free(heap_of_writing(format, profile));
    prof_profile *heap = heap_of_writing(format, profile);
    ck_assert_prof_no_leaks(heap);
    ck_assert_prof_le(heap, NULL, PROF_METRIC_ALLOC_COUNT, budget_of(format)->blocks);
    ck_assert_prof_le(heap, NULL, PROF_METRIC_ALLOC_BYTES, budget_of(format)->kibibytes * 1024);
    prof_profile_free(heap);
    prof_profile_free(profile);
}
END_TEST

START_TEST(a_reader_leaks_nothing)
{
    const struct format *format;
    ck_assert_int_eq(formats_find(_i ? "pprof" : "folded", &format), PROF_OK);
    prof_profile *profile = sample_profile(1, FEW_STACKS), *heap, *copy;
    struct buffer bytes = {0};
    ck_assert_int_eq(format->write(profile, &bytes), PROF_OK);
    {
        PROFILE_SCOPE(NULL, .result = &heap, .collect = PROF_COLLECT_HEAP, .heap_interval = 1);
        ck_assert_int_eq(formats_read(bytes.data, bytes.size, "sample", &copy), PROF_OK);
        prof_profile_free(copy);
    }
    ck_assert_prof_no_leaks(heap);
    prof_profile_free(heap);
    prof_profile_free(profile);
    buffer_free(&bytes);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("writers");
    TCase *tests = add_case(suite, "writers");
    tcase_add_loop_test(tests, a_writer_leaks_nothing_and_allocates_seldom, 0, 2 * FORMAT_COUNT);
    tcase_add_loop_test(tests, a_reader_leaks_nothing, 0, 2);
    return suite;
}
