/*
 * The stack is taken before the wait, when it delays nobody else. A wait's time may be recorded in several pieces, by
 * its own thread and by the controller; whoever swaps `since` owns the piece up to then.
 */
#include "collectors/locks/waits.h"

#include <errno.h>

#include "collectors/locks/contention.h"
#include "collectors/timeline.h"
#include "runtime/clock.h"

#define MAX_LISTED_WAITS MOST_CONTENDERS

/* `since` is a time in nanoseconds, shifted left to make room for this bit. */
#define ALREADY_COUNTED UINT64_C(1)
#define BEING_FILLED ALREADY_COUNTED

static struct {
    _Alignas(64) struct wait wait;
} listed[MAX_LISTED_WAITS];
static atomic_uint listed_count;

static struct wait *claim_listed_wait(void)
{
    for (unsigned index = 0; index < MAX_LISTED_WAITS; index++) {
        struct wait *wait = &listed[index].wait;
        if (wait->since != 0 || !atomic_compare_exchange_strong(&wait->since, &(uint64_t){0}, BEING_FILLED))
            continue;
        for (unsigned count = listed_count; count <= index;)
            atomic_compare_exchange_weak(&listed_count, &count, index + 1);
        return wait;
    }
    return NULL;
}

/* What a piece needs of a wait, whose record may pass to another as soon as `since` is swapped. */
struct waiter {
    struct stack_entry *entry;
    code_id name;
    bool has_holder; /* whoever that is will be charged as much */
};

static struct waiter read_waiter(const struct wait *wait, const struct locks_recording *recording)
{
    return (struct waiter){wait->entry, wait->name, contention_is_charged(wait->contention, recording)};
}

static void add_piece(struct locks_recording *recording, struct waiter waiter, uint64_t since, uint64_t until_ns)
{
    uint64_t resumed_ns = recording->resumed_ns;
    uint64_t from_ns = since >> 1 > resumed_ns ? since >> 1 : resumed_ns;
    if (until_ns > from_ns) {
        waiter.entry->values[WAITED_NS] += until_ns - from_ns;
        if (!waiter.has_holder)
            lock_marker_entry(recording, waiter.name, CODE_UNKNOWN_HOLDER)->values[BLAMED_NS] += until_ns - from_ns;
    }
    if (!(since & ALREADY_COUNTED))
        waiter.entry->values[WAITS]++;
}

static struct ring_event event_of(const struct locks_recording *recording, const struct stack_entry *entry,
                                  uint64_t from_ticks, uint64_t until_ticks)
{
    uint64_t resumed_ticks = recording->resumed_ticks, start = from_ticks > resumed_ticks ? from_ticks : resumed_ticks;
    struct raw_context context = {.thread = entry->key.thread, .labels = entry->key.labels, .state = STATE_WAITING};
    return (struct ring_event){start, ticks_between(start, until_ticks), (uintptr_t)entry,
                               event_tag(recording->source, TIMELINE_LOCK_WAIT, context)};
}

static void write_event(const struct locks_recording *recording, struct ring_event event,
                        const struct stack_entry *holder)
{
    int saved_errno = errno;
    ring_add(&recording->timeline->ring, event, (uintptr_t)holder);
    errno = saved_errno;
}

static struct stack_entry *holder_for_event(struct locks_recording *recording, const struct wait *wait,
                                            struct waiter waiter, enum wait_outcome outcome)
{
    struct stack_entry *holder =
        waiter.has_holder ? contention_main_holder(wait->contention, recording, wait->began_ns) : NULL;
    return holder ? holder
                  : lock_marker_entry(recording, waiter.name,
                                      outcome == WAIT_GOT_LOCK ? CODE_UNKNOWN_HOLDER : CODE_STILL_HELD);
}

OVERHEAD_CODE struct wait *wait_begin(struct wait *spare, const void *lock)
{
    struct rcu_read read = rcu_read_lock(&locks_rcu);
    struct locks_recording *recording = read.target;
    struct wait *wait = NULL;
    if (recording && caller_log_covers(&recording->log)) {
        wait = claim_listed_wait();
        wait = wait ? wait : spare;
        code_id name = lock_name(recording, lock);
        atomic_store_explicit(&wait->generation, recording->generation, memory_order_release);
        atomic_store_explicit(&wait->name, name, memory_order_release);
        atomic_store_explicit(&wait->entry, lock_caller_entry(recording, name), memory_order_release);
        atomic_store_explicit(&wait->shown_ticks, recording->timeline ? ticks_now() : 0, memory_order_release);
        wait->began_ns = clock_ns(CLOCK_MONOTONIC);
        struct contention *contention = wait == spare ? NULL : contention_join(recording, lock, name, wait->began_ns);
        atomic_store_explicit(&wait->contention, contention, memory_order_release);
        wait->since = wait->began_ns << 1;
    }
    rcu_read_unlock(read);
    return wait;
}

