/* The heap collector: bytes and blocks allocated, those still live and those at the peak, by stack. */
#include <stdlib.h>

#include "base/error.h"
#include "collectors/heap/install.h"
#include "collectors/heap/recording.h"
#include "collectors/heap/sampling.h"
#include "collectors/heap/snapshot.h"

static bool is_wanted(const struct collector_settings *settings)
{
    return settings->collect & PROF_COLLECT_HEAP;
}

static void destroy(struct heap_recording *recording)
{
    live_table_destroy(recording->live);
    period_destroy(recording->period);
    free(recording);
}

static prof_status open_recording(const struct collector_settings *settings, void **opened)
{
    prof_status status = heap_hooks_install(settings->heap_interval);
    if (status != PROF_OK)
        return status;
    struct heap_recording *recording = calloc(1, sizeof *recording);
    if (!recording)
        return fail_no_memory();
    recording->interval = settings->heap_interval;
    recording->live = live_table_create(settings->max_memory, settings->heap_interval == SAMPLE_EVERYTHING);
    /* Stacks give way first: a lost stack leaves the totals exact, and a lost block does not. */
    caller_log_prepare(&recording->log, settings, settings->max_memory / 4 * 3);
    recording->period = period_create(recording->log.max_memory, 0);
    if (settings->timeline)
        recording->curves = curves_open(settings->timeline, &recording->levels);
    if (!recording->live || !recording->period || (settings->timeline && !recording->curves)) {
        curves_close(recording->curves);
        destroy(recording);
        return fail_no_memory();
    }
    *opened = recording;
    return PROF_OK;
}

static void resume_recording(void *argument, bool new_pass)
{
    struct heap_recording *recording = argument;
    if (new_pass) {
        recording->next = heap_recordings;
        heap_recordings = recording;
    }
    caller_log_resume(&recording->log, new_pass);
    if (recording->curves)
        curves_resume(recording->curves);
    heap_rcu.target = recording;
    sampling_set_interval(recording->interval);
}

static void pause_recording(void *argument)
{
    const struct heap_recording *recording = argument;
    sampling_set_interval(SAMPLE_NOTHING);
    heap_rcu.target = NULL;
    if (recording->curves)
        curves_pause(recording->curves);
}

/* False if a hook is stuck, and may still be using the recording. */
static bool withdraw(struct heap_recording *recording)
{
    _Atomic(struct heap_recording *) *link = &heap_recordings;
    while (*link && *link != recording)
        link = &(*link)->next;
    if (*link)
        *link = recording->next;
    return rcu_synchronize(&heap_rcu);
}

static void end_pass(void *recording)
{
    if (withdraw(recording))
        heap_settle(recording);
}

static void close_recording(void *argument)
{
    struct heap_recording *recording = argument;
    curves_close(recording->curves);
    if (withdraw(recording))
        destroy(recording);
}

static void abandon_recording(void *argument)
{
    struct heap_recording *recording = argument;
    sampling_set_interval(SAMPLE_NOTHING);
    rcu_after_fork(&heap_rcu);
    heap_recordings = NULL;
    live_table_abandon(recording->live);
    period_unmap(recording->period);
}

const struct collector heap_collector = {
    .name = "heap",
    .is_wanted = is_wanted,
    .open = open_recording,
    .resume = resume_recording,
    .pause = pause_recording,
    .end_pass = end_pass,
    .snapshot = heap_snapshot,
    .close = close_recording,
    .abandon = abandon_recording,
};
