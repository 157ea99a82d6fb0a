/* The zones collector, as the session sees it. */
#include <stdlib.h>

#include "base/error.h"
#include "collectors/collector.h"
#include "collectors/zones/hooks.h"
#include "runtime/arena.h"

struct zones_recording {
    const struct collector_settings *settings;
    struct zone_buffer *buffer;
    bool is_resumed;
};

static struct zone_buffer *create_buffer(const struct collector_settings *settings)
{
    struct zone_buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer)
        return NULL;
    buffer->generation = zone_hooks_new_generation();
    buffer->max_memory = settings->max_memory;
    buffer->timeline = settings->timeline;
    buffer->source = timeline_new_source(settings->timeline);
    return buffer;
}

static void free_buffer(struct zone_buffer *buffer)
{
    arena_destroy(buffer->arena);
    free(buffer);
}

/* Whether no hook uses it any more. */
static bool drain(const struct zone_buffer *buffer)
{
    if (zone_hooks_drain())
        return true;
    if (buffer->timeline)
        buffer->timeline->has_stuck_writer = true;
    return false;
}

static bool is_wanted(const struct collector_settings *settings)
{
    (void)settings;
    return true;
}

static prof_status open_recording(const struct collector_settings *settings, void **opened)
{
    if (!zone_hooks_prepare())
        return fail_no_memory();
    struct zones_recording *recording = calloc(1, sizeof *recording);
    struct zone_buffer *buffer = recording ? create_buffer(settings) : NULL;
    if (!buffer) {
        free(recording);
        return fail_no_memory();
    }
    *recording = (struct zones_recording){.settings = settings, .buffer = buffer};
    *opened = recording;
    return PROF_OK;
}

static void resume_recording(void *opened, bool new_pass)
{
    struct zones_recording *recording = opened;
    struct zone_buffer *buffer = recording->buffer;
    if (new_pass && recording->settings->threads == PROF_THREADS_CURRENT && buffer->only_thread != thread_self()) {
        buffer->only_thread = thread_self();
        buffer->generation = zone_hooks_new_generation();
    }
    recording->is_resumed = true;
    zone_hooks_watch(recording->settings->slow_ns != 0);
    zone_hooks_aim(buffer);
}

static void pause_recording(void *opened)
{
    struct zones_recording *recording = opened;
    recording->is_resumed = false;
    zone_hooks_aim(NULL);
}

static bool name_event(void *unused, struct raw_sink *sink, uint64_t subject, uint64_t detail, struct raw_event *event)
{
    (void)unused, (void)detail;
    struct zone_name *name = (struct zone_name *)(uintptr_t)subject;
    if (!name->sent)
        name->sent = sink->event_name(sink, "", name->text) + 1;
    event->name = name->sent - 1;
    return true;
}

static void send_buffer(const struct zone_buffer *buffer, struct raw_sink *sink)
{
    if (buffer->names && buffer->timeline)
        timeline_send(buffer->timeline, sink, buffer->source, name_event, NULL);
    if (buffer->names)
        ticks_measure_rate();
    for (struct zone_name *name = buffer->names; name; name = name->next) {
        struct histogram ticks;
        uint64_t total = zone_sum(name, &ticks);
        sink->block_durations(sink, TIMELINE_ZONE, name->text, &ticks, total, ns_per_tick());
        name->sent = 0;
    }
    if (buffer->lacked_memory)
        sink->note_on(sink, NOTE_DURATIONS, "Some zones are missing, for lack of memory; raise max_memory.");
    if (buffer->was_interrupted)
        sink->note_on(sink, NOTE_DURATIONS,
                      "Some zones in signal handlers are missing, because they interrupted the end of another zone.");
}

/* Without memory for a new buffer, the old one goes on, and the next period has its zones. */
static void snapshot_recording(void *opened, struct raw_sink *sink, bool reset)
{
    struct zones_recording *recording = opened;
    struct zone_buffer *buffer = recording->buffer;
    if (!reset || (!buffer->tables && !buffer->lacked_memory)) {
        if (!reset)
            send_buffer(buffer, sink);
        return;
    }
    struct zone_buffer *fresh = create_buffer(recording->settings);
    if (!fresh) {
        sink->note_on(sink, NOTE_DURATIONS, "The zones of this period count towards the next, because memory ran out.");
        return;
    }
    fresh->only_thread = buffer->only_thread;
    recording->buffer = fresh;
    if (recording->is_resumed)
        zone_hooks_aim(fresh);
    bool is_unused = drain(buffer);
    for (struct zone_table *table = buffer->tables; is_unused && buffer->timeline && table; table = table->next)
        ring_writer_release(&buffer->timeline->ring, &table->writer);
    send_buffer(buffer, sink);
    if (is_unused)
        free_buffer(buffer);
}

static void close_recording(void *opened)
{
    struct zones_recording *recording = opened;
    if (drain(recording->buffer))
        free_buffer(recording->buffer);
    free(recording);
}

static void abandon_recording(void *opened)
{
    const struct zones_recording *recording = opened;
    zone_hooks_after_fork();
    if (drain(recording->buffer))
        arena_destroy(recording->buffer->arena);
}

const struct collector zones_collector = {
    .name = "zones",
    .measures_nothing = true,
    .is_wanted = is_wanted,
    .open = open_recording,
    .resume = resume_recording,
    .pause = pause_recording,
    .snapshot = snapshot_recording,
    .close = close_recording,
    .abandon = abandon_recording,
};
