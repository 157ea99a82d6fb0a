/*
 * Every public function runs between api_enter and api_leave. They preserve errno and the floating-point environment,
 * hold off cancellation, keep the call out of the profile, and log its failure.
 */
#pragma once
#include <errno.h>
#include <pthread.h>

#include "base/log.h"
#include "runtime/code.h"
#include "runtime/float_state.h"
#include "runtime/race_checker.h"
#include "runtime/thread.h"
#include "runtime/trap_flag.h"

/* Neither inlined nor, since api_leave() comes last, left by a tail call: the unwinder must find it on the stack. */
#define ENTRY_POINT OVERHEAD_CODE __attribute__((noinline))
#define IN_ENTRY_POINT static inline __attribute__((always_inline))

struct api_call {
    int saved_errno;
    int cancellation;
    struct float_state floats;
};

IN_ENTRY_POINT struct api_call api_enter(void)
{
    profiler_enter();
    if (this_thread.is_stepped && this_thread.profiler_depth == 1)
        this_thread.has_lost_trap_flag |= !trap_flag_exchange(false);
    race_checker_look_away();
    struct api_call entry = {.saved_errno = errno, .floats = float_state_reset()};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &entry.cancellation);
    return entry;
}

IN_ENTRY_POINT prof_status api_leave(struct api_call entry, prof_status status)
{
    if (status != PROF_OK)
        log_failure(status);
    pthread_setcancelstate(entry.cancellation, NULL);
    float_state_restore(entry.floats);
    errno = entry.saved_errno;
    race_checker_look_back();
    if (this_thread.is_stepped && this_thread.profiler_depth == 1)
        trap_flag_exchange(true);
    profiler_leave();
    return status;
}
