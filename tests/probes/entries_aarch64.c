#include "tests/probes/entries.h"

#include <stddef.h>

#define EACH_SCRATCH(code) ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 18\n" code "\n.endr\n"
#define EACH_VECTOR(code)                                                                                         \
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n" code "\n." \
    "endr\n"
#define ENTER "stp x19, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x19, -16; .cfi_offset x30, -8\n"
#define LEAVE "ldp x19, x30, [sp], 16; .cfi_def_cfa_offset 0; .cfi_restore x19; .cfi_restore x30\n"
#define PAD "hint 34\n" /* bti c */

long entry_tiny(long), entry_signs(long), entry_page_address(long), entry_address(long), entry_jump(long);
long entry_zero_test(long), entry_bit_test(long), entry_jumped_into(long), entry_padded(long);
long refused_cold_loop(long), refused_literal(long), refused_breakpoint(long);

const struct entry entries[] = {
    ENTRY(entry_tiny, 5),
    ENTRY(entry_signs, 6),
    ENTRY(entry_page_address, 42),
    ENTRY(entry_address, 42),
    ENTRY(entry_jump, 7),
    ENTRY(entry_zero_test, 7),
    ENTRY(entry_bit_test, 5),
    ENTRY(entry_pushes, 5),
    ENTRY(entry_jumped_into, 0),
    ENTRY(entry_padded, 0),
    REFUSED(refused_loop, 0, "a loop jumps to its entry"),
    REFUSED(refused_cold_loop, 0, "a loop jumps to its entry"),
    REFUSED(refused_literal, 42, "can't be moved"),
    {"refused_breakpoint", NULL, 0, "a debugger has a breakpoint"},
};
const int entry_count = sizeof entries / sizeof *entries;

/* clang-format off */
__asm__(".pushsection .text; .balign 8\n"
        ".Lanswer: .quad 42\n"
        FUNCTION(entry_tiny, PAD "ret")
        FUNCTION(entry_signs, "hint 25; .cfi_negate_ra_state\n" ENTER "add x0, x0, 1\n" LEAVE "hint 29; .cfi_negate_ra_state; ret")
        FUNCTION(entry_page_address, PAD "adrp x0, .Lanswer; ldr x0, [x0, :lo12:.Lanswer]; ret")
        FUNCTION(entry_address, PAD "adr x0, .Lanswer; ldr x0, [x0]; ret")
        FUNCTION(entry_jump, PAD "b .Lseven")
        FUNCTION(entry_zero_test, PAD "cbnz x0, .Lseven; ret")
        FUNCTION(entry_bit_test, PAD "tbnz x0, 1, .Lseven; ret")
        FUNCTION(seven, ".Lseven: mov x0, 7; ret")
        FUNCTION(entry_pushes, PAD ENTER LEAVE "ret")
        FUNCTION(entry_jumped_into, PAD "mov x1, x0; 1: subs x1, x1, 1; b.gt 1b; mov x0, x1; ret")
        FUNCTION(entry_padded, PAD "nop; nop; 1: subs x0, x0, 1; b.gt 1b; ret")
        FUNCTION(entry_aliased, ".globl entry_alias; .type entry_alias, %function; .size entry_alias, 8\n"
                                "entry_alias:\n" PAD "ret")
        FUNCTION(entry_loads, "ldr x0, [x0]; ret")
        FUNCTION(entry_waits, "mov x8, x3; svc 0; ret")
        FUNCTION(leaf_of_entry, ".Lleaf: ret")
        FUNCTION(count_changed_registers, ENTER "mov x19, 0\n"
                 EACH_SCRATCH("mov x\\n, 77") EACH_VECTOR("dup v\\n\\().2d, x0")
                 "bl .Lleaf\n"
                 EACH_SCRATCH("cmp x\\n, 77; cinc x19, x19, ne")
                 EACH_VECTOR("mov x0, v\\n\\().d[1]; cmp x0, 77; cinc x19, x19, ne")
                 "mov x0, x19\n" LEAVE "ret")
        FUNCTION(entry_shared, "mov x1, x0; .Lshared: add x0, x1, 1; ret")
        FUNCTION(enters_shared, "mov x1, x0; b .Lshared")
        FUNCTION(jumps_to_split, "b .Lsplit")
        FUNCTION(split, ".Lsplit: cbnz x0, .Lpart; ret")
        FUNCTION(split.part.0, ".Lpart: nop; ret")
        FUNCTION(inlines_split, ENTER "bl .Lpart\n" LEAVE "ret")
        FUNCTION(refused_loop, PAD "1: subs x0, x0, 1; b.gt 1b; ret")
        FUNCTION(refused_cold_loop, PAD ".Lhot: subs x0, x0, 1; b.gt .Lcold; ret")
        FUNCTION(refused_cold_loop.cold, ".Lcold: b .Lhot")
        FUNCTION(refused_literal, PAD "ldr x0, .Lanswer; ret")
        FUNCTION(refused_breakpoint, "brk 0; ret")
        ".balign 16; .popsection");
/* clang-format on */
