/* Compares the shadow stacks with the real one, by unwinding it. Signal-safe. */
#pragma once
#include "collectors/tracer/event.h"
#include "collectors/tracer/frames.h"

struct location {
    struct shadow_frame *live;  /* the innermost frame that is still running; NULL on a stack not seen before */
    struct shadow_frame *host;  /* the function that `live` is inlined into, or else `live`; NULL if unknown */
    struct parked_stack *stack; /* that it is in; NULL for the current one */
    bool shares_frame;          /* `live` is in the real frame that called the hook */
    uintptr_t untraced_caller;  /* of an entry: where that function starts, if it has no shadow frame; or 0 */
};

/* 0 if the code has no unwind data. */
uintptr_t function_start(uintptr_t pc);

/* For an entry, the function being entered is not looked for. */
struct location locate(const struct trace *trace, struct event event);

/* Fills the empty current stack with the functions that are running, but for the one that is entered or left. */
void find_roots(struct trace *trace, struct event event);

/* Why a hook runs while another of its thread seems to. */
enum intrusion {
    INTRUSION_SIGNAL,    /* a handler interrupted that one */
    INTRUSION_OWN_CALL,  /* that one called a function of libc, which the program has replaced */
    INTRUSION_ABANDONED, /* a handler jumped out of that one, and it will never finish */
};

enum intrusion explain_intrusion(struct event event);
