/*
 * Keeps our signal handlers off the program's stacks, any of which may be too small.
 *
 * Each thread gets a stack of ours, and our handlers do their work there. The kernel also puts its signal frame there,
 * unless the program has an alternate stack with room for one. To the program, sigaltstack shows only what it set.
 */
#pragma once
#include <stdbool.h>
#include <ucontext.h>

#include "interpose/interpose.h"
#include "process/thread_registry.h"

/* Before the others. From now on, threads that start during a session are provided with a stack. Not for handlers. */
void signal_stack_prepare(void);

/* The program's handlers that run on a tight alternate stack will block this signal. */
void signal_stack_keep_out(int sampling_signal);

/* For the calling thread, until it ends. False if there is no memory. Signal-safe, and keeps errno. */
bool signal_stack_provide(void);

/*
 * For a handler with SA_ONSTACK that blocks every signal: calls `work` on our stack, which is provided if the thread
 * has none yet. False, with nothing done, if there is no memory or the thread is ending.
 */
bool signal_stack_run(ucontext_t *context, void (*work)(void *argument), void *argument);

/*
 * Whether a signal might overrun the stack that another thread is on. Only a thread itself can set an alternate stack,
 * so the first signal to one that is older than the session lands where it runs. A thread's own stack has room for
 * that; a coroutine's may not, and nothing tells from outside where a running thread is. So this is true of every
 * such thread if the last look at the program's modules found coroutines. Don't look with the registry's lock held.
 */
void signal_stack_look_for_coroutines(void);
bool signal_stack_may_be_small(struct thread *thread);

/* ---- Between signal_stack.c, which runs in handlers, and signal_stack_control.c, which does not ---- */

struct signal_stack {
    char *base; /* NULL until it is first needed */
    _Atomic pid_t provided_to;
};

extern struct thread_part signal_stack_part;
extern size_t signal_stack_least_kept; /* ours takes the place of a smaller one of the program's */
extern const struct interposer signal_stack_interposers[2];

static inline bool signal_stack_is_provided(struct thread *thread)
{
    return ((const struct signal_stack *)thread_part_of(thread, &signal_stack_part))->provided_to == thread->tid;
}

void signal_stack_withdraw(struct thread *thread);
