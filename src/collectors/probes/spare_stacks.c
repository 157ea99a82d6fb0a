#include "collectors/probes/spare_stacks.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/pages.h"

/* Memcheck would take a switch to a nearby stack for a huge frame. */
#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define VALGRIND_STACK_REGISTER(start, end) 0
#endif

#define STACK_SIZE ((size_t)64 << 10)

_Atomic(struct spare_stack *) spare_stacks;

bool spare_stack_provide(_Atomic(struct spare_stack *) *link)
{
    if (*link)
        return true;
    int saved_errno = errno;
    size_t page = getauxval(AT_PAGESZ);
    char *guard = pages_map(page + STACK_SIZE);
    if (guard) {
        char *top = guard + page + STACK_SIZE;
        syscall(SYS_mprotect, guard, page, PROT_NONE);
        (void)VALGRIND_STACK_REGISTER(guard + page, top);
        *link = (struct spare_stack *)(void *)top - 1;
    }
    errno = saved_errno;
    return guard != NULL;
}

void spare_stacks_after_fork(void)
{
    for (struct spare_stack *stack = spare_stacks; stack; stack = stack->next)
        stack->is_taken = false;
}
