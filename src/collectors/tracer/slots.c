#include "collectors/tracer/slots.h"

#include <pthread.h>
#include <unistd.h>

#include "runtime/clock.h"

struct slot no_slot = {.busy = 1, .quick_generation = NO_GENERATION};
HOT_TLS struct slot *own_slot = &no_slot;
struct slot_pool slot_pool;

static bool take(struct slot *slot, pid_t owner, pid_t tid)
{
    return slot->tid == owner && atomic_compare_exchange_strong(&slot->tid, &owner, tid);
}

/* A thread may end unannounced, as when its last destructor runs hooks. Each search looks in on one. */
static struct slot *take_from_the_dead(unsigned count, pid_t tid)
{
    static atomic_uint turn;
    struct slot *slot = &slot_pool.slots[turn++ % count];
    pid_t owner = slot->tid;
    return owner && clock_ns(thread_cpu_clock(owner, CPU_CLOCK_EXACT)) == 0 && take(slot, owner, tid) ? slot : NULL;
}

static struct slot *find_free(pid_t tid)
{
    for (unsigned count = slot_pool.count;;) {
        for (unsigned index = 0; index < count; index++)
            if (take(&slot_pool.slots[index], 0, tid))
                return &slot_pool.slots[index];
        struct slot *slot = count ? take_from_the_dead(count, tid) : NULL;
        if (slot || count == MAX_SLOTS)
            return slot;
        if (atomic_compare_exchange_strong(&slot_pool.count, &count, count + 1))
            count++;
    }
}

static struct slot *claim(bool is_inner)
{
    struct slot *slot = find_free(gettid());
    if (slot) {
        slot->quick_generation = NO_GENERATION;
        slot->pass = 0;
        slot->trace = NULL;
        slot->inner = NULL;
        slot->is_inner = is_inner;
        slot_leave(slot);
    }
    return slot;
}

/* A signal handler may have claimed one for the same place meanwhile. */
static struct slot *install(struct slot **place, struct slot *empty, struct slot *slot)
{
    if (!slot || __atomic_compare_exchange_n(place, &empty, slot, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        return slot;
    slot->tid = 0;
    return empty;
}

struct slot *slot_of_thread(void)
{
    if (own_slot != &no_slot)
        return own_slot;
    struct slot *slot = install(&own_slot, &no_slot, claim(false));
    if (slot && slot_pool.has_key)
        pthread_setspecific(slot_pool.key, slot);
    return slot;
}

struct slot *slot_inside(struct slot *outer)
{
    return outer->inner ? outer->inner : install(&outer->inner, NULL, claim(true));
}
