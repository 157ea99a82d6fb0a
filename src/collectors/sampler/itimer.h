/*
 * The itimer engine: SIGPROF at a fixed rate. Signal-safe.
 *
 * The kernel gives the signal of setitimer to a sleeping thread, and cuts its wait short, whenever the one that runs
 * can't take it, as while libc starts or ends a thread. So each thread has a timer of its own for the signal, and
 * setitimer runs only for the sake of those that can get none.
 */
#pragma once
#include "collectors/sampler/engine.h"

unsigned itimer_attach(struct sampled_thread *thread);
void itimer_detach(struct sampled_thread *thread);
void itimer_arm(struct sampled_thread *thread, uint64_t interval_ns);
void itimer_disarm(struct sampled_thread *thread);
struct sample itimer_take(struct sampled_thread *thread, const siginfo_t *signal, uint64_t interval_ns);

/* False under a seccomp filter that kills on timer_create. */
extern atomic_bool itimer_may_create_timers;

/* Whether the process's ITIMER_PROF, if it runs, is ours. */
bool itimer_is_ours(void);

/* The timer outlives exec, and its signal would kill the new program. */
void itimer_before_exec(void);
void itimer_after_failed_exec(void);

/* A child inherits no timer. */
void itimer_after_fork(void);
