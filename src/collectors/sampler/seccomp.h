/* Hardened services run under filters that kill on a call they don't expect. This finds out without dying. */
#pragma once
#include <stdbool.h>

bool seccomp_is_filtering(void);

/* Tries `attempt` in a throwaway child. */
bool seccomp_child_survives(void (*attempt)(void));

/* The same, only under a filter, and always for one attempt. The answer is kept until the filters change. */
bool seccomp_survives(void (*attempt)(void));

/* Whether the calling thread has no filter, or the very ones that the attempt has survived. */
bool seccomp_is_as_probed(void);
