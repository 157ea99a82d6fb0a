/* Puts a profile into the page, as the JSON that page/profile.js describes. The page does all the summing. */
#include "formats/html/html.h"

#include <stdlib.h>

#include "formats/description.h"
#include "formats/html/diff.h"
#include "formats/html/page.h"
#include "formats/html/sources.h"
#include "formats/html/stored.h"
#include "formats/html/timeline.h"
#include "formats/json.h"
#include "model/durations.h"
#include "model/libc_startup.h"
#include "model/metric.h"
#include "model/processes.h"
#include "model/short_name.h"
#include "model/sites.h"
#include "model/timeline_work.h"

#define MOST_PAGE_BYTES 15000000
#define MOST_EVENTS 1250000  /* or the page is slow to open */
#define MOST_SAMPLES 1000000 /* more never fit, so they are not written to find that out */

/* Neither is thinned further for the sake of what can't be, such as a great many threads. */
#define LEAST_TIMELINE_BYTES 2000000
#define LEAST_SAMPLES 20000

/* The large tables go by column, which a browser parses many times faster than an object for each row. */
#define WRITE_COLUMN(out, key, count, value_at_i) \
    do {                                          \
        json_open(out, key, '[');                 \
        for (size_t i = 0; i < (count); i++)      \
            json_number(out, NULL, value_at_i);   \
        json_close(out, ']');                     \
    } while (0)

static void write_pair(struct buffer *out, const char *first, const char *second)
{
    json_open(out, NULL, '[');
    json_string(out, NULL, first);
    json_string(out, NULL, second);
    json_close(out, ']');
}

/* `extra_note` may be NULL. */
static prof_status write_heading(const prof_profile *profile, const char *extra_note, struct buffer *out)
{
    struct description description;
    prof_status status = description_build(profile, &description);
    if (status != PROF_OK)
        return status;
    json_open(out, NULL, '{');
    json_string(out, "program", profile->heading.program);
    /* The tracer times calls on the session's clock, and probes on the wall clock. */
    bool is_cpu = profile->heading.mode == PROF_MODE_TRACE && profile->heading.clock != PROF_CLOCK_WALL;
    json_string(out, "latencyClock", is_cpu ? "CPU" : "wall");
    json_open(out, "facts", '[');
    for (size_t i = 0; i < description.line_count; i++)
        write_pair(out, description.lines[i].name, description.lines[i].text);
    json_close(out, ']');
    json_open(out, "notes", '[');
    for (size_t i = 0; i < description.note_count; i++)
        json_string(out, NULL, description.notes[i]);
    if (extra_note)
        json_string(out, NULL, extra_note);
    json_close(out, ']');
    json_close(out, '}');
    description_free(&description);
    return PROF_OK;
}

