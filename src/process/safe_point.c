#include "process/safe_point.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "interpose/interpose.h"
#include "runtime/thread.h"

#if defined(__x86_64__)
#define PC(context) ((context)->uc_mcontext.gregs[REG_RIP])
#define CALL_NUMBER(context) ((context)->uc_mcontext.gregs[REG_RAX])
#define CALL_RESULT(context) ((context)->uc_mcontext.gregs[REG_RAX])
static const unsigned char call_instruction[] = {0x0f, 0x05};
#elif defined(__aarch64__)
#define PC(context) ((context)->uc_mcontext.pc)
#define CALL_NUMBER(context) ((context)->uc_mcontext.regs[8])
#define CALL_RESULT(context) ((context)->uc_mcontext.regs[0])
static const unsigned char call_instruction[] = {0x01, 0x00, 0x00, 0xd4};
#endif

bool safe_points_are_known(void)
{
    const void *libc = find_definition("gnu_get_libc_version").module;
    return libc && find_definition("malloc").module == libc;
}

bool has_interrupted_call(const ucontext_t *context)
{
    return (long)CALL_RESULT(context) == -EINTR;
}

/* For a call that was blocked, the kernel has gone back to its instruction. The allocator makes none of these. */
static bool will_restart_call(const ucontext_t *context)
{
    long number = (long)CALL_NUMBER(context);
    return memcmp((const void *)PC(context), call_instruction, sizeof call_instruction) == 0 && number != SYS_brk &&
           number != SYS_mmap && number != SYS_munmap && number != SYS_mremap && number != SYS_mprotect &&
           number != SYS_madvise && number != SYS_getrandom;
}

bool is_safe_point(const ucontext_t *context)
{
    struct dl_find_object module, libc;
    if (this_thread.profiler_depth > 0 || _dl_find_object((void *)gnu_get_libc_version(), &libc) != 0)
        return false;
    if (_dl_find_object((void *)PC(context), &module) != 0)
        return true;
    if (module.dlfo_link_map == libc.dlfo_link_map)
        return has_interrupted_call(context) || will_restart_call(context);
    return (uintptr_t)module.dlfo_map_start != getauxval(AT_BASE);
}
