/*
 * The stack is taken before the wait, when it delays nobody else. A wait's time may be recorded in several pieces, by
 * its own thread and by the controller; whoever swaps `since` owns the piece up to then.
 */
#include "collectors/locks/waits.h"

#include <errno.h>

#include "collectors/caller_entry.h"
#include "runtime/clock.h"

#define MAX_LISTED_WAITS 1024

/* `since` is a time in nanoseconds, shifted left to make room for this bit. */
#define ALREADY_COUNTED UINT64_C(1)
#define BEING_FILLED ALREADY_COUNTED

struct rcu_ptr locks_rcu;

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

static void add_piece(struct locks_recording *recording, struct stack_entry *entry, uint64_t since, uint64_t until_ns)
{
    uint64_t resumed_ns = recording->resumed_ns;
    uint64_t from_ns = since >> 1 > resumed_ns ? since >> 1 : resumed_ns;
    if (until_ns > from_ns)
        entry->values[WAITED_NS] += until_ns - from_ns;
    if (!(since & ALREADY_COUNTED))
        entry->values[WAITS]++;
}

OVERHEAD_CODE static struct stack_entry *find_entry(struct locks_recording *recording)
{
    int saved_errno = errno;
    profiler_enter();
    struct stack_entry *entry = caller_entry(recording->log.table);
    profiler_leave();
    errno = saved_errno;
    return entry;
}

OVERHEAD_CODE struct wait *wait_begin(struct wait *spare)
{
    struct rcu_read read = rcu_read_lock(&locks_rcu);
    struct locks_recording *recording = read.target;
    struct wait *wait = NULL;
    if (recording && caller_log_covers(&recording->log)) {
        wait = claim_listed_wait();
        wait = wait ? wait : spare;
        wait->generation = recording->generation;
        wait->entry = find_entry(recording);
        wait->since = clock_ns(CLOCK_MONOTONIC) << 1;
    }
    rcu_read_unlock(read);
    return wait;
}

OVERHEAD_CODE void wait_end(struct wait *wait, bool did_wait)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    uint64_t generation = wait->generation; /* first, since waits_carry_over changes it last */
    struct stack_entry *entry = wait->entry;
    struct rcu_read read = rcu_read_lock(&locks_rcu);
    uint64_t since = atomic_exchange(&wait->since, 0);
    struct locks_recording *recording = read.target;
    if (did_wait && recording && caller_log_covers(&recording->log))
        add_piece(recording, generation && generation == recording->generation ? entry : find_entry(recording), since,
                  now_ns);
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

void waits_settle(struct locks_recording *resumed)
{
    for (unsigned index = 0; index < listed_count; index++) {
        struct wait *wait = &listed[index].wait;
        uint64_t since = wait->since;
        struct stack_entry *entry = wait->entry;
        if (since <= BEING_FILLED || wait->generation != resumed->generation)
            continue;
        uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        if (atomic_compare_exchange_strong(&wait->since, &since, now_ns << 1 | ALREADY_COUNTED))
            add_piece(resumed, entry, since, now_ns);
    }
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
}
