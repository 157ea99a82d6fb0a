#include "collectors/sampler/wall_sampler.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/fork.h"
#include "collectors/sampler/attachment.h"
#include "collectors/sampler/libc_waits.h"
#include "collectors/sampler/overdue.h"
#include "collectors/sampler/run_queue.h"
#include "collectors/sampler/wait_files.h"
#include "process/background.h"
#include "unwind/unwind.h"

/* As the engines do, it keeps its rhythm between passes for a while, so that short ones are sampled fairly. */
#define IDLE_ROUNDS_BEFORE_REST 64

/* However many threads there are, it works at most one part in this many. */
#define DUTY_CYCLE 5

/* A thread that has waited for this many rounds is taken to wait still, and only now and then checked for waking. */
#define ROUNDS_BETWEEN_LOOKS 8

static struct background *wall_thread;
static unsigned users;
static atomic_bool resting, has_new_recording;

/* The wall sampler's own. */
static struct {
    uint64_t last_ns;
    uint64_t interval_ns;
    uint64_t due_ns; /* of the next; it wakes in between to watch blocks */
    uint64_t random;
    unsigned idle;
} rounds;

enum thread_activity {
    ACTIVITY_RUNNABLE,
    ACTIVITY_BLOCKED,
    ACTIVITY_HIDDEN,
    ACTIVITY_ENDED,
};

/* The file holds "running", or ends with the stack pointer and the program counter. */
static enum thread_activity read_activity(struct sampled_thread *thread, uintptr_t *pc, uintptr_t *sp)
{
    char text[256];
    if (wait_file_read(thread, text, sizeof text) <= 0)
        return ACTIVITY_HIDDEN;
    char *last = strrchr(text, ' ');
    if (!last)
        return ACTIVITY_RUNNABLE;
    *pc = strtoull(last, NULL, 16);
    *last = '\0';
    last = strrchr(text, ' ');
    *sp = last ? strtoull(last, NULL, 16) : 0;
    return *pc ? ACTIVITY_BLOCKED : ACTIVITY_ENDED;
}

static struct stack_key waiting_key(const struct sampled_thread *thread)
{
    const struct thread_state *state = thread->entry->state;
    uint32_t labels = state ? __atomic_load_n(&state->labels, __ATOMIC_ACQUIRE) : 0;
    return (struct stack_key){thread_identity_of(thread->entry), labels, SAMPLE_WAITING};
}

static struct stack_entry *find_blocked_stack(struct recording *recording, const struct sampled_thread *thread,
                                              uintptr_t pc, uintptr_t sp)
{
    static code_id frames[STACK_MAX_FRAMES];
    struct stack_key key = waiting_key(thread);
    size_t depth = 1;
    const struct thread_state *state = thread->entry->state;
    if (state && __atomic_load_n(&state->profiler_depth, __ATOMIC_RELAXED))
        frames[0] = CODE_OVERHEAD;
    else
        depth = libc_wait_trim(frames, unwind_blocked(pc, sp, frames, STACK_MAX_FRAMES));
    return stack_table_find(recording->table, key, frames, depth);
}

/* The entry for where the thread waits, or NULL if it does not. `ran_ns` is its CPU time since the last round. */
static struct stack_entry *find_wait(struct recording *recording, struct sampled_thread *thread, uint64_t ran_ns,
                                     uint64_t weight_ns)
{
    unsigned still_rounds = thread->wall.still_rounds = ran_ns == 0 ? thread->wall.still_rounds + 1 : 0;
    if (thread->wall.is_waiting && !thread->wall.looked_at_ns && still_rounds > ROUNDS_BETWEEN_LOOKS &&
        still_rounds % ROUNDS_BETWEEN_LOOKS != 0) {
        thread->wall.presumed_ns += weight_ns;
        return thread->wall.wait;
    }
    uintptr_t pc = 0, sp = 0;
    enum thread_activity activity = read_activity(thread, &pc, &sp);
    if (ran_ns > 0 || activity == ACTIVITY_BLOCKED)
        thread->wall.presumed_ns = 0;
    if (activity == ACTIVITY_BLOCKED)
        return ran_ns == 0 && thread->wall.is_waiting ? thread->wall.wait
                                                      : find_blocked_stack(recording, thread, pc, sp);
    if (activity == ACTIVITY_RUNNABLE && ran_ns == 0)
        run_queue_account_stall(recording, thread, weight_ns);
    if (activity == ACTIVITY_ENDED)
        attachment_drop(thread);
    if (activity != ACTIVITY_HIDDEN || ran_ns > weight_ns / 2)
        return NULL;
    if (errno != ESRCH && clock_ns(thread_cpu_clock(thread->tid, CPU_CLOCK_EXACT)) != 0)
        recording->troubles |= TROUBLE_WAITS_HIDDEN;
    const code_id unsampled = CODE_UNSAMPLED;
    return stack_table_find(recording->table, waiting_key(thread), &unsampled, 1);
}

