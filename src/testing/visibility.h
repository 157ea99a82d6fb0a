/* Whether a function of this process would show in a profile. A profile alone can't tell "free" from "not seen". */
#pragma once
#include "prof.h"

struct visibility {
    bool calls_hooks;           /* its own, or those of a function that was inlined in it */
    bool has_hooks;             /* its calls are counted */
    bool has_uncounted_copies;  /* some of its code, inlined or in another file, has no hook */
    bool has_debug_information; /* so that its inlined copies have frames */
    bool has_inlined_copies;
    bool has_tail_call; /* it leaves the stack before a callee runs */
};

/* `function` is as for a query. PROF_ERR_INVALID if no loaded code, or more than one function, has the name. */
prof_status visibility_of(const char *function, struct visibility *visibility);

/* The same, and `has_inlined_copies`, which takes another pass over the debug information. */
prof_status visibility_to_probes(const char *function, struct visibility *visibility);
