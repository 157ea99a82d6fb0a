/* Each thread's open PROFILE_LABEL blocks, and the public functions that begin and end one. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/once.h"
#include "collectors/labels/jumps.h"
#include "collectors/labels/labels.h"
#include "collectors/open_blocks.h"
#include "collectors/ticks.h"
#include "process/thread_events.h"
#include "prof.h"
#include "runtime/code.h"
#include "runtime/labels/labels.h"
#include "runtime/sandbox.h"
#include "runtime/thread.h"

/* Where a block began. It tells a block that was left without ending from one that is still open. */
struct place {
    uintptr_t stack_pointer;
    const void *code;
};

/*
 * A thread's outermost blocks hold their labels here, in its entry of the registry, with plain stores. Deeper ones
 * count as holders in the labels' own records, which threads share.
 */
#define QUICK_HOLDS 8
struct hold {
    _Atomic uint16_t single, labels;
};

#define HINT_BITS 6

struct block {
    uint64_t token;
    uint64_t start; /* in ticks */
    struct place place;
    uint32_t single;   /* its own label */
    uint32_t labels;   /* with those around it */
    struct hold *hold; /* or NULL */
    bool is_watched;
};

struct blocks {
    struct block *open; /* outermost first */
    size_t count, capacity;
    uint64_t last_token;
    uint16_t hints[1 << HINT_BITS]; /* the labels last seen with strings at some addresses */
};

static HOT_TLS struct blocks *own_blocks;
static pthread_key_t cleanup_key;
static bool has_cleanup_key;

/* ---- Holding ---- */

static struct thread_part holds_part = {.size = QUICK_HOLDS * sizeof(struct hold)};

static void drop_holds(struct thread *thread)
{
    struct hold *holds = thread_part_of(thread, &holds_part);
    for (struct hold *hold = holds; hold < holds + QUICK_HOLDS; hold++) {
        labels_keep(atomic_exchange(&hold->single, LABELS_NONE));
        labels_keep(atomic_exchange(&hold->labels, LABELS_NONE));
    }
}

void blocks_prepare(void)
{
    thread_part_reserve(&holds_part, drop_holds);
}

void blocks_keep_labels(void)
{
    FOR_EACH_THREAD(thread) {
        const struct hold *holds = thread_part_of(thread, &holds_part);
        for (const struct hold *hold = holds; hold < holds + QUICK_HOLDS; hold++) {
            labels_keep(hold->single);
            labels_keep(hold->labels);
        }
    }
}

static inline void set_hold(struct hold *hold, uint32_t single, uint32_t labels)
{
    atomic_store_explicit(&hold->single, (uint16_t)single, memory_order_release);
    atomic_store_explicit(&hold->labels, (uint16_t)labels, memory_order_release);
}

static inline void hold_labels(struct block *block, size_t depth)
{
    struct thread *own = depth < QUICK_HOLDS ? thread_own_if_known() : NULL;
    block->hold = own ? (struct hold *)thread_part_of(own, &holds_part) + depth : NULL;
    if (block->hold) {
        set_hold(block->hold, block->single, block->labels);
    } else {
        labels_hold(block->single);
        labels_hold(block->labels);
    }
}

static inline void release_labels(const struct block *block)
{
    if (block->hold) {
        labels_keep(block->labels);
        if (block->single != block->labels)
            labels_keep(block->single);
        set_hold(block->hold, LABELS_NONE, LABELS_NONE);
    } else {
        labels_release(block->labels);
        labels_release(block->single);
    }
}

/* ---- Ending ---- */

/* Ends the innermost blocks, until `count` are left. May run in a signal handler that jumps. */
OVERHEAD_CODE static void end_blocks(struct blocks *blocks, size_t count, bool are_timed)
{
    if (count >= blocks->count || is_sandboxed())
        return;
    int saved_errno = errno;
    uint64_t now = ticks_now();
    profiler_enter();
    __atomic_store_n(&this_thread.labels, count ? blocks->open[count - 1].labels : LABELS_NONE, __ATOMIC_RELEASE);
    struct rcu_read read = rcu_read_lock(&labels_rcu);
    while (blocks->count > count) {
        const struct block *block = &blocks->open[--blocks->count];
        if (read.target && are_timed)
            labels_add_block(read.target, block->single, block->labels, block->start, ticks_between(block->start, now));
        if (block->is_watched)
            block_ended();
        release_labels(block);
    }
    rcu_read_unlock(read);
    profiler_leave();
    thread_events_tell_labels_changed();
    errno = saved_errno;
}

/* Blocks inside this one that are still open were skipped at a time unknown, and so get no duration. */
OVERHEAD_CODE void prof_label_end_(uint64_t token)
{
    struct blocks *blocks = own_blocks;
    for (size_t index = blocks ? blocks->count : 0; index-- > 0;) {
        if (blocks->open[index].token == token) {
            if (index + 1 < blocks->count)
                end_blocks(blocks, index + 1, false);
            end_blocks(blocks, index, true);
            return;
        }
    }
}

