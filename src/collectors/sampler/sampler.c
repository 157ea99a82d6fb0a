/* The sampler, as the session sees it. */
#include "collectors/sampler/sampler.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "collectors/sampler/attachment.h"
#include "collectors/sampler/engines.h"
#include "collectors/sampler/signals.h"
#include "collectors/sampler/snapshot.h"
#include "collectors/sampler/wall_sampler.h"
#include "process/background.h"
#include "process/thread_events.h"
#include "unwind/unwind.h"

static const struct {
    enum sampler_trouble trouble;
    const char *note;
} trouble_notes[] = {
    {TROUBLE_FEW_DESCRIPTORS, "Timers sampled some threads, at a lower rate, so that perf events would leave the "
                              "program descriptors to spare. Raise ulimit -n if it is low."},
    {TROUBLE_EVENT_REFUSED, "Timers sampled some threads, at a lower rate, because perf events were refused for them."},
    {TROUBLE_EVENT_CLOSED, "The program closed the descriptors of perf events, so timers took over, at a lower rate."},
    {TROUBLE_NO_TIMER, "Some threads could get no timer, and their time is under [unsampled]. Raise ulimit -i."},
    {TROUBLE_NO_THREAD_LIST, "/proc/self/task could not be read, so threads that were already running are missing. "
                             "Mount /proc, and leave a descriptor free."},
    {TROUBLE_SMALL_STACKS, "Threads older than the session got no signal, because the program has coroutines, whose "
                           "stacks it might overrun. Start the session before the threads, or allow perf events."},
    {TROUBLE_PROCESS_TIMER, "Threads can have no timers here, so one signal serves the whole process. While a busy "
                            "thread can't take it, it interrupts a sleeping one. Raise ulimit -i, or let the sandbox "
                            "allow timer_create."},
    {TROUBLE_WAITS_HIDDEN, "Waits are under [unsampled], because /proc/self/task/*/syscall could not be read. The "
                           "kernel closes it to a process that has changed its user, and chroot hides it. Start the "
                           "program as the user that it runs as."},
};

/* Tells tables apart even when one takes the address of another. */
static unsigned tables_created;

static bool is_wanted(const struct collector_settings *settings)
{
    return (settings->collect & PROF_COLLECT_TIME) && settings->mode != PROF_MODE_TRACE;
}

static bool is_required(const struct collector_settings *settings, bool mode_was_named)
{
    (void)mode_was_named;
    return settings->engine != PROF_ENGINE_AUTO || settings->mode == PROF_MODE_COUNT;
}

static void free_recording(struct recording *recording)
{
    stack_table_destroy(recording->table);
    free(recording->engine_reason);
    free(recording);
}

static void release_threads(void)
{
    thread_registry_lock();
    attachment_close();
    thread_registry_unlock();
}

static prof_status acquire_threads(struct recording *recording)
{
    bool sees_new_threads = false;
    prof_status status = attachment_open(&sees_new_threads);
    if (status != PROF_OK)
        return status;
    const struct collector_settings *settings = recording->settings;
    recording->needs_wall_sampler =
        settings->clock == PROF_CLOCK_WALL || (!sees_new_threads && settings->threads == PROF_THREADS_ALL);
    status = recording->needs_wall_sampler ? wall_sampler_acquire() : PROF_OK;
    if (status != PROF_OK)
        release_threads();
    return status;
}

static prof_status open_recording(const struct collector_settings *settings, void **opened)
{
    struct recording *recording = calloc(1, sizeof *recording);
    if (!recording)
        return fail_no_memory();
    unwind_prepare();
    recording->settings = settings;
    recording->table = stack_table_create(settings->max_memory);
    recording->table_number = ++tables_created;
    prof_status status = recording->table ? PROF_OK : fail_no_memory();
    if (status == PROF_OK)
        status = engine_choose(settings->engine, &recording->engine, &recording->engine_reason);
    if (status == PROF_OK) {
        recording->adaptive_share = recording->engine->is_dense ? ADAPTIVE_SHARE : ADAPTIVE_SHARE_ON_TICKS;
        status = signal_claim(recording->engine->id, 0, &recording->signal);
    }
    if (status == PROF_OK)
        status = acquire_threads(recording);
    if (status != PROF_OK) {
        free_recording(recording);
        return status;
    }
    *opened = recording;
    return PROF_OK;
}

