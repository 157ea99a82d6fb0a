#include "model/filter.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "model/copy.h"
#include "model/lookup.h"
#include "model/metric.h"
#include "model/nodes.h"
#include "model/processes.h"
#include "model/timeline.h"

#define MAX_CHOICES 12

/* The first few distinct things that a user might have meant. */
struct choices {
    const char *texts[MAX_CHOICES];
    size_t count;
    bool has_more;
};

static void offer(struct choices *choices, const char *text)
{
    for (size_t i = 0; i < choices->count; i++)
        if (choices->texts[i] == text)
            return;
    if (choices->count == MAX_CHOICES)
        choices->has_more = true;
    else if (*text)
        choices->texts[choices->count++] = text;
}

/* Ends the last error with the choices. */
static prof_status fail_with_choices(const char *kind, const struct choices *choices)
{
    struct buffer list = {0};
    for (size_t i = 0; i < choices->count; i++)
        buffer_printf(&list, "%s\"%s\"", i ? ", " : "", choices->texts[i]);
    if (choices->count == 0)
        set_error("%s; it holds no %s", prof_last_error(), kind);
    else
        set_error("%s; its %s are %s%s", prof_last_error(), kind, buffer_text(&list), choices->has_more ? ", ..." : "");
    buffer_free(&list);
    return PROF_ERR_INVALID;
}

static bool is_thread(const struct context *context, const char *name_or_id)
{
    char id[16];
    (void)snprintf(id, sizeof id, "%" PRIu32, context->thread_id);
    return strcmp(context->thread_name, name_or_id) == 0 || (context->thread_id && strcmp(id, name_or_id) == 0);
}

static bool is_process(const struct profiled_process *process, const char *program_or_pid)
{
    char pid[16];
    (void)snprintf(pid, sizeof pid, "%" PRIu32, process->pid);
    return strcmp(process->program, program_or_pid) == 0 || (process->pid && strcmp(pid, program_or_pid) == 0);
}

/* A scope's profile names its process only in the heading. */
static struct profiled_process named_process(const prof_profile *profile, size_t index)
{
    if (profile->process_count > 1 || process_weight(profile->processes))
        return profile->processes[index];
    return (struct profiled_process){.pid = profile->heading.pid, .program = profile->heading.program};
}

static bool chooses_process(const prof_profile *profile, size_t index, const struct filter *filter)
{
    struct profiled_process process = named_process(profile, index);
    for (size_t i = 0; i < filter->process_count; i++)
        if (is_process(&process, filter->processes[i]))
            return true;
    return filter->process_count == 0;
}

static const char *label_value(const struct context *context, const char *key)
{
    for (uint32_t i = 0; i < context->label_count; i++)
        if (strcmp(context->labels[i].key, key) == 0)
            return context->labels[i].value;
    return NULL;
}

static bool has_label(const struct context *context, struct label wanted)
{
    const char *value = label_value(context, wanted.key);
    return value && (!wanted.value || strcmp(value, wanted.value) == 0);
}

static prof_status check_thread(const prof_profile *profile, const char *thread)
{
    struct choices names = {0};
    for (size_t i = 1; i < profile->context_count; i++) {
        if (is_thread(&profile->contexts[i], thread))
            return PROF_OK;
        offer(&names, profile->contexts[i].thread_name);
    }
    set_error("The profile has no thread with the name or id \"%s\"", thread);
    return fail_with_choices("thread names", &names);
}

static prof_status check_process(const prof_profile *profile, const char *wanted)
{
    struct choices programs = {0};
    for (size_t i = 0; i < profile->process_count; i++) {
        struct profiled_process process = named_process(profile, i);
        if (is_process(&process, wanted))
            return PROF_OK;
        offer(&programs, process.program);
    }
    set_error("The profile has no process with the program or pid \"%s\"", wanted);
    return fail_with_choices("programs", &programs);
}

static prof_status check_label(const prof_profile *profile, struct label wanted)
{
    struct choices keys = {0}, values = {0};
    for (size_t i = 1; i < profile->context_count; i++) {
        const struct context *context = &profile->contexts[i];
        if (has_label(context, wanted))
            return PROF_OK;
        if (label_value(context, wanted.key))
            offer(&values, label_value(context, wanted.key));
        for (uint32_t label = 0; label < context->label_count; label++)
            offer(&keys, context->labels[label].key);
    }
    if (values.count > 0) {
        set_error("The label \"%s\" never has the value \"%s\"", wanted.key, wanted.value);
        return fail_with_choices("values", &values);
    }
    set_error("The profile has no label \"%s\"", wanted.key);
    return fail_with_choices("labels", &keys);
}

