/* Callgrind's format, for KCachegrind and callgrind_annotate. It holds every metric, with the default first. */
#pragma once
#include "base/buffer.h"

#define CALLGRIND_FIRST_LINE "# callgrind format"

/* What we add to our files, and take out again as we read them. */
#define ROOT_FUNCTION "[root]"
#define NO_SOURCE " (no source)"
#define CALLS_NOT_COUNTED "Calls were not counted. The format needs a count, so each shows as 1."

prof_status callgrind_write(const prof_profile *profile, struct buffer *out);
