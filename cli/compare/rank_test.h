/*
 * Two-sided rank tests: the chance of so large a difference if both sides came from the same distribution. Exact for
 * small samples without ties; otherwise by the normal approximation, corrected for ties and for continuity.
 */
#pragma once
#include <stddef.h>

/* Mann and Whitney's U test, for samples taken apart. Both are sorted, and neither is empty. */
double rank_sum_test(const double *one, size_t one_count, const double *other, size_t other_count);

/* The least that rank_sum_test can give for samples of these sizes. */
double rank_sum_least(size_t one_count, size_t other_count);

/* Wilcoxon's signed-rank test, for the differences within pairs. It reorders them, and ignores zeros. */
double signed_rank_test(double *differences, size_t count);
