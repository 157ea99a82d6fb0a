#pragma once
#include "prof.h"
#include "runtime/raw.h"

/* Hooks whichever allocator the program uses, and checks that it can be counted at this interval. */
prof_status heap_hooks_install(uint64_t interval);

/* Adds a note for each way in which allocations may have passed unseen. False if the figures can still be called exact.
 */
bool heap_hooks_note_unseen(struct raw_sink *sink);
