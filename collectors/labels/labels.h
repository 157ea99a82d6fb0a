/* The labels collector times each label's blocks. The other collectors read this_thread.labels for themselves. */
#pragma once
#include <stdint.h>

#include "runtime/gate.h"

/* Sets are made inside it. Its target is the recording that was resumed last, or NULL between passes. */
extern struct gate labels_gate;

void labels_note_overflow(void *recording);
void labels_note_no_memory(void *recording);
void labels_add_duration(void *recording, uint32_t single, uint64_t ns);
