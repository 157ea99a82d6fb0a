#include "formats/description.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/io.h"
#include "base/units.h"
#include "formats/notes.h"
#include "formats/values.h"
#include "model/metric.h"
#include "model/notes.h"
#include "model/precision.h"
#include "model/processes.h"
#include "model/table.h"
#include "model/timeline.h"

static bool holds(const prof_profile *profile, prof_metric id)
{
    return profile_metric_index(profile, id) != NO_METRIC;
}

/* Adds to a list that is separated by commas. */
PRINTF_LIKE(2) static void add_part(struct buffer *text, const char *format, ...)
{
    buffer_append_text(text, text->size ? ", " : "");
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(text, format, arguments);
    va_end(arguments);
}

/* Each of these writes one line of the heading, or nothing if that is unknown. */
static void describe_program(const prof_profile *profile, struct buffer *text)
{
    buffer_append_text(text, profile->heading.program);
    if (profile->heading.pid)
        add_part(text, "pid %" PRIu32, profile->heading.pid);
    if (profile->process_count > 1 || profile->processes[0].pooled)
        add_part(text, "%s process%s in all", format_count(profile_process_total(profile)).text,
                 profile_process_total(profile) == 1 ? "" : "es");
}

static void describe_start(const prof_profile *profile, struct buffer *text)
{
    time_t seconds = (time_t)(profile->heading.start_unix_ns / NS_PER_S);
    struct tm at;
    if (seconds && utc_of(&seconds, &at))
        buffer_printf(text, "%d-%02d-%02d %02d:%02d:%02d UTC", at.tm_year + 1900, at.tm_mon + 1, at.tm_mday, at.tm_hour,
                      at.tm_min, at.tm_sec);
}

static void describe_timeline(const prof_profile *profile, struct buffer *text)
{
    const struct timeline *timeline = &profile->timeline;
    if (!timeline->is_recorded)
        return;
    struct time_range whole = timeline_extent(profile);
    const struct timeline_event *last_gap = NULL;
    for (const struct timeline_event *event = timeline->events; event < timeline->events + timeline->event_count;
         event++)
        if (event->kind == TIMELINE_GAP && (!last_gap || event_end(event) > event_end(last_gap)))
            last_gap = event;
    add_part(text, "%s event%s", format_count(timeline->event_count).text, plural(timeline->event_count));
    if (last_gap)
        add_part(text, "complete for the last %s of %s; %s", format_duration(whole.to_ns - event_end(last_gap)).text,
                 format_duration(whole.to_ns - whole.from_ns).text,
                 gap_is_thinned(last_gap) ? "a merge thinned the rest"
                                          : "timeline_memory sets how far back it reaches");
    else
        add_part(text, "from start to end");
}

static void describe_time(const prof_profile *profile, struct buffer *text)
{
    if (profile->heading.elapsed_ns)
        add_part(text, "%s elapsed", format_duration(profile->heading.elapsed_ns).text);
    if (profile->heading.cpu_ns)
        add_part(text, "%s CPU", format_duration(profile->heading.cpu_ns).text);
}

static void describe_passes(const prof_profile *profile, struct buffer *text)
{
    const struct heading *heading = &profile->heading;
    if (heading->passes > 1)
        add_part(text, "%s %s", format_count(heading->passes).text,
                 profile_is_of_programs(profile) ? "periods or runs" : "passes");
    if (heading->passes > 1 && heading->elapsed_ns)
        add_part(text, "%s each on average", format_duration(heading->elapsed_ns / heading->passes).text);
}

static void describe_mode(const prof_profile *profile, struct buffer *text)
{
    prof_mode mode = profile->heading.mode;
    buffer_append_text(text, mode == PROF_MODE_SAMPLE  ? "sample"
                             : mode == PROF_MODE_TRACE ? "trace"
                             : mode == PROF_MODE_COUNT ? "count (exact calls, sampled time)"
                                                       : "");
    if (profile->heading.clock && holds(profile, PROF_METRIC_TIME))
        add_part(text, "%s clock", profile->heading.clock == PROF_CLOCK_WALL ? "wall" : "cpu");
}

