/* The app-wide session while it runs: its periods, and its outlet. The caller holds the writer's lock. */
#pragma once
#include "app/output.h"

/* Takes the outlet, also on failure. */
prof_status profiling_start(const struct settings *settings, struct app_output *opened);

/* Writes what is left, and waits for uploads. Does nothing if it has not been started. */
prof_status profiling_stop(void);

/* True from a start to the stop. It needs no lock. */
bool profiling_is_started(void);

/* Whether the program has ended the session by itself, with prof_stop or prof_discard. The stop is still to come. */
bool profiling_was_ended(void);

/* Delivers a period if one has passed. Returns the nanoseconds until the next. */
uint64_t profiling_keep_interval(void);

/* Leaves the sampler's signal to the program. If there is no other, it stops. */
void profiling_give_up_signal(void);

/* Before an exec: delivers everything so far, and goes on, since the exec may fail. */
void profiling_save(void);

/* For a process that is ending: these deliver all that is left, but free nothing that they can leave. */
void profiling_deliver_last(void);
void profiling_await_uploads(void);

/* In a forked child, where it is not started. Returns the parent's outlet, made the child's, or NULL. */
struct app_output *profiling_after_fork(void);
