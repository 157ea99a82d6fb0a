#include "process/large_stack.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/error.h"
#include "runtime/code.h"
#include "runtime/pages.h"

#define ENOUGH ((size_t)1536 << 10)
#define OWN_SIZE ((size_t)8 << 20)
#define GUARD_SIZE ((size_t)1 << 20)

/* AddressSanitizer must be told of a switch. It may be in the program even if we were built without it. */
__attribute__((weak, visibility("default"))) void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom,
                                                                                 size_t size);
__attribute__((weak, visibility("default"))) void __sanitizer_finish_switch_fiber(void *fake_stack, const void **bottom,
                                                                                  size_t *size);

/* It lies above our stack, in the same mapping: two contexts are 9 KiB on aarch64. */
struct switched_call {
    ucontext_t caller, own;
    prof_status (*work)(void *argument);
    void *argument;
    prof_status status;
    volatile bool begun;
    void *fake_stack;
    const void *caller_bottom;
    size_t caller_size;
};

/* pthread_getattr_np would read /proc/self/maps. The kernel puts the program's name at the top of the first stack. */
static bool first_stack_has_room(uintptr_t here)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur < ENOUGH)
        return false;
    uintptr_t top = getauxval(AT_EXECFN);
    return here < top && top - here < (limit.rlim_cur < OWN_SIZE ? limit.rlim_cur : OWN_SIZE) - ENOUGH;
}

static bool thread_stack_has_room(uintptr_t here)
{
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return false;
    void *bottom = NULL;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    return here > (uintptr_t)bottom + ENOUGH && here < (uintptr_t)bottom + size;
}

/* makecontext passes only ints. */
OVERHEAD_CODE static void run_call(unsigned high, unsigned low)
{
    struct switched_call *call = (struct switched_call *)((uintptr_t)high << 32 | low);
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(NULL, &call->caller_bottom, &call->caller_size);
    call->status = call->work(call->argument);
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(NULL, call->caller_bottom, call->caller_size);
}

/* Not swapcontext, at which AddressSanitizer prints a warning. */
static void switch_to(struct switched_call *call)
{
    getcontext(&call->caller);
    if (!call->begun) {
        call->begun = true;
        if (__sanitizer_start_switch_fiber)
            __sanitizer_start_switch_fiber(&call->fake_stack, call->own.uc_stack.ss_sp, call->own.uc_stack.ss_size);
        setcontext(&call->own);
    }
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(call->fake_stack, NULL, NULL);
}

static void prepare(struct switched_call *call, size_t stack_size)
{
    getcontext(&call->own);
    call->own.uc_stack = (stack_t){.ss_sp = (char *)call - stack_size, .ss_size = stack_size};
    call->own.uc_link = &call->caller;
    makecontext(&call->own, (void (*)(void))run_call, 2, (unsigned)((uintptr_t)call >> 32), (unsigned)(uintptr_t)call);
}

prof_status on_own_stack(size_t stack_size, prof_status (*work)(void *argument), void *argument)
{
    const size_t size = GUARD_SIZE + stack_size + sizeof(struct switched_call);
    char *mapping = pages_map(size);
    prof_status status;
    if (!mapping || mprotect(mapping, GUARD_SIZE, PROT_NONE) != 0) {
        status = fail_errno(PROF_ERR_NOMEM, ENOMEM, "Can't map a stack for the profiler's work");
    } else {
        struct switched_call *call = (struct switched_call *)(mapping + GUARD_SIZE + stack_size);
        call->work = work;
        call->argument = argument;
        prepare(call, stack_size);
        switch_to(call);
        status = call->status;
    }
    pages_unmap(mapping, size);
    return status;
}

/* Staying put is kinder: a garbage collector's signal handler, for one, expects each thread on its own stack. */
prof_status on_large_stack(prof_status (*work)(void *argument), void *argument)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    bool has_room = gettid() == getpid() ? first_stack_has_room(here) : thread_stack_has_room(here);
    return has_room ? work(argument) : on_own_stack(OWN_SIZE, work, argument);
}
