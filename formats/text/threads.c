/* Costs by thread name. The main thread stands alone, because threads that were never named have its name. */
#include <stdlib.h>

#include "formats/text/report.h"
#include "model/metric.h"
#include "model/table.h"

#define USUAL_ROWS 20
#define USUAL_TREES 6

struct group_key {
    const char *name;
    uint64_t is_main;
};

struct group {
    struct group_key key;
    uint64_t thread_count;
    bool has_pool; /* threads that were not told apart */
    uint64_t total, in_state[STATE_COUNT];
};

struct groups {
    uint32_t *of_context;
    struct group *items;
    struct ranked *order; /* of those with a cost; the one that ran most is first */
    size_t count;
    unsigned states; /* a bit for each that gets a column */
};

static bool assign_contexts(const prof_profile *profile, struct groups *groups)
{
    struct table keys = {.item_size = sizeof(struct group_key)}, threads = {.item_size = 2 * sizeof(uint32_t)};
    bool ok = true;
    for (size_t i = 0; ok && i < profile->context_count; i++) {
        const struct context *context = &profile->contexts[i];
        struct group_key key = {context->thread_name, context->thread_id && context->thread_id == profile->heading.pid};
        size_t known = threads.count;
        uint32_t *index = &groups->of_context[i], thread;
        ok = table_intern(&keys, &key, index) &&
             table_intern(&threads, (uint32_t[]){*index, context->thread_id}, &thread);
        groups->items[*index].key = key;
        groups->items[*index].thread_count += threads.count - known;
        groups->items[*index].has_pool |= context->thread_id == 0;
    }
    table_free(&keys);
    table_free(&threads);
    return ok;
}

static void sum_groups(const prof_profile *profile, size_t metric, struct groups *groups)
{
    for (size_t i = 0; i < profile->sample_count; i++) {
        uint32_t context = profile->samples[i].context;
        struct group *group = &groups->items[groups->of_context[context]];
        group->total = add_capped(group->total, profile->metrics[metric].values[i]);
        uint64_t *in_state = &group->in_state[profile->contexts[context].state];
        *in_state = add_capped(*in_state, profile->metrics[metric].values[i]);
        groups->states |= profile->metrics[metric].values[i] ? 1u << profile->contexts[context].state : 0;
    }
    for (size_t i = 0; i < profile->context_count; i++) {
        const struct group *group = &groups->items[i];
        if (group->total)
            groups->order[groups->count++] =
                (struct ranked){group->in_state[STATE_RUNNING], group->total, group->key.name, i};
    }
    rank(groups->order, groups->count);
    bool is_split = metric_describe(profile->metrics[metric].id)->follows_clock && groups->states > 1u << STATE_RUNNING;
    groups->states = is_split ? groups->states | 1u << STATE_RUNNING : 0;
}

/* There are none if memory runs out. */
static struct groups find_groups(const struct report *report, size_t metric)
{
    size_t most = report->profile->context_count;
    struct groups groups = {
        .of_context = report_allocate(report, most, sizeof *groups.of_context),
        .items = report_allocate(report, most, sizeof *groups.items),
        .order = report_allocate(report, most, sizeof *groups.order),
    };
    if (groups.of_context && groups.items && groups.order && assign_contexts(report->profile, &groups))
        sum_groups(report->profile, metric, &groups);
    else
        report->out->failed = true;
    return groups;
}

static void free_groups(struct groups *groups)
{
    free(groups->of_context);
    free(groups->items);
    free(groups->order);
}

static void append_name(struct buffer *text, const struct group *group)
{
    buffer_append_text(text, *group->key.name ? group->key.name : "[unnamed]");
    buffer_append_text(text, group->key.is_main ? " (main thread)" : "");
}

static void add_row(struct grid *grid, const struct group *group, enum unit unit, uint64_t total, unsigned states)
{
    grid_cell(grid, group->has_pool ? "-" : format_count(group->thread_count).text);
    grid_cell(grid, format_value(group->total, unit).text);
    grid_share(grid, group->total, total);
    for (enum run_state state = 0; state < STATE_COUNT; state++)
        if (states >> state & 1)
            grid_cell(grid, format_value(group->in_state[state], unit).text);
    append_name(grid_last_cell(grid), group);
    grid_end_row(grid);
}

