/* Reads machine code where unwind data doesn't say enough. x86_64_code.c and aarch64_code.c each supply it. */
#pragma once
#include "unwind/cpu.h"

enum flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_JUMP,
    FLOW_BRANCH, /* a conditional jump */
    FLOW_RETURN,
    FLOW_TRAP,
};

/* Stands for any value that is not followed: a constant, a vector register, an indexed address. */
#define NO_REGISTER CPU_REGISTERS

struct move {
    enum move_kind {
        MOVE_ADD,   /* reg = base + offset */
        MOVE_LOAD,  /* reg = *(base + offset) */
        MOVE_STORE, /* *(base + offset) = reg */
    } kind;
    uint8_t reg;
    uint8_t base;
    int32_t offset;
};

/* The moves cover what prologues and epilogues do. Other changes to registers, apart from sp, may be left out. */
struct instruction {
    enum flow flow;
    uintptr_t target;  /* of a jump or a branch; 0 if it goes through a pointer */
    bool is_tail_call; /* a jump through a pointer, in the way that is kept for leaving a function */
    size_t move_count;
    struct move moves[3];
};

static inline void instruction_add_move(struct instruction *instruction, enum move_kind kind, unsigned reg,
                                        unsigned base, int64_t offset)
{
    instruction->moves[instruction->move_count++] = (struct move){kind, (uint8_t)reg, (uint8_t)base, (int32_t)offset};
}

static inline void instruction_clobber(struct instruction *instruction, unsigned reg)
{
    instruction_add_move(instruction, MOVE_ADD, reg, NO_REGISTER, 0);
}

/* Moves past the next instruction. */
bool cpu_decode(struct cursor *code, struct instruction *instruction);

/* How far the frame pointer is above the stack pointer, once the prologue has run. */
struct frame_size {
    uintptr_t least;
    bool is_variable; /* by alloca or realignment */
    bool is_rough;    /* the prologue was not understood, or more is reserved later */
};

/* `saved_bytes` is how far below the frame pointer the unwind data has registers saved. */
struct frame_size cpu_measure_frame(struct cursor function, uintptr_t saved_bytes);
