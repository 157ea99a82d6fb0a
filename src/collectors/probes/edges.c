/* The rare paths of a probed call, which may be inside a signal handler or the allocator. */
#include <errno.h>

#include "collectors/probes/calls.h"
#include "runtime/pages.h"
#include "runtime/race_checker.h"
#include "runtime/return_stubs.h"
#include "unwind/modules.h"
#include "unwind/unwind.h"

#define ALIGNMENT 32 /* what a call reads of an edge then lies in one cache line */
#define FIRST_BUCKETS 512
#define BUCKETS_FOR_AN_EDGE 4 /* at the least, since a call that meets another edge first is mispredicted */
#define FIRST_MAPPING ((size_t)16 << 10)
#define LARGEST_MAPPING ((size_t)1 << 20)

extern __attribute__((weak, visibility("hidden"))) const char __start_prof_transparent[], __stop_prof_transparent[];

static const struct {
    uintptr_t mask;
    struct edge *bucket;
} no_edges;

struct thread_part call_table_part = {.size = sizeof(struct call_table)};
HOT_TLS struct call_table *own_call_table;
HOT_TLS const struct edge_index *own_edge_index = (const struct edge_index *)&no_edges;

static _Atomic size_t mapped_size;

void edges_let_go(void)
{
    own_edge_index = (const struct edge_index *)&no_edges;
    own_call_table = NULL;
}

static bool map_more(struct call_table *table, size_t needed)
{
    size_t size = table->mapped_size < FIRST_MAPPING     ? FIRST_MAPPING
                  : table->mapped_size < LARGEST_MAPPING ? table->mapped_size
                                                         : LARGEST_MAPPING;
    while (size < needed)
        size *= 2;
    char *start = mapped_size + size <= probe_control.max_memory ? pages_map(size) : NULL;
    if (!start)
        return false;
    mapped_size += size;
    table->mapped_size += size;
    table->free_start = start;
    table->free_end = start + size;
    return true;
}

static void *allocate(struct call_table *table, size_t size)
{
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if ((size_t)(table->free_end - table->free_start) < size && !map_more(table, size))
        return NULL;
    table->free_start += size;
    return table->free_start - size;
}

static void link_edge(struct edge_index *index, struct edge *edge)
{
    _Atomic(struct edge *) *bucket = &index->buckets[edge_bucket(index, edge->key, edge->return_address)];
    edge->next = *bucket;
    *bucket = edge;
}

/* A search that this has interrupted may miss its edge. It then comes here too, and finds it. */
static void grow_index(struct call_table *table)
{
    size_t count = table->index ? 2 * (table->index->mask + 1) : FIRST_BUCKETS;
    struct edge_index *index = allocate(table, sizeof *index + count * sizeof *index->buckets);
    if (!index)
        return;
    index->mask = count - 1;
    for (struct edge *edge = table->newest; edge; edge = edge->older)
        link_edge(index, edge);
    own_edge_index = table->index = index;
}

static struct call_table *claim_table(void)
{
    /* An entry that a child of vfork took for this thread is freed when the child ends. */
    if (own_call_table && own_call_table->thread != thread_own_if_known())
        edges_let_go();
    struct thread *thread = own_call_table ? NULL : thread_own();
    if (thread) {
        own_call_table = thread_part_of(thread, &call_table_part);
        own_call_table->thread = thread;
        own_call_table->is_claimed = true;
        if (own_call_table->index)
            own_edge_index = own_call_table->index;
        thread_identity(); /* while it is cheap to read the thread's name */
    }
    return own_call_table;
}

/* The call instruction ends just before the return address. */
static code_id caller_at(uintptr_t return_address)
{
    bool is_wrapper =
        return_address > (uintptr_t)__start_prof_transparent && return_address <= (uintptr_t)__stop_prof_transparent;
    return is_wrapper || return_address == NO_CALLER ? 0 : code_at(return_address - 1);
}

static struct edge *find_or_add(struct call_table *table, uint64_t key, uintptr_t return_address)
{
    struct edge *edge = find_edge(key, return_address);
    if (edge)
        return edge;
    if (!table->index || table->edge_count > table->index->mask / BUCKETS_FOR_AN_EDGE)
        grow_index(table);
    if (!table->index || !(edge = allocate(table, sizeof *edge)))
        return NULL;
    edge->key = key;
    edge->untimed_key = probe_control.timed_thread ? 0 : key;
    edge->return_address = return_address;
    edge->caller = caller_at(return_address);
    edge->table = table;
    edge->older = table->newest;
    table->newest = edge;
    table->edge_count++;
    link_edge(table->index, edge);
    return edge;
}

/*
 * A JIT's runtime may look up the return addresses of its own code, and a function that was jumped to may have none.
 * So one is replaced only if it is that of an ordinary call.
 */
static uintptr_t choose_stub(const struct edge *edge)
{
    const struct site *site = site_of((site_word)edge->key);
    if (site->needs_return_address || site->has_whole || !unwind_is_return_address(edge->return_address))
        return STUB_NONE;
    uintptr_t stub = return_stub_for(edge->return_address);
    probe_control.troubles |= stub ? 0 : TROUBLE_NO_STUB;
    return stub ? stub : STUB_NONE;
}

static bool prepare_timing(struct call_table *table, struct edge *edge)
{
    uintptr_t stub = choose_stub(edge);
    if (stub != STUB_NONE) {
        struct edge *owner = find_or_add(table, (site_word)edge->key, NO_CALLER);
        if (owner && !owner->durations)
            __atomic_store_n(&owner->durations, allocate(table, sizeof *owner->durations), __ATOMIC_RELEASE);
        if (!owner || !(edge->durations = owner->durations))
            return false;
    }
    __atomic_store_n(&edge->return_stub, stub, __ATOMIC_RELAXED);
    return true;
}

void edge_prepare(void *argument)
{
    struct edge_request *request = argument;
    int saved_errno = errno;
    race_checker_look_away();
    struct call_table *table = claim_table();
    struct edge *edge = request->edge = table ? find_or_add(table, request->key, request->return_address) : NULL;
    if (!edge || (request->is_timed && edge->return_stub == STUB_UNDECIDED && !prepare_timing(table, edge))) {
        probe_control.troubles |= TROUBLE_NO_MEMORY;
        if (table)
            table->is_full = true;
    }
    race_checker_look_back();
    errno = saved_errno;
}

void claim_open_blocks(void *unused)
{
    (void)unused;
    open_blocks_claim();
}

static void put_in_ring(struct span *span)
{
    struct event_ring *ring = &span->timeline->ring;
    struct raw_context context = {.thread = thread_identity(), .labels = this_thread.labels};
    span->event.tag = event_tag(tag_source(span->event.tag), TIMELINE_CALL, context);
    if (span->event.value >= span->timeline->slow_ticks)
        ring_keep_slow(ring, span->event, span->number);
    if (span->writer)
        ring_put(ring, span->writer, span->event);
    else
        ring_add(ring, span->event, 0);
}

/* The flag that orders this with the end of the timeline is set by code that ThreadSanitizer does not see. */
void write_span(void *argument)
{
    int saved_errno = errno;
    RACING(put_in_ring(argument));
    errno = saved_errno;
}
