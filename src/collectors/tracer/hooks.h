/* The compiler's hooks, and how the session controls them. */
#pragma once
#include "collectors/tracer/trace.h"

#define ENTER_HOOK_NAME "__cyg_profile_func_enter"
#define EXIT_HOOK_NAME "__cyg_profile_func_exit"

/* The same functions under names that no other library can take over. */
void hook_enter(void *function, void *call_site);
void hook_exit(void *function, void *call_site);

/* Starts an epoch in this buffer, in place of any other. `only_thread` is a thread_self(), or NULL for all threads. */
void hooks_start(struct trace_buffer *buffer, const void *only_thread);

/* Hooks that have begun may go on using the buffer until hook_states_drain. */
void hooks_stop(void);

/* Makes the calling thread take part in the epoch from now on, whether or not it runs a hook. */
void hooks_join(void);

/* Ends the calling thread's open segment, and its part in the epoch. */
void hooks_part(void);

/* After each change to this_thread.labels. */
void hooks_follow_labels(void);

/* Counts the calling thread's open segment as the profiler's own time. */
void hooks_skip_own_work(void);

/* A library was unloaded, so that an address may now mean other code. */
void hooks_forget_addresses(void);
