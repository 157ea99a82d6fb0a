/*
 * The common paths of a probed call. This file is compiled to leave the vector registers alone, and it reaches any
 * other code, which might use them or have a probe itself, only through call_saving_vectors.
 */
#include "collectors/probes/calls.h"

#include <signal.h>

#include "collectors/probes/routines.h"
#include "collectors/probes/spare_stacks.h"
#include "process/signal_set.h"
#include "runtime/call_on_stack.h"
#include "runtime/return_stubs.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), false)
#define RELAXED(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define INLINE static inline __attribute__((always_inline))
#define COLD static OVERHEAD_CODE __attribute__((noinline, cold, flatten))

#define LONGEST_TAIL 8 /* the place of a frame has three bits to spare */
#define PLACES_TRIED 24
#define PLACE_STRIDE 4099
#define STACK_NAP_NS 50000
#define MOST_STACK_NAPS 4000

struct probe_control probe_control;
struct segmented_array sites = SEGMENTED_ARRAY_OF(struct site);

struct rare_work {
    void (*function)(void *argument);
    void *argument;
    struct spare_stack *stack;
};

INLINE signal_bits change_mask(int how, signal_bits signals)
{
    signal_bits former = 0;
    system_call_directly(SYS_rt_sigprocmask, how, (long)&signals, (long)&former, sizeof signals);
    return former;
}

/* Whoever has the last one is about to add another, so a wait is short. NULL if it is not. */
INLINE struct spare_stack *take_spare_stack(void)
{
    static const struct timespec nap = {.tv_nsec = STACK_NAP_NS};
    for (unsigned naps = 0; naps < MOST_STACK_NAPS; naps++) {
        for (struct spare_stack *stack = spare_stacks; stack; stack = stack->next)
            if (!RELAXED(stack->is_taken) && !atomic_exchange(&stack->is_taken, true))
                return stack;
        system_call_directly(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, (long)&nap, 0);
    }
    return NULL;
}

COLD void do_work(void *argument)
{
    const struct rare_work *work = argument;
    if (work->stack)
        spare_stack_provide(&work->stack->next);
    work->function(work->argument);
}

COLD void save_vectors_and_work(void *work)
{
    if (SYSTEM_CALLS_KEEP_VECTORS)
        call_saving_vectors(do_work, work);
    else
        do_work(work);
}

/*
 * Signals wait meanwhile, or their handlers would run on our stack, and their calls be taken for the profiler's own.
 * Those of faults can't.
 */
COLD void run_unseen(void *argument)
{
    struct rare_work *work = argument;
    signal_bits faults = signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGSYS) | signal_bit(SIGTRAP);
    signal_bits former = change_mask(SIG_BLOCK, ~faults);
    profiler_enter();
    if ((work->stack = take_spare_stack())) {
        call_on_stack(save_vectors_and_work, work, work->stack);
        atomic_store_explicit(&work->stack->is_taken, false, memory_order_release);
    } else {
        save_vectors_and_work(work);
    }
    profiler_leave();
    change_mask(SIG_SETMASK, former);
}

/* For a function of this file that makes system calls. */
INLINE void call_for_kernel(void (*function)(void *argument), void *argument)
{
    if (SYSTEM_CALLS_KEEP_VECTORS)
        function(argument);
    else
        call_saving_vectors(function, argument);
}

COLD void leave_common_path(void (*function)(void *argument), void *argument)
{
    call_for_kernel(run_unseen, &(struct rare_work){function, argument, NULL});
}

INLINE bool is_chosen(uintptr_t thread)
{
    return thread == EVERY_THREAD || thread == (uintptr_t)thread_self();
}

/* A signal can't come between its load and its store. */
INLINE void increment(uint64_t *count)
{
#ifdef __x86_64__
    __asm__ volatile("incq %0" : "+m"(*count));
#else
    __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
#endif
}

COLD void read_clock(void *time)
{
    system_call_directly(SYS_clock_gettime, CLOCK_MONOTONIC, (long)time, 0, 0);
}

COLD uint64_t read_ticks_slowly(void)
{
    struct timespec time = {0};
    call_for_kernel(read_clock, &time);
    return ticks_of_ns(timespec_ns(time)) + tick_source.offset;
}

INLINE uint64_t now(void)
{
    return UNLIKELY(!ticks_come_from_counter()) ? read_ticks_slowly() : cpu_counter();
}

COLD struct edge *prepare_edge(uint64_t key, uintptr_t return_address, bool is_timed)
{
    if (own_call_table && RELAXED(own_call_table->is_full))
        return find_edge(key, return_address);
    struct edge_request request = {key, return_address, is_timed, NULL};
    leave_common_path(edge_prepare, &request);
    return request.edge;
}

