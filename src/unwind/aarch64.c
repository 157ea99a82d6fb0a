#include "unwind/aarch64.h"

#include <signal.h>

size_t cpu_context_offset(unsigned number)
{
    if (number == CPU_SP)
        return offsetof(ucontext_t, uc_mcontext.sp);
    return offsetof(ucontext_t, uc_mcontext.regs) + number * sizeof(uint64_t);
}

size_t cpu_context_pc_offset(void)
{
    return offsetof(ucontext_t, uc_mcontext.pc);
}

size_t cpu_perf_index(unsigned number)
{
    return number;
}

size_t cpu_perf_pc_index(void)
{
    return CPU_REGISTERS;
}

uintptr_t cpu_context_return_address(const ucontext_t *context)
{
    return context->uc_mcontext.regs[CPU_RETURN];
}

/* The instruction `index` places after the one that holds the window's address. */
static uint32_t instruction_at(const struct code_window *code, int index)
{
    uint32_t instruction = 0;
    const uint8_t *here = code->bytes + CODE_WINDOW_REACH - code->address % INSTRUCTION_SIZE;
    __builtin_memcpy(&instruction, here + index * INSTRUCTION_SIZE, sizeof instruction);
    return instruction;
}

static bool is_sigreturn_at(const struct code_window *code, int index)
{
    /* mov x8, #SYS_rt_sigreturn; svc #0 */
    return instruction_at(code, index) == 0xd2801168 && instruction_at(code, index + 1) == 0xd4000001;
}

/* The vDSO's trampoline has no unwind data. The kernel's frame is a siginfo_t, then the context. */
bool cpu_recognize_sigreturn(const struct code_window *code, struct rule *rule)
{
    bool is_entry = code->address % INSTRUCTION_SIZE != 0;
    if (is_entry ? !is_sigreturn_at(code, 1) : !is_sigreturn_at(code, 0) && !is_sigreturn_at(code, -1))
        return false;
    *rule = (struct rule){.kind = RULE_SIGNAL, .is_entry = is_entry, .cfa_offset = sizeof(siginfo_t)};
    return true;
}

#define PUSH_X16_AND_LINK 0xa9bf7bf0 /* stp x16, x30, [sp, #-16]!, for the lazy binder */

/* PLT entries and a linker's long branches use only x16 and x17. */
static bool is_stub_page(uint32_t instruction)
{
    return (instruction & 0x9f00001f) == 0x90000010; /* adrp x16, page */
}

static bool is_stub_load(uint32_t instruction)
{
    return (instruction & 0xffc003ff) == 0xf9400211; /* ldr x17, [x16, #n] */
}

static bool is_hint(uint32_t instruction)
{
    return (instruction & 0xfffff01f) == 0xd503201f; /* bti, autia1716, nop */
}

static bool is_stub_work(uint32_t instruction)
{
    bool is_add = (instruction & 0xffc003ff) == 0x91000210;
    return is_hint(instruction) || is_stub_page(instruction) || is_stub_load(instruction) || is_add;
}

bool cpu_recognize_stub(const struct code_window *code, struct rule *rule)
{
    const int reach = CODE_WINDOW_REACH / INSTRUCTION_SIZE - 1;
    int ahead = 0;
    while (ahead < reach &&
           (is_stub_work(instruction_at(code, ahead)) || instruction_at(code, ahead) == PUSH_X16_AND_LINK))
        ahead++;
    if ((instruction_at(code, ahead) & ~0x20u) != 0xd61f0200) /* br x16, br x17 */
        return false;
    int behind = -1;
    while (behind > -reach && is_stub_work(instruction_at(code, behind)))
        behind--;
    bool has_pushed = instruction_at(code, behind) == PUSH_X16_AND_LINK;
    *rule = (struct rule){.kind = RULE_FROM_SP, .cfa_offset = has_pushed ? 16 : 0};
    return true;
}

/* The clock functions come first, and are usually leaves with no frame. Nothing is known past the first push. */
bool cpu_recognize_vdso_leaf(struct cursor before, struct rule *rule)
{
    while (before.end - before.at >= INSTRUCTION_SIZE) {
        uint32_t instruction = (uint32_t)cursor_unsigned(&before, INSTRUCTION_SIZE);
        bool pushes_pair = (instruction & 0x3bc003e0) == 0x298003e0; /* stp a, b, [sp, #n]! */
        bool pushes_one = (instruction & 0x3b200fe0) == 0x38000fe0;  /* str a, [sp, #n]! */
        if (pushes_pair || pushes_one || reserves_stack(instruction) || before.failed)
            return false;
    }
    *rule = (struct rule){.kind = RULE_FROM_SP};
    return true;
}

uintptr_t plt_got_entry(const uint8_t code[PLT_STUB_BYTES], uintptr_t address)
{
    uint32_t instructions[3];
    __builtin_memcpy(instructions, code, sizeof instructions);
    int first = is_hint(instructions[0]);
    uint32_t adrp = instructions[first];
    uint32_t load = instructions[first + 1];
    if (!is_stub_page(adrp) || !is_stub_load(load))
        return 0;
    uintptr_t pages = (uintptr_t)sign_extend((adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3), 21);
    uintptr_t own_page = (address + (uintptr_t)first * INSTRUCTION_SIZE) >> 12;
    return ((own_page + pages) << 12) + (load >> 10 & 0xfff) * sizeof(uintptr_t);
}

bool cpu_find_call_ending(const struct code_window *code, uintptr_t *target)
{
    uint32_t call = instruction_at(code, 0);
    uintptr_t start = code->address + 1 - INSTRUCTION_SIZE;
    *target = is_direct_call(call) ? branch_target(start, call, 26) : 0;
    return (is_direct_call(call) || is_indirect_call(call)) && start % INSTRUCTION_SIZE == 0;
}
