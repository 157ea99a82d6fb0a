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

/* With `slow`, blocks that matter are sampled apart. So the adaptive rounds slow down further, to keep to this share.
 */
#define DUTY_CYCLE_WHEN_WATCHING 250
#define SPARSEST_WHEN_WATCHING_NS (100 * NS_PER_MS)

/* Where many blocks get half way to being slow, they are sampled from there only while this share of a CPU allows. */
#define DUTY_CYCLE_HALF_WAY 500
#define MOST_WATCHING_DEBT_NS (4 * NS_PER_MS)

/* An overdue thread that stays in one wait has little more to show. */
#define SLOWER_WHILE_STILL 4

/* A thread that has waited for this many rounds is taken to wait still, and only now and then checked for waking. */
#define ROUNDS_BETWEEN_LOOKS 8

static struct background *wall_thread;
static unsigned users;
static atomic_bool resting, has_new_recording;

/* The wall sampler's own. */
static struct {
    uint64_t last_ns;
    uint64_t interval_ns;
    uint64_t due_ns;           /* of the next; it wakes in between to watch blocks */
    uint64_t cost_ns;          /* of a recent one */
    uint64_t overdue_until_ns; /* some thread has an overdue block */
    uint64_t search_ns;        /* see overdue_search_interval */
    uint64_t watching_debt_ns, watched_at_ns;
    uint64_t random;
    unsigned idle;
} rounds;

enum thread_activity {
    ACTIVITY_RUNNABLE,
    ACTIVITY_BLOCKED,
    ACTIVITY_HIDDEN,
    ACTIVITY_ENDED,
};

/*
 * The file holds "running", or a system call's number and arguments, the stack pointer and the program counter.
 * A thread that waits for the registry's lock waits only for this look, which holds it, and would be running otherwise.
 */
