#include "runtime/gate.h"

#include <stddef.h>

#include "runtime/clock.h"

/* A visit takes microseconds, unless its thread has lost the CPU or a debugger holds it. */
#define SPINS 200
#define PATIENCE_NS (2 * NS_PER_S)

static bool wait_until_empty(const atomic_uint *visitors)
{
    for (int spin = 0; spin < SPINS; spin++)
        if (*visitors == 0)
            return true;
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
    while (*visitors != 0) {
        if (clock_ns(CLOCK_MONOTONIC) > deadline)
            return false;
        struct timespec nap = timespec_of(20 * NS_PER_US);
        nanosleep(&nap, NULL);
    }
    return true;
}

bool gate_drain(struct gate *gate)
{
    /* Newcomers count on the other side, so a busy gate still drains. Both sides may hold earlier visits. */
    for (int side = 0; side < 2; side++)
        if (!wait_until_empty(&gate->visitors[gate->phase++ & 1]))
            return false;
    return true;
}

void gate_reset(struct gate *gate)
{
    gate->target = NULL;
    gate->visitors[0] = 0;
    gate->visitors[1] = 0;
}
