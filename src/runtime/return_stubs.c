#include "runtime/return_stubs.h"

#include "runtime/random.h"

#define PLACES_TRIED 256
#define SECOND_FRAME 6 /* in a stub; no instruction starts there */

__attribute__((used)) struct return_stub_target return_stub_targets[RETURN_STUB_COUNT];

uintptr_t return_stub_for(uintptr_t return_address)
{
    uint64_t hash = mix_bits(return_address);
    for (unsigned tries = 0; tries < PLACES_TRIED; tries++, hash += hash >> 32 | 1) {
        uintptr_t index = hash % RETURN_STUB_COUNT, found = 0;
        uintptr_t stub = (uintptr_t)return_stubs + index * RETURN_STUB_SIZE;
        if (atomic_compare_exchange_strong(&return_stub_targets[index].address, &found, return_address) ||
            found == return_address) {
            return_stub_targets[index].second_frame = stub + SECOND_FRAME;
            return stub + RETURN_STUB_ENTRY;
        }
    }
    return 0;
}

/*
 * All the stubs share one entry of unwind data, whose expressions find a stub from its pc, and the stub's target from a
 * distance that the stub holds. They keep to the few operations that valgrind can read.
 *
 * A stub takes no stack, and unwinders disagree on how to say so. libgcc tells frames apart by their CFAs, so it needs
 * a false CFA, and a rule for the stack pointer. libunwind ignores that rule, so it needs the true CFA. Hence a stub
 * has two frames. The first gives a CFA that is one byte too high. The second learns from the stack pointer's lowest
 * bit which kind of unwinder is asking, and gives the true CFA or one that is two bytes too high.
 */
/* clang-format off */
#define PUSH_PC "0x70 + " PC ", 0, "
#define PUSH_SP "0x70 + " SP ", 0, "
#define IS_SECOND_FRAME PUSH_PC "0x37, 0x1a, 0x36, 0x29, " /* pc % 8 == 6; 6 bytes */
#define UPPER_HALF "0x06, 0x40, 0x25, 0x40, 0x25, "      /* of the word at an address; 5 bytes */

#if defined(__x86_64__)
#define PC "16"
#define SP "7"
/* (sp & -2) + (pc % 16 >= 11) * 8 */
#define TRUE_SP PUSH_SP "0x31, 0x25, 0x31, 0x24, " PUSH_PC "0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22"
#define TRUE_SP_SIZE "15"
/* stub + *(uint32_t *)(stub + 7) + 11, where stub = pc & -16 */
#define OWN_STUB PUSH_PC "0x34, 0x25, 0x34, 0x24, "
#define TARGET OWN_STUB OWN_STUB "0x23, 3, " UPPER_HALF "0x22, 0x23, 11, "
#define TARGET_SIZE "22"
/* The call never runs. It is what unwinders that guess expect to find before a return address. */
#define STUB ".byte 0xe8; .long return_stub_handler - . - 4\n" \
             "push return_stub_targets + 16 * .Lnumber(%rip)\n" \
             ".byte 0xe9; .long return_stub_handler - . - 4\n"
#else
#define PC "30"
#define SP "31"
#define TRUE_SP PUSH_SP "0x31, 0x25, 0x31, 0x24"
#define TRUE_SP_SIZE "6"
/* stub + *(uint32_t *)stub, where stub = (pc - 4) & 0xfffffffffff8, which drops a signature too */
#define OWN_STUB PUSH_PC "0x34, 0x1c, 0x40, 0x24, 0x43, 0x25, 0x33, 0x24, "
#define TARGET OWN_STUB OWN_STUB "0x34, 0x1c, " UPPER_HALF "0x22, "
#define TARGET_SIZE "28"
#define STUB ".long return_stub_targets + 16 * .Lnumber - .\n" \
             "bl return_stub_handler\n"
#endif

#define UNWIND_RULES \
    /* CFA = TRUE_SP + 1 + IS_SECOND_FRAME * (1 - (sp & 1) * 2) */ \
    ".cfi_escape 0x0f, " TRUE_SP_SIZE " + 18, " TRUE_SP ", 0x23, 1, " IS_SECOND_FRAME \
        "0x31, " PUSH_SP "0x31, 0x1a, 0x31, 0x24, 0x1c, 0x1e, 0x22\n" \
    ".cfi_escape 0x16, " SP ", " TRUE_SP_SIZE ", " TRUE_SP "\n" \
    /* The return address is at TARGET + 8 - IS_SECOND_FRAME * 8. */ \
    ".cfi_escape 0x10, " PC ", " TARGET_SIZE " + 11, " TARGET "0x23, 8, " IS_SECOND_FRAME "0x33, 0x24, 0x1c\n"

_Static_assert(RETURN_STUB_COUNT == 16384, "the assembly has this number");

__asm__(".pushsection .text\n"
        ".hidden return_stub_handler\n"
        ".balign 16; .globl return_stubs; .hidden return_stubs; .type return_stubs, %function\n"
        "return_stubs: .cfi_startproc\n" UNWIND_RULES
        ".set .Lnumber, 0; .rept 16384\n" STUB ".set .Lnumber, .Lnumber + 1; .endr\n"
        ".cfi_endproc; .size return_stubs, . - return_stubs\n"
        ".popsection");
/* clang-format on */
