#include "runtime/event_ring.h"

#include <string.h>

#include "runtime/pages.h"
#include "runtime/race_checker.h"
#include "runtime/thread.h"
#include "runtime/waits.h"

#define CHUNK_EVENTS (CHUNK_BYTES / sizeof(struct ring_event) - 1)
#define LEAST_SLAB_CHUNKS 64

/* A chunk with more events left in it is passed over. */
#define MOST_LEFT (CHUNK_EVENTS * 3 / 4)

#define SIFTS_IN_A_ROW 16

/* In an event that was read and removed. */
#define TAG_REMOVED UINT64_C(1)

enum chunk_state {
    CHUNK_OWNED = 1,   /* a writer is adding to it */
    CHUNK_CLAIMED = 2, /* a writer is moving its events, and it is in no other state */
    CHUNK_READ = 4,
};

struct chunk {
    atomic_uint state;
    uint16_t left, young; /* events that stayed when it was last claimed, and those of them that no slow block has */
    unsigned evictions;   /* the ring's, at that time */
    uint64_t due;         /* it is not reused until the hand gets here */
    uint64_t newest;      /* when its last event ended; 0 if it has never been used */
    struct ring_event events[CHUNK_EVENTS];
};
_Static_assert(sizeof(struct chunk) == CHUNK_BYTES, "a writer finds a chunk's edge by its address");
_Static_assert(TIMELINE_KINDS <= 8 && THREAD_IDENTITIES <= UINT16_MAX, "they must fit in a tag");

static void raise_to(_Atomic uint64_t *value, uint64_t least)
{
    for (uint64_t old = *value; old < least && !atomic_compare_exchange_weak(value, &old, least);)
        continue;
}

/* ---- Memory ---- */

void ring_open(struct event_ring *ring, size_t memory, uint64_t slow_ticks)
{
    ring->slow_ticks = slow_ticks;
    ring->chunk_count = ring->capacity = memory / CHUNK_BYTES;
    ring->shared_count = ring->capacity / 4 < SHARED_WRITERS ? ring->capacity / 4 : SHARED_WRITERS;
    ring->shared_mask = ring->shared_count >= USUAL_SHARED_WRITERS ? USUAL_SHARED_WRITERS - 1 : 3;
    size_t slab_chunks = (ring->capacity + RING_SLABS - 1) / RING_SLABS;
    ring->slab_chunks = slab_chunks > LEAST_SLAB_CHUNKS ? slab_chunks : LEAST_SLAB_CHUNKS;
}

static size_t slab_bytes(const struct event_ring *ring, size_t slab)
{
    size_t rest = ring->capacity - slab * ring->slab_chunks;
    return (rest < ring->slab_chunks ? rest : ring->slab_chunks) * CHUNK_BYTES;
}

void ring_close(struct event_ring *ring)
{
    for (size_t slab = 0; slab * ring->slab_chunks < ring->capacity; slab++)
        pages_unmap(ring->slabs[slab], slab_bytes(ring, slab));
}

static struct chunk *chunk_if_mapped(const struct event_ring *ring, size_t index)
{
    char *slab = ring->slabs[index / ring->slab_chunks];
    return slab ? (struct chunk *)slab + index % ring->slab_chunks : NULL;
}

/* If a limit of the process is in the way, the ring ends here from now on. */
static struct chunk *chunk_at(struct event_ring *ring, size_t index)
{
    size_t slab = index / ring->slab_chunks;
    if (ring->slabs[slab])
        return chunk_if_mapped(ring, index);
    char *mapped = pages_map(slab_bytes(ring, slab));
    if (!mapped)
        ring->chunk_count = slab * ring->slab_chunks;
    else if (!atomic_compare_exchange_strong(&ring->slabs[slab], &(char *){NULL}, mapped))
        pages_unmap(mapped, slab_bytes(ring, slab));
    return chunk_if_mapped(ring, index);
}

/* ---- Slow blocks ---- */

