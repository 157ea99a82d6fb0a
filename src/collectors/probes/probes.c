/* The probes collector: exact calls, by direct caller. A recording's probes are in only while it is resumed. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/error.h"
#include "base/fork.h"
#include "collectors/probes/plan.h"
#include "collectors/probes/recording.h"
#include "collectors/probes/routines.h"
#include "collectors/probes/spare_stacks.h"
#include "collectors/table.h"
#include "process/fence.h"
#include "process/large_stack.h"
#include "process/thread_events.h"
#include "runtime/float_state.h"
#include "runtime/pages.h"
#include "runtime/race_checker.h"
#include "runtime/waits.h"

#define OPEN_CALLS_SIZE (OPEN_CALLS * sizeof(struct open_call))

/* A thread inside dlopen takes this too. It comes before the registry's lock, and the symbols'. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct probe_recording *resumed;
static bool may_have_open_calls; /* of a pass that has ended; nothing tells when the last of those is gone */

static bool is_wanted(const struct collector_settings *settings)
{
    return settings->probes != NULL;
}

static bool is_required(const struct collector_settings *settings, bool mode_was_named)
{
    (void)settings, (void)mode_was_named;
    return true;
}

/* ---- Libraries that are loaded later ---- */

static prof_status update(void *set)
{
    probe_set_update(set);
    harvest_renew_callers();
    return PROF_OK;
}

static void follow_loader(struct probe_set *set)
{
    if (!probe_set_is_outdated(set))
        return;
    set->failed |= on_large_stack(update, set) != PROF_OK;
    probe_set_switch(set, true);
}

