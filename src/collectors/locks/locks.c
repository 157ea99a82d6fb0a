/* The locks collector: the waits for mutexes and read-write locks, by lock and by the stacks of waiter and holder. */
#include <stdlib.h>
#include <sys/single_threaded.h>

#include "base/error.h"
#include "collectors/locks/contention.h"
#include "collectors/locks/hooks.h"
#include "collectors/locks/plain_mutex.h"
#include "collectors/locks/waits.h"
#include "collectors/timeline.h"
#include "runtime/clock.h"

static uint64_t generations;

static bool is_wanted(const struct collector_settings *settings)
{
    return settings->collect & PROF_COLLECT_LOCKS;
}

static prof_status open_recording(const struct collector_settings *settings, void **opened)
{
    plain_mutex_check();
    prof_status status = interpose(lock_hooks, LOCK_HOOKS);
    if (status != PROF_OK)
        return status;
    struct locks_recording *recording = calloc(1, sizeof *recording);
    if (!recording || caller_log_open(&recording->log, settings, settings->max_memory) != PROF_OK) {
        free(recording);
        return fail_no_memory();
    }
    recording->generation = recording->id = ++generations;
    recording->timeline = settings->timeline;
    recording->source = timeline_new_source(settings->timeline);
    *opened = recording;
    return PROF_OK;
}

static void resume_recording(void *argument, bool new_pass)
{
    struct locks_recording *recording = argument;
    caller_log_resume(&recording->log, new_pass);
    recording->resumed_ns = clock_ns(CLOCK_MONOTONIC);
    recording->resumed_ticks = recording->timeline ? ticks_now() : 0;
    contentions_settle(recording, recording->resumed_ns, false);
    locks_rcu.target = recording;
}

