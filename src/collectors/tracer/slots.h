/*
 * A slot is a thread's claim to be inside a hook. Slots are never freed, so that the session can watch them whatever
 * becomes of their threads. When a thread ends, the next one gets its slot, and with that its traces.
 */
#pragma once
#include "collectors/tracer/trace.h"
#include "runtime/thread.h"

#define NO_GENERATION UINT64_MAX

struct slot {
    _Alignas(64) atomic_uint busy; /* no buffer is freed meanwhile */
    _Atomic pid_t tid;             /* 0 if the slot is free */
    uint64_t quick_generation;     /* while this is the value of the generation, hooks may take the quick path */
    struct trace *trace;           /* may dangle unless `pass` is the current one */
    uint64_t pass;

    /* Signal handlers that interrupt a hook are traced apart, as if by another thread. */
    struct slot *inner;
    struct segment stolen; /* the time of all of them so far, */
    uint64_t stolen_at;    /* and when the last one ended */
    bool is_inner;
};

/* Until a thread has a slot of its own, this is one that is always busy. */
extern HOT_TLS struct slot *own_slot;
extern struct slot no_slot;

/* `ending` is called on each thread that has a slot, as it ends. Not for hooks. */
prof_status slots_prepare(void (*ending)(void));

/* Each returns the slot, which it claims if it has to, or NULL if there are none left. Signal-safe. */
struct slot *slot_of_thread(void);
struct slot *slot_inside(struct slot *outer);

/* Waits for the hooks that began before the call. False if one is stuck: then its buffer must never be freed. */
bool slots_drain(void);

/*
 * There is no fence here, which would cost more than the rest of the hook. slots_drain forces one on every thread:
 * either it then sees the slot busy, or the hook sees what was stored before the drain.
 */
static inline void slot_enter(struct slot *slot)
{
    atomic_store_explicit(&slot->busy, 1, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void slot_leave(struct slot *slot)
{
    atomic_store_explicit(&slot->busy, 0, memory_order_release);
}

static inline unsigned slot_is_busy(const struct slot *slot)
{
    return atomic_load_explicit(&slot->busy, memory_order_relaxed);
}

/* ---- Between slots.c, which runs in hooks, and slots_control.c, which does not. ---- */

#define MAX_SLOTS 65536u

struct slot_pool {
    struct slot *slots;
    atomic_uint count; /* that have ever been claimed */
    pthread_key_t key;
    bool has_key;
};

extern struct slot_pool slot_pool;
