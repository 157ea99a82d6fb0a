/* All that the tracer knows about the processor: the shape of a call. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "runtime/counter.h"

/* Where an instruction leads: straight to an address, or to the one that is stored in an entry of the GOT. */
struct branch {
    uintptr_t target;
    uintptr_t got_entry;
};

/* The decoders below read at most this many bytes. */
#define CPU_BRANCH_BYTES 32

#if defined(__x86_64__)

#define CPU_INSTRUCTION_ALIGNMENT 1

/* The caller's stack pointer, as it was before the call. */
#ifdef __clang__
#define CPU_CALLER_SP() ((uintptr_t)__builtin_frame_address(0) + 2 * sizeof(void *))
#else
#define CPU_CALLER_SP() ((uintptr_t)__builtin_dwarf_cfa())
#endif

/* The address that the 32-bit displacement at the end of an instruction stands for. */
static inline uintptr_t cpu_displaced(const uint8_t *end)
{
    int32_t displacement;
    memcpy(&displacement, end - sizeof displacement, sizeof displacement);
    return (uintptr_t)end + (uintptr_t)(intptr_t)displacement;
}

/* Where a plain call that starts here leads, or 0. Any byte may be tried: nothing is followed. */
static inline uintptr_t cpu_direct_call(const uint8_t *code)
{
    return code[0] == 0xe8 ? cpu_displaced(code + 5) : 0;
}

/* The same for any call, or for the load of an address to be called. */
static inline struct branch cpu_decode_call(const uint8_t *code)
{
    bool loads_register = (code[0] & 0xfb) == 0x48 && (code[2] & 0xc7) == 0x05;
    if (code[0] == 0xff && code[1] == 0x15)
        return (struct branch){.got_entry = cpu_displaced(code + 6)};
    if (loads_register && code[1] == 0x8b)
        return (struct branch){.got_entry = cpu_displaced(code + 7)};
    if (loads_register && code[1] == 0x8d)
        return (struct branch){.target = cpu_displaced(code + 7)};
    return (struct branch){.target = cpu_direct_call(code)};
}

/* The same for a jump, conditional or not. */
static inline struct branch cpu_decode_jump(const uint8_t *code)
{
    if (code[0] == 0xff && code[1] == 0x25)
        return (struct branch){.got_entry = cpu_displaced(code + 6)};
    if (code[0] == 0x0f && (code[1] & 0xf0) == 0x80)
        return (struct branch){.target = cpu_displaced(code + 6)};
    if (code[0] == 0xeb)
        return (struct branch){.target = (uintptr_t)code + 2 + (uintptr_t)(intptr_t)(int8_t)code[1]};
    return (struct branch){.target = code[0] == 0xe9 ? cpu_displaced(code + 5) : 0};
}

#elif defined(__aarch64__)

#define CPU_INSTRUCTION_ALIGNMENT 4

#ifdef __clang__
#define CPU_CALLER_SP() ((uintptr_t)__builtin_sponentry())
#else
#define CPU_CALLER_SP() ((uintptr_t)__builtin_dwarf_cfa())
#endif

static inline uint32_t cpu_instruction(const uint8_t *code)
{
    uint32_t instruction;
    memcpy(&instruction, code, sizeof instruction);
    return instruction;
}

static inline uintptr_t cpu_sign_extended(uint32_t field, unsigned bits)
{
    uintptr_t sign = (uintptr_t)1 << (bits - 1);
    return ((field & (2 * sign - 1)) ^ sign) - sign;
}

#define CPU_LDR 0xf9400000
#define CPU_ADD 0x91000000

/* The address in `adrp xN, page` and an `ldr` or `add` of xN and an offset among the `reach` that follow, or 0. */
static inline uintptr_t cpu_decode_pair(const uint8_t *code, uint32_t opcode, size_t reach)
{
    uint32_t adrp = cpu_instruction(code);
    if ((adrp & 0x9f000000) != 0x90000000)
        return 0;
    uintptr_t pages = cpu_sign_extended((adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3), 21);
    uintptr_t scale = opcode == CPU_LDR ? 8 : 1;
    for (size_t index = 1; index <= reach; index++) {
        uint32_t second = cpu_instruction(code + 4 * index);
        if ((second & 0xffc00000) == opcode && (second >> 5 & 31) == (adrp & 31))
            return (((uintptr_t)code >> 12) + pages) * 4096 + (second >> 10 & 0xfff) * scale;
    }
    return 0;
}

static inline uintptr_t cpu_direct_call(const uint8_t *code)
{
    uint32_t bl = cpu_instruction(code);
    return (bl & 0xfc000000) == 0x94000000 ? (uintptr_t)code + cpu_sign_extended(bl, 26) * 4 : 0;
}

static inline struct branch cpu_decode_call(const uint8_t *code)
{
    const size_t reach = CPU_BRANCH_BYTES / 4 - 1;
    uintptr_t called = cpu_direct_call(code);
    return (struct branch){called ? called : cpu_decode_pair(code, CPU_ADD, reach),
                           cpu_decode_pair(code, CPU_LDR, reach)};
}

static inline struct branch cpu_decode_jump(const uint8_t *code)
{
    uint32_t b = cpu_instruction(code);
    return (struct branch){.target =
                               (b & 0xfc000000) == 0x14000000 ? (uintptr_t)code + cpu_sign_extended(b, 26) * 4 : 0};
}

#else
#error "libprof runs on x86-64 and aarch64"
#endif
