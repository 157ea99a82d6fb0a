/* The itimer engine: one setitimer for the whole process, which sends SIGPROF to whichever thread runs. Signal-safe. */
#pragma once
#include "collectors/sampler/engine.h"

unsigned itimer_attach(struct sampled_thread *thread);
void itimer_detach(struct sampled_thread *thread);
void itimer_arm(struct sampled_thread *thread, uint64_t interval_ns);
void itimer_disarm(struct sampled_thread *thread);
struct sample itimer_take(struct sampled_thread *thread, const siginfo_t *signal, uint64_t interval_ns);

/* Whether the process's ITIMER_PROF, if it runs, is ours. */
bool itimer_is_ours(void);

/* The timer outlives exec, and its signal would kill the new program. */
void itimer_before_exec(void);
void itimer_after_failed_exec(void);

/* A child inherits no timer. */
void itimer_after_fork(void);
