/* A tree that stays shallow however deep the program recursed. */
#pragma once
#include "model/profile.h"

struct folded_recursion {
    prof_profile view;  /* read-only, and borrows from the original. Nodes that were folded away have no cost */
    bool *is_recursive; /* by node: deeper calls of its function were folded into it */
};

/*
 * A function that calls itself is one node. One that comes back through others is shown a second time, since that
 * may be a different use of it, and from then on is folded into that second node. Own costs are all kept.
 */
prof_status recursion_fold(const prof_profile *profile, struct folded_recursion *folded);
void recursion_free(struct folded_recursion *folded);
