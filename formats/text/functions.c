/* The table of functions. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "formats/text/report.h"
#include "model/metric.h"
#include "model/precision.h"
#include "model/sites.h"

struct function_table {
    const struct report *report;
    const prof_profile *view;
    const struct summary *summary;
    uint64_t total;
    prof_metric counted; /* 0 if nothing is */
    bool is_time;
    struct weights *weights;        /* by function, the whole at 0; NULL unless they are too uneven to be counted */
    int decimals, percall_decimals; /* of seconds */
};

static struct cost cost_of(const struct function_table *table, size_t column, size_t function)
{
    return cost_at(table->summary->function_costs, column, function);
}

/* Time is in plain seconds, as pstats prints it. */
static struct value_text seconds(uint64_t ns, int decimals)
{
    uint64_t step = decimals == 3 ? 1000000 : decimals == 6 ? 1000 : 1, rounded = ns + step / 2;
    struct value_text value;
    (void)snprintf(value.text, sizeof value.text, "%" PRIu64 ".%0*" PRIu32, rounded / NS_PER_S, decimals % 10,
                   (uint32_t)(rounded % NS_PER_S / step));
    return value;
}

/* Enough to show about three digits of `ns`. */
static int decimals_for(uint64_t ns)
{
    return ns >= 100000000 ? 3 : ns >= 10000 ? 6 : 9;
}

static void choose_decimals(struct function_table *table, const struct ranked *rows, size_t count)
{
    table->decimals = table->percall_decimals = decimals_for(table->total / 50);
    for (size_t i = 0; i < count; i++) {
        uint64_t calls = cost_of(table, COUNT_COLUMN, rows[i].item).self;
        uint64_t self = cost_of(table, AMOUNT_COLUMN, rows[i].item).self;
        if (calls > 1 && self > 0 && decimals_for(self / calls) > table->percall_decimals)
            table->percall_decimals = decimals_for(self / calls);
    }
}

static void add_header(const struct function_table *table, struct grid *grid)
{
    const char *beside = table->counted == PROF_METRIC_CALLS && table->is_time ? "percall" : "percent";
    if (table->weights)
        grid_cell(grid, "error");
    else if (table->counted)
        grid_cell(grid, metric_describe(table->counted)->count_header);
    grid_cell(grid, table->is_time ? "tottime" : "self");
    grid_cell(grid, beside);
    grid_cell(grid, table->is_time ? "cumtime" : "total");
    grid_cell(grid, beside);
    grid_finish_row(grid, PLACE_HEADER);
}

static void add_count(const struct function_table *table, struct grid *grid, struct cost count)
{
    char text[48] = "-"; /* a function that ran without being counted: it has no hooks, or was entered earlier */
    if (table->counted != PROF_METRIC_CALLS)
        (void)snprintf(text, sizeof text, "%s", format_count(count.self).text);
    else if (count.primitive != count.self)
        (void)snprintf(text, sizeof text, "%" PRIu64 "/%" PRIu64, count.self, count.primitive);
    else if (count.self > 0)
        (void)snprintf(text, sizeof text, "%" PRIu64, count.self);
    grid_cell(grid, text);
}

/* Of its own share, in points. Two late samples may outweigh twenty early ones, so their number would mislead. */
static void add_error(const struct function_table *table, struct grid *grid, uint32_t function)
{
    char text[48] = "-";
    if (table->weights[function].ns > 0)
        (void)snprintf(
            text, sizeof text, "+/-%s",
            format_percent((uint64_t)(weights_share_error(table->weights[function], table->weights[0]) * 1e6), 1000000)
                .text);
    grid_cell(grid, text);
}

static void add_amount(const struct function_table *table, struct grid *grid, uint64_t amount, uint64_t calls)
{
    enum unit unit = table->view->metrics[AMOUNT_COLUMN].unit;
    grid_cell(grid, (table->is_time ? seconds(amount, table->decimals) : format_value(amount, unit)).text);
    if (table->counted != PROF_METRIC_CALLS || !table->is_time)
        grid_share(grid, amount, table->total);
    else
        grid_cell(grid, calls ? seconds((amount + calls / 2) / calls, table->percall_decimals).text : "-");
}

static void write_rows(struct function_table *table, const struct ranked *rows, size_t row_count)
{
    struct grid grid = {0};
    choose_decimals(table, rows, row_count);
    add_header(table, &grid);
    for (size_t i = 0; i < row_count; i++) {
        uint32_t function = (uint32_t)rows[i].item;
        struct cost amount = cost_of(table, AMOUNT_COLUMN, function), count = cost_of(table, COUNT_COLUMN, function);
        if (table->weights)
            add_error(table, &grid, function);
        else if (table->counted)
            add_count(table, &grid, count);
        add_amount(table, &grid, amount.self, count.self);
        add_amount(table, &grid, amount.total, count.primitive);
        report_finish_row(table->report, &grid, function, table->view->functions[function].line);
    }
    report_grid(table->report, &grid);
}

