/* What the kernel's records mean for the sampler: samples, mappings, names, forks and exits. */
#pragma once
#include "cli/attach/sampling.h"

/* A visitor for events_read, whose `argument` is the sampler. */
void records_take(const struct event_record *record, void *argument);

/* Learns of a thread, and of its process if need be, from /proc. NULL if memory runs out. */
struct live_thread *records_adopt_thread(struct outside_sampler *sampler, pid_t pid, pid_t tid, uint64_t unix_ns);
