/*
 * The library's half of a benchmark's loop. It hands out iterations in batches: first to warm up, then for a pass.
 * Each batch is sized by the speed of the last, so no pass overruns by much, however the body's speed changes.
 */
#pragma once
#include "testing/bench/pass.h"

struct step {
    enum pass_kind kind;
    uint64_t warm_up_ns;  /* 0 for none */
    uint64_t duration_ns; /* at least, untimed work included */
    uint64_t iterations;  /* in place of those two: one batch of this size */
};

enum loop_stage {
    LOOP_NOT_BEGUN,
    LOOP_BEGUN,
    LOOP_WARMING_UP,
    LOOP_IN_PASS,
    LOOP_ENDED,
};

/* Set the first three fields, and leave the rest zero. */
struct loop {
    struct benchmark *benchmark;
    struct step step;
    bool (*plan_next_step)(struct loop *loop); /* sets `step`, or is false at the end; NULL if there is but one */

    enum loop_stage stage;
    struct pass pass;
    uint64_t batch, batch_began;
    double iteration_ns; /* in the last batch */
    uint64_t spent_ns;   /* in this stage */
    uint64_t total_ns;   /* in all batches */
    unsigned untimed_depth;
    bool is_counting; /* callgrind is, for this thread */
};

/* The calling thread's loop, or NULL. */
struct loop *loop_current(void);

/* The macros act on this loop until loop_leave, which fails the benchmark unless the loop ran to its end. */
void loop_enter(struct loop *loop);
void loop_leave(struct loop *loop);
