/* The stacks that spent a budget, in few enough bytes for a test framework's message. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/values.h"
#include "model/lookup.h"
#include "testing/attribution.h"

#define SHOWN_STACKS 5
#define SHOWN_FRAMES 6
#define NAME_BYTES 48
#define FILE_BYTES 24

/* Stacks that look alike once they are cut short are one. */
struct ranked_stack {
    struct shown_stack {
        struct {
            uint32_t function, line;
        } frames[SHOWN_FRAMES]; /* innermost first; function 0 ends them */
        uint32_t is_cut;
    } stack;
    uint64_t cost;
};

static struct shown_stack shorten(const struct attribution *attribution, uint32_t node)
{
    const prof_profile *profile = attribution->profile;
    struct shown_stack stack = {0};
    for (size_t depth = 0; node != ROOT_NODE && !stack.is_cut; node = profile->nodes[node].parent, depth++) {
        struct frame frame = profile->frames[profile->nodes[node].frame];
        if (depth > 0 && is_test_runner(profile, frame.function))
            break;
        stack.is_cut = depth == SHOWN_FRAMES;
        if (stack.is_cut)
            continue;
        stack.frames[depth].function = frame.function;
        /* Samples fall all over a function. */
        stack.frames[depth].line = depth == 0 && attribution->metric->id == PROF_METRIC_TIME ? 0 : frame.line;
    }
    return stack;
}

static int by_stack(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct shown_stack));
}

static int by_cost(const void *left, const void *right)
{
    uint64_t one = ((const struct ranked_stack *)left)->cost, other = ((const struct ranked_stack *)right)->cost;
    return one != other ? (one < other) - (one > other) : by_stack(left, right);
}

/* Returns how many there are, the dearest first. */
static size_t rank(const struct attribution *attribution, struct ranked_stack *ranked)
{
    const prof_profile *profile = attribution->profile;
    size_t count = 0, distinct = 0;
    for (size_t index = 0; index < profile->sample_count; index++) {
        uint32_t node = profile->samples[index].node;
        if (attribution->classes[node] == COST_FUNCTION && attribution->metric->values[index] > 0)
            ranked[count++] = (struct ranked_stack){shorten(attribution, node), attribution->metric->values[index]};
    }
    qsort(ranked, count, sizeof *ranked, by_stack);
    for (size_t index = 0; index < count; index++) {
        if (distinct > 0 && by_stack(&ranked[distinct - 1], &ranked[index]) == 0)
            ranked[distinct - 1].cost = add_capped(ranked[distinct - 1].cost, ranked[index].cost);
        else
            ranked[distinct++] = ranked[index];
    }
    qsort(ranked, distinct, sizeof *ranked, by_cost);
    return distinct;
}

static void append_stack(struct buffer *out, const prof_profile *profile, const struct shown_stack *stack)
{
    for (size_t depth = 0; depth < SHOWN_FRAMES && stack->frames[depth].function; depth++) {
        const struct function *function = &profile->functions[stack->frames[depth].function];
        buffer_append_text(out, depth > 0 ? " < " : "");
        buffer_append_clipped(out, function->name, NAME_BYTES);
        if (stack->frames[depth].line == 0)
            continue;
        buffer_append_text(out, " (");
        buffer_append_clipped(out, path_file_name(function->file), FILE_BYTES);
        buffer_printf(out, ":%u)", stack->frames[depth].line);
    }
    buffer_append_text(out, stack->is_cut ? " < ..." : "");
}

void top_stacks_append(struct buffer *out, const struct attribution *attribution)
{
    struct ranked_stack *ranked = calloc(attribution->profile->sample_count + 1, sizeof *ranked);
    if (!ranked) {
        buffer_append_text(out, "\n  There was no memory to list the stacks");
        return;
    }
    size_t count = rank(attribution, ranked);
    uint64_t rest = attribution->spent;
    for (size_t index = 0; index < count && index < SHOWN_STACKS; index++) {
        buffer_printf(out, "\n%12s  ", format_value(ranked[index].cost, attribution->metric->unit).text);
        append_stack(out, attribution->profile, &ranked[index].stack);
        rest -= ranked[index].cost;
    }
    if (count > SHOWN_STACKS)
        buffer_printf(out, "\n%12s  in %zu more stack%s", format_value(rest, attribution->metric->unit).text,
                      count - SHOWN_STACKS, plural(count - SHOWN_STACKS));
    free(ranked);
}
