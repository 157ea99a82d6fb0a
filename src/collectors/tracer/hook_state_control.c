/* The session's side of the hook states. */
#include <unistd.h>

#include "base/error.h"
#include "base/fork.h"
#include "collectors/tracer/hook_state.h"
#include "collectors/tracer/hooks.h"
#include "process/fence.h"
#include "process/thread_events.h"
#include "runtime/clock.h"
#include "runtime/waits.h"

static void reset_states(struct thread *thread)
{
    struct hook_state *state = thread_part_of(thread, &hook_states_part);
    if (state == own_state) {
        hooks_part();
        own_state = &no_state;
        atomic_signal_fence(memory_order_seq_cst);
        state->tid = 0;
    }
    for (; state; state = __atomic_exchange_n(&state->inner, NULL, __ATOMIC_RELAXED)) {
        state->quick_generation = NO_GENERATION;
        state->epoch = 0;
        state->trace = NULL;
        hook_state_leave(state);
    }
}

static void after_fork_in_child(void)
{
    FOR_EACH_THREAD_ENTRY(thread)
        if (thread != thread_own_if_known())
            reset_states(thread);
    for (struct hook_state *state = own_state; state && state != &no_state; state = state->inner)
        state->tid = gettid();
}

prof_status hook_states_prepare(void)
{
    static const struct fork_handlers handlers = {.in_child = after_fork_in_child};
    static const struct thread_listener listener = {.labels_changed = hooks_follow_labels};
    static bool is_prepared;
    if (is_prepared)
        return PROF_OK;
    thread_part_reserve(&hook_states_part, reset_states);
    if (!fork_listen(&handlers))
        return fail_no_memory();
    is_prepared = true;
    thread_events_listen(&listener);
    fence_prepare();
    return PROF_OK;
}

/* Its outermost state, or NULL if it is the caller or has run no hook. */
static const struct hook_state *hook_state_of_another(struct thread *thread)
{
    const struct hook_state *state = thread_part_of(thread, &hook_states_part);
    return state != own_state && state->tid == thread->tid ? state : NULL;
}

bool hook_states_drain(void)
{
    /* Claiming a state is a fence of its own, so threads that have none yet need no other. */
    bool is_shared = false;
    FOR_EACH_THREAD(thread)
        is_shared = is_shared || hook_state_of_another(thread);
    if (!is_shared)
        return true;
    fence_all_threads();
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + WAIT_STUCK_NS;
    /* An inner state is busy only while the one around it is. */
    FOR_EACH_THREAD(thread) {
        const struct hook_state *state = hook_state_of_another(thread);
        if (state && !fence_await(&state->busy, &state->tid, deadline))
            return false;
    }
    return true;
}
