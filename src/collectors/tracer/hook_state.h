/*
 * A thread's hook state says whether it is inside a hook, and where its trace is. It is a part of the thread registry's
 * entries, so the session can watch it whatever becomes of its thread, and the next thread inherits the traces.
 */
#pragma once
#include "collectors/tracer/trace.h"
#include "process/thread_registry.h"

#define NO_GENERATION UINT64_MAX

struct hook_state {
    _Alignas(64) atomic_uint busy; /* no buffer is freed meanwhile */
    _Atomic pid_t tid;             /* of the thread that claimed it, or 0 */
    uint64_t quick_generation;     /* while this is the value of the generation, hooks may take the quick path */
    struct trace *trace;           /* may dangle unless `epoch` is the current one */
    uint64_t epoch;

    /* Signal handlers that interrupt a hook are traced apart, as if by another thread. */
    struct hook_state *inner;
    struct segment stolen; /* the time of all of them so far, */
    uint64_t stolen_at;    /* and when the last one ended */
    bool is_inner;
};

/* How many signal handlers may be inside hooks at once, on one thread. */
#define MAX_NESTING 4

/* MAX_NESTING + 1 states, outermost first. */
extern struct thread_part hook_states_part;

/* Until a thread has a state of its own, this is one that is always busy. */
extern HOT_TLS struct hook_state *own_state;
extern struct hook_state no_state;

/* Not for hooks. */
prof_status hook_states_prepare(void);

/* Each returns the state, which it claims if it has to, or NULL if there is none to be had. Signal-safe. */
struct hook_state *hook_state_of_thread(void);
struct hook_state *hook_state_inside(struct hook_state *outer);

/* Waits for the hooks that began before the call. False if one is stuck: then its buffer must never be freed. */
bool hook_states_drain(void);

/*
 * There is no fence here, which would cost more than the rest of the hook. hook_states_drain forces one on every
 * thread: either it then sees the state busy, or the hook sees what was stored before the drain.
 */
static inline void hook_state_enter(struct hook_state *state)
{
    atomic_store_explicit(&state->busy, 1, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void hook_state_leave(struct hook_state *state)
{
    atomic_store_explicit(&state->busy, 0, memory_order_release);
}

static inline unsigned hook_state_is_busy(const struct hook_state *state)
{
    return atomic_load_explicit(&state->busy, memory_order_relaxed);
}
