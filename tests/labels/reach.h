#pragma once
#include "tests/support/sessions.h"
#include "tests/support/support.h"

void add_reach_tests(TCase *tests);

/* How many of a label's blocks were timed. */
uint64_t blocks_of(const prof_profile *profile, const char *key, const char *value);
