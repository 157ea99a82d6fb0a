/*
 * Each track is a sequence of packets with a clock of its own, whose timestamps are differences, and with names that
 * are sent once. So a slice takes about 23 bytes. The field numbers are those of Perfetto's trace.proto.
 */
#include "formats/perfetto.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "formats/pprof/wire.h"
#include "model/nodes.h"
#include "model/processes.h"
#include "model/sites.h"
#include "model/table.h"
#include "model/timeline.h"

/* clang-format off */
enum { TRACE_PACKET = 1 };
enum { PACKET_CLOCKS = 6, PACKET_TIME = 8, PACKET_SEQUENCE = 10, PACKET_EVENT = 11, PACKET_INTERNED = 12,
       PACKET_FLAGS = 13, PACKET_DEFAULTS = 59, PACKET_TRACK = 60, PACKET_SAMPLE = 66 };
enum { CLOCK_OF_WALL = 1, CLOCK_OF_TRACE = 6, CLOCK_OF_SEQUENCE = 64 };
enum { DEFAULTS_EVENT = 11, DEFAULTS_CLOCK = 58 };
enum { TRACK_UUID = 1, TRACK_NAME = 2, TRACK_PROCESS = 3, TRACK_THREAD = 4, TRACK_PARENT = 5, TRACK_COUNTER = 8 };
enum { OWNER_PID = 1, THREAD_TID = 2, THREAD_NAME = 5, PROCESS_COMMAND = 2, PROCESS_NAME = 6,
       COUNTER_UNIT = 3, UNIT_OF_BYTES = 3 };
enum { EVENT_TYPE = 9, EVENT_NAME = 10, EVENT_TRACK = 11, EVENT_OWN_NAME = 23, EVENT_NAME_TEXT = 23, EVENT_COUNTER_VALUE = 30 };
enum { SLICE_BEGIN = 1, SLICE_END = 2, COUNTER_READING = 4 };
enum { INTERNED_EVENT_NAME = 2, INTERNED_FUNCTION = 5, INTERNED_FRAME = 6, INTERNED_STACK = 7, INTERNED_BUILD_ID = 16,
       INTERNED_PATH = 17, INTERNED_MAPPING = 19 };
enum { ITEM_ID = 1, ITEM_TEXT = 2, STACK_FRAMES = 2, MAPPING_BUILD_ID = 2, MAPPING_PATH = 7, SAMPLE_IN_USER_MODE = 2 };
/* clang-format on */

struct trace_writer {
    const prof_profile *profile;
    struct buffer *out;
    struct buffer packet, message, item, text; /* scratch, from the outside in */
    uint64_t began_ns, last_uuid;
    uint64_t thread_track; /* of `thread`, or 0 */
    uint32_t thread;

    /* The sequence that is being written. */
    uint64_t sequence, now_ns;
    struct table interned; /* of struct interned_key; an id is an index plus one */
};

struct interned_key {
    uint32_t kind, subject;
};

/* ---- Packets ---- */

static void end_packet(struct trace_writer *writer)
{
    wire_put_number(&writer->packet, PACKET_SEQUENCE, writer->sequence);
    wire_put_message(writer->out, TRACE_PACKET, &writer->packet);
}

static void end_packet_at(struct trace_writer *writer, unsigned field, uint64_t ns)
{
    wire_put_message(&writer->packet, field, &writer->message);
    wire_put_varint(&writer->packet, PACKET_TIME << 3); /* even a zero */
    wire_put_varint(&writer->packet, ns > writer->now_ns ? ns - writer->now_ns : 0);
    writer->now_ns = ns > writer->now_ns ? ns : writer->now_ns;
    end_packet(writer);
}

static void begin_sequence(struct trace_writer *writer, uint64_t track)
{
    writer->sequence++;
    writer->now_ns = writer->began_ns;
    table_free(&writer->interned);
    writer->interned = (struct table){.item_size = sizeof(struct interned_key)};
    const uint64_t clocks[] = {CLOCK_OF_WALL, CLOCK_OF_TRACE, CLOCK_OF_SEQUENCE};
    for (size_t i = 0; i < ARRAY_LENGTH(clocks); i++)
        wire_put_numbers(&writer->message, 1,
                         (uint64_t[]){0, clocks[i], writer->began_ns, clocks[i] == CLOCK_OF_SEQUENCE}, 4);
    wire_put_message(&writer->packet, PACKET_CLOCKS, &writer->message);
    wire_put_number(&writer->item, EVENT_TRACK, track);
    wire_put_message(&writer->message, DEFAULTS_EVENT, &writer->item);
    wire_put_number(&writer->message, DEFAULTS_CLOCK, CLOCK_OF_SEQUENCE);
    wire_put_message(&writer->packet, PACKET_DEFAULTS, &writer->message);
    wire_put_number(&writer->packet, PACKET_FLAGS, 1); /* nothing is interned yet */
    end_packet(writer);
}

