/* A span is an unbroken time for which one thread is recorded. Its clocks are what the samples are scaled to. */
#pragma once
#include "collectors/sampler/engine.h"

/* Both want the registry's lock held, and return false if the thread has ended. */

/* Attaches and arms the engine if need be. */
bool thread_clock_start(struct recording *recording, struct sampled_thread *thread);

/* Adds the time so far to the recording's totals, and goes on from now. */
bool thread_clock_account(struct recording *recording, struct sampled_thread *thread);
