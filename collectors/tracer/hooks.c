/*
 * The hooks. The quick path follows a call that was seen before, and touches only the thread's own memory. Everything
 * else takes the slow path, whose time is left out. Neither takes a lock or allocates, and both keep errno.
 */
#include "collectors/tracer/hooks.h"

#include <errno.h>

#include "collectors/tracer/edges.h"
#include "collectors/tracer/locate.h"
#include "collectors/tracer/slots.h"
#include "collectors/tracer/stack.h"
#include "collectors/tracer/timing.h"
#include "collectors/tracer/tracer.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* How many signal handlers may be inside hooks at once, on one thread. */
#define MAX_NESTING 4

#define GATE_TIMED UINT64_C(1)
#define GATE_STEP UINT64_C(2)

static struct {
    _Alignas(64) _Atomic uint64_t gate; /* 0 while idle. A new value sends every thread through the slow path. */
    _Atomic(const void *) only_thread;
    struct ledger *_Atomic ledger;
    _Atomic uint64_t unloads;
    _Atomic uint64_t last_gate;
} control;

/* Outlasts the thread's slot, so that the time before a pass's first hook is counted only once. */
static HOT_TLS uint64_t joined_pass;

static inline uint64_t current_gate(void)
{
    return atomic_load_explicit(&control.gate, memory_order_relaxed);
}

static void join(struct slot *slot, struct trace *trace, struct event event, uint64_t pass, uint64_t now)
{
    trace_set_thread(trace, thread_identity());
    struct trace_node *running = stack_begin(trace, event);
    if (!ledger_is_timed(trace->ledger))
        return;
    if (!slot->trace) /* the last reading of a CPU clock may have been another thread's */
        trace->watch.synced = 0;
    stopwatch_start(&trace->watch, now);
    slot->handler_began = now;
    if (slot->is_inner || joined_pass == pass)
        return;
    joined_pass = pass;
    struct census_entry *counted = ledger_find_thread(trace->ledger, slot->tid);
    if (counted)
        counted->joined = pass;
    if (this_thread.profiler_depth == 0)
        node_add_segment(running, segment_since_census(trace->ledger, counted, now, trace->watch.synced_cpu_ns));
}

static void follow(struct slot *slot, struct trace *trace, struct event event, uint64_t now)
{
    struct stopwatch *watch = &trace->watch;
    if (!ledger_is_timed(trace->ledger)) {
        stack_follow(trace, event);
        return;
    }
    bool was_interrupted = slot->stolen_at > watch->last && slot->stolen_at <= now;
    struct segment segment = stopwatch_lap(watch, now, was_interrupted ? slot->stolen_ticks : 0);
    if (slot->stolen_at <= now)
        slot->stolen_ticks = 0;
    watch->program_fine += stopwatch_program_fine(watch, segment, trace->ledger->settings.clock);
    struct trace_node *running = stack_follow(trace, event);
    stopwatch_charge(watch, running, segment, !slot->is_inner && !trace->ledger->settings.latency);
}

