#include "process/signal_stack.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "process/signal_set.h"
#include "runtime/call_on_stack.h"
#include "runtime/code.h"
#include "runtime/pages.h"

/* Memcheck takes a switch to a nearby stack for a huge frame, and all the memory between for a part of it. */
#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define RUNNING_ON_VALGRIND false
#endif

/* The program's SA_ONSTACK handlers run here too, where it has set no stack. Only the pages in use cost memory. */
#define OWN_SIZE ((size_t)256 << 10)

/* On a stack of the program's under this size, a signal frame of ours may not fit on top of its own handler. */
#define AMPLE_SIZE ((size_t)64 << 10)

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102 /* Linux 6.13 */
#endif

DECLARE_REAL(sigaltstack);
DECLARE_REAL(sigaction);

struct thread_part signal_stack_part = {.size = sizeof(struct signal_stack)};
size_t signal_stack_least_kept;

/* What the program has set, while the kernel has ours. */
static HOT_TLS stack_t displaced;
static HOT_TLS bool is_withdrawn; /* our stack is about to pass to another thread */

/* ---- The program's handlers on tight stacks block the sampling signal, and don't know it ---- */

static atomic_bool has_tight_stack;
static _Atomic signal_bits kept_out;
static _Atomic signal_bits added_to_mask[NSIG];

static signal_bits lacking_from(const struct sigaction *action)
{
    bool is_handler = action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
    return has_tight_stack && is_handler && (action->sa_flags & SA_ONSTACK) ? kept_out & ~BITS_OF(&action->sa_mask) : 0;
}

TRANSPARENT_FRAME static int wrap_sigaction(int number, const struct sigaction *action, struct sigaction *former)
{
    struct sigaction amended;
    signal_bits added = action ? lacking_from(action) : 0;
    if (added) {
        amended = *action;
        BITS_OF(&amended.sa_mask) |= added;
    }
    if (real_sigaction(number, added ? &amended : action, former) != 0)
        return -1;
    signal_bits added_before = action ? atomic_exchange(&added_to_mask[number], added) : added_to_mask[number];
    if (former)
        BITS_OF(&former->sa_mask) &= ~added_before;
    return 0;
}

static void amend_handlers(void)
{
    struct sigaction action;
    for (int number = 1; has_tight_stack && real_sigaction && number < NSIG; number++)
        if (wrap_sigaction(number, NULL, &action) == 0 && lacking_from(&action))
            wrap_sigaction(number, &action, NULL);
}

void signal_stack_keep_out(int sampling_signal)
{
    if (atomic_exchange(&kept_out, signal_bit(sampling_signal)) != signal_bit(sampling_signal))
        amend_handlers();
}

static void note_kept_stack(const stack_t *stack)
{
    if (stack->ss_size < AMPLE_SIZE && !has_tight_stack && !atomic_exchange(&has_tight_stack, true))
        amend_handlers();
}

/* ---- Our stacks ---- */

static bool set_kernel_stack(const stack_t *stack, stack_t *former)
{
    return syscall(SYS_sigaltstack, stack, former) == 0;
}

/* mprotect would split the mapping, and a process may have only so many. */
static char *map_with_guard(void)
{
    size_t page = getauxval(AT_PAGESZ);
    char *guard = pages_map(page + OWN_SIZE);
    if (guard && madvise(guard, page, MADV_GUARD_INSTALL) != 0)
        syscall(SYS_mprotect, guard, page, PROT_NONE);
    return guard ? guard + page : NULL;
}

/* NULL if there is no memory. */
static struct signal_stack *own_stack(void)
{
    struct thread *own = is_withdrawn ? NULL : thread_own();
    struct signal_stack *stack = own ? thread_part_of(own, &signal_stack_part) : NULL;
    if (!stack || (!stack->base && !(stack->base = map_with_guard())))
        return NULL;
    atomic_store_explicit(&stack->provided_to, own->tid, memory_order_relaxed);
    return stack;
}

/* A stack that is disabled has the size 0. */
static bool is_kept(const stack_t *stack)
{
    return stack->ss_size >= signal_stack_least_kept;
}