static prof_status check_state(const prof_profile *profile, enum run_state state)
{
    bool shows_waits =
        profile->metric_count && metric_describe(profile->metrics[profile->default_metric].id)->is_waiting;
    if (state == STATE_RUNNING || profile->heading.clock != PROF_CLOCK_CPU || (shows_waits && state == STATE_WAITING))
        return PROF_OK;
    bool has_waits = state == STATE_WAITING && profile_metric_index(profile, PROF_METRIC_LOCK_WAIT) != NO_METRIC;
    return fail(PROF_ERR_INVALID, "A profile of CPU time holds no %s; record it with clock=wall%s",
                state == STATE_WAITING ? "waiting" : "queueing", has_waits ? ", or choose the metric lock_wait" : "");
}

static prof_status check_filter(const prof_profile *profile, const struct filter *filter)
{
    prof_status status = filter->by_state ? check_state(profile, filter->state) : PROF_OK;
    if (status == PROF_OK && filter->thread)
        status = check_thread(profile, filter->thread);
    for (size_t i = 0; status == PROF_OK && i < filter->process_count; i++)
        status = check_process(profile, filter->processes[i]);
    for (size_t i = 0; status == PROF_OK && i < filter->label_count; i++)
        status = check_label(profile, filter->labels[i]);
    return status;
}

static bool matches(const struct context *context, const struct filter *filter)
{
    if (filter->by_state && context->state != filter->state)
        return false;
    for (size_t i = 0; i < filter->label_count; i++)
        if (!has_label(context, filter->labels[i]))
            return false;
    return !filter->thread || is_thread(context, filter->thread);
}

/* What the filter makes of each context and node. */
struct verdicts {
    bool *contexts;
    bool *nodes; /* NULL without a focus */
};

/* Free it even on failure. */
static prof_status judge(const prof_profile *profile, const struct filter *filter, struct verdicts *verdicts)
{
    *verdicts = (struct verdicts){.contexts = calloc(profile->context_count, sizeof *verdicts->contexts)};
    if (!verdicts->contexts)
        return fail_no_memory();
    for (size_t i = 0; i < profile->context_count; i++)
        verdicts->contexts[i] =
            matches(&profile->contexts[i], filter) && chooses_process(profile, profile->contexts[i].process, filter);
    if (!filter->focus)
        return PROF_OK;
    bool *chosen;
    prof_status status = filter->focus_may_be_several ? profile_match_functions(profile, filter->focus, &chosen)
                                                      : profile_find_function(profile, filter->focus, &chosen);
    if (status != PROF_OK)
        return status;
    verdicts->nodes = nodes_under(profile, chosen);
    free(chosen);
    return verdicts->nodes ? PROF_OK : fail_no_memory();
}

static bool keeps(const struct verdicts *verdicts, struct sample sample)
{
    return verdicts->contexts[sample.context] && (!verdicts->nodes || verdicts->nodes[sample.node]);
}

static prof_status choose_samples(const prof_profile *profile, const struct filter *filter, bool *kept)
{
    struct verdicts verdicts;
    prof_status status = judge(profile, filter, &verdicts);
    for (size_t i = 0; status == PROF_OK && i < profile->sample_count; i++)
        kept[i] = keeps(&verdicts, profile->samples[i]);
    free(verdicts.contexts);
    free(verdicts.nodes);
    return status;
}

/* A block has no state, a zone no stack, and a gap or a counter not even a thread. */
static prof_status copy_chosen_events(struct copy *copy, const struct filter *filter)
{
    const prof_profile *from = copy->from;
    struct filter in_any_state = *filter;
    in_any_state.by_state = false;
    struct verdicts verdicts = {0};
    bool *kept = calloc(from->timeline.event_count + 1, sizeof *kept);
    prof_status status = kept ? judge(from, &in_any_state, &verdicts) : fail_no_memory();
    for (size_t i = 0; status == PROF_OK && i < from->timeline.event_count; i++) {
        const struct timeline_event *event = &from->timeline.events[i];
        bool has_state =
            event_is_block(event) || !filter->by_state || from->contexts[event->context].state == filter->state;
        if (event_has_stack(event))
            kept[i] = has_state && keeps(&verdicts, (struct sample){event->subject, event->context});
        else if (event_is_block(event))
            kept[i] = verdicts.contexts[event->context];
        else /* a merge's own gap has no context */
            kept[i] = (event->kind == TIMELINE_GAP && !event->context) ||
                      chooses_process(from, from->contexts[event->context].process, filter);
    }
    if (status == PROF_OK)
        status = copy_timeline(copy, kept);
    free(kept);
    free(verdicts.contexts);
    free(verdicts.nodes);
    return status;
}