/* Returns the slot's trace, or NULL if nothing was recorded. */
static struct trace *record(struct slot *slot, struct event event, uint64_t now)
{
    struct ledger *ledger = control.ledger;
    if (!ledger || (ledger_is_timed(ledger) && now == 0)) /* the pass began during this hook */
        return NULL;
    uint64_t pass = ledger->pass, unloads = control.unloads;
    struct trace *trace = slot->pass == pass ? slot->trace : trace_of(ledger, slot);
    if (!trace) {
        ledger->untraced_calls += event.kind == EVENT_ENTER;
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
    uint64_t gate = control.gate;
    slot->quick_gate = 0;
    struct trace *trace = record(slot, *event, now);
    bool is_timed = trace && ledger_is_timed(trace->ledger);
    if (trace && is_timed == ((gate & GATE_TIMED) != 0) && (!is_timed || trace->watch.pace == PACE_ROUGH))
        slot->quick_gate = gate;
    errno = saved_errno;
    return is_timed ? trace : NULL;
}

static ALWAYS_INLINE void handle_in(struct slot *slot, const struct event *event)
{
    slot_enter(slot);
    uint64_t now = current_gate() & GATE_TIMED ? ticks_fenced() : 0;
    struct trace *trace = handle(slot, event, now);
    if (trace)
        stopwatch_open_segment(trace, now);
    slot_leave(slot);
}

/* Once a handler's outermost function has returned, its time is taken off the segment that it interrupted. */
static void end_handler(struct slot *inner)
{
    struct trace *trace = inner->trace;
    if (trace->top->function)
        return;
    trace->pass = 0;
    own_slot->stolen_ticks += ticks_between(inner->handler_began, trace->watch.last);
    own_slot->stolen_at = trace->watch.last;
}

/* The hooks that a handler jumped out of will never finish, and what they were doing is half done. */
static void give_up_hooks(void)
{
    for (struct slot *slot = own_slot; slot; slot = slot->inner) {
        slot->pass = slot->quick_gate = 0;
        slot_leave(slot);
    }
}

/* The thread's slot is busy. */
static void handle_intrusion(const struct event *event)
{
    struct slot *inner = own_slot;
    for (int depth = 0; inner && slot_is_busy(inner); depth++)
        inner = depth < MAX_NESTING ? slot_inside(inner) : NULL;
    if (!inner)
        return;
    slot_enter(inner);
    uint64_t now = ticks_fenced();
    enum intrusion intrusion = explain_intrusion(*event);
    struct trace *trace = intrusion == INTRUSION_SIGNAL ? handle(inner, event, now) : NULL;
    if (trace)
        stopwatch_open_segment(trace, now);
    if (intrusion == INTRUSION_SIGNAL && control.ledger && inner->pass == control.ledger->pass)
        end_handler(inner);
    slot_leave(inner);
    if (intrusion == INTRUSION_ABANDONED) {
        give_up_hooks();
        handle_in(own_slot, event);
    }
}

OVERHEAD_CODE NEVER_INLINE static void handle_unusual(const struct event *event)
{
    int saved_errno = errno;
    struct slot *slot = slot_of_thread();
    if (slot && slot_is_busy(slot))
        handle_intrusion(event);
    else if (slot)
        handle_in(slot, event);
    errno = saved_errno;
}

static inline bool is_thread_wanted(void)
{
    const void *only_thread = atomic_load_explicit(&control.only_thread, memory_order_relaxed);
    return !only_thread || only_thread == thread_self();
}

OVERHEAD_CODE NEVER_INLINE static void slow_hook(uintptr_t function, uintptr_t call_site, uintptr_t pc, uintptr_t sp,
                                                 enum event_kind kind)
{
    if (this_thread.profiler_depth || !is_thread_wanted())
        return;
    struct event event = {function, call_site, pc, sp, kind};
    struct slot *slot = own_slot;
    if (UNLIKELY(slot_is_busy(slot)))
        handle_unusual(&event);
    else
        handle_in(slot, &event);
}

static ALWAYS_INLINE bool enter_quickly(struct trace *trace, struct event event, bool is_timed)
{
    struct trace_node *node = edges_find(trace, event);
    if (UNLIKELY(!node || !trace->top->above))
        return false;
    if (is_timed && !stopwatch_lap_roughly(&trace->watch, trace->top->node))
        return false;
    stack_push(trace, event, node);
    return true;
}

static ALWAYS_INLINE bool exit_quickly(struct trace *trace, struct event event, bool is_timed)
{
    struct shadow_frame *top = trace->top;
    if (UNLIKELY(!stack_top_exits(top, event)))
        return false;
    if (is_timed && !stopwatch_lap_roughly(&trace->watch, top->node))
        return false;
    trace->top = top->below;
    return true;
}

static ALWAYS_INLINE bool hook_quickly(struct event event)
{
    struct slot *slot = own_slot;
    if (UNLIKELY(slot_is_busy(slot) | this_thread.profiler_depth))
        return false;
    slot_enter(slot);
    uint64_t gate = current_gate();
    bool is_done = __builtin_expect(gate == slot->quick_gate && gate != 0, 1) &&
                   (event.kind == EVENT_ENTER ? enter_quickly(slot->trace, event, gate & GATE_TIMED)
                                              : exit_quickly(slot->trace, event, gate & GATE_TIMED));
    slot_leave(slot);
    return is_done;
}

/* A macro, since the builtins speak of the function that they stand in. */
#define EVENT_HERE(kind, function, call_site)                                                                    \
    ((struct event){(uintptr_t)(function), (uintptr_t)(call_site), (uintptr_t)__builtin_return_address(0), \
                    CPU_CALLER_SP(), kind})

OVERHEAD_CODE void hook_enter(void *function, void *call_site)
{
    if (!current_gate())
        return;
    struct event event = EVENT_HERE(EVENT_ENTER, function, call_site);
    if (UNLIKELY(!hook_quickly(event)))
        slow_hook(event.function, event.call_site, event.pc, event.sp, event.kind);
}

OVERHEAD_CODE void hook_exit(void *function, void *call_site)
{
    if (!current_gate())
        return;
    struct event event = EVENT_HERE(EVENT_EXIT, function, call_site);
    if (UNLIKELY(!hook_quickly(event)))
        slow_hook(event.function, event.call_site, event.pc, event.sp, event.kind);
}

__attribute__((visibility("default"), alias("hook_enter"))) void __cyg_profile_func_enter(void *, void *);
__attribute__((visibility("default"), alias("hook_exit"))) void __cyg_profile_func_exit(void *, void *);

OVERHEAD_CODE NEVER_INLINE void tracer_labels_changed(void)
{
    if (current_gate())
        slow_hook(0, 0, 0, CPU_CALLER_SP(), EVENT_VISIT);
}

OVERHEAD_CODE NEVER_INLINE void hooks_join(void)
{
    struct event event = EVENT_HERE(EVENT_VISIT, 0, 0);
    struct slot *slot = is_thread_wanted() ? slot_of_thread() : NULL;
    if (!slot)
        return;
    if (slot_is_busy(slot)) /* the session is never called from a signal handler */
        give_up_hooks();
    handle_in(slot, &event);
}

void hooks_part(void)
{
    struct slot *slot = own_slot;
    if (slot_is_busy(slot))
        return;
    slot_enter(slot);
    struct ledger *ledger = control.ledger;
    if (ledger && slot->pass == ledger->pass) {
        struct trace *trace = slot->trace;
        if (ledger_is_timed(ledger))
            node_add_segment(trace->top->node, stopwatch_lap(&trace->watch, ticks_fenced(), 0));
        trace->pass = 0;
    }
    slot->pass = slot->quick_gate = 0;
    slot_leave(slot);
}

static uint64_t new_gate(void)
{
    return atomic_fetch_add(&control.last_gate, GATE_STEP) + GATE_STEP;
}

void hooks_start(struct ledger *ledger, const void *only_thread)
{
    uint64_t gate = new_gate();
    ledger->pass_began = ticks_fenced();
    ledger->pass = gate;
    control.only_thread = only_thread;
    control.ledger = ledger;
    control.gate = gate | (ledger_is_timed(ledger) ? GATE_TIMED : 0);
}

void hooks_stop(void)
{
    control.gate = 0;
    control.ledger = NULL;
}

void hooks_forget_addresses(void)
{
    control.unloads++;
    uint64_t gate = control.gate;
    while (gate && !atomic_compare_exchange_weak(&control.gate, &gate, new_gate() | (gate & GATE_TIMED)))
        continue;
}