/* Returns whether it is new to the sequence. */
static bool intern(struct trace_writer *writer, struct interned_key key, uint32_t *id)
{
    size_t known = writer->interned.count;
    writer->out->failed |= !table_intern(&writer->interned, &key, id);
    ++*id;
    return writer->interned.count > known;
}

static void put_text(struct buffer *out, unsigned field, const char *text)
{
    wire_put_bytes(out, field, text, strlen(text));
}

static void put_interned_text(struct trace_writer *writer, unsigned field, uint32_t id, const char *text)
{
    wire_put_number(&writer->item, ITEM_ID, id);
    put_text(&writer->item, ITEM_TEXT, text);
    wire_put_message(&writer->message, field, &writer->item);
}

/* ---- Tracks ---- */

/* What is in `message` goes into the descriptor too. */
static uint64_t end_track(struct trace_writer *writer)
{
    wire_put_number(&writer->message, TRACK_UUID, ++writer->last_uuid);
    wire_put_message(&writer->packet, PACKET_TRACK, &writer->message);
    wire_put_message(writer->out, TRACE_PACKET, &writer->packet);
    return writer->last_uuid;
}

static uint64_t add_child_track(struct trace_writer *writer, uint64_t parent, const char *name)
{
    wire_put_number(&writer->message, TRACK_PARENT, parent);
    put_text(&writer->message, TRACK_NAME, name);
    return end_track(writer);
}

/* A pool of processes gets one above any that Linux gives. */
static uint32_t pid_of(const prof_profile *profile, uint32_t process)
{
    uint32_t pid = profile->processes[process].pid;
    if (!pid && profile->process_count > 1)
        return (1u << 23) + process;
    return pid ? pid : profile->heading.pid ? profile->heading.pid : 1;
}

/* A pool of threads has no id, and gets one above any that Linux gives. */
static uint32_t tid_of(const prof_profile *profile, uint32_t thread)
{
    return profile->contexts[thread].thread_id ? profile->contexts[thread].thread_id : (1u << 22) + thread;
}

/* With several, each gets a slice from its start to its end, since a brief one may have no event. */
static uint64_t add_process_track(struct trace_writer *writer, uint32_t index)
{
    const prof_profile *profile = writer->profile;
    const struct profiled_process *process = &profile->processes[index];
    const char *program = *process->program || profile->process_count > 1 ? process->program : profile->heading.program;
    wire_put_number(&writer->item, OWNER_PID, pid_of(profile, index));
    put_text(&writer->item, PROCESS_COMMAND, process->arguments);
    put_text(&writer->item, PROCESS_NAME, program);
    wire_put_message(&writer->message, TRACK_PROCESS, &writer->item);
    const uint64_t track = end_track(writer);
    if (profile->process_count > 1 && process_lifetime_ns(process) > 0) {
        begin_sequence(writer, add_child_track(writer, track, "lifetime"));
        wire_put_number(&writer->message, EVENT_TYPE, SLICE_BEGIN);
        put_text(&writer->message, EVENT_NAME_TEXT, *process->arguments ? process->arguments : program);
        end_packet_at(writer, PACKET_EVENT, process->began_unix_ns);
        wire_put_number(&writer->message, EVENT_TYPE, SLICE_END);
        end_packet_at(writer, PACKET_EVENT, process->end_unix_ns);
    }
    return track;
}

/* A thread's tracks come one after another. */
static uint64_t track_of_thread(struct trace_writer *writer, uint32_t thread)
{
    if (writer->thread_track && writer->thread == thread)
        return writer->thread_track;
    writer->thread = thread;
    wire_put_number(&writer->item, OWNER_PID, pid_of(writer->profile, writer->profile->contexts[thread].process));
    wire_put_number(&writer->item, THREAD_TID, tid_of(writer->profile, thread));
    put_text(&writer->item, THREAD_NAME, writer->profile->contexts[thread].thread_name);
    wire_put_message(&writer->message, TRACK_THREAD, &writer->item);
    return writer->thread_track = end_track(writer);
}