static void sample_thread(struct recording *recording, struct sampled_thread *thread, uint64_t weight_ns)
{
    uint64_t cpu_ns = clock_ns(thread_cpu_clock(thread->tid, CPU_CLOCK_EXACT));
    if (cpu_ns == 0 && thread->cpu_since_ns != 0) {
        attachment_drop(thread);
        return;
    }
    if (recording->settings->clock != PROF_CLOCK_WALL)
        return;
    struct wall_view *view = &thread->wall;
    if (view->table_number != recording->table_number) {
        view->table_number = recording->table_number;
        view->wait = NULL;
        view->is_waiting = false;
    }
    uint64_t ran_ns = cpu_ns - view->cpu_ns;
    view->cpu_ns = cpu_ns;
    view->weight_since_ns += weight_ns;
    if (ran_ns > 0)
        run_queue_account(recording, thread, weight_ns);
    struct stack_entry *wait = find_wait(recording, thread, ran_ns, weight_ns);
    view->is_waiting = wait != NULL;
    if (wait) {
        view->wait = wait;
        add_sample(wait, weight_ns);
        add_event(recording, recording->source, wait, STATE_WAITING, weight_ns, 0);
    } else {
        recording_totals(recording, thread_identity_of(thread->entry))->values[TOTAL_RUNNABLE_NS] += weight_ns;
    }
}

static struct recording *wanting_recording(void)
{
    struct recording *recording = sampling_rcu.target;
    return recording && recording->needs_wall_sampler ? recording : NULL;
}

/* False if no recording wants the round. */
static bool begin_round(uint64_t weight_ns)
{
    thread_registry_lock();
    struct recording *recording = wanting_recording();
    if (recording) {
        attachment_find_threads(recording);
        recording->wall_sampled_ns += weight_ns;
        bool samples_waits = recording->settings->clock == PROF_CLOCK_WALL;
        rounds.interval_ns =
            samples_waits ? interval_after(recording, recording->wall_sampled_ns) : SPARSEST_INTERVAL_NS;
    }
    thread_registry_unlock();
    return recording != NULL;
}

/* The lock is taken for each thread in turn, so that a thread that starts or ends never waits for a whole round. */
static void sample_all(uint64_t weight_ns)
{
    FOR_EACH_SAMPLED_THREAD(thread) {
        thread_registry_lock();
        struct recording *recording = wanting_recording();
        if (recording && thread->recorded && !thread->wall.looked_at_ns)
            sample_thread(recording, thread, weight_ns);
        thread_registry_unlock();
    }
}

/*
 * An overdue thread leaves the rounds, and each look at it stands for the time since the last. The time between the
 * last round and its first look is dropped: the round after its last look makes up for that, on average.
 */
static uint64_t watch_thread(struct recording *recording, struct sampled_thread *thread)
{
    struct wall_view *view = &thread->wall;
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (view->looked_at_ns)
        sample_thread(recording, thread, now_ns - view->looked_at_ns);
    if (!thread->recorded) /* it has ended */
        return UINT64_MAX;
    uint64_t sleep_ns = overdue_update(recording, thread);
    if (thread->dense_interval_ns && !view->looked_at_ns)
        view->weight_since_ns += now_ns - rounds.last_ns;
    view->looked_at_ns = thread->dense_interval_ns ? now_ns : 0;
    return sleep_ns;
}

