#include "model/summary.h"

#include <stdlib.h>

#include "base/error.h"
#include "model/nodes.h"
#include "model/table.h"

static void sum_metric(const prof_profile *profile, size_t metric, const uint32_t *group_of_node, const bool *outermost,
                       uint64_t *scratch, struct cost *costs)
{
    nodes_self(profile, metric, scratch);
    for (size_t node = 0; node < profile->node_count; node++) {
        struct cost *cost = &costs[group_of_node[node]];
        cost->self = add_capped(cost->self, scratch[node]);
        if (outermost[node])
            cost->primitive = add_capped(cost->primitive, scratch[node]);
    }
    nodes_accumulate(profile, scratch);
    for (size_t node = 0; node < profile->node_count; node++) {
        struct cost *cost = &costs[group_of_node[node]];
        if (outermost[node])
            cost->total = add_capped(cost->total, scratch[node]);
    }
}

/* Functions, lines and edges are three ways to group the nodes, and are summed alike. */
static bool sum_groups(const prof_profile *profile, const uint32_t *group_of_node, size_t group_count,
                       struct cost *costs[MAX_METRICS])
{
    bool *outermost = nodes_outermost(profile, group_of_node, group_count);
    uint64_t *scratch = reallocarray(NULL, profile->node_count, sizeof *scratch);
    bool ok = outermost && scratch;
    for (size_t metric = 0; ok && metric < profile->metric_count; metric++) {
        costs[metric] = calloc(group_count, sizeof *costs[metric]);
        ok = costs[metric] != NULL;
        if (ok)
            sum_metric(profile, metric, group_of_node, outermost, scratch, costs[metric]);
    }
    free(outermost);
    free(scratch);
    return ok;
}

static bool group_by_line(const prof_profile *profile, uint32_t *group_of_node, struct summary *summary)
{
    struct table lines = {.item_size = sizeof(struct source_line)};
    uint32_t *line_of_frame = calloc(profile->frame_count, sizeof *line_of_frame);
    bool ok = line_of_frame != NULL;
    for (size_t frame = 0; ok && frame < profile->frame_count; frame++) {
        struct source_line line = {profile->frames[frame].function, profile->frames[frame].line};
        ok = table_intern(&lines, &line, &line_of_frame[frame]);
    }
    for (size_t node = 0; ok && node < profile->node_count; node++)
        group_of_node[node] = line_of_frame[profile->nodes[node].frame];
    summary->line_count = lines.count;
    summary->lines = table_take_items(&lines);
    free(line_of_frame);
    return ok;
}

static bool group_by_edge(const prof_profile *profile, uint32_t *group_of_node, struct summary *summary)
{
    struct table edges = {.item_size = sizeof(struct edge)};
    bool ok = true;
    for (size_t node = 0; ok && node < profile->node_count; node++) {
        struct edge edge = {node_function(profile, profile->nodes[node].parent), node_function(profile, node)};
        ok = table_intern(&edges, &edge, &group_of_node[node]);
    }
    summary->edge_count = edges.count;
    summary->edges = table_take_items(&edges);
    return ok;
}

prof_status summary_build(const prof_profile *profile, unsigned parts, struct summary *summary)
{
    *summary = (struct summary){0};
    uint32_t *groups = nodes_functions(profile);
    bool ok = groups && sum_groups(profile, groups, profile->function_count, summary->function_costs);
    if (ok && parts & SUMMARY_LINES)
        ok = group_by_line(profile, groups, summary) &&
             sum_groups(profile, groups, summary->line_count, summary->line_costs);
    if (ok && parts & SUMMARY_EDGES)
        ok = group_by_edge(profile, groups, summary) &&
             sum_groups(profile, groups, summary->edge_count, summary->edge_costs);
    free(groups);
    if (ok)
        return PROF_OK;
    summary_free(summary);
    return fail_no_memory();
}

void summary_free(struct summary *summary)
{
    for (size_t metric = 0; metric < MAX_METRICS; metric++) {
        free(summary->function_costs[metric]);
        free(summary->line_costs[metric]);
        free(summary->edge_costs[metric]);
    }
    free(summary->lines);
    free(summary->edges);
    *summary = (struct summary){0};
}
