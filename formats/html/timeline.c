#include "formats/html/timeline.h"

#include <stdlib.h>

#include "base/units.h"
#include "formats/html/thinning.h"
#include "formats/json.h"
#include "model/table.h"

#define MOST_EVENTS 1250000 /* or the page is slow to open */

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

static void encode_events(const struct thinned_timeline *thinned, uint64_t previous_ns, struct buffer *out)
{
    struct table types = {.item_size = sizeof(struct event_type)};
    for (const struct timeline_event *event = thinned->events; event < thinned->events + thinned->count; event++) {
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
    table_free(&types);
}

static void write_resolutions(const struct thinned_timeline *thinned, struct buffer *out)
{
    static const char *const keys[EVENT_SORTS] = {[SORT_SAMPLES] = "samples",
                                                  [SORT_READINGS] = "readings",
                                                  [SORT_LOCK_WAITS] = "lockWaits",
                                                  [SORT_SPANS] = "spans"};
    json_open(out, "resolutions", '[');
    for (size_t during = 0; during < 2; during++) {
        json_open(out, NULL, '{');
        for (size_t sort = 0; sort < EVENT_SORTS; sort++)
            json_number(out, keys[sort], thinned->resolution_ns[sort][during]);
        json_close(out, '}');
    }
    json_close(out, ']');
}

struct slow_blocks {
    struct slow_block *items;
    size_t count;
};

/* How much an event takes is known only once it is written, so it may take a few tries. */
static prof_status write_events(const prof_profile *profile, struct slow_blocks slow, uint64_t origin_ns, size_t room,
                                struct buffer *out)
{
    size_t start = out->size;
    for (size_t most = MOST_EVENTS;;) {
        struct thinned_timeline thinned;
        prof_status status = timeline_thin(profile, slow.items, slow.count, most, &thinned);
        if (status != PROF_OK)
            return status;
        json_number(out, "count", thinned.count);
        write_resolutions(&thinned, out);
        buffer_append_text(out, ",\"events\":\"");
        encode_events(&thinned, origin_ns, out);
        buffer_append_char(out, '"');
        free(thinned.events);
        size_t size = out->size - start;
        if (size <= room || thinned.count > most || most == 0 || out->failed)
            return buffer_status(out);
        most = (size_t)(0.95 * (double)thinned.count * (double)room / (double)size);
        buffer_truncate(out, start);
    }
}

static void write_slow_block(const struct slow_block *block, uint64_t origin_ns, struct buffer *out)
{
    json_open(out, NULL, '{');
    json_number(out, "start", block->event->start_ns - origin_ns);
    json_number(out, "duration", block->event->value);
    json_number(out, "kind", block->event->kind);
    json_number(out, "context", block->event->context);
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

static void write_facts(const struct timeline *timeline, struct time_range whole, struct buffer *out)
{
    json_number(out, "originMs", whole.from_ns / NS_PER_MS);
    json_number(out, "length", whole.to_ns - whole.from_ns);
    json_number(out, "recorded", timeline->event_count);
    json_number(out, "slowLimit", timeline->slow_ns);
    json_number(out, "slowCount", timeline->slow_count);
    json_open(out, "names", '[');
    for (size_t i = 0; i < timeline->name_count; i++) {
        json_open(out, NULL, '[');
        json_string(out, NULL, timeline->names[i].key);
        json_string(out, NULL, timeline->names[i].value);
        json_close(out, ']');
    }
    json_close(out, ']');
}

prof_status timeline_write_json(const prof_profile *profile, size_t room, struct buffer *out)
{
    if (profile->timeline.event_count == 0)
        return PROF_OK;
    struct slow_blocks slow;
    prof_status status = slow_blocks_explain(profile, &slow.items, &slow.count);
    if (status == PROF_OK) {
        struct time_range whole = timeline_extent(profile);
        size_t start = out->size;
        json_open(out, "timeline", '{');
        write_facts(&profile->timeline, whole, out);
        json_open(out, "slow", '[');
        for (size_t i = 0; i < slow.count; i++)
            write_slow_block(&slow.items[i], whole.from_ns, out);
        json_close(out, ']');
        size_t used = out->size - start;
        status = write_events(profile, slow, whole.from_ns, used < room / 2 ? room - used : room / 2, out);
        json_close(out, '}');
    }
    free(slow.items);
    return status;
}
