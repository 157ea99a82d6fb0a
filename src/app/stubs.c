/* The static library's public functions: see entries.h. They have the shape of PLT stubs, which the tracer knows. */
#include "app/entries.h"

#if defined(__x86_64__)
#define JUMP "endbr64; jmp *prof_entry_table_+.Loffset(%rip)\n"
#elif defined(__aarch64__)
#define JUMP                                              \
    "hint 34 /* bti c */\n"                               \
    "adrp x16, prof_entry_table_+.Loffset\n"              \
    "ldr x17, [x16, #:lo12:prof_entry_table_+.Loffset]\n" \
    "br x17\n"
#endif

#define STUB(binding, name)                                                                        \
    binding " " #name "; .type " #name ", %function; .balign 16\n" #name ": .cfi_startproc\n" JUMP \
            ".cfi_endproc; .size " #name ", .-" #name "; .set .Loffset, .Loffset+8\n"

/* A program may have hooks of its own. */
#define FUNCTION_STUB(name) STUB(".globl", name)
#define HOOK_STUB(name) STUB(".weak", name)

/* The section is that of OVERHEAD_CODE. */
__asm__(".pushsection prof_overhead, \"ax\", %progbits; .hidden prof_entry_table_; .set .Loffset, 8\n" EACH_ENTRY(
    FUNCTION_STUB, HOOK_STUB) ".popsection");
