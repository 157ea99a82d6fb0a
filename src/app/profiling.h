/* The app-wide session while it runs: its periods, and its output. The caller holds the writer's lock. */
#pragma once
#include "app/output.h"
#include "process/writer.h"

/* It follows the config file, cuts periods, and writes the last profile. Its lock guards all of app/. */
extern struct writer app_writer;

/* Takes the output, also on failure. */
prof_status profiling_start(const struct settings *settings, struct app_output *opened);

/* Writes what is left, and waits for uploads. Does nothing if it has not been started. */
prof_status profiling_stop(void);

/* True from a start to the stop. It needs no lock. */
bool profiling_is_started(void);

/* Whether the program has ended the session by itself, with prof_stop or prof_discard. The stop is still to come. */
bool profiling_was_ended(void);

/* Delivers a period if one has passed. Returns the nanoseconds until the next. */
uint64_t profiling_keep_interval(void);

/* The part of the writer's step that answers the program's threads. False if a sandbox has ended the profile. */
bool profiling_serve(unsigned requests);

/* For the program's threads, with no lock: see process/sandbox_events.h. */
bool profiling_is_uploading(void);
void profiling_save(void);
void profiling_check_output(void);

/* Whether a start is waiting for another session to end. The writer takes a step as soon as it does. */
void profiling_want_flag(bool wants_flag);

/* For a forked child that does not start: it has inherited the handlers of fatal signals. */
void profiling_release_signals(void);

/* In the parent of a child that a sanitizer keeps from being profiled. */
void profiling_note_unprofiled_child(void);

/* In a forked child, where it is not started. Returns the parent's output, for app_output_after_fork, or NULL. */
struct app_output *profiling_after_fork(void);
