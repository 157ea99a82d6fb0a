/* The linear passes, against the obvious way: walking each sample's stack. */
#include "model/summary.h"

#include <stdlib.h>

#include "model/call_tree.h"
#include "model/metric.h"
#include "model/recursion.h"
#include "tests/model/suite.h"

#define SEEDS 8

enum grouping {
    BY_FUNCTION,
    BY_LINE,
    BY_EDGE,
};

/* `detail` is the line or the caller. */
static bool is_in_group(const prof_profile *profile, uint32_t node, enum grouping grouping, uint32_t function,
                        uint32_t detail)
{
    return node_function(profile, node) == function &&
           (grouping != BY_LINE || profile->frames[profile->nodes[node].frame].line == detail) &&
           (grouping != BY_EDGE || node_function(profile, profile->nodes[node].parent) == detail);
}

static void check_cost(const prof_profile *profile, size_t metric, enum grouping grouping, uint32_t function,
                       uint32_t detail, struct cost found)
{
    struct cost naive = {0};
    for (size_t i = 1; i < profile->sample_count; i++) {
        uint32_t leaf = profile->samples[i].node, on_stack = 0;
        for (uint32_t node = leaf; node != ROOT_NODE; node = profile->nodes[node].parent)
            on_stack += is_in_group(profile, node, grouping, function, detail);
        uint64_t value = profile->metrics[metric].values[i];
        bool is_leaf = is_in_group(profile, leaf, grouping, function, detail);
        naive.self += is_leaf ? value : 0;
        naive.total += on_stack ? value : 0;
        naive.primitive += is_leaf && on_stack == 1 ? value : 0;
    }
    ck_assert(found.self == naive.self && found.total == naive.total && found.primitive == naive.primitive);
}

START_TEST(the_summary_agrees_with_a_naive_count)
{
    prof_profile *profile = sample_profile((uint64_t)_i, 200);
    size_t metric = (size_t)_i;
    struct summary summary;
    ck_assert_ok(summary_build(profile, SUMMARY_LINES | SUMMARY_EDGES, &summary));
    for (uint32_t i = 1; i < profile->function_count; i++)
        check_cost(profile, metric, BY_FUNCTION, i, 0, summary.function_costs[metric][i]);
    for (size_t i = 1; i < summary.line_count; i++)
        check_cost(profile, metric, BY_LINE, summary.lines[i].function, summary.lines[i].line,
                   summary.line_costs[metric][i]);
    for (size_t i = 1; i < summary.edge_count; i++)
        check_cost(profile, metric, BY_EDGE, summary.edges[i].callee, summary.edges[i].caller,
                   summary.edge_costs[metric][i]);
    ck_assert_uint_eq(summary.function_costs[metric][0].total, profile_sum(profile, metric));
    summary_free(&summary);
    prof_profile_free(profile);
}
END_TEST

static void check_children(const struct call_tree *tree, uint32_t parent, uint64_t min_total)
{
    const struct call_node *children = &tree->nodes[tree->nodes[parent].first_child];
    bool in_order = true;
    for (uint32_t i = 0; i < tree->nodes[parent].child_count; i++) {
        in_order &= children[i].parent == parent && children[i].total >= min_total;
        for (uint32_t j = 0; j < i; j++)
            in_order &= children[j].function != children[i].function && children[j].total >= children[i].total;
    }
    ck_assert(in_order);
}

START_TEST(the_call_tree_has_each_path_once_with_its_costs)
{
    prof_profile *profile = sample_profile((uint64_t)_i, 200);
    uint64_t min_total = _i % 2 ? profile_sum(profile, 0) / 100 : 0;
    struct call_tree tree;
    ck_assert_ok(call_tree_build(profile, 0, min_total, &tree));
    for (size_t node = 1; node < profile->node_count; node++) {
        uint32_t place = tree.of_node[node];
        ck_assert(place == PRUNED ? min_total > 0
                                  : tree.nodes[place].function == node_function(profile, node) &&
                                        tree.nodes[place].parent == tree.of_node[profile->nodes[node].parent]);
    }
    uint64_t *selves = call_tree_selves(&tree, profile, 0), *totals = call_tree_totals(&tree, profile, 0);
    for (uint32_t i = 0; i < tree.count; i++) {
        ck_assert(tree.nodes[i].self == selves[i] && tree.nodes[i].total == totals[i]);
        check_children(&tree, i, min_total);
    }
    free(selves);
    free(totals);
    call_tree_free(&tree);
    prof_profile_free(profile);
}
END_TEST

START_TEST(folding_recursion_keeps_each_own_cost)
{
    prof_profile *profile = sample_profile((uint64_t)_i, 200);
    struct folded_recursion folded;
    struct summary before, after;
    ck_assert_ok(recursion_fold(profile, &folded));
    ck_assert_ok(summary_build(profile, SUMMARY_FUNCTIONS, &before));
    ck_assert_ok(summary_build(&folded.view, SUMMARY_FUNCTIONS, &after));
    for (size_t i = 0; i < profile->function_count; i++)
        ck_assert_uint_eq(before.function_costs[0][i].self, after.function_costs[0][i].self);
    summary_free(&before);
    summary_free(&after);
    recursion_free(&folded);
    prof_profile_free(profile);
}
END_TEST

void add_summary_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "summary");
    tcase_add_loop_test(tests, the_summary_agrees_with_a_naive_count, 0, SEEDS);
    tcase_add_loop_test(tests, the_call_tree_has_each_path_once_with_its_costs, 0, SEEDS);
    tcase_add_loop_test(tests, folding_recursion_keeps_each_own_cost, 0, SEEDS);
}
