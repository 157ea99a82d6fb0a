#include "cli/compare/writer.h"

#include <string.h>

/* Code hosts take "@name" and "#12" for links even after a backslash, but not with a word joiner inside. */
static void append_escaped(struct buffer *out, const char *text)
{
    for (; *text; text++)
        buffer_printf(out, "%s%c%s", strchr("\\`*_[]<>|&~$#!", *text) ? "\\" : "", *text,
                      strchr("@#", *text) ? "&#8288;" : "");
}

void write_sentence(const struct report_writer *writer, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    (writer->is_markdown ? append_escaped : buffer_append_text)(writer->out, buffer_text(&text));
    buffer_append_text(writer->out, writer->is_markdown ? "\n\n" : "\n");
    writer->out->failed |= text.failed;
    buffer_free(&text);
}

void write_gap(const struct report_writer *writer)
{
    if (!writer->is_markdown)
        buffer_append_char(writer->out, '\n');
}

static const char *append_markdown_row(const struct grid *grid, const char *cell, struct buffer *out)
{
    for (size_t column = 0; column < grid->column_count; column++, cell += strlen(cell) + 1) {
        const char *emphasis = *cell == STYLE_HOT ? "**" : "";
        buffer_printf(out, "| %s", emphasis);
        append_escaped(out, cell + 1);
        buffer_printf(out, "%s ", emphasis);
    }
    buffer_append_text(out, "|\n");
    return cell;
}

void write_table(const struct report_writer *writer, struct grid *grid)
{
    struct buffer *out = writer->out;
    if (!writer->is_markdown || grid->cells.failed) {
        grid_write(grid, writer->colour, out);
        return;
    }
    const char *cell = append_markdown_row(grid, grid->cells.data, out);
    for (size_t column = 1; column < grid->column_count; column++)
        buffer_append_text(out, "| --: ");
    buffer_append_text(out, "| :-- |\n");
    while (cell < grid->cells.data + grid->cells.size)
        cell = append_markdown_row(grid, cell, out);
    buffer_append_char(out, '\n');
    buffer_free(&grid->cells);
}
