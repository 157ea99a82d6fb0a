#include "session/recorder.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "collectors/jit_frames.h"
#include "collectors/timeline.h"
#include "model/check_frames.h"
#include "model/timeline.h"
#include "process/background.h"
#include "process/thread_registry.h"
#include "runtime/clock.h"
#include "symbols/symbols.h"

static const struct collector *const collectors[] = {COLLECTOR_TABLE(COLLECTOR_ADDRESS)};

static size_t open_count;

/* Switches on the macros of labels and zones. A pause leaves it on, for blocks that are still open at the resume. */
int prof_labels_wanted_;
static const struct recorder *last_resumed;

static void switch_macros_off(const struct recorder *recorder)
{
    if (last_resumed == recorder)
        __atomic_store_n(&prof_labels_wanted_, 0, __ATOMIC_RELAXED);
}

size_t recorders_open(void)
{
    return open_count;
}

prof_mode recorder_mode_for(const void *return_address)
{
    prof_mode mode = PROF_MODE_AUTO;
    for (size_t index = 0; index < COLLECTOR_COUNT && mode == PROF_MODE_AUTO; index++)
        if (collectors[index]->suggest_mode)
            mode = collectors[index]->suggest_mode(return_address);
    return mode == PROF_MODE_AUTO ? PROF_MODE_SAMPLE : mode;
}

static prof_status open_collector(struct recorder *recorder, size_t index)
{
    if (!collectors[index]->is_wanted(&recorder->settings))
        return PROF_OK;
    prof_status status = collectors[index]->open(&recorder->settings, &recorder->slots[index].recording);
    recorder->slots[index].is_open = status == PROF_OK;
    return status;
}

static prof_status drop_collector(struct recorder *recorder, size_t index, prof_status failure)
{
    const struct collector *collector = collectors[index];
    if (collector->is_required && collector->is_required(&recorder->settings, recorder->mode_was_named))
        return failure;
    if (collector->fall_back)
        collector->fall_back(&recorder->settings);
    struct buffer why = {0};
    buffer_printf(&why, "The %s collector was left out. %s", collector->name, prof_last_error());
    recorder->slots[index].why_dropped = buffer_take(&why);
    return recorder->slots[index].why_dropped ? PROF_OK : fail_no_memory();
}

static prof_status open_collectors(struct recorder *recorder)
{
    prof_status last_failure = PROF_OK;
    bool measures = false;
    jit_frames_watch();
    for (size_t index = 0; index < COLLECTOR_COUNT; index++) {
        if (collectors[index]->measures_nothing && !measures && last_failure != PROF_OK)
            return last_failure;
        prof_status status = open_collector(recorder, index);
        measures = measures || recorder->slots[index].is_open;
        if (status == PROF_OK)
            continue;
        last_failure = status;
        if ((status = drop_collector(recorder, index, status)) != PROF_OK)
            return status;
    }
    return PROF_OK;
}

static prof_status open_timeline(struct recorder *recorder)
{
    if (!recorder->timeline_memory)
        return PROF_OK;
    recorder->settings.timeline = timeline_open(recorder->timeline_memory, recorder->settings.slow_ns);
    return recorder->settings.timeline ? PROF_OK : fail_no_memory();
}

/* A forked child may look at any moment. */
static struct timeline_recording *take_timeline(struct recorder *recorder)
{
    return __atomic_exchange_n(&recorder->settings.timeline, NULL, __ATOMIC_SEQ_CST);
}

prof_status recorder_open(struct recorder *recorder)
{
    if (!thread_registry_open())
        return fail_no_memory();
    recorder->is_open = true;
    open_count++;
    recorder->time = (struct recorded_time){.start_unix_ns = clock_ns(CLOCK_REALTIME)};
    prof_status status = open_timeline(recorder);
    if (status == PROF_OK)
        status = open_collectors(recorder);
    if (status != PROF_OK)
        recorder_close(recorder);
    return status;
}

static uint64_t cpu_now(const struct recorder *recorder)
{
    uint64_t now = clock_ns(recorder->cpu_clock);
    if (recorder->cpu_clock != CLOCK_PROCESS_CPUTIME_ID)
        return now;
    uint64_t ours = background_cpu_ns();
    return now > ours ? now - ours : 0;
}

/* Adds the time since the clocks were last read. */
static void read_clocks(struct recorder *recorder)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC), cpu = cpu_now(recorder);
    recorder->time.elapsed_ns += now - recorder->resumed_at_ns;
    recorder->time.cpu_ns += cpu > recorder->resumed_at_cpu_ns ? cpu - recorder->resumed_at_cpu_ns : 0;
    recorder->resumed_at_ns = now;
    recorder->resumed_at_cpu_ns = cpu;
}

static void resume_collectors(struct recorder *recorder, bool timing_every_call, bool new_pass)
{
    for (size_t index = COLLECTOR_COUNT; index-- > 0;)
        if (recorder->slots[index].is_open && collectors[index]->times_every_call == timing_every_call)
            collectors[index]->resume(recorder->slots[index].recording, new_pass);
}

static void pause_collectors(struct recorder *recorder, bool timing_every_call)
{
    for (size_t index = 0; index < COLLECTOR_COUNT; index++)
        if (recorder->slots[index].is_open && collectors[index]->times_every_call == timing_every_call)
            collectors[index]->pause(recorder->slots[index].recording);
}

