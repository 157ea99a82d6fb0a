/*
 * A pointer that handlers and hooks use without a lock, and that one controller at a time can replace, knowing
 * afterwards that nobody still has the old one. Start from {0}.
 */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/thread.h"

#define GATE_SEATS 64

/*
 * A visitor takes a seat, whose number is odd while it is there. Threads keep to their own seats, so that a visit
 * costs one atomic operation on a line that nobody else writes. If every seat is taken, it joins a count.
 */
struct gate {
    _Atomic(void *) target;
    atomic_uint phase;
    atomic_uint standing[2];
    struct {
        _Alignas(64) atomic_uint number;
    } seats[GATE_SEATS];
};

struct gate_visit {
    void *target; /* may be NULL */
    atomic_uint *place;
    unsigned next_number; /* for a seat, what it becomes; else GATE_STANDING, which is odd */
};

#define GATE_STANDING 1u

extern HOT_TLS uint8_t gate_usual_seat;

/* Signal-safe. Every visit must be left, soon, whether or not it found a target. */
static inline __attribute__((always_inline)) struct gate_visit gate_enter(struct gate *gate)
{
    for (unsigned tries = 0; tries < GATE_SEATS; tries++, gate_usual_seat++) {
        atomic_uint *seat = &gate->seats[gate_usual_seat % GATE_SEATS].number;
        unsigned number = atomic_load_explicit(seat, memory_order_relaxed);
        if (number % 2 == 0 && atomic_compare_exchange_strong(seat, &number, number + 1))
            return (struct gate_visit){gate->target, seat, number + 2};
    }
    atomic_uint *standing = &gate->standing[gate->phase & 1];
    ++*standing;
    return (struct gate_visit){gate->target, standing, GATE_STANDING};
}

static inline __attribute__((always_inline)) void gate_leave(struct gate_visit visit)
{
    if (visit.next_number == GATE_STANDING)
        --*visit.place;
    else
        atomic_store_explicit(visit.place, visit.next_number, memory_order_release);
}

/* Waits for the visits that began before the call. False if one is stuck: then what it holds must never be freed. */
bool gate_drain(struct gate *gate);

/* In a forked child, where the other visitors don't exist. It clears the target too. */
void gate_reset(struct gate *gate);
