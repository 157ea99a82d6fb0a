#include <inttypes.h>

#include "base/buffer.h"
#include "collectors/probes/recording.h"

static bool is_listed(const struct probed_module *module, const struct probe *probe)
{
    return module->role == ROLE_COUNT && target_of(module, probe)->kind != TARGET_COLD;
}

static code_id entry_of(const struct probed_module *module, const struct probe *probe)
{
    return CODE_ID(module->number, target_of(module, probe)->address);
}

static void announce_code(const struct probe_recording *recording, const struct call_totals *totals,
                          struct raw_sink *sink)
{
    FOR_EACH_PROBE(&recording->set, module, probe)
    if (is_listed(module, probe))
        sink->expect(sink, &(code_id){entry_of(module, probe)}, 1);
    for (const struct call_total *total = totals->calls; total; total = total->hh.next)
        if (total->key.caller)
            sink->expect(sink, &total->key.caller, 1);
}

/* Returns how many there are. */
static uint64_t send_calls(const struct call_totals *totals, struct raw_sink *sink)
{
    uint64_t sum = 0;
    for (const struct call_total *total = totals->calls; total; total = total->hh.next) {
        struct call_key key = total->key;
        raw_node caller = key.caller ? sink->instruction(sink, RAW_ROOT, key.caller) : RAW_ROOT;
        sink->add(sink, sink->function(sink, caller, key.site->entry),
                  (struct raw_context){.thread = key.thread, .labels = key.labels}, PROF_METRIC_CALLS, total->calls);
        sum += total->calls;
    }
    return sum;
}

static uint64_t send_durations(const struct call_totals *totals, struct raw_sink *sink)
{
    uint64_t sum = 0;
    for (const struct duration_total *total = totals->durations; total; total = total->hh.next) {
        sink->latency(sink, total->site->entry, &total->ticks, ns_per_tick());
        for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
            sum += total->ticks.counts[bucket];
    }
    return sum;
}

static bool resolve_span(void *unused, struct raw_sink *sink, uint64_t word, uint64_t detail, struct raw_event *event)
{
    (void)unused, (void)detail;
    event->node = sink->function(sink, RAW_ROOT, site_of((site_word)word)->entry);
    return true;
}

/* ---- Notes ---- */

static void send_note(struct raw_sink *sink, enum note_topic topic, struct buffer *text)
{
    if (text->size || text->failed)
        sink->note_on(sink, topic,
                      text->failed ? "A note on the probes was lost, since memory ran out." : buffer_text(text));
    buffer_free(text);
}

static void note_names(const struct probe_recording *recording, struct raw_sink *sink)
{
    struct buffer text = {0};
    const struct probe_search *search = recording->set.search;
    for (const struct probe_name *name = search->names; name < search->names + search->name_count; name++)
        if (!name->has_matched)
            buffer_printf(&text, "%s%s", text.size ? " " : "", name->complaint);
    send_note(sink, NOTE_UNSEEN, &text);
}

static void note_later_libraries(const struct probe_recording *recording, struct raw_sink *sink)
{
    const char *refusal = recording->set.search->awaits_libraries ? "the C library lacks it" : NULL;
    FOR_EACH_PROBE(&recording->set, module, probe)
    if (module->role == ROLE_TELL_OF_LIBRARIES)
        refusal = probe->refusal;
    struct buffer text = {0};
    if (refusal)
        buffer_printf(&text,
                      "Libraries that were loaded during the session got no probes. That needs one on the "
                      "loader's _dl_catch_exception, and %s.",
                      refusal);
    send_note(sink, NOTE_UNSEEN, &text);
}

static void note_untimed(const struct probe_recording *recording, uint64_t calls, uint64_t timed, struct raw_sink *sink)
{
    struct buffer text = {0};
    if (recording->why_untimed)
        buffer_printf(&text, "Probed calls were counted but not timed, because %s.", recording->why_untimed);
    else if (recording->troubles & TROUBLE_NO_STUB)
        buffer_append_text(&text, "Some probed calls were not timed, because they came from too many places in the "
                                  "code. Probe fewer functions.");
    else if (recording->troubles & TROUBLE_NO_OPEN_CALL)
        buffer_append_text(&text, "Some probed calls were not timed, because too many frames had one. Probe fewer "
                                  "functions.");
    else if (recording->is_timed && timed < calls)
        buffer_printf(&text,
                      "%" PRIu64 " of %" PRIu64 " probed calls have no duration. A call has none if it is still open, "
                      "is left by an exception or longjmp, follows seven tail calls, or comes from code without unwind "
                      "data, such as a JIT's.",
                      calls - timed, calls);
    send_note(sink, NOTE_DURATIONS, &text);
}

void report_probes(const struct probe_recording *recording, const struct call_totals *totals, struct raw_sink *sink)
{
    bool lacked_memory = totals->failed || recording->set.failed;
    sink->declare(sink, PROF_METRIC_CALLS, !lacked_memory);
    announce_code(recording, totals, sink);
    FOR_EACH_PROBE(&recording->set, module, probe)
    if (is_listed(module, probe))
        sink->probed(sink, entry_of(module, probe), probe->refusal);
    /* Before the durations, which the sink would take for those of earlier passes. */
    if (recording->timeline_source)
        timeline_send(recording->settings->timeline, sink, recording->timeline_source, resolve_span, NULL);
    uint64_t calls = send_calls(totals, sink), timed = send_durations(totals, sink);
    note_names(recording, sink);
    note_later_libraries(recording, sink);
    note_untimed(recording, calls, timed, sink);
    if (lacked_memory)
        sink->note_on(sink, NOTE_LOST, "Some probed calls are missing, since memory ran out.");
    if (recording->troubles & TROUBLE_NO_MEMORY)
        sink->note_on(sink, NOTE_OVERFLOW,
                      "Probed calls under [overflow] are counted, but max_memory had no room for their callers, "
                      "threads, labels and durations. Raise it, or probe fewer functions.");
}
