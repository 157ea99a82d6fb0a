/* The sampler, as the session sees it. */
#include <stdlib.h>

#include "base/error.h"
#include "collectors/sampler/attachment.h"
#include "collectors/sampler/engines.h"
#include "collectors/sampler/remote_events.h"
#include "collectors/sampler/signals.h"
#include "collectors/sampler/snapshot.h"
#include "collectors/sampler/wall_sampler.h"
#include "collectors/stacks.h"
#include "process/background.h"
#include "process/signal_hooks.h"
#include "process/thread_events.h"
#include "unwind/unwind.h"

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

/* If its thread can't start, the time of those that needed it is noted as unsampled. */
static void use_remote_events(struct recording *recording)
{
    if (recording->may_open_events && !recording->uses_remote_events)
        recording->uses_remote_events = remote_events_acquire() == PROF_OK;
}

static prof_status acquire_threads(struct recording *recording)
{
    bool sees_new_threads = false;
    prof_status status = attachment_open(&sees_new_threads);
    if (status != PROF_OK)
        return status;
    const struct collector_settings *settings = recording->settings;
    recording->needs_wall_sampler = settings->clock == PROF_CLOCK_WALL || settings->slow_ns ||
                                    (!sees_new_threads && settings->threads == PROF_THREADS_ALL);
    status = recording->needs_wall_sampler ? wall_sampler_acquire() : PROF_OK;
    if (status != PROF_OK)
        release_threads();
    else if (settings->is_app_wide)
        use_remote_events(recording);
    return status;
}

/* After attachment_resume, which may have met threads that signals can't reach. Unlocks the registry. */
static void finish_resuming(struct recording *recording)
{
    bool lacks_rings = recording->lacks_rings;
    recording->lacks_rings = false;
    thread_registry_unlock();
    if (lacks_rings) {
        use_remote_events(recording);
        remote_events_wake();
    }
    remote_events_resume();
}

static prof_status give_up_signal(int number);
static int signal_in_use(void);

static prof_status open_recording(const struct collector_settings *settings, void **opened)
{
    static const struct signal_user user = {.number = signal_in_use, .give_up = give_up_signal};
    signal_hooks_set_user(&user);
    struct recording *recording = calloc(1, sizeof *recording);
    if (!recording)
        return fail_no_memory();
    unwind_prepare();
    recording->settings = settings;
    recording->table = stack_table_create(settings->max_memory);
    recording->table_number = ++tables_created;
    recording->timeline = settings->timeline;
    recording->source = timeline_new_source(settings->timeline);
    recording->first_ticks = settings->timeline ? ticks_now() : 0;
    prof_status status = recording->table ? PROF_OK : fail_no_memory();
    if (status == PROF_OK)
        status = engine_choose(settings, &recording->engine, &recording->engine_reason);
    if (status == PROF_OK) {
        recording->adaptive_share = recording->engine->is_dense ? ADAPTIVE_SHARE : ADAPTIVE_SHARE_ON_TICKS;
        recording->may_open_events = (settings->engine == PROF_ENGINE_AUTO || settings->engine == PROF_ENGINE_PERF) &&
                                     recording->engine->id != PROF_ENGINE_ITIMER;
        if (!recording->engine->is_silent)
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
    finish_resuming(recording);
    if (recording->needs_wall_sampler)
        wall_sampler_wake();
}

static void pause_recording(void *opened)
{
    thread_registry_lock();
    attachment_pause(opened);
    thread_registry_unlock();
}

/* Goes on with another signal, or with none. */
static prof_status replace_signal(struct recording *recording)
{
    int other = 0;
    prof_status status = signal_claim(recording->engine->id, recording->signal, &other);
    const struct engine *engine = status == PROF_OK            ? recording->engine
                                  : recording->may_open_events ? engine_without_signals(recording->settings->engine)
                                                               : NULL;
    if (!engine)
        return status;
    attachment_pause(recording);
    recording->engine = engine;
    recording->signal = engine->is_silent ? 0 : other;
    attachment_resume(recording, false);
    return PROF_OK;
}

static prof_status give_up_signal(int number)
{
    thread_registry_lock();
    struct recording *recording = sampling_rcu.target;
    if (!recording || recording->signal != number) {
        thread_registry_unlock();
        return PROF_OK;
    }
    prof_status status = replace_signal(recording);
    finish_resuming(recording);
    return status;
}

static int signal_in_use(void)
{
    return sampling_rcu.target ? sampling_signal : 0;
}

/* Without room for a new table, the old one is emptied in place, and keeps its stacks. */
static void empty_table(struct stack_table *table)
{
    for (struct stack_entry *entry = stack_table_newest(table); entry; entry = entry->older)
        for (size_t index = 0; index < STACK_VALUES; index++)
            entry->values[index] = 0;
}

static bool find_stack(void *unused, struct raw_sink *sink, uint64_t subject, uint64_t detail, struct raw_event *event)
{
    (void)unused, (void)detail;
    event->node = send_stack(sink, (const struct stack_entry *)(uintptr_t)subject);
    return true;
}

/* False if a handler is stuck. */
static bool wait_for_handlers(const struct recording *recording)
{
    bool have_left = rcu_synchronize(&sampling_rcu);
    if (!have_left && recording->timeline)
        recording->timeline->has_stuck_writer = true;
    return have_left;
}

static void snapshot_recording(void *opened, struct raw_sink *sink, bool reset)
{
    struct recording *recording = opened;
    struct stack_table *table = recording->table;
    const uint32_t source = recording->source;
    struct stack_table *fresh = reset ? stack_table_create(recording->settings->max_memory) : NULL;

    thread_registry_lock();
    if (sampling_rcu.target == recording) {
        attachment_settle(recording);
        attachment_find_threads(recording);
    }
    struct recorded recorded = {recording,
                                recording->engine,
                                table,
                                recording->signal,
                                recording->troubles,
                                recording->unseen_cpu_ns,
                                recording->lockstep_cpu_ns,
                                recording->has_run_delay};
    if (reset) {
        recording->unseen_cpu_ns = 0;
        recording->lockstep_cpu_ns = 0;
        recording->troubles &= ~(unsigned)(TROUBLE_RING_FULL | TROUBLE_RING_CUT_STACKS | TROUBLE_RING_NO_MEMORY);
    }
    if (fresh) {
        recording->table = fresh;
        recording->table_number = ++tables_created;
        recording->source = timeline_new_source(recording->timeline);
    }
    thread_registry_unlock();
    bool unused = fresh && wait_for_handlers(recording);

    sink->mode = recording->settings->mode;
    sink->declare(sink, PROF_METRIC_TIME, false);
    sink->declare(sink, PROF_METRIC_SAMPLES, false);
    send_samples(&recorded, sink);
    if (recording->timeline) {
        bool has_waits = recording->settings->clock == PROF_CLOCK_WALL;
        timeline_fit_samples(recording->timeline, has_waits ? 2 * SPARSEST_INTERVAL_NS : 0);
        timeline_send(recording->timeline, sink, source, find_stack, NULL);
    }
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
    if (recording->uses_remote_events)
        remote_events_release();
    release_threads();
    if (wait_for_handlers(recording))
        free_recording(recording);
}

/* The fork handlers of attachment.c and the wall sampler let go of the threads. */
static void abandon_recording(void *opened)
{
    const struct recording *recording = opened;
    sampling_rcu.target = NULL;
    stack_table_destroy(recording->table);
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