static bool lock_slot(struct slow_slot *slot, unsigned version)
{
    return version % 2 == 0 && atomic_compare_exchange_strong(&slot->version, &version, version + 1);
}

/* The events that were kept for it go when their chunks are next claimed. */
static void empty_locked_slot(struct event_ring *ring, struct slow_slot *slot)
{
    if (slot->value == 0)
        return;
    slot->value = 0;
    ring->kept -= atomic_exchange(&slot->kept, 0);
    ring->evictions++;
}

static void evict(struct event_ring *ring, struct slow_slot *slot, unsigned version)
{
    if (!lock_slot(slot, version))
        return;
    empty_locked_slot(ring, slot);
    ring->least_slow = 0;
    slot->version++;
}

/* A free slot is the shortest of all. NULL if none qualifies. */
static struct slow_slot *shortest_slot(struct event_ring *ring, unsigned least_kept, unsigned *version)
{
    struct slow_slot *shortest = NULL;
    uint64_t least = UINT64_MAX;
    for (struct slow_slot *slot = ring->slow; slot < ring->slow + MOST_SLOW_BLOCKS && least > 0; slot++) {
        unsigned seen = slot->version;
        uint64_t value = slot->value;
        if (seen % 2 == 0 && value < least && slot->kept >= least_kept)
            shortest = slot, least = value, *version = seen;
    }
    return shortest;
}

void ring_keep_slow(struct event_ring *ring, struct ring_event block, uint64_t number)
{
    ring->slow_count++;
    while (ring_would_keep(ring, block.value)) {
        unsigned version = 0;
        struct slow_slot *slot = shortest_slot(ring, 0, &version);
        uint64_t least = slot ? slot->value : 0;
        if (!slot || least >= block.value) {
            ring->least_slow = least;
            return;
        }
        if (!lock_slot(slot, version))
            continue;
        empty_locked_slot(ring, slot);
        slot->start = block.start;
        slot->subject = block.subject;
        slot->tag = block.tag;
        slot->number = number;
        slot->value = block.value;
        slot->version++;
        raise_to(&ring->slow_until, block.start + block.value);
        return;
    }
}

/* ---- What stays in a chunk that is reused ---- */

/* The slow blocks that may overlap a chunk's events, the longest first. */
struct candidates {
    uint8_t slots[MOST_SLOW_BLOCKS];
    size_t count;
};

static bool overlaps(const struct slow_slot *slot, uint64_t from, uint64_t to)
{
    uint64_t start = atomic_load_explicit(&slot->start, memory_order_relaxed);
    uint64_t value = atomic_load_explicit(&slot->value, memory_order_relaxed);
    return value != 0 && from <= start + value && to >= start;
}

static void add_candidate(const struct event_ring *ring, struct candidates *candidates, size_t slot)
{
    size_t at = candidates->count++;
    for (; at > 0 && ring->slow[candidates->slots[at - 1]].value < ring->slow[slot].value; at--)
        candidates->slots[at] = candidates->slots[at - 1];
    candidates->slots[at] = (uint8_t)slot;
}

static void find_candidates(const struct event_ring *ring, const struct chunk *chunk, struct candidates *candidates)
{
    uint64_t oldest = UINT64_MAX, slow_until = ring->slow_until;
    candidates->count = 0;
    for (size_t index = 0; slow_until != 0 && index < CHUNK_EVENTS && chunk->events[index].tag; index++)
        oldest = chunk->events[index].start < oldest ? chunk->events[index].start : oldest;
    for (size_t index = 0; oldest <= slow_until && index < MOST_SLOW_BLOCKS; index++)
        if (overlaps(&ring->slow[index], oldest, chunk->newest))
            add_candidate(ring, candidates, index);
}

static struct slow_slot *longest_around(struct event_ring *ring, const struct candidates *candidates,
                                        const struct ring_event *event)
{
    for (size_t index = 0; index < candidates->count; index++)
        if (overlaps(&ring->slow[candidates->slots[index]], event->start, ring_event_end(event)))
            return &ring->slow[candidates->slots[index]];
    return NULL;
}

