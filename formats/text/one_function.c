/* One function: who calls it, what it calls, and its lines. */
#include <stdlib.h>

#include "formats/text/report.h"
#include "model/lookup.h"
#include "model/metric.h"

#define USUAL_ROWS 40

struct subject {
    const struct report *report;
    const prof_profile *view;
    struct summary summary;
    size_t calls; /* the column */
    uint32_t function;
    uint64_t whole;      /* what percentages are of */
    struct ranked *rows; /* scratch space for every edge or line */
};

static void add_header(const struct subject *subject, struct grid *grid, bool with_calls)
{
    if (with_calls && subject->calls != NO_METRIC)
        grid_cell(grid, "calls");
    grid_cell(grid, "self");
    grid_cell(grid, "total");
    grid_cell(grid, "percent");
    grid_finish_row(grid, PLACE_HEADER);
}

static void add_figures(const struct subject *subject, struct grid *grid, struct cost *const costs[MAX_METRICS],
                        size_t item, bool with_calls)
{
    struct cost cost = cost_at(costs, AMOUNT_COLUMN, item);
    uint64_t calls = cost_at(costs, subject->calls, item).self;
    enum unit unit = subject->view->metrics[AMOUNT_COLUMN].unit;
    if (with_calls && subject->calls != NO_METRIC)
        grid_cell(grid, calls ? format_count(calls).text : "-");
    grid_cell(grid, format_value(cost.self, unit).text);
    grid_cell(grid, format_value(cost.total, unit).text);
    grid_share(grid, cost.total, subject->whole);
}

static void write_edges(const struct subject *subject, bool of_callers)
{
    const struct summary *summary = &subject->summary;
    size_t count = 0;
    for (size_t i = 1; i < summary->edge_count; i++) {
        struct edge edge = summary->edges[i];
        uint32_t near = of_callers ? edge.callee : edge.caller, far = of_callers ? edge.caller : edge.callee;
        struct ranked row = {summary->edge_costs[AMOUNT_COLUMN][i].total,
                             cost_at(summary->edge_costs, subject->calls, i).self, subject->view->functions[far].name,
                             i};
        if (near == subject->function && far && (row.key || row.tie))
            subject->rows[count++] = row;
    }
    report_title(subject->report, "%s", of_callers ? "Its callers, and what it cost under each" : "Its callees");
    if (count == 0) {
        report_remark(subject->report, "None was seen.");
        return;
    }
    rank(subject->rows, count);
    struct grid grid = {0};
    add_header(subject, &grid, true);
    size_t shown = report_rows(subject->report, USUAL_ROWS, count);
    for (size_t i = 0; i < shown; i++) {
        struct edge edge = summary->edges[subject->rows[i].item];
        uint32_t far = of_callers ? edge.caller : edge.callee;
        add_figures(subject, &grid, summary->edge_costs, subject->rows[i].item, true);
        report_finish_row(subject->report, &grid, far, subject->view->functions[far].line);
    }
    report_grid(subject->report, &grid);
    report_rest(subject->report, count - shown);
}

static void write_lines(const struct subject *subject)
{
    const struct summary *summary = &subject->summary;
    size_t count = 0;
    for (size_t i = 1; i < summary->line_count; i++) {
        struct cost cost = summary->line_costs[AMOUNT_COLUMN][i];
        if (summary->lines[i].function == subject->function && summary->lines[i].line && cost.total)
            subject->rows[count++] = (struct ranked){cost.total, cost.self, "", i};
    }
    if (count == 0)
        return;
    rank(subject->rows, count);
    report_title(subject->report, "Its lines");
    struct grid grid = {0};
    add_header(subject, &grid, false);
    size_t shown = report_rows(subject->report, USUAL_ROWS, count);
    for (size_t i = 0; i < shown; i++) {
        add_figures(subject, &grid, summary->line_costs, subject->rows[i].item, false);
        report_finish_row(subject->report, &grid, subject->function, summary->lines[subject->rows[i].item].line);
    }
    report_grid(subject->report, &grid);
    report_rest(subject->report, count - shown);
}

static void write_subject(const struct subject *subject)
{
    const struct function *function = &subject->view->functions[subject->function];
    report_title(subject->report, "The %s of %s", metric_title(&subject->view->metrics[AMOUNT_COLUMN]), function->name);
    struct grid grid = {0};
    add_header(subject, &grid, true);
    add_figures(subject, &grid, subject->summary.function_costs, subject->function, true);
    report_finish_row(subject->report, &grid, subject->function, function->line);
    report_grid(subject->report, &grid);
    write_edges(subject, true);
    write_edges(subject, false);
    write_lines(subject);
}

/* Where the name stands for several functions, such as the same one in two builds, each has its turn. */
static void write_chosen(struct subject *subject, bool *chosen)
{
    for (size_t frame = 1; frame < subject->view->frame_count; frame++) {
        subject->function = subject->view->frames[frame].function;
        if (chosen[subject->function])
            write_subject(subject);
        chosen[subject->function] = false;
    }
}

prof_status write_one_function(const struct report *report, const prof_profile *view)
{
    bool *chosen;
    prof_status status = profile_find_function(view, report->options->function, &chosen);
    if (status != PROF_OK)
        return status;
    struct subject subject = {.report = report, .view = view, .calls = profile_metric_index(view, PROF_METRIC_CALLS)};
    subject.whole = profile_sum(view, AMOUNT_COLUMN);
    if (report_check(report, summary_build(view, SUMMARY_EDGES | SUMMARY_LINES, &subject.summary)))
        subject.rows =
            report_allocate(report, subject.summary.edge_count + subject.summary.line_count, sizeof *subject.rows);
    if (subject.rows)
        write_chosen(&subject, chosen);
    free(subject.rows);
    summary_free(&subject.summary);
    free(chosen);
    return PROF_OK;
}
