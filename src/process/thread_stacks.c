#include "process/thread_stacks.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/dynamic_tables.h"
#include "base/loader.h"
#include "runtime/pages.h"

#define GUARD_SIZE ((size_t)64 << 10) /* a multiple of any page size */

/* Each record lies above its stack, in the same mapping. */
static struct thread_stack *stacks;
static size_t tls_size;

/* libc takes a thread's TLS out of its stack. */
static int add_tls_size(struct dl_phdr_info *info, size_t size, void *total)
{
    (void)size;
    const Elf64_Phdr *tls = find_segment(info, PT_TLS, NULL);
    *(size_t *)total += tls ? tls->p_memsz + tls->p_align : 0;
    return 0;
}

static size_t mapped_size(size_t stack_size)
{
    return GUARD_SIZE + stack_size + sizeof(struct thread_stack);
}

void thread_stacks_prepare(void)
{
    loader_for_each(add_tls_size, &tls_size);
}

struct thread_stack *thread_stack_create(size_t room)
{
    size_t size = room + (tls_size / GUARD_SIZE + 1) * GUARD_SIZE;
    thread_stacks_reclaim();
    char *mapping = pages_map(mapped_size(size));
    if (!mapping)
        return NULL;
    mprotect(mapping, GUARD_SIZE, PROT_NONE);
    struct thread_stack *stack = (struct thread_stack *)(mapping + GUARD_SIZE + size);
    *stack = (struct thread_stack){.next = stacks, .bottom = mapping + GUARD_SIZE, .size = size};
    return stacks = stack;
}

/* If the program's logger has forked on one of our threads, the child runs on that stack under another tid. */
static bool is_in_use(const struct thread_stack *stack)
{
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack->bottom < stack->size ||
           (stack->tid && (tgkill(getpid(), stack->tid, 0) == 0 || errno != ESRCH));
}

void thread_stacks_reclaim(void)
{
    for (struct thread_stack **link = &stacks, *stack; (stack = *link);) {
        if (is_in_use(stack)) {
            link = &stack->next;
        } else {
            *link = stack->next;
            pages_unmap(stack->bottom - GUARD_SIZE, mapped_size(stack->size));
        }
    }
}
