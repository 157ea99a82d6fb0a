#include "model/copy.h"

#include <stdlib.h>

#include "base/error.h"
#include "model/precision.h"
#include "model/timeline.h"

prof_status copy_open(struct copy *copy, prof_profile *to, const prof_profile *from)
{
    *copy = (struct copy){
        .to = to,
        .from = from,
        .functions = calloc(from->function_count, sizeof *copy->functions),
        .frames = calloc(from->frame_count, sizeof *copy->frames),
        .nodes = calloc(from->node_count, sizeof *copy->nodes),
        .contexts = calloc(from->context_count, sizeof *copy->contexts),
    };
    return to && copy->functions && copy->frames && copy->nodes && copy->contexts ? PROF_OK : fail_no_memory();
}

void copy_close(struct copy *copy)
{
    free(copy->functions);
    free(copy->frames);
    free(copy->nodes);
    free(copy->contexts);
    free(copy->processes);
}

void copy_heading(const struct copy *copy)
{
    struct heading heading = copy->from->heading;
    heading.program = profile_string(copy->to, heading.program);
    heading.engine = profile_string(copy->to, heading.engine);
    heading.engine_reason = profile_string(copy->to, heading.engine_reason);
    heading.focus = profile_string(copy->to, heading.focus);
    copy->to->heading = heading;
    copy->to->default_metric = copy->from->default_metric;
    copy->to->process_count = 0;
    for (size_t i = 0; i < copy->from->process_count; i++)
        profile_add_process(copy->to, copy->from->processes[i]);
}

void copy_notes(const struct copy *copy)
{
    for (size_t i = 0; i < copy->from->note_count; i++)
        profile_note_on(copy->to, copy->from->note_topics[i], copy->from->notes[i]);
}

static uint32_t copy_function(struct copy *copy, uint32_t function)
{
    if (function && !copy->functions[function]) {
        struct function known = copy->from->functions[function];
        known.module = profile_module(copy->to, copy->from->modules[known.module]);
        copy->functions[function] = profile_function(copy->to, known);
    }
    return copy->functions[function];
}

static uint32_t copy_frame(struct copy *copy, uint32_t frame)
{
    if (!copy->frames[frame]) {
        struct frame known = copy->from->frames[frame];
        known.function = copy_function(copy, known.function);
        copy->frames[frame] = profile_frame(copy->to, known);
    }
    return copy->frames[frame];
}

uint32_t copy_context(struct copy *copy, uint32_t context)
{
    struct context known = copy->from->contexts[context];
    if (copy->processes)
        known.process = copy->processes[known.process].index;
    if (copy->loses_thread_id && copy->loses_thread_id[context])
        known.thread_id = 0;
    if ((context || known.process) && !copy->contexts[context])
        copy->contexts[context] = profile_context(copy->to, known);
    return copy->contexts[context];
}

static bool has_wanted_value(const struct copy *copy, size_t index)
{
    for (size_t metric = 0; metric < copy->from->metric_count; metric++)
        if (!(copy->left_out >> metric & 1) && copy->from->metrics[metric].values[index])
            return true;
    return false;
}

static bool is_hidden(const struct copy *copy, uint32_t node)
{
    return copy->hidden && copy->hidden[node_function(copy->from, node)];
}

/* Whether the node was inlined into a function that is hidden, and so is now what was called. */
static bool loses_host(const struct copy *copy, uint32_t node)
{
    const prof_profile *from = copy->from;
    while (from->frames[from->nodes[node].frame].inlined && is_hidden(copy, from->nodes[node].parent)) {
        node = from->nodes[node].parent;
        if (!from->frames[from->nodes[node].frame].inlined)
            return true;
    }
    return false;
}

static uint32_t copy_node(struct copy *copy, uint32_t index)
{
    struct node node = copy->from->nodes[index];
    uint32_t parent = copy->nodes[node.parent];
    if (is_hidden(copy, index))
        return parent;
    if (loses_host(copy, index)) {
        struct frame called = copy->from->frames[node.frame];
        called.function = copy_function(copy, called.function);
        called.inlined = false;
        return profile_node(copy->to, parent, profile_frame(copy->to, called));
    }
    uint32_t replacement = copy->replace_frame ? copy->replace_frame(copy, parent, node.frame) : 0;
    return replacement ? replacement : profile_node(copy->to, parent, copy_frame(copy, node.frame));
}

uint32_t copy_stack(struct copy *copy, uint32_t node)
{
    const struct node *nodes = copy->from->nodes;
    for (uint32_t outermost = ROOT_NODE; outermost != node && !copy->nodes[node];) {
        uint32_t copied = outermost;
        for (outermost = node; nodes[outermost].parent != copied && !copy->nodes[nodes[outermost].parent];)
            outermost = nodes[outermost].parent;
        copy->nodes[outermost] = copy_node(copy, outermost);
    }
    return copy->nodes[node];
}

/* With their callers. Frees `needed`. */
static void copy_needed_nodes(struct copy *copy, bool *needed)
{
    const prof_profile *from = copy->from;
    for (size_t node = from->node_count - 1; node > ROOT_NODE; node--)
        needed[from->nodes[node].parent] |= needed[node];
    for (size_t node = ROOT_NODE + 1; node < from->node_count; node++)
        if (needed[node] && !copy->nodes[node])
            copy->nodes[node] = copy_node(copy, (uint32_t)node);
    free(needed);
}

