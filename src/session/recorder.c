#include "session/recorder.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "model/profile.h"
#include "process/background.h"
#include "runtime/clock.h"
#include "runtime/thread.h"
#include "symbols/symbols.h"

enum {
    TRACER,
    SAMPLER,
    HEAP,
    LOCKS,
    LABELS,
};

/* They pause in this order and resume in reverse, so those that measure time see none of the others' work. */
static const struct collector *const collectors[COLLECTOR_COUNT] = {
    [TRACER] = &tracer_collector, [SAMPLER] = &sampler_collector, [HEAP] = &heap_collector,
    [LOCKS] = &locks_collector,   [LABELS] = &labels_collector,
};

static size_t open_count;

size_t recorders_open(void)
{
    return open_count;
}

static bool was_asked_for(const struct recorder *recorder, size_t index)
{
    const struct collector_settings *settings = &recorder->settings;
    if (index == SAMPLER)
        return settings->engine != PROF_ENGINE_AUTO || settings->mode == PROF_MODE_COUNT;
    return index == TRACER && recorder->mode_was_named;
}

static prof_status open_collector(struct recorder *recorder, size_t index)
{
    if (!collectors[index]->is_wanted(&recorder->settings))
        return PROF_OK;
    prof_status status = collectors[index]->open(&recorder->settings, &recorder->slots[index].recording);
    recorder->slots[index].is_open = status == PROF_OK;
    return status;
}

static prof_status drop_collector(struct recorder *recorder, size_t index)
{
    struct buffer why = {0};
    buffer_printf(&why, "The %s collector was left out. %s", collectors[index]->name, prof_last_error());
    recorder->slots[index].why_dropped = buffer_take(&why);
    return recorder->slots[index].why_dropped ? PROF_OK : fail_no_memory();
}

static prof_status open_collectors(struct recorder *recorder)
{
    prof_status last_failure = PROF_OK;
    bool measures = false;
    for (size_t index = 0; index < COLLECTOR_COUNT; index++) {
        if (index == LABELS && !measures && last_failure != PROF_OK)
            return last_failure;
        prof_status status = open_collector(recorder, index);
        measures = measures || recorder->slots[index].is_open;
        if (status == PROF_OK)
            continue;
        last_failure = status;
        if (was_asked_for(recorder, index) || (status = drop_collector(recorder, index)) != PROF_OK)
            return status;
        if (index == TRACER)
            recorder->settings.mode = PROF_MODE_SAMPLE;
    }
    return PROF_OK;
}

prof_status recorder_open(struct recorder *recorder)
{
    recorder->is_open = true;
    open_count++;
    recorder->time = (struct recorded_time){.start_unix_ns = clock_ns(CLOCK_REALTIME)};
    prof_status status = open_collectors(recorder);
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

static void resume_collector(struct recorder *recorder, size_t index, bool new_pass)
{
    if (recorder->slots[index].is_open)
        collectors[index]->resume(recorder->slots[index].recording, new_pass);
}

static void pause_collector(struct recorder *recorder, size_t index)
{
    if (recorder->slots[index].is_open)
        collectors[index]->pause(recorder->slots[index].recording);
}

/*
 * The clocks are read inside the sampler's span, since arming threads may take long. They are outside the tracer's,
 * which would charge the reading to the scope's function.
 */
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
    for (size_t index = COLLECTOR_COUNT - 1; index > TRACER; index--)
        resume_collector(recorder, index, new_pass);
    recorder->resumed_at_cpu_ns = cpu_now(recorder);
    recorder->resumed_at_ns = clock_ns(CLOCK_MONOTONIC);
    resume_collector(recorder, TRACER, new_pass);
}

void recorder_pause(struct recorder *recorder)
{
    if (!recorder->is_resumed)
        return;
    recorder->is_resumed = false;
    pause_collector(recorder, TRACER);
    read_clocks(recorder);
    for (size_t index = TRACER + 1; index < COLLECTOR_COUNT; index++)
        pause_collector(recorder, index);
}

void recorder_end_pass(struct recorder *recorder)
{
    recorder_pause(recorder);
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
    if (recorder->slots[TRACER].is_open || recorder->slots[SAMPLER].is_open)
        heading->mode = recorder->settings.mode;
    if (recorder->slots[HEAP].is_open)
        heading->heap_interval = recorder->settings.heap_interval;
    if (recorder->slots[HEAP].is_open && heading->passes > 1)
        profile_note(profile, "The live figures add up what each pass left allocated as it ended, even if it was freed "
                              "later. To find a leak, put one scope around all the passes.");
}

prof_status recorder_snapshot(struct recorder *recorder, prof_profile *profile, bool reset)
{
    struct raw_sink *sink;
    prof_status status = symbols_open_sink(profile, &sink);
    if (status != PROF_OK)
        return status;
    if (recorder->is_resumed)
        read_clocks(recorder);
    thread_refresh_names();
    add_heading(recorder, profile);
    if (reset)
        recorder->time = (struct recorded_time){.start_unix_ns = clock_ns(CLOCK_REALTIME), .passes = 1};
    for (size_t index = 0; index < COLLECTOR_COUNT; index++) {
        if (recorder->slots[index].is_open)
            collectors[index]->snapshot(recorder->slots[index].recording, sink, reset);
        if (recorder->slots[index].why_dropped)
            sink->note(sink, recorder->slots[index].why_dropped);
    }
    status = symbols_close_sink(sink);
    return status == PROF_OK ? profile_status(profile) : status;
}

void recorder_close(struct recorder *recorder)
{
    if (!recorder->is_open)
        return;
    recorder_pause(recorder);
    for (size_t index = COLLECTOR_COUNT; index-- > 0;) {
        if (atomic_exchange(&recorder->slots[index].is_open, false))
            collectors[index]->close(recorder->slots[index].recording);
        free(recorder->slots[index].why_dropped);
        recorder->slots[index].why_dropped = NULL;
    }
    recorder->is_open = false;
    if (--open_count == 0)
        thread_forget_identities();
}

void recorder_abandon(struct recorder *recorder)
{
    for (size_t index = 0; index < COLLECTOR_COUNT; index++)
        if (atomic_exchange(&recorder->slots[index].is_open, false))
            collectors[index]->abandon(recorder->slots[index].recording);
    recorder->is_open = recorder->is_resumed = false;
    /* Every recorder is abandoned at once. */
    open_count = 0;
}
