/* Opening perf events, within what the program can spare and survive. perf_attach and perf_detach are here too. */
#pragma once
#include "collectors/sampler/perf.h"

prof_status perf_check(void);

/* Whether the caller would survive perf_event_open. */
bool perf_may_be_tried(void);

/* Closes the descriptor alone. In a forked child, the event is still the parent's. */
void perf_close_event(struct sampled_thread *thread);
