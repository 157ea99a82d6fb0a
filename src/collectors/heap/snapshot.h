/* The heap's periods, and its figures on their way to a sink. */
#pragma once
#include "collectors/heap/recording.h"

/* NULL if memory runs out. */
struct heap_period *period_create(size_t max_memory, uint32_t kind);

/* Both accept NULL. The first is for a forked child, and frees nothing. */
void period_unmap(struct heap_period *period);
void period_destroy(struct heap_period *period);

/*
 * At the end of a pass, when no hook can reach the recording. What is live now stays so in the profile, whatever is
 * freed before it is written, and the next pass's heap starts from nothing.
 */
void heap_settle(struct heap_recording *recording);

void heap_snapshot(void *argument, struct raw_sink *sink, bool reset);
