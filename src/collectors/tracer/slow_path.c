/*
 * The hooks' slow path, whose time is left out, and the switch by which the session steers it. Nothing here takes a
 * lock or allocates, and errno is kept.
 */
#include "collectors/tracer/slow_path.h"

#include <errno.h>

#include "collectors/tracer/calibration.h"
#include "collectors/tracer/edges.h"
#include "collectors/tracer/hook_state.h"
#include "collectors/tracer/hooks.h"
#include "collectors/tracer/locate.h"
#include "collectors/tracer/spans.h"
#include "collectors/tracer/stack.h"
#include "collectors/tracer/timing.h"

struct hook_switch hook_switch;

static struct {
    struct trace_buffer *_Atomic buffer;
    _Atomic uint64_t unloads;
    _Atomic uint64_t last_generation;
} control;

/* Outlasts the thread's state, so that the time before an epoch's first hook is counted only once. */
static HOT_TLS uint64_t joined_epoch;

static uint64_t generation_kind(const struct trace_buffer *buffer)
{
    if (!trace_buffer_is_timed(buffer))
        return 0;
    return GENERATION_TIMED | (buffer->settings.latency || buffer->source ? GENERATION_SPANS : 0);
}

/* The state's trace, or NULL if it has no part in the epoch. The state is busy. */
static struct trace *joined_trace(const struct hook_state *state)
{
    const struct trace_buffer *buffer = control.buffer;
    return buffer && state->epoch == buffer->epoch ? state->trace : NULL;
}

static void join(struct hook_state *state, struct trace *trace, struct event event, uint64_t epoch, uint64_t now)
{
    trace_set_thread(trace, thread_identity());
    trace->watch.hook_began = now;
    struct trace_node *running = stack_begin(trace, event);
    if (!trace_buffer_is_timed(trace->buffer))
        return;
    if (!state->trace) /* the last reading of a CPU clock may have been another thread's */
        trace->watch.synced = 0;
    stopwatch_start(trace, now);
    if (state->is_inner || joined_epoch == epoch)
        return;
    joined_epoch = epoch;
    struct baseline_entry *counted = trace_buffer_find_thread(trace->buffer, state->tid);
    if (counted)
        counted->joined = epoch;
    if (this_thread.profiler_depth == 0)
        node_add_segment(running, segment_since_baseline(trace->buffer, counted, now, trace->watch.synced_cpu_ns));
}

static void follow(struct hook_state *state, struct trace *trace, struct event event, uint64_t now)
{
    struct stopwatch *watch = &trace->watch;
    if (!trace_buffer_is_timed(trace->buffer)) {
        stack_follow(trace, event);
        return;
    }
    struct segment segment = stopwatch_lap(trace, now);
    watch->program_fine += stopwatch_program_fine(watch, segment, trace->buffer->settings.clock);
    struct trace_node *running = stack_follow(trace, event);
    stopwatch_charge(trace, running, segment, !state->is_inner);
}

/* Returns the state's trace, or NULL if nothing was recorded. */
static struct trace *record(struct hook_state *state, struct event event, uint64_t now)
{
    struct trace_buffer *buffer = control.buffer;
    if (!buffer)
        return NULL;
    if (trace_buffer_is_timed(buffer) && now < buffer->epoch_began) /* the epoch began during this hook */
        now = ticks_fenced();
    uint64_t epoch = buffer->epoch, unloads = control.unloads;
    if (is_calibration(event)) {
        bool is_joined = state->epoch == epoch && state->trace->epoch == epoch && trace_buffer_is_timed(buffer);
        if (is_joined)
            calibration_record(state->trace, event, now);
        return is_joined ? state->trace : NULL;
    }
    struct trace *trace = state->epoch == epoch ? state->trace : trace_of(buffer, state);
    if (!trace) {
        buffer->untraced_calls += event.kind == EVENT_ENTER;
        return NULL;
    }
    if (trace->unloads != unloads) {
        trace->unloads = unloads;
        edges_clear(trace);
    }
    if (state->epoch == epoch && trace->epoch == epoch) {
        follow(state, trace, event, now);
        return trace;
    }
    state->epoch = 0;
    join(state, trace, event, epoch, now);
    state->trace = trace;
    state->epoch = trace->epoch = epoch;
    return trace;
}

/* The state is busy. Returns the trace whose next segment is to be timed, or NULL. */
OVERHEAD_CODE NEVER_INLINE static struct trace *handle(struct hook_state *state, const struct event *event,
                                                       uint64_t now)
{
    int saved_errno = errno;
    uint64_t generation = hook_switch.generation;
    state->quick_generation = NO_GENERATION;
    struct trace *trace = record(state, *event, now);
    bool is_timed = trace && trace_buffer_is_timed(trace->buffer);
    if (trace && generation && (generation & GENERATION_KIND) == generation_kind(trace->buffer) &&
        (!is_timed || stopwatch_is_rough(&trace->watch)))
        state->quick_generation = generation;
    errno = saved_errno;
    return is_timed ? trace : NULL;
}

/* Returns how many rounds of calibration the thread owes. */
static ALWAYS_INLINE unsigned handle_in(struct hook_state *state, const struct event *event, uint64_t now)
{
    hook_state_enter(state);
    struct trace *trace = handle(state, event, now);
    unsigned rounds = trace && !is_calibration(*event) ? trace->watch.calibration.due : 0;
    if (trace)
        stopwatch_open_segment(trace);
    hook_state_leave(state);
    return rounds;
}

