/* Which signal carries the samples. A handler of the program's is never displaced, and ours stays for good. */
#pragma once
#include <sys/types.h>

#include "prof.h"
#include "runtime/thread.h"

/* Whether the program has no handler for it. */
bool signal_is_free(int number);

prof_status signal_find_free(int *number);

/* Installs the handler for the signal that this engine will send, which is not `unwanted`. That may be 0. */
prof_status signal_claim(prof_engine engine, int unwanted, int *number);

/* Whether the handler is still ours: the program may have replaced it since. */
bool signal_is_ours(int number);

/* Makes `number` the sampling signal, which from now on reaches threads that block it. */
void signal_use(int number);

/* When the last recording closes. */
void signal_end_use(void);

/* Gives the calling thread a stack for the signal, and lets the signal in. False if there is no memory. */
bool signal_prepare_thread(void);

/* Whether the kernel has the sampling signal blocked, for the calling thread or for another. */
bool signal_is_masked(void);
bool signal_is_masked_in(pid_t tid);

/* Older kernels restart a fork when a signal comes, and a large process's fork takes longer than an interval. */
void signal_hold_for_fork(bool is_sampling);
extern HOT_TLS volatile uintptr_t signal_held_by; /* fork's address while the next function lets one through, or 0 */
void signal_release_in_parent(void);
void signal_release_in_child(void);
