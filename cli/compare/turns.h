/*
 * Two benchmark programs take turns at one short repetition each, so that noise falls on both. Every turn is a fresh
 * process, with its own layout in memory. A benchmark goes on until its verdict is settled.
 */
#pragma once
#include "cli/compare/comparison.h"

struct turns {
    char *const *programs;      /* of each side */
    const char *const *filters; /* ends with NULL */
    uint64_t repetitions;       /* the least; a benchmark in doubt gets several times as many */
    uint64_t min_time_ns;
};

/* Fills the comparison and judges it. A benchmark that got slower is also profiled. */
prof_status turns_run(const struct turns *turns, struct comparison *comparison);
