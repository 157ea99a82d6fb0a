#include "formats/notes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "formats/values.h"
#include "model/lookup.h"
#include "model/metric.h"
#include "model/nodes.h"
#include "model/notes.h"
#include "model/precision.h"

#define ENOUGH_SAMPLES 100
#define HARDLY_ANY_SAMPLES 5
#define NOTICEABLE_WAIT_NS 1000000u
#define NOTICEABLE_SHARE 0.01
#define ENOUGH_NOTES 3 /* to leave a hint out */

static bool holds(const prof_profile *profile, prof_metric id)
{
    return profile_metric_index(profile, id) != NO_METRIC;
}

static bool is_empty(const prof_profile *profile)
{
    return profile->sample_count <= 1;
}

static bool is_filtered(const prof_profile *profile)
{
    return profile_has_note_on(profile, NOTE_SELECTION);
}

static bool mostly_waited_unseen(const prof_profile *profile)
{
    const struct heading *heading = &profile->heading;
    return heading->clock == PROF_CLOCK_CPU && holds(profile, PROF_METRIC_TIME) && heading->cpu_ns &&
           heading->elapsed_ns / 2 > heading->cpu_ns && heading->elapsed_ns - heading->cpu_ns > NOTICEABLE_WAIT_NS;
}

/* Only the perf engine samples faster than the kernel's tick. Where the sampler has named a cause, that has its own
 * cure. */
static bool higher_rate_would_help(const prof_profile *profile)
{
    return strcmp(profile->heading.engine, "perf") == 0 && !profile_has_note_on(profile, NOTE_RATE) &&
           !profile_has_note_on(profile, NOTE_UNSAMPLED);
}

/* ---- Each of these writes its topic's note, or nothing if the figures give no cause for one. ---- */

static void explain_empty(const prof_profile *profile, struct buffer *text)
{
    if (!is_empty(profile))
        return;
    if (is_filtered(profile)) {
        buffer_append_text(text, "Nothing was recorded in the part that was chosen.");
        return;
    }
    buffer_append_text(text, "Nothing was recorded");
    if (profile->heading.elapsed_ns)
        buffer_printf(text, " in %s", format_duration(profile->heading.elapsed_ns).text);
    buffer_append_char(text, '.');
    bool is_whole_program = profile->processes[0].key != 0; /* which may not be the user's to build */
    if (profile->probe_count)
        buffer_append_text(text, " No probed function was called.");
    else if (holds(profile, PROF_METRIC_SAMPLES) && (is_whole_program || mostly_waited_unseen(profile)))
        buffer_append_text(text, " The program used too little CPU time to be sampled.");
    else if (holds(profile, PROF_METRIC_SAMPLES))
        buffer_append_text(text, " The scope was empty, or too short to sample. Repeat the work inside it, or build "
                                 "with -finstrument-functions to trace every call.");
    else if (holds(profile, PROF_METRIC_CALLS))
        buffer_append_text(text, " No function built with -finstrument-functions ran. Use mode=sample for other code.");
}

static void explain_few_samples(const prof_profile *profile, struct buffer *text)
{
    if (is_empty(profile) || !holds(profile, PROF_METRIC_SAMPLES) ||
        !metric_describe(profile->metrics[profile->default_metric].id)->follows_clock)
        return;
    struct weights weights = weights_of_profile(profile);
    double effective = weights_effective_count(weights);
    bool is_uneven = weights_are_uneven(weights);
    if (is_uneven && profile->metrics[profile->default_metric].id == PROF_METRIC_SAMPLES) {
        buffer_append_text(text, "The rate varied, so a share of the samples is not a share of the time. Choose the "
                                 "metric time, or record with a fixed hz.");
        return;
    }
    if (effective >= ENOUGH_SAMPLES - 0.5)
        return;
    /* Two standard errors of a share of one half, which is the least certain. */
    if (effective < 1.5)
        buffer_append_text(text, "There are too few samples to say where the time went.");
    else if (is_uneven)
        buffer_printf(text,
                      "These %.0f samples are worth only %.0f of equal weight, so a share of the time may be off "
                      "by %.0f points.",
                      weights.count, effective, 100 / sqrt(effective));
    else
        buffer_printf(text, "With only %.0f samples, a share of the time may be off by %.0f points.",
                      weights.count > 0 ? weights.count : effective, 100 / sqrt(effective));
    buffer_printf(text, " Repeat the work so that it runs longer%s.",
                  higher_rate_would_help(profile) ? ", or raise hz" : "");
}

