#include "testing/bench/figures.h"

#include <math.h>
#include <stdio.h>

#include "base/array.h"
#include "base/buffer.h"

#define LARGEST_WHOLE 1e18
#define MANY_TIMES 100

static const struct value_text unknown = {"-"};

struct value_text format_figure(const char *format, ...)
{
    struct value_text figure;
    va_list arguments;
    va_start(arguments, format);
    format_in_c_locale(figure.text, sizeof figure.text, format, arguments);
    va_end(arguments);
    return figure;
}

static uint64_t rounded(double value)
{
    return (uint64_t)round(fmin(value, LARGEST_WHOLE));
}

static struct value_text three_digits(double value)
{
    return format_figure("%.*f", value < 9.995 ? 2 : value < 99.95 ? 1 : 0, value);
}

struct value_text format_time(double ns)
{
    if (isnan(ns))
        return unknown;
    return ns < 99.95 ? format_figure("%s ns", three_digits(ns).text) : format_duration(rounded(ns));
}

struct value_text format_mean(double mean, enum unit unit)
{
    if (isnan(mean))
        return unknown;
    if (mean >= 100 || mean == round(mean))
        return format_value(rounded(mean), unit);
    struct value_text number = mean < 0.1 ? format_figure("%#.2g", mean) : three_digits(mean);
    return format_figure("%s%s", number.text, unit == UNIT_BYTES ? " B" : "");
}

struct value_text format_instructions(double mean)
{
    if (isnan(mean))
        return unknown;
    uint64_t hundredths = rounded(mean * 100);
    unsigned fraction = (unsigned)(hundredths % 100);
    if (fraction == 0)
        return format_count(hundredths / 100);
    return format_figure("%s.%0*u", format_count(hundredths / 100).text, fraction % 10 ? 2 : 1,
                         fraction % 10 ? fraction : fraction / 10);
}

struct value_text format_rate(double per_second, enum unit unit)
{
    static const char *const prefixes[] = {"", " k", " M", " G", " T"};
    if (!isfinite(per_second))
        return unknown;
    if (unit == UNIT_BYTES)
        return format_figure("%s/s", format_mean(per_second, unit).text);
    size_t prefix = 0;
    for (; per_second >= 999.5 && prefix + 1 < ARRAY_LENGTH(prefixes); prefix++)
        per_second /= 1000;
    return format_figure("%s%s/s", three_digits(per_second).text, prefixes[prefix]);
}

struct value_text format_ratio(double ratio)
{
    if (!isfinite(ratio))
        return unknown;
    return ratio < MANY_TIMES ? format_figure("%+.1f%%", (ratio - 1) * 100) : format_figure("%.3gx", ratio);
}

struct value_text format_ratios(double low, double high)
{
    if (!isfinite(low) || !isfinite(high))
        return unknown;
    return format_figure("%s .. %s", format_ratio(low).text, format_ratio(high).text);
}
