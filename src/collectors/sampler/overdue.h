/*
 * Dense sampling of threads that have a block which is overdue, or half way there. A usual block may get that far, so
 * the rate rises in two steps. It then falls with the block's age, since a block may last for hours.
 */
#pragma once
#include "collectors/sampler/engine.h"

/* For the wall sampler, with the registry's lock held. Returns how soon the thread must be looked at again. */
uint64_t overdue_update(struct recording *recording, struct sampled_thread *thread);

/* How often to look for a block that has begun meanwhile. */
uint64_t overdue_search_interval(const struct recording *recording);
