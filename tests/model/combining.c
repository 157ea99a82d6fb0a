/* Filter, merge and diff. */
#include <stdlib.h>

#include "base/array.h"
#include "model/call_tree.h"
#include "model/diff.h"
#include "model/durations.h"
#include "model/filter.h"
#include "model/hide.h"
#include "model/lookup.h"
#include "model/merge.h"
#include "model/metric.h"
#include "model/query.h"
#include "tests/model/suite.h"

static const struct label search = {"route", "/search"}, any_route = {"route", NULL};
static const struct label absent_value = {"route", "/absent"}, absent_key = {"user", "x"};

static prof_profile *service(void)
{
    prof_profile *profile = profile_create();
    struct label home = {"route", "/"};
    sample_add_in(profile, (struct context){10, "main", STATE_RUNNING, NULL, 0, 0}, "main;load", PROF_METRIC_TIME, 1);
    sample_add_in(profile, (struct context){11, "pool", STATE_RUNNING, &search, 1, 0}, "work;find;load",
                  PROF_METRIC_TIME, 2);
    sample_add_in(profile, (struct context){12, "pool", STATE_RUNNING, &home, 1, 0}, "work;render", PROF_METRIC_TIME,
                  4);
    sample_add_in(profile, (struct context){12, "pool", STATE_WAITING, NULL, 0, 0}, "work;wait", PROF_METRIC_TIME, 8);
    return profile;
}

static const struct {
    struct filter filter;
    uint64_t time;
    const char *error;
} filters[] = {
    {{0}, 15, NULL},
    {{.focus = "load"}, 3, NULL},
    {{.thread = "pool"}, 14, NULL},
    {{.thread = "12"}, 12, NULL},
    {{.labels = &search, .label_count = 1}, 2, NULL},
    {{.labels = &any_route, .label_count = 1}, 6, NULL},
    {{.by_state = true, .state = STATE_WAITING}, 8, NULL},
    {{.focus = "work", .thread = "12", .by_state = true, .state = STATE_RUNNING}, 4, NULL},
    {{.focus = "render", .thread = "main"}, 0, NULL},
    {{.focus = "rendr"}, 0, "did you mean \"render\""},
    {{.thread = "poll"}, 0, "its thread names are \"main\", \"pool\""},
    {{.labels = &absent_value, .label_count = 1}, 0, "its values are \"/search\", \"/\""},
    {{.labels = &absent_key, .label_count = 1}, 0, "its labels are \"route\""},
};

START_TEST(a_filter_keeps_what_passes)
{
    prof_profile *profile = service(), *part;
    prof_status status = profile_filter(profile, &filters[_i].filter, &part);
    prof_profile_free(profile);
    if (filters[_i].error) {
        ck_assert(status == PROF_ERR_INVALID && !part);
        ck_assert_contains(prof_last_error(), filters[_i].error);
        return;
    }
    ck_assert_ok(status);
    ck_assert_uint_eq(profile_sum(part, 0), filters[_i].time);
    ck_assert_uint_eq(part->note_count, _i > 0);
    prof_profile_free(part);
}
END_TEST

static uint64_t total_of(const prof_profile *profile, const char *function, prof_metric metric)
{
    uint64_t value;
    ck_assert_ok(profile_total(profile, function, metric, &value));
    return value;
}

START_TEST(merging_adds_everything_up)
{
    prof_profile *a = sample_profile(1, 100), *b = sample_profile(2, 100), *both = profile_create();
    b->heading.pid++;
    b->heading.start_unix_ns--;
    ck_assert_ok(profile_merge(both, a));
    ck_assert_uint_eq(both->node_count, a->node_count);
    ck_assert_uint_eq(both->heading.pid, a->heading.pid);
    ck_assert_ok(profile_merge(both, b));
    FOR_EACH_METRIC(id)
        ck_assert_uint_eq(total_of(both, "serve", id), total_of(a, "serve", id) + total_of(b, "serve", id));
    ck_assert_uint_eq(both->heading.elapsed_ns, a->heading.elapsed_ns + b->heading.elapsed_ns);
    ck_assert_uint_eq(both->heading.start_unix_ns, b->heading.start_unix_ns);
    ck_assert_uint_eq(both->heading.pid, 0);
    ck_assert_str_eq(both->heading.program, a->heading.program);
    ck_assert_uint_eq(both->note_count, 1);
    ck_assert_uint_eq(durations_count(both->durations), durations_count(a->durations) + durations_count(b->durations));
    prof_profile_free(a);
    prof_profile_free(b);
    prof_profile_free(both);
}
END_TEST

