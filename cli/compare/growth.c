#include "cli/compare/growth.h"

#include <stdlib.h>

/* A fit may tip from one class to the next though the curve has hardly changed. */
#define LEAST_STEEPENING 1.05

size_t family_name_length(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash && slash[1] && !slash[1 + strspn(slash + 1, "0123456789")] ? (size_t)(slash - name) : 0;
}

/* The end of the changes that share the first one's family. A program lists them together. */
static struct change *end_of_family(struct change *first, const struct change *end)
{
    size_t length = family_name_length(first->name);
    struct change *next = first + 1;
    while (length && next < end && family_name_length(next->name) == length &&
           strncmp(next->name, first->name, length) == 0)
        next++;
    return next;
}

static void judge_family(struct change *first, const struct change *end, struct sized_cost *const points[SIDES])
{
    size_t count = 0;
    for (const struct change *change = first; change < end && family_name_length(change->name); change++) {
        if (change->counts[OLD] == 0 || change->counts[NEW] == 0)
            continue;
        for (enum side side = OLD; side < SIDES; side++)
            points[side][count] =
                (struct sized_cost){strtod(strrchr(change->name, '/') + 1, NULL), change->medians[side]};
        count++;
    }
    enum complexity old = complexity_fit(points[OLD], count, true), new = complexity_fit(points[NEW], count, true);
    if (old < new &&complexity_growth(points[NEW], count) > complexity_growth(points[OLD], count) * LEAST_STEEPENING) {
        first->complexities[OLD] = old;
        first->complexities[NEW] = new;
    }
}

prof_status find_worse_growth(struct comparison *comparison)
{
    struct sized_cost *points = calloc(SIDES * comparison->count + 1, sizeof *points);
    if (!points)
        return fail_no_memory();
    const struct change *end = comparison->changes + comparison->count;
    for (struct change *first = comparison->changes, *next; first < end; first = next) {
        next = end_of_family(first, end);
        judge_family(first, next, (struct sized_cost *const[]){points, points + comparison->count});
    }
    free(points);
    return PROF_OK;
}
