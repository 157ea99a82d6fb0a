/* The session's side of the slots. */
#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fork.h"
#include "collectors/tracer/slots.h"
#include "process/thread_events.h"
#include "runtime/clock.h"

/* glibc keeps this many keys' values in the thread itself. Setting a later one allocates, which a hook may not. */
#define KEYS_WITHOUT_ALLOCATION 32

#define NAP_NS (50 * NS_PER_US)
#define PATIENCE_NS (2 * NS_PER_S)

static void (*thread_ending)(void);

OVERHEAD_CODE static void release_own_slots(void)
{
    if (own_slot == &no_slot)
        return;
    thread_ending();
    struct slot *slot = own_slot;
    own_slot = &no_slot;
    atomic_signal_fence(memory_order_seq_cst);
    while (slot) {
        struct slot *inner = slot->inner;
        slot_leave(slot);
        slot->tid = 0;
        slot = inner;
    }
}

static void destroy_key(void *slot)
{
    (void)slot;
    release_own_slots();
}

static void watch_thread_ends(void)
{
    static const struct thread_listener listener = {.ending = release_own_slots};
    if (pthread_key_create(&slot_pool.key, destroy_key) == 0) {
        slot_pool.has_key = slot_pool.key < KEYS_WITHOUT_ALLOCATION;
        if (slot_pool.has_key)
            return;
        pthread_key_delete(slot_pool.key);
    }
    thread_events_listen(&listener);
}

static void keep_only_own_slots(void)
{
    for (unsigned index = 0; index < slot_pool.count; index++)
        slot_pool.slots[index].tid = 0;
    for (struct slot *slot = own_slot; slot && slot != &no_slot; slot = slot->inner)
        slot->tid = gettid();
}

/* A seccomp filter might kill for the asking. */
static bool membarrier(int command)
{
    return prctl(PR_GET_SECCOMP) == 0 && syscall(SYS_membarrier, command, 0, 0) == 0;
}

prof_status slots_prepare(void (*ending)(void))
{
    if (slot_pool.slots)
        return PROF_OK;
    size_t size = MAX_SLOTS * sizeof(struct slot);
    void *slots = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (slots == MAP_FAILED)
        return fail_no_memory();
    static const struct fork_handlers handlers = {.in_child = keep_only_own_slots};
    if (!fork_listen(&handlers)) {
        munmap(slots, size);
        return fail_no_memory();
    }
    madvise(slots, size, MADV_NOHUGEPAGE);
    slot_pool.slots = slots;
    thread_ending = ending;
    watch_thread_ends();
    if (__libc_single_threaded) /* otherwise this blocks for many milliseconds */
        membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    return PROF_OK;
}

/* Where the kernel won't do it, the nap is far longer than any processor keeps a store to itself. */
static void fence_all_threads(void)
{
    if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
        nap_ns(10 * NAP_NS);
}

static bool is_held_by_another(const struct slot *slot, pid_t own_tid)
{
    pid_t tid = slot->tid;
    return tid != 0 && tid != own_tid;
}

static bool wait_for(const struct slot *slot, uint64_t deadline)
{
    while (slot->busy && clock_ns(thread_cpu_clock(slot->tid, CPU_CLOCK_EXACT)) != 0) {
        if (clock_ns(CLOCK_MONOTONIC) > deadline)
            return false;
        nap_ns(NAP_NS);
    }
    return true;
}

bool slots_drain(void)
{
    /* Claiming a slot is a fence of its own, so threads that have none yet need no other. */
    pid_t own_tid = gettid();
    bool is_shared = false;
    for (unsigned index = 0; index < slot_pool.count; index++)
        is_shared = is_shared || is_held_by_another(&slot_pool.slots[index], own_tid);
    if (!is_shared)
        return true;
    fence_all_threads();
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
    for (unsigned index = 0; index < slot_pool.count; index++)
        if (is_held_by_another(&slot_pool.slots[index], own_tid) && !wait_for(&slot_pool.slots[index], deadline))
            return false;
    return true;
}
