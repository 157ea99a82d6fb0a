/* Aligned columns. Figures are right-aligned; the last column is free text, so users' names never need measuring. */
#pragma once
#include "base/buffer.h"

enum style {
    STYLE_PLAIN = 1,
    STYLE_TITLE,
    STYLE_FAINT,
    STYLE_WARM,
    STYLE_HOT,
    STYLE_GOOD,
};

#define MAX_COLUMNS 12

/* Start from {0}. The first row is the header. */
struct grid {
    struct buffer cells; /* each is a style, text and a zero byte */
    size_t widths[MAX_COLUMNS];
    size_t column, column_count;
};

void grid_cell(struct grid *grid, const char *text);
void grid_styled_cell(struct grid *grid, enum style style, const char *text);

/* Starts the row's last cell. Append its text to the buffer returned, then end the row. */
struct buffer *grid_last_cell(struct grid *grid);
void grid_end_row(struct grid *grid);

/* A last cell and the row's end. */
void grid_finish_row(struct grid *grid, const char *text);

/* Writes the grid and frees it. */
void grid_write(struct grid *grid, bool colour, struct buffer *out);

void append_styled(struct buffer *out, bool colour, enum style style, const char *text);
