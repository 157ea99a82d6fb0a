/* The labels collector times each label's blocks. The other collectors read this_thread.labels for themselves. */
#pragma once
#include <stdint.h>

#include "runtime/gate.h"

/*
 * Labels are kept through a pause, since a block begun then may still be open at the resume. This says that the
 * session, or a pass of it, is over, so that until the next one a label costs only a load and a branch.
 */
void labels_rest(void);

/* ---- For blocks.c ---- */

/* Sets are made inside it. Its target is the recording that was resumed last, or NULL at rest. */
extern struct gate labels_gate;

void labels_note_overflow(void *recording);
void labels_note_no_memory(void *recording);
void labels_add_duration(void *recording, uint32_t single, uint64_t ns);
