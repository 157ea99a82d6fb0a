/* The raw sink that fills a profile. Its nodes are the profile's own. */
#include "symbols/symbols.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "imports/libraries.h"
#include "model/durations.h"
#include "model/gauges.h"
#include "model/metric.h"
#include "model/table.h"
#include "model/timeline.h"
#include "runtime/histogram.h"
#include "runtime/labels/labels.h"
#include "runtime/thread.h"
#include "symbols/cache.h"
#include "symbols/debug_frames.h"
#include "symbols/frames.h"
#include "symbols/lock_name.h"
#include "symbols/prefetch.h"

#define RECENT_STEP_BITS 10

/* Set in the nodes that are handed out for a stack under CODE_INFERRED. It becomes a label of the stack's values. */
#define INFERRED_BIT (UINT32_C(1) << 31)

/* Stacks share most of their frames, so most steps from a node to a child have just been taken. */
struct recent_step {
    code_id code;
    raw_node parent;
    raw_node child; /* RAW_ROOT in an empty slot */
};

struct sink {
    struct raw_sink raw;
    prof_profile *profile;
    struct frame_table frames;
    struct prefetch prefetch;
    bool failed;

    struct raw_context last_context;
    code_id last_lock;
    uint32_t last_context_index;
    bool has_last_context;
    bool was_last_inferred;
    struct label *labels;
    size_t label_capacity;

    /* For each of the durations that a scope's earlier passes left in the profile, so that blocks' numbers carry on. */
    uint64_t *earlier_counts;
    size_t earlier_kinds;
    struct table locks;
    const char **lock_names; /* in step with `locks` */
    size_t lock_capacity;

    struct recent_step recent_steps[1 << RECENT_STEP_BITS];
};

static struct sink *sink_of(struct raw_sink *raw)
{
    return (struct sink *)raw;
}

static void expect(struct raw_sink *raw, const code_id *codes, size_t count)
{
    prefetch_add(&sink_of(raw)->prefetch, codes, count);
}

static struct frame_table *frames_after_prefetch(struct sink *sink)
{
    if (sink->prefetch.codes.size)
        prefetch_run(&sink->prefetch);
    return &sink->frames;
}

static void declare(struct raw_sink *raw, prof_metric metric, bool exact)
{
    profile_metric(sink_of(raw)->profile, metric, exact);
}

static bool declare_peak(struct raw_sink *raw, uint64_t bytes, uint64_t unix_ns)
{
    return profile_replace_peak(sink_of(raw)->profile, bytes, unix_ns);
}

static raw_node instruction(struct raw_sink *raw, raw_node parent, code_id code)
{
    struct sink *sink = sink_of(raw);
    if (code == CODE_INFERRED)
        return parent | INFERRED_BIT;
    raw_node inferred = parent & INFERRED_BIT;
    parent &= ~INFERRED_BIT;
    uint64_t hash = (code ^ (uint64_t)parent << 24) * UINT64_C(0x9e3779b97f4a7c15);
    struct recent_step *step = &sink->recent_steps[hash >> (64 - RECENT_STEP_BITS)];
    if (step->code != code || step->parent != parent || step->child == RAW_ROOT)
        *step = (struct recent_step){
            code, parent,
            frames_descend(sink->profile, parent, frames_of_instruction(frames_after_prefetch(sink), code))};
    return step->child | inferred;
}

static raw_node function(struct raw_sink *raw, raw_node parent, code_id entry)
{
    struct sink *sink = sink_of(raw);
    return frames_descend(sink->profile, parent, frames_of_entry(frames_after_prefetch(sink), entry));
}

static bool is_outlined_body(code_id code)
{
    cache_lock();
    struct binary *binary = module_by_number(code_module(code)) ? cache_binary(code_module(code)) : NULL;
    const char *symbol = binary ? symbol_table_find(binary_symbols(binary), code_address(code)).name : NULL;
    bool is_outlined = symbol && symbol_is_outlined(symbol);
    cache_unlock();
    return is_outlined;
}

