/* How a benchmark's cost grows with its size. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* From best to worst. */
enum complexity {
    COMPLEXITY_UNKNOWN,
    COMPLEXITY_CONSTANT,
    COMPLEXITY_LOG_N,
    COMPLEXITY_N,
    COMPLEXITY_N_LOG_N,
    COMPLEXITY_N_SQUARED,
};

struct sized_cost {
    double size, cost;
};

/* Unknown with fewer than three points. No two have the same size. Costs are times unless they are exact. */
enum complexity complexity_fit(const struct sized_cost *points, size_t count, bool is_exact);

/* The cost at the largest size, over that at the smallest. There is at least one point. */
double complexity_growth(const struct sized_cost *points, size_t count);

/* "n log n" */
const char *complexity_name(enum complexity complexity);