static void explain_waiting(const prof_profile *profile, struct buffer *text)
{
    if (mostly_waited_unseen(profile))
        buffer_printf(text, "Only %s of the elapsed time was spent on a CPU, and the rest is not in this profile. %s",
                      format_percent(profile->heading.cpu_ns, profile->heading.elapsed_ns).text,
                      strcmp(profile->heading.engine_reason, SAMPLED_FROM_OUTSIDE) == 0
                          ? "Waiting can be seen only from inside a process, with clock=wall."
                          : "Unless the machine was just busy, set clock=wall to see where the program waited.");
}

static void explain_unsampled(const prof_profile *profile, struct buffer *text)
{
    if (profile_has_note_on(profile, NOTE_WAITING)) /* which says that the waits are there */
        return;
    /* With hardly any samples, the note on their number says it all. */
    if (!holds(profile, PROF_METRIC_SAMPLES) || profile_sum_by_id(profile, PROF_METRIC_SAMPLES) >= HARDLY_ANY_SAMPLES)
        buffer_printf(text, "It passed where no sample could be taken, as in threads that ended before their first.%s",
                      higher_rate_would_help(profile) ? " To see more of it, raise hz." : "");
}

/* The file of the user's own at which some walk ended, or NULL. */
static const char *own_file_at_a_cut(const prof_profile *profile)
{
    for (size_t node = ROOT_NODE + 1; node < profile->node_count; node++) {
        const char *above = profile->functions[node_function(profile, profile->nodes[node].parent)].name;
        const char *path = profile->modules[profile->functions[node_function(profile, node)].module].path;
        if (strcmp(above, TRUNCATED_NAME) == 0 && path[0] == '/' && !path_is_packaged(path))
            return path;
    }
    return NULL;
}

static void explain_truncated(const prof_profile *profile, struct buffer *text)
{
    buffer_append_text(text, "These stacks lack their outer callers, because they are very deep or run through code "
                             "without unwind tables. Own costs are right, but those callers' totals are too low.");
    const char *path = own_file_at_a_cut(profile);
    if (path)
        buffer_printf(text, " If %s has no such tables, build it with -fasynchronous-unwind-tables.", path);
}

static void explain_inferred(const prof_profile *profile, struct buffer *text)
{
    for (size_t metric = 0; metric < profile->metric_count && text->size == 0; metric++) {
        uint64_t part = 0, whole = profile_sum(profile, metric);
        for (size_t i = 0; i < profile->sample_count; i++)
            part = add_capped(part, sample_is_inferred(profile, i) ? profile->metrics[metric].values[i] : 0);
        if ((double)part > NOTICEABLE_SHARE * (double)whole)
            buffer_printf(text,
                          "For %s of the %s, unwind tables did not lead through the whole stack, as in assembly or "
                          "generated code. Those callers were inferred from the code and checked against its calls, "
                          "and the samples have the label " STACK_WALK_KEY "=" INFERRED_VALUE ".",
                          format_percent(part, whole).text, metric_title(&profile->metrics[metric]));
    }
}

static void explain_overflow(const prof_profile *profile, struct buffer *text)
{
    (void)profile;
    buffer_append_text(text, "There was no room for more stacks. Totals are right; raise max_memory.");
}

static void explain_unprobed(const prof_profile *profile, struct buffer *text)
{
    size_t refused = 0;
    for (size_t i = 0; i < profile->probe_count; i++) {
        struct probe probe = profile->probes[i];
        if (*probe.refusal && refused++ < REFUSALS_NAMED)
            buffer_printf(text, "%s%s (%s)", refused > 1 ? ", " : "These could not be probed, so they have no counts: ",
                          profile->functions[probe.function].name, probe.refusal);
    }
    if (refused > REFUSALS_NAMED)
        buffer_printf(text, ", and %zu more, which the text report lists", refused - REFUSALS_NAMED);
    buffer_append_text(text, refused ? "." : "");
}

static void give_hint(const prof_profile *profile, struct buffer *text)
{
    if (profile->heading.mode == PROF_MODE_TRACE && holds(profile, PROF_METRIC_TIME) && !is_empty(profile))
        buffer_append_text(text, "A traced function's own time includes callees that were built without "
                                 "-finstrument-functions, such as libc's. Set mode=count or mode=sample to see those.");
}

