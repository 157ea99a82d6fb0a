/*
 * Samples say where a thread's time went, and its clocks say how much there was. This reconciles the two. A gap that
 * chance explains is spread over the samples; a wider one is time that they missed.
 */
#pragma once
#include <stdbool.h>

/* What is known of one thread, or of a pool of them. Times are in nanoseconds. */
struct account {
    double cpu, wall;                /* by its clocks */
    double running, system, waiting; /* the weights of its samples */
    double runnable;                 /* the weight of the wall sampler's samples that found it not waiting */
    double samples, tick_samples;    /* of the `running` kind */
    double spans;
    double run_delay; /* how much of the weight of all its wall samples was spent queueing */
    double queued;    /* the part of that which has a stack */
    bool masked, has_ring, in_lockstep;
};

void account_add(struct account *sum, const struct account *part);

struct cpu_estimate {
    double running_scale, system_scale;
    double unsampled_share; /* of the CPU time */
    double inferred_share;  /* of the CPU time: a gap that was spread, though chance does not explain it */
};

/* `interval` is the longest that was asked for, and `tick` the kernel's. */
struct cpu_estimate estimate_cpu(const struct account *account, double interval, double tick);

/*
 * For brief threads of one kind. On a busy machine many get a CPU at one tick and have ended by the next. If enough of
 * the others were sampled, they stand for those.
 */
struct cpu_estimate estimate_pool_cpu(const struct account *pool, double interval, double tick);

struct wall_estimate {
    double waiting_scale;
    double unsampled_share; /* of the wall time: waits that no sample fell in */
    double queued_scale;    /* for the queueing that has a stack */
    double queued_per_cpu;  /* if none has, it is spread over the CPU time */
};

/* Without the kernel's count of the run delay, queueing is what the samples leave of the time off the CPU. */
struct wall_estimate estimate_wall(const struct account *account, bool has_run_delay);
