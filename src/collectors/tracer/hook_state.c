#include "collectors/tracer/hook_state.h"

struct hook_state no_state = {.busy = 1, .quick_generation = NO_GENERATION};
HOT_TLS struct hook_state *own_state = &no_state;
struct thread_part hook_states_part = {.size = (MAX_NESTING + 1) * sizeof(struct hook_state)};

/* A signal handler may claim and use the same state at any point of this, so no step undoes anything. */
static struct hook_state *claim(struct hook_state **place, struct hook_state *state, pid_t tid)
{
    __sync_bool_compare_and_swap(&state->quick_generation, 0, NO_GENERATION);
    state->is_inner = place != &own_state;
    state->tid = tid;
    return *place = state;
}

struct hook_state *hook_state_of_thread(void)
{
    if (own_state != &no_state)
        return own_state;
    struct thread *own = thread_own();
    return own ? claim(&own_state, thread_part_of(own, &hook_states_part), own->tid) : NULL;
}

struct hook_state *hook_state_inside(struct hook_state *outer)
{
    return outer->inner ? outer->inner : claim(&outer->inner, outer + 1, outer->tid);
}
