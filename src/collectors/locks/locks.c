/* The locks collector: time spent waiting for mutexes and read-write locks, and the number of waits, by stack. */
#include <stdlib.h>
#include <sys/single_threaded.h>

#include "base/error.h"
#include "collectors/locks/hooks.h"
#include "collectors/locks/waits.h"
#include "collectors/stacks.h"
#include "runtime/clock.h"

static uint64_t generations;

static bool is_wanted(const struct collector_settings *settings)
{
    return settings->collect & PROF_COLLECT_LOCKS;
}

static prof_status open_recording(const struct collector_settings *settings, void **opened)
{
    prof_status status = interpose(lock_hooks, LOCK_HOOKS);
    if (status != PROF_OK)
        return status;
    struct locks_recording *recording = calloc(1, sizeof *recording);
    if (!recording || caller_log_open(&recording->log, settings, settings->max_memory) != PROF_OK) {
        free(recording);
        return fail_no_memory();
    }
    recording->generation = ++generations;
    *opened = recording;
    return PROF_OK;
}

static void resume_recording(void *argument, bool new_pass)
{
    struct locks_recording *recording = argument;
    caller_log_resume(&recording->log, new_pass);
    recording->resumed_ns = clock_ns(CLOCK_MONOTONIC);
    locks_rcu.target = recording;
}

static void pause_recording(void *recording)
{
    waits_settle(recording);
    locks_rcu.target = NULL;
}

static void note_unseen(struct raw_sink *sink, bool saw_bare_futex, uint64_t waits)
{
    if (saw_bare_futex)
        sink->note_on(sink, NOTE_UNSEEN,
                      "The program waited on futexes of its own, as Rust's locks and C++'s atomic waits do. Those "
                      "waits are not counted as lock waits; clock=wall shows them.");
    else if (waits == 0 && !__libc_single_threaded)
        sink->note_on(sink, NOTE_UNSEEN,
                      "Only the C library's mutexes and read-write locks are watched. Spin locks, semaphores and locks "
                      "of the program's own making show no waits.");
}

static void snapshot(void *argument, struct raw_sink *sink, bool reset)
{
    struct locks_recording *recording = argument;
    if (locks_rcu.target == recording)
        waits_settle(recording);
    uint64_t ended = reset ? atomic_exchange(&recording->generation, 0) : 0;
    struct caller_snapshot stacks = caller_log_snapshot(&recording->log, &locks_rcu, reset);
    if (reset) {
        recording->generation = ++generations;
        waits_carry_over(recording, ended);
    }

    bool saw_bare_futex = reset ? atomic_exchange(&recording->saw_bare_futex, false) : recording->saw_bare_futex;
    uint64_t waits = 0;
    /* Which locks are found busy differs from run to run, but every wait that happened is counted. */
    sink->declare(sink, PROF_METRIC_LOCK_WAIT, false);
    sink->declare(sink, PROF_METRIC_LOCK_COUNT, !saw_bare_futex && !has_overflowed(stacks.table, WAITS));
    announce_stacks(sink, stack_table_newest(stacks.table));
    for (struct stack_entry *entry = stack_table_newest(stacks.table); entry; entry = entry->older) {
        raw_node node = RAW_ROOT;
        waits += entry->values[WAITS];
        send_value(sink, entry, &node, PROF_METRIC_LOCK_WAIT, snapshot_value(stacks, &entry->values[WAITED_NS]));
        send_value(sink, entry, &node, PROF_METRIC_LOCK_COUNT, snapshot_value(stacks, &entry->values[WAITS]));
    }
    note_unseen(sink, saw_bare_futex, waits);
    if (stacks.is_ours)
        stack_table_destroy(stacks.table);
}

static void close_recording(void *argument)
{
    struct locks_recording *recording = argument;
    if (!rcu_synchronize(&locks_rcu))
        return;
    stack_table_destroy(recording->log.table);
    free(recording);
}

static void abandon_recording(void *recording)
{
    rcu_after_fork(&locks_rcu);
    waits_forget();
    close_recording(recording);
}

const struct collector locks_collector = {
    .name = "locks",
    .is_wanted = is_wanted,
    .open = open_recording,
    .resume = resume_recording,
    .pause = pause_recording,
    .snapshot = snapshot,
    .close = close_recording,
    .abandon = abandon_recording,
};
