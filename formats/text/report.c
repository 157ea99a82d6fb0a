#include "formats/text/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/lookup.h"
#include "model/metric.h"
#include "model/short_name.h"

#define HOT_SHARE 0.2
#define WARM_SHARE 0.05

void *report_allocate(const struct report *report, size_t count, size_t size)
{
    void *items = report->out->failed ? NULL : calloc(count ? count : 1, size);
    report->out->failed = !items;
    return items;
}

bool report_check(const struct report *report, prof_status status)
{
    report->out->failed |= status != PROF_OK;
    return status == PROF_OK;
}

static int by_rank(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? 1 : -1;
    if (a->tie != b->tie)
        return a->tie < b->tie ? 1 : -1;
    int order = a->name == b->name ? 0 : strcmp(a->name, b->name);
    return order ? order : (a->item > b->item) - (a->item < b->item);
}

void rank(struct ranked *rows, size_t count)
{
    qsort(rows, count, sizeof *rows, by_rank);
}

/* Code without a name, such as "libc.so.6+0x2724a", needs no file beside it. */
static const char *origin_to_show(const prof_profile *profile, uint32_t function)
{
    const char *origin = function_origin(profile, function), *file = path_file_name(origin);
    const char *name = profile->functions[function].name;
    return starts_with(name, file) && name[strlen(file)] == '+' ? "" : origin;
}

static void shorten_files(const struct report *report, struct ranked *by_name)
{
    size_t count = report->profile->function_count;
    for (uint32_t function = 0; function < count; function++) {
        report->files[function] = origin_to_show(report->profile, function);
        by_name[function] = (struct ranked){.name = path_file_name(report->files[function]), .item = function};
    }
    rank(by_name, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        bool is_one_file = true;
        for (; end < count && strcmp(by_name[end].name, by_name[first].name) == 0; end++)
            is_one_file &= report->files[by_name[end].item] == report->files[by_name[first].item];
        for (size_t i = first; is_one_file && i < end; i++)
            report->files[by_name[i].item] = by_name[i].name;
    }
}

bool report_open(struct report *report, const prof_profile *profile, const struct text_options *options,
                 struct buffer *out)
{
    *report = (struct report){.profile = profile, .options = options, .out = out};
    report->files = report_allocate(report, profile->function_count, sizeof *report->files);
    struct ranked *by_name = report_allocate(report, profile->function_count, sizeof *by_name);
    bool ok = report->files && by_name;
    if (ok)
        shorten_files(report, by_name);
    else
        report_close(report);
    free(by_name);
    return ok;
}

void report_close(struct report *report)
{
    free(report->files);
    report->files = NULL;
}

size_t report_rows(const struct report *report, size_t usual, size_t count)
{
    size_t limit = report->options->limit ? report->options->limit : usual;
    return count < limit ? count : limit;
}

__attribute__((format(printf, 3, 0))) static void write_styled(const struct report *report, enum style style,
                                                               const char *format, va_list arguments)
{
    struct buffer text = {0};
    buffer_vprintf(&text, format, arguments);
    append_styled(report->out, report->options->colour, style, buffer_text(&text));
    report->out->failed |= text.failed;
    buffer_free(&text);
}

void report_title(const struct report *report, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_append_char(report->out, '\n');
    write_styled(report, STYLE_TITLE, format, arguments);
    buffer_append_text(report->out, "\n\n");
    va_end(arguments);
}

void report_remark(const struct report *report, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_append_text(report->out, "  ");
    write_styled(report, STYLE_FAINT, format, arguments);
    buffer_append_char(report->out, '\n');
    va_end(arguments);
}

void report_grid(const struct report *report, struct grid *grid)
{
    grid_write(grid, report->options->colour, report->out);
}

void report_rest(const struct report *report, size_t count)
{
    if (count > 0)
        report_remark(report, "... and %s more", format_count(count).text);
}

void report_append_name(const struct report *report, struct buffer *text, uint32_t function)
{
    const char *name = report->profile->functions[function].name;
    struct name_room room;
    buffer_append_text(text, report->options->full_names ? name : name_short(name, &room));
}

void report_finish_row(const struct report *report, struct grid *grid, uint32_t function, uint32_t line)
{
    const char *file = report->files[function];
    struct buffer *text = grid_last_cell(grid);
    buffer_append_text(text, file);
    if (*file && line)
        buffer_printf(text, ":%" PRIu32, line);
    buffer_append_text(text, *file ? "(" : "");
    report_append_name(report, text, function);
    buffer_append_text(text, *file ? ")" : "");
    grid_end_row(grid);
}

void grid_share(struct grid *grid, uint64_t part, uint64_t whole)
{
    double share = whole ? (double)part / (double)whole : 0;
    enum style style = share >= HOT_SHARE ? STYLE_HOT : share >= WARM_SHARE ? STYLE_WARM : STYLE_PLAIN;
    grid_styled_cell(grid, style, format_percent(part, whole).text);
}

void view_open(struct view *view, const prof_profile *whole)
{
    *view = (struct view){.profile = *whole, .whole = whole};
    view->profile.metric_count = view->profile.default_metric = 0;
}

void view_close(struct view *view)
{
    for (size_t column = 0; column < view->profile.metric_count; column++)
        free(view->owned[column]);
}

size_t view_add(const struct report *report, struct view *view, size_t metric, const bool *contexts)
{
    if (metric == NO_METRIC)
        return NO_METRIC;
    const prof_profile *whole = view->whole;
    size_t column = view->profile.metric_count;
    view->profile.metrics[column] = whole->metrics[metric];
    if (contexts) {
        uint64_t *values = report_allocate(report, whole->sample_count, sizeof *values);
        if (!values)
            return NO_METRIC;
        for (size_t i = 0; i < whole->sample_count; i++)
            values[i] = contexts[whole->samples[i].context] ? whole->metrics[metric].values[i] : 0;
        view->profile.metrics[column].values = view->owned[column] = values;
    }
    return view->profile.metric_count++;
}