/* ---- Open calls ---- */

/* The frames of a page of stack stay together, so that threads seldom share a cache line. */
INLINE size_t first_index(uintptr_t place)
{
    return ((place >> 12) * EDGE_HASH_FACTOR >> EDGE_HASH_SHIFT) + (place >> 4) + place % LONGEST_TAIL * 64;
}

COLD struct open_call *search_open_calls(uintptr_t place, bool may_add)
{
    for (size_t tries = 0, index = first_index(place); tries < PLACES_TRIED; tries++, index += PLACE_STRIDE) {
        struct open_call *call = &probe_control.open_calls[index % OPEN_CALLS];
        uintptr_t found = RELAXED(call->place);
        if (!found && (!may_add || atomic_compare_exchange_strong(&call->place, &found, place)))
            return may_add ? call : NULL;
        if (found == place)
            return call;
    }
    probe_control.troubles |= may_add ? TROUBLE_NO_OPEN_CALL : 0;
    return NULL;
}

INLINE struct open_call *open_call_at(uintptr_t place, bool may_add)
{
    struct open_call *call = &probe_control.open_calls[first_index(place) % OPEN_CALLS];
    return UNLIKELY(RELAXED(call->place) != place) ? search_open_calls(place, may_add) : call;
}

COLD void watch(struct open_call *call)
{
    if (!own_open_blocks)
        leave_common_path(claim_open_blocks, NULL);
    call->is_watched = own_open_blocks;
    if (call->is_watched)
        block_began(call->start);
}

INLINE void begin(struct open_call *call, const struct edge *edge)
{
    call->edge = edge;
    call->is_watched = false;
    call->start = now();
    if (UNLIKELY(RELAXED(probe_control.watches_blocks)))
        watch(call);
}

/* The function that jumped here is still open, and both end at the one return. */
COLD void begin_tail_call(struct open_call *first, const struct edge *edge, uintptr_t place)
{
    struct open_call *call = first->tail_length < LONGEST_TAIL ? open_call_at(place + first->tail_length, true) : NULL;
    if (call) {
        first->tail_length++;
        begin(call, edge);
    }
}

/* ---- The end of a call ---- */

