#include "cli/compare/comparison.h"

#include <math.h>
#include <stdlib.h>

#include "cli/compare/growth.h"
#include "cli/compare/rank_test.h"

#define SIGNIFICANCE 0.05
#define FEWEST_REPETITIONS 3 /* on a side, however many the other has */
#define AMPLE_REPETITIONS 10 /* with fewer, a test that finds nothing may just be too weak */
#define LOOKS_ALLOWED_FOR 10 /* looking after every round gives chance more tries */
#define ROUNDING 1e-14
#define LEAST_NS 1e-3 /* a body that was optimised away may take no time at all */

prof_status comparison_list(struct comparison *comparison)
{
    const struct results *sides = comparison->sides;
    if (comparison_is_of_instructions(comparison) && (sides[OLD].has_times || sides[NEW].has_times))
        return fail(PROF_ERR_INVALID,
                    "The %s results are times and the others instructions; make both with "
                    "--instructions, or neither",
                    sides[OLD].has_times ? "old" : "new");
    free(comparison->changes);
    comparison->count = 0;
    comparison->changes =
        calloc(HASH_COUNT(sides[OLD].by_name) + HASH_COUNT(sides[NEW].by_name) + 1, sizeof *comparison->changes);
    if (!comparison->changes)
        return fail_no_memory();
    for (const struct result *old = sides[OLD].by_name; old; old = old->hh.next)
        comparison->changes[comparison->count++] =
            (struct change){.name = old->name, .results = {old, results_find(&sides[NEW], old->name)}};
    for (const struct result *new = sides[NEW].by_name; new; new = new->hh.next) {
        if (!results_find(&sides[OLD], new->name))
            comparison->changes[comparison->count++] = (struct change){.name = new->name, .results = {NULL, new}};
    }
    return PROF_OK;
}

static size_t fewer_count(const struct change *change)
{
    return change->counts[OLD] < change->counts[NEW] ? change->counts[OLD] : change->counts[NEW];
}

static double ratio_of(double new_ns, double old_ns)
{
    return fmax(new_ns, LEAST_NS) / fmax(old_ns, LEAST_NS);
}

/* The two of a pair ran one after the other, so their ratio is free of whatever slowed both. */
static void test_pairs(struct change *change, double *room)
{
    size_t count = fewer_count(change), above = 0, below = 0;
    for (size_t i = 0; i < count; i++) {
        room[i] = ratio_of(change->results[NEW]->costs[i], change->results[OLD]->costs[i]);
        above += room[i] > 1;
        below += room[i] < 1;
    }
    change->ratio = estimate_median(room, count);
    change->chance = sign_test(above, below);
}

/* `room` holds the times of both sides. */
static void measure_change(struct change *change, bool is_in_turns, double *room)
{
    double *sorted[SIDES] = {room, room + change->counts[OLD]};
    for (enum side side = OLD; side < SIDES; side++) {
        for (size_t i = 0; i < change->counts[side]; i++)
            sorted[side][i] = change->results[side]->costs[i];
        change->medians[side] = estimate_median(sorted[side], change->counts[side]).median;
    }
    change->ratio = (struct estimate){.median = NAN, .low = NAN, .high = NAN};
    change->chance = NAN;
    if (fewer_count(change) == 0)
        return;
    if (is_in_turns) {
        test_pairs(change, room);
        return;
    }
    change->ratio.median = ratio_of(change->medians[NEW], change->medians[OLD]);
    change->chance = rank_sum_test(sorted[OLD], change->counts[OLD], sorted[NEW], change->counts[NEW]);
}

/* In turns, a suspect gets more repetitions, so the whole suite can be held to the chance of one false alarm. */
static double significance(const struct comparison *comparison)
{
    return comparison->is_in_turns ? SIGNIFICANCE / (double)comparison->count : SIGNIFICANCE;
}

static enum verdict decide(const struct comparison *comparison, const struct change *change)
{
    const struct result *old = change->results[OLD], *new = change->results[NEW];
    if (!new)
        return VERDICT_MISSING;
    if (new->failure || (old && old->failure))
        return VERDICT_FAILED;
    if (!old)
        return VERDICT_ADDED;
    if (comparison_is_of_instructions(comparison) && fewer_count(change) > 0)
        return change->ratio.median > 1 + comparison->threshold + ROUNDING   ? VERDICT_SLOWER
               : change->ratio.median < 1 - comparison->threshold - ROUNDING ? VERDICT_FASTER
                                                                             : VERDICT_SAME;
    if (fewer_count(change) < FEWEST_REPETITIONS || rank_sum_least(old->count, new->count) >= SIGNIFICANCE)
        return VERDICT_TOO_FEW;
    bool is_significant = change->chance < significance(comparison);
    if (change->ratio.median <= 1 + comparison->threshold)
        return is_significant && change->ratio.median < 1 - comparison->threshold ? VERDICT_FASTER : VERDICT_SAME;
    if (is_significant)
        return VERDICT_SLOWER;
    return fewer_count(change) < AMPLE_REPETITIONS ? VERDICT_TOO_FEW : VERDICT_UNCLEAR;
}

prof_status comparison_judge(struct comparison *comparison)
{
    for (struct change *change = comparison->changes; change < comparison->changes + comparison->count; change++) {
        for (enum side side = OLD; side < SIDES; side++)
            change->counts[side] = change->results[side] ? change->results[side]->count : 0;
        double *room = calloc(change->counts[OLD] + change->counts[NEW] + 1, sizeof *room);
        if (!room)
            return fail_no_memory();
        measure_change(change, comparison->is_in_turns, room);
        free(room);
        change->verdict = decide(comparison, change);
    }
    return comparison_is_of_instructions(comparison) ? find_worse_growth(comparison) : PROF_OK;
}

bool comparison_has_regression(const struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->count; i++)
        if (comparison->changes[i].verdict == VERDICT_SLOWER || comparison->changes[i].complexities[NEW])
            return true;
    return false;
}

bool change_is_settled(const struct comparison *comparison, const struct change *change)
{
    double limit = 1 + comparison->threshold;
    if (change->verdict == VERDICT_SLOWER)
        return change->ratio.low > limit && change->chance < significance(comparison) / LOOKS_ALLOWED_FOR;
    bool may_prove_faster = change->verdict != VERDICT_FASTER && change->ratio.high < 1 - comparison->threshold;
    return change->ratio.high <= limit && !may_prove_faster;
}

size_t comparison_count(const struct comparison *comparison, enum verdict verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < comparison->count; i++)
        count += comparison->changes[i].verdict == verdict;
    return count;
}

void comparison_free(struct comparison *comparison)
{
    results_free(&comparison->sides[OLD]);
    results_free(&comparison->sides[NEW]);
    free(comparison->changes);
}
