/* Two-sided tests: the chance of so large a difference if both sides came from the same distribution. */
#pragma once
#include <stddef.h>

/*
 * Mann and Whitney's U test, for samples taken apart. Both are sorted, and neither is empty. It is exact for small
 * samples without ties, and otherwise the normal approximation, corrected for ties and for continuity.
 */
double rank_sum_test(const double *one, size_t one_count, const double *other, size_t other_count);

/* The least that rank_sum_test can give for samples of these sizes. */
double rank_sum_least(size_t one_count, size_t other_count);

/*
 * For pairs: in how many was the second above the first, and below it. Wilcoxon's test gives the most weight to the
 * largest differences, and on a shared machine those are the noise.
 */
double sign_test(size_t above, size_t below);
