/* Which signal carries the samples. A handler of the program's is never displaced, and ours stays for good. */
#pragma once
#include "prof.h"

/* Whether the program has no handler for it. */
bool signal_is_free(int number);

prof_status signal_find_free(int *number);

/* Installs the handler for the signal that this engine will send, which is not `unwanted`. That may be 0. */
prof_status signal_claim(prof_engine engine, int unwanted, int *number);

/* Whether the handler is still ours: the program may have replaced it since. */
bool signal_is_ours(int number);

/* Whether the calling thread has the sampling signal blocked. */
bool signal_is_masked(void);

/* Older kernels restart a fork when a signal comes, and a large process's fork takes longer than an interval. */
void signal_hold_for_fork(void);
void signal_release_after_fork(void);
