#include "symbols/unit_lines.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

struct line_row {
    uint64_t address;
    const char *file;
    uint32_t line, column;
    uint32_t scope; /* the innermost there */
};

static size_t open_rows(struct unit_indexes *indexes, struct unit_index *unit, Dwarf_Lines **rows)
{
    size_t count;
    die_load_lines(indexes->files, &unit->scopes[0].die);
    return dwarf_getsrclines(&unit->scopes[0].die, rows, &count) == 0 ? count : 0;
}

/* False for a row without a line or a function, and for one that the next row leaves no code to. */
static bool read_row(const struct unit_index *unit, Dwarf_Lines *rows, size_t index, struct line_row *row)
{
    Dwarf_Line *stored = dwarf_onesrcline(rows, index);
    Dwarf_Addr address, next;
    int line, column;
    bool is_end;
    if (dwarf_lineaddr(stored, &address) != 0 || dwarf_lineno(stored, &line) != 0 || line <= 0 ||
        dwarf_linecol(stored, &column) != 0 || dwarf_lineendsequence(stored, &is_end) != 0 || is_end ||
        dwarf_lineaddr(dwarf_onesrcline(rows, index + 1), &next) != 0 || next == address)
        return false;
    const struct range *range = range_map_find(&unit->code, address);
    *row = (struct line_row){address, dwarf_linesrc(stored, NULL, NULL), (uint32_t)line, (uint32_t)column,
                             range ? range->value : 0};
    return row->scope && row->file;
}

static void widen(struct line_span *span, const struct line_span *other)
{
    if (!other->file || (span->file && strcmp(span->file, other->file) != 0))
        return;
    if (!span->file || other->first_line < span->first_line ||
        (other->first_line == span->first_line && other->first_column < span->first_column)) {
        span->first_line = other->first_line;
        span->first_column = other->first_column;
    }
    span->file = other->file;
    span->last_line = other->last_line > span->last_line ? other->last_line : span->last_line;
}

/* A function may be nothing but inlined calls. */
static void widen_by_call(struct unit_indexes *indexes, Dwarf_Files *files, Dwarf_Die *call, struct line_span *span)
{
    uint32_t line = die_number(indexes->files, call, DW_AT_call_line);
    const char *file =
        line ? dwarf_filesrc(files, die_number(indexes->files, call, DW_AT_call_file), NULL, NULL) : NULL;
    widen(span, &(struct line_span){NULL, file, line, die_number(indexes->files, call, DW_AT_call_column), line});
}

static int compare_declarations(const void *left, const void *right)
{
    const void *a = ((const struct line_span *)left)->declaration, *b = ((const struct line_span *)right)->declaration;
    return (a > b) - (a < b);
}

/* First a span for each scope, and then one for each declaration. */
static void find_spans(struct unit_indexes *indexes, struct unit_index *unit, struct line_span *spans)
{
    Dwarf_Lines *rows;
    Dwarf_Files *files = NULL;
    struct line_row row;
    for (size_t i = 0, count = open_rows(indexes, unit, &rows); i < count; i++)
        if (read_row(unit, rows, i, &row))
            widen(&spans[row.scope], &(struct line_span){NULL, row.file, row.line, row.column, row.line});
    dwarf_getsrcfiles(&unit->scopes[0].die, &files, NULL);
    for (size_t i = 0; i < unit->scope_count; i++) {
        struct scope *scope = &unit->scopes[i];
        spans[i].declaration = die_declaration(indexes->files, scope->die).addr;
        if (dwarf_tag(&scope->die) == DW_TAG_inlined_subroutine)
            widen_by_call(indexes, files, &scope->die, &spans[scope->parent]);
    }
    qsort(spans, unit->scope_count, sizeof *spans, compare_declarations);
    size_t count = 1;
    for (size_t i = 1; i < unit->scope_count; i++) {
        if (spans[i].declaration == spans[count - 1].declaration)
            widen(&spans[count - 1], &spans[i]);
        else
            spans[count++] = spans[i];
    }
    unit->line_span_count = count;
}

const struct line_span *unit_line_span(struct unit_indexes *indexes, struct unit_index *unit, const void *declaration)
{
    if (!unit->line_spans) {
        unit->line_spans = calloc(unit->scope_count, sizeof *unit->line_spans);
        indexes->failed |= !unit->line_spans;
        if (!unit->line_spans)
            return NULL;
        find_spans(indexes, unit, unit->line_spans);
    }
    const struct line_span *span = bsearch(&(struct line_span){.declaration = declaration}, unit->line_spans,
                                           unit->line_span_count, sizeof *span, compare_declarations);
    return span && span->file ? span : NULL;
}

Dwarf_Die *unit_function_at_line(struct unit_indexes *indexes, struct unit_index *unit, struct line_query query)
{
    Dwarf_Lines *rows;
    struct line_row row, best = {0};
    for (size_t i = 0, count = open_rows(indexes, unit, &rows); i < count; i++) {
        if (!read_row(unit, rows, i, &row) || row.line > query.line || row.line < best.line)
            continue;
        bool is_better = row.line > best.line || query.address - row.address < query.address - best.address;
        if (is_better && strcmp(row.file, query.file) == 0 &&
            !query.is_excluded(indexes->files, &unit->scopes[row.scope].die))
            best = row;
    }
    return best.scope ? &unit->scopes[best.scope].die : NULL;
}
