#include "unwind/expression.h"

#define DEPTH_MAX 16
#define OPERATIONS_MAX 256

enum opcode {
    OP_ADDR = 0x03,
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08, /* then 1s, 2u, 2s, 4u, 4s, 8u */
    OP_CONST8S = 0x0f,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_DUP = 0x12,
    OP_DROP = 0x13,
    OP_OVER = 0x14,
    OP_PICK = 0x15,
    OP_SWAP = 0x16,
    OP_ROT = 0x17,
    OP_ABS = 0x19,
    OP_AND = 0x1a,
    OP_DIV = 0x1b,
    OP_MINUS = 0x1c,
    OP_MOD = 0x1d,
    OP_MUL = 0x1e,
    OP_NEG = 0x1f,
    OP_NOT = 0x20,
    OP_OR = 0x21,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_SHR = 0x25,
    OP_SHRA = 0x26,
    OP_XOR = 0x27,
    OP_BRA = 0x28,
    OP_EQ = 0x29,
    OP_GE = 0x2a,
    OP_GT = 0x2b,
    OP_LE = 0x2c,
    OP_LT = 0x2d,
    OP_NE = 0x2e,
    OP_SKIP = 0x2f,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4f,
    OP_BREG0 = 0x70,
    OP_BREG31 = 0x8f,
    OP_BREGX = 0x92,
    OP_DEREF_SIZE = 0x94,
    OP_NOP = 0x96,
};

/* Any fault fails `code`, which ends the run. */
struct machine {
    struct cursor code;
    uintptr_t code_start;
    const struct frame_state *frame;
    struct stack *stack;
    size_t depth;
    uint64_t values[DEPTH_MAX];
};

static uint64_t fail(struct machine *machine)
{
    cursor_fail(&machine->code);
    return 0;
}

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth < DEPTH_MAX)
        machine->values[machine->depth++] = value;
    else
        fail(machine);
}

static uint64_t pop(struct machine *machine)
{
    return machine->depth > 0 ? machine->values[--machine->depth] : fail(machine);
}

static uint64_t peek(struct machine *machine, size_t below_top)
{
    return below_top < machine->depth ? machine->values[machine->depth - 1 - below_top] : fail(machine);
}

/* Moves the top value down past `count` others. */
static void bury(struct machine *machine, size_t count)
{
    if (count >= machine->depth) {
        fail(machine);
        return;
    }
    for (uint64_t *value = &machine->values[machine->depth - 1]; count > 0; count--, value--) {
        uint64_t top = value[0];
        value[0] = value[-1];
        value[-1] = top;
    }
}

static void jump_if(struct machine *machine, bool condition)
{
    uintptr_t distance = (uintptr_t)cursor_signed(&machine->code, 2);
    uintptr_t target = machine->code.at + distance;
    if (machine->code.failed || target < machine->code_start || target > machine->code.end)
        fail(machine);
    else if (condition)
        machine->code.at = target;
}

static uint64_t load(struct machine *machine, uintptr_t address, size_t size)
{
    uintptr_t word = 0;
    if (size == 0 || size > sizeof word || !stack_read(machine->stack, address, &word))
        return fail(machine);
    return word & UINT64_MAX >> (64 - 8 * size);
}

static uint64_t register_plus_offset(struct machine *machine, uint64_t number)
{
    uintptr_t value = machine->frame->pc;
    bool is_pc = number == CPU_RETURN && !CPU_HAS_LINK_REGISTER;
    if (!is_pc && !frame_get(machine->frame, number, &value))
        return fail(machine);
    return value + (uint64_t)cursor_sleb(&machine->code);
}

