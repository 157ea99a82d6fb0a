/* Puts a profile into the page, as the JSON that page/profile.js describes. The page does all the summing. */
#include "formats/html/html.h"

#include <string.h>

#include "formats/description.h"
#include "formats/html/diff.h"
#include "formats/html/page.h"
#include "formats/html/sources.h"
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
#define LEAST_TIMELINE_BYTES 2000000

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

static prof_status write_heading(const prof_profile *profile, struct buffer *out)
{
    struct description description;
    prof_status status = description_build(profile, &description);
    if (status != PROF_OK)
        return status;
    json_open(out, NULL, '{');
    json_string(out, "program", profile->heading.program);
    json_string(out, "clock", profile->heading.clock == PROF_CLOCK_WALL ? "wall" : "CPU");
    json_open(out, "facts", '[');
    for (size_t i = 0; i < description.line_count; i++)
        write_pair(out, description.lines[i].name, description.lines[i].text);
    json_close(out, ']');
    json_open(out, "notes", '[');
    for (size_t i = 0; i < description.note_count; i++)
        json_string(out, NULL, description.notes[i]);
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

/* `diff` is NULL, or else `profile` is its pair. */
static prof_status write_page(const prof_profile *profile, const struct diff *diff, bool all, struct buffer *out)
{
    size_t start = out->size;
    buffer_append_text(out, page_before_profile);
    json_open(out, NULL, '{');
    json_open(out, "headings", '[');
    prof_status status = write_heading(diff ? diff->sides[DIFF_OLD] : profile, out);
    if (status == PROF_OK && diff)
        status = write_heading(diff->sides[DIFF_NEW], out);
    json_close(out, ']');
    json_open(out, "sources", '[');
    if (status == PROF_OK && !diff)
        status = sources_write(profile, out);
    json_close(out, ']');
    if (status != PROF_OK)
        return status;

    write_functions(profile, out);
    write_frames(profile, out);
    write_stacks(profile, out);
    write_contexts(profile, out);
    write_processes(profile, out);
    write_latencies(profile, out);
    write_metrics(profile, diff, out);
    if (diff)
        html_write_noise(diff, all, out);
    size_t rest = out->size - start + strlen(page_after_profile) + strlen("}}");
    size_t room = rest < MOST_PAGE_BYTES - LEAST_TIMELINE_BYTES ? MOST_PAGE_BYTES - rest : LEAST_TIMELINE_BYTES;
    status = diff ? PROF_OK : timeline_write_json(profile, room, out);
    json_close(out, '}');
    buffer_append_text(out, page_after_profile);
    return status == PROF_OK ? buffer_status(out) : status;
}

prof_status html_write(const prof_profile *profile, struct buffer *out)
{
    return write_page(profile, NULL, false, out);
}

prof_status html_write_diff(const struct diff *diff, bool all, struct buffer *out)
{
    return write_page(diff->pair, diff, all, out);
}
