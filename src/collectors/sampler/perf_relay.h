/* The perf engine's functions, for any thread: an event is in the program's table, where its thread's handler finds it.
 */
#pragma once
#include "collectors/sampler/engine.h"

unsigned perf_relay_attach(struct sampled_thread *thread);
void perf_relay_detach(struct sampled_thread *thread);
void perf_relay_arm(struct sampled_thread *thread, uint64_t interval_ns);
void perf_relay_disarm(struct sampled_thread *thread);
