/*
 * The timeline's events, in a fixed amount of memory. Writing takes no lock, and is signal-safe.
 *
 * The memory is a ring of chunks. A writer fills one at a time, and then takes the one that was filled longest ago.
 * Events that happened during a slow block stay in a chunk when it is taken; the others are overwritten.
 */
#pragma once
#include <stdatomic.h>
#include <stddef.h>

#include "runtime/raw.h"

/* Times are in ticks. */
struct ring_event {
    uint64_t start;
    uint64_t value;   /* see enum timeline_kind; a span's is in ticks, and a sample's in nanoseconds */
    uint64_t subject; /* means something only to the event's source */
    uint64_t tag;     /* from event_tag; 0 in a place that has not been written */
};

/* ---- Tags. The labels are the low 16 bits. ---- */

#define TAG_THREAD_SHIFT 16
#define TAG_KIND_SHIFT 32
#define TAG_STATE_SHIFT 35
#define TAG_HAS_DETAIL (UINT64_C(1) << 37) /* the next place belongs to it, and has the detail as its subject */
#define TAG_IS_KEPT (UINT64_C(1) << 38)    /* it has been counted against a slow block's room */
#define TAG_SOURCE_SHIFT 40
#define LAST_SOURCE 0xffffffu

static inline uint64_t event_tag(uint32_t source, enum timeline_kind kind, struct raw_context context)
{
    return (uint64_t)source << TAG_SOURCE_SHIFT | (uint64_t)context.state << TAG_STATE_SHIFT |
           (uint64_t)kind << TAG_KIND_SHIFT | (uint64_t)context.thread << TAG_THREAD_SHIFT | context.labels;
}

static inline uint32_t tag_source(uint64_t tag)
{
    return (uint32_t)(tag >> TAG_SOURCE_SHIFT);
}

static inline enum timeline_kind tag_kind(uint64_t tag)
{
    return (enum timeline_kind)(tag >> TAG_KIND_SHIFT & 7);
}

static inline struct raw_context tag_context(uint64_t tag)
{
    return (struct raw_context){.thread = (uint16_t)(tag >> TAG_THREAD_SHIFT),
                                .labels = (uint16_t)tag,
                                .state = (enum run_state)(tag >> TAG_STATE_SHIFT & 3)};
}

static inline bool ring_event_is_span(const struct ring_event *event)
{
    return tag_kind(event->tag) >= TIMELINE_GAP;
}

static inline uint64_t ring_event_end(const struct ring_event *event)
{
    return event->start + (ring_event_is_span(event) ? event->value : 0);
}

/* ---- The ring ---- */

#define CHUNK_BYTES 4096u
#define RING_SLABS 256
/* Each that is used holds a chunk, so threads keep to the first few. The rest are for when those have lost the CPU. */
#define USUAL_SHARED_WRITERS 16
#define SHARED_WRITERS 256
#define MOST_SLOW_BLOCKS 128

/* Start from {0}. One thread uses it at a time, and never from a handler that has interrupted its own use. */
struct ring_writer {
    struct ring_event *next; /* on a chunk's edge if it has no room */
};

struct slow_slot {
    atomic_uint version; /* odd while the rest changes */
    atomic_uint kept;    /* events that have been counted against it */
    _Atomic uint64_t start, value, subject, tag, number;
};

struct event_ring {
    struct shared_writer {
        _Alignas(64) atomic_bool is_taken;
        struct ring_writer writer;
    } shared[SHARED_WRITERS];

    size_t shared_count, shared_mask; /* a small ring uses fewer */
    uint64_t slow_ticks;
    size_t capacity, slab_chunks; /* in chunks */
    _Atomic size_t chunk_count;   /* under the capacity once a mapping has failed */
    _Atomic(char *) slabs[RING_SLABS];

    _Atomic uint64_t hand;          /* how many chunks have been tried */
    _Atomic size_t owned;           /* chunks that writers of their own hold */
    _Atomic uint64_t dropped_until; /* every event that ended later is still here */
    _Atomic uint64_t lost;          /* events that found no chunk at all */
    _Atomic int64_t left;           /* events that stayed in chunks */
    _Atomic int64_t kept, young;    /* events that stay for slow blocks, and for blocks that may yet be slow */

    struct slow_slot slow[MOST_SLOW_BLOCKS];
    _Atomic uint64_t slow_count;
    _Atomic uint64_t slow_until; /* the end of the latest */
    _Atomic uint64_t least_slow; /* while every slot is full, the shortest */
    atomic_uint evictions;
    atomic_bool was_thinned; /* a slow block had more events than room */
};

/* `ring` is zeroed. It maps its memory as it fills. `slow_ticks` is UINT64_MAX if no block is watched. */
void ring_open(struct event_ring *ring, size_t memory, uint64_t slow_ticks);

/* Nobody may be writing. */
void ring_close(struct event_ring *ring);

/* False, with nothing written, if the writer needs another chunk. */
static inline __attribute__((always_inline)) bool ring_put_quickly(struct ring_writer *writer, struct ring_event event)
{
    struct ring_event *place = writer->next;
    if (__builtin_expect((uintptr_t)place % CHUNK_BYTES == 0, 0))
        return false;
    place->start = event.start;
    place->value = event.value;
    place->subject = event.subject;
    __atomic_store_n(&place->tag, event.tag, __ATOMIC_RELEASE);
    writer->next = place + 1;
    return true;
}

void ring_put(struct event_ring *ring, struct ring_writer *writer, struct ring_event event);

/* Before a writer is freed, unless the ring is about to close. Its events stay. */
void ring_writer_release(struct event_ring *ring, struct ring_writer *writer);

void ring_add_slowly(struct event_ring *ring, struct ring_event event, uint64_t detail);

/* For those who have no writer. `detail` is a second subject, or 0. */
static inline __attribute__((always_inline)) void ring_add(struct event_ring *ring, struct ring_event event,
                                                           uint64_t detail)
{
    struct shared_writer *usual = &ring->shared[tag_context(event.tag).thread & ring->shared_mask];
    if (detail == 0 && !atomic_exchange_explicit(&usual->is_taken, true, memory_order_acquire)) {
        bool is_added = ring_put_quickly(&usual->writer, event);
        atomic_store_explicit(&usual->is_taken, false, memory_order_release);
        if (is_added)
            return;
    }
    ring_add_slowly(ring, event, detail);
}

/* For a block that lasted slow_ticks or more, besides writing it. It is the `number`th of its kind. */
void ring_keep_slow(struct event_ring *ring, struct ring_event block, uint64_t number);

/* Whether it is long enough for that, beside those that are kept already. If not, its number is not needed. */
static inline bool ring_would_keep(const struct event_ring *ring, uint64_t ticks)
{
    return ticks > ring->least_slow;
}

/* ---- Reading. One reader at a time, and not in a handler. No writer waits for it. ---- */

#define ANY_SOURCE 0u

struct event_reader {
    uint32_t source;
    bool removes; /* what it reads is never read again */
    void (*event)(void *argument, const struct ring_event *event, uint64_t detail);
    void (*slow_block)(void *argument, const struct ring_event *block, uint64_t number);
    void *argument;
};

/* The slow blocks come first. Events come roughly in the order in which they ended. */
void ring_read(struct event_ring *ring, const struct event_reader *reader);