/* Once a handler's outermost function has returned, its time is taken off the segment that it interrupted. */
static void end_handler(struct hook_state *outer)
{
    struct trace *trace = outer->inner->trace;
    const struct stopwatch *watch = &trace->watch;
    if (trace->top->function)
        return;
    trace->epoch = 0;
    outer->stolen.ticks += ticks_between(watch->began + watch->waited, watch->last);
    outer->stolen.waiting_ticks += watch->waited;
    outer->stolen_at = watch->last;
}

/* The hooks that a handler jumped out of will never finish, and what they were doing is half done. */
static void give_up_hooks(void)
{
    for (struct hook_state *state = own_state; state; state = state->inner) {
        state->epoch = 0;
        state->quick_generation = NO_GENERATION;
        hook_state_leave(state);
    }
}

/* The thread's state is busy. */
static void handle_intrusion(const struct event *event, uint64_t now)
{
    struct hook_state *outer = own_state, *inner = hook_state_inside(outer);
    for (int depth = 1; inner && hook_state_is_busy(inner); depth++) {
        outer = inner;
        inner = depth < MAX_NESTING ? hook_state_inside(outer) : NULL;
    }
    if (!inner)
        return;
    hook_state_enter(inner);
    enum intrusion intrusion = explain_intrusion(*event);
    struct trace *trace = intrusion == INTRUSION_SIGNAL ? handle(inner, event, now) : NULL;
    if (trace)
        stopwatch_open_segment(trace);
    if (intrusion == INTRUSION_SIGNAL && joined_trace(inner))
        end_handler(outer);
    hook_state_leave(inner);
    if (intrusion == INTRUSION_ABANDONED) {
        give_up_hooks();
        handle_in(own_state, event, now);
    }
}

OVERHEAD_CODE NEVER_INLINE static void handle_unusual(const struct event *event, uint64_t now)
{
    int saved_errno = errno;
    struct hook_state *state = hook_state_of_thread();
    if (state && hook_state_is_busy(state))
        handle_intrusion(event, now);
    else if (state)
        handle_in(state, event, now);
    errno = saved_errno;
}

OVERHEAD_CODE NEVER_INLINE void slow_hook(uintptr_t function, uintptr_t call_site, uintptr_t pc, uintptr_t sp,
                                          enum event_kind kind, uint64_t now)
{
    if (this_thread.profiler_depth || !is_thread_wanted())
        return;
    struct event event = {function, call_site, pc, sp, kind};
    struct hook_state *state = own_state;
    if (UNLIKELY(hook_state_is_busy(state))) {
        handle_unusual(&event, now);
        return;
    }
    for (unsigned rounds = handle_in(state, &event, now); UNLIKELY(rounds > 0); rounds--)
        calibration_run();
}

OVERHEAD_CODE NEVER_INLINE void hooks_follow_labels(void)
{
    uint64_t generation = current_generation();
    if (generation)
        slow_hook(0, 0, 0, CPU_CALLER_SP(), EVENT_LOCATE, generation & GENERATION_TIMED ? ticks_fenced() : 0);
}

OVERHEAD_CODE NEVER_INLINE void hooks_join(void)
{
    struct event event = EVENT_HERE(EVENT_LOCATE, 0, 0);
    struct hook_state *state = is_thread_wanted() ? hook_state_of_thread() : NULL;
    if (!state)
        return;
    if (hook_state_is_busy(state)) /* the session is never called from a signal handler */
        give_up_hooks();
    handle_in(state, &event, ticks_fenced());
}

void hooks_part(void)
{
    struct hook_state *state = own_state;
    if (hook_state_is_busy(state))
        return;
    hook_state_enter(state);
    struct trace *trace = joined_trace(state);
    if (trace && trace_buffer_is_timed(trace->buffer)) {
        node_add_segment(trace->top->node, stopwatch_lap(trace, ticks_fenced()));
        spans_end_open(trace, trace->watch.hook_began);
    }
    if (trace)
        trace->epoch = 0;
    state->epoch = 0;
    state->quick_generation = NO_GENERATION;
    hook_state_leave(state);
}

void hooks_skip_own_work(void)
{
    struct hook_state *state = own_state;
    if (hook_state_is_busy(state))
        return;
    hook_state_enter(state);
    struct trace *trace = joined_trace(state);
    if (trace && trace_buffer_is_timed(trace->buffer)) {
        trace->watch.overhead_fine += (int64_t)stopwatch_lap(trace, ticks_fenced()).ticks << FINE_BITS;
        stopwatch_open_segment(trace);
    }
    hook_state_leave(state);
}

static uint64_t new_generation(void)
{
    return atomic_fetch_add(&control.last_generation, 1) + 1;
}

void hooks_start(struct trace_buffer *buffer, const void *only_thread)
{
    uint64_t generation = new_generation();
    buffer->epoch_began = ticks_fenced();
    buffer->epoch = generation;
    hook_switch.only_thread = only_thread;
    control.buffer = buffer;
    hook_switch.generation = generation | generation_kind(buffer);
}

void hooks_stop(void)
{
    hook_switch.generation = 0;
    control.buffer = NULL;
}

void hooks_forget_addresses(void)
{
    control.unloads++;
    uint64_t generation = hook_switch.generation;
    while (generation && !atomic_compare_exchange_weak(&hook_switch.generation, &generation,
                                                       new_generation() | (generation & GENERATION_KIND)))
        continue;
}
