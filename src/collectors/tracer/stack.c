#include "collectors/tracer/stack.h"

#include "collectors/tracer/edges.h"
#include "collectors/tracer/locate.h"
#include "collectors/tracer/spans.h"
#include "runtime/random.h"
#include "runtime/thread.h"
#include "unwind/modules.h"

static struct trace_node *function_node(struct trace *trace, struct trace_node *parent, uintptr_t function)
{
    return trace_child(trace, parent, (struct node_key){code_at(function), this_thread.labels, NODE_FUNCTION});
}

static struct trace_node *caller_node(struct trace *trace, uintptr_t untraced_caller)
{
    struct trace_node *top = trace->top->node;
    if (!untraced_caller || top->overflowed)
        return top;
    return trace_child(trace, top, (struct node_key){code_at(untraced_caller), this_thread.labels, NODE_UNTRACED});
}

static void pop(struct trace *trace)
{
    const struct shadow_frame *frame = trace->top;
    if (frame->function)
        span_end(trace, frame, trace->watch.hook_began);
    trace->top = frame->below;
}

/* Returns the last frame to go, or NULL. */
static const struct shadow_frame *pop_down_to(struct trace *trace, const struct shadow_frame *live)
{
    const struct shadow_frame *last = NULL;
    for (; trace->top != live; pop(trace))
        last = trace->top;
    return last;
}

/* With no memory for its frame, a call is counted, and it and all that it calls spend their time in [overflow]. */
static void push(struct trace *trace, struct event event, struct trace_node *node)
{
    if (frames_next(trace)) {
        stack_push(trace, event, node);
        span_begin(trace, trace->top, trace->watch.hook_began);
        return;
    }
    node->calls++;
    if (trace->top == &trace->ceiling)
        return;
    trace->ceiling = (struct shadow_frame){.node = &trace->spill,
                                           .function = event.function,
                                           .call_site = event.call_site,
                                           .sp = event.sp,
                                           .pc = event.pc,
                                           .below = trace->top};
    trace->top = &trace->ceiling;
}

/* Labels are part of a node's key, so the top frame moves to a sibling when they change. */
static void follow_labels(struct trace *trace)
{
    struct trace_node *node = trace->top->node;
    struct node_key key = node->key;
    if (key.labels == this_thread.labels || node == &trace->spill)
        return;
    key.labels = this_thread.labels;
    trace->top->node = trace_child(trace, node->parent, key);
}

/* The hook's real frame is a root. The exit is that function's own, or that of one which was inlined into it. */
static void leave_root(struct trace *trace, struct event event)
{
    struct shadow_frame *root = trace->top;
    uintptr_t host = function_start(root->pc);
    if (host == event.function)
        pop(trace);
    else if (host && root->node != &trace->spill)
        root->node = function_node(trace, root->node->parent, host);
}

static uintptr_t *catcher_place(struct trace *trace, uintptr_t function)
{
    return &trace->catchers[mix_bits(function) % CATCHER_PLACES];
}

/*
 * A jump has landed in the top frame's real frame, and the stack can't tell which of the functions inlined there it
 * has left. longjmp leaves them all, since setjmp's caller is never inlined. An exception may be caught in one, which
 * shows when that one's exit hook runs after all.
 */
static void land(struct trace *trace, const struct shadow_frame *host)
{
    while (trace->top != host && *catcher_place(trace, trace->top->function) != trace->top->function)
        pop(trace);
}

/* The top frame is in the hook's real frame. Inlined functions above the one that is left were skipped by a jump. */
static void leave(struct trace *trace, struct event event, const struct shadow_frame *host)
{
    for (struct shadow_frame *frame = trace->top; frame != host->below; frame = frame->below) {
        if (frame->function == event.function) {
            pop_down_to(trace, frame->below);
            return;
        }
    }
    if (host->function)
        *catcher_place(trace, event.function) = event.function;
    else if (trace->top == host)
        leave_root(trace, event);
}

/* On a stack not seen before. Returns the node that was running until now. */
static struct trace_node *take_root(struct trace *trace, struct event event)
{
    find_roots(trace, event);
    struct trace_node *top = trace->top->node;
    if (event.kind == EVENT_ENTER)
        push(trace, event, function_node(trace, top, event.function));
    return event.kind == EVENT_EXIT ? function_node(trace, top, event.function) : top;
}

struct trace_node *stack_begin(struct trace *trace, struct event event)
{
    frames_clear(trace);
    return take_root(trace, event);
}

static bool follow_plainly(struct trace *trace, struct event event)
{
    if (event.kind == EVENT_EXIT && stack_top_exits(trace->top, event)) {
        pop(trace);
        return true;
    }
    if (trace->top == &trace->ceiling && event.sp < trace->ceiling.sp) {
        if (event.kind == EVENT_ENTER)
            function_node(trace, &trace->spill, event.function)->calls++;
        return true;
    }
    const struct edge *edge = event.kind == EVENT_ENTER ? edges_find(trace, event, EDGE_PROBES) : NULL;
    if (edge)
        push(trace, event, edge->node);
    return edge != NULL;
}

static struct trace_node *follow_by_unwinding(struct trace *trace, struct event event)
{
    const struct shadow_frame *top = trace->top;
    struct trace_node *running = top->node;
    struct location location = locate(trace, event);
    if (!location.live || location.stack)
        frames_switch(trace, location.stack);
    if (!location.live) {
        take_root(trace, event);
        return running;
    }
    const struct shadow_frame *gone = pop_down_to(trace, location.live);
    /* A root that has gone without an exit hook has none, and may have returned long ago. */
    if (gone && !top->function && !location.stack && event.kind != EVENT_EXIT)
        running = trace->top->node;

    /* A call from the same place as the one that was jumped out of has the same caller. */
    if (event.kind != EVENT_EXIT && gone && gone->function && gone->call_site != event.call_site && location.host)
        land(trace, location.host);

    if (event.kind == EVENT_ENTER) {
        struct trace_node *node = function_node(trace, caller_node(trace, location.untraced_caller), event.function);
        if (trace->top == top && top->node->key.labels == node->key.labels)
            edges_add(trace, event, node);
        push(trace, event, node);
    } else if (event.kind == EVENT_EXIT && location.shares_frame && !event_is_tail_call(event)) {
        leave(trace, event, location.host);
    } else if (event.kind == EVENT_EXIT && !gone && trace->top->function == event.function) {
        pop(trace);
    }
    return running;
}

struct trace_node *stack_follow(struct trace *trace, struct event event)
{
    struct trace_node *running = trace->top->node;
    if (!follow_plainly(trace, event))
        running = follow_by_unwinding(trace, event);
    follow_labels(trace);
    return running;
}