/* Whether it could be a visible part of a block of this length. */
static bool matters_to(const struct ring_event *event, uint64_t block_ticks)
{
    return !ring_event_is_span(event) || event->value >= block_ticks / 256;
}

static int64_t eighths_of_ring(const struct event_ring *ring, size_t eighths)
{
    return (int64_t)(ring->chunk_count * CHUNK_EVENTS * eighths / 8);
}

/*
 * Slow blocks share three eighths of the ring. One may fill a quarter of that, and the shortest make way. Where blocks
 * overlap, the events of one that has gone stay for the others uncounted, so what is really left has a limit too.
 */
static bool stays_for(struct event_ring *ring, struct slow_slot *block, const struct ring_event *event)
{
    const int64_t room = eighths_of_ring(ring, 3);
    const bool matters = matters_to(event, block->value), is_counted = event->tag & TAG_IS_KEPT;
    if (ring->left > eighths_of_ring(ring, matters ? 5 : 4) ||
        (!is_counted && block->kept >= (matters ? room / 4 : room / 8))) {
        if (!ring->was_thinned)
            ring->was_thinned = true;
        return false;
    }
    if (is_counted)
        return true;
    block->kept++;
    unsigned version = 0;
    struct slow_slot *shortest = ++ring->kept > room ? shortest_slot(ring, 1, &version) : NULL;
    if (shortest)
        evict(ring, shortest, version);
    return true;
}

/* A busy ring may turn many times in one block, whose start must still be there when it proves to be slow. */
static bool is_young(const struct event_ring *ring, const struct ring_event *event, uint64_t now)
{
    return matters_to(event, ring->slow_ticks) && (int64_t)(now - event->start) / 256 < (int64_t)ring->slow_ticks &&
           ring->young < eighths_of_ring(ring, 1);
}

/* Moves the events that stay to the chunk's start. */
static void keep_for_slow_blocks(struct event_ring *ring, struct chunk *chunk, uint64_t now)
{
    struct candidates candidates;
    find_candidates(ring, chunk, &candidates);
    for (size_t index = 0, size; index < CHUNK_EVENTS && chunk->events[index].tag; index += size) {
        struct ring_event *event = &chunk->events[index];
        size = event->tag & TAG_HAS_DETAIL ? 2 : 1;
        if (event->tag == TAG_REMOVED)
            continue;
        struct slow_slot *block = longest_around(ring, &candidates, event);
        if (block && stays_for(ring, block, event))
            event->tag |= TAG_IS_KEPT;
        else if (!block && is_young(ring, event, now))
            chunk->young++;
        else
            continue;
        memmove(&chunk->events[chunk->left], event, size * sizeof *event);
        chunk->left += (uint16_t)size;
    }
}

enum effort {
    SIFT_ONLY_IF_NOT_FULL,
    SIFT_IF_ANY_MAY_GO,
    KEEP_NOTHING,
};

/* Returns whether the chunk has room enough to be written to. */
static bool make_room(struct event_ring *ring, struct chunk *chunk, uint64_t now, enum effort effort)
{
    if (chunk->newest == 0)
        return true;
    bool may_any_go = chunk->young > 0 || chunk->evictions != ring->evictions;
    if (chunk->left > MOST_LEFT && effort <= (may_any_go ? SIFT_ONLY_IF_NOT_FULL : SIFT_IF_ANY_MAY_GO))
        return false;
    raise_to(&ring->dropped_until, chunk->newest);
    if (effort == KEEP_NOTHING && chunk->left > chunk->young)
        ring->was_thinned = true;
    const int were_left = chunk->left, were_young = chunk->young;
    chunk->left = chunk->young = 0;
    chunk->evictions = ring->evictions;
    race_checker_look_away();
    if (ring->slow_ticks != UINT64_MAX && effort != KEEP_NOTHING)
        keep_for_slow_blocks(ring, chunk, now);
    memset(&chunk->events[chunk->left], 0, (CHUNK_EVENTS - chunk->left) * sizeof *chunk->events);
    race_checker_look_back();
    if (chunk->left != were_left)
        ring->left += chunk->left - were_left;
    if (chunk->young != were_young)
        ring->young += chunk->young - were_young;
    return chunk->left <= MOST_LEFT;
}

