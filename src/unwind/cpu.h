/* What the unwinder needs to know about a CPU. x86_64.c and aarch64.c each supply it. */
#pragma once
#include <ucontext.h>

#include "unwind/cursor.h"
#include "unwind/plt.h"
#include "unwind/rule.h"

/* Registers go by their DWARF numbers. CPU_CAPTURE stores the pc, sp and callee-saved registers of its own place. */
#if defined(__x86_64__)
#define CPU_REGISTERS 17
#define CPU_FP 6
#define CPU_SP 7
#define CPU_RETURN 16
#define CPU_HAS_LINK_REGISTER false
#define CPU_CALLEE_SAVED 0xf0c8u /* rbx, rbp, rsp, r12 to r15 */
#define CPU_CAPTURE(frame)                                                                          \
    __asm__ volatile("mov %%rbx, 24(%2); mov %%rbp, 48(%2); mov %%rsp, 56(%2); mov %%r12, 96(%2);"  \
                     "mov %%r13, 104(%2); mov %%r14, 112(%2); mov %%r15, 120(%2); lea 0(%%rip), %0" \
                     : "=a"((frame)->pc), "=m"((frame)->registers)                                  \
                     : "c"((frame)->registers))

static inline uintptr_t cpu_strip_signature(uintptr_t return_address)
{
    return return_address;
}
#elif defined(__aarch64__)
#define CPU_REGISTERS 32
#define CPU_FP 29
#define CPU_SP 31
#define CPU_RETURN 30
#define CPU_HAS_LINK_REGISTER true
#define CPU_CALLEE_SAVED 0xbff80000u /* x19 to x29, sp */
#define CPU_CAPTURE(frame)                                                                        \
    __asm__ volatile("stp x19, x20, [%2, 152]; stp x21, x22, [%2, 168]; stp x23, x24, [%2, 184];" \
                     "stp x25, x26, [%2, 200]; stp x27, x28, [%2, 216]; str x29, [%2, 232];"      \
                     "mov x16, sp; str x16, [%2, 248]; adr %0, ."                                 \
                     : "=r"((frame)->pc), "=m"((frame)->registers)                                \
                     : "r"((frame)->registers)                                                    \
                     : "x16")

static inline uintptr_t cpu_strip_signature(uintptr_t return_address)
{
    register uintptr_t link __asm__("x30") = return_address;
    __asm__("hint 7" : "+r"(link)); /* xpaclri, which does nothing on a CPU without pointer authentication */
    return link;
}
#else
#error "libprof supports x86-64 and aarch64"
#endif

/* One function's activation, as far as it is known. */
struct frame_state {
    uintptr_t pc;
    bool is_interrupted; /* pc is the next instruction to run; otherwise it is a return address */
    uint32_t known;      /* a bit for each register */
    uintptr_t registers[CPU_REGISTERS];
};

#define REGISTER_BIT(number) (UINT32_C(1) << (number))
#define ALL_REGISTERS (UINT32_MAX >> (32 - CPU_REGISTERS))

/* Where a ucontext_t keeps each register, and the pc, in bytes from its start. */
size_t cpu_context_offset(unsigned number);
size_t cpu_context_pc_offset(void);

/* Where the registers of a perf sample, as chosen by UNWIND_PERF_REGISTERS, keep each one, and the pc. */
size_t cpu_perf_index(unsigned number);
size_t cpu_perf_pc_index(void);

/* What the function of a context fresh from makecontext will return to. */
uintptr_t cpu_context_return_address(const ucontext_t *context);

/* The code on either side of an address. What could not be read is zero. */
#define CODE_WINDOW_REACH 24
struct code_window {
    uintptr_t address;
    uint8_t bytes[2 * CODE_WINDOW_REACH];
};

/* Each knows some code by sight, and then gives its rule. Stubs, such as the PLT's, often lack unwind data. */
bool cpu_recognize_sigreturn(const struct code_window *code, struct rule *rule);
bool cpu_recognize_stub(const struct code_window *code, struct rule *rule);

/* For a vDSO without unwind data. `before` is all of it up to the place in question. */
bool cpu_recognize_vdso_leaf(struct cursor before, struct rule *rule);

/* False if no call ends with the byte at the window's address. The target is 0 for a call through a pointer. */
bool cpu_find_call_ending(const struct code_window *code, uintptr_t *target);
