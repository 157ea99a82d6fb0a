#include "unwind/aarch64.h"
#include "unwind/instruction.h"

/* The 12-bit operand of an add or sub, which may be shifted. */
static uintptr_t immediate_of(uint32_t instruction)
{
    return (uintptr_t)(instruction >> 10 & 0xfff) << (instruction >> 22 & 1 ? 12 : 0);
}

static enum flow flow_of(uint32_t code, uintptr_t address, uintptr_t *target)
{
    *target = 0;
    if ((code & 0xfc000000) == 0x14000000) { /* b */
        *target = branch_target(address, code, 26);
        return FLOW_JUMP;
    }
    bool tests_bit = (code & 0x7e000000) == 0x36000000;
    if (tests_bit || (code & 0xff000000) == 0x54000000 || (code & 0x7e000000) == 0x34000000) { /* b.cond, cbz */
        *target = branch_target(address, code >> 5, tests_bit ? 14 : 19);
        return FLOW_BRANCH;
    }
    if ((code & 0xfefff000) == 0xd61f0000) /* br */
        return FLOW_JUMP;
    if (is_direct_call(code) || is_indirect_call(code))
        return FLOW_CALL;
    if ((code & 0xfffff000) == 0xd65f0000) /* ret, with or without authentication */
        return FLOW_RETURN;
    return code >> 16 == 0 || code >> 21 == 0x6a1 || code >> 21 == 0x6a2 ? FLOW_TRAP : FLOW_NEXT; /* udf, brk, hlt */
}

/* Where sp can't be named, its number means zero. */
static unsigned register_or_zero(uint32_t field)
{
    return (field & 31) == CPU_SP ? NO_REGISTER : field & 31;
}

struct transfer {
    bool is_load;
    bool is_whole_register; /* an x register */
    bool is_vector;
    bool updates_base;
    bool is_post_indexed;
    unsigned count;
    int64_t offset;
};

/* Loads and stores, of one register or a pair, at a constant offset. */
static bool parse_transfer(uint32_t code, struct transfer *transfer)
{
    unsigned size = code >> 30;
    bool is_vector = code >> 26 & 1;
    if ((code & 0x3a000000) == 0x28000000) {
        int64_t scale = is_vector ? 4 << size : size == 2 ? 8 : 4;
        *transfer = (struct transfer){code >> 22 & 1,
                                      !is_vector && size == 2,
                                      is_vector,
                                      code >> 23 & 1,
                                      (code >> 23 & 3) == 1,
                                      2,
                                      sign_extend(code >> 15, 7) * scale};
        return true;
    }
    bool is_scaled = (code & 0x3b000000) == 0x39000000;
    if ((!is_scaled && (code & 0x3b200000) != 0x38000000) || (size == 3 && !is_vector && (code >> 23 & 1))) /* prfm */
        return false;
    *transfer = (struct transfer){(code >> 22 & 3) != 0,
                                  !is_vector && size == 3,
                                  is_vector,
                                  !is_scaled && (code >> 10 & 1),
                                  !is_scaled && (code >> 10 & 3) == 1,
                                  1,
                                  is_scaled ? (int64_t)(code >> 10 & 0xfff) << size : sign_extend(code >> 12, 9)};
    return true;
}

static void decode_transfer(uint32_t code, const struct transfer *transfer, struct instruction *instruction)
{
    unsigned base = code >> 5 & 31;
    const unsigned registers[] = {register_or_zero(code), register_or_zero(code >> 10)};
    for (unsigned i = 0; i < transfer->count && !transfer->is_vector; i++) {
        unsigned index = registers[0] == base ? transfer->count - 1 - i : i; /* the base is overwritten last */
        int64_t offset = (transfer->is_post_indexed ? 0 : transfer->offset) + (int64_t)(index * sizeof(uintptr_t));
        if (transfer->is_whole_register)
            instruction_add_move(instruction, transfer->is_load ? MOVE_LOAD : MOVE_STORE, registers[index], base,
                                 offset);
        else if (transfer->is_load)
            instruction_clobber(instruction, registers[index]);
    }
    if (transfer->updates_base)
        instruction_add_move(instruction, MOVE_ADD, base, base, transfer->offset);
}

