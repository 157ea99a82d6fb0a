/* Figures for one iteration, which may be fractions. Each is "-" for NaN, and the same in every locale. */
#pragma once
#include "base/error.h"
#include "formats/values.h"

struct value_text format_time(double ns);                         /* 0.38 ns, 12.3 us */
struct value_text format_mean(double mean, enum unit unit);       /* 0, 0.0020, 2.50, 1,024; 1.50 KiB */
struct value_text format_rate(double per_second, enum unit unit); /* 12.3 M/s, 1.50 GiB/s */
struct value_text format_ratio(double ratio);                     /* as a change: 1.123 is +12.3% */

/* With every digit: 23.05, 1,024, 12,345.5. */
struct value_text format_instructions(double mean);

/* Two ratios: "-1.2% .. +3.4%". */
struct value_text format_ratios(double low, double high);

/* Any other, cut to fit. */
struct value_text format_figure(const char *format, ...) PRINTF_LIKE(1);
