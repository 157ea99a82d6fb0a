#include "formats/pprof/timeline.h"

#include <stdlib.h>

#include "base/array.h"
#include "formats/pprof/read_limits.h"
#include "model/timeline.h"

/* An event is these varints, in a row. Its start is counted from that of the event before it. */
enum event_field {
    EVENT_KIND_AND_SLOW,
    EVENT_START,
    EVENT_VALUE,
    EVENT_STACK,
    EVENT_NAME,
    EVENT_DETAIL, /* for a lock wait, the holder's stack plus one */
    EVENT_FIELDS
};

/* ---- Writing ---- */

struct stack_list {
    struct table known;
    stack_writer *put_stack;
    void *writer;
    struct buffer sample, *out;
};

static uint32_t number_stack(struct stack_list *stacks, struct sample stack)
{
    size_t known = stacks->known.count;
    uint32_t number = 0;
    stacks->out->failed |= !table_intern(&stacks->known, &stack, &number);
    if (stacks->known.count > known) {
        stacks->put_stack(stacks->writer, stack, &stacks->sample);
        wire_put_message(stacks->out, PROFILE_TIMELINE_STACK, &stacks->sample);
    }
    return number;
}

static void put_event(struct stack_list *stacks, const struct timeline_event *event, uint64_t previous_ns,
                      struct buffer *events)
{
    bool has_stack = event_has_stack(event), has_holder = event->kind == TIMELINE_LOCK_WAIT && event->detail;
    uint64_t fields[EVENT_FIELDS] = {
        [EVENT_KIND_AND_SLOW] = (uint64_t)event->kind << 1 | event->is_slow,
        [EVENT_START] = event->start_ns - previous_ns,
        [EVENT_VALUE] = event->value,
        [EVENT_STACK] = number_stack(stacks, (struct sample){has_stack ? event->subject : ROOT_NODE, event->context}),
        [EVENT_NAME] = has_stack ? 0 : event->subject,
    };
    fields[EVENT_DETAIL] = has_holder ? number_stack(stacks, (struct sample){.node = (uint32_t)event->detail}) + 1u
                                      : (uint64_t)event->detail;
    for (size_t field = 0; field < EVENT_FIELDS; field++)
        wire_put_varint(events, fields[field]);
}

void timeline_put(struct encoder *encoder, stack_writer *put_stack, void *writer, struct buffer *out)
{
    const struct timeline *timeline = &encoder->profile->timeline;
    struct stack_list stacks = {{.item_size = sizeof(struct sample)}, put_stack, writer, .out = out};
    struct buffer message = {0}, numbers = {0};
    wire_put_number(&message, TIMELINE_SLOW_NS, timeline->slow_ns);
    wire_put_number(&message, TIMELINE_SLOW_COUNT, timeline->slow_count);
    for (size_t i = 1; i < timeline->name_count; i++) {
        wire_put_varint(&numbers, encoder_string(encoder, timeline->names[i].key));
        wire_put_varint(&numbers, encoder_string(encoder, timeline->names[i].value));
    }
    wire_put_message(&message, TIMELINE_NAMES, &numbers);
    for (size_t i = 0; i < timeline->event_count; i++)
        put_event(&stacks, &timeline->events[i], i ? timeline->events[i - 1].start_ns : 0, &numbers);
    wire_put_message(&message, TIMELINE_EVENTS, &numbers);
    wire_put_message(out, PROFILE_TIMELINE, &message);
    table_free(&stacks.known);
    buffer_free(&stacks.sample);
    buffer_free(&message);
    buffer_free(&numbers);
}

/* ---- Reading ---- */

struct timeline_reader {
    struct decoder *decoder;
    const struct sample *stacks;
    size_t stack_count;
    uint32_t *names; /* the file's numbers start at 1 */
    size_t name_count, name_capacity;
    uint64_t previous_ns;
};

