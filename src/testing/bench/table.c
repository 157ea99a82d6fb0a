/* A suite's results for people. */
#include <math.h>

#include "formats/text/grid.h"
#include "testing/bench/figures.h"
#include "testing/bench/suite.h"

#define FUNCTIONS_SHOWN 5
#define LEAST_SHARE_SHOWN 0.01

enum column {
    COLUMN_WALL,
    COLUMN_INTERVAL,
    COLUMN_CPU,
    COLUMN_ALLOCATIONS,
    COLUMN_ALLOCATED,
    COLUMN_PEAK,
    COLUMN_ITEMS,
    COLUMN_BYTES,
    COLUMN_OUTLIERS,
    COLUMN_COUNT,
};

struct row {
    struct value_text cells[COLUMN_COUNT];
};

static const struct row header = {
    {{"wall"}, {"95% interval"}, {"cpu"}, {"allocs"}, {"allocated"}, {"peak"}, {"items"}, {"bytes"}, {"outliers"}},
};

static double per_second(const struct benchmark *benchmark, uint64_t amount)
{
    return amount ? (double)amount * 1e9 / benchmark->wall.median : NAN;
}

static struct row row_of(const struct benchmark *benchmark)
{
    const struct estimate *wall = &benchmark->wall;
    if (benchmark->failed)
        return (struct row){{{"failed"}}};
    return (struct row){{
        [COLUMN_WALL] = format_time(wall->median),
        [COLUMN_INTERVAL] = format_ratios(wall->low / wall->median, wall->high / wall->median),
        [COLUMN_CPU] = format_time(benchmark->cpu.median),
        [COLUMN_ALLOCATIONS] = format_mean(benchmark->allocations, UNIT_COUNT),
        [COLUMN_ALLOCATED] = format_mean(benchmark->allocated_bytes, UNIT_BYTES),
        [COLUMN_PEAK] = format_mean(benchmark->peak_bytes, UNIT_BYTES),
        [COLUMN_ITEMS] = format_rate(per_second(benchmark, benchmark->items), UNIT_COUNT),
        [COLUMN_BYTES] = format_rate(per_second(benchmark, benchmark->bytes), UNIT_BYTES),
        [COLUMN_OUTLIERS] = format_figure("%zu of %zu", wall->outliers, benchmark->repetition_count),
    }};
}

static void add_row(struct grid *grid, const bool *is_hidden, struct row row, const char *name)
{
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        if (!is_hidden[column])
            grid_cell(grid, row.cells[column].text);
    }
    grid_finish_row(grid, name);
}

static void append_times(const struct suite *suite, struct buffer *out)
{
    bool is_hidden[COLUMN_COUNT] = {[COLUMN_ITEMS] = true, [COLUMN_BYTES] = true};
    is_hidden[COLUMN_ALLOCATIONS] = is_hidden[COLUMN_ALLOCATED] = is_hidden[COLUMN_PEAK] = suite->flags->no_allocations;
    for (size_t i = 0; i < suite->count; i++) {
        is_hidden[COLUMN_ITEMS] &= !suite->benchmarks[i].items;
        is_hidden[COLUMN_BYTES] &= !suite->benchmarks[i].bytes;
    }
    buffer_printf(out, "For one iteration: medians of %zu repetition%s of %s%s.\n\n", (size_t)suite->flags->repetitions,
                  plural(suite->flags->repetitions), format_duration(suite->repetition_ns).text,
                  suite->repetition_ns < suite->flags->min_time_ns ? ", shortened to fit --max-time" : "");
    struct grid grid = {0};
    add_row(&grid, is_hidden, header, "benchmark");
    for (size_t i = 0; i < suite->count; i++)
        add_row(&grid, is_hidden, row_of(&suite->benchmarks[i]), suite->benchmarks[i].name);
    grid_write(&grid, false, out);
}

static void append_counts(const struct suite *suite, struct buffer *out)
{
    buffer_append_text(out, "For one iteration, as counted by callgrind.\n\n");
    struct grid grid = {0};
    grid_cell(&grid, "instructions");
    grid_cell(&grid, "iterations");
    grid_finish_row(&grid, "benchmark");
    for (const struct benchmark *each = suite->benchmarks; each < suite->benchmarks + suite->count; each++) {
        grid_cell(&grid, each->failed ? "failed" : format_instructions(each->instructions).text);
        grid_cell(&grid, format_count(each->counted_iterations).text);
        grid_finish_row(&grid, each->name);
    }
    grid_write(&grid, false, out);
}

static void append_complexities(const struct suite *suite, struct buffer *out)
{
    const char *gap = "\n";
    for (const struct benchmark *each = suite->benchmarks; each < suite->benchmarks + suite->count; each++) {
        if (each->complexity != COMPLEXITY_UNKNOWN) {
            buffer_printf(out, "%sComplexity of %s: %s\n", gap, each->definition->name,
                          complexity_name(each->complexity));
            gap = "";
        }
    }
}

static void append_costs(const struct benchmark *benchmark, bool is_counted, struct buffer *out)
{
    if (is_counted)
        buffer_printf(out, "\n%s:\n", benchmark->name);
    else
        buffer_printf(out, "\n%s, from %s samples:\n", benchmark->name, format_count(benchmark->sample_count).text);
    struct grid grid = {0};
    grid_cell(&grid, "self");
    grid_cell(&grid, "share");
    grid_finish_row(&grid, "function");
    for (size_t i = 0; i < benchmark->cost_count && i < FUNCTIONS_SHOWN; i++) {
        double self = benchmark->costs[i].self;
        double share = self / (is_counted ? benchmark->instructions : benchmark->wall.median);
        if (!(share >= LEAST_SHARE_SHOWN))
            break;
        grid_cell(&grid, (is_counted ? format_instructions(self) : format_time(self)).text);
        grid_cell(&grid, format_figure("%.1f%%", share * 100).text);
        grid_finish_row(&grid, benchmark->costs[i].name);
    }
    grid_write(&grid, false, out);
}

static void append_remarks(const struct suite *suite, struct buffer *out)
{
    size_t start = out->size;
    buffer_append_char(out, '\n');
    for (const struct benchmark *benchmark = suite->benchmarks; benchmark < suite->benchmarks + suite->count;
         benchmark++) {
        if (benchmark->failed) {
            buffer_printf(out, "error: %s: %s\n", benchmark->name, buffer_text(&benchmark->failure));
            continue;
        }
        FOR_EACH_WARNING(warning, benchmark)
            buffer_printf(out, "warning: %s: %s\n", benchmark->name, warning);
    }
    if (out->size == start + 1)
        buffer_truncate(out, start);
}

void suite_append_table(const struct suite *suite, struct buffer *out)
{
    (suite->flags->instructions ? append_counts : append_times)(suite, out);
    append_complexities(suite, out);
    for (size_t i = 0; i < suite->count && suite->flags->profile; i++) {
        if (suite->benchmarks[i].cost_count > 0)
            append_costs(&suite->benchmarks[i], suite->flags->instructions, out);
    }
    append_remarks(suite, out);
}
