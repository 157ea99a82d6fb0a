/* A comparison for people. */
#include <math.h>

#include "cli/compare/blame.h"
#include "cli/compare/growth.h"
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

static void add_header(struct grid *grid, const struct comparison *comparison)
{
    grid_cell(grid, "old");
    grid_cell(grid, "new");
    grid_cell(grid, "change");
    if (comparison->is_in_turns)
        grid_cell(grid, "95% interval");
    if (!comparison_is_of_instructions(comparison)) {
        grid_cell(grid, "p");
        grid_cell(grid, "n");
    }
    grid_cell(grid, "verdict");
    grid_finish_row(grid, "benchmark");
}

static void add_row(struct grid *grid, const struct comparison *comparison, const struct change *change)
{
    bool is_exact = comparison_is_of_instructions(comparison);
    for (enum side side = OLD; side < SIDES; side++)
        grid_cell(grid, (is_exact ? format_instructions : format_time)(change->medians[side]).text);
    grid_cell(grid, format_ratio(change->ratio.median).text);
    if (comparison->is_in_turns)
        grid_cell(grid, format_ratios(change->ratio.low, change->ratio.high).text);
    if (!is_exact) {
        grid_cell(grid, isnan(change->chance) ? "-" : format_figure("%#.3g", change->chance).text);
        grid_cell(grid, format_figure("%zu+%zu", change->counts[OLD], change->counts[NEW]).text);
    }
    grid_styled_cell(grid, verdicts[change->verdict].style, verdicts[change->verdict].word);
    grid_finish_row(grid, change->name);
}

static void append_table(const struct comparison *comparison, const struct report_writer *writer)
{
    static const char *const clocks[] = {
        [BENCHMARK_WALL] = "Wall time",
        [BENCHMARK_CPU] = "CPU time",
        [BENCHMARK_OWN] = "Time running or waiting",
    };
    write_sentence(writer, "%s for one iteration%s, with a threshold of %g%%.",
                   comparison_is_of_instructions(comparison) ? "Instructions" : clocks[comparison->sides[OLD].clock],
                   comparison->is_in_turns ? ", measured in turns" : "", comparison->threshold * 100);
    write_gap(writer);
    struct grid grid = {0};
    add_header(&grid, comparison);
    for (size_t i = 0; i < comparison->count; i++)
        add_row(&grid, comparison, &comparison->changes[i]);
    write_table(writer, &grid);
}

static void warn_of_text(const struct report_writer *writer, const char *what, const char *old, const char *new)
{
    if (old && new &&strcmp(old, new) != 0)
        write_sentence(writer, "warning: The machines differ in %s: %s, then %s", what, old, new);
}

static void warn_of_figure(const struct report_writer *writer, const char *what, double old, double new,
                           double tolerance)
{
    if (old > 0 && new > 0 && fmax(old, new) > fmin(old, new) * tolerance)
        warn_of_text(writer, what, format_figure("%.0f", old).text, format_figure("%.0f", new).text);
}

static void warn_of_machines(const struct report_writer *writer, const struct machine *old, const struct machine *new)
{
    warn_of_text(writer, "name", old->host, new->host);
    warn_of_text(writer, "processor", old->cpu_model, new->cpu_model);
    warn_of_figure(writer, "number of CPUs", old->cpu_count, new->cpu_count, 1);
    warn_of_figure(writer, "MHz", old->mhz, new->mhz, SAME_SPEED);
    warn_of_figure(writer, "KiB of cache", old->cache_bytes / 1024, new->cache_bytes / 1024, 1);
}

static void warn_of_toolchain(const struct report_writer *writer, const char *what, const char *old, const char *new)
{
    if (old && new &&strcmp(old, new) != 0)
        write_sentence(
            writer, "warning: The %s has changed from %s to %s, which changes counts too; make the old results again",
            what, old, new);
}

