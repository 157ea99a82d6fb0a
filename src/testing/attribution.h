/* What a function spent of one metric, and how much more it may have spent unseen. */
#pragma once
#include "base/buffer.h"
#include "model/check_frames.h"

enum cost_class {
    COST_OTHER,
    COST_FUNCTION,
    COST_UNKNOWN,   /* the stack is incomplete, and may have held the function */
    COST_FRAMEWORK, /* Check's own work, which counts for nothing */
};

struct attribution {
    const prof_profile *profile;
    const struct metric *metric;
    enum cost_class *classes; /* for each node */
    uint64_t spent, unknown, total;
    uint64_t calls;    /* of the function, if the profile counts them */
    uint32_t function; /* 0 if it is on no stack, in any metric */
};

/* `chosen` is from profile_find_function; NULL stands for the whole profile. On success, free `classes`. */
prof_status attribution_add_up(const prof_profile *profile, const bool *chosen, size_t metric,
                               struct attribution *attribution);

/* Appends a line for each of the stacks that spent most. */
void top_stacks_append(struct buffer *out, const struct attribution *attribution);