static void read_names(struct timeline_reader *reader, struct span rest)
{
    struct decoder *decoder = reader->decoder;
    for (uint64_t key, value;
         wire_next_varint(&decoder->source, &rest, &key) && wire_next_varint(&decoder->source, &rest, &value);) {
        struct label name = {.key = decoder_string(decoder, key, rest.at)};
        name.value = decoder_string(decoder, value, rest.at);
        if (reader->name_count == MAX_ENTRIES)
            source_fail(&decoder->source, rest.at, "the timeline has more names than the limit of %d", MAX_ENTRIES);
        else if (!ARRAY_RESERVE(reader->names, reader->name_capacity, reader->name_count + 1))
            source_fail_no_memory(&decoder->source);
        else
            reader->names[reader->name_count++] = profile_event_name(decoder->profile, name);
    }
}

/* False if it refers to what the file lacks. */
static bool add_event(struct timeline_reader *reader, const uint64_t fields[EVENT_FIELDS])
{
    uint64_t kind = fields[EVENT_KIND_AND_SLOW] >> 1, detail = fields[EVENT_DETAIL];
    reader->previous_ns = add_capped(reader->previous_ns, fields[EVENT_START]);
    if (kind >= TIMELINE_KINDS) /* of a later release */
        return true;
    if (fields[EVENT_STACK] >= reader->stack_count || fields[EVENT_NAME] > reader->name_count ||
        fields[EVENT_VALUE] > INT64_MAX || (kind == TIMELINE_LOCK_WAIT && detail > reader->stack_count))
        return false;
    struct sample stack = reader->stacks[fields[EVENT_STACK]];
    struct timeline_event event = {reader->previous_ns, fields[EVENT_VALUE], stack.node, stack.context,
                                   .kind = kind & TIMELINE_KIND_MASK};
    event.is_slow = (fields[EVENT_KIND_AND_SLOW] & 1) && event_is_block(&event);
    event.detail =
        (kind == TIMELINE_LOCK_WAIT && detail ? reader->stacks[detail - 1].node : detail) & TIMELINE_DETAIL_MASK;
    if (!event_has_stack(&event))
        event.subject = fields[EVENT_NAME] ? reader->names[fields[EVENT_NAME] - 1] : 0;
    profile_add_event(reader->decoder->profile, event);
    return true;
}

static void read_events(struct timeline_reader *reader, struct span rest)
{
    struct source *source = &reader->decoder->source;
    while (rest.at < rest.end && source->status == PROF_OK) {
        const uint8_t *place = rest.at;
        uint64_t fields[EVENT_FIELDS];
        size_t count = 0;
        while (count < EVENT_FIELDS && wire_next_varint(source, &rest, &fields[count]))
            count++;
        if (reader->decoder->profile->timeline.event_count == MAX_EVENTS)
            source_fail(source, place, "the timeline has more events than the limit of %d", MAX_EVENTS);
        else if (count < EVENT_FIELDS || !add_event(reader, fields))
            source_fail(source, place, "an event of the timeline is damaged");
    }
}

void timeline_read(struct decoder *decoder, const struct sample *stacks, size_t stack_count)
{
    struct timeline_reader reader = {decoder, stacks, .stack_count = stack_count};
    struct timeline *timeline = &decoder->profile->timeline;
    struct span rest = decoder->whole;
    for (struct field message; wire_next_field(&decoder->source, &rest, &message);) {
        timeline->is_recorded |= message.number == PROFILE_TIMELINE;
        for (struct field field;
             message.number == PROFILE_TIMELINE && wire_next_field(&decoder->source, &message.bytes, &field);) {
            if (field.number == TIMELINE_SLOW_NS)
                timeline->slow_ns = field.value;
            else if (field.number == TIMELINE_SLOW_COUNT)
                timeline->slow_count = field.value;
            else if (field.number == TIMELINE_NAMES)
                read_names(&reader, field.bytes);
            else if (field.number == TIMELINE_EVENTS)
                read_events(&reader, field.bytes);
        }
    }
    timeline_sort(decoder->profile);
    free(reader.names);
}
