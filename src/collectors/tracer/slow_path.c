/*
 * The hooks' slow path, whose time is left out, and the switch by which the session steers it. Nothing here takes a
 * lock or allocates, and errno is kept.
 */
#include "collectors/tracer/slow_path.h"

#include <errno.h>

#include "collectors/tracer/calibration.h"
#include "collectors/tracer/edges.h"
#include "collectors/tracer/hooks.h"
#include "collectors/tracer/locate.h"
#include "collectors/tracer/slots.h"
#include "collectors/tracer/stack.h"
#include "collectors/tracer/timing.h"
#include "collectors/tracer/tracer.h"

/* How many signal handlers may be inside hooks at once, on one thread. */
#define MAX_NESTING 4

struct hook_switch hook_switch;

static struct {
    struct trace_buffer *_Atomic buffer;
    _Atomic uint64_t unloads;
    _Atomic uint64_t last_generation;
} control;

/* Outlasts the thread's slot, so that the time before a pass's first hook is counted only once. */
static HOT_TLS uint64_t joined_pass;

/* The slot's trace, or NULL if it has no part in the pass. The slot is busy. */
static struct trace *joined_trace(const struct slot *slot)
{
    const struct trace_buffer *buffer = control.buffer;
    return buffer && slot->pass == buffer->pass ? slot->trace : NULL;
}

static void join(struct slot *slot, struct trace *trace, struct event event, uint64_t pass, uint64_t now)
{
    trace_set_thread(trace, thread_identity());
    struct trace_node *running = stack_begin(trace, event);
    if (!trace_buffer_is_timed(trace->buffer))
        return;
    if (!slot->trace) /* the last reading of a CPU clock may have been another thread's */
        trace->watch.synced = 0;
    stopwatch_start(trace, now);
    if (slot->is_inner || joined_pass == pass)
        return;
    joined_pass = pass;
    struct baseline_entry *counted = trace_buffer_find_thread(trace->buffer, slot->tid);
    if (counted)
        counted->joined = pass;
    if (this_thread.profiler_depth == 0)
        node_add_segment(running, segment_since_baseline(trace->buffer, counted, now, trace->watch.synced_cpu_ns));
}

static void follow(struct slot *slot, struct trace *trace, struct event event, uint64_t now)
{
    struct stopwatch *watch = &trace->watch;
    if (!trace_buffer_is_timed(trace->buffer)) {
        stack_follow(trace, event);
        return;
    }
    struct segment segment = stopwatch_lap(trace, now);
    watch->program_fine += stopwatch_program_fine(watch, segment, trace->buffer->settings.clock);
    struct trace_node *running = stack_follow(trace, event);
    stopwatch_charge(trace, running, segment, !slot->is_inner && !trace->buffer->settings.latency);
}

/* Returns the slot's trace, or NULL if nothing was recorded. */
static struct trace *record(struct slot *slot, struct event event, uint64_t now)
{
    struct trace_buffer *buffer = control.buffer;
    if (!buffer)
        return NULL;
    if (trace_buffer_is_timed(buffer) && now < buffer->pass_began) /* the pass began during this hook */
        now = ticks_fenced();
    uint64_t pass = buffer->pass, unloads = control.unloads;
    if (is_calibration(event)) {
        bool is_joined = slot->pass == pass && slot->trace->pass == pass && trace_buffer_is_timed(buffer);
        if (is_joined)
            calibration_record(slot->trace, event, now);
        return is_joined ? slot->trace : NULL;
    }
    struct trace *trace = slot->pass == pass ? slot->trace : trace_of(buffer, slot);
    if (!trace) {
        buffer->untraced_calls += event.kind == EVENT_ENTER;
        return NULL;
    }
    if (trace->unloads != unloads) {
        trace->unloads = unloads;
        edges_clear(trace);
    }
    if (slot->pass == pass && trace->pass == pass) {
        follow(slot, trace, event, now);
        return trace;
    }
    slot->pass = 0;
    join(slot, trace, event, pass, now);
    slot->trace = trace;
    slot->pass = trace->pass = pass;
    return trace;
}

/* The slot is busy. Returns the trace whose next segment is to be timed, or NULL. */
OVERHEAD_CODE NEVER_INLINE static struct trace *handle(struct slot *slot, const struct event *event, uint64_t now)
{
    int saved_errno = errno;
    uint64_t generation = hook_switch.generation;
    slot->quick_generation = NO_GENERATION;
    struct trace *trace = record(slot, *event, now);
    bool is_timed = trace && trace_buffer_is_timed(trace->buffer);
    if (trace && generation && is_timed == ((generation & GENERATION_TIMED) != 0) &&
        (!is_timed || stopwatch_is_rough(&trace->watch)))
        slot->quick_generation = generation;
    errno = saved_errno;
    return is_timed ? trace : NULL;
}

/* Returns how many rounds of calibration the thread owes. */
static ALWAYS_INLINE unsigned handle_in(struct slot *slot, const struct event *event, uint64_t now)
{
    slot_enter(slot);
    struct trace *trace = handle(slot, event, now);
    unsigned rounds = trace && !is_calibration(*event) ? trace->watch.calibration.due : 0;
    if (trace)
        stopwatch_open_segment(trace);
    slot_leave(slot);
    return rounds;
}

