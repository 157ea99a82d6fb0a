/* Wall and CPU time of the calling thread, cheap enough to stop and start in every iteration. */
#pragma once
#include <stdint.h>

struct loop_timer {
    uint64_t wall_ns;   /* while it ran */
    int64_t off_cpu_ns; /* the part of that in which the thread did not */
    uint64_t pauses;
    uint64_t switched_at;             /* the last start, stop, pause or resume */
    uint64_t anchor_wall, anchor_cpu; /* both clocks, when the CPU's was last read */
};

/* Adds to what it holds: start from {0}. */
void loop_timer_start(struct loop_timer *timer);
void loop_timer_stop(struct loop_timer *timer);

/* The cheap pair, for between a start and a stop. */
void loop_timer_pause(struct loop_timer *timer);
void loop_timer_resume(struct loop_timer *timer);

/* What a pause and a resume add to the time, in nanoseconds. Measured on each call, in some microseconds. */
double loop_timer_pause_cost(void);

/* One turn of a loop that does nothing, in nanoseconds. Likewise. */
double loop_timer_empty_loop(void);