static const struct topic_rule {
    void (*explain)(const prof_profile *profile, struct buffer *text); /* unless a note on it was recorded */
    const char *marker; /* the topic holds only while this has more than `share` of some metric */
    double share;
} rules[NOTE_TOPIC_COUNT] = {
    [NOTE_EMPTY] = {.explain = explain_empty},
    [NOTE_UNPROBED] = {.explain = explain_unprobed},
    [NOTE_UNSAMPLED] = {explain_unsampled, UNSAMPLED_NAME, NOTICEABLE_SHARE},
    [NOTE_FEW_SAMPLES] = {.explain = explain_few_samples},
    [NOTE_WAITING] = {.explain = explain_waiting},
    [NOTE_OVERFLOW] = {explain_overflow, OVERFLOW_NAME, 0},
    [NOTE_TRUNCATED] = {explain_truncated, TRUNCATED_NAME, NOTICEABLE_SHARE},
    [NOTE_INFERRED] = {.explain = explain_inferred},
    [NOTE_HINT] = {.explain = give_hint},
};

/* ---- Choosing ---- */

/* Whether each node is under the marker. NULL if there is no such marker, or if memory ran out. */
static bool *nodes_under_marker(const prof_profile *profile, const char *marker, bool *failed)
{
    bool *chosen = calloc(profile->function_count, sizeof *chosen), found = false;
    for (size_t function = 1; chosen && function < profile->function_count; function++) {
        chosen[function] = strcmp(profile->functions[function].name, marker) == 0;
        found |= chosen[function];
    }
    bool *under = found ? nodes_under(profile, chosen) : NULL;
    *failed |= !chosen || (found && !under);
    free(chosen);
    return under;
}

/* Speaks of the first metric in which the marker has more than the rule's share. False if there is none. */
static bool state_share(const prof_profile *profile, const struct topic_rule *rule, struct buffer *text)
{
    bool *under = nodes_under_marker(profile, rule->marker, &text->failed);
    for (size_t metric = 0; under && metric < profile->metric_count && text->size == 0; metric++) {
        uint64_t part = 0, whole = profile_sum(profile, metric);
        for (size_t i = 0; i < profile->sample_count; i++)
            part = add_capped(part, under[profile->samples[i].node] ? profile->metrics[metric].values[i] : 0);
        if ((double)part > rule->share * (double)whole)
            buffer_printf(text, "%s holds %s of the %s. ", rule->marker, format_percent(part, whole).text,
                          metric_title(&profile->metrics[metric]));
    }
    free(under);
    return text->size > 0;
}

/* A filter may have cut away what a recorded note is about, and a merge may have made up for it. */
static bool still_holds(const prof_profile *profile, enum note_topic topic)
{
    const struct heading *heading = &profile->heading;
    if (topic == NOTE_EMPTY)
        return is_empty(profile) || heading->passes <= 1;
    if (topic == NOTE_HEAP_SAMPLES && heading->passes > 1 && heading->heap_interval)
        return profile_sum_by_id(profile, PROF_METRIC_ALLOC_BYTES) / heading->heap_interval < ENOUGH_SAMPLES;
    return true;
}

/* Older files advise rebuilding whatever file a note starts with, even a distribution's. */
static size_t useful_length(const char *note)
{
    const char *advice = path_is_packaged(note) ? strstr(note, " Build it with -g") : NULL;
    return advice ? (size_t)(advice - note) : strlen(note);
}

/* `recorded` is NULL for the note that the figures give. */
static bool add_note(const prof_profile *profile, enum note_topic topic, const char *recorded, char **texts,
                     size_t *count)
{
    const struct topic_rule *rule = &rules[topic];
    if (topic == NOTE_HINT && *count >= ENOUGH_NOTES)
        return true;
    struct buffer text = {0};
    bool applies = !rule->marker || state_share(profile, rule, &text);
    size_t before = text.size;
    if (applies && recorded)
        buffer_append(&text, recorded, useful_length(recorded));
    else if (applies && rule->explain)
        rule->explain(profile, &text);
    bool failed = text.failed;
    if (!failed && text.size > before)
        texts[(*count)++] = buffer_take(&text);
    else
        buffer_free(&text);
    return !failed;
}

bool notes_choose(const prof_profile *profile, char *texts[MAX_SHOWN_NOTES], size_t *count)
{
    bool ok = true;
    *count = 0;
    for (enum note_topic topic = 0; topic < NOTE_TOPIC_COUNT; topic++) {
        bool is_recorded = profile_has_note_on(profile, topic) && still_holds(profile, topic);
        for (size_t i = 0; is_recorded && i < profile->note_count; i++)
            if (profile->note_topics[i] == topic)
                ok &= add_note(profile, topic, profile->notes[i], texts, count);
        if (!is_recorded)
            ok &= add_note(profile, topic, NULL, texts, count);
    }
    return ok;
}
