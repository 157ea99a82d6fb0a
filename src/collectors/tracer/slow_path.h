/* What the hooks do when a call is new, or the time has to be exact. */
#pragma once
#include <stdatomic.h>

#include "collectors/tracer/event.h"
#include "runtime/thread.h"

/* The sign bit, so that one test tells idle, counting and timing apart. */
#define GENERATION_TIMED (UINT64_C(1) << 63)
#define GENERATION_SPANS (UINT64_C(1) << 62) /* only with that one */
#define GENERATION_KIND (GENERATION_TIMED | GENERATION_SPANS)

struct hook_switch {
    _Alignas(64) _Atomic uint64_t generation; /* 0 while idle. A new value sends every thread through the slow path. */
    _Atomic(const void *) only_thread;
};

extern struct hook_switch hook_switch __attribute__((visibility("hidden")));

static inline uint64_t current_generation(void)
{
    return atomic_load_explicit(&hook_switch.generation, memory_order_relaxed);
}

static inline bool is_thread_wanted(void)
{
    const void *only_thread = atomic_load_explicit(&hook_switch.only_thread, memory_order_relaxed);
    return LIKELY(!only_thread) || only_thread == thread_self();
}

/* `now` is a fenced reading from the start of the hook, or 0 if the generation was not timed. */
void slow_hook(uintptr_t function, uintptr_t call_site, uintptr_t pc, uintptr_t sp, enum event_kind kind, uint64_t now);
