#include "runtime/rcu.h"

#include <stddef.h>

#include "runtime/clock.h"

/* A visit takes microseconds, unless its thread has lost the CPU or a debugger holds it. */
#define SPINS 200
#define PATIENCE_NS (2 * NS_PER_S)

HOT_TLS uint8_t gate_usual_seat;

/* A seat is left when its number changes, and a count when it is 0. */
static bool is_left(const atomic_uint *place, unsigned seat_number)
{
    return seat_number ? *place != seat_number : *place == 0;
}

static bool wait_until_left(const atomic_uint *place, unsigned seat_number)
{
    for (int spin = 0; spin < SPINS; spin++)
        if (is_left(place, seat_number))
            return true;
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
    while (!is_left(place, seat_number)) {
        if (clock_ns(CLOCK_MONOTONIC) > deadline)
            return false;
        nap_ns(20 * NS_PER_US);
    }
    return true;
}

bool gate_drain(struct gate *gate)
{
    /* Newcomers count on the other side, so a busy gate still drains. Both sides may hold earlier visits. */
    for (int side = 0; side < 2; side++)
        if (!wait_until_left(&gate->standing[gate->phase++ & 1], 0))
            return false;
    for (size_t seat = 0; seat < GATE_SEATS; seat++) {
        unsigned number = gate->seats[seat].number;
        if (number % 2 != 0 && !wait_until_left(&gate->seats[seat].number, number))
            return false;
    }
    return true;
}

void gate_reset(struct gate *gate)
{
    gate->target = NULL;
    gate->standing[0] = 0;
    gate->standing[1] = 0;
    for (size_t seat = 0; seat < GATE_SEATS; seat++)
        atomic_store_explicit(&gate->seats[seat].number, 0, memory_order_relaxed);
}