static raw_node outlined_body(struct raw_sink *raw, raw_node parent, code_id entry)
{
    if (!is_outlined_body(entry))
        return parent;
    struct sink *sink = sink_of(raw);
    const struct code_frames *code = frames_of_entry(frames_after_prefetch(sink), entry);
    bool is_same = code && sink->profile->frames[code->frames[0]].function == node_function(sink->profile, parent);
    return is_same ? parent : frames_descend(sink->profile, parent, code);
}

static const char *name_of_lock(struct sink *sink, code_id lock)
{
    size_t known = sink->locks.count;
    uint32_t index;
    if (!ARRAY_RESERVE(sink->lock_names, sink->lock_capacity, known + 1) ||
        !table_intern(&sink->locks, &lock, &index)) {
        sink->failed = true;
        return "";
    }
    if (index == known) {
        struct buffer name = {0};
        sink->failed |= !append_lock_name(&name, lock);
        sink->lock_names[index] = profile_string(sink->profile, buffer_text(&name));
        buffer_free(&name);
    }
    return sink->lock_names[index];
}

/* Fills sink->labels, the outermost first, so that an inner label wins. Returns how many there are. */
static uint32_t gather_labels(struct sink *sink, uint32_t labels, bool is_inferred)
{
    uint32_t count = 0;
    for (uint32_t set = labels; set != LABELS_NONE; set = label_set_by_number(set)->parent)
        count++;
    if (!ARRAY_RESERVE(sink->labels, sink->label_capacity, count + is_inferred + (sink->raw.lock != 0))) {
        sink->failed = true;
        return 0;
    }
    for (uint32_t i = count; i-- > 0;) {
        const struct label_set *set = label_set_by_number(labels);
        sink->labels[i] = (struct label){set->key, set->value};
        labels = set->parent;
    }
    if (is_inferred)
        sink->labels[count++] = (struct label){STACK_WALK_KEY, INFERRED_VALUE};
    if (sink->raw.lock)
        sink->labels[count++] = (struct label){LOCK_KEY, name_of_lock(sink, sink->raw.lock)};
    return count;
}

static uint32_t context_index(struct sink *sink, struct raw_context raw, bool is_inferred)
{
    const struct raw_context *last = &sink->last_context;
    if (sink->has_last_context && is_inferred == sink->was_last_inferred && raw.thread == last->thread &&
        raw.labels == last->labels && raw.state == last->state && sink->raw.lock == sink->last_lock)
        return sink->last_context_index;
    struct thread_description thread = thread_describe(raw.thread);
    struct context context = {.thread_id = (uint32_t)thread.tid, .thread_name = thread.name, .state = raw.state};
    context.label_count = gather_labels(sink, raw.labels, is_inferred);
    context.labels = sink->labels;
    sink->has_last_context = true;
    sink->last_context = raw;
    sink->last_lock = sink->raw.lock;
    sink->was_last_inferred = is_inferred;
    sink->last_context_index = profile_context(sink->profile, context);
    return sink->last_context_index;
}

/* A metric that was never declared is not known to be exact. */
static size_t metric_index(prof_profile *profile, prof_metric metric)
{
    size_t index = profile_metric_index(profile, metric);
    return index != NO_METRIC ? index : profile_metric(profile, metric, false);
}

/* C++'s new is to its caller what malloc is: the block is the caller's own, whichever allocator is behind it. */
static raw_node caller_of_new(const prof_profile *profile, raw_node node)
{
    static const char *const names[] = {"operator new", "mi_new"};
    while (profile->nodes[node].parent != ROOT_NODE &&
           starts_with_any(profile->functions[node_function(profile, node)].name, names, ARRAY_LENGTH(names)))
        node = profile->nodes[node].parent;
    return node;
}

/* The program reaches the tracer's hooks through stubs of its own, which the sampler can't tell from its other code. */
static bool is_stub_of_hook(const prof_profile *profile, raw_node node)
{
    const char *name = profile->functions[node_function(profile, node)].name;
    return strcmp(name, "__cyg_profile_func_enter@plt") == 0 || strcmp(name, "__cyg_profile_func_exit@plt") == 0;
}

