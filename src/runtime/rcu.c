#include "runtime/rcu.h"

#include <stddef.h>

#include "runtime/clock.h"
#include "runtime/waits.h"

/* A read takes microseconds, unless its thread has lost the CPU or a debugger holds it. */
#define SPINS 200

HOT_TLS uint8_t rcu_usual_slot;

/* A slot is released when its sequence changes, and a count when it is 0. */
static bool is_released(const atomic_uint *counter, unsigned sequence)
{
    return sequence ? *counter != sequence : *counter == 0;
}

static bool wait_until_released(const atomic_uint *counter, unsigned sequence)
{
    for (int spin = 0; spin < SPINS; spin++)
        if (is_released(counter, sequence))
            return true;
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + WAIT_STUCK_NS;
    while (!is_released(counter, sequence)) {
        if (clock_ns(CLOCK_MONOTONIC) > deadline)
            return false;
        nap_ns(20 * NS_PER_US);
    }
    return true;
}

bool rcu_synchronize(struct rcu_ptr *ptr)
{
    /* New readers count on the other side, so the wait ends even under load. Both sides may hold earlier reads. */
    for (int side = 0; side < 2; side++)
        if (!wait_until_released(&ptr->shared_counts[ptr->phase++ & 1], 0))
            return false;
    for (size_t slot = 0; slot < RCU_READER_SLOTS; slot++) {
        unsigned sequence = ptr->slots[slot].sequence;
        if (sequence % 2 != 0 && !wait_until_released(&ptr->slots[slot].sequence, sequence))
            return false;
    }
    return true;
}

void rcu_after_fork(struct rcu_ptr *ptr)
{
    ptr->target = NULL;
    ptr->shared_counts[0] = 0;
    ptr->shared_counts[1] = 0;
    for (size_t slot = 0; slot < RCU_READER_SLOTS; slot++)
        atomic_store_explicit(&ptr->slots[slot].sequence, 0, memory_order_relaxed);
}
