/* What grew and what shrank between two profiles. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/description.h"
#include "formats/text/report.h"
#include "model/lookup.h"
#include "model/metric.h"
#include "model/precision.h"
#include "model/processes.h"

#define USUAL_ROWS 20

static const char *const side_titles[] = {[DIFF_OLD] = "Old", [DIFF_NEW] = "New"};

struct comparison {
    struct report report;
    const struct diff *diff;
    enum unit unit;
    enum diff_cost cost; /* which the tables are of */
    struct ranked *rows; /* scratch space for every function or edge */
};

/* The rows of one table, in the comparison's scratch space. Each is a function, or an edge named by its far end. */
struct listing {
    enum {
        LIST_FUNCTIONS,
        LIST_CALLERS,
        LIST_CALLEES
    } of;
    size_t count;
    size_t unclear; /* left out */
};

static enum style style_of(struct change change)
{
    return !change.is_clear ? STYLE_PLAIN : change.new.value > change.old.value ? STYLE_HOT : STYLE_GOOD;
}

static struct value_text amount_of(const struct comparison *comparison, struct change change)
{
    return format_change(change.new.value - change.old.value, comparison->unit);
}

struct interval_text {
    char text[2 * sizeof(struct value_text) + sizeof " to "];
};

static struct interval_text interval_of(const struct comparison *comparison, struct change change)
{
    struct interval_text both;
    char *end = stpcpy(both.text, format_change(change.interval.low, comparison->unit).text);
    stpcpy(stpcpy(end, " to "), format_change(change.interval.high, comparison->unit).text);
    return both;
}

static void write_side(const struct comparison *comparison, enum diff_side side, double whole)
{
    const prof_profile *profile = comparison->diff->sides[side];
    struct buffer *out = comparison->report.out;
    buffer_printf(out, "  %-8s%s", side_titles[side], format_fraction(whole, comparison->unit).text);
    if (*profile->heading.program)
        buffer_printf(out, " in %s", profile->heading.program);
    bool is_time = diff_metric(comparison->diff)->id == PROF_METRIC_TIME;
    struct weights weights = is_time ? weights_of_profile(profile) : (struct weights){0};
    uint64_t samples = (uint64_t)fmin(weights.count, 0x1p63), passes = profile->heading.passes;
    if (samples)
        buffer_printf(out, ", from %s sample%s", format_count(samples).text, plural(samples));
    if (weights_are_uneven(weights))
        buffer_printf(out, " (worth %s of equal weight)",
                      format_count((uint64_t)(weights_effective_count(weights) + 0.5)).text);
    if (passes > 1)
        buffer_printf(out, ", over %s %s", format_count(passes).text,
                      profile_is_of_programs(profile) ? "periods or runs" : "passes");
    buffer_append_char(out, '\n');
}

static void write_heading(const struct comparison *comparison)
{
    const struct diff *diff = comparison->diff;
    struct buffer *out = comparison->report.out;
    bool colour = comparison->report.options->colour;
    struct change whole = diff_whole(diff);
    append_styled(out, colour, STYLE_TITLE, "libprof comparison");
    buffer_printf(out, "\n\n  Metric  %s%s\n", metric_title(diff_metric(diff)),
                  diff_is_per_pass(diff) ? ", for each pass" : "");
    write_side(comparison, DIFF_OLD, whole.old.value);
    write_side(comparison, DIFF_NEW, whole.new.value);
    buffer_append_text(out, "  Change  ");
    append_styled(out, colour, style_of(whole), amount_of(comparison, whole).text);
    buffer_printf(out, " (%s)", format_relative_change(whole.old.value, whole.new.value).text);
    if (!diff_is_exact(diff))
        buffer_printf(out, ", %s %s", whole.is_clear ? "with an interval of" : "which may be noise:",
                      interval_of(comparison, whole).text);
    buffer_append_char(out, '\n');
    for (size_t i = 0; i < diff->pair->note_count; i++)
        buffer_printf(out, "  Warning %s\n", diff->pair->notes[i]);
}

static struct change change_of(const struct comparison *comparison, const struct listing *list, size_t item,
                               enum diff_cost cost)
{
    const struct summary *summary = &comparison->diff->summary;
    return diff_change(comparison->diff, list->of == LIST_FUNCTIONS ? summary->function_costs : summary->edge_costs,
                       item, cost);
}

