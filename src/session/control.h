/*
 * Starting, controlling and ending the process's one session, from any thread; state.h has the states and the locks.
 * The caller has raised its profiler_depth and turned cancellation off, and logs the failures. A function that starts
 * or resumes for a thread of the program must be called under OVERHEAD_CODE.
 */
#pragma once
#include "session/request.h"

/* Registers the fork handler now, so that it runs in a child before any that is registered later. */
prof_status control_prepare_process(void);

/* Copies a config file's settings, as defaults for the sessions that start from now on. NULL removes them. */
prof_status control_set_defaults(const struct settings *settings);

/* Refuses complete settings that contradict each other, as a start would. */
prof_status control_check(const struct settings *settings);

/* `*token` is 0 on failure. The caller writes the start's `.status` and `.result`. */
prof_status control_start(const struct request *request, uint64_t *token);

/* ---- These act on the pass that has the token, even while it is suspended. ---- */

/* Also writes its `.status` and `.result`. Any other token is ignored. */
prof_status control_end(uint64_t token);

/* For a scope whose frame is gone, so it writes neither. */
prof_status control_end_abandoned(uint64_t token);

bool control_has_ended(uint64_t token);

/* Both give PROF_ERR_NOT_RUNNING if it has ended. A period is what is new since the last, for the caller to free. */
prof_status control_flush_pass(uint64_t token);
prof_status control_cut_period(uint64_t token, prof_profile **profile);

/* ---- These act on the session that runs, whoever started it. ---- */

prof_status control_stop(void);
prof_status control_discard(void);
prof_status control_pause(void);
prof_status control_resume(void);
prof_status control_flush(void);
bool control_is_running(void);

/* The work of prof_profile_write. */
prof_status control_export(const prof_profile *profile, const char *output, const char *format);
