/* Time that a thread spends ready to run, but without a CPU. For the wall sampler, with the registry's lock held. */
#pragma once
#include "collectors/sampler/engine.h"

/*
 * Books the queueing of a thread that has run since the last round, `weight_ns` ago. After a preemption it belongs to
 * the code that was running, and after a wakeup to the wait, which it prolongs.
 */
void run_queue_account(struct recording *recording, struct sampled_thread *thread, uint64_t weight_ns);

/* The same for one that has queued for the whole round. The kernel counts that only when it ends, if it ever does. */
void run_queue_account_stall(struct recording *recording, struct sampled_thread *thread, uint64_t weight_ns);