OVERHEAD_CODE void wait_end(struct wait *wait, enum wait_outcome outcome)
{
    uint64_t now_ns = outcome == WAIT_REFUSED ? wait->began_ns : clock_ns(CLOCK_MONOTONIC);
    uint64_t generation = wait->generation; /* before the entry, since waits_carry_over changes it last */
    struct rcu_read read = rcu_read_lock(&locks_rcu);
    struct locks_recording *recording = read.target;
    struct waiter waiter = read_waiter(wait, recording);
    bool counts = outcome != WAIT_REFUSED && recording && caller_log_covers(&recording->log);
    /* While the table is being replaced, it is not known which of the two an entry is in. */
    bool is_shown = counts && recording->timeline && recording->generation;
    uint64_t now_ticks = is_shown ? ticks_now() : 0;
    uint64_t shown_ticks = is_shown ? atomic_exchange(&wait->shown_ticks, now_ticks) : 0;
    const struct stack_entry *holder = is_shown ? holder_for_event(recording, wait, waiter, outcome) : NULL;
    if (wait->contention)
        contention_leave(wait->contention, recording, now_ns, outcome == WAIT_GOT_LOCK);
    uint64_t since = atomic_exchange(&wait->since, 0);
    if (counts) {
        if (!generation || generation != recording->generation)
            waiter.entry = lock_caller_entry(recording, waiter.name);
        add_piece(recording, waiter, since, now_ns);
    }
    if (is_shown)
        write_event(recording, event_of(recording, waiter.entry, shown_ticks, now_ticks), holder);
    rcu_read_unlock(read);
}

OVERHEAD_CODE void wait_on_bare_futex(void)
{
    struct rcu_read read = rcu_read_lock(&locks_rcu);
    struct locks_recording *recording = read.target;
    if (recording && caller_log_covers(&recording->log) && !recording->saw_bare_futex)
        recording->saw_bare_futex = true;
    rcu_read_unlock(read);
}

void waits_settle(struct locks_recording *resumed, wait_visitor *show, void *argument)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    for (unsigned index = 0; index < listed_count; index++) {
        struct wait *wait = &listed[index].wait;
        uint64_t since = wait->since, shown_ticks = wait->shown_ticks;
        struct waiter waiter = read_waiter(wait, resumed);
        if (since <= BEING_FILLED || since >> 1 > now_ns || wait->generation != resumed->generation)
            continue;
        if (!atomic_compare_exchange_strong(&wait->since, &since, now_ns << 1 | ALREADY_COUNTED))
            continue;
        add_piece(resumed, waiter, since, now_ns);
        if (!resumed->timeline)
            continue;
        uint64_t now_ticks = ticks_now();
        struct ring_event event = event_of(resumed, waiter.entry, shown_ticks, now_ticks);
        const struct stack_entry *holder = lock_marker_entry(resumed, waiter.name, CODE_STILL_HELD);
        if (show)
            show(argument, event, holder);
        else if (atomic_compare_exchange_strong(&wait->shown_ticks, &shown_ticks, now_ticks))
            write_event(resumed, event, holder);
    }
    contentions_settle(resumed, now_ns, true);
}

/* If a record passes to another wait meanwhile, each swap either fails or is overwritten. */
void waits_carry_over(struct locks_recording *recording, uint64_t ended_generation)
{
    for (unsigned index = 0; index < listed_count; index++) {
        struct wait *wait = &listed[index].wait;
        uint64_t generation = ended_generation;
        if (wait->since <= BEING_FILLED || wait->generation != generation)
            continue;
        struct stack_entry *entry = wait->entry;
        struct stack_entry *copy = stack_table_find(recording->log.table, entry->key, entry->frames, entry->depth);
        if (atomic_compare_exchange_strong(&wait->entry, &entry, copy))
            atomic_compare_exchange_strong(&wait->generation, &generation, recording->generation);
    }
}

void waits_forget(void)
{
    for (; listed_count > 0; listed_count--)
        listed[listed_count - 1].wait.since = 0;
    contentions_forget();
}
