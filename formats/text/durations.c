/* How long calls, zones and labelled blocks took. */
#include "model/durations.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "formats/text/report.h"
#include "model/metric.h"
#include "model/table.h"

#define USUAL_ROWS 20
#define MOST_ZONES 200 /* each was put there by hand */

static const struct {
    const char *name;
    unsigned percent;
} percentiles[] = {{"median", 50}, {"p95", 95}, {"p99", 99}, {"max", 100}};

static void add_percentile_header(struct grid *grid, const char *counted)
{
    grid_cell(grid, counted);
    for (size_t i = 0; i < ARRAY_LENGTH(percentiles); i++)
        grid_cell(grid, percentiles[i].name);
}

static void add_percentiles(struct grid *grid, const struct durations *durations)
{
    uint64_t count = durations ? durations_count(durations) : 0;
    grid_cell(grid, count ? format_count(count).text : "-");
    for (size_t i = 0; i < ARRAY_LENGTH(percentiles); i++)
        grid_cell(grid, count ? format_duration(durations_percentile(durations, percentiles[i].percent)).text : "-");
}

static uint64_t time_in_all(const struct durations *durations)
{
    uint64_t sum = 0, product;
    for (size_t i = 0; i < durations->bucket_count; i++) {
        bool overflows = __builtin_mul_overflow(durations->buckets[i].ns, durations->buckets[i].count, &product);
        sum = add_capped(sum, overflows ? UINT64_MAX : product);
    }
    return sum;
}

void write_latencies(const struct report *report)
{
    const prof_profile *profile = report->profile;
    struct ranked *rows = report_allocate(report, profile->durations_count, sizeof *rows);
    size_t count = 0;
    for (size_t i = 0; rows && i < profile->durations_count; i++) {
        const struct durations *durations = &profile->durations[i];
        /* A single call has no spread, and its time is in the table of functions, so those come last. */
        uint64_t time = time_in_all(durations), key = durations_count(durations) > 1 ? time : 0;
        if (durations->function && durations->bucket_count)
            rows[count++] = (struct ranked){key, time, profile->functions[durations->function].name, i};
    }
    if (count > 0) {
        rank(rows, count);
        report_title(report, "Latency of a call, with its callees");
        struct grid grid = {0};
        add_percentile_header(&grid, "timed");
        grid_finish_row(&grid, PLACE_HEADER);
        size_t shown = report_rows(report, USUAL_ROWS, count);
        for (size_t i = 0; i < shown; i++) {
            const struct durations *durations = &profile->durations[rows[i].item];
            add_percentiles(&grid, durations);
            report_finish_row(report, &grid, durations->function, profile->functions[durations->function].line);
        }
        report_grid(report, &grid);
        report_rest(report, count - shown);
    }
    free(rows);
}

void write_zones(const struct report *report)
{
    const prof_profile *profile = report->profile;
    struct ranked *rows = report_allocate(report, profile->durations_count, sizeof *rows);
    size_t count = 0;
    for (size_t i = 0; rows && i < profile->durations_count; i++)
        if (profile->durations[i].kind == TIMELINE_ZONE)
            rows[count++] = (struct ranked){profile->durations[i].total_ns, 0, profile->durations[i].label.value, i};
    if (count > 0) {
        rank(rows, count);
        report_title(report, "Zones, by the wall clock");
        struct grid grid = {0};
        grid_cell(&grid, "total");
        add_percentile_header(&grid, "count");
        grid_finish_row(&grid, "zone");
        size_t shown = report_rows(report, MOST_ZONES, count);
        for (size_t i = 0; i < shown; i++) {
            grid_cell(&grid, format_duration(rows[i].key).text);
            add_percentiles(&grid, &profile->durations[rows[i].item]);
            grid_finish_row(&grid, rows[i].name);
        }
        report_grid(report, &grid);
        report_rest(report, count - shown);
    }
    free(rows);
}

struct label_row {
    struct label label;
    const struct durations *durations; /* or NULL */
    uint64_t cost;
};

struct label_rows {
    struct table labels;
    struct label_row *items; /* in step with `labels` */
    size_t capacity;
};

static struct label_row *find_row(struct label_rows *rows, struct label label)
{
    size_t known = rows->labels.count;
    uint32_t index;
    if (!ARRAY_RESERVE(rows->items, rows->capacity, known + 1) || !table_intern(&rows->labels, &label, &index))
        return NULL;
    if (index == known)
        rows->items[index] = (struct label_row){.label = label};
    return &rows->items[index];
}

