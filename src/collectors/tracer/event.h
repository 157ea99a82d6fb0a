/* What a hook knows. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "collectors/tracer/cpu.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum event_kind {
    EVENT_ENTER,
    EVENT_EXIT,
    EVENT_LOCATE, /* no call: the profiler asks where the thread is */
};

struct event {
    uintptr_t function;
    uintptr_t call_site; /* where the real frame returns to: for an inlined function, that of the one around it */
    uintptr_t pc;        /* where the hook returns to */
    uintptr_t sp;        /* as it will be then */
    enum event_kind kind;
};

/* A macro, because the builtins describe the function that they are written in. */
#define EVENT_HERE(kind, function, call_site)                                                              \
    ((struct event){(uintptr_t)(function), (uintptr_t)(call_site), (uintptr_t)__builtin_return_address(0), \
                    CPU_CALLER_SP(), kind})

/* gcc may jump to the exit hook once the function's frame is gone. */
static inline bool event_is_tail_call(struct event event)
{
    return event.kind == EVENT_EXIT && event.pc == event.call_site;
}
