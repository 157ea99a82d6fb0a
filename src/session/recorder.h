/* The collectors and the clocks of one session, driven as one. It is opened paused. Start from {0}. */
#pragma once
#include <time.h>

#include "collectors/table.h"

struct recorded_time {
    uint64_t start_unix_ns;
    uint64_t elapsed_ns;
    uint64_t cpu_ns;
    uint64_t passes;
};

struct recorder {
    struct collector_settings settings; /* set this before opening */
    bool mode_was_named;
    size_t timeline_memory; /* 0 for no timeline */
    const char *program;    /* NULL for the name that the process has at each snapshot */

    struct {
        _Atomic bool is_open; /* a forked child may look at any moment */
        void *recording;
        char *why_dropped;
    } slots[COLLECTOR_COUNT];
    bool is_open;
    bool is_resumed;

    struct recorded_time time; /* since it was opened or reset, up to the last pause */
    clockid_t cpu_clock;
    uint64_t resumed_at_ns, resumed_at_cpu_ns;
};

/* What PROF_MODE_AUTO means for a scope in the function that will be returned to at this address. */
prof_mode recorder_mode_for(const void *return_address);

/* Drops a collector that can't work. Fails if that one was asked for by name, or if none is left. */
prof_status recorder_open(struct recorder *recorder);

/* Each does nothing if the recorder is in that state already. */
void recorder_resume(struct recorder *recorder, bool new_pass);
void recorder_pause(struct recorder *recorder);

/* Pauses until the next pass, if there is one. */
void recorder_end_pass(struct recorder *recorder);

/* Adds everything so far to `profile`, with its heading. With `reset`, the next snapshot leaves that out. */
prof_status recorder_snapshot(struct recorder *recorder, prof_profile *profile, bool reset);

/* Call these around all the work on a snapshot, if the session goes on. */
void recorder_begin_own_work(const struct recorder *recorder);
void recorder_end_own_work(const struct recorder *recorder);

/* Accepts one that is closed. */
void recorder_close(struct recorder *recorder);

/* In a forked child. */
void recorder_abandon(struct recorder *recorder);

/* How many recorders are open. */
size_t recorders_open(void);
