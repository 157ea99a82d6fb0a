/* A branch takes the place of one instruction. A landing pad at the entry stays, since indirect calls may need it. */
#include <string.h>

#include "interpose/entry_cpu.h"

#define SIZE sizeof(uint32_t)
#define REACH ((uintptr_t)127 << 20)

#define BTI_C 0xd503245fu
#define PACIASP 0xd503233fu
#define AUTIASP 0xd50323bfu
#define RETURN 0xd65f03c0u
#define BRANCH 0x14000000u
#define BRANCH_TO_X16 0xd61f0200u
#define LOAD_LITERAL(reg, words_ahead) (0x58000000u | (words_ahead) << 5 | (reg))

static bool is_adrp(uint32_t code)
{
    return (code & 0x9f000000) == 0x90000000;
}

static bool is_branch(uint32_t code)
{
    return (code & 0xfc000000) == BRANCH;
}

/* cbz or cbnz */
static bool is_zero_test(uint32_t code)
{
    return (code & 0x7e000000) == 0x34000000;
}

/* Not adr, a load of a literal, or anything of the group of branches and traps, but for hints, mrs and ret. */
static bool runs_anywhere(uint32_t code)
{
    if ((code & 0x1c000000) == 0x14000000)
        return (code & 0xffc00000) == 0xd5000000 || code == RETURN;
    return (code & 0x1f000000) != 0x10000000 && (code & 0x3b000000) != 0x18000000;
}

static uintptr_t signed_field(uint32_t code, unsigned lowest, unsigned bits)
{
    return (uintptr_t)((int64_t)((uint64_t)code << (64 - lowest - bits)) >> (64 - bits));
}

static uint32_t branch(uintptr_t from, uintptr_t to)
{
    return BRANCH | ((uint32_t)((to - from) / SIZE) & 0x03ffffff);
}

size_t entry_plan_jumps(uintptr_t function, struct entry_jump jumps[ENTRY_MAX_JUMPS])
{
    const uint32_t *code = (const uint32_t *)function;
    size_t kept = *code == BTI_C || *code == PACIASP;
    uintptr_t lowest = function > REACH ? function - REACH : 0;
    jumps[0] = (struct entry_jump){function, kept * SIZE, SIZE, SIZE, (kept + 1) * SIZE, lowest, function + REACH};
    uint32_t replaced = code[kept];
    return runs_anywhere(replaced) || is_adrp(replaced) || is_branch(replaced) || is_zero_test(replaced);
}

void entry_write_jump(const struct entry_jump *jump, uintptr_t target, uint8_t *bytes)
{
    memcpy(bytes, &(uint32_t){branch(jump->function + jump->offset, target)}, SIZE);
}

void entry_write_stub(const struct entry_jump *jump, uint8_t *stub, const void *replacement, const void *original)
{
    if (*(const uint32_t *)jump->function == PACIASP)
        stub = mempcpy(stub, &(uint32_t){AUTIASP}, SIZE);
    const uint32_t code[] = {LOAD_LITERAL(3, 3), LOAD_LITERAL(16, 4), BRANCH_TO_X16};
    memcpy(mempcpy(stub, code, sizeof code), (const void *[]){original, replacement}, 2 * sizeof original);
}

bool entry_write_moved(const struct entry_jump *jump, uint8_t *moved)
{
    uintptr_t place = jump->function + jump->offset;
    uint32_t code = *(const uint32_t *)place, *copy = mempcpy(moved, (const void *)jump->function, jump->offset);
    /* The second word is the way back. Whatever was relative to the old place is spelled out after it. */
    uintptr_t target = place + signed_field(code, 0, 26) * SIZE;
    copy[0] = is_branch(code) ? branch(0, 2 * SIZE) : code;
    if (is_zero_test(code)) {
        target = place + signed_field(code, 5, 19) * SIZE;
        copy[0] = (code & 0xff00001f) | 2 << 5;
    } else if (is_adrp(code)) {
        target = (place / 4096 + signed_field(code, 5, 19) * 4 + (code >> 29 & 3)) * 4096;
        copy[0] = LOAD_LITERAL(code & 31, 3);
        memcpy(&copy[3], &target, sizeof target);
    }
    copy[1] = branch((uintptr_t)&copy[1], place + SIZE);
    copy[2] = branch((uintptr_t)&copy[2], target);
    return !(is_branch(code) || is_zero_test(code)) || target - (uintptr_t)copy + REACH <= 2 * REACH;
}