/* The clocks are read after most collectors have resumed, since that may take long with many threads. */
void recorder_resume(struct recorder *recorder, bool new_pass)
{
    if (recorder->is_resumed)
        return;
    recorder->is_resumed = true;
    if (new_pass) {
        recorder->time.passes++;
        recorder->cpu_clock = CLOCK_PROCESS_CPUTIME_ID;
        if (recorder->settings.threads == PROF_THREADS_CURRENT)
            pthread_getcpuclockid(pthread_self(), &recorder->cpu_clock);
    }
    resume_collectors(recorder, false, new_pass);
    last_resumed = recorder;
    __atomic_store_n(&prof_labels_wanted_, 1, __ATOMIC_RELAXED);
    if (recorder->settings.timeline && new_pass && recorder->time.passes == 1)
        recorder->time.start_unix_ns = timeline_begin(recorder->settings.timeline);
    recorder->resumed_at_cpu_ns = cpu_now(recorder);
    recorder->resumed_at_ns = clock_ns(CLOCK_MONOTONIC);
    resume_collectors(recorder, true, new_pass);
}

void recorder_pause(struct recorder *recorder)
{
    if (!recorder->is_resumed)
        return;
    recorder->is_resumed = false;
    pause_collectors(recorder, true);
    read_clocks(recorder);
    pause_collectors(recorder, false);
}

void recorder_end_pass(struct recorder *recorder)
{
    recorder_pause(recorder);
    switch_macros_off(recorder);
    for (size_t index = 0; index < COLLECTOR_COUNT; index++)
        if (recorder->slots[index].is_open && collectors[index]->end_pass)
            collectors[index]->end_pass(recorder->slots[index].recording);
}

static void add_heading(const struct recorder *recorder, prof_profile *profile)
{
    struct heading *heading = &profile->heading;
    heading->program = profile_string(profile, recorder->program ? recorder->program : program_invocation_short_name);
    heading->pid = (uint32_t)getpid();
    if (heading->start_unix_ns == 0)
        heading->start_unix_ns = recorder->time.start_unix_ns;
    heading->elapsed_ns += recorder->time.elapsed_ns;
    heading->cpu_ns += recorder->time.cpu_ns;
    heading->passes += recorder->time.passes;
    heading->clock = recorder->settings.clock;
}

static void recycle_numbers(const struct recorder *recorder)
{
    thread_registry_recycle();
    for (size_t index = 0; index < COLLECTOR_COUNT; index++)
        if (recorder->slots[index].is_open && collectors[index]->recycle)
            collectors[index]->recycle();
}

prof_status recorder_snapshot(struct recorder *recorder, prof_profile *profile, bool reset)
{
    struct raw_sink *sink;
    prof_status status = symbols_open_sink(profile, &sink);
    if (status != PROF_OK)
        return status;
    if (recorder->is_resumed)
        read_clocks(recorder);
    thread_registry_refresh_names();
    add_heading(recorder, profile);
    sink->passes = profile->heading.passes;
    if (reset) {
        recorder->time = (struct recorded_time){.start_unix_ns = clock_ns(CLOCK_REALTIME), .passes = 1};
        current_period++;
    }
    struct timeline_recording *timeline = recorder->settings.timeline;
    if (timeline)
        timeline_begin_snapshot(timeline, reset);
    for (size_t index = 0; index < COLLECTOR_COUNT; index++) {
        if (recorder->slots[index].is_open)
            collectors[index]->snapshot(recorder->slots[index].recording, sink, reset);
        if (recorder->slots[index].why_dropped)
            sink->note_on(sink, NOTE_LOST, recorder->slots[index].why_dropped);
    }
    if (timeline)
        timeline_end_snapshot(timeline, sink);
    if (sink->mode)
        profile->heading.mode = sink->mode;
    if (sink->heap_interval)
        profile->heading.heap_interval = sink->heap_interval;
    status = symbols_close_sink(sink);
    if (status == PROF_OK)
        status = profile_leave_out_check(profile);
    /* The passes of a scope gather in one profile. */
    if (status == PROF_OK && timeline)
        status = timeline_trim(profile, recorder->timeline_memory / sizeof(struct ring_event), MOST_SLOW_BLOCKS);
    if (reset && open_count == 1)
        recycle_numbers(recorder);
    return status == PROF_OK ? profile_status(profile) : status;
}

void recorder_begin_own_work(const struct recorder *recorder)
{
    for (size_t index = 0; index < COLLECTOR_COUNT; index++)
        if (recorder->slots[index].is_open && collectors[index]->begin_own_work)
            collectors[index]->begin_own_work();
}

void recorder_end_own_work(const struct recorder *recorder)
{
    for (size_t index = 0; index < COLLECTOR_COUNT; index++)
        if (recorder->slots[index].is_open && collectors[index]->end_own_work)
            collectors[index]->end_own_work();
}

void recorder_close(struct recorder *recorder)
{
    if (!recorder->is_open)
        return;
    recorder_pause(recorder);
    switch_macros_off(recorder);
    for (size_t index = COLLECTOR_COUNT; index-- > 0;) {
        if (atomic_exchange(&recorder->slots[index].is_open, false))
            collectors[index]->close(recorder->slots[index].recording);
        free(recorder->slots[index].why_dropped);
        recorder->slots[index].why_dropped = NULL;
    }
    timeline_close(take_timeline(recorder));
    recorder->is_open = false;
    open_count--;
    thread_registry_close();
}

void recorder_abandon(struct recorder *recorder)
{
    switch_macros_off(recorder);
    for (size_t index = 0; index < COLLECTOR_COUNT; index++)
        if (atomic_exchange(&recorder->slots[index].is_open, false) && collectors[index]->abandon)
            collectors[index]->abandon(recorder->slots[index].recording);
    timeline_abandon(take_timeline(recorder));
    recorder->is_open = recorder->is_resumed = false;
    /* Every recorder is abandoned at once. */
    open_count = 0;
}
