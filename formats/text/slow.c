/* The section "Slow blocks". */
#include <stdlib.h>

#include "formats/text/report.h"
#include "model/sites.h"
#include "model/slow_blocks.h"

#define USUAL_GROUPS 10
#define MOST_LIKE_LISTED 8
#define OUTER_NAMES 3 /* of a long chain of calls */
#define INNER_NAMES 2

/* Of the standard library's functions at its end, only the one that the program called says anything. */
static uint32_t skip_library_insides(const prof_profile *profile, uint32_t node, uint32_t *depth)
{
    while (*depth > 1 && function_is_standard(profile, &profile->functions[node_function(profile, node)]) &&
           function_is_standard(profile, &profile->functions[node_function(profile, profile->nodes[node].parent)])) {
        node = profile->nodes[node].parent;
        --*depth;
    }
    return node;
}

/* "outer > inner" */
static void append_chain(const struct report *report, struct buffer *text, uint32_t node, uint32_t depth,
                         uint32_t outer_names)
{
    const prof_profile *profile = report->profile;
    node = skip_library_insides(profile, node, &depth);
    for (uint32_t level = depth; level-- > 0;) {
        if (level >= INNER_NAMES && depth - level > outer_names) {
            buffer_append_text(text, level == INNER_NAMES ? "... > " : "");
            continue;
        }
        uint32_t named = node;
        for (uint32_t step = 0; step < level; step++)
            named = profile->nodes[named].parent;
        report_append_name(report, text, node_function(profile, named));
        buffer_append_text(text, level ? " > " : "");
    }
}

static uint32_t depth_of(const prof_profile *profile, uint32_t node)
{
    uint32_t depth = 0;
    for (; node != ROOT_NODE; node = profile->nodes[node].parent)
        depth++;
    return depth;
}

static void write_causes(const struct report *report, const struct slow_block *block)
{
    if (block->cause_count == 0) {
        buffer_append_text(report->out, "      No function stands out in what was recorded of it.\n");
        return;
    }
    struct grid grid = {0};
    grid_cell(&grid, "      extra");
    grid_cell(&grid, "usual");
    grid_cell(&grid, "state");
    grid_finish_row(&grid, "function");
    for (const struct slow_cause *cause = block->causes; cause < block->causes + block->cause_count; cause++) {
        grid_styled_cell(&grid, STYLE_HOT, format_change((double)cause->extra_ns, UNIT_NANOSECONDS).text);
        grid_cell(&grid, block->usual_count ? format_duration(cause->usual_ns).text : "-");
        grid_cell(&grid, cause->state == WAITING_FOR_LOCK ? "lock" : state_words[cause->state]);
        struct buffer *text = grid_last_cell(&grid);
        append_chain(report, text, cause->node, cause->depth, block->usual_count ? OUTER_NAMES : 0);
        if (cause->holder) {
            buffer_append_text(text, ", held by ");
            append_chain(report, text, cause->holder, depth_of(report->profile, cause->holder), 0);
        }
        grid_end_row(&grid);
    }
    report_grid(report, &grid);
}

static void write_coverage(const struct report *report, const struct slow_block *block)
{
    if (block->recorded_ns >= block->event->value / 4 * 3)
        return;
    const struct heading *heading = &report->profile->heading;
    struct time_range range = {block->event->start_ns, event_end(block->event)};
    const char *reason = "the rest was not sampled, or was filtered out";
    if (range.from_ns < heading->start_unix_ns)
        reason = "it began before this profile";
    else if (heading->clock != PROF_CLOCK_WALL)
        reason = "clock=wall would show its waits";
    else if (timeline_missing_ns(report->profile, range))
        reason = "the rest was not sampled, or did not fit in timeline_memory";
    buffer_printf(report->out, "      The timeline accounts for only %s of it: %s.\n",
                  format_duration(block->recorded_ns).text, reason);
}

