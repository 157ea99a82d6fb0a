/*
 * The assembly between a stub and calls.c. Each CPU has a file. A caller may keep values in any register that it knows
 * the probed function to leave alone, as gcc's -fipa-ra does, so these change none, but for those that a call always
 * may: the flags, and x16 and x17 on aarch64.
 */
#pragma once
#include "runtime/thread.h"

#pragma GCC visibility push(hidden)

/* Called by a site's stub. These files also define return_stub_handler. */
void probe_enter(void);

#ifdef __x86_64__
/* probe_enter, and the same for a site at which the flags are in use. */
extern HOT_TLS void (*probe_routines[2])(void);
void probe_enter_keeping_flags(void);
#endif

/* Before any stub runs. */
void routines_prepare(void);

/* Why a return address can't be replaced in this process, as the end of a sentence; or NULL. */
const char *routines_why_untimed(void);

/* For code that may use the vector registers, as any of libc's does. */
void call_saving_vectors(void (*function)(void *argument), void *argument);

/* On aarch64 the kernel clears part of them. */
#ifdef __x86_64__
#define SYSTEM_CALLS_KEEP_VECTORS true
#else
#define SYSTEM_CALLS_KEEP_VECTORS false
#endif

/* Without libc, which may have probes. */
long system_call_directly(long number, long first, long second, long third, long fourth);

#pragma GCC visibility pop
