/*
 * Starting, steering and ending the process's one session, from any thread. The caller has raised its profiler_depth
 * and turned cancellation off, and logs the failures. A function that starts or resumes for a thread of the program
 * must be called under OVERHEAD_CODE.
 */
#pragma once
#include "session/request.h"

/* `*token` is 0 on failure. The caller writes the start's `.status` and `.result`. */
prof_status control_start(const struct request *request, uint64_t *token);

/* Ends the pass that has this token, and writes its `.status` and `.result`. Any other token is ignored. */
prof_status control_end(uint64_t token);

/* These act on the session that runs, whoever started it. */
prof_status control_stop(void);
prof_status control_discard(void);
prof_status control_pause(void);
prof_status control_resume(void);
prof_status control_flush(void);
bool control_is_running(void);

/* The work of prof_profile_write. */
prof_status control_export(const prof_profile *profile, const char *output, const char *format);

/* ---- For testing/ ---- */

/* Flushes the session with this token, even while it has stepped aside. PROF_ERR_NOT_RUNNING if it has ended. */
prof_status control_flush_fixture(uint64_t token);

/* ---- For app/. It starts with OWNER_APP, and control_end, prof_stop, prof_flush and exit call its writer. ---- */

/* Refuses app-wide settings that contradict each other, as a start would. */
prof_status control_check_app(const struct settings *settings);

/* Whether the token's session still runs. */
bool control_is_running_with(uint64_t token);

/* app/ has seen to its session, or given up on it: exit neither writes it nor waits for it. Signal-safe. */
void control_leave_app_at_exit(void);

/* What is new since the last period, for the caller to free. PROF_ERR_NOT_RUNNING if the token's session has ended. */
prof_status control_cut_period(uint64_t token, prof_profile **profile);

/* Copies a config file's settings, as defaults for the sessions that start from now on. NULL removes them. */
prof_status control_set_defaults(const struct settings *settings);

/* `listener` runs, with no lock held, each time the flag becomes free: so after every pass. NULL removes it. */
void control_on_release(void (*listener)(void));

/* Registers the fork handler now, so that it runs in a child before any that is registered later. */
prof_status control_prepare_process(void);
