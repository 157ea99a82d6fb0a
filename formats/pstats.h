/* What Python's pstats.Stats loads: one marshalled dictionary of functions. */
#pragma once
#include "base/buffer.h"

/* Time is in seconds; any other metric takes its place in its own unit. Without counted calls, the counts are 0. */
prof_status pstats_write(const prof_profile *profile, struct buffer *out);
bool pstats_recognises(const void *bytes, size_t size);
