/* Puts each pass of a scope or test on the timeline, as a block. */
#include <stdlib.h>

#include "base/error.h"
#include "collectors/collector.h"
#include "collectors/timeline.h"
#include "runtime/histogram.h"

struct passes_recording {
    const struct collector_settings *settings;
    uint32_t source;
    uint64_t count, total_ticks;
    struct histogram ticks;

    /* The pass that is open. */
    struct ring_event event; /* its length is that up to the last pause; its tag is 0 if there is none */
    const void *watched_thread;
    bool is_resumed;
};

static bool is_wanted(const struct collector_settings *settings)
{
    return settings->timeline && !settings->is_app_wide;
}

static prof_status open_recording(const struct collector_settings *settings, void **opened)
{
    struct passes_recording *recording = calloc(1, sizeof *recording);
    if (!recording)
        return fail_no_memory();
    recording->settings = settings;
    recording->source = timeline_new_source(settings->timeline);
    *opened = recording;
    return PROF_OK;
}

static void resume_recording(void *opened, bool new_pass)
{
    struct passes_recording *recording = opened;
    recording->is_resumed = true;
    if (!new_pass)
        return;
    struct raw_context context = {.thread = thread_identity(), .labels = this_thread.labels};
    recording->event = (struct ring_event){ticks_now(), .tag = event_tag(recording->source, TIMELINE_PASS, context)};
    recording->watched_thread = recording->settings->slow_ns ? thread_self() : NULL;
    if (recording->watched_thread)
        block_began(recording->event.start);
}

static void pause_recording(void *opened)
{
    struct passes_recording *recording = opened;
    recording->is_resumed = false;
    recording->event.value = ticks_between(recording->event.start, ticks_now());
}

static void end_pass(void *opened)
{
    struct passes_recording *recording = opened;
    struct timeline_recording *timeline = recording->settings->timeline;
    const struct ring_event event = recording->event;
    if (!event.tag)
        return;
    if (recording->watched_thread == thread_self())
        block_ended();
    recording->event.tag = 0;
    recording->count++;
    recording->total_ticks += event.value;
    recording->ticks.counts[histogram_bucket(event.value)]++;
    recording->ticks.max = event.value > recording->ticks.max ? event.value : recording->ticks.max;
    if (event.value >= timeline->slow_ticks)
        ring_keep_slow(&timeline->ring, event, recording->count);
    ring_add(&timeline->ring, event, 0);
}

static bool give_name(void *name, struct raw_sink *sink, uint64_t subject, uint64_t detail, struct raw_event *event)
{
    (void)sink, (void)subject, (void)detail;
    event->name = *(const uint32_t *)name;
    return true;
}

/* A test that hangs is saved before it is killed, and that is when its pass matters most. */
static void send_open_pass(const struct passes_recording *recording, struct raw_sink *sink, uint32_t name)
{
    const struct timeline_recording *timeline = recording->settings->timeline;
    struct ring_event open = recording->event;
    if (recording->is_resumed)
        open.value = ticks_between(open.start, timeline->snapshot_ticks);
    struct raw_event event = timeline_convert(timeline, &open);
    event.name = name;
    event.slow_number = open.value >= timeline->slow_ticks ? recording->count + 1 : 0;
    sink->declare_timeline(sink, recording->settings->slow_ns, event.slow_number != 0);
    sink->event(sink, &event);
}

/* Only app-wide sessions are reset. */
static void snapshot_recording(void *opened, struct raw_sink *sink, bool reset)
{
    (void)reset;
    struct passes_recording *recording = opened;
    const struct collector_settings *settings = recording->settings;
    uint32_t name = sink->event_name(sink, "", settings->pass_name);
    timeline_send(settings->timeline, sink, recording->source, give_name, &name);
    if (recording->event.tag)
        send_open_pass(recording, sink, name);
    sink->block_durations(sink, TIMELINE_PASS, settings->pass_name, &recording->ticks, recording->total_ticks,
                          ns_per_tick());
}

const struct collector passes_collector = {
    .name = "passes",
    .measures_nothing = true,
    .times_every_call = true,
    .is_wanted = is_wanted,
    .open = open_recording,
    .resume = resume_recording,
    .pause = pause_recording,
    .end_pass = end_pass,
    .snapshot = snapshot_recording,
    .close = free,
};