/* ---- Slices ---- */

/* `name` is NULL for the event's own. */
/* "waiting for table_lock, held by grow", as far as those are known. */
static void append_lock_wait(struct buffer *text, const prof_profile *profile, const struct timeline_event *event)
{
    const struct context *context = &profile->contexts[event->context];
    const char *lock = "a lock";
    for (uint32_t i = 0; i < context->label_count; i++)
        lock = strcmp(context->labels[i].key, LOCK_KEY) == 0 ? context->labels[i].value : lock;
    buffer_printf(text, "waiting for %s", lock);
    uint32_t holder = (uint32_t)event->detail;
    while (profile->nodes[holder].parent != ROOT_NODE &&
           function_is_standard(profile, &profile->functions[node_function(profile, holder)]))
        holder = profile->nodes[holder].parent;
    if (holder != ROOT_NODE)
        buffer_printf(text, ", held by %s", profile->functions[node_function(profile, holder)].name);
}

static void begin_slice(struct trace_writer *writer, const struct timeline_event *event, const char *name, uint64_t ns)
{
    const prof_profile *profile = writer->profile;
    uint32_t subject = event->kind == TIMELINE_SAMPLE ? profile->contexts[event->context].state
                       : event->kind == TIMELINE_CALL ? node_function(profile, event->subject)
                       : name                         ? 0
                                                      : event->subject,
             id;
    /* A wait's name goes with the event, since it has two parts. */
    if (event->kind == TIMELINE_LOCK_WAIT) {
        buffer_truncate(&writer->text, 0);
        append_lock_wait(&writer->text, profile, event);
        wire_put_number(&writer->message, EVENT_TYPE, SLICE_BEGIN);
        wire_put_bytes(&writer->message, EVENT_OWN_NAME, buffer_text(&writer->text), writer->text.size);
        end_packet_at(writer, PACKET_EVENT, ns);
        return;
    }
    if (intern(writer, (struct interned_key){event->kind, subject}, &id)) {
        buffer_truncate(&writer->text, 0);
        if (!name)
            event_append_name(&writer->text, profile, event);
        put_interned_text(writer, INTERNED_EVENT_NAME, id, name ? name : buffer_text(&writer->text));
        wire_put_message(&writer->packet, PACKET_INTERNED, &writer->message);
    }
    wire_put_number(&writer->message, EVENT_TYPE, SLICE_BEGIN);
    wire_put_number(&writer->message, EVENT_NAME, id);
    end_packet_at(writer, PACKET_EVENT, ns);
}

static void end_slice(struct trace_writer *writer, uint64_t ns)
{
    wire_put_number(&writer->message, EVENT_TYPE, SLICE_END);
    end_packet_at(writer, PACKET_EVENT, ns);
}

typedef const struct timeline_event *event_ref;

/* Slices of one track must nest. Those that don't, as of coroutines, move to the front, and their number is returned.
 */
static size_t put_slices(struct trace_writer *writer, uint64_t track, event_ref *events, size_t count)
{
    uint64_t *ends = malloc(count * sizeof *ends);
    size_t depth = 0, left = 0;
    writer->out->failed |= !ends;
    begin_sequence(writer, track);
    for (size_t i = 0; ends && i < count; i++) {
        event_ref event = events[i];
        while (depth > 0 && ends[depth - 1] <= event->start_ns)
            end_slice(writer, ends[--depth]);
        if (depth > 0 && event_end(event) > ends[depth - 1]) {
            events[left++] = event;
            continue;
        }
        begin_slice(writer, event,
                    gap_is_thinned(event)         ? "older events were thinned"
                    : event->kind == TIMELINE_GAP ? "older events were dropped"
                                                  : NULL,
                    event->start_ns);
        ends[depth++] = event_end(event);
    }
    while (depth > 0)
        end_slice(writer, ends[--depth]);
    free(ends);
    return left;
}