static void resume_recording(void *opened, bool new_pass)
{
    struct recording *recording = opened;
    if (!background_is_caller())
        thread_events_adopt();
    thread_registry_lock();
    attachment_resume(recording, new_pass);
    thread_registry_unlock();
    if (recording->needs_wall_sampler)
        wall_sampler_wake();
}

static void pause_recording(void *opened)
{
    thread_registry_lock();
    attachment_pause(opened);
    thread_registry_unlock();
}

prof_status sampler_give_up_signal(int number)
{
    thread_registry_lock();
    struct recording *recording = sampling_rcu.target;
    prof_status status = PROF_OK;
    int other;
    if (recording && recording->signal == number &&
        (status = signal_claim(recording->engine->id, number, &other)) == PROF_OK) {
        attachment_pause(recording);
        recording->signal = other;
        attachment_resume(recording, false);
    }
    thread_registry_unlock();
    return status;
}

int sampler_signal(void)
{
    return sampling_rcu.target ? sampling_signal : 0;
}

static void send_notes(const struct recording *recording, unsigned troubles, struct raw_sink *sink)
{
    for (size_t index = 0; index < ARRAY_LENGTH(trouble_notes); index++)
        if (troubles & trouble_notes[index].trouble)
            sink->note(sink, trouble_notes[index].note);
    if (!signal_is_ours(recording->signal))
        sink->note(sink, "The program replaced the handler of the sampling signal, and the time since is under "
                         "[unsampled]. Start the session after the program has set up its signals.");
}

/* Without room for a new table, the old one is emptied in place, and keeps its stacks. */
static void empty_table(struct stack_table *table)
{
    for (struct stack_entry *entry = stack_table_newest(table); entry; entry = entry->older)
        for (size_t index = 0; index < STACK_VALUES; index++)
            entry->values[index] = 0;
}

static void snapshot_recording(void *opened, struct raw_sink *sink, bool reset)
{
    struct recording *recording = opened;
    struct stack_table *table = recording->table;
    struct stack_table *fresh = reset ? stack_table_create(recording->settings->max_memory) : NULL;

    thread_registry_lock();
    if (sampling_rcu.target == recording) {
        attachment_settle(recording);
        attachment_find_threads(recording);
    }
    int64_t unseen_cpu_ns = recording->unseen_cpu_ns;
    unsigned troubles = recording->troubles;
    if (reset)
        recording->unseen_cpu_ns = 0;
    if (fresh) {
        recording->table = fresh;
        recording->table_number = ++tables_created;
    }
    thread_registry_unlock();
    bool unused = fresh && rcu_synchronize(&sampling_rcu);

    sink->mode = recording->settings->mode;
    sink->engine = recording->engine->name;
    sink->engine_reason = recording->engine_reason;
    sink->declare(sink, PROF_METRIC_TIME, false);
    sink->declare(sink, PROF_METRIC_SAMPLES, false);
    send_samples(recording, table, unseen_cpu_ns, sink);
    send_notes(recording, troubles, sink);
    if (unused)
        stack_table_destroy(table);
    else if (reset && !fresh)
        empty_table(table);
}

static void close_recording(void *opened)
{
    struct recording *recording = opened;
    if (recording->needs_wall_sampler)
        wall_sampler_release();
    release_threads();
    if (rcu_synchronize(&sampling_rcu))
        free_recording(recording);
}

/* The fork handlers of attachment.c and the wall sampler let go of the threads. */
static void abandon_recording(void *opened)
{
    sampling_rcu.target = NULL;
    free_recording(opened);
}

const struct collector sampler_collector = {
    .name = "sampler",
    .is_wanted = is_wanted,
    .is_required = is_required,
    .open = open_recording,
    .resume = resume_recording,
    .pause = pause_recording,
    .snapshot = snapshot_recording,
    .close = close_recording,
    .abandon = abandon_recording,
};