static enum thread_activity read_activity(struct sampled_thread *thread, uintptr_t *pc, uintptr_t *sp)
{
    char text[256];
    if (wait_file_read(thread, text, sizeof text) <= 0)
        return ACTIVITY_HIDDEN;
    char *last = strrchr(text, ' ');
    if (!last || thread_registry_has_lock_at(strtoull(strchr(text, ' '), NULL, 16)))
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
    /* That spares the reading of /proc, which is most of a look's cost. */
    bool has_only_run = view->looked_at_ns && greater(ran_ns, weight_ns) - lesser(ran_ns, weight_ns) <= weight_ns / 64;
    if (has_only_run)
        view->still_rounds = 0, view->presumed_ns = 0;
    else if (ran_ns > 0)
        run_queue_account(recording, thread, weight_ns);
    struct stack_entry *wait = has_only_run ? NULL : find_wait(recording, thread, ran_ns, weight_ns);
    view->is_waiting = wait != NULL;
    if (wait) {
        view->wait = wait;
        thread->last_source = 0;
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

static uint64_t choose_interval(const struct recording *recording)
{
    const struct collector_settings *settings = recording->settings;
    uint64_t interval_ns = settings->clock == PROF_CLOCK_WALL ? interval_after(recording, recording->wall_sampled_ns)
                                                              : SPARSEST_INTERVAL_NS;
    if (!settings->slow_ns || settings->hz > 0 || interval_ns < SPARSEST_INTERVAL_NS)
        return interval_ns;
    return greater(interval_ns, lesser(rounds.cost_ns * DUTY_CYCLE_WHEN_WATCHING, SPARSEST_WHEN_WATCHING_NS));
}

/* False if no recording wants the round. */
static bool begin_round(uint64_t weight_ns)
{
    thread_registry_lock();
    struct recording *recording = wanting_recording();
    if (recording) {
        attachment_find_threads(recording);
        recording->wall_sampled_ns += weight_ns;
        rounds.interval_ns = choose_interval(recording);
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

/* While any block is overdue, the other threads are looked at no less than usual. UINT64_MAX if rounds will do. */
static uint64_t own_interval(struct density density, uint64_t now_ns)
{
    if (density.is_overdue)
        rounds.overdue_until_ns = now_ns + 2 * density.interval_ns;
    uint64_t interval_ns =
        lesser(density.interval_ns, now_ns < rounds.overdue_until_ns ? SPARSEST_INTERVAL_NS : UINT64_MAX);
    return interval_ns < rounds.interval_ns * 2 / 3 ? interval_ns : UINT64_MAX;
}

/*
 * Rounds may have missed a block's first half altogether. The CPU clock says how much of it the thread was off the CPU,
 * and if it still waits, that was most likely here. This goes on the timeline only.
 */
static void add_early_wait(struct recording *recording, struct sampled_thread *thread, uint64_t age_ns, uint64_t now_ns)
{
    const struct wall_view *view = &thread->wall;
    uintptr_t pc = 0, sp = 0;
    uint64_t unseen_ns = lesser(age_ns, now_ns - rounds.last_ns), span_ns = now_ns - view->young_at_ns;
    if (recording->settings->clock != PROF_CLOCK_WALL || unseen_ns < DENSEST_INTERVAL_NS ||
        read_activity(thread, &pc, &sp) != ACTIVITY_BLOCKED)
        return;
    uint64_t ran_ns = clock_ns(thread_cpu_clock(thread->tid, CPU_CLOCK_EXACT)) - view->young_cpu_ns;
    double waited_share = span_ns > age_ns ? 1 : (double)minus_or_zero(span_ns, ran_ns) / (double)(span_ns + 1);
    add_event(recording, recording->source, find_blocked_stack(recording, thread, pc, sp), STATE_WAITING,
              (uint64_t)((double)unseen_ns * waited_share), 0);
}

/*
 * A thread that needs more looks leaves the rounds, and each stands for the time since the last. The time between the
 * last round and its first look is dropped: the round after its last look makes up for that, on average.
 */
static uint64_t watch_thread(struct recording *recording, struct sampled_thread *thread)
{
    struct wall_view *view = &thread->wall;
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    struct density density = overdue_update(recording, thread, rounds.watching_debt_ns < MOST_WATCHING_DEBT_NS);
    uint64_t interval_ns = own_interval(density, now_ns);
    bool is_apart = interval_ns != UINT64_MAX;
    if (view->looked_at_ns && view->is_waiting && view->still_rounds >= 2 && density.is_overdue)
        interval_ns = lesser(interval_ns * SLOWER_WHILE_STILL, greater(interval_ns, SPARSEST_INTERVAL_NS));
    if (view->looked_at_ns && is_apart) {
        view->look_due_ns = lesser(view->look_due_ns, view->looked_at_ns + interval_ns * 5 / 4);
        if (now_ns < view->look_due_ns)
            return lesser(view->look_due_ns - now_ns, density.changes_in_ns);
    }
    if (view->looked_at_ns) {
        sample_thread(recording, thread, now_ns - view->looked_at_ns);
    } else if (is_apart) {
        view->weight_since_ns += now_ns - rounds.last_ns;
        add_early_wait(recording, thread, density.age_ns, now_ns);
    }
    if (density.changes_in_ns != UINT64_MAX) {
        view->young_at_ns = now_ns;
        view->young_cpu_ns = clock_ns(thread_cpu_clock(thread->tid, CPU_CLOCK_EXACT));
    }
    view->looked_at_ns = is_apart ? now_ns : 0;
    if (!is_apart)
        return lesser(density.interval_ns, density.changes_in_ns);
    view->look_due_ns = now_ns + interval_ns * 3 / 4 + random_below(&rounds.random, interval_ns / 2);
    return lesser(view->look_due_ns - now_ns, density.changes_in_ns);
}

/* Most threads of a large pool are in no block, and are passed over without the lock. */
static bool may_need_watching(struct sampled_thread *thread, uint64_t now_ns)
{
    const struct open_blocks *open = thread_part_of(thread->entry, &open_blocks_part);
    return open->depth != 0 || thread->is_watched || now_ns < rounds.overdue_until_ns;
}

/* Returns how soon to do it again. The search goes on between passes, as the rounds do. */
static uint64_t watch_blocks(uint64_t now_ns)
{
    thread_registry_lock();
    const struct recording *resumed = wanting_recording();
    bool is_watching = resumed && resumed->settings->slow_ns;
    if (resumed)
        rounds.search_ns = is_watching ? overdue_search_interval(resumed) : UINT64_MAX;
    thread_registry_unlock();
    uint64_t sleep_ns = rounds.search_ns;
    if (!is_watching)
        return sleep_ns;
    FOR_EACH_SAMPLED_THREAD(thread) {
        if (!may_need_watching(thread, now_ns))
            continue;
        thread_registry_lock();
        struct recording *recording = wanting_recording();
        if (recording && recording->settings->slow_ns && thread->recorded)
            sleep_ns = lesser(sleep_ns, watch_thread(recording, thread));
        thread->is_watched = thread->wall.looked_at_ns || thread->dense_interval_ns;
        thread_registry_unlock();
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

static void charge_for_watching(uint64_t cost_ns, uint64_t now_ns)
{
    uint64_t debt_ns = minus_or_zero(rounds.watching_debt_ns, (now_ns - rounds.watched_at_ns) / DUTY_CYCLE_HALF_WAY);
    rounds.watching_debt_ns = lesser(debt_ns + cost_ns, MOST_WATCHING_DEBT_NS * 5 / 4);
    rounds.watched_at_ns = now_ns;
}

static uint64_t take_step(void *unused)
{
    (void)unused;
    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t sleep_ns = minus_or_zero(rounds.due_ns, now_ns), cost_ns = 0;
    if (atomic_exchange(&has_new_recording, false) || sleep_ns == 0) {
        if (!take_round(now_ns))
            return BACKGROUND_UNTIL_WOKEN;
        cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
        rounds.cost_ns = (7 * rounds.cost_ns + cost_ns) / 8;
        sleep_ns = rounds.interval_ns / 2 + random_below(&rounds.random, rounds.interval_ns);
    }
    rounds.due_ns = now_ns + sleep_ns;
    uint64_t watch_ns = watch_blocks(now_ns);
    if (watch_ns != UINT64_MAX) {
        uint64_t watching_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before - cost_ns;
        charge_for_watching(watching_ns, now_ns);
        cost_ns += watching_ns;
    }
    return greater(lesser(sleep_ns, watch_ns), (DUTY_CYCLE - 1) * cost_ns);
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
        rounds.search_ns = UINT64_MAX;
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
