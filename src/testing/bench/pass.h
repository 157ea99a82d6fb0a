/* A stretch of iterations that is measured in one way. Only a timed pass gives times, as the others slow the body. */
#pragma once
#include "runtime/clock.h"
#include "testing/bench/benchmark.h"
#include "testing/bench/loop_timer.h"

enum pass_kind {
    PASS_TIMED,   /* one repetition */
    PASS_HEAP,    /* counts allocations. It leaves hooks in the allocator's way, so it comes after all timing */
    PASS_PROFILE, /* adds to the benchmark's profile */
    PASS_COUNTED, /* callgrind counts its instructions */
};

/* How long a heap pass need be. */
#define HEAP_PASS_NS (5 * NS_PER_MS)

/* It must not move between its begin and its end. */
struct pass {
    enum pass_kind kind;
    uint64_t iterations;
    struct loop_timer timer;
    long waits_before;
    uint64_t session; /* its token, or 0 */
    prof_status status;
    prof_profile *profile;
};

/* False, with a warning on the benchmark, if its session is refused. */
bool pass_begin(struct pass *pass, enum pass_kind kind, struct benchmark *benchmark);

/* Around untimed work. */
void pass_pause(struct pass *pass);
void pass_resume(struct pass *pass);

/* Gives the benchmark what was measured. */
void pass_end(struct pass *pass, struct benchmark *benchmark);

/* Harmless for a pass that has ended. */
void pass_abandon(struct pass *pass);