/* A sample stands for the time before it. */
static void put_states(struct trace_writer *writer, uint64_t track, const event_ref *samples, size_t count)
{
    const struct context *contexts = writer->profile->contexts;
    begin_sequence(writer, track);
    for (size_t first = 0, last; first < count; first = last + 1) {
        enum run_state state = contexts[samples[first]->context].state;
        for (last = first; last + 1 < count && contexts[samples[last + 1]->context].state == state &&
                           (samples[last + 1]->start_ns - samples[last]->start_ns) / 2 <= samples[last + 1]->value;)
            last++;
        uint64_t start = samples[first]->start_ns;
        begin_slice(writer, samples[first], state_words[state],
                    start > samples[first]->value ? start - samples[first]->value : 0);
        end_slice(writer, samples[last]->start_ns);
    }
}

/* ---- Samples and counters ---- */

static uint32_t intern_frame(struct trace_writer *writer, uint32_t function)
{
    const prof_profile *profile = writer->profile;
    uint32_t module = profile->functions[function].module, mapping, frame;
    if (intern(writer, (struct interned_key){INTERNED_MAPPING, module}, &mapping)) {
        const char *path = profile->modules[module].path;
        put_interned_text(writer, INTERNED_BUILD_ID, mapping, profile->modules[module].build_id);
        put_interned_text(writer, INTERNED_PATH, mapping, path + (*path == '/'));
        wire_put_numbers(
            &writer->message, INTERNED_MAPPING,
            (uint64_t[MAPPING_PATH + 1]){[ITEM_ID] = mapping, [MAPPING_BUILD_ID] = mapping, [MAPPING_PATH] = mapping},
            MAPPING_PATH + 1);
    }
    if (intern(writer, (struct interned_key){INTERNED_FRAME, function}, &frame)) {
        put_interned_text(writer, INTERNED_FUNCTION, frame, profile->functions[function].name);
        wire_put_numbers(&writer->message, INTERNED_FRAME, (uint64_t[]){0, frame, frame, mapping, function}, 5);
    }
    return frame;
}

static uint32_t intern_stack(struct trace_writer *writer, uint32_t node)
{
    uint32_t id;
    if (!intern(writer, (struct interned_key){INTERNED_STACK, node}, &id))
        return id;
    struct whole_stack stack;
    nodes_stack(writer->profile, node, &stack);
    for (size_t i = 0; i < stack.count; i++)
        stack.frames[i] = intern_frame(writer, writer->profile->frames[stack.frames[i]].function);
    wire_put_number(&writer->item, ITEM_ID, id);
    for (size_t i = stack.count; i-- > 0;)
        wire_put_number(&writer->item, STACK_FRAMES, stack.frames[i]);
    wire_put_message(&writer->message, INTERNED_STACK, &writer->item);
    wire_put_message(&writer->packet, PACKET_INTERNED, &writer->message);
    return id;
}

static void put_samples(struct trace_writer *writer, uint32_t thread, const event_ref *samples, size_t count)
{
    begin_sequence(writer, 0);
    for (size_t i = 0; i < count; i++) {
        const uint64_t fields[] = {0,
                                   0,
                                   pid_of(writer->profile, thread),
                                   tid_of(writer->profile, thread),
                                   intern_stack(writer, samples[i]->subject),
                                   SAMPLE_IN_USER_MODE};
        for (unsigned field = 1; field < ARRAY_LENGTH(fields); field++)
            wire_put_number(&writer->message, field, fields[field]);
        end_packet_at(writer, PACKET_SAMPLE, samples[i]->start_ns);
    }
}

static void put_counter(struct trace_writer *writer, uint64_t process, const event_ref *readings, size_t count)
{
    wire_put_number(&writer->item, COUNTER_UNIT, UNIT_OF_BYTES);
    wire_put_message(&writer->message, TRACK_COUNTER, &writer->item);
    begin_sequence(writer,
                   add_child_track(writer, process, writer->profile->timeline.names[readings[0]->subject].value));
    for (size_t i = 0; i < count; i++) {
        wire_put_number(&writer->message, EVENT_TYPE, COUNTER_READING);
        wire_put_varint(&writer->message, EVENT_COUNTER_VALUE << 3);
        wire_put_varint(&writer->message, readings[i]->value);
        end_packet_at(writer, PACKET_EVENT, readings[i]->start_ns);
    }
}

/* ---- The trace ---- */

enum track_kind {
    TRACK_OF_GAPS,
    TRACK_OF_COUNTER,
    TRACK_OF_SLICES,
    TRACK_OF_SAMPLES
};

