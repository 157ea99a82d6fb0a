#include "cli/compare/blame.h"

#include <math.h>

#include "testing/bench/figures.h"

#define MOST_NAMED 5
#define LEAST_INSTRUCTIONS 0.005 /* counts have two decimals */
#define LEAST_PART 0.1           /* of the benchmark's growth */
#define STANDARD_ERRORS 2        /* by which growth must exceed the noise of sampling */

struct suspect {
    const struct function_share *function;
    double costs[SIDES];
};

/* A profile gives shares; the times that were compared give the whole. */
struct scale {
    double whole, profiled, sample_count;
};

static double growth(const struct suspect *suspect)
{
    return suspect->costs[NEW] - suspect->costs[OLD];
}

static struct scale scale_of(const struct result *result, double whole)
{
    struct scale scale = {.whole = whole, .sample_count = result->sample_count};
    for (size_t i = 0; i < result->function_count; i++)
        scale.profiled += result->functions[i].self;
    return scale;
}

static double scaled(const struct scale *scale, double self)
{
    return scale->profiled > 0 ? self / scale->profiled * scale->whole : 0;
}

static bool stands_out(const struct suspect *suspect, const struct scale *scales)
{
    double variance = 0; /* a function's count of samples is binomial */
    for (enum side side = OLD; side < SIDES; side++)
        variance +=
            suspect->costs[side] * fmax(scales[side].whole - suspect->costs[side], 0) / scales[side].sample_count;
    return growth(suspect) > STANDARD_ERRORS * sqrt(variance) &&
           growth(suspect) >= LEAST_PART * (scales[NEW].whole - scales[OLD].whole);
}

/* The list has room for one more than it keeps. Returns its new length. */
static size_t insert_by_growth(struct suspect *list, size_t count, struct suspect suspect)
{
    size_t place = count;
    for (; place > 0 && growth(&list[place - 1]) < growth(&suspect); place--)
        list[place] = list[place - 1];
    list[place] = suspect;
    return count < MOST_NAMED ? count + 1 : count;
}

static size_t find_suspects(const struct change *change, bool is_exact, struct suspect *list)
{
    const struct result *old = change->results[OLD], *new = change->results[NEW];
    const struct scale scales[SIDES] = {
        scale_of(old, change->medians[OLD]),
        scale_of(new, change->medians[OLD] > 0 ? change->medians[OLD] * change->ratio.median : change->medians[NEW]),
    };
    size_t count = 0, at = 0;
    for (const struct function_share *function = new->functions; function < new->functions + new->function_count;
         function++) {
        while (at < old->function_count && strcmp(old->functions[at].name, function->name) < 0)
            at++;
        bool was_there = at < old->function_count && strcmp(old->functions[at].name, function->name) == 0;
        struct suspect suspect = {function, {was_there ? old->functions[at].self : 0, function->self}};
        for (enum side side = OLD; side < SIDES && !is_exact; side++)
            suspect.costs[side] = scaled(&scales[side], suspect.costs[side]);
        if (is_exact ? growth(&suspect) > LEAST_INSTRUCTIONS : stands_out(&suspect, scales))
            count = insert_by_growth(list, count, suspect);
    }
    return count;
}

static void append_suspects(const struct suspect *list, size_t count, bool is_exact, const struct report_writer *writer)
{
    struct value_text (*format)(double) = is_exact ? format_instructions : format_time;
    struct grid grid = {0};
    grid_cell(&grid, "old");
    grid_cell(&grid, "new");
    grid_cell(&grid, "growth");
    grid_finish_row(&grid, "function");
    for (const struct suspect *suspect = list; suspect < list + count; suspect++) {
        grid_cell(&grid, format(suspect->costs[OLD]).text);
        grid_cell(&grid, format(suspect->costs[NEW]).text);
        grid_styled_cell(&grid, STYLE_HOT, format_figure("+%s", format(growth(suspect)).text).text);
        const char *caller = suspect->function->caller;
        buffer_printf(grid_last_cell(&grid), "%s%s%s", suspect->function->name, *caller ? ", called by " : "", caller);
        grid_end_row(&grid);
    }
    write_table(writer, &grid);
}

void blame_append(const struct change *change, bool is_exact, const struct report_writer *writer)
{
    struct suspect list[MOST_NAMED + 1];
    bool has_profiles = change->results[OLD]->function_count > 0 && change->results[NEW]->function_count > 0;
    size_t count = has_profiles ? find_suspects(change, is_exact, list) : 0;
    write_gap(writer);
    write_sentence(writer, "%s got slower (%s). %s", change->name, format_ratio(change->ratio.median).text,
                   !has_profiles ? "To see which function did, both sides need a run with --profile."
                   : count == 0  ? "No one function stands out."
                   : is_exact    ? "These functions' own instructions grew:"
                                 : "These functions' own time grew:");
    if (count > 0)
        append_suspects(list, count, is_exact, writer);
}
