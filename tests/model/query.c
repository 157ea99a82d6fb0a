#include "model/query.h"

#include "base/array.h"
#include "base/nearest.h"
#include "tests/model/suite.h"

static prof_profile *profile;

static void build(void)
{
    profile = profile_create();
    sample_add(profile, "main;src/json.c:parse:3", PROF_METRIC_TIME, 10);
    sample_add(profile, "main;src/json.c:parse:4;walk;walk", PROF_METRIC_TIME, 20);
    sample_add(profile, "main;src/json.c:parse:4;walk", PROF_METRIC_TIME, 40);
    sample_add(profile, "main;src/config.c:parse", PROF_METRIC_TIME, 80);
    sample_add(profile, "main;walk", PROF_METRIC_CALLS, 2);
    sample_add(profile, "main;walk;walk", PROF_METRIC_CALLS, 5);
    sample_add(profile, "main;walk;leaf", PROF_METRIC_CALLS, 100);
    uint32_t method = profile_function(profile, (struct function){.name = "ns::run(int)", .file = "a.cpp"});
    profile_add(profile, profile_node(profile, 0, profile_frame(profile, (struct frame){.function = method})), 0, 0, 1);
}

static void destroy(void)
{
    prof_profile_free(profile);
}

static const struct {
    const char *function;
    prof_metric metric;
    uint64_t self, total;
} answers[] = {
    {NULL, PROF_METRIC_TIME, 151, 151},
    {"main", PROF_METRIC_TIME, 0, 150},
    {"walk", PROF_METRIC_TIME, 60, 60},
    {"json.c:parse", PROF_METRIC_TIME, 10, 70},
    {"src/config.c:parse", PROF_METRIC_TIME, 80, 80},
    {"leaf", PROF_METRIC_TIME, 0, 0},
    {"ns::run", PROF_METRIC_TIME, 1, 1},
    {"a.cpp:ns::run(int)", PROF_METRIC_TIME, 1, 1},
    {"walk", PROF_METRIC_CALLS, 7, 7},
    {NULL, PROF_METRIC_CALLS, 107, 107},
};

START_TEST(queries_answer)
{
    uint64_t value;
    ck_assert_ok(profile_self(profile, answers[_i].function, answers[_i].metric, &value));
    ck_assert_uint_eq(value, answers[_i].self);
    ck_assert_ok(profile_total(profile, answers[_i].function, answers[_i].metric, &value));
    ck_assert_uint_eq(value, answers[_i].total);
}
END_TEST

static const struct {
    const char *function;
    prof_metric metric;
    prof_status status;
    const char *message;
} refusals[] = {
    {"parse", PROF_METRIC_TIME, PROF_ERR_INVALID, "\"src/json.c:parse\", \"src/config.c:parse\""},
    {"wlak", PROF_METRIC_TIME, PROF_ERR_INVALID, "did you mean \"walk\"?"},
    {"son.c:parse", PROF_METRIC_TIME, PROF_ERR_INVALID, "did you mean \"json.c:parse\" or \"config.c:parse\"?"},
    {"nothing_like_it", PROF_METRIC_TIME, PROF_ERR_INVALID, "no function \"nothing_like_it\""},
    {"", PROF_METRIC_TIME, PROF_ERR_INVALID, "no function"},
    {"main", PROF_METRIC_LIVE_BYTES, PROF_ERR_UNAVAILABLE, "needs collect=heap. It holds time, calls"},
    {"main", 0, PROF_ERR_INVALID, "not a metric"},
};

START_TEST(queries_refuse_with_a_cure)
{
    uint64_t value = 1;
    ck_assert_int_eq(profile_total(profile, refusals[_i].function, refusals[_i].metric, &value), refusals[_i].status);
    ck_assert_contains(prof_last_error(), refusals[_i].message);
    ck_assert_uint_eq(value, 0);
}
END_TEST

START_TEST(null_arguments_are_refused)
{
    uint64_t value;
    ck_assert_int_eq(profile_total(NULL, NULL, PROF_METRIC_TIME, &value), PROF_ERR_INVALID);
    ck_assert_int_eq(profile_self(profile, NULL, PROF_METRIC_TIME, NULL), PROF_ERR_INVALID);
}
END_TEST

static const char *const nearest_words[][2] = {
    {"fromat", "format"}, {"FORMAT", "format"}, {"outpt", "output"}, {"hzz", "hz"}, {"mod", "mode"}, {"zebra", NULL},
};

START_TEST(the_nearest_word_is_found)
{
    static const char *const words[] = {"output", "format", "hz", "metric", "mode"};
    struct nearest nearest = {.word = nearest_words[_i][0]};
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        nearest_offer(&nearest, words[i]);
    ck_assert_pstr_eq(nearest.best, nearest_words[_i][1]);
}
END_TEST

void add_query_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "query");
    tcase_add_checked_fixture(tests, build, destroy);
    tcase_add_loop_test(tests, queries_answer, 0, ARRAY_LENGTH(answers));
    tcase_add_loop_test(tests, queries_refuse_with_a_cure, 0, ARRAY_LENGTH(refusals));
    tcase_add_test(tests, null_arguments_are_refused);
    tcase_add_loop_test(tests, the_nearest_word_is_found, 0, ARRAY_LENGTH(nearest_words));
}
