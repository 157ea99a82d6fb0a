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
    bool masked;
};

void account_add(struct account *sum, const struct account *part);

struct cpu_estimate {
    double running_scale, system_scale;
    double unsampled_share; /* of the CPU time */
};

/* `interval` is the longest that was asked for, and `tick` the kernel's. */
struct cpu_estimate estimate_cpu(const struct account *account, double interval, double tick);

struct wall_estimate {
    double waiting_scale;
    double unsampled_share; /* of the wall time: waits that no sample fell in */
    double cpu_scale;       /* stretches CPU time over the time spent queueing for a CPU */
};

struct wall_estimate estimate_wall(const struct account *account);
