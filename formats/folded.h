/* Folded stacks, which flame graph tools read: a line such as `main;parse;next_token 70` for each stack. */
#pragma once
#include "base/buffer.h"

/* Time is in whole microseconds. */
prof_status folded_write(const prof_profile *profile, struct buffer *out);
