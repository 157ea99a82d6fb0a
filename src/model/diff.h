/*
 * Two profiles side by side, in one metric. Functions pair up by name and file name, since lines move between builds.
 * Allocations and lock waits are charged to their sites, so that a leak has the name of the code that caused it.
 */
#pragma once
#include "model/summary.h"

enum diff_side {
    DIFF_OLD,
    DIFF_NEW,
};

struct function_change {
    uint32_t function;    /* in `pair` */
    struct cost costs[2]; /* by diff_side */
};

struct diff {
    /*
     * The stacks of both, by function. Its metrics are DIFF_OLD and DIFF_NEW, in the unit compared. For a flame graph,
     * call_tree_build(pair, DIFF_NEW, 0, &tree) and call_tree_totals(&tree, pair, DIFF_OLD) give both sides.
     */
    prof_profile *pair;
    const prof_profile *sides[2]; /* borrowed */
    size_t metrics[2];            /* the index of what was compared, in each side */
    uint64_t totals[2];
    struct function_change *changes; /* every function with a cost; the largest change in own cost first */
    size_t change_count;
};

/*
 * `metric` is a name, or NULL for the new profile's default. Fails if either lacks it, or if it is time and their
 * clocks differ. On failure there is nothing to free.
 */
prof_status diff_build(const prof_profile *old, const prof_profile *new, const char *metric, struct diff *diff);
void diff_free(struct diff *diff);

static inline uint64_t change_size(uint64_t old, uint64_t new)
{
    return new > old ? new - old : old - new;
}