static void add(struct raw_sink *raw, raw_node node, struct raw_context context, prof_metric metric, uint64_t value)
{
    struct sink *sink = sink_of(raw);
    bool is_inferred = node & INFERRED_BIT;
    node &= ~INFERRED_BIT;
    if (is_stub_of_hook(sink->profile, node)) {
        sink->profile->heading.overhead_ns += metric == PROF_METRIC_TIME ? value : 0;
        return;
    }
    if (metric_describe(metric)->attribution == ATTRIBUTE_TO_ALLOCATION)
        node = caller_of_new(sink->profile, node);
    if (metric_describe(metric)->is_waiting)
        context.state = STATE_WAITING;
    profile_add(sink->profile, node, context_index(sink, context, is_inferred), metric_index(sink->profile, metric),
                value);
}

static void add_samples(struct raw_sink *raw, raw_node node, struct raw_context context, uint64_t count, uint64_t ns,
                        double ns_squares)
{
    struct sink *sink = sink_of(raw);
    add(raw, node, context, PROF_METRIC_TIME, ns);
    add(raw, node, context, PROF_METRIC_SAMPLES, count);
    bool is_inferred = node & INFERRED_BIT;
    node &= ~INFERRED_BIT;
    if (!is_stub_of_hook(sink->profile, node))
        profile_add_weight_squares(sink->profile, node, context_index(sink, context, is_inferred), ns_squares);
}

static uint64_t ticks_to_ns(uint64_t ticks, double ns_per_tick)
{
    double ns = (double)ticks * ns_per_tick + 0.5;
    return ns < (double)INT64_MAX ? (uint64_t)ns : INT64_MAX;
}

static void add_durations(prof_profile *profile, struct durations durations, const struct histogram *ticks,
                          double ns_per_tick)
{
    struct duration_bucket buckets[HISTOGRAM_BUCKETS];
    size_t count = 0;
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
        if (!ticks->counts[i])
            continue;
        uint64_t middle = histogram_middle(i), ns = ticks_to_ns(middle < ticks->max ? middle : ticks->max, ns_per_tick);
        if (!count || buckets[count - 1].ns != ns)
            buckets[count++] = (struct duration_bucket){.ns = ns};
        buckets[count - 1].count += ticks->counts[i];
    }
    durations.max_ns = ticks_to_ns(ticks->max, ns_per_tick);
    durations.buckets = buckets;
    durations.bucket_count = count;
    if (count)
        profile_add_durations(profile, &durations);
}

static void latency(struct raw_sink *raw, code_id entry, const struct histogram *ticks, double ns_per_tick)
{
    struct sink *sink = sink_of(raw);
    const struct code_frames *code = frames_of_entry(frames_after_prefetch(sink), entry);
    uint32_t index = code ? sink->profile->frames[code->frames[0]].function : 0;
    if (index)
        add_durations(sink->profile, (struct durations){.function = index}, ticks, ns_per_tick);
}

static void probed(struct raw_sink *raw, code_id entry, const char *refusal)
{
    struct sink *sink = sink_of(raw);
    const struct code_frames *code = frames_of_entry(frames_after_prefetch(sink), entry);
    if (code)
        profile_add_probe(sink->profile, sink->profile->frames[code->frames[0]].function, refusal);
}

static void label_durations(struct raw_sink *raw, const char *key, const char *value, const struct histogram *ticks,
                            double ns_per_tick)
{
    add_durations(sink_of(raw)->profile, (struct durations){.label = {key, value}}, ticks, ns_per_tick);
}

static void block_durations(struct raw_sink *raw, enum timeline_kind kind, const char *name,
                            const struct histogram *ticks, uint64_t total_ticks, double ns_per_tick)
{
    struct durations durations = {.label.value = name, .kind = kind, .total_ns = ticks_to_ns(total_ticks, ns_per_tick)};
    add_durations(sink_of(raw)->profile, durations, ticks, ns_per_tick);
}

static void declare_timeline(struct raw_sink *raw, uint64_t slow_ns, uint64_t slow_count)
{
    struct timeline *timeline = &sink_of(raw)->profile->timeline;
    timeline->is_recorded = true;
    timeline->slow_ns = slow_ns;
    timeline->slow_count += slow_count;
}