/* The table of processes then says it all. */
static bool has_thread_for_each_process(const prof_profile *profile)
{
    for (const struct context *context = profile->contexts + 1; context < profile->contexts + profile->context_count;
         context++)
        if (context->thread_id && context->thread_id != profile->processes[context->process].pid)
            return false;
    return profile->process_count > 1;
}

void write_thread_table(const struct report *report, size_t metric)
{
    struct groups groups = find_groups(report, metric);
    bool has_names = false;
    for (size_t i = 0; i < groups.count; i++)
        has_names |= *groups.order[i].name != '\0';
    bool is_only_main = groups.count == 1 && groups.items[groups.order[0].item].key.is_main;
    if ((has_names && !is_only_main && !has_thread_for_each_process(report->profile)) || groups.states) {
        const struct metric *shown = &report->profile->metrics[metric];
        report_title(report, "Threads by %s", metric_title(shown));
        struct grid grid = {0};
        grid_cell(&grid, "threads");
        grid_cell(&grid, "total");
        grid_cell(&grid, "percent");
        for (enum run_state state = 0; state < STATE_COUNT; state++)
            if (groups.states >> state & 1)
                grid_cell(&grid, state_words[state]);
        grid_finish_row(&grid, "name");
        size_t rows = report_rows(report, USUAL_ROWS, groups.count);
        uint64_t total = profile_sum(report->profile, metric);
        for (size_t i = 0; i < rows; i++)
            add_row(&grid, &groups.items[groups.order[i].item], shown->unit, total, groups.states);
        report_grid(report, &grid);
        report_rest(report, groups.count - rows);
    }
    free_groups(&groups);
}

/* `contexts` is scratch space. */
static void write_group_tree(const struct report *report, size_t metric, const struct groups *groups, size_t index,
                             bool *contexts)
{
    const prof_profile *profile = report->profile;
    struct view view;
    view_open(&view, profile);
    for (size_t i = 0; i < profile->context_count; i++)
        contexts[i] = groups->of_context[i] == index;
    view_add(report, &view, metric, contexts);
    size_t calls = view_add(report, &view, profile_metric_index(profile, PROF_METRIC_CALLS), contexts);
    size_t states[STATE_COUNT];
    for (enum run_state state = 0; state < STATE_COUNT; state++) {
        for (size_t i = 0; i < profile->context_count; i++)
            contexts[i] = groups->of_context[i] == index && profile->contexts[i].state == state;
        states[state] = view_add(report, &view, groups->states >> state & 1 ? metric : NO_METRIC, contexts);
    }

    struct buffer whose = {0};
    buffer_append_text(&whose, " in ");
    append_name(&whose, &groups->items[index]);
    if (groups->items[index].thread_count > 1)
        buffer_printf(&whose, " (%s threads)", format_count(groups->items[index].thread_count).text);
    if (report_check(report, buffer_status(&whose)))
        write_tree(report, &view.profile, calls, states, buffer_text(&whose));
    buffer_free(&whose);
    view_close(&view);
}

/* Each tree has its own 100%, so that a pool of idle threads can't push another thread's work under the threshold. */
void write_thread_trees(const struct report *report, size_t metric)
{
    struct groups groups = find_groups(report, metric);
    for (size_t i = 0; i < groups.count; i++)
        if (groups.items[groups.order[i].item].key.is_main)
            groups.order[i].key = UINT64_MAX;
    bool *contexts = report_allocate(report, report->profile->context_count, sizeof *contexts);
    if (contexts) {
        rank(groups.order, groups.count);
        size_t trees = report_rows(report, USUAL_TREES, groups.count);
        for (size_t i = 0; i < trees; i++)
            write_group_tree(report, metric, &groups, groups.order[i].item, contexts);
        if (trees < groups.count)
            report_remark(report, "... and no tree for the %zu thread name%s that ran least", groups.count - trees,
                          plural(groups.count - trees));
    }
    free(contexts);
    free_groups(&groups);
}
