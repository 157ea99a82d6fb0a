/* A comparison for people. */
#include <math.h>

#include "cli/compare/blame.h"
#include "formats/text/grid.h"
#include "testing/bench/figures.h"

#define SAME_SPEED 1.1 /* a CPU's stated speed wanders */

static const struct {
    const char *word;
    enum style style;
} verdicts[VERDICTS] = {
    [VERDICT_SAME] = {"same", STYLE_PLAIN},      [VERDICT_FASTER] = {"faster", STYLE_GOOD},
    [VERDICT_SLOWER] = {"slower", STYLE_HOT},    [VERDICT_UNCLEAR] = {"unclear", STYLE_WARM},
    [VERDICT_TOO_FEW] = {"too few", STYLE_WARM}, [VERDICT_FAILED] = {"failed", STYLE_HOT},
    [VERDICT_MISSING] = {"missing", STYLE_WARM}, [VERDICT_ADDED] = {"added", STYLE_PLAIN},
};

static const char *const side_names[SIDES] = {"old", "new"};

static void add_header(struct grid *grid, bool is_in_turns)
{
    grid_cell(grid, "old");
    grid_cell(grid, "new");
    grid_cell(grid, "change");
    if (is_in_turns)
        grid_cell(grid, "95% interval");
    grid_cell(grid, "p");
    grid_cell(grid, "n");
    grid_cell(grid, "verdict");
    grid_finish_row(grid, "benchmark");
}

static void add_row(struct grid *grid, const struct change *change, bool is_in_turns)
{
    grid_cell(grid, format_time(change->median_ns[OLD]).text);
    grid_cell(grid, format_time(change->median_ns[NEW]).text);
    grid_cell(grid, format_ratio(change->ratio.median).text);
    if (is_in_turns)
        grid_cell(grid, format_ratios(change->ratio.low, change->ratio.high).text);
    grid_cell(grid, isnan(change->chance) ? "-" : format_figure("%#.3g", change->chance).text);
    grid_cell(grid, format_figure("%zu+%zu", change->counts[OLD], change->counts[NEW]).text);
    grid_styled_cell(grid, verdicts[change->verdict].style, verdicts[change->verdict].word);
    grid_finish_row(grid, change->name);
}

static void append_table(const struct comparison *comparison, bool colour, struct buffer *out)
{
    static const char *const clocks[] = {
        [BENCHMARK_WALL] = "Wall time",
        [BENCHMARK_CPU] = "CPU time",
        [BENCHMARK_OWN] = "Time running or waiting",
    };
    buffer_printf(out, "%s for one iteration%s, with a threshold of %g%%.\n\n", clocks[comparison->sides[OLD].clock],
                  comparison->is_in_turns ? ", measured in turns" : "", comparison->threshold * 100);
    struct grid grid = {0};
    add_header(&grid, comparison->is_in_turns);
    for (size_t i = 0; i < comparison->count; i++)
        add_row(&grid, &comparison->changes[i], comparison->is_in_turns);
    grid_write(&grid, colour, out);
}

static void warn_of_text(struct buffer *out, const char *what, const char *old, const char *new)
{
    if (old && new &&strcmp(old, new) != 0)
        buffer_printf(out, "warning: The machines differ in %s: %s, then %s\n", what, old, new);
}

static void warn_of_figure(struct buffer *out, const char *what, double old, double new, double tolerance)
{
    if (old > 0 && new > 0 && fmax(old, new) > fmin(old, new) * tolerance)
        warn_of_text(out, what, format_figure("%.0f", old).text, format_figure("%.0f", new).text);
}

static void warn_of_sides(const struct comparison *comparison, struct buffer *out)
{
    const struct machine *old = &comparison->sides[OLD].machine, *new = &comparison->sides[NEW].machine;
    warn_of_text(out, "name", old->host, new->host);
    warn_of_text(out, "processor", old->cpu_model, new->cpu_model);
    warn_of_figure(out, "number of CPUs", old->cpu_count, new->cpu_count, 1);
    warn_of_figure(out, "MHz", old->mhz, new->mhz, SAME_SPEED);
    warn_of_figure(out, "KiB of cache", old->cache_bytes / 1024, new->cache_bytes / 1024, 1);
    for (enum side side = OLD; side < SIDES; side++) {
        if (comparison->sides[side].is_of_later_release)
            buffer_printf(out, "warning: The %s results are of a later libprof, so only their times were read\n",
                          side_names[side]);
    }
}

static void remark_on(const struct comparison *comparison, const struct change *change, struct buffer *out)
{
    const char *kind = comparison->allows_missing ? "warning" : "error";
    for (enum side side = OLD; side < SIDES; side++) {
        const struct result *result = change->results[side];
        if (result && result->failure)
            buffer_printf(out, "%s: %s: The %s one failed or was skipped: %s\n", kind, change->name, side_names[side],
                          result->failure);
        else if (result && result->optimised_away)
            buffer_printf(out, "warning: %s: The %s body was optimised away\n", change->name, side_names[side]);
    }
    if (change->verdict == VERDICT_MISSING)
        buffer_printf(out, "%s: %s: It is missing from the new results%s\n", kind, change->name,
                      comparison->allows_missing ? "" : "; if that is meant, add --allow-missing");
    else if (change->verdict == VERDICT_UNCLEAR)
        buffer_printf(out, "warning: %s: It seems slower, but the noise could explain that; %s\n", change->name,
                      comparison->is_in_turns ? "raise --repetitions" : "compare the two programs, which take turns");
    else if (change->verdict == VERDICT_TOO_FEW && (change->counts[OLD] == 0 || change->counts[NEW] == 0))
        buffer_printf(out,
                      "error: %s: It has aggregates but no repetitions; run it without "
                      "--benchmark_report_aggregates_only\n",
                      change->name);
    else if (change->verdict == VERDICT_TOO_FEW)
        buffer_printf(out, "error: %s: It has too few repetitions to decide; run 10 or more on each side\n",
                      change->name);
}

static void append_sum(const struct comparison *comparison, struct buffer *out)
{
    buffer_printf(out, "%zu benchmark%s", comparison->count, plural(comparison->count));
    const char *separator = ":";
    for (enum verdict verdict = 0; verdict < VERDICTS; verdict++) {
        size_t count = comparison_count(comparison, verdict);
        if (count > 0) {
            buffer_printf(out, "%s %zu %s", separator, count, verdicts[verdict].word);
            separator = ",";
        }
    }
    buffer_append_text(out, ".\n");
}

void comparison_append_report(const struct comparison *comparison, bool colour, struct buffer *out)
{
    append_table(comparison, colour, out);
    for (size_t i = 0; i < comparison->count; i++) {
        if (comparison->changes[i].verdict == VERDICT_SLOWER)
            blame_append(&comparison->changes[i], colour, out);
    }
    buffer_append_char(out, '\n');
    warn_of_sides(comparison, out);
    for (size_t i = 0; i < comparison->count; i++)
        remark_on(comparison, &comparison->changes[i], out);
    append_sum(comparison, out);
}