static void describe_engine(const prof_profile *profile, struct buffer *text)
{
    buffer_append_text(text, profile->heading.engine);
    if (*profile->heading.engine && *profile->heading.engine_reason)
        buffer_printf(text, " (%s)", profile->heading.engine_reason);
}

static void describe_probes(const prof_profile *profile, struct buffer *text)
{
    size_t refused = 0;
    for (size_t i = 0; i < profile->probe_count; i++)
        refused += *profile->probes[i].refusal != '\0';
    size_t counted = profile->probe_count - refused;
    if (profile->probe_count)
        buffer_printf(text, "exact calls of %s function%s, without inlined ones", format_count(counted).text,
                      counted == 1 ? "" : "s");
    if (refused)
        buffer_printf(text, "; %s could not be probed", format_count(refused).text);
}

static void describe_focus(const prof_profile *profile, struct buffer *text)
{
    buffer_append_text(text, profile->heading.focus);
}

/* No sample is taken while a thread is queued. */
static uint64_t time_not_queued(const prof_profile *profile)
{
    size_t metric = profile_metric_index(profile, PROF_METRIC_TIME);
    uint64_t ns = 0;
    for (size_t i = 1; metric != NO_METRIC && i < profile->sample_count; i++)
        if (profile->contexts[profile->samples[i].context].state != STATE_QUEUED)
            ns = add_capped(ns, profile->metrics[metric].values[i]);
    return ns;
}

static void describe_samples(const prof_profile *profile, struct buffer *text)
{
    struct weights weights = weights_of_profile(profile);
    if (weights.count == 0 && weights.ns > 0) {
        buffer_printf(text, "about %s, taken while running",
                      format_count((uint64_t)(weights_effective_count(weights) + 0.5)).text);
        return;
    }
    uint64_t samples = profile_sum_by_id(profile, PROF_METRIC_SAMPLES), ns = time_not_queued(profile);
    if (holds(profile, PROF_METRIC_SAMPLES))
        add_part(text, "%s", format_count(samples).text);
    if (samples && ns >= samples)
        add_part(text, "at %s Hz on average",
                 format_count((uint64_t)((double)samples * NS_PER_S / (double)ns + 0.5)).text);
    if (weights_are_uneven(weights))
        buffer_printf(text, "; the rate varied, so they are worth %s of equal weight",
                      format_count((uint64_t)(weights_effective_count(weights) + 0.5)).text);
}

static void describe_overhead(const prof_profile *profile, struct buffer *text)
{
    if (profile->heading.overhead_ns)
        buffer_printf(text, "%s of the profiler's own time was taken out",
                      format_duration(profile->heading.overhead_ns).text);
}

static void describe_threads(const prof_profile *profile, struct buffer *text)
{
    struct table threads = {.item_size = sizeof(uint64_t)};
    bool has_pool = false;
    for (size_t i = 1; i < profile->context_count; i++) {
        const struct context *context = &profile->contexts[i];
        if (!context->thread_id && !*context->thread_name)
            continue;
        has_pool |= !context->thread_id;
        uint64_t identity = context->thread_id ? context->thread_id : (uintptr_t)context->thread_name;
        uint32_t index;
        text->failed |= !table_intern(&threads, &identity, &index);
    }
    if (threads.count)
        buffer_printf(text, "%s%s", format_count(threads.count).text, has_pool ? " or more" : "");
    table_free(&threads);
}

static void describe_blocks(const prof_profile *profile, prof_metric bytes, prof_metric count, const char *state,
                            struct buffer *text)
{
    if (!holds(profile, bytes))
        return;
    add_part(text, "%s %s", format_bytes(profile_sum_by_id(profile, bytes)).text, state);
    uint64_t blocks = profile_sum_by_id(profile, count);
    if (holds(profile, count))
        buffer_printf(text, " in %s block%s", format_count(blocks).text, plural(blocks));
}

static void describe_heap(const prof_profile *profile, struct buffer *text)
{
    describe_blocks(profile, PROF_METRIC_ALLOC_BYTES, PROF_METRIC_ALLOC_COUNT, "allocated", text);
    describe_blocks(profile, PROF_METRIC_LIVE_BYTES, PROF_METRIC_LIVE_COUNT, "live", text);
    uint64_t temporary = profile_sum_by_id(profile, PROF_METRIC_TEMPORARY_COUNT);
    if (temporary)
        add_part(text, "%s temporary block%s", format_count(temporary).text, plural(temporary));
    if (text->size && profile->heading.heap_interval > 1)
        buffer_printf(text, " (estimated from a sample every %s)", format_bytes(profile->heading.heap_interval).text);
}