START_TEST(cpu_and_wall_time_do_not_mix)
{
    prof_profile *cpu = service(), *wall = service();
    cpu->heading.clock = PROF_CLOCK_CPU;
    wall->heading.clock = PROF_CLOCK_WALL;
    ck_assert_int_eq(profile_merge(cpu, wall), PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), "`clock`");
    ck_assert_uint_eq(profile_sum(cpu, 0), 15);
    struct diff diff;
    ck_assert_int_eq(diff_build(cpu, wall, NULL, &diff), PROF_ERR_INVALID);
    prof_profile_free(cpu);
    prof_profile_free(wall);
}
END_TEST

START_TEST(a_diff_pairs_functions_across_builds)
{
    prof_profile *old = profile_create(), *new = profile_create();
    sample_add(old, "main;/v1/a.c:parse:5", PROF_METRIC_TIME, 100);
    sample_add(old, "main;gone", PROF_METRIC_TIME, 30);
    sample_add(new, "main.c:main;/v2/a.c:parse:9", PROF_METRIC_TIME, 150);
    struct diff diff;
    ck_assert_int_eq(diff_build(old, new, "calls", &diff), PROF_ERR_UNAVAILABLE);
    ck_assert_ok(diff_build(old, new, NULL, &diff));
    ck_assert_uint_eq(diff.function_count, 3);
    ck_assert_str_eq(diff.pair->functions[2].name, "parse");
    struct change parse = diff_change(&diff, diff.summary.function_costs, 2, DIFF_SELF);
    ck_assert(parse.old.value == 100 && parse.new.value == 150);

    struct call_tree tree;
    ck_assert_ok(call_tree_build(diff.pair, DIFF_NEW, 0, &tree));
    uint64_t *before = call_tree_totals(&tree, diff.pair, DIFF_OLD);
    ck_assert(tree.count == 4 && tree.nodes[1].total == 150 && before[1] == 130 && before[3] == 30);
    free(before);
    call_tree_free(&tree);
    diff_free(&diff);
    prof_profile_free(old);
    prof_profile_free(new);
}
END_TEST

static prof_profile *hiding(const prof_profile *profile, const char *pattern)
{
    bool *hidden = calloc(profile->function_count, sizeof *hidden);
    prof_profile *result;
    ck_assert_int_eq(hide_choose(profile, pattern, hidden), PROF_OK);
    ck_assert_int_eq(profile_hide(profile, hidden, &result), PROF_OK);
    free(hidden);
    return result;
}

START_TEST(a_hidden_function_gives_its_caller_its_cost_but_not_its_calls)
{
    prof_profile *profile = profile_create();
    sample_add(profile, "a.c:main:3", PROF_METRIC_CALLS, 1);
    sample_add(profile, "a.c:main:3;util.c:get(int):9", PROF_METRIC_CALLS, 5);
    sample_add(profile, "a.c:main:3;util.c:get(int):9", PROF_METRIC_TIME, 70);
    sample_add(profile, "a.c:main:3;util.c:get(int):9;b.c:leaf:1", PROF_METRIC_CALLS, 2);
    prof_profile *result = hiding(profile, (const char *[]){"get", "g?t", "util.c:*", "ut*:get", "*(int)"}[_i]);
    uint64_t time, calls, leaf_calls;
    ck_assert(prof_profile_self(result, "main", PROF_METRIC_TIME, &time) == PROF_OK &&
              prof_profile_self(result, "main", PROF_METRIC_CALLS, &calls) == PROF_OK &&
              prof_profile_self(result, "leaf", PROF_METRIC_CALLS, &leaf_calls) == PROF_OK);
    ck_assert(time == 70 && calls == 1 && leaf_calls == 2 && !profile_has_function(result, "get"));
    prof_profile_free(result);
    prof_profile_free(profile);
}
END_TEST

START_TEST(hiding_keeps_the_totals_and_the_timeline)
{
    prof_profile *profile = _i ? sample_frames() : sample_profile(1, 500), *result = hiding(profile, "*e*");
    ck_assert_uint_lt(result->function_count, profile->function_count);
    ck_assert_uint_eq(result->timeline.event_count, profile->timeline.event_count);
    for (size_t metric = 0; metric < profile->metric_count; metric++)
        if (profile->metrics[metric].id != PROF_METRIC_CALLS)
            ck_assert_uint_eq(profile_sum(result, metric), profile_sum(profile, metric));
    prof_profile_free(result);
    prof_profile_free(profile);
}
END_TEST

void add_combining_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "combining");
    tcase_add_loop_test(tests, a_filter_keeps_what_passes, 0, ARRAY_LENGTH(filters));
    tcase_add_test(tests, merging_adds_everything_up);
    tcase_add_loop_test(tests, a_hidden_function_gives_its_caller_its_cost_but_not_its_calls, 0, 5);
    tcase_add_loop_test(tests, hiding_keeps_the_totals_and_the_timeline, 0, 2);
    tcase_add_test(tests, cpu_and_wall_time_do_not_mix);
    tcase_add_test(tests, a_diff_pairs_functions_across_builds);
}
