#include "model/diff.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "model/lookup.h"
#include "model/merge.h"
#include "model/metric.h"
#include "model/sites.h"

static const char *const side_names[] = {[DIFF_OLD] = "old", [DIFF_NEW] = "new"};

static prof_status choose_metrics(struct diff *diff, const char *name)
{
    const prof_profile *old = diff->sides[DIFF_OLD], *new = diff->sides[DIFF_NEW];
    if (!name)
        name = new->metric_count ? new->metrics[new->default_metric].name : metric_name(PROF_METRIC_TIME);
    for (enum diff_side side = DIFF_OLD; side <= DIFF_NEW; side++) {
        prof_status status = profile_find_metric(diff->sides[side], name, &diff->metrics[side]);
        if (status != PROF_OK)
            return fail(status, "The %s profile can't be compared. %s", side_names[side], prof_last_error());
        diff->totals[side] = profile_sum(diff->sides[side], diff->metrics[side]);
    }
    const struct metric *metric = &new->metrics[diff->metrics[DIFF_NEW]];
    if (metric->unit != old->metrics[diff->metrics[DIFF_OLD]].unit)
        return fail(PROF_ERR_INVALID, "The profiles measure %s in different units", name);
    return metric_describe(metric->id)->follows_clock ? profile_check_same_clock(old, new) : PROF_OK;
}

/* Only what two builds, perhaps in two folders, have in common. */
static uint32_t pairing_frame(prof_profile *pair, const prof_profile *from, uint32_t function)
{
    struct function key = {.name = from->functions[function].name,
                           .file = path_file_name(from->functions[function].file)};
    return profile_frame(pair, (struct frame){.function = profile_function(pair, key)});
}

static prof_status add_stacks(struct diff *diff, enum diff_side side, const prof_profile *from)
{
    const struct metric *metric = &from->metrics[diff->metrics[side]];
    uint32_t *frames = calloc(from->function_count, sizeof *frames), *nodes = calloc(from->node_count, sizeof *nodes);
    bool ok = frames && nodes;
    for (uint32_t function = 1; ok && function < from->function_count; function++)
        frames[function] = pairing_frame(diff->pair, from, function);
    for (size_t node = ROOT_NODE + 1; ok && node < from->node_count; node++)
        nodes[node] = profile_node(diff->pair, nodes[from->nodes[node].parent], frames[node_function(from, node)]);
    size_t column = profile_foreign_metric(diff->pair, side_names[side], metric->unit);
    for (size_t i = 0; ok && i < from->sample_count; i++)
        profile_add(diff->pair, nodes[from->samples[i].node], 0, column, metric->values[i]);
    free(frames);
    free(nodes);
    return ok ? profile_status(diff->pair) : fail_no_memory();
}

static prof_status add_side(struct diff *diff, enum diff_side side)
{
    const prof_profile *from = diff->sides[side];
    if (!metric_has_sites(&from->metrics[diff->metrics[side]]))
        return add_stacks(diff, side, from);
    prof_profile sites;
    prof_status status = sites_charge(from, &sites);
    if (status == PROF_OK)
        status = add_stacks(diff, side, &sites);
    sites_free(&sites);
    return status;
}

static int largest_change_first(const void *left, const void *right, void *functions)
{
    const struct function_change *a = left, *b = right;
    uint64_t sizes[2] = {change_size(a->costs[DIFF_OLD].self, a->costs[DIFF_NEW].self),
                         change_size(b->costs[DIFF_OLD].self, b->costs[DIFF_NEW].self)};
    if (sizes[0] != sizes[1])
        return sizes[0] < sizes[1] ? 1 : -1;
    const struct function *known = functions;
    int order = strcmp(known[a->function].name, known[b->function].name);
    return order ? order : strcmp(known[a->function].file, known[b->function].file);
}

static prof_status list_changes(struct diff *diff)
{
    const prof_profile *pair = diff->pair;
    diff->changes = calloc(pair->function_count, sizeof *diff->changes);
    struct summary summary;
    prof_status status = diff->changes ? summary_build(pair, SUMMARY_FUNCTIONS, &summary) : fail_no_memory();
    if (status != PROF_OK)
        return status;
    for (uint32_t function = 1; function < pair->function_count; function++) {
        struct cost old = summary.function_costs[DIFF_OLD][function], new = summary.function_costs[DIFF_NEW][function];
        if (old.total || new.total)
            diff->changes[diff->change_count++] = (struct function_change){function, {old, new}};
    }
    summary_free(&summary);
    qsort_r(diff->changes, diff->change_count, sizeof *diff->changes, largest_change_first, pair->functions);
    return PROF_OK;
}

prof_status diff_build(const prof_profile *old, const prof_profile *new, const char *metric, struct diff *diff)
{
    *diff = (struct diff){.pair = profile_create(), .sides = {old, new}};
    prof_status status = diff->pair ? choose_metrics(diff, metric) : PROF_ERR_NOMEM;
    if (status == PROF_OK)
        status = add_side(diff, DIFF_OLD);
    if (status == PROF_OK)
        status = add_side(diff, DIFF_NEW);
    if (status == PROF_OK)
        status = list_changes(diff);
    if (status != PROF_OK)
        diff_free(diff);
    return status;
}

void diff_free(struct diff *diff)
{
    prof_profile_free(diff->pair);
    free(diff->changes);
    *diff = (struct diff){0};
}