static uint32_t event_name(struct raw_sink *raw, const char *key, const char *value)
{
    return profile_event_name(sink_of(raw)->profile, (struct label){key, value});
}

static uint64_t earlier_blocks_like(const struct sink *sink, const struct timeline_event *block)
{
    const struct durations *durations = timeline_durations_of(sink->profile, block);
    size_t index = durations ? (size_t)(durations - sink->profile->durations) : SIZE_MAX;
    return index < sink->earlier_kinds ? sink->earlier_counts[index] : 0;
}

static void count_earlier_blocks(struct sink *sink)
{
    const prof_profile *profile = sink->profile;
    if (!profile->timeline.slow_ns)
        return;
    sink->earlier_counts = calloc(profile->durations_count + 1, sizeof *sink->earlier_counts);
    sink->failed |= !sink->earlier_counts;
    for (; sink->earlier_counts && sink->earlier_kinds < profile->durations_count; sink->earlier_kinds++)
        sink->earlier_counts[sink->earlier_kinds] = durations_count(&profile->durations[sink->earlier_kinds]);
}

static void event(struct raw_sink *raw, const struct raw_event *given)
{
    struct sink *sink = sink_of(raw);
    raw_node node = given->node & ~INFERRED_BIT;
    uint32_t context = context_index(sink, given->context, given->node & INFERRED_BIT);
    struct timeline_event event = {given->start_unix_ns, given->value, .context = context,
                                   .kind = given->kind & TIMELINE_KIND_MASK, .is_slow = given->slow_number != 0};
    event.subject = event_has_stack(&event) ? node : given->name;
    uint64_t number = given->slow_number + (event.is_slow ? earlier_blocks_like(sink, &event) : 0);
    event.detail = (event.is_slow ? number : given->lock_holder & ~INFERRED_BIT) & TIMELINE_DETAIL_MASK;
    if (event.kind != TIMELINE_SAMPLE || !is_stub_of_hook(sink->profile, node))
        profile_add_event(sink->profile, event);
}

static void note_on(struct raw_sink *raw, enum note_topic topic, const char *text)
{
    profile_note_on(sink_of(raw)->profile, topic, text);
}

prof_status symbols_open_sink(prof_profile *profile, struct raw_sink **result)
{
    prof_status loaded = libraries_load();
    if (loaded != PROF_OK)
        return loaded;
    struct sink *sink = calloc(1, sizeof *sink);
    if (!sink)
        return fail_no_memory();
    sink->raw = (struct raw_sink){
        .declare = declare,
        .declare_peak = declare_peak,
        .expect = expect,
        .instruction = instruction,
        .function = function,
        .outlined_body = outlined_body,
        .add = add,
        .add_samples = add_samples,
        .latency = latency,
        .probed = probed,
        .label_durations = label_durations,
        .block_durations = block_durations,
        .declare_timeline = declare_timeline,
        .event_name = event_name,
        .event = event,
        .note_on = note_on,
    };
    sink->profile = sink->frames.profile = profile;
    count_earlier_blocks(sink);
    sink->locks.item_size = sizeof(code_id);
    cache_lock();
    cache_start_round();
    debug_frames_load(); /* for the next period */
    cache_unlock();
    *result = &sink->raw;
    return PROF_OK;
}

prof_status symbols_close_sink(struct raw_sink *raw)
{
    struct sink *sink = sink_of(raw);
    prof_profile *profile = sink->profile;
    timeline_sort(profile);
    if (raw->engine)
        profile->heading.engine = profile_string(profile, raw->engine);
    if (raw->engine_reason)
        profile->heading.engine_reason = profile_string(profile, raw->engine_reason);
    profile->heading.overhead_ns += raw->overhead_ns;
    bool failed = sink->failed || !frame_table_add_notes(&sink->frames);
    cache_lock();
    cache_end_round();
    cache_unlock();
    frame_table_free(&sink->frames);
    buffer_free(&sink->prefetch.codes);
    free(sink->labels);
    free(sink->earlier_counts);
    table_free(&sink->locks);
    free(sink->lock_names);
    free(sink);
    if (failed)
        return fail_no_memory();
    return profile_status(profile);
}