static bool gather_costs(const prof_profile *profile, size_t metric, struct label_rows *rows)
{
    for (size_t i = 0; i < profile->sample_count; i++) {
        const struct context *context = &profile->contexts[profile->samples[i].context];
        for (uint32_t label = 0; label < context->label_count; label++) {
            if (strcmp(context->labels[label].key, LOCK_KEY) == 0) /* locks have a section of their own */
                continue;
            struct label_row *row = find_row(rows, context->labels[label]);
            if (!row)
                return false;
            row->cost = add_capped(row->cost, profile->metrics[metric].values[i]);
        }
    }
    return true;
}

static bool gather_durations(const prof_profile *profile, struct label_rows *rows)
{
    for (size_t i = 0; i < profile->durations_count; i++) {
        if (profile->durations[i].function || profile->durations[i].kind)
            continue;
        struct label_row *row = find_row(rows, profile->durations[i].label);
        if (!row)
            return false;
        row->durations = &profile->durations[i];
    }
    return true;
}

static bool has_label(const struct context *context, struct label label)
{
    for (uint32_t i = 0; i < context->label_count; i++)
        if (context->labels[i].key == label.key && context->labels[i].value == label.value)
            return true;
    return false;
}

/* Says why a label is costly. `selves` is scratch space with an item for each function. */
static void append_hottest(const struct report *report, size_t metric, const struct label_row *row, uint64_t *selves,
                           struct buffer *text)
{
    const prof_profile *profile = report->profile;
    memset(selves, 0, profile->function_count * sizeof *selves);
    uint32_t hottest = 0;
    for (size_t i = 0; i < profile->sample_count; i++) {
        if (!has_label(&profile->contexts[profile->samples[i].context], row->label))
            continue;
        uint32_t function = node_function(profile, profile->samples[i].node);
        selves[function] = add_capped(selves[function], profile->metrics[metric].values[i]);
        hottest = selves[function] > selves[hottest] ? function : hottest;
    }
    if (!hottest)
        return;
    buffer_printf(text, "  (%s in ", format_percent(selves[hottest], row->cost).text);
    report_append_name(report, text, hottest);
    buffer_append_char(text, ')');
}

static void write_label_rows(const struct report *report, size_t metric, const struct label_row *rows,
                             const struct ranked *order, size_t count)
{
    const prof_profile *profile = report->profile;
    uint64_t *selves = report_allocate(report, profile->function_count, sizeof *selves);
    uint64_t total = profile_sum(profile, metric);
    struct grid grid = {0};
    grid_cell(&grid, "total");
    grid_cell(&grid, "percent");
    add_percentile_header(&grid, "count");
    grid_finish_row(&grid, "label");
    for (size_t i = 0; selves && i < count; i++) {
        const struct label_row *row = &rows[order[i].item];
        grid_cell(&grid, format_value(row->cost, profile->metrics[metric].unit).text);
        grid_share(&grid, row->cost, total);
        add_percentiles(&grid, row->durations);
        struct buffer *text = grid_last_cell(&grid);
        buffer_printf(text, "%s=%s", row->label.key, row->label.value);
        if (i < USUAL_ROWS) /* each takes a scan of the samples */
            append_hottest(report, metric, row, selves, text);
        grid_end_row(&grid);
    }
    report_grid(report, &grid);
    free(selves);
}

void write_labels(const struct report *report, size_t metric)
{
    struct label_rows rows = {.labels.item_size = sizeof(struct label)};
    report->out->failed |= !gather_costs(report->profile, metric, &rows) || !gather_durations(report->profile, &rows);
    size_t count = rows.labels.count;
    struct ranked *order = rows.items ? report_allocate(report, count, sizeof *order) : NULL;
    if (order) {
        for (size_t i = 0; i < count; i++) {
            const struct label_row *row = &rows.items[i];
            order[i] =
                (struct ranked){row->cost, row->durations ? time_in_all(row->durations) : 0, row->label.value, i};
        }
        rank(order, count);
        size_t shown = report_rows(report, USUAL_ROWS, count);
        report_title(report, "Labels by %s, and how long each use of them lasted",
                     metric_title(&report->profile->metrics[metric]));
        write_label_rows(report, metric, rows.items, order, shown);
        report_rest(report, count - shown);
    }
    free(order);
    free(rows.items);
    table_free(&rows.labels);
}