static prof_status copy_nodes(struct copy *copy, const bool *kept)
{
    const prof_profile *from = copy->from;
    bool *needed = calloc(from->node_count, sizeof *needed);
    if (!needed)
        return fail_no_memory();
    for (size_t node = 0; !kept && node < from->node_count; node++)
        needed[node] = true;
    for (size_t i = 0; kept && i < from->sample_count; i++)
        needed[from->samples[i].node] |= kept[i] && has_wanted_value(copy, i);
    copy_needed_nodes(copy, needed);
    return PROF_OK;
}

static void copy_metrics(struct copy *copy)
{
    for (size_t i = 0; i < copy->from->metric_count; i++) {
        const struct metric *metric = &copy->from->metrics[i];
        copy->metrics[i] = metric->id      ? profile_metric(copy->to, metric->id, metric->exact)
                           : metric->exact ? profile_exact_foreign_metric(copy->to, metric->name, metric->unit)
                                           : profile_foreign_metric(copy->to, metric->name, metric->unit);
    }
}

static void copy_sample(struct copy *copy, size_t index)
{
    const prof_profile *from = copy->from;
    struct sample sample = from->samples[index];
    uint32_t node = copy->nodes[sample.node], context = copy_context(copy, sample.context);
    uint32_t left_out = copy->left_out;
    if (copy->processes)
        left_out |= copy->processes[from->contexts[sample.context].process].left_out;
    for (size_t metric = 0; metric < from->metric_count; metric++) {
        if (left_out >> metric & 1 || (from->metrics[metric].id == PROF_METRIC_CALLS && is_hidden(copy, sample.node)))
            continue;
        profile_add(copy->to, node, context, copy->metrics[metric], from->metrics[metric].values[index]);
        if (from->metrics[metric].id == PROF_METRIC_SAMPLES)
            profile_add_weight_squares(copy->to, node, context, weights_of_sample(from, index).squares);
    }
}

/* A function that only had a probe stays 0 in the list, since no sample that was kept refers to it. */
static void copy_probes(struct copy *copy)
{
    for (size_t i = 0; i < copy->from->probe_count; i++) {
        struct probe probe = copy->from->probes[i];
        if (copy->hidden && copy->hidden[probe.function])
            continue;
        uint32_t before = copy->functions[probe.function];
        profile_add_probe(copy->to, copy_function(copy, probe.function), probe.refusal);
        copy->functions[probe.function] = before;
    }
}

prof_status copy_samples(struct copy *copy, const bool *kept)
{
    copy_metrics(copy);
    prof_status status = copy_nodes(copy, kept);
    for (size_t i = 1; status == PROF_OK && i < copy->from->sample_count; i++)
        if ((!kept || kept[i]) && has_wanted_value(copy, i))
            copy_sample(copy, i);
    copy_probes(copy);
    return status;
}

static void copy_event(struct copy *copy, struct timeline_event event, uint32_t *names)
{
    if (event.kind == TIMELINE_CALL && is_hidden(copy, event.subject))
        return;
    if (!event_has_stack(&event) && !names[event.subject])
        names[event.subject] = profile_event_name(copy->to, copy->from->timeline.names[event.subject]);
    event.subject = (event_has_stack(&event) ? copy->nodes : names)[event.subject];
    event.context = copy_context(copy, event.context);
    if (event.kind == TIMELINE_LOCK_WAIT)
        event.detail = copy->nodes[event.detail];
    profile_add_event(copy->to, event);
}

prof_status copy_timeline(struct copy *copy, const bool *kept)
{
    const struct timeline *from = &copy->from->timeline;
    struct timeline *to = &copy->to->timeline;
    if (!from->is_recorded)
        return PROF_OK;
    bool *needed = calloc(copy->from->node_count, sizeof *needed);
    uint32_t *names = needed ? calloc(from->name_count, sizeof *names) : NULL;
    if (!names) {
        free(needed);
        return fail_no_memory();
    }
    for (size_t i = 0; i < from->event_count; i++) {
        const struct timeline_event *event = &from->events[i];
        needed[event_has_stack(event) ? event->subject : ROOT_NODE] |= !kept || kept[i];
        needed[event->kind == TIMELINE_LOCK_WAIT ? event->detail : ROOT_NODE] |= !kept || kept[i];
    }
    copy_needed_nodes(copy, needed);
    for (size_t i = 0; i < from->event_count; i++)
        if (!kept || kept[i])
            copy_event(copy, from->events[i], names);
    to->is_recorded = true;
    to->slow_ns = !to->slow_ns || (from->slow_ns && from->slow_ns < to->slow_ns) ? from->slow_ns : to->slow_ns;
    to->slow_count = add_capped(to->slow_count, kept ? 0 : from->slow_count);
    timeline_sort(copy->to);
    free(names);
    return PROF_OK;
}

void copy_durations(struct copy *copy, struct durations durations)
{
    durations.function = copy_function(copy, durations.function);
    profile_add_durations(copy->to, &durations);
}

prof_profile *profile_without_samples(const prof_profile *from)
{
    struct copy copy = {.to = profile_create(), .from = from};
    if (copy.to) {
        copy_heading(&copy);
        copy_metrics(&copy);
        copy_notes(&copy);
        copy.to->timeline.is_recorded = from->timeline.is_recorded;
    }
    return copy.to;
}