/* A long run of full chunks must not stall one writer, so each turn of the ring sifts only some of them. */
static enum effort effort_for(size_t tries, uint64_t hand, size_t count)
{
    if (tries >= 2 * count)
        return KEEP_NOTHING;
    bool has_turn = (hand % count + hand / count) % SIFTS_IN_A_ROW == 0;
    return tries < SIFTS_IN_A_ROW || has_turn ? SIFT_IF_ANY_MAY_GO : SIFT_ONLY_IF_NOT_FULL;
}

/* ---- Writing ---- */

/* The first place that is free in a chunk which is now the caller's, or NULL. */
static struct ring_event *take_chunk(struct event_ring *ring, uint64_t now)
{
    for (size_t tries = 0, count; tries < 3 * (count = ring->chunk_count); tries++) {
        uint64_t hand = ring->hand++;
        struct chunk *chunk = chunk_at(ring, hand % count);
        if (!chunk || !atomic_compare_exchange_strong(&chunk->state, &(unsigned){0}, CHUNK_CLAIMED))
            continue;
        bool has_room = hand >= chunk->due && make_room(ring, chunk, now, effort_for(tries, hand, count));
        struct ring_event *place = &chunk->events[chunk->left];
        atomic_store_explicit(&chunk->state, has_room ? CHUNK_OWNED : 0, memory_order_release);
        if (has_room)
            return place;
    }
    return NULL;
}

/* A quiet thread's chunk may fill just ahead of the hand, which must then pass it once. */
static void give_back(struct event_ring *ring, struct ring_writer *writer)
{
    const struct ring_event *last = writer->next - 1;
    struct chunk *chunk = (struct chunk *)((uintptr_t)last / CHUNK_BYTES * CHUNK_BYTES);
    chunk->newest =
        last->start + (tag_kind(__atomic_load_n(&last->tag, __ATOMIC_RELAXED)) >= TIMELINE_GAP ? last->value : 0);
    chunk->due = ring->hand + ring->chunk_count * 7 / 8;
    writer->next = NULL; /* first, in case a signal handler jumps out of this */
    chunk->state &= ~(unsigned)CHUNK_OWNED;
}

void ring_writer_release(struct event_ring *ring, struct ring_writer *writer)
{
    if (!writer->next)
        return;
    give_back(ring, writer);
    ring->owned--;
}

/* Idle threads must not hold the whole ring, so past a quarter of it, further ones share. */
void ring_put(struct event_ring *ring, struct ring_writer *writer, struct ring_event event)
{
    if (ring_put_quickly(writer, event))
        return;
    bool had_chunk = writer->next != NULL;
    if (had_chunk)
        give_back(ring, writer);
    if (had_chunk || ring->owned < ring->chunk_count / 4)
        writer->next = take_chunk(ring, ring_event_end(&event));
    if (had_chunk && !writer->next)
        ring->owned--;
    else if (!had_chunk && writer->next)
        ring->owned++;
    if (!ring_put_quickly(writer, event))
        ring_add_slowly(ring, event, 0);
}

static bool add_with(struct event_ring *ring, struct ring_writer *writer, struct ring_event event, uint64_t detail)
{
    size_t room = -(uintptr_t)writer->next % CHUNK_BYTES / sizeof event;
    if (room < (detail ? 2 : 1)) {
        if (writer->next)
            give_back(ring, writer);
        if (!(writer->next = take_chunk(ring, ring_event_end(&event))))
            return false;
    }
    /* A reader stops at the event's place until that is written. */
    if (detail) {
        writer->next[1] = (struct ring_event){event.start, event.value, detail, event.tag};
        event.tag |= TAG_HAS_DETAIL;
    }
    ring_put_quickly(writer, event);
    writer->next += detail != 0;
    return true;
}

