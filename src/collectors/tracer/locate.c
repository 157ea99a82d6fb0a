#include "collectors/tracer/locate.h"

#include "runtime/thread.h"
#include "unwind/modules.h"
#include "unwind/unwind.h"

/* Code without unwind data is taken to be called by a frame this near above it. Another stack would be further. */
#define BLIND_REACH ((uintptr_t)4096)

/* How many traced calls deep a signal handler is followed down to the stack that it interrupted. */
#define HANDLER_DEPTH 256

uintptr_t function_start(uintptr_t pc)
{
    uintptr_t start, end;
    return unwind_function_range(pc, &start, &end) ? start : 0;
}

/* Skips the profiler's frames, up to the one that called the hook. */
static bool has_reached(bool *reached, const struct unwound_frame *real, struct event event)
{
    *reached = *reached || real->sp == event.sp;
    return *reached;
}

static uintptr_t end_of(const struct unwound_frame *real)
{
    return real->cfa ? real->cfa : real->sp + 1;
}

/* Moves down past the frames that can't be running if `real` is. True if it stops at one that is in `real`. */
static bool seek(struct shadow_frame **frame, const struct unwound_frame *real)
{
    for (; (*frame)->sp < end_of(real); *frame = (*frame)->below)
        if ((*frame)->sp >= real->sp && (*frame)->call_site == real->return_address)
            return true;
    return false;
}

/* Whether an entry begins its real frame. One that is inlined does not, even into a call of the same function. */
static bool begins_frame(const struct shadow_frame *frame, const struct unwound_frame *real, struct event event)
{
    uintptr_t outermost_pc = event.pc;
    for (; frame->sp < end_of(real); frame = frame->below)
        if (frame->function == event.function && frame->call_site == real->return_address)
            outermost_pc = frame->pc;
    return outermost_pc == event.pc && function_start(real->pc) == event.function;
}

/*
 * An entry hook's real frame has shadow frames already. Either the function is inlined into them, or they were left
 * by a jump, and the same place has made the call again. Returns the first that may still be running.
 */
static struct shadow_frame *skip_replaced(struct shadow_frame *top, const struct unwound_frame *real,
                                          struct event event)
{
    bool is_new = begins_frame(top, real, event);
    struct shadow_frame *frame = top;
    for (; frame->sp < end_of(real); frame = frame->below)
        if (!is_new && frame->pc == event.pc && frame->function == event.function)
            return frame->below;
    return is_new ? frame : top;
}

struct caller_search {
    const struct trace *trace;
    struct event event;
    bool reached;
    size_t depth;
    uintptr_t last_sp;
    struct shadow_frame *candidate;
    struct shadow_frame *interrupted; /* a second candidate, or NULL */
    struct location found;
};

static bool search_stack(struct caller_search *search, struct shadow_frame **frame, const struct unwound_frame *real)
{
    if (!seek(frame, real))
        return false;
    bool is_own = search->depth == 0;
    if (is_own && search->event.kind == EVENT_ENTER) {
        *frame = skip_replaced(*frame, real, search->event);
        if (!seek(frame, real))
            return false;
    }
    struct shadow_frame *host = *frame;
    while (host->below->sp < end_of(real) && host->below->call_site == real->return_address)
        host = host->below;
    search->found.live = *frame;
    search->found.host = host;
    search->found.shares_frame = is_own;
    return true;
}

static bool search_parked(struct caller_search *search, const struct unwound_frame *real)
{
    const uintptr_t near[] = {real->sp, end_of(real), real->sp - PARKING_BYTES};
    for (size_t index = 0; index < sizeof near / sizeof *near; index++) {
        struct parked_stack *stack = frames_parked_at(search->trace, near[index]);
        struct shadow_frame *frame = stack ? stack->top : NULL;
        if (frame && search_stack(search, &frame, real)) {
            search->found.stack = stack;
            return true;
        }
    }
    return false;
}

/* A signal's own stack may lie above the one that it interrupted. Returns the top frame on the latter, or NULL. */
static struct shadow_frame *below_signal_stack(struct shadow_frame *frame)
{
    for (int depth = 0; depth < HANDLER_DEPTH && frame->sp != UINTPTR_MAX; depth++, frame = frame->below)
        if (frame->below->sp < frame->sp - BLIND_REACH)
            return frame->below;
    return NULL;
}

/* A handler on such a stack may have jumped back, and its frames then hide those that are running. */
static bool search_interrupted(struct caller_search *search, const struct unwound_frame *real)
{
    if (search->depth == 0 && search->candidate->sp > end_of(real) + BLIND_REACH)
        search->interrupted = below_signal_stack(search->candidate);
    return search->interrupted && search_stack(search, &search->interrupted, real);
}

static bool search_frame(const struct unwound_frame *real, void *argument)
{
    struct caller_search *search = argument;
    if (!has_reached(&search->reached, real, search->event))
        return true;
    if (real->sp < search->last_sp) {
        struct shadow_frame *interrupted = below_signal_stack(search->trace->top);
        search->candidate = interrupted ? interrupted : search->trace->top;
    }
    search->last_sp = real->sp;
    if (search_stack(search, &search->candidate, real) || search_interrupted(search, real) ||
        search_parked(search, real))
        return false;
    if (search->event.kind == EVENT_ENTER && search->depth <= 1 && !search->found.untraced_caller) {
        uintptr_t start = function_start(real->pc); /* at depth 0, of the host if the entered function is inlined */
        search->found.untraced_caller = search->depth == 1 || start != search->event.function ? start : 0;
    }
    search->depth++;
    return true;
}

