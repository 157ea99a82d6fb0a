/*
 * libprof for tests: budgets on what code may spend, and benchmarks.
 *
 * The rules of prof.h hold here too. Names that end in an underscore serve the macros: don't use them directly.
 */
#ifndef PROF_TEST_H
#define PROF_TEST_H

#include "prof.h"

/* ==== Budgets ==== */

/* (the budgets go here) */

/* ==== Benchmarks ==== */

/* (the benchmarks go here) */

#endif /* PROF_TEST_H */