/* Once a handler's outermost function has returned, its time is taken off the segment that it interrupted. */
static void end_handler(struct slot *outer)
{
    struct trace *trace = outer->inner->trace;
    const struct stopwatch *watch = &trace->watch;
    if (trace->top->function)
        return;
    trace->pass = 0;
    outer->stolen.ticks += ticks_between(watch->began + watch->waited, watch->last);
    outer->stolen.waiting_ticks += watch->waited;
    outer->stolen_at = watch->last;
}

/* The hooks that a handler jumped out of will never finish, and what they were doing is half done. */
static void give_up_hooks(void)
{
    for (struct slot *slot = own_slot; slot; slot = slot->inner) {
        slot->pass = 0;
        slot->quick_generation = NO_GENERATION;
        slot_leave(slot);
    }
}

/* The thread's slot is busy. */
static void handle_intrusion(const struct event *event, uint64_t now)
{
    struct slot *outer = own_slot, *inner = slot_inside(outer);
    for (int depth = 1; inner && slot_is_busy(inner); depth++) {
        outer = inner;
        inner = depth < MAX_NESTING ? slot_inside(outer) : NULL;
    }
    if (!inner)
        return;
    slot_enter(inner);
    enum intrusion intrusion = explain_intrusion(*event);
    struct trace *trace = intrusion == INTRUSION_SIGNAL ? handle(inner, event, now) : NULL;
    if (trace)
        stopwatch_open_segment(trace);
    if (intrusion == INTRUSION_SIGNAL && joined_trace(inner))
        end_handler(outer);
    slot_leave(inner);
    if (intrusion == INTRUSION_ABANDONED) {
        give_up_hooks();
        handle_in(own_slot, event, now);
    }
}

OVERHEAD_CODE NEVER_INLINE static void handle_unusual(const struct event *event, uint64_t now)
{
    int saved_errno = errno;
    struct slot *slot = slot_of_thread();
    if (slot && slot_is_busy(slot))
        handle_intrusion(event, now);
    else if (slot)
        handle_in(slot, event, now);
    errno = saved_errno;
}

OVERHEAD_CODE NEVER_INLINE void slow_hook(uintptr_t function, uintptr_t call_site, uintptr_t pc, uintptr_t sp,
                                          enum event_kind kind, uint64_t now)
{
    if (this_thread.profiler_depth || !is_thread_wanted())
        return;
    struct event event = {function, call_site, pc, sp, kind};
    struct slot *slot = own_slot;
    if (UNLIKELY(slot_is_busy(slot))) {
        handle_unusual(&event, now);
        return;
    }
    for (unsigned rounds = handle_in(slot, &event, now); UNLIKELY(rounds > 0); rounds--)
        calibration_run();
}

OVERHEAD_CODE NEVER_INLINE void tracer_labels_changed(void)
{
    uint64_t generation = current_generation();
    if (generation)
        slow_hook(0, 0, 0, CPU_CALLER_SP(), EVENT_VISIT, generation & GENERATION_TIMED ? ticks_fenced() : 0);
}

OVERHEAD_CODE NEVER_INLINE void hooks_join(void)
{
    struct event event = EVENT_HERE(EVENT_VISIT, 0, 0);
    struct slot *slot = is_thread_wanted() ? slot_of_thread() : NULL;
    if (!slot)
        return;
    if (slot_is_busy(slot)) /* the session is never called from a signal handler */
        give_up_hooks();
    handle_in(slot, &event, ticks_fenced());
}

void hooks_part(void)
{
    struct slot *slot = own_slot;
    if (slot_is_busy(slot))
        return;
    slot_enter(slot);
    struct trace *trace = joined_trace(slot);
    if (trace && trace_buffer_is_timed(trace->buffer))
        node_add_segment(trace->top->node, stopwatch_lap(trace, ticks_fenced()));
    if (trace)
        trace->pass = 0;
    slot->pass = 0;
    slot->quick_generation = NO_GENERATION;
    slot_leave(slot);
}

void tracer_skip_own_work(void)
{
    struct slot *slot = own_slot;
    if (slot_is_busy(slot))
        return;
    slot_enter(slot);
    struct trace *trace = joined_trace(slot);
    if (trace && trace_buffer_is_timed(trace->buffer)) {
        trace->watch.overhead_fine += (int64_t)stopwatch_lap(trace, ticks_fenced()).ticks << FINE_BITS;
        stopwatch_open_segment(trace);
    }
    slot_leave(slot);
}

static uint64_t new_generation(void)
{
    return atomic_fetch_add(&control.last_generation, 1) + 1;
}

void hooks_start(struct trace_buffer *buffer, const void *only_thread)
{
    uint64_t generation = new_generation();
    buffer->pass_began = ticks_fenced();
    buffer->pass = generation;
    hook_switch.only_thread = only_thread;
    control.buffer = buffer;
    hook_switch.generation = generation | (trace_buffer_is_timed(buffer) ? GENERATION_TIMED : 0);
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
                                                       new_generation() | (generation & GENERATION_TIMED)))
        continue;
}
