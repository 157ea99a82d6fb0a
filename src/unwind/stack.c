/*
 * Only a thread's own stack is sure to stay mapped while the thread lives, so only that is remembered between walks.
 * A coroutine's stack, or an alternate one for signals, is probed anew each time.
 */
#include "unwind/stack.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Memcheck would report a probe of memory that has not been written yet. */
#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define VALGRIND_DISABLE_ERROR_REPORTING
#define VALGRIND_ENABLE_ERROR_REPORTING
#endif

/* The most that one walk adds to the known stack. Linux maps nothing else this close below the main thread's. */
#define LEARNING_LIMIT ((uintptr_t)64 << 20)

HOT_TLS struct known_stack known_stack;

static uintptr_t page_of(uintptr_t address)
{
    return address & ~(PAGE_BYTES - 1);
}

/*
 * The kernel compares the word, then wakes and moves no waiters. Every seccomp filter allows futexes, and unlike
 * rt_sigprocmask with a bad mode, the call is valid, so emulators pass it on without complaint.
 */
static bool is_readable(uintptr_t address)
{
    int saved_errno = errno;
    uintptr_t word = address & ~(sizeof(uint32_t) - 1);
    VALGRIND_DISABLE_ERROR_REPORTING;
    bool readable = syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0L, 0L, word, 0L) >= 0 || errno == EAGAIN;
    VALGRIND_ENABLE_ERROR_REPORTING;
    errno = saved_errno;
    return readable;
}

static bool is_range_readable(uintptr_t address, size_t size)
{
    uintptr_t last = address + size - 1;
    return is_readable(address) && (page_of(last) == page_of(address) || is_readable(last));
}

/* For up to a page. */
UNSANITIZED static bool copy_probed(struct memory *memory, uintptr_t address, void *to, size_t size)
{
    struct probed_memory *probed = (struct probed_memory *)memory;
    bool is_known =
        probed->page != 0 && page_of(address) == probed->page && page_of(address + size - 1) == probed->page;
    if (!is_known && !is_range_readable(address, size))
        return false;
    probed->page = page_of(address);
    copy_unsanitized(to, (const uint8_t *)address, size);
    return true;
}

struct memory *probed_memory(struct probed_memory *probed)
{
    probed->memory.copy = copy_probed;
    return &probed->memory;
}

/* The kernel puts AT_RANDOM's bytes above the main thread's frames, and glibc puts TLS above any other's. */
static uintptr_t top_of_stack(void)
{
    uintptr_t above = gettid() == getpid() ? getauxval(AT_RANDOM) : (uintptr_t)&known_stack;
    return page_of(above) + PAGE_BYTES;
}

void stack_learn(uintptr_t sp)
{
    if (known_stack.high == 0) {
        uintptr_t top = top_of_stack();
        known_stack.low = top - PAGE_BYTES;
        known_stack.high = top;
    }
    uintptr_t low = known_stack.low;
    if (sp >= low || low - sp > LEARNING_LIMIT || sp <= known_stack.hole)
        return;
    for (uintptr_t page = page_of(sp); page < low; page += PAGE_BYTES) {
        if (!is_readable(page < sp ? sp : page)) {
            known_stack.hole = page;
            return;
        }
    }
    known_stack.low = page_of(sp);
}

bool stack_check_and_read(struct stack *stack, uintptr_t address, uintptr_t *word)
{
    if (stack->memory)
        return memory_read(stack->memory, address, word, sizeof *word);
    struct stack own = stack_of_this_thread();
    if (stack_covers(&own, address))
        *stack = own;
    else if (is_range_readable(address, sizeof *word))
        *stack = stack_between(page_of(address), page_of(address + sizeof *word - 1) + PAGE_BYTES);
    else
        return false;
    *word = stack_load(address);
    return true;
}
