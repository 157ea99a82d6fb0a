/* Costs by program and by process, in a profile of several. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/text/report.h"
#include "model/metric.h"
#include "model/processes.h"
#include "model/table.h"

#define USUAL_ROWS 15

/* A compiler's command line can fill a screen. */
#define LONGEST_COMMAND 100

struct section {
    const struct report *report;
    const struct metric *metric;
    uint64_t total;
    const uint64_t *costs; /* by process */
    struct ranked *rows;
};

static void add_cost(const struct section *section, struct grid *grid, uint64_t cost)
{
    grid_cell(grid, format_value(cost, section->metric->unit).text);
    grid_share(grid, cost, section->total);
}

/* Left out if it would only repeat the table of processes. A row's tie is its number of processes. */
static void write_programs(const struct section *section)
{
    const struct report *report = section->report;
    struct table programs = {.item_size = sizeof(const char *)};
    for (size_t i = 0; i < report->profile->process_count; i++) {
        const struct profiled_process *process = &report->profile->processes[i];
        uint32_t index = 0;
        report->out->failed |= !table_intern(&programs, &process->program, &index);
        struct ranked *row = &section->rows[index];
        *row = (struct ranked){add_capped(row->key, section->costs[i]), row->tie + process_weight(process),
                               *process->program ? process->program : "[others]", index};
    }
    const size_t count = programs.count, shown = report_rows(report, USUAL_ROWS, count);
    table_free(&programs);
    if (count == report->profile->process_count || count < 2)
        return;
    rank(section->rows, count);
    report_title(report, "Programs by %s", metric_title(section->metric));
    struct grid grid = {0};
    grid_cell(&grid, "processes");
    grid_cell(&grid, "total");
    grid_cell(&grid, "percent");
    grid_finish_row(&grid, "program");
    for (const struct ranked *row = section->rows; row < section->rows + shown; row++) {
        grid_cell(&grid, row->tie ? format_count(row->tie).text : "-");
        add_cost(section, &grid, row->key);
        grid_finish_row(&grid, row->name);
    }
    report_grid(report, &grid);
    report_rest(report, count - shown);
}

static void add_pid(struct grid *grid, uint32_t pid)
{
    char text[16] = "-";
    if (pid)
        (void)snprintf(text, sizeof text, "%" PRIu32, pid);
    grid_cell(grid, text);
}

/* It has an extension, and is no flag, nor one of the system's or the compiler's temporary files. */
static bool may_name_own_file(const char *word, size_t length)
{
    const char *dot = memrchr(word, '.', length);
    return word[0] != '-' && !memchr(word, '=', length) && dot && dot > word && dot + 1 < word + length &&
           !strchr("./", dot[-1]) && !memchr(dot, '/', (size_t)(word + length - dot)) && !path_is_packaged(word) &&
           !starts_with(word, "/tmp/cc");
}

/* What tells one run of a compiler from the next is the files, which may be anywhere among its flags. */
static void append_files(struct buffer *text, const struct profiled_process *process)
{
    static const char *const before_other_files[] = {"-I ",  "-MD ",      "-MMD ",     "-MF ",      "-MT ",
                                                     "-MQ ", "-include ", "-isystem ", "-dumpbase "};
    struct buffer files = {0};
    const char *previous = process->arguments;
    for (const char *word = previous + strcspn(previous, " "); *word++; word += strcspn(word, " ")) {
        const size_t length = strcspn(word, " ");
        if (may_name_own_file(word, length) &&
            !starts_with_any(previous, before_other_files, ARRAY_LENGTH(before_other_files)))
            buffer_printf(&files, "%s %.*s", files.size ? "" : " ...", (int)length, word);
        previous = word;
    }
    const bool is_telling = files.size > 0 && !strstr(process->arguments, " -c '"); /* a shell's script is not */
    buffer_append_text(text, is_telling ? process->program : "");
    buffer_append_clipped(text, is_telling ? files.data : process->arguments, LONGEST_COMMAND);
    text->failed |= files.failed;
    buffer_free(&files);
}

static void append_command(const struct report *report, struct buffer *text, const struct profiled_process *process)
{
    const char *line = process->arguments;
    const size_t length = strlen(line);
    if (!process->pid)
        process_append_name(text, process);
    else if (length == 0)
        buffer_append_text(text, process->program);
    else if (report->options->full_names || length <= LONGEST_COMMAND)
        buffer_append_text(text, line);
    else
        append_files(text, process);
}

static void write_processes(const struct section *section)
{
    const struct report *report = section->report;
    const prof_profile *profile = report->profile;
    size_t count = 0;
    for (size_t i = 0; i < profile->process_count; i++)
        if (section->costs[i] || process_weight(&profile->processes[i]))
            section->rows[count++] = (struct ranked){section->costs[i], process_lifetime_ns(&profile->processes[i]),
                                                     profile->processes[i].program, i};
    rank(section->rows, count);
    report_title(report, "Processes by %s", metric_title(section->metric));
    struct grid grid = {0};
    static const char *const headers[] = {"pid", "parent", "elapsed", "total", "percent"};
    for (size_t i = 0; i < ARRAY_LENGTH(headers); i++)
        grid_cell(&grid, headers[i]);
    grid_finish_row(&grid, "command");
    const size_t shown = report_rows(report, USUAL_ROWS, count);
    for (const struct ranked *row = section->rows; row < section->rows + shown; row++) {
        const struct profiled_process *process = &profile->processes[row->item];
        add_pid(&grid, process->pid);
        add_pid(&grid, process->parent_pid);
        grid_cell(&grid, row->tie ? format_duration(row->tie).text : "-");
        add_cost(section, &grid, row->key);
        append_command(report, grid_last_cell(&grid), process);
        grid_end_row(&grid);
    }
    report_grid(report, &grid);
    report_rest(report, count - shown);
}

void write_process_tables(const struct report *report, size_t metric)
{
    const prof_profile *profile = report->profile;
    if (profile->process_count < 2 && !*profile->processes[0].arguments)
        return;
    uint64_t *costs = process_costs(profile, metric);
    struct section section = {report, &profile->metrics[metric], profile_sum(profile, metric), costs,
                              report_allocate(report, profile->process_count, sizeof *section.rows)};
    report->out->failed |= !costs;
    if (costs && section.rows) {
        write_programs(&section);
        write_processes(&section);
    }
    free(section.rows);
    free(costs);
}
