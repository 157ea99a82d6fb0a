#include "collectors/tracer/trace_buffer.h"

#include <stdlib.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#include "base/array.h"
#include "collectors/tracer/hook_state.h"
#include "collectors/tracer/spans.h"
#include "runtime/arena.h"

/* A thread without hooks is worth a line in the profile once it has run for this long. */
#define NOTICEABLE_NS (100 * NS_PER_US)

static void destroy_arenas(struct arena *const *arenas)
{
    for (size_t index = 0; index < ARENA_COUNT; index++) /* the last holds the buffer */
        arena_destroy(arenas[index]);
}

struct trace_buffer *trace_buffer_create(const struct collector_settings *settings)
{
    static const size_t sixteenths[ARENA_COUNT] = {8, 14, 15, 16};
    struct trace_buffer made = {.settings = *settings};
    if (settings->timeline && trace_buffer_is_timed(&made))
        made.source = timeline_new_source(settings->timeline);
    for (size_t index = settings->focus_count ? ARENA_UNFOCUSED : ARENA_PATHS; index < ARENA_COUNT; index++) {
        made.arenas[index] = arena_create(settings->max_memory / 16 * sixteenths[index]);
        if (!made.arenas[index]) {
            destroy_arenas(made.arenas);
            return NULL;
        }
    }
    struct trace_buffer *buffer = arena_allocate(made.arenas[ARENA_RESERVE], sizeof *buffer); /* under the floor */
    *buffer = made;
    return buffer;
}

void trace_buffer_destroy(struct trace_buffer *buffer)
{
    if (!buffer)
        return;
    for (struct trace *trace = buffer->traces; trace && buffer->source; trace = trace->next)
        ring_writer_release(&buffer->settings.timeline->ring, &trace->spans);
    destroy_arenas(buffer->arenas);
}

static int compare_tids(const void *first, const void *second)
{
    return *(const pid_t *)first - *(const pid_t *)second;
}

/* The program's threads, in order, or as many as can be found. The caller frees them. */
static pid_t *list_threads(size_t *count)
{
    pid_t *tids = NULL;
    size_t capacity = 0;
    *count = 0;
    if (__libc_single_threaded)
        return NULL;
    thread_registry_lock();
    thread_registry_scan();
    FOR_EACH_THREAD(thread)
        if (ARRAY_RESERVE(tids, capacity, *count + 1))
            tids[(*count)++] = thread->tid;
    thread_registry_unlock();
    if (tids)
        qsort(tids, *count, sizeof *tids, compare_tids);
    return tids;
}

static uint64_t cpu_ns_of(pid_t tid)
{
    return clock_ns(thread_cpu_clock(tid, CPU_CLOCK_EXACT));
}

void trace_buffer_take_baseline(struct trace_buffer *buffer)
{
    size_t count;
    pid_t *tids = list_threads(&count);
    struct baseline *baseline = buffer->baseline;
    if (count > (baseline ? baseline->capacity : 0)) {
        baseline =
            arena_allocate(buffer->arenas[ARENA_RESERVE], sizeof *baseline + 2 * count * sizeof *baseline->entries);
        if (baseline)
            baseline->capacity = 2 * count;
    }
    if (baseline) {
        for (size_t index = 0; index < count; index++)
            baseline->entries[index] = (struct baseline_entry){.tid = tids[index], .cpu_ns = cpu_ns_of(tids[index])};
        baseline->count = count;
    }
    buffer->baseline = baseline;
    free(tids);
}

/* A handler's trace is left out, since its thread has another. */
static bool is_open(const struct trace_buffer *buffer, const struct trace *trace)
{
    return trace->state && trace->epoch == buffer->epoch && !trace->state->is_inner;
}

/* A thread that is inside a hook is accounting for itself. */
static bool is_between_hooks(const struct trace_buffer *buffer, const struct trace *trace)
{
    return is_open(buffer, trace) && !(trace->state->busy && trace->state->epoch == buffer->epoch);
}

static bool has_joined(const struct trace_buffer *buffer, const struct baseline_entry *counted, pid_t tid)
{
    if (counted)
        return counted->joined == buffer->epoch;
    for (const struct trace *trace = buffer->traces; trace; trace = trace->next)
        if (trace->state && trace->state->tid == tid && trace->epoch == buffer->epoch)
            return true;
    return false;
}