static void write_functions(const prof_profile *profile, struct buffer *out)
{
    json_open(out, "functions", '[');
    for (size_t i = 0; i < profile->function_count; i++) {
        const struct function *function = &profile->functions[i];
        struct name_room room;
        const char *short_name = name_short(function->name, &room);
        json_open(out, NULL, '{');
        json_string(out, "name", short_name);
        if (short_name != function->name)
            json_string(out, "fullName", function->name);
        json_string(out, "file", function->file);
        json_number(out, "line", function->line);
        json_string(out, "module", profile->modules[function->module].path);
        if (function_is_standard(profile, function))
            json_bool(out, "standard", true);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_frames(const prof_profile *profile, struct buffer *out)
{
    json_open(out, "frames", '{');
    WRITE_COLUMN(out, "function", profile->frame_count, profile->frames[i].function);
    WRITE_COLUMN(out, "line", profile->frame_count, profile->frames[i].line);
    WRITE_COLUMN(out, "inlined", profile->frame_count, profile->frames[i].inlined);
    json_close(out, '}');
}

static void write_stacks(const prof_profile *profile, struct buffer *out)
{
    prof_profile folded;
    out->failed |= libc_startup_fold(profile, &folded) != PROF_OK;
    json_open(out, "nodes", '{');
    WRITE_COLUMN(out, "up", folded.nodes ? folded.node_count : 0, i - folded.nodes[i].parent);
    libc_startup_free(&folded);
    WRITE_COLUMN(out, "frame", profile->node_count, profile->nodes[i].frame);
    json_close(out, '}');
    json_open(out, "samples", '{');
    WRITE_COLUMN(out, "node", profile->sample_count, profile->samples[i].node);
    WRITE_COLUMN(out, "context", profile->sample_count, profile->samples[i].context);
    json_close(out, '}');
}

static void write_contexts(const prof_profile *profile, struct buffer *out)
{
    json_open(out, "contexts", '[');
    for (size_t i = 0; i < profile->context_count; i++) {
        const struct context *context = &profile->contexts[i];
        json_open(out, NULL, '{');
        json_string(out, "thread", context->thread_name);
        json_number(out, "threadId", context->thread_id);
        json_number(out, "process", context->process);
        json_string(out, "state", state_words[context->state]);
        json_open(out, "labels", '[');
        for (size_t j = 0; j < context->label_count; j++)
            write_pair(out, context->labels[j].key, context->labels[j].value);
        json_close(out, ']');
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_processes(const prof_profile *profile, struct buffer *out)
{
    uint64_t origin_ns = timeline_extent(profile).from_ns;
    struct buffer name = {0};
    json_open(out, "processes", '[');
    for (size_t i = 0; i < profile->process_count; i++) {
        const struct profiled_process *process = &profile->processes[i];
        uint64_t lifetime = process_lifetime_ns(process);
        uint64_t start = lifetime && process->began_unix_ns > origin_ns ? process->began_unix_ns - origin_ns : 0;
        buffer_truncate(&name, 0);
        process_append_name(&name, process);
        json_open(out, NULL, '{');
        json_string(out, "name", buffer_text(&name));
        json_number(out, "pid", process->pid);
        json_number(out, "parentPid", process->parent_pid);
        json_string(out, "arguments", process->arguments);
        json_number(out, "start", start);
        json_number(out, "end", start + lifetime);
        json_close(out, '}');
    }
    json_close(out, ']');
    out->failed |= name.failed;
    buffer_free(&name);
}

static void write_latencies(const prof_profile *profile, struct buffer *out)
{
    json_open(out, "latencies", '[');
    for (size_t i = 0; i < profile->durations_count; i++) {
        const struct durations *durations = &profile->durations[i];
        json_open(out, NULL, '{');
        json_number(out, "function", durations->function);
        json_number(out, "kind", durations->kind ? durations->kind : TIMELINE_LABEL);
        json_string(out, "key", durations->label.key);
        json_string(out, "value", durations->label.value);
        json_number(out, "count", durations_count(durations));
        json_number(out, "median", durations_percentile(durations, 50));
        json_number(out, "p95", durations_percentile(durations, 95));
        json_number(out, "p99", durations_percentile(durations, 99));
        json_number(out, "max", durations->max_ns);
        json_close(out, '}');
    }
    json_close(out, ']');
}

/* A diff's metrics are its two sides, and both go by the title of the one compared. */
static void write_metrics(const prof_profile *profile, const struct diff *diff, struct buffer *out)
{
    static const char *const units[] = {
        [UNIT_COUNT] = "count",
        [UNIT_NANOSECONDS] = "nanoseconds",
        [UNIT_BYTES] = "bytes",
        [UNIT_BILLIONTHS] = "billionths",
    };
    json_number(out, "defaultMetric", diff ? DIFF_NEW : profile->default_metric);
    json_open(out, "metrics", '[');
    for (size_t index = 0; index < (diff ? DIFF_SIDES : profile->metric_count); index++) {
        const struct metric *metric = &profile->metrics[index];
        const struct metric *named = diff ? diff_metric(diff) : metric;
        json_open(out, NULL, '{');
        json_string(out, "name", named->name);
        json_string(out, "title", metric_title(named));
        json_string(out, "unit", units[metric->unit]);
        json_bool(out, "timed", timeline_has_metric(profile, metric->id));
        WRITE_COLUMN(out, "values", profile->sample_count, metric->values[i]);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_tables(const prof_profile *profile, const struct diff *diff, struct buffer *out)
{
    write_functions(profile, out);
    write_frames(profile, out);
    write_stacks(profile, out);
    write_contexts(profile, out);
    write_latencies(profile, out);
    write_metrics(profile, diff, out);
}

static void begin_page(struct buffer *out)
{
    buffer_append_text(out, page_before_profile);
    json_open(out, NULL, '{');
    json_open(out, "headings", '[');
}

static prof_status end_page(const prof_profile *stored, struct buffer *out)
{
    json_close(out, '}');
    buffer_append_text(out, "</script>\n");
    prof_status status = stored_profile_write(stored, out);
    buffer_append_text(out, page_after_profile);
    return status == PROF_OK ? buffer_status(out) : status;
}

static prof_status write_excerpt(const struct excerpt *excerpt, struct buffer *out, size_t *timeline_bytes)
{
    begin_page(out);
    prof_status status = write_heading(excerpt->whole, excerpt->note, out);
    json_close(out, ']');
    json_open(out, "sources", '[');
    if (status == PROF_OK)
        status = sources_write(&excerpt->shown, out);
    json_close(out, ']');
    if (status != PROF_OK)
        return status;
    write_tables(&excerpt->shown, NULL, out);
    write_processes(excerpt->whole, out);
    size_t before = out->size;
    html_write_timeline(excerpt, out);
    *timeline_bytes = out->size - before;
    /* Read back, thinned events would pass for recorded ones. */
    prof_profile stored = excerpt->resampled ? excerpt->shown : *excerpt->whole;
    if (excerpt->resampled && excerpt->thinned.events)
        stored.timeline = (struct timeline){0};
    return end_page(&stored, out);
}

/* The stacks and the timeline each get half of a page, and what the other leaves. False if neither can shrink. */
static bool tighten(struct excerpt_limits *limits, const prof_profile *shown, size_t page_bytes, size_t timeline_bytes)
{
    const double margin = 0.95, half = MOST_PAGE_BYTES / 2.0;
    double timeline = (double)timeline_bytes, rest = (double)(page_bytes - timeline_bytes);
    double rest_room = MOST_PAGE_BYTES - (timeline < half ? timeline : half);
    bool thins_stacks = rest > rest_room && shown->sample_count > LEAST_SAMPLES && limits->samples > LEAST_SAMPLES;
    double timeline_room = MOST_PAGE_BYTES - (thins_stacks ? rest_room : rest);
    timeline_room = timeline_room > LEAST_TIMELINE_BYTES ? timeline_room : LEAST_TIMELINE_BYTES;
    bool thins_events = timeline > timeline_room && shown->timeline.event_count <= limits->events;
    if (thins_stacks) {
        size_t samples = shown->sample_count < limits->samples ? shown->sample_count : limits->samples;
        samples = (size_t)(margin * (double)samples * rest_room / rest);
        limits->samples = samples > LEAST_SAMPLES ? samples : LEAST_SAMPLES;
    }
    if (thins_events)
        limits->events = (size_t)(margin * (double)shown->timeline.event_count * timeline_room / timeline);
    return thins_stacks || thins_events;
}

/* How much a stack or an event takes is known only once it is written, so a large profile takes a few tries. */
prof_status html_write(const prof_profile *profile, struct buffer *out)
{
    struct slow_block *slow;
    size_t slow_count, start = out->size;
    struct excerpt_limits limits = {MOST_SAMPLES, MOST_EVENTS};
    prof_status status = slow_blocks_explain(profile, &slow, &slow_count);
    for (bool is_done = false; status == PROF_OK && !is_done;) {
        struct excerpt excerpt;
        size_t timeline_bytes = 0;
        buffer_truncate(out, start);
        status = excerpt_make(profile, slow, slow_count, limits, &excerpt);
        if (status == PROF_OK)
            status = write_excerpt(&excerpt, out, &timeline_bytes);
        is_done = out->size - start <= MOST_PAGE_BYTES ||
                  !tighten(&limits, &excerpt.shown, out->size - start, timeline_bytes);
        excerpt_free(&excerpt);
    }
    free(slow);
    return status;
}

prof_status html_write_diff(const struct diff *diff, bool all, struct buffer *out)
{
    begin_page(out);
    prof_status status = write_heading(diff->sides[DIFF_OLD], NULL, out);
    if (status == PROF_OK)
        status = write_heading(diff->sides[DIFF_NEW], NULL, out);
    if (status != PROF_OK)
        return status;
    json_close(out, ']');
    json_open(out, "sources", '[');
    json_close(out, ']');
    write_tables(diff->pair, diff, out);
    write_processes(diff->pair, out);
    html_write_noise(diff, all, out);
    return end_page(NULL, out);
}