/* How many blocks began in this frame or above it. */
static size_t count_above(const struct blocks *blocks, uintptr_t stack_pointer)
{
    size_t count = blocks->count;
    while (count > 0 && blocks->open[count - 1].place.stack_pointer < stack_pointer)
        count--;
    return count;
}

OVERHEAD_CODE static void on_jump(uintptr_t stack_pointer)
{
    if (own_blocks && !this_thread.profiler_depth)
        end_blocks(own_blocks, count_above(own_blocks, stack_pointer), true);
}

/* A block in the very frame of a setjmp may lie on either side of it. It is known to be over when it begins again. */
static size_t count_still_open(const struct blocks *blocks, struct place here)
{
    size_t count = count_above(blocks, here.stack_pointer);
    for (size_t index = count; index-- > 0 && blocks->open[index].place.stack_pointer == here.stack_pointer;)
        if (blocks->open[index].place.code == here.code)
            return index;
    return count;
}

static void on_thread_end(void *argument)
{
    struct blocks *blocks = argument;
    end_blocks(blocks, 0, true);
    own_blocks = NULL;
    profiler_enter();
    free(blocks->open);
    free(blocks);
    profiler_leave();
}

/* ---- Beginning ---- */

static void prepare_process(void)
{
    has_cleanup_key = pthread_key_create(&cleanup_key, on_thread_end) == 0;
    jumps_listen(on_jump);
    ticks_prepare();
}

static struct blocks *create_blocks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Atomic uint64_t threads;
    run_once(&once, prepare_process);
    struct blocks *blocks = has_cleanup_key ? calloc(1, sizeof *blocks) : NULL;
    if (!blocks || pthread_setspecific(cleanup_key, blocks) != 0) {
        free(blocks);
        return NULL;
    }
    /* Apart from other threads' tokens, which a coroutine may bring here. */
    blocks->last_token = ++threads << 36;
    return blocks;
}

static uint32_t find_single(struct blocks *blocks, const char *key, const char *value, bool *overflowed)
{
    uint32_t hash = (uint32_t)((uintptr_t)key * 3 + (uintptr_t)value) * UINT32_C(0x9e3779b1);
    uint16_t *hint = &blocks->hints[hash >> (32 - HINT_BITS)];
    if (!label_is_single(*hint, key, value))
        *hint = (uint16_t)label_single(key, value, overflowed);
    return *hint;
}

static uint64_t push_block(struct labels_recording *recording, struct blocks *blocks, const char *key,
                           const char *value, struct place place)
{
    bool overflowed = false;
    struct block *block = &blocks->open[blocks->count++];
    block->token = ++blocks->last_token;
    block->place = place;
    block->single = find_single(blocks, key ? key : "", value ? value : "", &overflowed);
    block->labels = labels_with(this_thread.labels, block->single, &overflowed);
    hold_labels(block, blocks->count - 1);
    if (overflowed)
        labels_note_overflow(recording);
    __atomic_store_n(&this_thread.labels, block->labels, __ATOMIC_RELEASE);
    block->start = ticks_now();
    block->is_watched = labels_are_watched(recording);
    if (block->is_watched)
        block_began(block->start);
    return block->token;
}

/* The allocator is never called inside a read of labels_rcu, where a wait would hold up the session. */
static bool make_room(void)
{
    own_blocks = own_blocks ? own_blocks : create_blocks();
    return own_blocks && ARRAY_RESERVE(own_blocks->open, own_blocks->capacity, own_blocks->count + 1);
}

OVERHEAD_CODE __attribute__((noinline)) static uint64_t begin_block(const char *key, const char *value,
                                                                    struct place place)
{
    if (this_thread.profiler_depth)
        return 0;
    if (own_blocks && own_blocks->count > 0)
        end_blocks(own_blocks, count_still_open(own_blocks, place), false);
    int saved_errno = errno;
    profiler_enter();
    thread_events_adopt();
    bool has_room = make_room();
    struct rcu_read read = rcu_read_lock(&labels_rcu);
    uint64_t token = read.target && has_room ? push_block(read.target, own_blocks, key, value, place) : 0;
    if (read.target && !has_room)
        labels_note_no_memory(read.target);
    rcu_read_unlock(read);
    profiler_leave();
    thread_events_tell_labels_changed();
    errno = saved_errno;
    return token;
}

/* On aarch64, clang gives the frame record's address for this, and the record is all of so small a frame. */
#if defined(__aarch64__) && defined(__clang__)
#define CALLERS_STACK_POINTER() ((uintptr_t)__builtin_frame_address(0) + 16)
#else
#define CALLERS_STACK_POINTER() ((uintptr_t)__builtin_dwarf_cfa())
#endif

OVERHEAD_CODE uint64_t prof_label_begin_(const char *key, const char *value)
{
    /* A static copy that forwards to this one always calls. */
    if (!__atomic_load_n(&prof_labels_wanted_, __ATOMIC_RELAXED))
        return 0;
    return begin_block(key, value, (struct place){CALLERS_STACK_POINTER(), __builtin_return_address(0)});
}
