/*
 * Sampling without signals: at each overflow the kernel copies a thread's registers and the top of its stack into a
 * ring buffer. This knows nothing of sessions, and the thread may belong to another process.
 */
#pragma once
#include "collectors/sampler/perf_event.h"
#include "unwind/unwind.h"

/* A record's size has 16 bits. */
#define RING_MAX_RECORD_SIZE ((size_t)64 << 10)
#define RING_MAX_STACK_SIZE ((size_t)63 << 10)

struct ring_request {
    pid_t tid;
    uint64_t interval_ns;
    size_t stack_size; /* a multiple of 8. Each sample takes this much of the ring, however shallow the stack. */
    size_t ring_size;  /* a power of two. It is halved while locked memory is short. */
};

struct perf_ring {
    struct mapped_event event;
    size_t stack_size;
    bool sees_system_time; /* an ordinary user's events drop the samples that fall in the kernel */
};

struct ring_sample {
    uint64_t time_ns; /* on CLOCK_MONOTONIC */
    struct stack_snapshot snapshot;
};

/* It starts at once, and holds no descriptor. Returns 0 or an errno value, which is ENOMEM for locked memory. */
int perf_ring_open(struct perf_ring *ring, const struct ring_request *request);
void perf_ring_close(struct perf_ring *ring);

/* How many samples it can hold. */
size_t perf_ring_capacity(const struct perf_ring *ring);

struct ring_reader {
    void (*visit)(const struct ring_sample *sample, void *argument); /* the sample lasts until this returns */
    void *argument;
    uint64_t *scratch; /* RING_MAX_RECORD_SIZE bytes, for a record that wraps around */
};

/* Reads and frees all that is there, oldest first. False if the ring has been full, so that samples were lost. */
bool perf_ring_read(struct perf_ring *ring, const struct ring_reader *reader);

bool perf_ring_is_empty(const struct perf_ring *ring);

/* Frees all that is there, unread. */
void perf_ring_skip(struct perf_ring *ring);

/* ---- For whoever opens the events, and reads several rings in step ---- */

struct perf_event_attr perf_ring_attributes(uint64_t interval_ns, size_t stack_size);

/* The kernel reports a loss only with the next record that fits, which may never come. So ask before reading. */
bool perf_ring_is_full(const struct perf_ring *ring);

/* The oldest record of a ring that is not empty. It lasts until it is popped, or `scratch` is used again. */
const struct perf_event_header *perf_ring_peek(const struct perf_ring *ring, uint64_t *scratch);
void perf_ring_pop(struct perf_ring *ring, const struct perf_event_header *oldest);

struct record_origin {
    pid_t pid, tid;
    uint64_t time_ns;
    uint64_t event_id; /* for an inherited event, that of the one that was opened */
};

/* Only samples have one, unless the event has sample_id_all. */
struct record_origin perf_record_origin(const struct perf_event_header *header);

/* False unless it is a sample of 64-bit code. */
bool perf_record_sample(const struct perf_event_header *header, struct ring_sample *sample);
