/* The tables of source lines. */
#include <stdlib.h>

#include "formats/text/report.h"
#include "model/metric.h"
#include "model/short_name.h"
#include "model/sites.h"
#include "model/wrappers.h"

#define USUAL_ROWS 10

struct line_table {
    const struct report *report;
    const prof_profile *view;
    const struct summary *summary;
    bool of_sites; /* these have counts, and a site whose line is unknown is still listed */
    struct ranked *rows;
    size_t row_count;
};

static void rank_lines(struct line_table *table)
{
    const struct summary *summary = table->summary;
    table->rows = report_allocate(table->report, summary->line_count, sizeof *table->rows);
    if (!table->rows)
        return;
    for (size_t i = 1; i < summary->line_count; i++) {
        uint64_t self = summary->line_costs[AMOUNT_COLUMN][i].self;
        const char *name = table->view->functions[summary->lines[i].function].name;
        if (self && (summary->lines[i].line || table->of_sites))
            table->rows[table->row_count++] = (struct ranked){self, 0, name, i};
    }
    rank(table->rows, table->row_count);
}

static void write_rows(const struct line_table *table)
{
    const struct summary *summary = table->summary;
    const struct metric *metrics = table->view->metrics;
    bool has_counts = table->of_sites && table->view->metric_count > COUNT_COLUMN;
    struct grid grid = {0};
    if (has_counts)
        grid_cell(&grid, metric_describe(metrics[COUNT_COLUMN].id)->count_header);
    grid_cell(&grid, table->of_sites ? "total" : "self");
    grid_cell(&grid, "percent");
    grid_finish_row(&grid, PLACE_HEADER);
    size_t shown = report_rows(table->report, USUAL_ROWS, table->row_count);
    for (const struct ranked *row = table->rows; row < table->rows + shown; row++) {
        if (has_counts)
            grid_cell(&grid, format_count(summary->line_costs[COUNT_COLUMN][row->item].self).text);
        grid_cell(&grid, format_value(row->key, metrics[AMOUNT_COLUMN].unit).text);
        grid_share(&grid, row->key, summary->line_costs[AMOUNT_COLUMN][0].total);
        report_finish_row(table->report, &grid, summary->lines[row->item].function, summary->lines[row->item].line);
    }
    report_grid(table->report, &grid);
    report_rest(table->report, table->of_sites ? table->row_count - shown : 0);
}

void write_line_table(const struct report *report, const prof_profile *view, const struct summary *summary,
                      const char *condition)
{
    struct line_table table = {.report = report, .view = view, .summary = summary};
    rank_lines(&table);
    if (table.row_count > 0) {
        report_title(report, "Hottest lines by %s%s", metric_title(&view->metrics[AMOUNT_COLUMN]), condition);
        write_rows(&table);
    }
    free(table.rows);
}

static void point_out_wrappers(const struct report *report, const prof_profile *view)
{
    struct wrappers wrappers;
    if (metric_describe(view->metrics[AMOUNT_COLUMN].id)->attribution != ATTRIBUTE_TO_ALLOCATION ||
        !report_check(report, wrappers_find(view, AMOUNT_COLUMN, &wrappers)) || wrappers.count == 0)
        return;
    struct buffer flags = {0};
    for (size_t i = 0; i < wrappers.count; i++) {
        struct name_room room;
        buffer_append_text(&flags, " --hide ");
        append_shell_word(&flags, name_bare(view->functions[wrappers.functions[i]].name, &room));
    }
    report_remark(report, "%s of this is charged to what looks like %s of the allocator. To see the callers:",
                  format_percent(wrappers.cost, profile_sum(view, AMOUNT_COLUMN)).text,
                  wrappers.count == 1 ? "a wrapper" : "wrappers");
    report_remark(report, "  prof report FILE%s", buffer_text(&flags));
    report->out->failed |= flags.failed;
    buffer_free(&flags);
}

void write_site_table(const struct report *report, const prof_profile *view)
{
    prof_profile sites;
    struct summary summary;
    if (report_check(report, sites_charge(view, &sites)) &&
        report_check(report, summary_build(&sites, SUMMARY_LINES, &summary))) {
        struct line_table table = {.report = report, .view = &sites, .summary = &summary, .of_sites = true};
        rank_lines(&table);
        if (table.row_count > 0) {
            report_title(report, "Lines by %s, with their calls to the standard libraries",
                         metric_title(&view->metrics[AMOUNT_COLUMN]));
            write_rows(&table);
            point_out_wrappers(report, view);
        }
        free(table.rows);
        summary_free(&summary);
    }
    sites_free(&sites);
}