static uint32_t function_of(const struct comparison *comparison, const struct listing *list, size_t item)
{
    const struct edge *edges = comparison->diff->summary.edges;
    return list->of == LIST_CALLERS   ? edges[item].caller
           : list->of == LIST_CALLEES ? edges[item].callee
                                      : (uint32_t)item;
}

static void list_item(const struct comparison *comparison, struct listing *list, size_t item)
{
    const struct text_options *options = comparison->report.options;
    struct change change = change_of(comparison, list, item, comparison->cost);
    double size = fabs(change.new.value - change.old.value);
    uint64_t key = 0;
    if (options->sort != SORT_NAME)
        memcpy(&key, &size, sizeof key); /* the bits of positive doubles are in their order */
    const char *name = comparison->diff->pair->functions[function_of(comparison, list, item)].name;
    if (change.is_clear || (options->all && size > 0))
        comparison->rows[list->count++] = (struct ranked){key, 0, name, item};
    else
        list->unclear += size > 0;
}

static void add_row(const struct comparison *comparison, const struct listing *list, size_t item, struct grid *grid)
{
    struct change change = change_of(comparison, list, item, comparison->cost);
    struct change other = change_of(comparison, list, item, comparison->cost == DIFF_SELF ? DIFF_TOTAL : DIFF_SELF);
    bool shows_other = other.is_clear || other.old.value == other.new.value || comparison->report.options->all;
    grid_cell(grid, format_fraction(change.old.value, comparison->unit).text);
    grid_cell(grid, format_fraction(change.new.value, comparison->unit).text);
    grid_styled_cell(grid, style_of(change), amount_of(comparison, change).text);
    grid_cell(grid, format_relative_change(change.old.value, change.new.value).text);
    if (!diff_is_exact(comparison->diff)) {
        grid_cell(grid, interval_of(comparison, change).text);
        if (comparison->report.options->all || comparison->report.options->function)
            grid_cell(grid, change.is_clear ? "yes" : "no");
    }
    grid_cell(grid, shows_other ? amount_of(comparison, other).text : "unclear");
    report_finish_row(&comparison->report, grid, function_of(comparison, list, item), 0);
}

static void write_listing(const struct comparison *comparison, const struct listing *list)
{
    const struct report *report = &comparison->report;
    size_t shown = report_rows(report, USUAL_ROWS, list->count);
    if (shown == 0) {
        report_remark(report, "%s", list->unclear ? "No clear change." : "No function.");
        return;
    }
    rank(comparison->rows, list->count);
    struct grid grid = {0};
    grid_cell(&grid, "old");
    grid_cell(&grid, "new");
    grid_cell(&grid, "change");
    grid_cell(&grid, "percent");
    if (!diff_is_exact(comparison->diff)) {
        grid_cell(&grid, "interval");
        if (report->options->all || report->options->function)
            grid_cell(&grid, "clear");
    }
    grid_cell(&grid, comparison->cost == DIFF_TOTAL ? "own code" : "with callees");
    grid_finish_row(&grid, "function");
    for (size_t i = 0; i < shown; i++)
        add_row(comparison, list, comparison->rows[i].item, &grid);
    report_grid(report, &grid);
    report_rest(report, list->count - shown);
}

static void write_unclear(const struct comparison *comparison, size_t count)
{
    if (count == 0)
        return;
    buffer_append_char(comparison->report.out, '\n');
    report_remark(&comparison->report, "Noise can explain %s other difference%s, which --all shows.",
                  format_count(count).text, plural(count));
}

/* Returns how many it left out as unclear. */
static size_t write_direction(const struct comparison *comparison, bool grew)
{
    bool is_time = comparison->unit == UNIT_NANOSECONDS;
    const char *word = grew ? (is_time ? "Slower" : "More") : (is_time ? "Faster" : "Less");
    report_title(&comparison->report, "%s, by %s %s", word, comparison->cost == DIFF_TOTAL ? "total" : "own",
                 metric_title(diff_metric(comparison->diff)));
    struct listing list = {.of = LIST_FUNCTIONS};
    for (size_t function = 1; function < comparison->diff->pair->function_count; function++) {
        struct change change = change_of(comparison, &list, function, comparison->cost);
        if (grew == (change.new.value > change.old.value))
            list_item(comparison, &list, function);
    }
    write_listing(comparison, &list);
    return list.unclear;
}

