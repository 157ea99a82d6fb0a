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

struct block {
    uint64_t token;
    uint64_t start; /* in ticks */
    struct place place;
    uint32_t single; /* its own label */
    uint32_t labels; /* with those around it */
    bool is_watched;
};

struct blocks {
    struct block *open; /* outermost first */
    size_t count, capacity;
    uint64_t last_token;
};

static HOT_TLS struct blocks *own_blocks;
static pthread_key_t cleanup_key;
static bool has_cleanup_key;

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
        if (block->labels != block->single)
            labels_release(block->labels);
        labels_release(block->single);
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

static uint64_t push_block(struct labels_recording *recording, struct blocks *blocks, const char *key,
                           const char *value, struct place place)
{
    bool overflowed = false;
    struct block *block = &blocks->open[blocks->count++];
    block->token = ++blocks->last_token;
    block->place = place;
    block->single = label_single(key ? key : "", value ? value : "", &overflowed);
    block->labels = labels_with(this_thread.labels, block->single, &overflowed);
    labels_hold(block->single);
    if (block->labels != block->single)
        labels_hold(block->labels);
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
    if (own_blocks)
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