/* The process that all of the peak is in, or NULL. */
static const struct profiled_process *process_at_peak(const prof_profile *profile, const struct metric *peak)
{
    const struct profiled_process *found = NULL;
    for (size_t i = 1; i < profile->sample_count; i++) {
        const struct profiled_process *own =
            &profile->processes[profile->contexts[profile->samples[i].context].process];
        if (peak->values[i] && found && found != own)
            return NULL;
        found = peak->values[i] ? own : found;
    }
    return found;
}

static void describe_peak(const prof_profile *profile, struct buffer *text)
{
    size_t metric = profile_metric_index(profile, PROF_METRIC_PEAK_BYTES);
    uint64_t bytes = profile_sum(profile, metric), start_ns = profile->heading.start_unix_ns;
    if (bytes == 0)
        return;
    bool is_part = *profile->heading.focus || profile_has_note_on(profile, NOTE_SELECTION);
    buffer_printf(text, "%s%s%s", profile->metrics[metric].exact ? "" : "about ", format_bytes(bytes).text,
                  is_part ? " in this part" : "");
    const struct profiled_process *process = process_at_peak(profile, &profile->metrics[metric]);
    if (!process || !process->peak_unix_ns)
        add_part(text, "the sum of several peaks, which may not have come at once");
    else if (start_ns)
        add_part(text, "%s from the start (%s)",
                 format_duration(process->peak_unix_ns > start_ns ? process->peak_unix_ns - start_ns : 0).text,
                 format_time_of_day(process->peak_unix_ns).text);
}

static void describe_locks(const prof_profile *profile, struct buffer *text)
{
    uint64_t waits = profile_sum_by_id(profile, PROF_METRIC_LOCK_COUNT);
    if (holds(profile, PROF_METRIC_LOCK_WAIT))
        add_part(text, "%s of waiting", format_duration(profile_sum_by_id(profile, PROF_METRIC_LOCK_WAIT)).text);
    if (holds(profile, PROF_METRIC_LOCK_COUNT))
        add_part(text, "%s wait%s", format_count(waits).text, plural(waits));
}

static const struct {
    const char *name;
    void (*describe)(const prof_profile *profile, struct buffer *text);
} heading_lines[] = {
    {"Program", describe_program},   {"Started", describe_start},   {"Time", describe_time},
    {"Repeated", describe_passes},   {"Mode", describe_mode},       {"Engine", describe_engine},
    {"Probes", describe_probes},     {"Focus", describe_focus},     {"Samples", describe_samples},
    {"Overhead", describe_overhead}, {"Threads", describe_threads}, {"Heap", describe_heap},
    {"Peak", describe_peak},         {"Locks", describe_locks},     {"Timeline", describe_timeline},
};
_Static_assert(ARRAY_LENGTH(heading_lines) <= MAX_HEADING_LINES, "a description has room for every line");

/* The text, or NULL if there is none. */
static char *finish(struct description *description, struct buffer *text)
{
    description->failed |= text->failed;
    if (text->size > 0)
        return buffer_take(text);
    buffer_free(text);
    return NULL;
}

prof_status description_build(const prof_profile *profile, struct description *description)
{
    *description = (struct description){0};
    struct buffer text = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(heading_lines); i++) {
        heading_lines[i].describe(profile, &text);
        char *line = finish(description, &text);
        if (line)
            description->lines[description->line_count++] = (struct heading_line){heading_lines[i].name, line};
    }
    description->failed |= !notes_choose(profile, description->notes, &description->note_count);
    if (!description->failed)
        return PROF_OK;
    description_free(description);
    return fail_no_memory();
}

void description_free(struct description *description)
{
    for (size_t i = 0; i < description->line_count; i++)
        free(description->lines[i].text);
    for (size_t i = 0; i < description->note_count; i++)
        free(description->notes[i]);
    *description = (struct description){0};
}
