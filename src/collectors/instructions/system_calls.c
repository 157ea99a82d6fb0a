/* The system calls that single-stepping would break, or that would break it. Runs in the handler. */
#include <sys/syscall.h>

#include "collectors/instructions/recording.h"
#include "runtime/trap_flag.h"
#include "unwind/stack.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

/*
 * A new thread or process would inherit the trap flag, perhaps without our handler or a stack to run it on. So such a
 * call is made from a stub, without the flag. The child goes straight back, and the parent by way of the handler.
 * Each place that makes one keeps its stub, since a child may be late.
 */
#define STUBS 8
#define STUB_BYTES 16
#define STUB_TRAP_END 8

__attribute__((used)) uintptr_t clone_returns[STUBS];
extern const char clone_stubs[];
__asm__(".pushsection prof_transparent, \"ax\", @progbits\n"
        ".p2align 4\n"
        "clone_stubs:\n"
        ".irp index, 0, 1, 2, 3, 4, 5, 6, 7\n"
        "syscall; mov %rax, %rcx; jrcxz 1f; int3\n"
        "1: jmp *clone_returns + 8 * \\index(%rip)\n"
        ".p2align 4\n"
        ".endr\n"
        ".popsection\n");

static enum call_plan plan_clone(struct instruction_recording *recording, greg_t *registers)
{
    uintptr_t after = (uintptr_t)registers[REG_RIP] + SYSCALL_BYTES;
    size_t stub = 0;
    while (stub < STUBS && clone_returns[stub] && clone_returns[stub] != after)
        stub++;
    if (stub == STUBS) {
        recording->interruption = INTERRUPTED_BY_CLONE;
        return CALL_UNSTEPPED;
    }
    clone_returns[stub] = after;
    registers[REG_RIP] = (greg_t)(clone_stubs + stub * STUB_BYTES);
    registers[REG_EFL] &= ~TRAP_FLAG;
    return CALL_UNSTEPPED;
}

bool finish_unstepped_call(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    uintptr_t offset = (uintptr_t)registers[REG_RIP] - (uintptr_t)clone_stubs;
    if (offset >= STUBS * STUB_BYTES || offset % STUB_BYTES != STUB_TRAP_END)
        return false;
    registers[REG_RIP] = (greg_t)clone_returns[offset / STUB_BYTES];
    registers[REG_EFL] |= TRAP_FLAG;
    return true;
}

static bool is_bad_pointer(const any_word *pointer)
{
    uintptr_t word;
    struct probed_memory probed = {0};
    return pointer && !memory_read(probed_memory(&probed), (uintptr_t)pointer, &word, sizeof word);
}

/* On the mask that the handler's return restores. A call that is going to fail is left to the kernel. */
UNSANITIZED static enum call_plan change_mask(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs, how = (int)registers[REG_RDI];
    any_word *given = (any_word *)registers[REG_RSI], *old = (any_word *)registers[REG_RDX];
    any_word *mask = (any_word *)&context->uc_sigmask;
    if (registers[REG_R10] != sizeof *mask || (given && (how < SIG_BLOCK || how > SIG_SETMASK)) ||
        is_bad_pointer(given) || is_bad_pointer(old))
        return CALL_IN_PLACE;
    uint64_t before = *mask | (seems_to_block_trap ? SIGNAL_BIT(SIGTRAP) : 0);
    uint64_t after = !given               ? before
                     : how == SIG_BLOCK   ? before | *given
                     : how == SIG_UNBLOCK ? before & ~*given
                                          : *given;
    if (old)
        *old = before;
    seems_to_block_trap = after & SIGNAL_BIT(SIGTRAP);
    *mask = after & ~(SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP));
    registers[REG_RAX] = 0;
    registers[REG_RIP] += SYSCALL_BYTES;
    return CALL_MADE;
}

enum call_plan plan_system_call(struct instruction_recording *recording, ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    switch ((int)registers[REG_RAX]) {
    case SYS_rt_sigprocmask:
        return change_mask(context);
    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
        return plan_clone(recording, registers);
    case SYS_rt_sigaction:
        if ((int)registers[REG_RDI] != SIGTRAP || !registers[REG_RSI])
            return CALL_IN_PLACE;
        recording->interruption = INTERRUPTED_BY_HANDLER;
        return CALL_UNSTEPPED;
    case SYS_kill:
    case SYS_tkill:
    case SYS_tgkill:
    case SYS_rt_sigqueueinfo:
    case SYS_rt_tgsigqueueinfo:
        recording->has_sent_signal = true;
        return CALL_IN_PLACE;
    default:
        return CALL_IN_PLACE;
    }
}
