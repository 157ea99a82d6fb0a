/* Two sets of results, and the verdict on each benchmark. */
#pragma once
#include "base/buffer.h"
#include "cli/compare/results.h"
#include "cli/compare/writer.h"
#include "testing/bench/complexity.h"
#include "testing/bench/statistics.h"

enum side {
    OLD,
    NEW,
    SIDES,
};

enum verdict {
    VERDICT_SAME,
    VERDICT_FASTER,
    VERDICT_SLOWER,
    VERDICT_UNCLEAR, /* past the threshold, but within the noise */
    VERDICT_TOO_FEW,
    VERDICT_FAILED,
    VERDICT_MISSING,
    VERDICT_ADDED,
    VERDICTS,
};

struct change {
    const char *name;
    const struct result *results[SIDES]; /* NULL where it is missing */
    size_t counts[SIDES];                /* of the repetitions that were judged */
    double medians[SIDES];               /* NaN where there are no times */
    struct estimate ratio;               /* new over old; it has an interval only in turns */
    double chance;                       /* the p-value, or NaN */
    enum verdict verdict;
    enum complexity complexities[SIDES]; /* unknown unless the new one is worse */
};

/* Set all but the changes. */
struct comparison {
    struct results sides[SIDES];
    double threshold; /* 0.05 for 5% */
    bool allows_missing;
    bool is_in_turns; /* the repetitions of the two sides pair off */

    struct change *changes; /* the old side's benchmarks, then those that were added */
    size_t count;
};

/* Counts are exact, so they need no statistics. */
static inline bool comparison_is_of_instructions(const struct comparison *comparison)
{
    return comparison->sides[OLD].has_instructions || comparison->sides[NEW].has_instructions;
}

/* Makes a change of every benchmark that has been read, replacing any earlier list. */
prof_status comparison_list(struct comparison *comparison);

/* Gives each change its verdict, by the times read so far. */
prof_status comparison_judge(struct comparison *comparison);

/* How many changes have this verdict. */
size_t comparison_count(const struct comparison *comparison, enum verdict verdict);

/* Whether a benchmark got slower, or its cost grows faster with its size. */
bool comparison_has_regression(const struct comparison *comparison);

/* In turns: whether more repetitions are unlikely to move the change across the threshold. */
bool change_is_settled(const struct comparison *comparison, const struct change *change);

/* The table, the functions to blame, the warnings and the sum. */
void comparison_append_report(const struct comparison *comparison, const struct report_writer *writer);

void comparison_free(struct comparison *comparison);
