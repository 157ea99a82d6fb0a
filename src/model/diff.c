#include "model/diff.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "model/merge.h"
#include "model/metric.h"
#include "model/processes.h"
#include "model/sites.h"
#include "model/table.h"

/* The pair's metrics are whole numbers, so a variance is kept in these parts of its side's whole variance. */
#define VARIANCE_PARTS 0x1p60
#define VARIANCE_METRIC(side) (DIFF_SIDES + (size_t)(side))

#define NOTE_SIZE 320

static const char *const side_names[] = {[DIFF_OLD] = "old", [DIFF_NEW] = "new"};

static prof_status choose_metrics(struct diff *diff, const char *name)
{
    const prof_profile *old = diff->sides[DIFF_OLD], *new = diff->sides[DIFF_NEW];
    if (!name)
        name = new->metric_count ? new->metrics[new->default_metric].name : metric_name(PROF_METRIC_TIME);
    for (enum diff_side side = DIFF_OLD; side < DIFF_SIDES; side++) {
        size_t index;
        prof_status status = profile_find_metric(diff->sides[side], name, &index);
        if (status != PROF_OK)
            return fail(status, "The %s profile can't be compared. %s", side_names[side], prof_last_error());
        diff->noise[side] = noise_of_metric(diff->sides[side], index);
    }
    const struct metric *metric = diff_metric(diff);
    if (metric->unit != old->metrics[diff->noise[DIFF_OLD].metric].unit)
        return fail(PROF_ERR_INVALID, "The profiles measure %s in different units", name);
    return metric_describe(metric->id)->follows_clock ? profile_check_same_clock(old, new) : PROF_OK;
}

/* A scope's passes do the same work. A whole program's may be its runs, its processes, or the periods of one run. */
static void choose_passes(struct diff *diff)
{
    const prof_profile *old = diff->sides[DIFF_OLD], *new = diff->sides[DIFF_NEW];
    uint64_t before = old->heading.passes, after = new->heading.passes;
    diff->passes[DIFF_OLD] = diff->passes[DIFF_NEW] = 1;
    if (before == after || (before <= 1 && after <= 1))
        return;
    bool are_scopes = !profile_is_of_programs(old) && !profile_is_of_programs(new);
    if (before && after && are_scopes && metric_describe(diff_metric(diff)->id)->aggregation == AGGREGATE_SUM) {
        diff->passes[DIFF_OLD] = (double)before;
        diff->passes[DIFF_NEW] = (double)after;
        return;
    }
    char note[NOTE_SIZE];
    const char *what = are_scopes ? "passes" : "periods or runs";
    if (before && after)
        snprintf(note, sizeof note,
                 "The profiles cover different numbers of %s, %" PRIu64 " and %" PRIu64
                 ", and their totals are compared. A change may be only that difference in work.",
                 what, before, after);
    else
        snprintf(note, sizeof note,
                 "The %s profile covers %" PRIu64 " %s, and the other does not say. Their totals are compared, so a "
                 "change may be only a difference in work.",
                 side_names[before ? DIFF_OLD : DIFF_NEW], before + after, what);
    profile_note_on(diff->pair, NOTE_OTHER, note);
}

/*
 * Gives each function of each side its frame in the pair, from only what two builds, perhaps in two folders, have in
 * common. A name that one of them knows no file for, as when it is stripped, goes without a file in both.
 */
static bool pair_functions(struct diff *diff, uint32_t *frames[DIFF_SIDES])
{
    struct table names = {.item_size = sizeof(const char *)}; /* those without a file first */
    uint32_t index = 0;
    bool ok = true;
    for (enum diff_side side = DIFF_OLD; side < DIFF_SIDES; side++) {
        const prof_profile *from = diff->sides[side];
        frames[side] = calloc(from->function_count, sizeof *frames[side]);
        ok = ok && frames[side];
        for (size_t i = 1; ok && i < from->function_count; i++) {
            const char *name = profile_string(diff->pair, from->functions[i].name);
            ok = *from->functions[i].file || table_intern(&names, &name, &index);
        }
    }
    size_t without_file = names.count;
    for (enum diff_side side = DIFF_OLD; side < DIFF_SIDES; side++) {
        const prof_profile *from = diff->sides[side];
        for (size_t i = 1; ok && i < from->function_count; i++) {
            struct function key = {.name = profile_string(diff->pair, from->functions[i].name)};
            ok = table_intern(&names, &key.name, &index);
            key.file = index < without_file ? "" : path_file_name(from->functions[i].file);
            frames[side][i] = profile_frame(diff->pair, (struct frame){.function = profile_function(diff->pair, key)});
        }
    }
    table_free(&names);
    return ok;
}

static prof_status add_stacks(struct diff *diff, enum diff_side side, const prof_profile *from, const uint32_t *frames)
{
    const struct noise *noise = &diff->noise[side];
    uint32_t *nodes = calloc(from->node_count, sizeof *nodes);
    if (!nodes)
        return fail_no_memory();
    for (size_t node = ROOT_NODE + 1; node < from->node_count; node++)
        nodes[node] = profile_node(diff->pair, nodes[from->nodes[node].parent], frames[node_function(from, node)]);
    for (size_t i = 1; i < from->sample_count; i++) {
        uint32_t node = nodes[from->samples[i].node];
        double share = noise->variance > 0 ? noise_variance(noise, from, i) / noise->variance : 0;
        profile_add(diff->pair, node, 0, side, from->metrics[noise->metric].values[i]);
        profile_add(diff->pair, node, 0, VARIANCE_METRIC(side), (uint64_t)(share * VARIANCE_PARTS));
    }
    free(nodes);
    return profile_status(diff->pair);
}

