/* The trees of call paths. Runs in hooks. */
#include "collectors/tracer/edges.h"
#include "runtime/arena.h"
#include "runtime/histogram.h"
#include "runtime/random.h"

static void publish(struct trace *trace, struct trace_node *node)
{
    atomic_store_explicit(&trace->newest->newer, node, memory_order_release);
    trace->newest = node;
}

static struct trace *create_trace(struct trace_buffer *buffer, const struct hook_state *state)
{
    struct trace *trace = arena_allocate(buffer->arenas[ARENA_RESERVE], sizeof *trace);
    if (!trace || !edges_create(trace, buffer->arenas[ARENA_RESERVE]))
        return NULL;
    trace->buffer = buffer;
    trace->state = state;
    trace->thread = trace->newest = &trace->threads;
    trace->spill = (struct trace_node){
        .key = {.code = CODE_OVERFLOW, .kind = NODE_INSTRUCTION}, .parent = &trace->threads, .overflowed = true};
    publish(trace, &trace->spill);
    trace->ground = (struct shadow_frame){.node = &trace->spill, .sp = UINTPTR_MAX, .below = &trace->ground};
    trace->top = &trace->ground;
    trace->next = buffer->traces;
    while (!atomic_compare_exchange_weak(&buffer->traces, &trace->next, trace))
        continue;
    return trace;
}

struct trace *trace_of(struct trace_buffer *buffer, const struct hook_state *state)
{
    for (struct trace *trace = buffer->traces; trace; trace = trace->next)
        if (trace->state == state)
            return trace;
    return create_trace(buffer, state);
}

/* Where the child is, or would be. */
static struct trace_node **find_link(struct trace_node *parent, struct node_key key)
{
    struct trace_node **link = &parent->children;
    for (uint64_t bits = mix_bits(key.code + ((uint64_t)key.labels << 32)); *link; bits >>= 1) {
        const struct node_key *found = &(*link)->key;
        if (found->code == key.code && found->labels == key.labels && found->kind == key.kind)
            break;
        link = &(*link)->siblings[bits & 1];
    }
    return link;
}

static bool is_focus(const struct collector_settings *settings, code_id code)
{
    for (size_t index = 0; index < settings->focus_count; index++)
        if (code >= settings->focus[index].start && code < settings->focus[index].end)
            return true;
    return false;
}

static struct histogram *histogram_of(struct trace *trace, code_id function)
{
    struct node_key key = {.code = function, .kind = NODE_FUNCTION};
    struct trace_node **link = find_link(&trace->functions, key);
    if (*link)
        return (*link)->latency;
    struct {
        struct trace_node node;
        struct histogram histogram;
    } *owner = arena_allocate(trace->buffer->arenas[ARENA_PATHS], sizeof *owner);
    if (!owner) {
        trace->buffer->lacks_histograms = true;
        return NULL;
    }
    owner->node = (struct trace_node){.key = key, .parent = &trace->functions, .latency = &owner->histogram};
    publish(trace, &owner->node);
    *link = &owner->node;
    return &owner->histogram;
}

static void prepare_spans(struct trace *trace, struct trace_node *node)
{
    const struct trace_buffer *buffer = trace->buffer;
    if (buffer->settings.latency)
        node->latency = histogram_of(trace, node->key.code);
    if (buffer->source)
        node->span_tag = event_tag(buffer->source, TIMELINE_CALL,
                                   (struct raw_context){node->thread, node->key.labels, STATE_RUNNING});
}

static struct trace_node *find_or_add(struct trace *trace, struct trace_node *parent, struct node_key key,
                                      struct arena *arena)
{
    struct trace_node **link = find_link(parent, key);
    if (*link)
        return *link;
    struct trace_node *node = arena_allocate(arena, sizeof *node);
    if (!node)
        return NULL;
    const struct collector_settings *settings = &trace->buffer->settings;
    node->key = key;
    node->parent = parent;
    node->rough_cost_fine = trace->watch.hook_fine / 2;
    node->thread = key.kind == NODE_THREAD ? (uint32_t)key.code : parent->thread;
    node->focus = parent->focus ? parent->focus : is_focus(settings, key.code) ? node : NULL;
    node->overflowed = key.code == CODE_OVERFLOW || (parent->overflowed && node->focus != node);
    if (key.kind == NODE_FUNCTION && trace_buffer_is_timed(trace->buffer) && trace_buffer_wants(trace->buffer, node))
        prepare_spans(trace, node);
    publish(trace, node);
    *link = node;
    return node;
}

void trace_set_thread(struct trace *trace, uint32_t identity)
{
    struct node_key key = {.code = identity, .kind = NODE_THREAD};
    struct trace_node *node = find_or_add(trace, &trace->threads, key, trace->buffer->arenas[ARENA_RESERVE]);
    trace->thread = node ? node : &trace->threads;
}

/* The [overflow] node for a path that goes on from `parent`. One that is in focus stays in focus. */
static struct trace_node *overflow_for(struct trace *trace, const struct trace_node *parent, uint32_t labels)
{
    struct arena *reserve = trace->buffer->arenas[ARENA_RESERVE];
    struct node_key marker = {.code = CODE_OVERFLOW, .labels = labels, .kind = NODE_INSTRUCTION};
    struct trace_node *overflow = find_or_add(trace, trace->thread, marker, reserve);
    if (!overflow || !parent->focus)
        return overflow;
    struct trace_node *focus = find_or_add(trace, overflow, parent->focus->key, reserve);
    return focus ? find_or_add(trace, focus, marker, reserve) : NULL;
}

/* Each function keeps its calls and its own time, but not its callers. */
static struct trace_node *overflow_child(struct trace *trace, const struct trace_node *parent, struct node_key key)
{
    struct trace_node *overflow = overflow_for(trace, parent, key.labels);
    if (!overflow)
        return &trace->spill;
    if (key.code == CODE_OVERFLOW)
        return overflow;
    struct trace_node *node = find_or_add(trace, overflow, key, trace->buffer->arenas[ARENA_RESERVE]);
    return node ? node : overflow;
}

struct trace_node *trace_child(struct trace *trace, struct trace_node *parent, struct node_key key)
{
    struct trace_buffer *buffer = trace->buffer;
    bool is_wanted = trace_buffer_wants(buffer, parent) || is_focus(&buffer->settings, key.code);
    struct trace_node *node =
        parent->overflowed ? NULL
                           : find_or_add(trace, parent, key, buffer->arenas[is_wanted ? ARENA_PATHS : ARENA_UNFOCUSED]);
    return node ? node : overflow_child(trace, parent, key);
}

struct baseline_entry *trace_buffer_find_thread(const struct trace_buffer *buffer, pid_t tid)
{
    struct baseline *baseline = buffer->baseline;
    for (size_t low = 0, high = baseline ? baseline->count : 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (baseline->entries[middle].tid == tid)
            return &baseline->entries[middle];
        if (baseline->entries[middle].tid < tid)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}
