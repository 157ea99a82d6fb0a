#include "cli/compare/blame.h"

#include <math.h>

#include "formats/text/grid.h"
#include "testing/bench/figures.h"

#define MOST_NAMED 5
#define LEAST_PART 0.1    /* of the benchmark's growth */
#define STANDARD_ERRORS 2 /* by which growth must exceed the noise of sampling */

struct suspect {
    const struct function_time *function;
    double ns[SIDES];
};

/* A profile gives shares; the times that were compared give the whole. */
struct scale {
    double whole_ns, profile_ns, sample_count;
};

static double growth(const struct suspect *suspect)
{
    return suspect->ns[NEW] - suspect->ns[OLD];
}

static struct scale scale_of(const struct result *result, double whole_ns)
{
    struct scale scale = {.whole_ns = whole_ns, .sample_count = result->sample_count};
    for (size_t i = 0; i < result->function_count; i++)
        scale.profile_ns += result->functions[i].self_ns;
    return scale;
}

static double scaled_ns(const struct scale *scale, double self_ns)
{
    return scale->profile_ns > 0 ? self_ns / scale->profile_ns * scale->whole_ns : 0;
}

static bool stands_out(const struct suspect *suspect, const struct scale *scales)
{
    double variance = 0; /* a function's count of samples is binomial */
    for (enum side side = OLD; side < SIDES; side++)
        variance += suspect->ns[side] * fmax(scales[side].whole_ns - suspect->ns[side], 0) / scales[side].sample_count;
    return growth(suspect) > STANDARD_ERRORS * sqrt(variance) &&
           growth(suspect) >= LEAST_PART * (scales[NEW].whole_ns - scales[OLD].whole_ns);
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

static size_t find_suspects(const struct change *change, struct suspect *list)
{
    const struct result *old = change->results[OLD], *new = change->results[NEW];
    const struct scale scales[SIDES] = {
        scale_of(old, change->median_ns[OLD]),
        scale_of(new,
                 change->median_ns[OLD] > 0 ? change->median_ns[OLD] * change->ratio.median : change->median_ns[NEW]),
    };
    size_t count = 0, at = 0;
    for (const struct function_time *function = new->functions; function < new->functions + new->function_count;
         function++) {
        while (at < old->function_count && strcmp(old->functions[at].name, function->name) < 0)
            at++;
        bool was_there = at < old->function_count && strcmp(old->functions[at].name, function->name) == 0;
        struct suspect suspect = {
            function,
            {was_there ? scaled_ns(&scales[OLD], old->functions[at].self_ns) : 0,
             scaled_ns(&scales[NEW], function->self_ns)},
        };
        if (stands_out(&suspect, scales))
            count = insert_by_growth(list, count, suspect);
    }
    return count;
}

static void append_suspects(const struct suspect *list, size_t count, bool colour, struct buffer *out)
{
    struct grid grid = {0};
    grid_cell(&grid, "old");
    grid_cell(&grid, "new");
    grid_cell(&grid, "growth");
    grid_finish_row(&grid, "function");
    for (const struct suspect *suspect = list; suspect < list + count; suspect++) {
        grid_cell(&grid, format_time(suspect->ns[OLD]).text);
        grid_cell(&grid, format_time(suspect->ns[NEW]).text);
        grid_styled_cell(&grid, STYLE_HOT, format_figure("+%s", format_time(growth(suspect)).text).text);
        const char *caller = suspect->function->caller;
        buffer_printf(grid_last_cell(&grid), "%s%s%s", suspect->function->name, *caller ? ", called by " : "", caller);
        grid_end_row(&grid);
    }
    grid_write(&grid, colour, out);
}

void blame_append(const struct change *change, bool colour, struct buffer *out)
{
    buffer_printf(out, "\n%s got slower (%s). ", change->name, format_ratio(change->ratio.median).text);
    if (change->results[OLD]->function_count == 0 || change->results[NEW]->function_count == 0) {
        buffer_append_text(out, "To see which function did, both sides need a run with --profile.\n");
        return;
    }
    struct suspect list[MOST_NAMED + 1];
    size_t count = find_suspects(change, list);
    buffer_append_text(out, count > 0 ? "These functions' own time grew:\n" : "No one function stands out.\n");
    if (count > 0)
        append_suspects(list, count, colour, out);
}