static uint64_t combine(struct machine *machine, uint8_t opcode)
{
    uint64_t right = pop(machine);
    uint64_t left = pop(machine);
    switch (opcode) {
    case OP_AND:
        return left & right;
    case OP_OR:
        return left | right;
    case OP_XOR:
        return left ^ right;
    case OP_PLUS:
        return left + right;
    case OP_MINUS:
        return left - right;
    case OP_MUL:
        return left * right;
    case OP_DIV:
        if (right == 0)
            return fail(machine);
        return (int64_t)right == -1 ? -left : (uint64_t)((int64_t)left / (int64_t)right);
    case OP_MOD:
        return right != 0 ? left % right : fail(machine);
    case OP_SHL:
        return right < 64 ? left << right : 0;
    case OP_SHR:
        return right < 64 ? left >> right : 0;
    case OP_SHRA:
        return (uint64_t)((int64_t)left >> (right < 64 ? right : 63));
    case OP_EQ:
        return left == right;
    case OP_NE:
        return left != right;
    case OP_GE:
        return (int64_t)left >= (int64_t)right;
    case OP_GT:
        return (int64_t)left > (int64_t)right;
    case OP_LE:
        return (int64_t)left <= (int64_t)right;
    case OP_LT:
        return (int64_t)left < (int64_t)right;
    default:
        return fail(machine);
    }
}

/* The result of an operation that leaves one. */
static uint64_t compute(struct machine *machine, uint8_t opcode)
{
    struct cursor *code = &machine->code;
    switch (opcode) {
    case OP_LIT0 ... OP_LIT31:
        return (uint64_t)opcode - OP_LIT0;
    case OP_CONST1U ... OP_CONST8S: {
        size_t size = (size_t)1 << (opcode - OP_CONST1U) / 2;
        return opcode % 2 ? (uint64_t)cursor_signed(code, size) : cursor_unsigned(code, size);
    }
    case OP_ADDR:
        return cursor_unsigned(code, 8);
    case OP_CONSTU:
        return cursor_uleb(code);
    case OP_CONSTS:
        return (uint64_t)cursor_sleb(code);
    case OP_BREG0 ... OP_BREG31:
        return register_plus_offset(machine, (uint64_t)opcode - OP_BREG0);
    case OP_BREGX:
        return register_plus_offset(machine, cursor_uleb(code));
    case OP_DEREF:
        return load(machine, pop(machine), 8);
    case OP_DEREF_SIZE:
        return load(machine, pop(machine), cursor_byte(code));
    case OP_DUP:
        return peek(machine, 0);
    case OP_OVER:
        return peek(machine, 1);
    case OP_PICK:
        return peek(machine, cursor_byte(code));
    case OP_ABS:
        return (int64_t)peek(machine, 0) < 0 ? -pop(machine) : pop(machine);
    case OP_NEG:
        return -pop(machine);
    case OP_NOT:
        return ~pop(machine);
    case OP_PLUS_UCONST:
        return pop(machine) + cursor_uleb(code);
    default:
        return combine(machine, opcode);
    }
}

static void execute(struct machine *machine, uint8_t opcode)
{
    switch (opcode) {
    case OP_NOP:
        break;
    case OP_DROP:
        pop(machine);
        break;
    case OP_SWAP:
        bury(machine, 1);
        break;
    case OP_ROT:
        bury(machine, 2);
        break;
    case OP_SKIP:
        jump_if(machine, true);
        break;
    case OP_BRA:
        jump_if(machine, pop(machine) != 0);
        break;
    default:
        push(machine, compute(machine, opcode));
    }
}

bool expression_evaluate(struct cursor code, const struct frame_state *frame, struct stack *stack,
                         const uintptr_t *first, uintptr_t *result)
{
    struct machine machine = {.code = code, .code_start = code.at, .frame = frame, .stack = stack};
    if (first)
        push(&machine, *first);
    for (size_t done = 0; machine.code.at < machine.code.end; done++) {
        if (done == OPERATIONS_MAX)
            return false;
        execute(&machine, cursor_byte(&machine.code));
    }
    *result = pop(&machine);
    return !machine.code.failed;
}
