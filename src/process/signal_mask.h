/*
 * Lets the sampling signal reach threads that block it. The kernel's mask lacks the signal, while the program reads the
 * mask that it set, and its new threads and programs inherit that one. Everything here is signal-safe.
 */
#pragma once
#include <signal.h>
#include <stdbool.h>

#include "interpose/interpose.h"

/* From now on, when a thread blocks `number`, the kernel is not told. 0 ends that. Only with the interposers in. */
void signal_mask_exempt(int number);

/* Brings the calling thread's mask in line with that. Any other's follows when it next changes its own. */
void signal_mask_update_own(void);

/* Around a call that passes the mask on, the kernel gets the program's own. The second takes what the first gave. */
int signal_mask_reveal(void);
void signal_mask_conceal(int revealed);

/*
 * For our handler. If the signal was meant for the program, which believes it to be blocked, this blocks it and makes
 * it pending again, and returns true.
 */
bool signal_mask_put_back(siginfo_t *info, ucontext_t *context);

/*
 * For a signal of our number that the calling thread has just taken: whether it is the program's. If a sample took the
 * place of one that was put back, `info` is changed to describe that one.
 */
bool signal_mask_take(siginfo_t *info);

extern const struct interposer signal_mask_interposers[6];
