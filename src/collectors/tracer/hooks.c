/*
 * The compiler's hooks, and their quick path. That follows a call which was seen before, and touches only the thread's
 * own memory. Every instruction here counts: a counted call costs little more than one with empty hooks.
 */
#include "collectors/tracer/hooks.h"

#include "collectors/tracer/edges.h"
#include "collectors/tracer/hook_state.h"
#include "collectors/tracer/slow_path.h"
#include "collectors/tracer/spans.h"
#include "collectors/tracer/stack.h"
#include "collectors/tracer/timing.h"

/* Each kind of session has a copy of the quick path, with nothing in it that only the others need. */
enum detail {
    COUNTS,
    TIMES,
    SPANS, /* also each call's own length, for latency or the timeline */
};

static ALWAYS_INLINE bool lap_quickly(struct trace *trace, enum detail detail)
{
    return detail == COUNTS || stopwatch_lap_roughly(&trace->watch, trace->top->node, detail == SPANS);
}

static ALWAYS_INLINE bool enter_quickly(struct trace *trace, struct event event, enum detail detail, size_t probes)
{
    const struct edge *edge = edges_find(trace, event, probes);
    if (UNLIKELY(!edge || !trace->top->above || !lap_quickly(trace, detail)))
        return false;
    if (detail == SPANS)
        span_begin(trace, trace->top->above, trace->watch.last);
    stack_push(trace, event, edge->node);
    return true;
}

static ALWAYS_INLINE bool exit_quickly(struct trace *trace, struct event event, enum detail detail)
{
    struct shadow_frame *top = trace->top;
    if (UNLIKELY(!stack_top_exits(top, event) || (detail == SPANS && !span_can_end_quickly(trace, top)) ||
                 !lap_quickly(trace, detail)))
        return false;
    if (detail == SPANS)
        span_end_quickly(trace, top, trace->watch.last);
    trace->top = top->below;
    return true;
}

/* The profiler's own calls into the program need no test here: the slow path never makes edges of them. */
static ALWAYS_INLINE bool hook_quickly(struct event event, enum detail detail, size_t probes)
{
    struct hook_state *state = own_state;
    if (UNLIKELY(hook_state_is_busy(state)))
        return false;
    hook_state_enter(state);
    bool is_done = LIKELY(current_generation() == state->quick_generation) &&
                   (event.kind == EVENT_ENTER ? enter_quickly(state->trace, event, detail, probes)
                                              : exit_quickly(state->trace, event, detail));
    hook_state_leave(state);
    return is_done;
}

/*
 * The steps below are reached by a jump, so that the hooks themselves save no registers, and so that next to nothing
 * lies between the program's work and a fenced reading. An event comes in parts, which stay in registers.
 */
#define STEP OVERHEAD_CODE NEVER_INLINE static void
#define PARTS_OF(event) (event).function, (event).call_site, (event).pc, (event).sp

STEP time_slowly(uintptr_t function, uintptr_t call_site, uintptr_t pc, uintptr_t sp, enum event_kind kind)
{
    slow_hook(function, call_site, pc, sp, kind, ticks_fenced());
}

static ALWAYS_INLINE void hook_fully(struct event event, enum detail detail)
{
    if (LIKELY(hook_quickly(event, detail, EDGE_PROBES)))
        return;
    if (detail == COUNTS)
        slow_hook(PARTS_OF(event), event.kind, 0);
    else
        time_slowly(PARTS_OF(event), event.kind);
}

#define DEFINE_STEP(name, kind, detail)                                            \
    STEP name(uintptr_t function, uintptr_t call_site, uintptr_t pc, uintptr_t sp) \
    {                                                                              \
        hook_fully((struct event){function, call_site, pc, sp, kind}, detail);     \
    }

DEFINE_STEP(count_entry, EVENT_ENTER, COUNTS)
DEFINE_STEP(time_entry, EVENT_ENTER, TIMES)
DEFINE_STEP(time_exit, EVENT_EXIT, TIMES)
DEFINE_STEP(span_entry, EVENT_ENTER, SPANS)
DEFINE_STEP(span_exit, EVENT_EXIT, SPANS)

/* The fenced reading is reached after as few instructions as can be. */
static ALWAYS_INLINE void time_hook(struct event event, uint64_t generation)
{
    if (own_state->quick_generation != generation) {
        if (is_thread_wanted())
            time_slowly(PARTS_OF(event), event.kind);
    } else if (generation & GENERATION_SPANS) {
        (event.kind == EVENT_ENTER ? span_entry : span_exit)(PARTS_OF(event));
    } else {
        (event.kind == EVENT_ENTER ? time_entry : time_exit)(PARTS_OF(event));
    }
}

OVERHEAD_CODE __attribute__((aligned(64))) void hook_enter(void *function, void *call_site)
{
    uint64_t generation = current_generation();
    if (LIKELY((int64_t)generation > 0)) {
        struct event event = EVENT_HERE(EVENT_ENTER, function, call_site);
        if (UNLIKELY(!hook_quickly(event, COUNTS, 1)))
            count_entry(PARTS_OF(event));
    } else if (UNLIKELY(generation != 0)) {
        time_hook(EVENT_HERE(EVENT_ENTER, function, call_site), generation);
    }
}

OVERHEAD_CODE __attribute__((aligned(64))) void hook_exit(void *function, void *call_site)
{
    uint64_t generation = current_generation();
    if (LIKELY((int64_t)generation > 0))
        hook_fully(EVENT_HERE(EVENT_EXIT, function, call_site), COUNTS);
    else if (UNLIKELY(generation != 0))
        time_hook(EVENT_HERE(EVENT_EXIT, function, call_site), generation);
}

__attribute__((visibility("default"), alias("hook_enter"))) void __cyg_profile_func_enter(void *, void *);
__attribute__((visibility("default"), alias("hook_exit"))) void __cyg_profile_func_exit(void *, void *);
