/* Fits cost = a + b f(size) for each f. The constant keeps fixed costs, which rule small sizes, out of the choice. */
#include "testing/bench/complexity.h"

#include <math.h>

#define FEWEST_SIZES 3
#define LEAST_COST 1e-3

/* A cost that rises by less than this, from the smallest size to the largest, is constant. */
#define LEAST_EXACT_GROWTH 1.05
#define LEAST_TIMED_GROWTH 1.25

/* A worse class must fit this many times better, so that noise does not choose it. */
#define BETTER_FIT 2

static double curve(enum complexity complexity, double size)
{
    double logarithm = log(fmax(size, 1));
    const double values[] = {[COMPLEXITY_LOG_N] = logarithm,
                             [COMPLEXITY_N] = size,
                             [COMPLEXITY_N_LOG_N] = size * logarithm,
                             [COMPLEXITY_N_SQUARED] = size * size};
    return values[complexity];
}

static double weight_of(struct sized_cost point)
{
    return pow(fmax(point.cost, LEAST_COST), -2);
}

/* The sum of the squared relative errors, after weighted least squares. */
static double misfit(enum complexity complexity, const struct sized_cost *points, size_t count)
{
    double weights = 0, mean_x = 0, mean_y = 0, xx = 0, xy = 0, errors = 0;
    for (size_t i = 0; i < count; i++)
        weights += weight_of(points[i]);
    for (size_t i = 0; i < count; i++) {
        mean_x += weight_of(points[i]) / weights * curve(complexity, points[i].size);
        mean_y += weight_of(points[i]) / weights * points[i].cost;
    }
    for (size_t i = 0; i < count; i++) {
        double x = curve(complexity, points[i].size) - mean_x;
        xx += weight_of(points[i]) * x * x;
        xy += weight_of(points[i]) * x * (points[i].cost - mean_y);
    }
    for (size_t i = 0; i < count; i++) {
        double fitted = mean_y + xy / xx * (curve(complexity, points[i].size) - mean_x);
        errors += weight_of(points[i]) * pow(points[i].cost - fitted, 2);
    }
    return errors;
}

double complexity_growth(const struct sized_cost *points, size_t count)
{
    struct sized_cost smallest = points[0], largest = points[0];
    for (size_t i = 1; i < count; i++) {
        smallest = points[i].size < smallest.size ? points[i] : smallest;
        largest = points[i].size > largest.size ? points[i] : largest;
    }
    return fmax(largest.cost, LEAST_COST) / fmax(smallest.cost, LEAST_COST);
}

enum complexity complexity_fit(const struct sized_cost *points, size_t count, bool is_exact)
{
    if (count < FEWEST_SIZES)
        return COMPLEXITY_UNKNOWN;
    if (complexity_growth(points, count) < (is_exact ? LEAST_EXACT_GROWTH : LEAST_TIMED_GROWTH))
        return COMPLEXITY_CONSTANT;
    enum complexity best = COMPLEXITY_LOG_N;
    for (enum complexity other = COMPLEXITY_N; other <= COMPLEXITY_N_SQUARED; other++)
        if (misfit(other, points, count) * (is_exact ? 1 : BETTER_FIT) < misfit(best, points, count))
            best = other;
    return best;
}

const char *complexity_name(enum complexity complexity)
{
    static const char *const names[] = {"unknown", "constant", "log n", "n", "n log n", "n²"};
    return names[complexity];
}
