/* What a benchmark's JSON says about the machine. What can't be found out is left out. */
#pragma once
#include "base/buffer.h"

/* Members of Google Benchmark's "context". */
void machine_append_context(struct buffer *out);

/* The member "cpu_model". */
void machine_append_cpu_model(struct buffer *out);

/* The member "architecture". */
void machine_append_architecture(struct buffer *out);
