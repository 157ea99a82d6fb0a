#include "collectors/tracer/report.h"

#include <math.h>

#include "collectors/timeline.h"
#include "collectors/tracer/timing.h"
#include "runtime/histogram.h"
#include "runtime/race_checker.h"

/* A node's own probes outweigh what the whole trace suggests once it has more than a few. */
#define PRIOR_PROBES (4 * LEAST_ODDS)

/* The processor would overlap work as brief as this with the work around it, which a fenced reading prevents. */
#define BRIEF_NS 10
#define BRIEF_SHARE 0.1

static double ticks_of_fine(int64_t fine)
{
    return ldexp((double)fine, -FINE_BITS);
}

/* How much longer a rough segment is than a true one, going by the nodes that have both kinds. */
static double typical_rough_cost(const struct trace *trace)
{
    double excess = ticks_of_fine(trace->watch.hook_fine) / 2, probes = 1;
    for (struct trace_node *node = trace->threads.newer; node; node = node->newer) {
        double count = (double)node->probe_count, rough_count = (double)node->rough_count;
        if (rough_count > 0) {
            excess += count * (double)node->rough_ticks / rough_count - ticks_of_fine(node->probe_fine);
            probes += count;
        }
    }
    return excess / probes;
}

static double estimate_rough_ticks(const struct trace_node *node, double rough_cost)
{
    double count = (double)node->rough_count;
    if (count == 0)
        return 0;
    double guess = fmax(0, (double)node->rough_ticks / count - rough_cost);
    return count * (ticks_of_fine(node->probe_fine) + PRIOR_PROBES * guess) /
           (double)(node->probe_count + PRIOR_PROBES);
}

static raw_node send_node(struct report *report, struct trace_node *node)
{
    struct raw_sink *sink = report->sink;
    raw_node parent = node->parent->sent;
    if (node->key.kind == NODE_FUNCTION)
        node->sent = sink->function(sink, parent, node->key.code);
    else if (node->key.kind == NODE_INSTRUCTION)
        node->sent = sink->instruction(sink, parent, node->key.code);
    else if (node->key.kind == NODE_UNTRACED)
        node->sent = sink->outlined_body(sink, parent, node->key.code);
    return node->sent;
}

static void add(struct report *report, const struct trace_node *node, prof_metric metric, bool waiting, uint64_t value)
{
    if (value == 0)
        return;
    struct raw_context context = {
        .thread = node->thread, .labels = node->key.labels, .state = waiting ? STATE_WAITING : STATE_RUNNING};
    report->sink->add(report->sink, node->sent, context, metric, value);
    report->has_overflow = report->has_overflow || (node->overflowed && trace_buffer_wants(report->buffer, node));
    report->has_silent_threads = report->has_silent_threads || node->key.code == CODE_UNSAMPLED;
}

static uint64_t ns_of(const struct report *report, double ticks)
{
    return ticks > 0 ? (uint64_t)(ticks * report->ns_per_tick + 0.5) : 0;
}

static void add_time(struct report *report, const struct trace_node *node, double ticks, uint64_t waiting_ticks)
{
    add(report, node, PROF_METRIC_TIME, false, ns_of(report, ticks));
    if (report->buffer->settings.clock == PROF_CLOCK_WALL)
        add(report, node, PROF_METRIC_TIME, true, ns_of(report, (double)waiting_ticks));
}

static void report_trace(struct report *report, const struct trace *trace)
{
    for (struct trace_node *node = trace->threads.newer; node; node = node->newer)
        if (node->key.kind == NODE_FUNCTION || node->key.kind == NODE_INSTRUCTION)
            report->sink->expect(report->sink, &node->key.code, 1);
    double rough_cost = typical_rough_cost(trace);
    double overhead = ticks_of_fine(trace->watch.overhead_fine);
    for (struct trace_node *node = trace->threads.newer; node; node = node->newer) {
        if (node->parent == &trace->functions) {
            struct histogram latency = *node->latency;
            report->sink->latency(report->sink, node->key.code, &latency, report->ns_per_tick);
            continue;
        }
        if (node == &trace->spill && node->calls == 0 && node->exact_fine == 0 && node->rough_count == 0)
            continue;
        send_node(report, node);
        uint64_t calls = node->calls;
        report->calls += calls;
        add(report, node, PROF_METRIC_CALLS, false, calls);
        double exact = ticks_of_fine(node->exact_fine);
        double ticks = fmax(0, exact + estimate_rough_ticks(node, rough_cost));
        overhead += exact + (double)node->rough_ticks - ticks;
        add_time(report, node, ticks, node->waiting_ticks);
        if (trace_buffer_wants(report->buffer, node)) {
            report->ticks += ticks;
            report->brief_ticks += ticks < BRIEF_NS / report->ns_per_tick * (double)node->rough_count ? ticks : 0;
        }
    }
    report->sink->overhead_ns += ns_of(report, overhead);
}

static bool resolve_span(void *unused, struct raw_sink *sink, uint64_t subject, uint64_t detail,
                         struct raw_event *event)
{
    (void)unused, (void)sink, (void)detail;
    event->node = ((const struct trace_node *)(uintptr_t)subject)->sent;
    return event->node != RAW_ROOT; /* it is newer than the report */
}

struct report report_trace_buffer(const struct trace_buffer *buffer, struct raw_sink *sink)
{
    struct report report = {.sink = sink, .buffer = buffer, .ns_per_tick = ns_per_tick()};
    /* Threads may be running. Each counter is an aligned word with one writer, and hooks can't afford a fence. */
    for (const struct trace *trace = buffer->traces; trace; trace = trace->next)
        RACING(report_trace(&report, trace));
    if (buffer->source)
        timeline_send(buffer->settings.timeline, sink, buffer->source, resolve_span, NULL);
    struct trace_node untraced = {.calls = buffer->untraced_calls, .overflowed = true};
    if (untraced.calls > 0) {
        untraced.sent = sink->instruction(sink, RAW_ROOT, CODE_OVERFLOW);
        add(&report, &untraced, PROF_METRIC_CALLS, false, untraced.calls);
        report.calls += untraced.calls;
    }
    return report;
}

void report_open_segment(struct trace_node *node, struct segment segment, void *report)
{
    /* A node that is newer than the report has next to no time, unless it was made for this segment. */
    if (node->sent != RAW_ROOT || (node->parent->key.kind == NODE_THREAD && send_node(report, node) != RAW_ROOT))
        add_time(report, node, (double)segment.ticks, segment.waiting_ticks);
}

void report_finish(const struct report *report)
{
    struct raw_sink *sink = report->sink;
    if (report->has_overflow)
        sink->note_on(sink, NOTE_OVERFLOW,
                      "There were more call paths than max_memory has room for. Calls under [overflow] are counted "
                      "and timed, but their callers are not kept. Raise max_memory, or trace fewer files.");
    if (report->brief_ticks > BRIEF_SHARE * report->ticks)
        sink->note_on(sink, NOTE_HOOK_COST,
                      "Much of the time is in calls of a few nanoseconds, which run faster without hooks between "
                      "them. Mark them PROF_NO_TRACE, or sample a build without -finstrument-functions.");
    if (report->buffer->lacks_histograms)
        sink->note_on(sink, NOTE_DURATIONS, "Some functions have no latency, since max_memory ran out. Raise it.");
    if (report->has_silent_threads)
        sink->note_on(
            sink, NOTE_UNSAMPLED,
            "That is the CPU time of threads that entered and left no traced function. Use mode=count to sample them.");
}
