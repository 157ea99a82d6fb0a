/*
 * The little of libm that the library uses. Linking libm would add a thousand names to the program's, and let a
 * function of its own called `log` take our calls. Hooks use these, so they can't wait for a private copy to be loaded.
 * They are good to about 14 digits, and leave errno alone.
 */
#include <math.h>
#include <stdint.h>
#include <string.h>

#define PRIVATE __attribute__((visibility("hidden")))

/* From here on, every double is a whole number. */
#define ALL_WHOLE 0x1p52
#define EXPONENT_BIAS 1023
#define FRACTION_BITS 52

PRIVATE double fmin(double one, double other)
{
    return one < other || isnan(other) ? one : other;
}

PRIVATE double fmax(double one, double other)
{
    return one > other || isnan(other) ? one : other;
}

PRIVATE double sqrt(double x)
{
    return __builtin_sqrt(x);
}

PRIVATE double trunc(double x)
{
    return __builtin_fabs(x) < ALL_WHOLE ? (double)(int64_t)x : x;
}

PRIVATE double floor(double x)
{
    return trunc(x) - (trunc(x) > x);
}

PRIVATE double ceil(double x)
{
    return trunc(x) + (trunc(x) < x);
}

PRIVATE double round(double x)
{
    double fraction = x - trunc(x);
    return trunc(x) + (fraction >= 0.5) - (fraction <= -0.5);
}

PRIVATE long long llround(double x)
{
    return (long long)round(x);
}

/* The series of 2 atanh((m - 1) / (m + 1)), for the m within a factor of the root of 2 from 1. */
PRIVATE double log(double x)
{
    if (!isnormal(x) || x < 0)
        return x < 0 ? NAN : x < 1 ? -INFINITY : x;
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    int exponent = (int)(bits >> FRACTION_BITS) - EXPONENT_BIAS;
    double m = 1 + (double)(bits % (UINT64_C(1) << FRACTION_BITS)) / ALL_WHOLE;
    if (m > M_SQRT2) {
        m /= 2;
        exponent++;
    }
    double ratio = (m - 1) / (m + 1), sum = 0;
    for (int term = 19; term > 0; term -= 2)
        sum = sum * (ratio * ratio) + 1.0 / term;
    return exponent * M_LN2 + 2 * ratio * sum;
}

/* Taylor's series, for an x within a half of 0. */
static double small_expm1(double x)
{
    double sum = 0;
    for (int term = 15; term > 0; term--)
        sum = x / term * (1 + sum);
    return sum;
}

PRIVATE double exp(double x)
{
    if (!(__builtin_fabs(x) < 708))
        return x < 0 ? 0 : x * INFINITY;
    double doublings = round(x / M_LN2);
    return (1 + small_expm1(x - doublings * M_LN2)) * __builtin_powi(2, (int)doublings);
}

PRIVATE double expm1(double x)
{
    return __builtin_fabs(x) < 0.5 ? small_expm1(x) : exp(x) - 1;
}

PRIVATE double pow(double base, double power)
{
    return power == trunc(power) && __builtin_fabs(power) < 64 ? __builtin_powi(base, (int)power)
                                                               : exp(power * log(base));
}