static void decode_moves(uint32_t code, struct instruction *instruction)
{
    struct transfer transfer;
    bool sets_flags = code >> 29 & 1;
    if (parse_transfer(code, &transfer)) {
        decode_transfer(code, &transfer, instruction);
    } else if ((code & 0xbf800000) == 0x91000000) { /* add or sub, of a constant */
        int64_t constant = (int64_t)immediate_of(code);
        instruction_add_move(instruction, MOVE_ADD, code & 31, code >> 5 & 31, code >> 30 & 1 ? -constant : constant);
    } else if ((code & 0xffe0ffe0) == 0xaa0003e0) { /* mov */
        instruction_add_move(instruction, MOVE_ADD, register_or_zero(code), register_or_zero(code >> 16), 0);
    } else if (((code & 0x1fe00000) == 0x0b200000 && !sets_flags) ||           /* add or sub, of an extended register */
               ((code & 0x1f800000) == 0x12000000 && (code >> 29 & 3) != 3)) { /* and, orr or eor, with a constant */
        instruction_clobber(instruction, code & 31);
    } else if ((code & 0x1c000000) == 0x10000000 ||
               ((code & 0x0e000000) == 0x0a000000 && (code & 0x1fe00000) != 0x1a400000)) {
        instruction_clobber(instruction, register_or_zero(code)); /* other arithmetic, but not ccmp */
    } else if ((code & 0xfffffc1f) == 0xd65f0000) {               /* ret may name any register */
        instruction_add_move(instruction, MOVE_ADD, CPU_RETURN, register_or_zero(code >> 5), 0);
    } else if ((code & 0xbe8003e0) == 0x0c8003e0 || (code & 0xffe0f01f) == 0x0420501f) {
        instruction_clobber(instruction, CPU_SP); /* a vector transfer that moves sp, or SVE's addvl */
    }
}

bool cpu_decode(struct cursor *code, struct instruction *instruction)
{
    uintptr_t address = code->at;
    uint32_t bits = (uint32_t)cursor_unsigned(code, INSTRUCTION_SIZE);
    instruction->flow = flow_of(bits, address, &instruction->target);
    instruction->is_tail_call = bits == 0xd61f0220; /* br x17, as in the PLT */
    instruction->move_count = 0;
    decode_moves(bits, instruction);
    return !code->failed;
}

/* `sub sp, sp, xN`, `and sp, xN, #mask`, or `mov sp, xN` from any register but x29. */
static bool moves_stack_freely(uint32_t instruction)
{
    return (instruction & 0xffe003ff) == 0xcb2003ff || (instruction & 0xff80001f) == 0x9200001f ||
           ((instruction & 0xfffffc1f) == 0x9100001f && (instruction >> 5 & 31) != CPU_FP);
}

struct frame_size cpu_measure_frame(struct cursor function, uintptr_t saved_bytes)
{
    (void)saved_bytes; /* they are within the distance at which x29 is set */
    enum {
        BEFORE_PROLOGUE,
        IN_PROLOGUE,
        IN_BODY
    } part = BEFORE_PROLOGUE;
    struct frame_size size = {0};
    while (function.at < function.end) {
        uint32_t instruction = (uint32_t)cursor_unsigned(&function, INSTRUCTION_SIZE);
        bool sets_fp = (instruction & 0xff8003ff) == 0x910003fd; /* add x29, sp, #n */
        bool reserves = reserves_stack(instruction);
        bool is_branch = (instruction & 0x1c000000) == 0x14000000 && instruction >> 24 != 0xd5;
        size.is_variable |= moves_stack_freely(instruction);
        size.is_rough |= reserves && part == IN_BODY;
        if (part == BEFORE_PROLOGUE && sets_fp)
            part = IN_PROLOGUE;
        if (part == IN_PROLOGUE && (sets_fp || reserves))
            size.least += immediate_of(instruction);
        else if (part == IN_PROLOGUE && is_branch)
            part = IN_BODY;
    }
    size.is_rough |= part == BEFORE_PROLOGUE;
    return size;
}