/* With every signal blocked. Returns what the kernel has afterwards. */
static stack_t install(const struct signal_stack *own)
{
    stack_t current = {.ss_flags = SS_DISABLE}, ours = {.ss_sp = own->base, .ss_size = OWN_SIZE};
    set_kernel_stack(NULL, &current);
    if (!is_kept(&current) && set_kernel_stack(&ours, NULL)) {
        displaced = current;
        return ours;
    }
    note_kept_stack(&current);
    return current;
}

bool signal_stack_provide(void)
{
    struct thread *entry = thread_own_if_known();
    if (entry && signal_stack_is_provided(entry))
        return true;
    int saved_errno = errno;
    signal_bits mask = change_kernel_mask(SIG_BLOCK, ALL_SIGNALS);
    is_withdrawn = false;
    const struct signal_stack *own = own_stack();
    if (own)
        install(own);
    change_kernel_mask(SIG_SETMASK, mask);
    errno = saved_errno;
    return own != NULL;
}

bool signal_stack_run(ucontext_t *context, void (*work)(void *argument), void *argument)
{
    const struct signal_stack *own = own_stack();
    if (!own)
        return false;
    if (is_kept(&context->uc_stack))
        note_kept_stack(&context->uc_stack);
    else
        context->uc_stack = install(own); /* the kernel goes back to this one as the handler returns */
    if ((uintptr_t)__builtin_frame_address(0) - (uintptr_t)own->base < OWN_SIZE || RUNNING_ON_VALGRIND)
        work(argument);
    else
        call_on_stack(work, argument, own->base + OWN_SIZE);
    return true;
}

/* NULL unless the calling thread has been given one. */
static const struct signal_stack *provided_stack(void)
{
    struct thread *own = thread_own_if_known();
    const struct signal_stack *stack = own ? thread_part_of(own, &signal_stack_part) : NULL;
    return stack && stack->provided_to != 0 ? stack : NULL;
}

void signal_stack_withdraw(struct thread *thread)
{
    struct signal_stack *stack = thread_part_of(thread, &signal_stack_part);
    stack_t current;
    if (thread->owner == thread_self())
        is_withdrawn = true;
    atomic_signal_fence(memory_order_seq_cst);
    if (thread->owner == thread_self() && stack->base && set_kernel_stack(NULL, &current) &&
        current.ss_sp == stack->base && !set_kernel_stack(&(stack_t){.ss_flags = SS_DISABLE}, NULL))
        stack->base = NULL; /* the thread is still on it, so the next one can't have it */
    stack->provided_to = 0;
}

/* ---- What the program sees ---- */

static int set_beside_ours(const struct signal_stack *own, const stack_t *stack, stack_t *former)
{
    stack_t current = {0}, seen = displaced;
    set_kernel_stack(NULL, &current);
    bool is_ours = current.ss_sp == own->base;
    if (is_ours && !(seen.ss_flags & SS_DISABLE))
        seen.ss_flags |= current.ss_flags & SS_ONSTACK;
    /* In a handler on our stack the kernel would refuse a change. Any change ends with the handler anyway. */
    bool is_hidden_handler = is_ours && (current.ss_flags & SS_ONSTACK) && !(seen.ss_flags & SS_ONSTACK);
    if (real_sigaltstack(is_hidden_handler ? NULL : stack, former) != 0)
        return -1;
    if (former && is_ours)
        *former = seen;
    install(own);
    return 0;
}

TRANSPARENT_FRAME static int wrap_sigaltstack(const stack_t *stack, stack_t *former)
{
    const struct signal_stack *own = provided_stack();
    if (!own)
        return real_sigaltstack(stack, former);
    signal_bits mask = change_kernel_mask(SIG_BLOCK, ALL_SIGNALS);
    int result = set_beside_ours(own, stack, former);
    change_kernel_mask(SIG_SETMASK, mask);
    return result;
}

const struct interposer signal_stack_interposers[] = {OPTIONAL_INTERPOSER(sigaltstack), OPTIONAL_INTERPOSER(sigaction)};
