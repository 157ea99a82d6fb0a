/* Turns a recording's table into times, and sends them on with notes on what weakens them. */
#pragma once
#include "collectors/sampler/recording.h"

/* `unseen_cpu_ns` is the process's time beyond that of the threads in the table. */
void send_samples(const struct recording *recording, struct stack_table *table, int64_t unseen_cpu_ns,
                  struct raw_sink *sink);
