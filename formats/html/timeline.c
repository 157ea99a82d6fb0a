#include "formats/html/timeline.h"

#include "base/units.h"
#include "formats/json.h"
#include "model/table.h"

/* What many events have in common. It is spelt out the first time, and from then on has a number. */
struct event_type {
    uint32_t kind_and_slow, subject, context, holder;
};

/* Base64 VLQ, without a sign: five bits in a letter, the lowest first, and the sixth says that more follow. */
static void append_number(struct buffer *out, uint64_t value)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char text[13];
    size_t length = 0;
    for (; value >= 32; value /= 32)
        text[length++] = letters[32 + value % 32];
    text[length++] = letters[value];
    buffer_append(out, text, length);
}

static void write_events(const struct timeline *timeline, uint64_t previous_ns, struct buffer *out)
{
    struct table types = {.item_size = sizeof(struct event_type)};
    json_number(out, "count", timeline->event_count);
    buffer_append_text(out, ",\"events\":\"");
    for (const struct timeline_event *event = timeline->events; event < timeline->events + timeline->event_count;
         event++) {
        struct event_type type = {(uint32_t)event->kind << 1 | event->is_slow, event->subject, event->context,
                                  event->kind == TIMELINE_LOCK_WAIT ? (uint32_t)event->detail : 0};
        size_t known = types.count;
        uint32_t number = 0;
        out->failed |= !table_intern(&types, &type, &number);
        append_number(out, number == known ? 0 : number + 1u);
        if (number == known) {
            append_number(out, type.kind_and_slow);
            append_number(out, type.subject);
            append_number(out, type.context);
            append_number(out, type.holder);
        }
        append_number(out, event->start_ns - previous_ns);
        append_number(out, event->value);
        previous_ns = event->start_ns;
    }
    buffer_append_char(out, '"');
    table_free(&types);
}

static void write_resolutions(struct resolutions resolutions, struct buffer *out)
{
    static const char *const keys[EVENT_SORTS] = {[SORT_SAMPLES] = "samples",
                                                  [SORT_READINGS] = "readings",
                                                  [SORT_LOCK_WAITS] = "lockWaits",
                                                  [SORT_SPANS] = "spans"};
    json_open(out, "resolutions", '[');
    for (size_t during = 0; during < 2; during++) {
        json_open(out, NULL, '{');
        for (size_t sort = 0; sort < EVENT_SORTS; sort++)
            json_number(out, keys[sort], resolutions.ns[sort][during]);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_gaps(const struct timeline *timeline, uint64_t origin_ns, struct buffer *out)
{
    json_open(out, "gaps", '[');
    for (const struct timeline_event *gap = timeline->events; gap < timeline->events + timeline->event_count; gap++) {
        if (gap->kind != TIMELINE_GAP)
            continue;
        json_open(out, NULL, '{');
        json_number(out, "from", gap->start_ns - origin_ns);
        json_number(out, "to", event_end(gap) - origin_ns);
        if (gap_is_thinned(gap))
            write_resolutions(gap_resolutions(gap), out);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_slow_block(const struct slow_block *block, uint32_t context, uint64_t origin_ns, struct buffer *out)
{
    json_open(out, NULL, '{');
    json_number(out, "start", block->event->start_ns - origin_ns);
    json_number(out, "duration", block->event->value);
    json_number(out, "kind", block->event->kind);
    json_number(out, "context", context);
    json_number(out, "number", block->event->detail);
    json_number(out, "median", block->median_ns);
    json_number(out, "usualCount", block->usual_count);
    json_open(out, "causes", '[');
    for (const struct slow_cause *cause = block->causes; cause < block->causes + block->cause_count; cause++) {
        json_open(out, NULL, '{');
        json_number(out, "extra", cause->extra_ns);
        json_number(out, "usual", cause->usual_ns);
        json_string(out, "state", cause->state == WAITING_FOR_LOCK ? "lock" : state_words[cause->state]);
        json_number(out, "node", cause->node);
        json_number(out, "depth", cause->depth);
        json_number(out, "holder", cause->holder);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

static void write_names(const struct timeline *timeline, struct buffer *out)
{
    json_open(out, "names", '[');
    for (size_t i = 0; i < timeline->name_count; i++) {
        json_open(out, NULL, '[');
        json_string(out, NULL, timeline->names[i].key);
        json_string(out, NULL, timeline->names[i].value);
        json_close(out, ']');
    }
    json_close(out, ']');
}

void html_write_timeline(const struct excerpt *excerpt, struct buffer *out)
{
    const struct timeline *recorded = &excerpt->whole->timeline;
    if (recorded->event_count == 0)
        return;
    struct time_range run = timeline_extent(excerpt->whole);
    /* A process that only waits at its end has no event there. */
    for (size_t i = 0; i < excerpt->whole->process_count; i++)
        if (excerpt->whole->processes[i].end_unix_ns > run.to_ns)
            run.to_ns = excerpt->whole->processes[i].end_unix_ns;
    json_open(out, "timeline", '{');
    json_number(out, "originMs", run.from_ns / NS_PER_MS);
    json_number(out, "originNs", run.from_ns % NS_PER_MS);
    json_number(out, "length", run.to_ns - run.from_ns);
    json_number(out, "recorded", recorded->event_count);
    json_number(out, "slowLimit", recorded->slow_ns);
    json_number(out, "slowCount", recorded->slow_count);
    json_open(out, "slow", '[');
    for (size_t i = 0; i < excerpt->slow_count; i++)
        write_slow_block(&excerpt->slow[i], excerpt->slow_contexts[i], run.from_ns, out);
    json_close(out, ']');
    write_resolutions(excerpt->thinned.resolutions, out);
    write_gaps(&excerpt->shown.timeline, run.from_ns, out);
    write_names(&excerpt->shown.timeline, out);
    write_events(&excerpt->shown.timeline, run.from_ns, out);
    json_close(out, '}');
}
