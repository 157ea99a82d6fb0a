/* What probes need to know of x86-64 code. Zydis decodes it. */
#pragma once
#include <link.h>
#include <stdint.h>

#define JUMP_SIZE 5
#define LONGEST_INSTRUCTION 15

struct decoded {
    size_t size;        /* 0 if it is no instruction */
    size_t distance_at; /* where it holds a distance from its own end, or 0 */
    uintptr_t target;   /* where that leads, or the table that an indirect jump reads */
    enum {
        DECODED_OTHER,
        DECODED_NEUTRAL, /* leaves the flags, the memory and the stack pointer alone */
        DECODED_PLAIN,   /* leaves the stack and its pointer alone */
        DECODED_RETURN,
        DECODED_PUSH,
        DECODED_FRAME, /* mov %rsp, %rbp, or sub $n, %rsp */
        DECODED_JUMP,
        DECODED_CONDITIONAL_JUMP,
        DECODED_TABLE_JUMP,
        DECODED_ADDRESS, /* lea */
        DECODED_CALL,
        DECODED_IMMOVABLE,
    } kind;
    uint8_t condition;
    int64_t pushed; /* bytes, for DECODED_PUSH and DECODED_FRAME */
};

struct decoded decode_at(uintptr_t address, uintptr_t end);

/*
 * The lowest address from `entry` on to which the code between `start` and `end` jumps, directly or through a table.
 * UINTPTR_MAX if there is none, and 0 if the code can't be decoded.
 */
uintptr_t lowest_jump_target(const struct dl_phdr_info *module, uintptr_t start, uintptr_t end, uintptr_t entry);