static size_t rank_functions(const struct function_table *table, struct ranked *rows)
{
    enum text_sort sort = table->report->options->sort;
    size_t row_count = 0;
    for (size_t function = 1; function < table->view->function_count; function++) {
        struct cost amount = cost_of(table, AMOUNT_COLUMN, function), count = cost_of(table, COUNT_COLUMN, function);
        struct ranked row = {amount.self, amount.total, table->view->functions[function].name, function};
        if (sort == SORT_TOTAL)
            row.key = amount.total, row.tie = amount.self;
        else if (sort == SORT_CALLS)
            row.key = count.self, row.tie = amount.self;
        else if (sort == SORT_NAME)
            row.key = row.tie = 0;
        if (amount.total || count.total)
            rows[row_count++] = row;
    }
    rank(rows, row_count);
    return row_count;
}

static void write_title(const struct function_table *table, const char *condition)
{
    enum text_sort sort = table->report->options->sort;
    const char *what = metric_title(&table->view->metrics[AMOUNT_COLUMN]);
    const char *unit = table->is_time ? ", in seconds" : "";
    if (sort == SORT_NAME)
        report_title(table->report, "Functions by name: %s%s%s", what, condition, unit);
    else if (sort == SORT_CALLS && table->counted)
        report_title(table->report, "Functions by %s: %s%s%s", metric_describe(table->counted)->title, what, condition,
                     unit);
    else
        report_title(table->report, "Functions by %s %s%s%s", sort == SORT_TOTAL ? "total" : "own", what, condition,
                     unit);
}

static void write_remainder(struct function_table table, const struct ranked *rows, size_t count,
                            struct buffer *appendix)
{
    uint64_t self = 0;
    for (size_t i = 0; i < count; i++)
        self = add_capped(self, cost_of(&table, AMOUNT_COLUMN, rows[i].item).self);
    report_remark(table.report, "... and %s more, with %s of their own%s", format_count(count).text,
                  format_percent(self, table.total).text, appendix ? ", listed at the end" : "");
    if (!appendix)
        return;
    struct report later = *table.report;
    later.out = appendix;
    table.report = &later;
    report_title(&later, "The remaining functions");
    write_rows(&table, rows, count);
}

/* Few functions allocate or lock, and the callers that would fill the table after them are in the tree. */
static size_t rows_worth_showing(const struct function_table *table, const struct ranked *rows, size_t count)
{
    if (table->report->options->sort != SORT_DEFAULT || !metric_has_sites(&table->view->metrics[AMOUNT_COLUMN]))
        return count;
    size_t with_own_cost = 0;
    while (with_own_cost < count && rows[with_own_cost].key > 0)
        with_own_cost++;
    return with_own_cost ? with_own_cost : count;
}

static void weigh_functions(struct function_table *table)
{
    const prof_profile *view = table->view;
    if (table->counted != PROF_METRIC_SAMPLES || table->report->options->sort == SORT_CALLS)
        return;
    struct weights whole = weights_of_profile(view);
    if (!weights_are_uneven(whole))
        return;
    table->weights = report_allocate(table->report, view->function_count, sizeof *table->weights);
    if (!table->weights)
        return;
    table->weights[0] = whole;
    for (size_t i = 1; i < view->sample_count; i++)
        weights_add(&table->weights[node_function(view, view->samples[i].node)], weights_of_sample(view, i));
}

void write_function_table(const struct report *report, const prof_profile *view, const struct summary *summary,
                          const char *condition, size_t usual_rows, struct buffer *appendix)
{
    struct function_table table = {
        .report = report,
        .view = view,
        .summary = summary,
        .total = cost_at(summary->function_costs, AMOUNT_COLUMN, 0).total,
        .counted = view->metric_count > COUNT_COLUMN ? view->metrics[COUNT_COLUMN].id ?: PROF_METRIC_SAMPLES : 0,
        .is_time = view->metrics[AMOUNT_COLUMN].id == PROF_METRIC_TIME,
    };
    struct ranked *rows = report_allocate(report, view->function_count, sizeof *rows);
    if (!rows)
        return;
    size_t count = rank_functions(&table, rows), worthy = rows_worth_showing(&table, rows, count);
    size_t shown = report_rows(report, worthy < usual_rows ? worthy : usual_rows, count);
    weigh_functions(&table);
    write_title(&table, condition);
    write_rows(&table, rows, shown);
    if (shown < count)
        write_remainder(table, rows + shown, count - shown, appendix);
    free(table.weights);
    free(rows);
}