static prof_status add_sites(struct diff *diff, enum diff_side side, const prof_profile *from, const uint32_t *frames)
{
    prof_profile sites;
    prof_status status = sites_charge(from, &sites);
    if (status == PROF_OK)
        status = add_stacks(diff, side, &sites, frames);
    sites_free(&sites);
    return status;
}

static prof_status fill_pair(struct diff *diff, bool at_sites)
{
    static const char *const metrics[] = {"old", "new", "old variance", "new variance"};
    for (size_t i = 0; i < ARRAY_LENGTH(metrics); i++)
        profile_foreign_metric(diff->pair, metrics[i], diff_metric(diff)->unit);
    uint32_t *frames[DIFF_SIDES];
    prof_status status = pair_functions(diff, frames) ? PROF_OK : fail_no_memory();
    for (enum diff_side side = DIFF_OLD; side < DIFF_SIDES; side++) {
        if (status == PROF_OK)
            status = (at_sites ? add_sites : add_stacks)(diff, side, diff->sides[side], frames[side]);
        free(frames[side]);
    }
    return status;
}

static double cost_of(const struct cost *cost, enum diff_cost which)
{
    return (double)(which == DIFF_TOTAL ? cost->total : cost->self);
}

struct change diff_change(const struct diff *diff, struct cost *const costs[MAX_METRICS], size_t item,
                          enum diff_cost cost)
{
    struct estimate estimates[DIFF_SIDES];
    for (enum diff_side side = DIFF_OLD; side < DIFF_SIDES; side++) {
        const struct noise *noise = &diff->noise[side];
        double value = cost_of(&costs[side][item], cost);
        double variance = cost_of(&costs[VARIANCE_METRIC(side)][item], cost) / VARIANCE_PARTS * noise->variance;
        double weight = value > 0 ? variance / value : noise->weight;
        if (item == 0 && noise->whole_weight > 0)
            weight = noise->whole_weight;
        estimates[side] = (struct estimate){value / diff->passes[side], weight / diff->passes[side]};
    }
    struct change change = {.old = estimates[DIFF_OLD], .new = estimates[DIFF_NEW]};
    change.interval = noise_interval(change.old, change.new, diff->z);
    change.is_clear = change.interval.low > 0 || change.interval.high < 0;
    return change;
}

static void count_changes(struct diff *diff)
{
    struct cost *const *costs = diff->summary.function_costs;
    for (size_t function = 1; function < diff->pair->function_count; function++)
        diff->function_count += costs[DIFF_OLD][function].total || costs[DIFF_NEW][function].total;
    diff->z = noise_z(2 * diff->function_count);
    for (size_t function = 1; function < diff->pair->function_count; function++) {
        diff->clear_selves += diff_change(diff, costs, function, DIFF_SELF).is_clear;
        diff->clear_totals += diff_change(diff, costs, function, DIFF_TOTAL).is_clear;
    }
}

/* Whether the whole changed, while each of several functions kept its share of it. */
static bool changed_evenly(const struct diff *diff)
{
    struct cost *const *costs = diff->summary.function_costs;
    struct change whole = diff_whole(diff);
    if (!whole.is_clear || diff->clear_selves < 2 || whole.old.value == 0 || whole.new.value == 0)
        return false;
    struct diff shares = *diff;
    shares.passes[DIFF_OLD] *= whole.old.value / whole.new.value;
    for (size_t function = 1; function < diff->pair->function_count; function++)
        if (diff_change(&shares, costs, function, DIFF_SELF).is_clear)
            return false;
    return true;
}

static void add_notes(const struct diff *diff)
{
    if (changed_evenly(diff))
        profile_note_on(diff->pair, NOTE_OTHER,
                        "No function's share of the whole changed clearly, so the cause is likely one for "
                        "all: another amount of work, or another or busier machine.");
    for (enum diff_side side = DIFF_OLD; side < DIFF_SIDES; side++)
        if (diff->noise[side].source == NOISE_UNKNOWN)
            profile_note_on(diff->pair, NOTE_OTHER,
                            "A file does not say how many samples are behind its figures, so they are taken "
                            "for counts of samples. If they are times or sizes, a change may still be noise.");
}

static prof_status build(struct diff *diff, const char *metric, unsigned parts)
{
    diff->pair = profile_create();
    prof_status status = diff->pair ? choose_metrics(diff, metric) : PROF_ERR_NOMEM;
    if (status == PROF_OK)
        status = fill_pair(diff, !(parts & SUMMARY_EDGES) && metric_has_sites(diff_metric(diff)));
    if (status == PROF_OK)
        status = summary_build(diff->pair, parts, &diff->summary);
    if (status == PROF_OK) {
        choose_passes(diff);
        count_changes(diff);
        add_notes(diff);
        status = profile_status(diff->pair);
    }
    if (status != PROF_OK)
        diff_free(diff);
    return status;
}

prof_status diff_build(const prof_profile *old, const prof_profile *new, const char *metric, struct diff *diff)
{
    *diff = (struct diff){.sides = {old, new}};
    return build(diff, metric, SUMMARY_FUNCTIONS);
}

prof_status diff_build_calls(const prof_profile *old, const prof_profile *new, struct diff *diff)
{
    *diff = (struct diff){.sides = {old, new}};
    return build(diff, NULL, SUMMARY_EDGES);
}

void diff_free(struct diff *diff)
{
    prof_profile_free(diff->pair);
    summary_free(&diff->summary);
    *diff = (struct diff){0};
}