static void on_library(void)
{
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct float_state floats = float_state_reset();
    race_checker_look_away();
    pthread_mutex_lock(&lock);
    if (resumed)
        follow_loader(&resumed->set);
    pthread_mutex_unlock(&lock);
    race_checker_look_back();
    float_state_restore(floats);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

/* ---- Timing ---- */

/* These look at their return address to learn which module is asking. A timed function may end in a jump to one. */
static bool guard_loader_calls(struct probe_set *set)
{
    static const char *const names[] = {"dlopen", "dlmopen", "dlsym", "dlvsym"};
    for (size_t index = 0; index < ARRAY_LENGTH(names); index++)
        if (probe_set_add_hook(set, names[index], ROLE_RESTORE_RETURN_ADDRESS))
            return false;
    return true;
}

/* A timed call that is still open has its return stub, and may yet jump to one of those. */
static void end_guarding(struct probe_recording *recording)
{
    may_have_open_calls |= recording->is_timed && !harvest_saw_every_return();
    if (recording->set.is_timed && !may_have_open_calls)
        probe_set_remove_guards(&recording->set);
}

static prof_status prepare_timing(struct probe_recording *recording)
{
    if (!probe_control.open_calls && !(probe_control.open_calls = pages_map(OPEN_CALLS_SIZE)))
        return fail_no_memory();
    recording->why_untimed = routines_why_untimed();
    if (!recording->why_untimed && !guard_loader_calls(&recording->set))
        recording->why_untimed = "dlopen and dlsym could not be given the probes that hide the timing from them";
    recording->is_timed = !recording->why_untimed;
    ticks_measure_rate();
    if (recording->is_timed && recording->settings->timeline) {
        fence_prepare();
        recording->timeline_source = timeline_new_source(recording->settings->timeline);
    }
    return PROF_OK;
}

/* A thread that comes late finds its call missing, and lets it go untimed. */
static void forget_open_calls(void)
{
    madvise(probe_control.open_calls, OPEN_CALLS_SIZE, MADV_DONTNEED);
}

static void begin_timing(const struct probe_recording *recording)
{
    probe_control.timed_since = ticks_fenced();
    probe_control.watches_blocks = recording->settings->slow_ns != 0;
    probe_control.timeline_source = recording->timeline_source;
    probe_control.timeline = recording->settings->timeline;
    probe_control.timed_thread = recording->thread;
}

static bool another_thread_has_table(void)
{
    FOR_EACH_THREAD_ENTRY(thread) {
        const struct call_table *table = thread_part_of(thread, &call_table_part);
        if (table != own_call_table && table->is_claimed)
            return true;
    }
    return false;
}

static void leave_timeline(void)
{
    struct timeline_recording *timeline = atomic_exchange(&probe_control.timeline, NULL);
    if (!timeline)
        return;
    /* The fence may sleep. A thread that claims its table after this look finds the timeline gone. */
    if (another_thread_has_table())
        fence_all_threads();
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + WAIT_STUCK_NS;
    FOR_EACH_THREAD_ENTRY(thread) {
        struct call_table *table = thread_part_of(thread, &call_table_part);
        if (table != own_call_table)
            fence_await(&table->is_writing, &thread->tid, deadline);
        if (atomic_exchange(&table->is_writing, false))
            timeline->has_stuck_writer = true;
        else
            ring_writer_release(&timeline->ring, &table->writer);
        table->writer = (struct ring_writer){0};
    }
}

/* ---- A recording's life ---- */

static void close_recording(void *argument)
{
    struct probe_recording *recording = argument;
    if (recording->is_timed && !probe_control.timed_thread)
        forget_open_calls();
    probe_set_free(&recording->set);
    totals_free(&recording->totals);
    free(recording);
}

static prof_status prepare(struct probe_recording *recording)
{
    static const struct thread_listener listener; /* so that we hear of threads' ends */
    const struct collector_settings *settings = recording->settings;
    if (!spare_stack_provide(&spare_stacks))
        return fail_no_memory();
    thread_events_listen(&listener);
    harvest_prepare();
    routines_prepare();
    probe_control.on_library = on_library;
    recording->set.search = settings->probes;
    recording->set.is_timed = settings->latency || settings->timeline;
    prof_status status = recording->set.is_timed ? prepare_timing(recording) : PROF_OK;
    if (status != PROF_OK)
        return status;
    /* dlopen calls it just before the constructors, when the library is complete. */
    if (settings->probes->awaits_libraries)
        probe_set_add_hook(&recording->set, "_dl_catch_exception", ROLE_TELL_OF_LIBRARIES);
    update(&recording->set);
    return recording->set.failed ? fail_no_memory() : PROF_OK;
}

static void reset_locks(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    spare_stacks_after_fork();
}

static prof_status open_recording(const struct collector_settings *settings, void **opened)
{
    static const struct fork_handlers handlers = {.in_child = reset_locks};
    prof_status status = fork_listen(&handlers) ? plan_prepare() : fail_no_memory();
    if (status != PROF_OK)
        return status;
    struct probe_recording *recording = calloc(1, sizeof *recording);
    if (!recording)
        return fail_no_memory();
    recording->settings = settings;
    pthread_mutex_lock(&lock);
    status = prepare(recording);
    pthread_mutex_unlock(&lock);
    if (status == PROF_OK)
        *opened = recording;
    else
        close_recording(recording);
    return status;
}

static void resume_recording(void *argument, bool new_pass)
{
    struct probe_recording *recording = argument;
    bool is_first = !recording->thread;
    if (new_pass || is_first)
        recording->thread =
            recording->settings->threads == PROF_THREADS_CURRENT ? (uintptr_t)thread_self() : EVERY_THREAD;
    pthread_mutex_lock(&lock);
    resumed = recording;
    probe_control.troubles = 0;
    probe_control.max_memory = recording->settings->max_memory;
    probe_control.counted_thread = recording->thread;
    if (recording->is_timed)
        begin_timing(recording);
    harvest_begin(&recording->totals, recording->thread);
    if (is_first)
        harvest_restart_numbering();
    /* In this order, so that no library slips in between. */
    probe_set_switch(&recording->set, true);
    follow_loader(&recording->set);
    pthread_mutex_unlock(&lock);
}

/* The totals must not be taking the harvest. */
static void gather_leftovers(struct probe_recording *recording, struct call_totals *totals)
{
    recording->troubles |= atomic_exchange(&probe_control.troubles, 0);
    FOR_EACH_PROBE(&recording->set, module, probe)
    if (probe->site && probe->site->calls_without_edge)
        totals_add_overflow(totals, probe->site, atomic_exchange(&probe->site->calls_without_edge, 0));
}

static void stop_counting(struct probe_recording *recording)
{
    FOR_EACH_PROBE(&recording->set, module, probe)
    if (probe->site)
        probe->site->is_counted = false;
    resumed = NULL;
}

static void pause_recording(void *argument)
{
    struct probe_recording *recording = argument;
    pthread_mutex_lock(&lock);
    probe_set_switch(&recording->set, false);
    probe_control.timed_thread = probe_control.counted_thread = 0;
    leave_timeline();
    harvest_switch(NULL);
    end_guarding(recording);
    gather_leftovers(recording, &recording->totals);
    stop_counting(recording);
    pthread_mutex_unlock(&lock);
}

/* Threads that end meanwhile are harvested into other totals, so that they don't wait for names to be looked up. */
static void snapshot(void *argument, struct raw_sink *sink, bool reset)
{
    struct probe_recording *recording = argument;
    struct call_totals meanwhile = {0};
    pthread_mutex_lock(&lock);
    if (resumed == recording) {
        harvest_switch(&meanwhile);
        if (reset)
            harvest_restart_numbering();
        gather_leftovers(recording, &recording->totals);
    }
    if (recording->is_timed)
        ticks_measure_rate();
    report_probes(recording, &recording->totals, sink);
    if (reset && resumed == recording && recording->troubles & TROUBLE_NO_OPEN_CALL)
        forget_open_calls();
    if (reset) {
        totals_free(&recording->totals);
        recording->troubles &= TROUBLE_NO_STUB | TROUBLE_NO_MEMORY;
    }
    if (resumed == recording) {
        harvest_switch(&recording->totals);
        harvest_take_back(&meanwhile);
    }
    pthread_mutex_unlock(&lock);
}

/* The totals are left, since another thread may have been changing them. */
static void abandon_recording(void *argument)
{
    struct probe_recording *recording = argument;
    probe_control.timed_thread = probe_control.counted_thread = 0;
    probe_control.timeline = NULL;
    harvest_after_fork();
    if (resumed == recording) {
        may_have_open_calls |= recording->is_timed;
        probe_set_remove_after_fork(&recording->set);
        stop_counting(recording);
    } else if (recording->is_timed) {
        forget_open_calls();
    }
}

const struct collector probes_collector = {
    .name = "probes",
    .is_wanted = is_wanted,
    .is_required = is_required,
    .open = open_recording,
    .resume = resume_recording,
    .pause = pause_recording,
    .snapshot = snapshot,
    .close = close_recording,
    .abandon = abandon_recording,
};
