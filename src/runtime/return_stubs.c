#include "runtime/return_stubs.h"

#include "runtime/random.h"

#define PLACES_TRIED 256

__attribute__((used)) _Atomic uintptr_t return_stub_targets[RETURN_STUB_COUNT];

uintptr_t return_stub_for(uintptr_t return_address)
{
    uint64_t hash = mix_bits(return_address);
    for (unsigned tries = 0; tries < PLACES_TRIED; tries++, hash += hash >> 32 | 1) {
        uintptr_t index = hash % RETURN_STUB_COUNT, found = 0;
        if (atomic_compare_exchange_strong(&return_stub_targets[index], &found, return_address) ||
            found == return_address)
            return (uintptr_t)return_stubs + index * RETURN_STUB_SIZE + RETURN_STUB_ENTRY;
    }
    return 0;
}

/*
 * All the stubs share one entry of unwind data, whose expression finds a stub from its pc, and the stub's target from a
 * distance that the stub holds. A stub takes no stack, but libgcc tells frames apart by their CFAs. So it claims a CFA
 * that is one word too high, and gives the stack pointer a rule of its own.
 */
/* clang-format off */
#if defined(__x86_64__)
#define UNWIND_RULES                                                                                                   \
    ".cfi_def_cfa %rsp, 8\n"                                                                                           \
    /* rsp = rsp + (rip % 16 >= 11) * 8 */                                                                             \
    ".cfi_escape 0x16, 7, 11, 0x77, 0, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22\n"                            \
    /* rip is at: stub + *(uint32_t *)(stub + 7) + 11, where stub = rip & -16 */                                       \
    ".cfi_escape 0x10, 16, 13, 0x80, 0, 0x09, 0xf0, 0x1a, 0x12, 0x23, 7, 0x94, 4, 0x22, 0x23, 11\n"
/* The call never runs. It is what unwinders that guess expect to find before a return address. */
#define STUB                                                                                                           \
    ".byte 0xe8; .long return_stub_handler - . - 4\n"                                                                            \
    "push return_stub_targets + 8 * .Lnumber(%rip)\n"                                                                  \
    ".byte 0xe9; .long return_stub_handler - . - 4\n"
#else
#define UNWIND_RULES                                                                                                   \
    ".cfi_def_cfa sp, 8\n"                                                                                             \
    ".cfi_escape 0x16, 31, 2, 0x8f, 0\n"                                                                               \
    /* x30 is at: stub + *(uint32_t *)stub, where stub = (x30 - 4) & 0xfffffffffff8, which drops a signature too */    \
    ".cfi_escape 0x10, 30, 16, 0x8e, 0x7c, 0x0e, 0xf8, 0xff, 0xff, 0xff, 0xff, 0xff, 0, 0, 0x1a, 0x12, 0x94, 4, 0x22\n"
#define STUB                                                                                                           \
    ".long return_stub_targets + 8 * .Lnumber - .\n"                                                                   \
    "bl return_stub_handler\n"
#endif

_Static_assert(RETURN_STUB_COUNT == 16384, "the assembly has this number");

__asm__(".pushsection .text\n"
        ".hidden return_stub_handler\n"
        ".balign 16; .globl return_stubs; .hidden return_stubs; .type return_stubs, %function\n"
        "return_stubs: .cfi_startproc\n" UNWIND_RULES
        ".set .Lnumber, 0; .rept 16384\n" STUB ".set .Lnumber, .Lnumber + 1; .endr\n"
        ".cfi_endproc; .size return_stubs, . - return_stubs\n"
        ".popsection");
/* clang-format on */
