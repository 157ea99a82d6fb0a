/* The labels collector times each label's blocks. The other collectors read this_thread.labels for themselves. */
#pragma once
#include <stdint.h>

#include "runtime/rcu.h"

struct labels_recording;

/*
 * Label sets are created inside a read of this pointer. Its target is the recording that was resumed last, or NULL
 * between passes.
 */
extern struct rcu_ptr labels_rcu;

void labels_note_overflow(struct labels_recording *recording);
void labels_note_no_memory(struct labels_recording *recording);
void labels_add_duration(struct labels_recording *recording, uint32_t single, uint64_t ns);