/* The instrumented code itself has no unwind data, so addresses are all there is to go by. */
static struct location locate_blindly(const struct trace *trace, struct event event)
{
    struct caller_search search = {.trace = trace, .event = event, .candidate = trace->top};
    struct unwound_frame own = {.sp = event.sp, .return_address = event.call_site};
    if (event_is_tail_call(event)) {
        while (search.candidate->sp < event.sp)
            search.candidate = search.candidate->below;
    } else if (search_stack(&search, &search.candidate, &own)) {
        return search.found;
    }
    return (struct location){.live = search.candidate == &trace->ground ? NULL : search.candidate};
}

struct location locate(const struct trace *trace, struct event event)
{
    struct caller_search search = {.trace = trace, .event = event, .candidate = trace->top};
    bool is_whole = unwind_each(search_frame, &search);
    if (search.depth <= 1 && !is_whole && (!search.found.live || !search.found.live->function))
        return locate_blindly(trace, event);
    if (!search.found.live && !is_whole && search.candidate->sp - search.last_sp < BLIND_REACH)
        search.found.live = search.candidate;
    return search.found;
}

/* Roots are met innermost first, so they are stacked upside down, and then turned over. */
struct rooting {
    struct trace *trace;
    struct event event;
    bool reached;
    bool is_past_own;
    bool is_cut;
    struct shadow_frame *kept; /* the frames above it may yet turn out to be called by the profiler */
};

static bool collect_root(const struct unwound_frame *real, void *argument)
{
    struct rooting *rooting = argument;
    struct trace *trace = rooting->trace;
    if (!has_reached(&rooting->reached, real, rooting->event))
        return true;
    bool is_own = !rooting->is_past_own && rooting->event.kind != EVENT_LOCATE && !event_is_tail_call(rooting->event);
    rooting->is_past_own = true;
    if (real->overhead)
        trace->top = rooting->kept;
    if (real->signal)
        rooting->kept = trace->top;
    if (real->overhead || real->transparent || real->signal)
        return true;
    uintptr_t host = is_own ? function_start(real->pc) : 0;
    if (is_own && (!host || host == rooting->event.function))
        return true;

    struct shadow_frame *frame = frames_next(trace);
    rooting->is_cut = !frame;
    if (!frame)
        return false;
    /* An inlined function's hook lies in its own code, which would name it twice. So only its host is named. */
    frame->function = host;
    frame->call_site = real->return_address;
    frame->sp = end_of(real) - 1;
    frame->pc = real->pc;
    trace->top = frame;
    return true;
}

static void swap(uintptr_t *first, uintptr_t *second)
{
    uintptr_t kept = *first;
    *first = *second;
    *second = kept;
}

static void turn_over(struct shadow_frame *low, struct shadow_frame *high)
{
    for (; low != high && low->below != high; low = low->above, high = high->below) {
        swap(&low->function, &high->function);
        swap(&low->call_site, &high->call_site);
        swap(&low->sp, &high->sp);
        swap(&low->pc, &high->pc);
    }
}

void find_roots(struct trace *trace, struct event event)
{
    struct rooting rooting = {.trace = trace, .event = event, .kept = &trace->ground};
    bool is_whole = unwind_each(collect_root, &rooting);
    struct node_key key = {.labels = this_thread.labels, .kind = NODE_INSTRUCTION};
    struct trace_node *node = trace->thread;
    if (!is_whole || rooting.is_cut || trace->top == &trace->ground) {
        key.code = rooting.is_cut ? CODE_OVERFLOW : CODE_TRUNCATED;
        node = trace_child(trace, node, key);
    }
    trace->ground.node = node;
    if (trace->top == &trace->ground)
        return;
    turn_over(trace->ground.above, trace->top);
    for (struct shadow_frame *frame = &trace->ground; frame != trace->top;) {
        frame = frame->above;
        key.kind = frame->function ? NODE_FUNCTION : NODE_INSTRUCTION;
        key.code = code_at(frame->function ? frame->function : frame->pc);
        frame->node = node = trace_child(trace, node, key);
        frame->function = 0;
    }
}

struct inquiry {
    struct event event;
    bool reached;
    enum intrusion verdict;
};

static bool inquire(const struct unwound_frame *real, void *argument)
{
    struct inquiry *inquiry = argument;
    if (!has_reached(&inquiry->reached, real, inquiry->event) || !(real->signal || real->overhead))
        return true;
    inquiry->verdict = real->signal ? INTRUSION_SIGNAL : INTRUSION_OWN_CALL;
    return false;
}

enum intrusion explain_intrusion(struct event event)
{
    struct inquiry inquiry = {.event = event, .verdict = INTRUSION_ABANDONED};
    return unwind_each(inquire, &inquiry) ? inquiry.verdict : INTRUSION_SIGNAL;
}