static struct trace_node *unsampled_node(struct trace_buffer *buffer, pid_t tid)
{
    struct trace *trace = trace_of(buffer, NULL);
    if (!trace)
        return NULL;
    thread_registry_lock();
    struct thread *thread = thread_find(tid);
    trace_set_thread(trace, thread ? thread_identity_of(thread) : THREAD_UNKNOWN);
    thread_registry_unlock();
    return trace_child(trace, trace->thread, (struct node_key){.code = CODE_UNSAMPLED, .kind = NODE_INSTRUCTION});
}

static uint64_t cpu_ns_at(struct cut cut, pid_t tid)
{
    const struct baseline_entry *counted = cut.successor ? trace_buffer_find_thread(cut.successor, tid) : NULL;
    return counted ? counted->cpu_ns : cpu_ns_of(tid);
}

static void each_silent_thread(struct trace_buffer *buffer, struct cut cut, open_segment_visitor visit, void *argument)
{
    size_t count;
    pid_t *tids = list_threads(&count), own_tid = gettid();
    for (size_t index = 0; index < count; index++) {
        const struct baseline_entry *counted = trace_buffer_find_thread(buffer, tids[index]);
        if (tids[index] == own_tid || has_joined(buffer, counted, tids[index]))
            continue;
        struct segment segment = segment_since_baseline(buffer, counted, cut.ticks, cpu_ns_at(cut, tids[index]));
        struct trace_node *node = counted ? counted->resting : NULL;
        if (!node && segment.ticks > ticks_of_ns(NOTICEABLE_NS)) {
            node = unsampled_node(buffer, tids[index]);
            segment.waiting_ticks = 0;
        }
        if (node)
            visit(node, segment, argument);
    }
    free(tids);
}

void trace_buffer_each_open_segment(struct trace_buffer *buffer, struct cut cut, open_segment_visitor visit,
                                    void *argument)
{
    for (struct trace *trace = buffer->traces; trace; trace = trace->next) {
        if (!is_between_hooks(buffer, trace))
            continue;
        struct stopwatch watch = trace->watch;
        struct segment segment = {.ticks = ticks_between(watch.last, cut.ticks)};
        if (segment.ticks > watch.gap_limit)
            segment = stopwatch_split(&watch, cut.ticks, cpu_ns_at(cut, trace->state->tid));
        visit(trace->top->node, segment, argument);
    }
    if (cut.baseline_is_exact && !__libc_single_threaded)
        each_silent_thread(buffer, cut, visit, argument);
}

void trace_buffer_end_open_spans(struct trace_buffer *buffer, uint64_t now)
{
    for (const struct trace *trace = buffer->traces; trace; trace = trace->next)
        if (is_between_hooks(buffer, trace))
            spans_end_open(trace, now);
}

/* The same path in the session's own trace, or NULL. */
static struct trace_node *copy_path(struct trace *trace, const struct trace_node *leaf)
{
    size_t depth = 0;
    for (const struct trace_node *node = leaf; node->key.kind != NODE_THREAD; node = node->parent)
        depth++;
    struct node_key *keys = depth ? malloc(depth * sizeof *keys) : NULL;
    if (!keys)
        return NULL;
    trace_set_thread(trace, leaf->thread);
    for (size_t index = depth; index-- > 0; leaf = leaf->parent)
        keys[index] = leaf->key;
    struct trace_node *node = trace->thread;
    for (size_t index = 0; index < depth; index++)
        node = trace_child(trace, node, keys[index]);
    free(keys);
    return node;
}

static void carry_thread(struct trace_buffer *buffer, pid_t tid, const struct trace_node *node)
{
    struct baseline_entry *counted = trace_buffer_find_thread(buffer, tid);
    struct trace *trace = counted && counted->joined != buffer->epoch ? trace_of(buffer, NULL) : NULL;
    if (trace)
        counted->resting = copy_path(trace, node);
}

void trace_buffer_carry_over(struct trace_buffer *buffer, const struct trace_buffer *old)
{
    const struct baseline *baseline = old->baseline;
    for (size_t index = 0; baseline && index < baseline->count; index++)
        if (baseline->entries[index].resting && baseline->entries[index].joined != old->epoch)
            carry_thread(buffer, baseline->entries[index].tid, baseline->entries[index].resting);
    for (const struct trace *trace = old->traces; trace; trace = trace->next)
        if (is_open(old, trace))
            carry_thread(buffer, trace->state->tid, trace->top->node);
}
