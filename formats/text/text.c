/* Which sections a report has, in what order; and its heading and notes. */
#include "formats/text/text.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "formats/description.h"
#include "formats/text/report.h"
#include "model/duplicate_functions.h"
#include "model/libc_startup.h"
#include "model/metric.h"
#include "model/sites.h"

#define FIRST_LINE "libprof report"
#define LEADING_ROWS 30
#define FOLLOWING_ROWS 12

static void write_heading(const struct report *report, const struct description *description)
{
    append_styled(report->out, report->options->colour, STYLE_TITLE, FIRST_LINE);
    buffer_append_text(report->out, description->line_count || description->note_count ? "\n\n" : "\n");
    for (size_t i = 0; i < description->line_count; i++)
        buffer_printf(report->out, "  %-10s%s\n", description->lines[i].name, description->lines[i].text);
    if (description->note_count)
        buffer_printf(report->out, "  %-10s%zu, below the tables\n", "Notes", description->note_count);
}

/* A note stays on one line, so that it can be searched for. */
static void write_notes(const struct report *report, const struct description *description)
{
    if (description->note_count)
        report_title(report, "Notes");
    for (size_t i = 0; i < description->note_count; i++)
        buffer_printf(report->out, "  - %s\n", description->notes[i]);
}

static bool has_time_off_cpu(const prof_profile *profile, size_t metric)
{
    bool follows_clock = metric_describe(profile->metrics[metric].id)->follows_clock;
    for (size_t i = 0; follows_clock && i < profile->sample_count; i++)
        if (profile->contexts[profile->samples[i].context].state != STATE_RUNNING && profile->metrics[metric].values[i])
            return true;
    return false;
}

/* The contexts that were running; or NULL, for all, unless one thread's waiting could bury another's work. */
static bool *contexts_worth_ranking(const struct report *report, size_t metric)
{
    const prof_profile *profile = report->profile;
    bool has_several_threads = false, has_running = false;
    for (size_t i = 1; i < profile->context_count; i++) {
        const struct context *context = &profile->contexts[i], *first = &profile->contexts[1];
        has_several_threads |= context->thread_id != first->thread_id || context->thread_name != first->thread_name;
        has_running |= context->state == STATE_RUNNING;
    }
    if (!has_several_threads || !has_running || !has_time_off_cpu(profile, metric))
        return NULL;
    bool *running = report_allocate(report, profile->context_count, sizeof *running);
    for (size_t i = 0; running && i < profile->context_count; i++)
        running[i] = profile->contexts[i].state == STATE_RUNNING;
    return running;
}

static void open_metric_view(const struct report *report, size_t metric, const bool *contexts, struct view *view)
{
    view_open(view, report->profile);
    view_add(report, view, metric, contexts);
    view_add(report, view, profile_count_metric(report->profile, metric), contexts);
}

/* The hooks know functions, not lines. */
static bool knows_lines(const prof_profile *profile, size_t metric)
{
    prof_metric id = profile->metrics[metric].id;
    return metric_describe(id)->attribution == ATTRIBUTE_TO_LINE &&
           (id != PROF_METRIC_TIME || profile->heading.mode != PROF_MODE_TRACE);
}

static void write_metric(const struct report *report, size_t metric, size_t rows, struct buffer *appendix)
{
    bool *running = contexts_worth_ranking(report, metric);
    bool has_sites = metric_has_sites(&report->profile->metrics[metric]);
    bool with_lines = !has_sites && knows_lines(report->profile, metric);
    const char *condition = running ? " while running" : "";
    struct view view;
    open_metric_view(report, metric, running, &view);
    if (has_sites && !report->out->failed)
        write_site_table(report, &view.profile);
    struct summary summary;
    if (!report->out->failed &&
        report_check(report, summary_build(&view.profile, with_lines ? SUMMARY_LINES : SUMMARY_FUNCTIONS, &summary))) {
        write_function_table(report, &view.profile, &summary, condition, rows, appendix);
        bool counts_calls =
            view.profile.metric_count > COUNT_COLUMN && view.profile.metrics[COUNT_COLUMN].id == PROF_METRIC_CALLS;
        if (has_time_off_cpu(report->profile, metric))
            write_thread_trees(report, metric);
        else
            write_tree(report, &view.profile, counts_calls ? COUNT_COLUMN : NO_METRIC, NULL, "");
        write_line_table(report, &view.profile, &summary, condition);
        summary_free(&summary);
    }
    view_close(&view);
    free(running);
}

static bool has_cost(const prof_profile *profile, size_t metric)
{
    return profile_sum(profile, metric) || profile_sum(profile, profile_count_metric(profile, metric));
}

