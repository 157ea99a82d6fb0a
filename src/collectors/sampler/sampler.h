/* For a session that began before the program set up its signals. The rest of the sampler is a `struct collector`. */
#pragma once
#include "prof.h"

/* The signal that carries the samples, or 0 while none are recorded. Signal-safe. */
int sampler_signal(void);

/* Goes on with another signal, since the program is about to take this one. Fails if none is left. */
prof_status sampler_give_up_signal(int number);
