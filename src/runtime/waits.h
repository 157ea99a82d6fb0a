/* The profiler never waits without a limit. These are the limits. */
#pragma once
#include "runtime/clock.h"

/* For a thread that is just starting or ending. */
#define WAIT_BRIEF_NS (200 * NS_PER_MS)

/* For work that takes microseconds, unless it is stuck: on a lock, in a debugger. Under Check's timeout of 4 s. */
#define WAIT_STUCK_NS (2 * NS_PER_S)

/* What a stop or a fatal signal may be delayed by uploads. The manual promises this. */
#define WAIT_SHUTDOWN_NS (5 * NS_PER_S)

/* For another thread that is writing a profile. Naming a large program's code takes seconds. */
#define WAIT_WRITE_NS (10 * NS_PER_S)
