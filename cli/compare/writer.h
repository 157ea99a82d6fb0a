/* A report's sentences and tables, as plain text or as Markdown. Names in them stay text in both. */
#pragma once
#include "formats/text/grid.h"

struct report_writer {
    struct buffer *out;
    bool is_markdown, colour;
};

/* Adds the line's end. */
void write_sentence(const struct report_writer *writer, const char *format, ...) PRINTF_LIKE(2);

/* Separates two paragraphs of plain text. In Markdown, every sentence and table is a paragraph. */
void write_gap(const struct report_writer *writer);

/* Frees the grid. */
void write_table(const struct report_writer *writer, struct grid *grid);