static void warn_of_sides(const struct comparison *comparison, const struct report_writer *writer)
{
    const struct machine *old = &comparison->sides[OLD].machine, *new = &comparison->sides[NEW].machine;
    if (comparison_is_of_instructions(comparison)) {
        warn_of_toolchain(writer, "compiler", old->compiler, new->compiler);
        warn_of_toolchain(writer, "libc", old->libc, new->libc);
        warn_of_toolchain(writer, "architecture", old->architecture, new->architecture);
    } else {
        warn_of_machines(writer, old, new);
    }
    for (enum side side = OLD; side < SIDES; side++) {
        if (comparison->sides[side].is_of_later_release)
            write_sentence(writer, "warning: The %s results are of a later libprof, so only their times were read",
                           side_names[side]);
    }
}

static void remark_on(const struct comparison *comparison, const struct change *change,
                      const struct report_writer *writer)
{
    const char *kind = comparison->allows_missing ? "warning" : "error";
    for (enum side side = OLD; side < SIDES; side++) {
        const struct result *result = change->results[side];
        if (result && result->failure)
            write_sentence(writer, "%s: %s: The %s one failed or was skipped: %s", kind, change->name, side_names[side],
                           result->failure);
        else if (result && result->optimised_away)
            write_sentence(writer, "warning: %s: The %s body was optimised away", change->name, side_names[side]);
    }
    if (change->complexities[NEW])
        write_sentence(writer, "error: %.*s: Its complexity got worse: it was %s, and is now %s",
                       (int)family_name_length(change->name), change->name, complexity_name(change->complexities[OLD]),
                       complexity_name(change->complexities[NEW]));
    if (change->verdict == VERDICT_MISSING)
        write_sentence(writer, "%s: %s: It is missing from the new results%s", kind, change->name,
                       comparison->allows_missing ? "" : "; if that is meant, add --allow-missing");
    else if (change->verdict == VERDICT_UNCLEAR)
        write_sentence(writer, "warning: %s: It seems slower, but the noise could explain that; %s", change->name,
                       comparison->is_in_turns ? "raise --repetitions" : "compare the two programs, which take turns");
    else if (change->verdict == VERDICT_TOO_FEW && (change->counts[OLD] == 0 || change->counts[NEW] == 0))
        write_sentence(writer,
                       "error: %s: It has aggregates but no repetitions; run it without "
                       "--benchmark_report_aggregates_only",
                       change->name);
    else if (change->verdict == VERDICT_TOO_FEW)
        write_sentence(writer, "error: %s: It has too few repetitions to decide; run 10 or more on each side",
                       change->name);
}

static void append_sum(const struct comparison *comparison, const struct report_writer *writer)
{
    struct buffer counts = {0};
    for (enum verdict verdict = 0; verdict < VERDICTS; verdict++) {
        size_t count = comparison_count(comparison, verdict);
        if (count > 0)
            buffer_printf(&counts, "%s %zu %s", counts.size ? "," : ":", count, verdicts[verdict].word);
    }
    write_sentence(writer, "%zu benchmark%s%s.", comparison->count, plural(comparison->count), buffer_text(&counts));
    writer->out->failed |= counts.failed;
    buffer_free(&counts);
}

void comparison_append_report(const struct comparison *comparison, const struct report_writer *writer)
{
    if (writer->is_markdown) {
        buffer_append_text(writer->out, "### ");
        append_sum(comparison, writer);
    }
    append_table(comparison, writer);
    for (size_t i = 0; i < comparison->count; i++) {
        if (comparison->changes[i].verdict == VERDICT_SLOWER)
            blame_append(&comparison->changes[i], comparison_is_of_instructions(comparison), writer);
    }
    write_gap(writer);
    warn_of_sides(comparison, writer);
    for (size_t i = 0; i < comparison->count; i++)
        remark_on(comparison, &comparison->changes[i], writer);
    if (!writer->is_markdown)
        append_sum(comparison, writer);
}
