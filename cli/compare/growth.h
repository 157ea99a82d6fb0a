/* Benchmarks whose instructions grow faster with their size than they did. */
#pragma once
#include "cli/compare/comparison.h"

/* Sets `complexities` on the first size of each such benchmark. Sizes are known by names such as "sort/100". */
prof_status find_worse_growth(struct comparison *comparison);

/* 4 for "sort/100", and 0 for a name that ends in no size. */
size_t family_name_length(const char *name);
