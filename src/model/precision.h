/*
 * How precise sampled time is. The rate adapts, so a late sample may weigh as much as a hundred early ones, and their
 * number says little. What counts is Kish's effective number: the squared sum of the weights over their sum of squares.
 */
#pragma once
#include "model/profile.h"

/* Of some of a profile's time samples. */
struct weights {
    double count, ns, squares;
};

/* All zero if the sample has no sampled time. Where a file did not keep the squares, a stack's weights count as equal.
 */
struct weights weights_of_sample(const prof_profile *profile, size_t sample);
struct weights weights_of_profile(const prof_profile *profile);
void weights_add(struct weights *sum, struct weights part);

/* How many samples of equal weight would be as precise. */
double weights_effective_count(struct weights weights);

/* Whether they differ so much that counting them would mislead. */
bool weights_are_uneven(struct weights weights);

/* Two standard errors of the part's share of the whole, from 0 to 1. */
double weights_share_error(struct weights part, struct weights whole);
