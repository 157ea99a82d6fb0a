/*
 * Two profiles side by side, in one metric. Functions pair up by name and file name, since lines move between builds.
 * Allocations and lock waits are charged to their sites, so that a leak has the name of the code that caused it.
 */
#pragma once
#include "model/noise.h"
#include "model/summary.h"

enum diff_side {
    DIFF_OLD,
    DIFF_NEW,
    DIFF_SIDES,
};

struct diff {
    /*
     * The stacks of both, by function. Its metrics DIFF_OLD and DIFF_NEW are in the unit compared, and two more hold
     * their variances. Its notes say what to know about the comparison itself.
     */
    prof_profile *pair;
    struct summary summary;                /* of the pair */
    const prof_profile *sides[DIFF_SIDES]; /* borrowed */
    struct noise noise[DIFF_SIDES];        /* of what was compared */
    double passes[DIFF_SIDES];             /* what each side's figures are divided by; 1 unless they differ */
    double z;
    size_t function_count;             /* of those with a cost */
    size_t clear_selves, clear_totals; /* how many of them changed clearly */
};

/*
 * `metric` is a name, or NULL for the new profile's default. Fails if either lacks it, or if it is time and their
 * clocks differ. On failure there is nothing to free.
 */
prof_status diff_build(const prof_profile *old, const prof_profile *new, const char *metric, struct diff *diff);

/* The same with the summary's edges, and with each cost left where it fell, so that any function has its callers. */
prof_status diff_build_calls(const prof_profile *old, const prof_profile *new, struct diff *diff);

void diff_free(struct diff *diff);

static inline const struct metric *diff_metric(const struct diff *diff)
{
    return &diff->sides[DIFF_NEW]->metrics[diff->noise[DIFF_NEW].metric];
}

static inline bool diff_is_per_pass(const struct diff *diff)
{
    return diff->passes[DIFF_OLD] != diff->passes[DIFF_NEW];
}

static inline bool diff_is_exact(const struct diff *diff)
{
    return diff->noise[DIFF_OLD].source == NOISE_NONE && diff->noise[DIFF_NEW].source == NOISE_NONE;
}

enum diff_cost {
    DIFF_SELF,
    DIFF_TOTAL,
};

struct change {
    struct estimate old, new;
    struct interval interval;
    bool is_clear; /* noise can't explain it */
};

/* `costs` are the summary's, of functions or of edges. */
struct change diff_change(const struct diff *diff, struct cost *const costs[MAX_METRICS], size_t item,
                          enum diff_cost cost);

static inline struct change diff_whole(const struct diff *diff)
{
    return diff_change(diff, diff->summary.function_costs, 0, DIFF_TOTAL);
}

/* "No clear change", perhaps with more; NULL if some function's is clear. The text and the page share it. */
static inline const char *diff_verdict(const struct diff *diff)
{
    if (diff->clear_selves + diff->clear_totals > 0)
        return NULL;
    return diff_whole(diff).is_clear ? "No clear change in any one function" : "No clear change";
}