static bool contradicts(const struct filter *filter, struct label label)
{
    for (size_t i = 0; i < filter->label_count; i++)
        if (strcmp(filter->labels[i].key, label.key) == 0 && filter->labels[i].value &&
            strcmp(filter->labels[i].value, label.value) != 0)
            return true;
    return false;
}

static void copy_relevant_durations(struct copy *copy, const struct filter *filter)
{
    for (size_t i = 0; i < copy->from->durations_count; i++) {
        struct durations durations = copy->from->durations[i];
        if (durations.function ? copy->functions[durations.function] != 0 : !contradicts(filter, durations.label))
            copy_durations(copy, durations);
    }
}

static prof_status note_filter(prof_profile *profile, const struct filter *filter)
{
    struct buffer what = {0}, note = {0};
    if (filter->focus)
        buffer_printf(&what, " under %s", filter->focus);
    for (size_t i = 0; i < filter->process_count; i++)
        buffer_printf(&what, " %s %s", i ? "or" : "in process", filter->processes[i]);
    if (filter->thread)
        buffer_printf(&what, " in thread %s", filter->thread);
    for (size_t i = 0; i < filter->label_count; i++)
        buffer_printf(&what, " with %s=%s", filter->labels[i].key,
                      filter->labels[i].value ? filter->labels[i].value : "*");
    if (filter->by_state)
        buffer_printf(&what, " while %s", state_words[filter->state]);
    if (what.size > 0)
        buffer_printf(&note, "This is only the cost%s. The heading's times%s still cover the whole run.",
                      buffer_text(&what), profile->durations_count ? " and the percentiles" : "");
    profile_note_on(profile, NOTE_SELECTION, buffer_text(&note));
    prof_status status = what.failed || note.failed ? fail_no_memory() : profile_status(profile);
    buffer_free(&what);
    buffer_free(&note);
    return status;
}

/* Stored files have their waits for locks in contexts that say "running", so those values are chosen apart. */
static prof_status copy_chosen(struct copy *copy, const struct filter *filter, bool *kept)
{
    const prof_profile *from = copy->from;
    uint32_t waits = 0;
    for (size_t i = 0; filter->by_state && i < from->metric_count; i++)
        waits |= (uint32_t)metric_describe(from->metrics[i].id)->is_waiting << i;
    copy->left_out = waits;
    prof_status status = choose_samples(from, filter, kept);
    if (status == PROF_OK)
        status = copy_samples(copy, kept);
    if (status != PROF_OK || !waits || filter->state != STATE_WAITING)
        return status;
    struct filter in_any_state = *filter;
    in_any_state.by_state = false;
    copy->left_out = ~waits;
    status = choose_samples(from, &in_any_state, kept);
    return status == PROF_OK ? copy_samples(copy, kept) : status;
}

/* The others go altogether, since their arguments may be what the user wants left out. */
static bool copy_chosen_processes(struct copy *copy, const struct filter *filter)
{
    copy->processes = calloc(copy->from->process_count, sizeof *copy->processes);
    copy->to->process_count = 0;
    for (size_t i = 0; copy->processes && i < copy->from->process_count; i++)
        if (chooses_process(copy->from, i, filter))
            copy->processes[i].index = profile_add_process(copy->to, copy->from->processes[i]);
    return copy->processes != NULL;
}

static prof_status copy_filtered(struct copy *copy, const struct filter *filter)
{
    copy_heading(copy);
    bool *kept = copy_chosen_processes(copy, filter) ? calloc(copy->from->sample_count, sizeof *kept) : NULL;
    prof_status status = kept ? copy_chosen(copy, filter, kept) : fail_no_memory();
    free(kept);
    if (status == PROF_OK && copy->from->timeline.is_recorded)
        status = copy_chosen_events(copy, filter);
    if (status != PROF_OK)
        return status;
    copy_relevant_durations(copy, filter);
    copy_notes(copy);
    return note_filter(copy->to, filter);
}

prof_status profile_filter(const prof_profile *profile, const struct filter *filter, prof_profile **result)
{
    *result = NULL;
    prof_status status = check_filter(profile, filter);
    if (status != PROF_OK)
        return status;
    struct copy copy;
    status = copy_open(&copy, profile_create(), profile);
    if (status == PROF_OK)
        status = copy_filtered(&copy, filter);
    copy_close(&copy);
    if (status == PROF_OK)
        *result = copy.to;
    else
        prof_profile_free(copy.to);
    return status;
}
