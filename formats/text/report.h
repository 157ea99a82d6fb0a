/* What the report's sections share. Any of them that runs out of memory marks `out` as failed, and writes no more. */
#pragma once
#include "formats/text/grid.h"
#include "formats/text/text.h"
#include "formats/values.h"

#define PLACE_HEADER "filename:lineno(function)"

struct report {
    const prof_profile *profile;
    const struct text_options *options;
    struct buffer *out;
    const char **files; /* by function: its file's name, or the whole path where two files share a name */
};

/* False if memory runs out; there is then nothing to close. */
bool report_open(struct report *report, const prof_profile *profile, const struct text_options *options,
                 struct buffer *out);
void report_close(struct report *report);

/* Zeroed, and NULL only if memory ran out. */
void *report_allocate(const struct report *report, size_t count, size_t size);

/* Whether the status is PROF_OK. */
bool report_check(const struct report *report, prof_status status);

/* The user's limit on rows, or else `usual`; and never more than `count`. */
size_t report_rows(const struct report *report, size_t usual, size_t count);

void report_title(const struct report *report, const char *format, ...) PRINTF_LIKE(2);
void report_remark(const struct report *report, const char *format, ...) PRINTF_LIKE(2);
void report_grid(const struct report *report, struct grid *grid);

/* "... and 12 more", unless there are none. */
void report_rest(const struct report *report, size_t count);

void report_append_name(const struct report *report, struct buffer *text, uint32_t function);

/* Ends a row with file:line(function). */
void report_finish_row(const struct report *report, struct grid *grid, uint32_t function, uint32_t line);

/* A percentage, coloured if it is large. */
void grid_share(struct grid *grid, uint64_t part, uint64_t whole);

/* Sorted by the larger key, then the larger tie, then the name. */
struct ranked {
    uint64_t key, tie;
    const char *name;
    size_t item;
};
void rank(struct ranked *rows, size_t count);

/* ---- A view of a few columns: each is one of the profile's metrics, perhaps from some contexts only. ---- */

struct view {
    prof_profile profile; /* read-only; its metrics are the columns */
    const prof_profile *whole;
    uint64_t *owned[MAX_METRICS];
};

void view_open(struct view *view, const prof_profile *whole);
void view_close(struct view *view);

/* Returns the column, or NO_METRIC if `metric` is that or memory runs out. `contexts` marks those wanted; NULL is all.
 */
size_t view_add(const struct report *report, struct view *view, size_t metric, const bool *contexts);

/* ---- Sections. The view's first column is the amount, and its second, if any, the count that goes with it. ---- */

#define AMOUNT_COLUMN 0
#define COUNT_COLUMN 1

/* `condition` ends the titles, as " while running" does. Rows that find no room go to `appendix`, unless it is NULL. */
void write_function_table(const struct report *report, const prof_profile *view, const struct summary *summary,
                          const char *condition, size_t usual_rows, struct buffer *appendix);
void write_line_table(const struct report *report, const prof_profile *view, const struct summary *summary,
                      const char *condition);

/* The lines that allocated or waited, for a metric that has sites. */
void write_site_table(const struct report *report, const prof_profile *view);

/* Shows the calls and the time in each state too, if the view has them at these columns. `states` may be NULL. */
void write_tree(const struct report *report, const prof_profile *view, size_t calls, const size_t *states,
                const char *whose);

void write_process_tables(const struct report *report, size_t metric);
void write_thread_table(const struct report *report, size_t metric);
void write_thread_trees(const struct report *report, size_t metric);
void write_latencies(const struct report *report);
void write_refusals(const struct report *report); /* those that are too many for their note */
void write_locks(const struct report *report);
void write_zones(const struct report *report);
void write_slow_blocks(const struct report *report);
void write_labels(const struct report *report, size_t metric);

/* Callers, callees and lines of the function in the options. */
prof_status write_one_function(const struct report *report, const prof_profile *view);