/* Returns how soon to do it again, which is UINT64_MAX if no block is watched. */
static uint64_t watch_blocks(void)
{
    uint64_t sleep_ns = UINT64_MAX;
    bool is_watching = true;
    FOR_EACH_SAMPLED_THREAD(thread) {
        thread_registry_lock();
        struct recording *recording = wanting_recording();
        is_watching = recording && recording->settings->slow_ns && open_blocks_exist;
        uint64_t wanted_ns = is_watching && thread->recorded ? watch_thread(recording, thread) : UINT64_MAX;
        uint64_t search_ns = is_watching ? overdue_search_interval(recording) : UINT64_MAX;
        thread_registry_unlock();
        if (!is_watching)
            break;
        sleep_ns = wanted_ns < sleep_ns ? wanted_ns : sleep_ns;
        sleep_ns = search_ns < sleep_ns ? search_ns : sleep_ns;
    }
    return sleep_ns;
}

static bool goes_to_rest(void)
{
    if (++rounds.idle < IDLE_ROUNDS_BEFORE_REST && rounds.last_ns != 0)
        return false;
    resting = true;
    thread_registry_lock();
    bool resumed_meanwhile = wanting_recording() != NULL;
    thread_registry_unlock();
    return !resumed_meanwhile;
}

/* False if it goes to rest. */
static bool take_round(uint64_t now_ns)
{
    uint64_t weight_ns = rounds.last_ns ? now_ns - rounds.last_ns : 0;
    if (begin_round(weight_ns)) {
        rounds.idle = 0;
        if (weight_ns > 0)
            sample_all(weight_ns);
    } else if (goes_to_rest()) {
        rounds.last_ns = rounds.due_ns = 0;
        return false;
    }
    rounds.last_ns = now_ns;
    return true;
}

static uint64_t take_step(void *unused)
{
    (void)unused;
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t sleep_ns = minus_or_zero(rounds.due_ns, now_ns);
    if (atomic_exchange(&has_new_recording, false) || sleep_ns == 0) {
        if (!take_round(now_ns))
            return BACKGROUND_UNTIL_WOKEN;
        sleep_ns = rounds.interval_ns / 2 + random_below(&rounds.random, rounds.interval_ns);
    }
    uint64_t watch_ns = watch_blocks();
    rounds.due_ns = now_ns + sleep_ns;
    sleep_ns = watch_ns < sleep_ns ? watch_ns : sleep_ns;
    uint64_t least_ns = (DUTY_CYCLE - 1) * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
    return sleep_ns > least_ns ? sleep_ns : least_ns;
}

/* A child may be forked at any point of this, and then runs it again. So nothing points at what is being freed. */
static void dismiss(void)
{
    background_stop(__atomic_exchange_n(&wall_thread, NULL, __ATOMIC_SEQ_CST));
    users = 0;
}

prof_status wall_sampler_acquire(void)
{
    static const struct fork_handlers handlers = {.in_child = dismiss};
    if (!fork_listen(&handlers))
        return fail_no_memory();
    if (users == 0) {
        libc_waits_prepare();
        wait_files_watch();
        rounds.last_ns = rounds.due_ns = 0;
        rounds.interval_ns = DENSEST_INTERVAL_NS;
        rounds.random = clock_ns(CLOCK_MONOTONIC);
        prof_status status = background_start("prof-sampler", take_step, NULL, &wall_thread);
        if (status != PROF_OK)
            return status;
    }
    users++;
    resting = true; /* so that the first resume cuts short a sleep at an older recording's rate */
    return PROF_OK;
}

void wall_sampler_release(void)
{
    if (--users == 0)
        dismiss();
}

void wall_sampler_wake(void)
{
    if (!resting || !atomic_exchange(&resting, false))
        return;
    has_new_recording = true;
    background_wake(wall_thread);
}
