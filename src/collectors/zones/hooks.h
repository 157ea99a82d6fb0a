/*
 * The functions behind PROFILE_ZONE, as the session steers them.
 *
 * A thread remembers its table for as long as the generation stays the same, and so a zone takes no lock and no atomic
 * operation. A buffer gets a new generation whenever what threads remember of it might be wrong.
 */
#pragma once
#include "collectors/zones/tables.h"

/* Comes before the rest. False for lack of memory. */
bool zone_hooks_prepare(void);

uint64_t zone_hooks_new_generation(void);

/* Zones that end from now on go to this buffer, or with NULL to none. */
void zone_hooks_aim(struct zone_buffer *buffer);

/* Whether zones that begin from now on are shown to the sampler: see open_blocks.h. */
void zone_hooks_watch(bool is_watching);

/* Waits for the hooks that began before the call. False if one is stuck: then its buffer must never be freed. */
bool zone_hooks_drain(void);

/* In a forked child, where the other threads don't exist. */
void zone_hooks_after_fork(void);
