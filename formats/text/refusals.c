/* The functions that could not be probed, by reason. */
#include <stdlib.h>
#include <string.h>

#include "formats/notes.h"
#include "formats/text/report.h"

#define USUAL_ROWS 100

static int by_reason(const void *left, const void *right)
{
    const struct probe *a = left, *b = right;
    return a->refusal != b->refusal ? strcmp(a->refusal, b->refusal)
                                    : (a->function > b->function) - (a->function < b->function);
}

static void write_rows(const struct report *report, const struct probe *refused, size_t count)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        report_title(report, "Not probed, because %s", refused[first].refusal);
        while (end < count && refused[end].refusal == refused[first].refusal)
            end++;
        struct grid grid = {0};
        grid_finish_row(&grid, PLACE_HEADER);
        size_t shown = report_rows(report, USUAL_ROWS, end - first);
        for (const struct probe *probe = refused + first; probe < refused + first + shown; probe++)
            report_finish_row(report, &grid, probe->function, report->profile->functions[probe->function].line);
        report_grid(report, &grid);
        report_rest(report, end - first - shown);
    }
}

void write_refusals(const struct report *report)
{
    const prof_profile *profile = report->profile;
    struct probe *refused = report_allocate(report, profile->probe_count, sizeof *refused);
    size_t count = 0;
    for (size_t i = 0; refused && i < profile->probe_count; i++)
        if (*profile->probes[i].refusal)
            refused[count++] = profile->probes[i];
    if (count > REFUSALS_NAMED) {
        qsort(refused, count, sizeof *refused, by_reason);
        write_rows(report, refused, count);
    }
    free(refused);
}