static void write_functions(struct comparison *comparison)
{
    const struct diff *diff = comparison->diff;
    const struct text_options *options = comparison->report.options;
    const char *verdict = diff_verdict(diff);
    if (verdict) {
        report_title(&comparison->report, "%s", verdict);
        if (options->all || diff_is_exact(diff))
            report_remark(&comparison->report, "%s",
                          diff_is_exact(diff) ? "The figures were counted, and are the same."
                                              : "Noise can explain every difference below.");
        else
            report_remark(&comparison->report, "Noise can explain each function's difference. Longer profiles can "
                                               "tell smaller changes, and --all shows them all.");
        if (!options->all)
            return;
    }
    /* Many small changes may be clear only in their caller's total. */
    bool only_totals = diff->clear_selves == 0 && !verdict && options->sort != SORT_SELF;
    comparison->cost = options->sort == SORT_TOTAL || only_totals ? DIFF_TOTAL : DIFF_SELF;
    size_t unclear = write_direction(comparison, true);
    write_unclear(comparison, unclear + write_direction(comparison, false));
}

/* Returns how many it left out as unclear. */
static size_t write_edges(const struct comparison *comparison, uint32_t function, bool of_callers)
{
    const struct summary *summary = &comparison->diff->summary;
    struct listing list = {.of = of_callers ? LIST_CALLERS : LIST_CALLEES};
    for (size_t i = 1; i < summary->edge_count; i++)
        if (summary->edges[i].caller && (of_callers ? summary->edges[i].callee : summary->edges[i].caller) == function)
            list_item(comparison, &list, i);
    report_title(&comparison->report, "%s", of_callers ? "Its callers, and the change under each" : "Its callees");
    write_listing(comparison, &list);
    return list.unclear;
}

static void write_function(const struct comparison *comparison, uint32_t function)
{
    report_title(&comparison->report, "The %s of %s", metric_title(diff_metric(comparison->diff)),
                 comparison->diff->pair->functions[function].name);
    comparison->rows[0] = (struct ranked){.name = "", .item = function};
    write_listing(comparison, &(struct listing){.of = LIST_FUNCTIONS, .count = 1});
    size_t unclear = write_edges(comparison, function, true);
    write_unclear(comparison, unclear + write_edges(comparison, function, false));
}

static prof_status write_chosen(struct comparison *comparison)
{
    const prof_profile *pair = comparison->diff->pair;
    bool *chosen;
    prof_status status = profile_find_function(pair, comparison->report.options->function, &chosen);
    if (status != PROF_OK)
        return status;
    comparison->cost = comparison->report.options->sort == SORT_SELF ? DIFF_SELF : DIFF_TOTAL;
    for (uint32_t function = 1; function < pair->function_count; function++)
        if (chosen[function])
            write_function(comparison, function);
    free(chosen);
    return PROF_OK;
}

static void write_notes(const struct comparison *comparison)
{
    const struct report *report = &comparison->report;
    size_t written = 0;
    for (enum diff_side side = DIFF_OLD; side < DIFF_SIDES; side++) {
        struct description description;
        if (!report_check(report, description_build(comparison->diff->sides[side], &description)))
            return;
        for (size_t i = 0; i < description.note_count; i++) {
            if (written++ == 0)
                report_title(report, "Notes");
            buffer_printf(report->out, "  - %s: %s\n", side_titles[side], description.notes[i]);
        }
        description_free(&description);
    }
}

prof_status text_diff(const struct diff *diff, const struct text_options *options, struct buffer *out)
{
    struct comparison comparison = {.diff = diff, .unit = diff_metric(diff)->unit};
    if (!report_open(&comparison.report, diff->pair, options, out))
        return fail_no_memory();
    prof_status status = PROF_OK;
    size_t most_rows = diff->pair->function_count + diff->summary.edge_count;
    comparison.rows = report_allocate(&comparison.report, most_rows, sizeof *comparison.rows);
    if (comparison.rows) {
        write_heading(&comparison);
        if (options->function)
            status = write_chosen(&comparison);
        else
            write_functions(&comparison);
        write_notes(&comparison);
    }
    free(comparison.rows);
    report_close(&comparison.report);
    return status == PROF_OK ? buffer_status(out) : status;
}
