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

#define MOST_EXITS 16

/* Where some code jumps to, directly or through a table. Start with `from` set, and `lowest` at UINTPTR_MAX. */
struct jumps {
    uintptr_t from, lowest;      /* the lowest target from there on; 0 if the code can't be decoded */
    uintptr_t exits[MOST_EXITS]; /* direct targets outside the code */
    size_t exit_count;           /* which may be more than there is room for */
};

void find_jumps(const struct dl_phdr_info *module, uintptr_t start, uintptr_t end, struct jumps *jumps);
