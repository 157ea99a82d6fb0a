#include "collectors/sampler/perf_ring.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define LEAST_CAPACITY 3

/* A sample, for the sample_type below. The copy is followed by the number of its bytes that are valid. */
struct sample_record {
    struct perf_event_header header;
    struct record_origin origin;
    uint64_t abi;
    uint64_t registers[__builtin_popcountll(UNWIND_PERF_REGISTERS)];
    uint64_t stack_size;
    uint64_t stack[];
};

static size_t record_size(size_t stack_size)
{
    return sizeof(struct sample_record) + stack_size + sizeof(uint64_t);
}

/* With no signal to cut a system call short, samples in the kernel are welcome where they are allowed. */
struct perf_event_attr perf_ring_attributes(uint64_t interval_ns, size_t stack_size)
{
    struct perf_event_attr attributes = task_clock_event(interval_ns);
    attributes.sample_type =
        PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_regs_user = UNWIND_PERF_REGISTERS;
    attributes.sample_stack_user = (uint32_t)stack_size;
    attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
    attributes.exclude_kernel = 0;
    return attributes;
}

static int open_event(const struct ring_request *request, bool *sees_system_time)
{
    struct perf_event_attr attributes = perf_ring_attributes(request->interval_ns, request->stack_size);
    int event = perf_event_open_on(&attributes, request->tid);
    *sees_system_time = event >= 0;
    attributes.exclude_kernel = 1;
    return event >= 0 ? event : perf_event_open_on(&attributes, request->tid);
}

int perf_ring_open(struct perf_ring *ring, const struct ring_request *request)
{
    *ring = (struct perf_ring){.stack_size = request->stack_size};
    int event = open_event(request, &ring->sees_system_time);
    if (event < 0)
        return errno;
    size_t size = request->ring_size;
    while (size >= LEAST_CAPACITY * record_size(ring->stack_size) && !perf_event_map(event, size, &ring->event))
        size /= 2;
    close(event);
    return ring->event.control ? 0 : ENOMEM;
}

void perf_ring_close(struct perf_ring *ring)
{
    perf_event_unmap(&ring->event);
}

size_t perf_ring_capacity(const struct perf_ring *ring)
{
    return ring->event.data_size / record_size(ring->stack_size);
}

/* Records are aligned to 8 bytes, so a header itself never wraps around. */
const struct perf_event_header *perf_ring_peek(const struct perf_ring *ring, uint64_t *scratch)
{
    const uint64_t position = ring->event.control->data_tail;
    const char *data = (const char *)ring->event.control + ring->event.control->data_offset;
    size_t offset = position % ring->event.data_size, before_end = ring->event.data_size - offset;
    const struct perf_event_header *header = (const void *)(data + offset);
    if (header->size <= before_end)
        return header;
    memcpy(scratch, header, before_end);
    memcpy((char *)scratch + before_end, data, header->size - before_end);
    return (const void *)scratch;
}

void perf_ring_pop(struct perf_ring *ring, const struct perf_event_header *oldest)
{
    __atomic_store_n(&ring->event.control->data_tail, ring->event.control->data_tail + oldest->size, __ATOMIC_RELEASE);
}

struct record_origin perf_record_origin(const struct perf_event_header *header)
{
    struct record_origin origin;
    const size_t offset = header->type == PERF_RECORD_SAMPLE ? sizeof *header : header->size - sizeof origin;
    memcpy(&origin, (const char *)header + offset, sizeof origin);
    return origin;
}

bool perf_record_sample(const struct perf_event_header *header, struct ring_sample *sample)
{
    const struct sample_record *record = (const void *)header;
    /* A thread that is exiting has no registers, and the record ends early. */
    if (header->type != PERF_RECORD_SAMPLE || record->abi != PERF_SAMPLE_REGS_ABI_64)
        return false;
    size_t copied = record->stack_size ? record->stack[record->stack_size / sizeof(uint64_t)] : 0;
    *sample = (struct ring_sample){record->origin.time_ns, {record->registers, record->stack, copied}};
    return true;
}

static uint64_t head_of(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->event.control->data_head, __ATOMIC_ACQUIRE);
}

bool perf_ring_is_empty(const struct perf_ring *ring)
{
    return head_of(ring) == ring->event.control->data_tail;
}

void perf_ring_skip(struct perf_ring *ring)
{
    __atomic_store_n(&ring->event.control->data_tail, head_of(ring), __ATOMIC_RELEASE);
}

bool perf_ring_is_full(const struct perf_ring *ring)
{
    return head_of(ring) - ring->event.control->data_tail + record_size(ring->stack_size) >= ring->event.data_size;
}

bool perf_ring_read(struct perf_ring *ring, const struct ring_reader *reader)
{
    bool is_whole = !perf_ring_is_full(ring);
    for (const uint64_t head = head_of(ring); ring->event.control->data_tail < head;) {
        const struct perf_event_header *header = perf_ring_peek(ring, reader->scratch);
        struct ring_sample sample;
        if (perf_record_sample(header, &sample))
            reader->visit(&sample, reader->argument);
        is_whole &= header->type != PERF_RECORD_LOST;
        perf_ring_pop(ring, header);
    }
    return is_whole;
}
