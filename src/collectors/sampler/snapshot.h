/* Turns a recording's table into times, and sends them on with notes on what weakens them. */
#pragma once
#include "collectors/sampler/estimate.h"
#include "collectors/sampler/recording.h"
#include "runtime/thread.h"

/* A thread that lasted fewer intervals than this has too few samples to be scaled alone, and joins its kind. */
#define BRIEF_INTERVALS 4

/* Less than this share of the time is not worth a note. */
#define NOTEWORTHY_SHARE 0.01

/* What a recording held at one moment, under the registry's lock. */
struct recorded {
    const struct recording *recording;
    const struct engine *engine;
    struct stack_table *table;
    int signal;
    unsigned troubles;
    int64_t unseen_cpu_ns; /* the process's time beyond that of the threads in the table */
    uint64_t lockstep_cpu_ns;
    bool has_run_delay;
};

void send_samples(const struct recorded *recorded, struct raw_sink *sink);

/* ---- Between snapshot.c and notes.c ---- */

struct thread_sums {
    uint32_t identity;
    struct thread_description description;
    struct account account;
    struct cpu_estimate cpu;
    struct wall_estimate wall;
};

struct snapshot {
    const struct recorded *recorded;
    struct raw_sink *sink;
    struct thread_sums *threads; /* sorted by name once they are all known */
    size_t count, capacity;
    uint16_t places[THREAD_IDENTITIES]; /* each identity's index, plus one */
    struct account total;
    double interval, tick;
    double unseen_cpu; /* 0 unless it is worth showing */
};

#define FOR_EACH_THREAD_SUMS(name, snapshot)                                                                       \
    for (const struct thread_sums *(name) = (snapshot)->threads; (name) < (snapshot)->threads + (snapshot)->count; \
         (name)++)

void send_notes(const struct snapshot *snapshot);
