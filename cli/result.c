#include "cli/result.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/progress.h"
#include "cli/terminal.h"
#include "exporters/file_name.h"
#include "exporters/file_store.h"
#include "formats/values.h"
#include "model/metric.h"
#include "model/summary.h"

#define FUNCTIONS_SHOWN 10

/* Of a longer command line, this much is kept from each end. */
#define ARGUMENTS_KEPT 2000

prof_status result_open(const struct settings *settings, const char *program, struct file_target *target)
{
    const prof_options *options = &settings->options;
    struct buffer name = {0};
    file_name_append_literal(&name, program);
    buffer_append_text(&name, ".%p.pb.gz");
    const char *pattern = options->output ? options->output : buffer_text(&name);
    *target = (struct file_target){0};
    prof_status status = buffer_status(&name);
    if (status == PROF_OK)
        status = file_target_open(&(struct file_request){pattern, options->dir, options->format, FILE_PRIVATE}, target);
    buffer_free(&name);
    return status;
}

/* Each is taken out of `costs` as it is shown. */
static void append_top_functions(struct buffer *out, const prof_profile *profile, struct cost *costs)
{
    const struct metric *metric = &profile->metrics[profile->default_metric];
    const char *clock = profile->heading.clock == PROF_CLOCK_WALL ? "wall " : "CPU ";
    buffer_printf(out, "Top functions by %s%s, of %s in all:\n%12s %7s %7s  function",
                  metric->id == PROF_METRIC_TIME ? clock : "", metric_title(metric),
                  format_value(costs[0].total, metric->unit).text, "self", "self%", "total%");
    for (size_t shown = 0; shown < FUNCTIONS_SHOWN; shown++) {
        size_t top = 1;
        for (size_t function = 2; function < profile->function_count; function++)
            top = costs[function].self > costs[top].self ? function : top;
        if (costs[top].self == 0)
            return;
        buffer_printf(out, "\n%12s %7s %7s  %s", format_value(costs[top].self, metric->unit).text,
                      format_percent(costs[top].self, costs[0].total).text,
                      format_percent(costs[top].total, costs[0].total).text, profile->functions[top].name);
        costs[top].self = 0;
    }
}

static const char *why_nothing(const prof_profile *profile)
{
    for (size_t note = 0; note < profile->note_count; note++)
        if (profile->note_topics[note] == NOTE_UNSEEN ||
            (profile->note_topics[note] == NOTE_EMPTY && profile->sample_count <= 1))
            return profile->notes[note];
    return profile->sample_count <= 1 ? "Nothing was recorded"
                                      : "Only other metrics were recorded; `prof report` shows them";
}

void print_top_functions(const prof_profile *profile)
{
    struct summary costs;
    struct buffer table = {0};
    if (profile_sum(profile, profile->default_metric) == 0) {
        complain("%s", why_nothing(profile));
    } else if (conclude(summary_build(profile, SUMMARY_FUNCTIONS, &costs)) == EXIT_OK) {
        append_top_functions(&table, profile, costs.function_costs[profile->default_metric]);
        complain("%s", buffer_text(&table));
        summary_free(&costs);
    }
    buffer_free(&table);
}

/* The recording can't be made again, so what can't be written here goes to the temporary folder. */
static prof_status write_file(struct output_file *file, const prof_profile *profile, struct file_stamp stamp)
{
    progress_step("writing %s", file->format->name);
    struct buffer bytes = {0};
    char *path = file_name_expand(file->pattern, stamp);
    prof_status status = path ? file->format->write(profile, &bytes) : fail_no_memory();
    if (status == PROF_OK && (status = file_store(path, FILE_PRIVATE, &bytes)) != PROF_OK)
        file_store_rescue(path, &bytes, &file->rescue);
    if (status == PROF_OK)
        complain("Wrote %s", strcmp(path, "-") == 0 ? "to standard output" : path);
    buffer_free(&bytes);
    free(path);
    return status;
}

int result_write(struct file_target *target, const prof_profile *profile)
{
    print_top_functions(profile);
    const struct file_stamp stamp = {.pid = (pid_t)profile->heading.pid, .time = time(NULL), .sequence = 1};
    int status = EXIT_OK;
    for (size_t i = 0; i < target->count; i++) {
        if (conclude(write_file(&target->files[i], profile, stamp)) != EXIT_OK)
            status = EXIT_BAD_USE;
    }
    return status;
}

void process_set_arguments(prof_profile *profile, size_t process, const struct buffer *words)
{
    struct buffer line = {0}, cut = {0};
    for (size_t at = 0; at < words->size; at += strlen(words->data + at) + 1) {
        buffer_append_text(&line, at ? " " : "");
        append_shell_word(&line, words->data + at);
    }
    if (line.size > 2 * (size_t)ARGUMENTS_KEPT)
        buffer_printf(&cut, "%.*s ... %s", (int)utf8_cut(line.data, ARGUMENTS_KEPT), line.data,
                      line.data + utf8_cut(line.data, line.size - ARGUMENTS_KEPT));
    profile->processes[process].arguments = profile_string(profile, buffer_text(cut.size ? &cut : &line));
    buffer_free(&line);
    buffer_free(&cut);
}
