#include "formats/text/grid.h"

#include <string.h>

void append_styled(struct buffer *out, bool colour, enum style style, const char *text)
{
    static const char *const codes[] = {
        [STYLE_TITLE] = "1", [STYLE_FAINT] = "2", [STYLE_WARM] = "33", [STYLE_HOT] = "31", [STYLE_GOOD] = "32",
    };
    if (colour && codes[style] && *text)
        buffer_printf(out, "\033[%sm%s\033[0m", codes[style], text);
    else
        buffer_append_text(out, text);
}

void grid_styled_cell(struct grid *grid, enum style style, const char *text)
{
    size_t length = strlen(text), *width = &grid->widths[grid->column++];
    *width = length > *width ? length : *width;
    buffer_append_char(&grid->cells, (char)style);
    buffer_append(&grid->cells, text, length + 1);
}

void grid_cell(struct grid *grid, const char *text)
{
    grid_styled_cell(grid, STYLE_PLAIN, text);
}

struct buffer *grid_last_cell(struct grid *grid)
{
    buffer_append_char(&grid->cells, STYLE_PLAIN);
    return &grid->cells;
}

void grid_end_row(struct grid *grid)
{
    buffer_append_char(&grid->cells, '\0');
    grid->column_count = grid->column + 1;
    grid->column = 0;
}

void grid_finish_row(struct grid *grid, const char *text)
{
    buffer_append_text(grid_last_cell(grid), text);
    grid_end_row(grid);
}

static const char *write_row(const struct grid *grid, const char *cell, bool colour, struct buffer *out)
{
    bool is_header = cell == grid->cells.data;
    for (size_t column = 0; column < grid->column_count; column++) {
        const char *text = cell + 1;
        size_t length = strlen(text), padding = column + 1 < grid->column_count ? grid->widths[column] - length : 0;
        for (size_t i = 0; i < 2 + padding; i++)
            buffer_append_char(out, ' ');
        append_styled(out, colour, is_header ? STYLE_FAINT : (enum style)cell[0], text);
        cell = text + length + 1;
    }
    buffer_append_char(out, '\n');
    return cell;
}

void grid_write(struct grid *grid, bool colour, struct buffer *out)
{
    out->failed |= grid->cells.failed;
    for (const char *cell = grid->cells.data; !out->failed && cell < grid->cells.data + grid->cells.size;)
        cell = write_row(grid, cell, colour, out);
    buffer_free(&grid->cells);
}
