/* Folded stacks, which flame graph tools read: a line such as `main;parse;next_token 70` for each stack. */
#pragma once
#include "base/buffer.h"

#define FOLDED_MAX_DEPTH 1000000u
#define FOLDED_MAX_NAME_BYTES 65536u
#define FOLDED_MAX_NODES 50000000u

/* Time is in whole microseconds. */
prof_status folded_write(const prof_profile *profile, struct buffer *out);

/* The file names no unit, so the profile has one foreign metric, "weight". */
prof_status folded_read(const void *bytes, size_t size, const char *name, prof_profile **profile);
