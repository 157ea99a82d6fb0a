/*
 * A pointer in the style of RCU. Handlers and hooks read it without a lock. One writer at a time may replace it, and
 * then wait until no reader has the old value. Start from {0}.
 */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/thread.h"

#define RCU_READER_SLOTS 64

/*
 * A reader takes a slot, whose sequence number is odd while it reads. Threads keep to their own slots, so a read costs
 * one atomic operation on a cache line that nobody else writes. If every slot is taken, it joins a shared count.
 */
struct rcu_ptr {
    _Atomic(void *) target;
    atomic_uint phase;
    atomic_uint shared_counts[2];
    struct {
        _Alignas(64) atomic_uint sequence;
    } slots[RCU_READER_SLOTS];
};

struct rcu_read {
    void *target; /* may be NULL */
    atomic_uint *counter;
    unsigned next_sequence; /* for a slot, what it becomes; else RCU_SHARED_COUNT, which is odd */
};

#define RCU_SHARED_COUNT 1u

extern HOT_TLS uint8_t rcu_usual_slot;

/* Signal-safe. Unlock soon, even if the target is NULL. */
static inline __attribute__((always_inline)) struct rcu_read rcu_read_lock(struct rcu_ptr *ptr)
{
    for (unsigned tries = 0; tries < RCU_READER_SLOTS; tries++, rcu_usual_slot++) {
        atomic_uint *slot = &ptr->slots[rcu_usual_slot % RCU_READER_SLOTS].sequence;
        unsigned sequence = atomic_load_explicit(slot, memory_order_relaxed);
        if (sequence % 2 == 0 && atomic_compare_exchange_strong(slot, &sequence, sequence + 1))
            return (struct rcu_read){ptr->target, slot, sequence + 2};
    }
    atomic_uint *count = &ptr->shared_counts[ptr->phase & 1];
    ++*count;
    return (struct rcu_read){ptr->target, count, RCU_SHARED_COUNT};
}

static inline __attribute__((always_inline)) void rcu_read_unlock(struct rcu_read read)
{
    if (read.next_sequence == RCU_SHARED_COUNT)
        --*read.counter;
    else
        atomic_store_explicit(read.counter, read.next_sequence, memory_order_release);
}

/* Waits for the reads that began before the call. False if one is stuck: then what it holds must never be freed. */
bool rcu_synchronize(struct rcu_ptr *ptr);

/* In a forked child, where the other readers don't exist. It clears the target too. */
void rcu_after_fork(struct rcu_ptr *ptr);
