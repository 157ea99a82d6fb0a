/*
 * The perf engine: a task-clock event for each thread, at any rate. Signal-safe, except for attaching.
 *
 * The events leave out the kernel, since an ordinary user may have no others, and since a signal raised inside a
 * system call would cut it short. So a timer runs beside each event, and its ticks place the system time. A thread
 * that has no event, or loses it, is left with the timer engine.
 */
#pragma once
#include "collectors/sampler/engine.h"

unsigned perf_attach(struct sampled_thread *thread);
void perf_detach(struct sampled_thread *thread);
void perf_arm(struct sampled_thread *thread, uint64_t interval_ns);
void perf_disarm(struct sampled_thread *thread);
struct sample perf_take(struct sampled_thread *thread, const siginfo_t *signal, uint64_t interval_ns);

/* In place of the engine's `take`, for a thread on timers that remote_events.h has given an event. */
struct sample perf_take_remote(struct sampled_thread *thread, const siginfo_t *signal);

/* Whether the thread's descriptor is still its event: the program may have closed it, and opened something else. */
bool perf_event_is_ours(const struct sampled_thread *thread);

/* Linux 6.16 and 6.17 can lock up when a software clock event reaches its limit of overflows. */
extern atomic_bool perf_limits_are_safe;
