/*
 * Dense sampling of threads that have a block which is overdue, or half way there. A usual block may get that far, so
 * the rate rises in two steps. It then falls with the block's age, since a block may last for hours.
 */
#pragma once
#include "collectors/sampler/engine.h"

struct density {
    uint64_t interval_ns, changes_in_ns; /* each is UINT64_MAX for none */
    uint64_t age_ns;                     /* of the block that sets the interval */
    bool is_overdue;                     /* and not for so long that the interval is a usual one */
};

/* For the wall sampler, with the registry's lock held. It sets the rate of the thread's CPU samples. */
struct density overdue_update(struct recording *recording, struct sampled_thread *thread, bool starts_half_way);

/* How often to look for a block that has begun meanwhile. */
uint64_t overdue_search_interval(const struct recording *recording);