void ring_add_slowly(struct event_ring *ring, struct ring_event event, uint64_t detail)
{
    bool is_added = false;
    for (size_t tries = 0; tries < ring->shared_count; tries++) {
        size_t index = ((tag_context(event.tag).thread & ring->shared_mask) + tries) % ring->shared_count;
        if (atomic_exchange_explicit(&ring->shared[index].is_taken, true, memory_order_acquire))
            continue;
        is_added = add_with(ring, &ring->shared[index].writer, event, detail);
        atomic_store_explicit(&ring->shared[index].is_taken, false, memory_order_release);
        break;
    }
    if (!is_added)
        ring->lost++;
}

/* ---- Reading ---- */

static bool is_wanted(const struct event_reader *reader, uint64_t tag)
{
    return tag != TAG_REMOVED && (reader->source == ANY_SOURCE || reader->source == tag_source(tag));
}

static void read_slot(const struct slow_slot *slot, const struct event_reader *reader)
{
    unsigned version = slot->version;
    struct ring_event block = {slot->start, slot->value, slot->subject, slot->tag};
    uint64_t number = slot->number;
    if (version % 2 == 0 && version == slot->version && block.value != 0 && is_wanted(reader, block.tag))
        reader->slow_block(reader->argument, &block, number);
}

/* A claim lasts a microsecond, unless its thread has lost the CPU. */
static bool begin_reading(struct chunk *chunk)
{
    for (uint64_t waited_ns = 0; waited_ns < WAIT_BRIEF_NS;) {
        unsigned state = chunk->state;
        if (!(state & CHUNK_CLAIMED) && atomic_compare_exchange_strong(&chunk->state, &state, state | CHUNK_READ))
            return true;
        if (state & CHUNK_CLAIMED) {
            nap_ns(100 * NS_PER_US);
            waited_ns += 100 * NS_PER_US;
        }
    }
    return false;
}

static void read_chunk(struct chunk *chunk, const struct event_reader *reader)
{
    for (size_t index = 0, size; index < CHUNK_EVENTS; index += size) {
        struct ring_event *event = &chunk->events[index];
        uint64_t tag = __atomic_load_n(&event->tag, __ATOMIC_ACQUIRE);
        if (tag == 0)
            return;
        size = tag & TAG_HAS_DETAIL ? 2 : 1;
        if (!is_wanted(reader, tag))
            continue;
        reader->event(reader->argument, event, size == 2 ? event[1].subject : 0);
        for (size_t place = 0; reader->removes && place < size; place++)
            __atomic_store_n(&event[place].tag, TAG_REMOVED, __ATOMIC_RELAXED);
    }
}

void ring_read(struct event_ring *ring, const struct event_reader *reader)
{
    unsigned versions[MOST_SLOW_BLOCKS];
    for (size_t index = 0; index < MOST_SLOW_BLOCKS; index++) {
        versions[index] = ring->slow[index].version;
        read_slot(&ring->slow[index], reader);
    }
    const uint64_t hand = ring->hand;
    const size_t used = hand < ring->capacity ? hand : ring->capacity;
    for (size_t step = 0; step < used; step++) {
        struct chunk *chunk = chunk_if_mapped(ring, (hand + step) % used);
        if (chunk && begin_reading(chunk)) {
            read_chunk(chunk, reader);
            chunk->state &= ~(unsigned)CHUNK_READ;
        } else if (chunk) {
            ring->lost += CHUNK_EVENTS;
        }
    }
    /* Only now, since the slots protect their events. */
    for (size_t index = 0; reader->removes && index < MOST_SLOW_BLOCKS; index++)
        if (ring->slow[index].value != 0 && is_wanted(reader, ring->slow[index].tag))
            evict(ring, &ring->slow[index], versions[index]);
}
