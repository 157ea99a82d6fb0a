#include <elf.h>
#include <sys/auxv.h>

#include "unwind/decode.h"
#include "unwind/unwind.h"

/* glibc doesn't export the function that coroutines return to, but a context that is never run shows it. */
static uintptr_t find_context_return(void)
{
    uintptr_t stack[32] __attribute__((aligned(16))) = {0};
    ucontext_t context = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof stack}};
    makecontext(&context, unwind_prepare, 0);
    return cpu_context_return_address(&context);
}

void unwind_prepare(void)
{
    if (stack_bottoms.context_return != 0)
        return;
    const Elf64_Ehdr *loader = (const Elf64_Ehdr *)getauxval(AT_BASE);
    if (loader)
        stack_bottoms.loader_entry = (uintptr_t)loader + loader->e_entry;
    stack_bottoms.context_return = find_context_return();
}
