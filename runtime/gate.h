/*
 * A pointer that handlers and hooks use without a lock, and that one controller at a time can replace, knowing
 * afterwards that nobody still has the old one. Start from {0}.
 */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>

struct gate {
    _Atomic(void *) target;
    atomic_uint phase;
    atomic_uint visitors[2];
};

struct gate_visit {
    void *target; /* may be NULL */
    atomic_uint *visitors;
};

/* Signal-safe. Every visit must be left, soon, whether or not it found a target. */
static inline struct gate_visit gate_enter(struct gate *gate)
{
    atomic_uint *visitors = &gate->visitors[gate->phase & 1];
    ++*visitors;
    return (struct gate_visit){gate->target, visitors};
}

static inline void gate_leave(struct gate_visit visit)
{
    --*visit.visitors;
}

/* Waits for the visits that began before the call. False if one is stuck: then what it holds must never be freed. */
bool gate_drain(struct gate *gate);

/* In a forked child, where the other visitors don't exist. */
void gate_reset(struct gate *gate);