struct track_key {
    uint32_t process, owner; /* a thread's first context, or a counter's name */
    enum track_kind kind;
};

struct sorting {
    const prof_profile *profile;
    const uint32_t *threads;
};

static struct track_key track_of(const struct sorting *sorting, event_ref event)
{
    uint32_t process = sorting->profile->contexts[event->context].process;
    if (event->kind == TIMELINE_GAP || event->kind == TIMELINE_COUNTER)
        return (struct track_key){process, event->subject,
                                  event->kind == TIMELINE_GAP ? TRACK_OF_GAPS : TRACK_OF_COUNTER};
    return (struct track_key){process, sorting->threads[event->context],
                              event->kind == TIMELINE_SAMPLE ? TRACK_OF_SAMPLES : TRACK_OF_SLICES};
}

static int by_track(const void *one, const void *other, void *sorting)
{
    event_ref a = *(const event_ref *)one, b = *(const event_ref *)other;
    struct track_key keys[] = {track_of(sorting, a), track_of(sorting, b)};
    int order = memcmp(&keys[0], &keys[1], sizeof *keys);
    return order ? order : (a > b) - (a < b);
}

static void put_track(struct trace_writer *writer, struct track_key key, uint64_t process, event_ref *events,
                      size_t count)
{
    if (key.kind == TRACK_OF_COUNTER) {
        put_counter(writer, process, events, count);
        return;
    }
    uint64_t owner = key.kind == TRACK_OF_GAPS ? process : track_of_thread(writer, key.owner);
    if (key.kind == TRACK_OF_SAMPLES) {
        put_states(writer, add_child_track(writer, owner, "state"), events, count);
        put_samples(writer, key.owner, events, count);
        return;
    }
    count =
        put_slices(writer, key.kind == TRACK_OF_GAPS ? add_child_track(writer, owner, "gaps") : owner, events, count);
    while (count > 0)
        count = put_slices(writer, add_child_track(writer, owner, "overlapping"), events, count);
}

static void put_tracks(struct trace_writer *writer, struct sorting *sorting, event_ref *events, size_t count)
{
    qsort_r(events, count, sizeof(event_ref), by_track, sorting);
    uint64_t process_track = 0;
    uint32_t next_process = 0;
    for (size_t first = 0, end; first < count && !writer->out->failed; first = end) {
        struct track_key key = track_of(sorting, events[first]), next;
        for (end = first + 1;
             end < count && (next = track_of(sorting, events[end]), memcmp(&key, &next, sizeof key) == 0);)
            end++;
        while (next_process <= key.process)
            process_track = add_process_track(writer, next_process++);
        put_track(writer, key, process_track, events + first, end - first);
    }
    while (next_process < writer->profile->process_count)
        add_process_track(writer, next_process++);
}

prof_status perfetto_write(const prof_profile *profile, struct buffer *out)
{
    const struct timeline *timeline = &profile->timeline;
    if (!timeline->is_recorded)
        return fail(PROF_ERR_UNAVAILABLE,
                    "The perfetto format shows a timeline, and this profile has none; record it with timeline=true");
    struct trace_writer writer = {profile, out, .began_ns = timeline_extent(profile).from_ns};
    uint32_t *threads = timeline_threads(profile);
    event_ref *events = malloc((timeline->event_count + 1) * sizeof(event_ref));
    for (size_t i = 0; events && i < timeline->event_count; i++)
        events[i] = &timeline->events[i];
    out->failed |= !threads || !events;
    begin_sequence(&writer, 0);
    if (threads && events)
        put_tracks(&writer, &(struct sorting){profile, threads}, events, timeline->event_count);
    struct buffer *scratch[] = {&writer.packet, &writer.message, &writer.item, &writer.text};
    for (size_t i = 0; i < ARRAY_LENGTH(scratch); i++) {
        out->failed |= scratch[i]->failed;
        buffer_free(scratch[i]);
    }
    table_free(&writer.interned);
    free(threads);
    free(events);
    return buffer_status(out);
}

/* Ours begin with a short packet of clocks. */
bool perfetto_recognises(const void *bytes, size_t size)
{
    const uint8_t *start = bytes;
    return size > 4 && start[0] == (TRACE_PACKET << 3 | 2) && start[2] == (PACKET_CLOCKS << 3 | 2) &&
           start[4] == (1 << 3 | 2);
}