static OVERHEAD_CODE __attribute__((noinline, flatten)) void add_span(struct call_table *table, const struct edge *edge,
                                                                      uint64_t start, uint64_t ticks)
{
    unsigned was_writing = RELAXED(table->is_writing);
    atomic_store_explicit(&table->is_writing, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    struct timeline_recording *timeline = atomic_load_explicit(&probe_control.timeline, memory_order_acquire);
    if (timeline) {
        uint32_t thread = RELAXED(table->thread->identity);
        struct raw_context context = {.thread = thread, .labels = this_thread.labels};
        struct ring_event event = {start, ticks, (site_word)edge->key,
                                   event_tag(RELAXED(probe_control.timeline_source), TIMELINE_CALL, context)};
        if (UNLIKELY(was_writing || thread == THREAD_UNKNOWN || ticks >= timeline->slow_ticks ||
                     !ring_put_quickly(&table->writer, event)))
            leave_common_path(write_span,
                              &(struct span){timeline, event, edge->durations->count - edge->durations->count_at_start,
                                             was_writing ? NULL : &table->writer});
    }
    atomic_store_explicit(&table->is_writing, was_writing, memory_order_release);
}

/* A coroutine may have moved to another thread. */
COLD const struct edge *own_copy(const struct edge *edge)
{
    const struct edge *own = find_edge((site_word)edge->key, edge->return_address);
    return own && own->durations ? own : prepare_edge((site_word)edge->key, edge->return_address, true);
}

/* The table may be cleared at any time, so each field is read once. */
INLINE struct open_call copy_of(const volatile struct open_call *call)
{
    return (struct open_call){
        .start = call->start, .edge = call->edge, .tail_length = call->tail_length, .is_watched = call->is_watched};
}

INLINE bool is_current(const struct open_call *call, uintptr_t return_address)
{
    return call->edge && call->edge->return_address == return_address &&
           call->start >= RELAXED(probe_control.timed_since);
}

INLINE void record(const struct edge *edge, uint64_t start, uint64_t end)
{
    uint64_t ticks = ticks_between(start, end);
    struct call_durations *durations = edge->durations;
    if (UNLIKELY(ticks > __atomic_load_n(&durations->ticks.max, __ATOMIC_RELAXED)))
        __atomic_store_n(&durations->ticks.max, ticks, __ATOMIC_RELAXED);
    increment(&durations->ticks.counts[histogram_bucket(ticks)]);
    increment(&durations->count);
    if (RELAXED(probe_control.timeline))
        add_span(edge->table, edge, start, ticks);
}

INLINE void finish(struct open_call call, uintptr_t return_address, uint64_t end)
{
    if (call.is_watched)
        block_ended();
    if (!is_current(&call, return_address))
        return;
    const struct edge *edge = call.edge->table == own_call_table ? call.edge : own_copy(call.edge);
    if (edge && edge->durations)
        record(edge, call.start, end);
}

static OVERHEAD_CODE __attribute__((noinline, flatten)) void finish_all(uintptr_t return_address, uintptr_t place)
{
    uint64_t end = now();
    struct open_call *first = open_call_at(place, false);
    uint32_t length = first ? first->tail_length : 0;
    if (first)
        first->tail_length = 0;
    while (length-- > 0) {
        const struct open_call *call = length ? open_call_at(place + length, false) : first;
        if (call)
            finish(copy_of(call), return_address, end);
    }
}

/* The usual case is kept apart, so that it has no call to make, and needs no more registers than were saved. */
OVERHEAD_CODE __attribute__((flatten)) void probe_on_return(uintptr_t return_address, uintptr_t place)
{
    if (UNLIKELY(!is_chosen(RELAXED(probe_control.timed_thread)) || this_thread.profiler_depth))
        return;
    struct open_call *first = &probe_control.open_calls[first_index(place) % OPEN_CALLS];
    struct open_call call = copy_of(first);
    if (UNLIKELY(RELAXED(first->place) != place || call.tail_length != 1 || call.is_watched ||
                 !is_current(&call, return_address) || call.edge->table != own_call_table ||
                 !ticks_come_from_counter())) {
        finish_all(return_address, place);
        return;
    }
    first->tail_length = 0;
    record(call.edge, call.start, cpu_counter());
}

/* ---- The start of a call ---- */

INLINE void count_and_time(struct edge *edge, uintptr_t *return_slot, uintptr_t place)
{
    increment(&edge->calls);
    struct open_call *first;
    if (edge->return_stub <= STUB_NONE || !is_chosen(RELAXED(probe_control.timed_thread)) ||
        UNLIKELY(!(first = open_call_at(place, true))))
        return;
    if (UNLIKELY(*return_slot == edge->return_stub && first->tail_length > 0)) {
        begin_tail_call(first, edge, place);
        return;
    }
    *return_slot = edge->return_stub;
    first->tail_length = 1;
    begin(first, edge);
}

/* This may take long, so signals are not blocked. */
COLD void tell_of_library(void *unused)
{
    (void)unused;
    profiler_enter();
    probe_control.on_library();
    profiler_leave();
}

COLD void enter_slowly(uint64_t key, uintptr_t *return_slot, uintptr_t place, uintptr_t first_argument)
{
    struct site *site = site_of((site_word)key);
    uintptr_t return_address = real_return_address(*return_slot);
    /* The loader passes NULL only around constructors and destructors. */
    if (site->tells_of_libraries && !first_argument && probe_control.counted_thread)
        call_saving_vectors(tell_of_library, NULL);
    if (site->needs_return_address && return_address != *return_slot) {
        *return_slot = return_address;
        probe_on_return(return_address, place);
    }
    if (!site->is_counted || !is_chosen(probe_control.counted_thread))
        return;
    bool is_timed = is_chosen(probe_control.timed_thread);
    struct edge *edge = find_edge(key, return_address);
    /* With an edge, the next call would not come here to tell of its library. */
    if (!site->tells_of_libraries && (!edge || (is_timed && edge->return_stub == STUB_UNDECIDED)))
        edge = prepare_edge(key, return_address, is_timed);
    if (edge)
        count_and_time(edge, return_slot, place);
    else
        site->calls_without_edge++;
}

OVERHEAD_CODE __attribute__((flatten)) void probe_on_entry(site_word word, uintptr_t *return_slot, uintptr_t place,
                                                           uintptr_t first_argument)
{
    if (UNLIKELY(this_thread.profiler_depth))
        return;
    uint64_t key = (uint64_t)this_thread.labels << 32 | word;
    struct edge *edge = find_edge(key, *return_slot);
    if (UNLIKELY(!edge || (edge->return_stub == STUB_UNDECIDED && RELAXED(probe_control.timed_thread))))
        enter_slowly(key, return_slot, place, first_argument);
    else
        count_and_time(edge, return_slot, place);
}
