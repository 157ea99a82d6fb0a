#pragma once
#include "formats/format.h"
#include "tests/model/sample.h"
#include "tests/support/support.h"

void add_text_tests(Suite *suite);
void add_folded_tests(Suite *suite);
void add_read_back_tests(Suite *suite);
void add_fault_tests(Suite *suite);

/* A stack of `depth` frames below main, all of one function, each with an own cost of `ns`. */
prof_profile *recursive_profile(size_t depth, uint64_t ns);
