/* The lock that guards every session. A start takes the flag first, so a refusal never waits for it. */
#pragma once
#include "prof.h"

/* Both fail only if this thread has the lock already. */
prof_status lock_check_not_mine(void);
prof_status lock_take(void);

bool lock_take_within(uint64_t patience_ns);
bool lock_is_mine(void);
void lock_drop(void);

/* In a forked child: frees the lock, and tells whether a thread had it. */
bool lock_after_fork(void);
