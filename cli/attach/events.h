/*
 * The perf events on another process. Each of its threads has one for each CPU, which later threads and children
 * inherit, and all on one CPU write to the same ring. So locked memory does not grow with the threads.
 */
#pragma once
#include "collectors/sampler/perf_ring.h"
#include "prof.h"

struct events_request {
    pid_t pid;
    uint64_t interval_ns;
    bool follows_children;
    bool starts_at_exec;
};

struct process_events {
    struct events_request request;
    struct perf_event_attr attributes;
    struct cpu_ring {
        struct perf_ring ring;
        int owner;        /* the descriptor that it is mapped from */
        uint64_t next_ns; /* while reading: the time of its oldest record */
    } * cpus;
    size_t cpu_count, ring_size;
    struct thread_event {
        int descriptor;
        pid_t tid;
        bool is_repeat; /* its thread has inherited one too */
    } * events;
    size_t event_count, event_capacity;
    uint64_t *scratch;
    bool has_stopped;
};

/* Finds out what the kernel allows, on a thread that is alive. The error names the cause and the cure. Close it always.
 */
prof_status events_open(struct process_events *events, struct events_request request, pid_t tid);

/* A thread that has just ended is no failure. */
prof_status events_add_thread(struct process_events *events, pid_t tid);

/* For a thread that turns out to have inherited events. */
void events_mark_as_repeat(struct process_events *events, pid_t tid);

/* How long the rings can be left alone. */
uint64_t events_patience_ns(const struct process_events *events);

static inline bool events_see_system_time(const struct process_events *events)
{
    return !events->attributes.exclude_kernel;
}

struct event_record {
    const struct perf_event_header *header;
    struct record_origin origin;
    size_t cpu;
};

/* Every record up to now, in the order of time. False if some have been lost. */
bool events_read(struct process_events *events, void (*visit)(const struct event_record *record, void *argument),
                 void *argument);

/* Returns the CPU time that they have counted, in the kernel too. Their records can still be read. */
uint64_t events_stop(struct process_events *events);

void events_close(struct process_events *events);
