/*
 * The stacks on which probes take their rare paths, since the program's may be a coroutine's with little room. A thread
 * holds one only while it blocks signals. There is one more than were ever held at once, and they are permanent.
 */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* It lies at the top of its stack. */
struct spare_stack {
    _Alignas(64) atomic_bool is_taken;
    _Atomic(struct spare_stack *) next;
};

extern _Atomic(struct spare_stack *) spare_stacks;

/* Maps one for `link` if that is NULL. Only one thread may pass a given link. False if there is no memory. Signal-safe.
 */
bool spare_stack_provide(_Atomic(struct spare_stack *) *link);

void spare_stacks_after_fork(void);

#pragma GCC visibility pop
