/* What grew and what shrank between two profiles. */
#include <stdlib.h>

#include "formats/description.h"
#include "formats/text/report.h"
#include "model/metric.h"
#include "model/precision.h"

#define USUAL_ROWS 20

static const char *const side_titles[] = {[DIFF_OLD] = "Old", [DIFF_NEW] = "New"};

struct comparison {
    struct report report;
    const struct diff *diff;
    const struct metric *metric;
    bool by_total;
};

static enum style style_of_change(uint64_t old, uint64_t new)
{
    return new > old ? STYLE_HOT : new < old ? STYLE_GOOD : STYLE_PLAIN;
}

static void write_side(const struct comparison *comparison, enum diff_side side)
{
    const prof_profile *profile = comparison->diff->sides[side];
    struct buffer *out = comparison->report.out;
    buffer_printf(out, "  %-8s%s", side_titles[side],
                  format_value(comparison->diff->totals[side], comparison->metric->unit).text);
    if (*profile->heading.program)
        buffer_printf(out, " in %s", profile->heading.program);
    struct weights weights = weights_of_profile(profile);
    uint64_t samples = (uint64_t)weights.count;
    if (samples && comparison->metric->id == PROF_METRIC_TIME)
        buffer_printf(out, ", from %s sample%s", format_count(samples).text, plural(samples));
    if (weights_are_uneven(weights) && comparison->metric->id == PROF_METRIC_TIME)
        buffer_printf(out, " (worth %s of equal weight)",
                      format_count((uint64_t)(weights_effective_count(weights) + 0.5)).text);
    if (profile->heading.passes > 1)
        buffer_printf(out, ", over %s passes", format_count(profile->heading.passes).text);
    buffer_append_char(out, '\n');
}

static void write_heading(const struct comparison *comparison)
{
    struct buffer *out = comparison->report.out;
    bool colour = comparison->report.options->colour;
    uint64_t old = comparison->diff->totals[DIFF_OLD], new = comparison->diff->totals[DIFF_NEW];
    append_styled(out, colour, STYLE_TITLE, "libprof comparison");
    buffer_printf(out, "\n\n  Metric  %s\n", metric_title(comparison->metric));
    write_side(comparison, DIFF_OLD);
    write_side(comparison, DIFF_NEW);
    buffer_append_text(out, "  Change  ");
    append_styled(out, colour, style_of_change(old, new), format_change(old, new, comparison->metric->unit).text);
    buffer_printf(out, " (%s)\n", format_relative_change(old, new).text);
}

static uint64_t compared(const struct function_change *change, enum diff_side side, bool total)
{
    return total ? change->costs[side].total : change->costs[side].self;
}

static void add_row(const struct comparison *comparison, struct grid *grid, const struct function_change *change)
{
    bool total = comparison->by_total;
    enum unit unit = comparison->metric->unit;
    uint64_t old = compared(change, DIFF_OLD, total), new = compared(change, DIFF_NEW, total);
    grid_cell(grid, format_value(old, unit).text);
    grid_cell(grid, format_value(new, unit).text);
    grid_styled_cell(grid, style_of_change(old, new), format_change(old, new, unit).text);
    grid_cell(grid, format_relative_change(old, new).text);
    grid_cell(grid, format_change(compared(change, DIFF_OLD, !total), compared(change, DIFF_NEW, !total), unit).text);
    report_finish_row(&comparison->report, grid, change->function, 0);
}

static size_t rank_changes(const struct comparison *comparison, bool grew, struct ranked *rows)
{
    const struct diff *diff = comparison->diff;
    size_t count = 0;
    for (size_t i = 0; i < diff->change_count; i++) {
        uint64_t old = compared(&diff->changes[i], DIFF_OLD, comparison->by_total);
        uint64_t new = compared(&diff->changes[i], DIFF_NEW, comparison->by_total);
        uint64_t key = comparison->report.options->sort == SORT_NAME ? 0 : change_size(old, new);
        if (grew ? new > old : new < old)
            rows[count++] = (struct ranked){key, 0, diff->pair->functions[diff->changes[i].function].name, i};
    }
    rank(rows, count);
    return count;
}

static void write_changes(const struct comparison *comparison, bool grew, struct ranked *rows)
{
    const struct report *report = &comparison->report;
    bool is_time = comparison->metric->unit == UNIT_NANOSECONDS;
    report_title(report, "%s, by %s %s",
                 is_time ? grew ? "Slower" : "Faster"
                 : grew  ? "More"
                         : "Less",
                 comparison->by_total ? "total" : "own", metric_title(comparison->metric));
    size_t count = rank_changes(comparison, grew, rows), shown = report_rows(report, USUAL_ROWS, count);
    if (count == 0) {
        report_remark(report, "No function.");
        return;
    }
    struct grid grid = {0};
    grid_cell(&grid, "old");
    grid_cell(&grid, "new");
    grid_cell(&grid, "change");
    grid_cell(&grid, "percent");
    grid_cell(&grid, comparison->by_total ? "own code" : "with callees");
    grid_finish_row(&grid, "function");
    for (size_t i = 0; i < shown; i++)
        add_row(comparison, &grid, &comparison->diff->changes[rows[i].item]);
    report_grid(report, &grid);
    report_rest(report, count - shown);
}

/* A change may be no more than the noise that these warn of. */
static void write_notes(const struct comparison *comparison)
{
    const struct report *report = &comparison->report;
    size_t written = 0;
    for (enum diff_side side = DIFF_OLD; side <= DIFF_NEW; side++) {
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
    struct comparison comparison = {
        .diff = diff,
        .metric = &diff->sides[DIFF_NEW]->metrics[diff->metrics[DIFF_NEW]],
        .by_total = options->sort == SORT_TOTAL,
    };
    if (!report_open(&comparison.report, diff->pair, options, out))
        return fail_no_memory();
    struct ranked *rows = report_allocate(&comparison.report, diff->change_count, sizeof *rows);
    if (rows) {
        write_heading(&comparison);
        write_changes(&comparison, true, rows);
        write_changes(&comparison, false, rows);
        write_notes(&comparison);
    }
    free(rows);
    report_close(&comparison.report);
    return buffer_status(out);
}
