/* What a page shows of a profile: all of it, or if that is too much, a thinner profile that stands for it. */
#pragma once
#include "model/slow_blocks.h"
#include "model/thinning.h"

struct excerpt_limits {
    size_t samples, events;
};

struct excerpt {
    const prof_profile *whole;
    prof_profile shown; /* read-only */
    struct thinned_timeline thinned;
    struct slow_block *slow; /* their nodes are those of `shown`, and their events those of `whole` */
    uint32_t *slow_contexts; /* in `shown` */
    size_t slow_count;
    prof_profile *resampled; /* NULL unless cheap stacks were left out */
    const char *note;        /* that says so */
};

/* `slow` explains the whole profile's slow blocks. Free the excerpt whether or not this succeeds. */
prof_status excerpt_make(const prof_profile *whole, const struct slow_block *slow, size_t slow_count,
                         struct excerpt_limits limits, struct excerpt *excerpt);
void excerpt_free(struct excerpt *excerpt);
