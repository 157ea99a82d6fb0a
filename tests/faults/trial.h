/* One run of a scenario under one plan, and the checks that follow it. */
#pragma once
#include "base/tally.h"
#include "tests/faults/sweep.h"

struct resources {
    size_t descriptors, threads, timers;
};

/* In memory that the trial shares with the sweep. */
extern struct trial {
    struct fault_plan plan;

    /* What a trial without faults has seen. */
    struct tally usual_notes;
    struct resources usual;

    /* Why it failed, unless a signal ended it. */
    char complaint[400];
    size_t leak_count;
    void *culprit;
} * trial;

/* In a new process, which exits with 0 if all is well. */
_Noreturn void run_trial(const struct scenario *scenario);
