/* Figures from a histogram of durations. */
#pragma once
#include "model/profile.h"

uint64_t durations_count(const struct durations *durations);

/* The duration that `percent` of all are no longer than: 50 gives the median. 0 if there are none. */
uint64_t durations_percentile(const struct durations *durations, unsigned percent);

/* Adds `from`, whose buckets may be in any order. False if memory runs out, and `into` is then unchanged. */
bool durations_merge(struct durations *into, const struct durations *from);