/* A count appears beside its amount, and needs no section of its own. */
static bool is_shown_beside_another(const prof_profile *profile, size_t metric)
{
    for (size_t other = 0; other < profile->metric_count; other++)
        if (profile_count_metric(profile, other) == metric ||
            (profile->metrics[metric].id &&
             metric_describe(profile->metrics[other].id)->count == profile->metrics[metric].id))
            return true;
    return false;
}

static void write_sections(const struct report *report, size_t leading, struct buffer *appendix)
{
    const prof_profile *profile = report->profile;
    write_slow_blocks(report);
    write_process_tables(report, leading);
    bool leads_with_locks = metric_describe(profile->metrics[leading].id)->attribution == ATTRIBUTE_TO_LOCK;
    if (leads_with_locks)
        write_locks(report);
    if (has_cost(profile, leading))
        write_metric(report, leading, LEADING_ROWS, report->options->appendix ? appendix : NULL);
    write_thread_table(report, leading);
    write_zones(report);
    write_labels(report, leading);
    if (!report->options->metric || profile->metrics[leading].id == PROF_METRIC_TIME)
        write_latencies(report);
    for (size_t metric = 0; !report->options->metric && metric < profile->metric_count; metric++) {
        if (profile->metrics[metric].id == PROF_METRIC_LOCK_WAIT && !leads_with_locks)
            write_locks(report);
        if (metric != leading && has_cost(profile, metric) && !is_shown_beside_another(profile, metric))
            write_metric(report, metric, FOLLOWING_ROWS, NULL);
    }
    write_refusals(report);
}

static prof_status write_body(const struct report *report, size_t leading, struct buffer *appendix)
{
    if (report->profile->metric_count == 0)
        return PROF_OK;
    if (!report->options->function) {
        prof_profile folded;
        struct report without_startup = *report;
        without_startup.profile = &folded;
        if (report_check(report, libc_startup_fold(report->profile, &folded)))
            write_sections(&without_startup, leading, appendix);
        libc_startup_free(&folded);
        return PROF_OK;
    }
    struct view view;
    open_metric_view(report, leading, NULL, &view);
    prof_status status = write_one_function(report, &view.profile);
    view_close(&view);
    return status;
}

static prof_status write_report(const struct report *report, size_t leading)
{
    struct description description;
    prof_status status = description_build(report->profile, &description);
    if (status != PROF_OK)
        return status;
    struct buffer appendix = {0};
    write_heading(report, &description);
    status = write_body(report, leading, &appendix);
    write_notes(report, &description);
    buffer_append(report->out, appendix.data, appendix.size);
    report->out->failed |= appendix.failed;
    buffer_free(&appendix);
    description_free(&description);
    return status == PROF_OK ? buffer_status(report->out) : status;
}

prof_status text_report(const prof_profile *profile, const struct text_options *options, struct buffer *out)
{
    size_t leading = profile->default_metric, size_before = out->size;
    prof_status status = options->metric ? profile_find_metric(profile, options->metric, &leading) : PROF_OK;
    if (status != PROF_OK)
        return status;
    prof_profile joined;
    status = duplicate_functions_join(profile, BY_FILE_LINE_AND_NAME, &joined);
    if (status != PROF_OK)
        return status;
    struct report report;
    status = report_open(&report, &joined, options, out) ? write_report(&report, leading) : buffer_status(out);
    report_close(&report);
    duplicate_functions_free(&joined);
    if (status != PROF_OK)
        buffer_truncate(out, size_before);
    return status;
}

prof_status text_write(const prof_profile *profile, struct buffer *out)
{
    return text_report(profile, &(struct text_options){.appendix = true}, out);
}

bool text_recognises(const void *bytes, size_t size)
{
    size_t length = strlen(FIRST_LINE);
    const char *text = bytes;
    return size > length && memcmp(text, FIRST_LINE, length) == 0 && (text[length] == '\n' || text[length] == '\r');
}

prof_status text_parse_sort(const char *word, enum text_sort *sort)
{
    static const struct {
        const char *word;
        enum text_sort sort;
    } words[] = {
        {"self", SORT_SELF},   {"tottime", SORT_SELF}, {"total", SORT_TOTAL},   {"cumtime", SORT_TOTAL},
        {"calls", SORT_CALLS}, {"ncalls", SORT_CALLS}, {"samples", SORT_CALLS}, {"name", SORT_NAME},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++) {
        if (strcmp(words[i].word, word) == 0) {
            *sort = words[i].sort;
            return PROF_OK;
        }
    }
    return fail(PROF_ERR_INVALID, "Can't sort by \"%s\"; use self (or tottime), total (or cumtime), calls or name",
                word);
}
