/* Brings a thread's ring buffer into the recording. All but the first want the registry's lock held. */
#pragma once
#include "collectors/sampler/engine.h"

/* Returns 0 or an errno value. `others` is how many rings are open, since they share the locked memory. */
int ring_open_for(struct perf_ring *ring, pid_t tid, uint64_t interval_ns, bool has_deep_stack, size_t others);

/* Empties the ring, if the thread has one. With `recording` NULL, its samples are dropped. */
void ring_drain(struct recording *recording, struct sampled_thread *thread);
