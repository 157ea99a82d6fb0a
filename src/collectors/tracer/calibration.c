#include "collectors/tracer/calibration.h"

#include "collectors/tracer/hooks.h"
#include "collectors/tracer/timing.h"
#include "runtime/random.h"

#define CALLS 8
#define MEMORY 8 /* in rounds */
#define FIRST_ROUNDS (4 * MEMORY)

static _Alignas(64) _Atomic int64_t latest_hook_fine;

/* Through pointers, as the program's calls go through its PLT. */
static void (*volatile const enter)(void *, void *) = hook_enter;
static void (*volatile const leave)(void *, void *) = hook_exit;

void calibration_start(struct stopwatch *watch)
{
    watch->hook_fine = atomic_load_explicit(&latest_hook_fine, memory_order_relaxed);
    watch->calibration.due = watch->hook_fine <= 0 ? FIRST_ROUNDS : 0;
}

static ALWAYS_INLINE void work(volatile uint64_t *state)
{
    *state = mix_bits(mix_bits(*state));
}

OVERHEAD_CODE NEVER_INLINE static void work_with_hooks(volatile uint64_t *state)
{
    enter((void *)CALIBRATION_GOES_ON, NULL);
    work(state);
    leave((void *)CALIBRATION_GOES_ON, NULL);
}

OVERHEAD_CODE NEVER_INLINE static void work_without_hooks(volatile uint64_t *state)
{
    work(state);
}

/* Unrolled, since the end of a loop that seldom runs would be mispredicted. */
OVERHEAD_CODE void calibration_run(void)
{
    volatile uint64_t state = 1;
    enter((void *)CALIBRATION_BEGINS, NULL);
#pragma GCC unroll 8
    for (int call = 0; call < CALLS; call++)
        work_with_hooks(&state);
#pragma GCC unroll 8
    for (int call = 0; call < CALLS; call++)
        work_without_hooks(&state);
    enter((void *)CALIBRATION_ENDS, NULL);
}

/* Both halves did the same work: the first in two segments a call, and the second in one segment. */
static void finish_round(struct stopwatch *watch, uint64_t plain_ticks)
{
    struct calibration *round = &watch->calibration;
    int64_t found = ((int64_t)round->hooked_ticks - (int64_t)plain_ticks) * (1 << FINE_BITS) / (2 * CALLS - 1);
    int64_t known = watch->hook_fine;
    bool is_cold = round->due == ROUNDS_AFTER_PROBE;
    round->due -= round->due > 0;
    if (round->is_spoilt || is_cold)
        return;
    round->is_spoilt = true; /* for a round that a signal handler has interrupted with this one */
    watch->hook_fine = known <= 0 ? found : known + (found - known) / MEMORY;
    atomic_store_explicit(&latest_hook_fine, watch->hook_fine, memory_order_relaxed);
}

void calibration_record(struct trace *trace, struct event event, uint64_t now)
{
    struct stopwatch *watch = &trace->watch;
    struct calibration *round = &watch->calibration;
    struct segment segment = stopwatch_lap(trace, now);
    watch->overhead_fine += (int64_t)segment.ticks << FINE_BITS;
    trace->top->node->waiting_ticks += segment.waiting_ticks;
    if (event.function == CALIBRATION_BEGINS) {
        *round = (struct calibration){.due = round->due};
        return;
    }
    /* An interrupt takes longer than this. So may a clock that needs a system call, which has a wider limit. */
    uint64_t limit = ticks_come_from_counter() ? watch->rough_limit : watch->gap_limit / 4;
    round->is_spoilt |= ticks_between(watch->last, now) > limit;
    if (event.function == CALIBRATION_ENDS)
        finish_round(watch, segment.ticks);
    else
        round->hooked_ticks += segment.ticks;
}