static void write_block_heading(const struct report *report, const struct slow_block *block, uint64_t began_ns)
{
    static const char *const kinds[] = {
        [TIMELINE_PASS] = "pass of", [TIMELINE_ZONE] = "zone", [TIMELINE_LABEL] = "label", [TIMELINE_CALL] = "call of"};
    const struct timeline_event *event = block->event;
    const struct context *context = &report->profile->contexts[event->context];
    struct buffer *out = report->out;
    buffer_printf(out, "  %s  %s ", format_duration(event->value).text, kinds[event->kind]);
    event_append_name(out, report->profile, event);
    if (event->detail)
        buffer_printf(out, ", number %s", format_count(event->detail).text);
    if (block->median_ns && event->value / block->median_ns >= 100)
        buffer_printf(out, ": %s", format_count(event->value / block->median_ns).text);
    else if (block->median_ns)
        buffer_printf(out, ": %.1f", (double)event->value / (double)block->median_ns);
    if (block->median_ns)
        buffer_printf(out, " times the median of %s", format_duration(block->median_ns).text);
    buffer_printf(out, "\n      %s from the start (%s), in thread %s", format_duration(event->start_ns - began_ns).text,
                  format_time_of_day(event->start_ns).text, context->thread_name);
    if (context->thread_id)
        buffer_printf(out, " (%u)", context->thread_id);
    const char *own_key = event->kind == TIMELINE_LABEL ? report->profile->timeline.names[event->subject].key : NULL;
    for (uint32_t i = 0, shown = 0; i < context->label_count; i++)
        if (context->labels[i].key != own_key)
            buffer_printf(out, "%s%s=%s", shown++ ? ", " : ", with ", context->labels[i].key, context->labels[i].value);
    buffer_append_char(out, '\n');
}

static void write_like_blocks(const struct report *report, const struct slow_block *blocks, size_t count, size_t group,
                              uint64_t began_ns)
{
    size_t like = 0;
    for (size_t i = group + 1; i < count; i++) {
        if (blocks[i].group != group || ++like > MOST_LIKE_LISTED)
            continue;
        buffer_printf(report->out, "%s%s at %s", like == 1 ? "      With the same cause: " : ", ",
                      format_duration(blocks[i].event->value).text,
                      format_duration(blocks[i].event->start_ns - began_ns).text);
    }
    if (like > MOST_LIKE_LISTED)
        buffer_printf(report->out, ", and %zu more", like - MOST_LIKE_LISTED);
    buffer_append_text(report->out, like ? "\n" : "");
}

static void write_groups(const struct report *report, const struct slow_block *blocks, size_t count)
{
    uint64_t began_ns = timeline_extent(report->profile).from_ns;
    size_t groups = 0, most = report_rows(report, USUAL_GROUPS, count), left_out = 0;
    for (size_t i = 0; i < count; i++) {
        if (blocks[i].group != i)
            continue;
        left_out += ++groups > most;
        if (groups > most)
            continue;
        buffer_append_text(report->out, groups > 1 ? "\n" : "");
        write_block_heading(report, &blocks[i], began_ns);
        write_causes(report, &blocks[i]);
        write_coverage(report, &blocks[i]);
        write_like_blocks(report, blocks, count, i, began_ns);
    }
    report_rest(report, left_out);
}

void write_slow_blocks(const struct report *report)
{
    const struct timeline *timeline = &report->profile->timeline;
    struct slow_block *blocks = NULL;
    size_t count;
    if (timeline->slow_ns && report_check(report, slow_blocks_explain(report->profile, &blocks, &count))) {
        uint64_t seen = timeline->slow_count > count ? timeline->slow_count : count;
        report_title(report, "Slow blocks: %s took longer than %s", seen ? format_count(seen).text : "none",
                     format_duration(timeline->slow_ns).text);
        if (seen > count)
            report_remark(report, "The longest %zu were kept.", count);
        write_groups(report, blocks, count);
    }
    free(blocks);
}