static void pause_recording(void *recording)
{
    waits_settle(recording, NULL, NULL);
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

static size_t first_frame(const struct stack_entry *entry)
{
    return entry->frames[0] != CODE_OVERFLOW;
}

static code_id lock_of(const struct stack_entry *entry)
{
    return first_frame(entry) ? entry->frames[0] : 0;
}

static raw_node node_of(struct raw_sink *sink, const struct stack_entry *entry)
{
    raw_node node = RAW_ROOT;
    for (size_t index = entry->depth; index-- > first_frame(entry);)
        node = sink->instruction(sink, node, entry->frames[index]);
    return node;
}

static void send_entry(struct raw_sink *sink, const struct stack_entry *entry, prof_metric metric, uint64_t value)
{
    if (value == 0)
        return;
    sink->lock = lock_of(entry);
    sink->add(sink, node_of(sink, entry),
              (struct raw_context){.thread = entry->key.thread, .labels = entry->key.labels}, metric, value);
    sink->lock = 0;
}

/* Both sides are read before any naming, which takes long enough for them to move on. Returns the number of waits. */
static uint64_t send_table(struct raw_sink *sink, struct caller_snapshot stacks)
{
    struct stack_entry *newest = stack_table_newest(stacks.table);
    uint64_t waits = 0, unblamed_ns = 0;
    for (struct stack_entry *entry = newest; entry; entry = entry->older) {
        uint64_t waited_ns = snapshot_value(stacks, &entry->values[WAITED_NS]);
        unblamed_ns += waited_ns;
        entry->values[WAITED_NS_AS_READ] = waited_ns;
        entry->values[BLAMED_NS_AS_READ] = snapshot_value(stacks, &entry->values[BLAMED_NS]);
    }
    for (struct stack_entry *entry = newest; entry; entry = entry->older)
        sink->expect(sink, entry->frames + first_frame(entry), entry->depth - first_frame(entry));
    /* A wait that was beginning or ending just then is on one side only. The totals are kept equal all the same. */
    for (struct stack_entry *entry = newest; entry; entry = entry->older) {
        uint64_t blamed_ns = entry->values[BLAMED_NS_AS_READ];
        blamed_ns = blamed_ns < unblamed_ns ? blamed_ns : unblamed_ns;
        unblamed_ns -= blamed_ns;
        waits += entry->values[WAITS];
        send_entry(sink, entry, PROF_METRIC_LOCK_WAIT, entry->values[WAITED_NS_AS_READ]);
        send_entry(sink, entry, PROF_METRIC_LOCK_COUNT, snapshot_value(stacks, &entry->values[WAITS]));
        send_entry(sink, entry, PROF_METRIC_LOCK_BLAME, blamed_ns);
    }
    if (unblamed_ns)
        sink->add(sink, sink->instruction(sink, RAW_ROOT, CODE_UNKNOWN_HOLDER), (struct raw_context){0},
                  PROF_METRIC_LOCK_BLAME, unblamed_ns);
    return waits;
}

/* It leaves the sink's lock set for the event. */
static bool resolve_wait(void *unused, struct raw_sink *sink, uint64_t waiter, uint64_t holder, struct raw_event *event)
{
    (void)unused;
    event->node = node_of(sink, (const struct stack_entry *)(uintptr_t)waiter);
    event->lock_holder = node_of(sink, (const struct stack_entry *)(uintptr_t)holder);
    sink->lock = lock_of((const struct stack_entry *)(uintptr_t)waiter);
    return true;
}

struct showing {
    const struct timeline_recording *timeline;
    struct raw_sink *sink;
};

/* For a flush, after which the wait goes on as one event. */
static void send_open_wait(void *argument, struct ring_event event, const struct stack_entry *holder)
{
    const struct showing *showing = argument;
    struct raw_event converted = timeline_convert(showing->timeline, &event);
    resolve_wait(NULL, showing->sink, event.subject, (uintptr_t)holder, &converted);
    showing->sink->event(showing->sink, &converted);
    showing->sink->lock = 0;
}

static void snapshot(void *argument, struct raw_sink *sink, bool reset)
{
    struct locks_recording *recording = argument;
    if (locks_rcu.target == recording)
        waits_settle(recording, reset ? NULL : send_open_wait, &(struct showing){recording->timeline, sink});
    uint32_t source = recording->source;
    uint64_t ended = reset ? atomic_exchange(&recording->generation, 0) : 0;
    struct caller_snapshot stacks = caller_log_snapshot(&recording->log, &locks_rcu, reset);
    if (reset) {
        recording->source = timeline_new_source(recording->timeline);
        recording->generation = ++generations;
        waits_carry_over(recording, ended);
        lock_names_forget(recording);
    }

    bool saw_bare_futex = reset ? atomic_exchange(&recording->saw_bare_futex, false) : recording->saw_bare_futex;
    /* Which locks are found busy differs from run to run, but every wait that happened is counted. */
    sink->declare(sink, PROF_METRIC_LOCK_WAIT, false);
    sink->declare(sink, PROF_METRIC_LOCK_COUNT, !saw_bare_futex && !has_overflowed(stacks.table, WAITS));
    sink->declare(sink, PROF_METRIC_LOCK_BLAME, false);
    note_unseen(sink, saw_bare_futex, send_table(sink, stacks));
    if (recording->timeline)
        timeline_send(recording->timeline, sink, source, resolve_wait, NULL);
    sink->lock = 0;
    if (stacks.is_ours)
        stack_table_destroy(stacks.table);
}

static void close_recording(void *argument)
{
    struct locks_recording *recording = argument;
    if (!rcu_synchronize(&locks_rcu)) {
        if (recording->timeline)
            recording->timeline->has_stuck_writer = true;
        return;
    }
    stack_table_destroy(recording->log.table);
    free(recording);
}

static void abandon_recording(void *argument)
{
    const struct locks_recording *recording = argument;
    rcu_after_fork(&locks_rcu);
    waits_forget();
    stack_table_destroy(recording->log.table);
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
