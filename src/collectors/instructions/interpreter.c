#include "collectors/instructions/interpreter.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/rseq.h>

#include "collectors/instructions/decoder.h"
#include "unwind/memory.h"
#include "unwind/unwind.h"

enum flag {
    CARRY = 0x1,
    PARITY = 0x4,
    ZERO = 0x40,
    SIGN = 0x80,
    DIRECTION = 0x400,
    OVERFLOW = 0x800
};
#define FLAGS_OF_LAHF 0xd5

struct machine {
    greg_t *registers;
    struct page_cache *pages;
};

/* ---- Operands ---- */

/* Populating a page fails where the access would fault, and otherwise does only what the access would. */
bool page_allows(struct page_cache *pages, enum access access, uintptr_t address)
{
    uintptr_t *cached = &pages->last_bytes[access][address / PAGE_BYTES % CACHED_PAGES], start, end;
    if (*cached == (address | (PAGE_BYTES - 1)))
        return true;
    int saved_errno = errno;
    bool allows = access == ACCESS_EXECUTE
                      ? unwind_function_range(address, &start, &end)
                      : madvise((void *)(address & -PAGE_BYTES), PAGE_BYTES,
                                access == ACCESS_READ ? MADV_POPULATE_READ : MADV_POPULATE_WRITE) == 0;
    errno = saved_errno;
    if (allows)
        *cached = address | (PAGE_BYTES - 1);
    return allows;
}

static bool can(struct machine machine, enum access access, struct operand operand)
{
    if (operand.type != OPERAND_MEMORY)
        return true;
    /* A write there begins a restartable sequence, which the kernel could not restart in here. */
    const struct rseq *rseq = (const void *)((const char *)__builtin_thread_pointer() + __rseq_offset);
    return operand.value != (uintptr_t)&rseq->rseq_cs && page_allows(machine.pages, access, operand.value) &&
           page_allows(machine.pages, access, operand.value + operand.size - 1);
}

static uint64_t mask_of(unsigned size)
{
    return UINT64_MAX >> (64 - 8 * size);
}

/* One access of the operand's own size, as other threads expect. */
typedef uint8_t __attribute__((may_alias)) any_8;
typedef uint16_t __attribute__((aligned(1), may_alias)) any_16;
typedef uint32_t __attribute__((aligned(1), may_alias)) any_32;
typedef uint64_t __attribute__((aligned(1), may_alias)) any_64;
#define AT(bits, address) (*(volatile any_##bits *)(address))

UNSANITIZED static uint64_t load(struct machine machine, struct operand from)
{
    if (from.type == OPERAND_MEMORY)
        return from.size == 1   ? AT(8, from.value)
               : from.size == 2 ? AT(16, from.value)
               : from.size == 4 ? AT(32, from.value)
                                : AT(64, from.value);
    uint64_t value = from.type == OPERAND_CONSTANT ? from.value : (uint64_t)machine.registers[from.value];
    return (from.type == OPERAND_HIGH_BYTE ? value >> 8 : value) & mask_of(from.size);
}

UNSANITIZED static void store(struct machine machine, struct operand to, uint64_t value)
{
    if (to.type != OPERAND_MEMORY) {
        unsigned shift = to.type == OPERAND_HIGH_BYTE ? 8 : 0;
        uint64_t kept = to.size >= 4 ? 0 : (uint64_t)machine.registers[to.value] & ~(mask_of(to.size) << shift);
        machine.registers[to.value] = (greg_t)(kept | (value & mask_of(to.size)) << shift);
    } else if (to.size == 1) {
        AT(8, to.value) = (uint8_t)value;
    } else if (to.size == 2) {
        AT(16, to.value) = (uint16_t)value;
    } else if (to.size == 4) {
        AT(32, to.value) = (uint32_t)value;
    } else {
        AT(64, to.value) = value;
    }
}

static struct operand memory_at(greg_t address, unsigned size)
{
    return (struct operand){OPERAND_MEMORY, size, (uint64_t)address};
}

/* ---- Arithmetic. The processor does it, so that the flags are its own. ---- */

/* AH holds five of the flags, and AL the overflow flag. */
#define RUN(text) \
    __asm__("add $127, %%al; sahf; " text "; lahf; seto %%al" : "+&r"(left), "+&a"(flags) : "c"(right) : "cc")
#define RUN_WIDE(name, operands)  \
    if (size == 2)                \
        RUN(operands(name, "w")); \
    else if (size == 4)           \
        RUN(operands(name, "k")); \
    else if (size == 8)           \
        RUN(operands(name, "q")); \
    break
#define RUN_SIZED(name, operands) \
    if (size == 1)                \
        RUN(operands(name, "b")); \
    RUN_WIDE(name, operands)
#define BINARY(name, size) name " %" size "2, %" size "0"
#define SHIFT(name, size) name " %b2, %" size "0"
#define UNARY(name, size) name " %" size "0"

/* NOLINTNEXTLINE(readability-function-size): the macros */
static uint64_t calculate(greg_t *registers, enum operation operation, unsigned size, uint64_t left, uint64_t right)
{
    uint16_t flags = (uint16_t)((registers[REG_EFL] & FLAGS_OF_LAHF) << 8 | !!(registers[REG_EFL] & OVERFLOW));
    /* clang-format off */
    switch (operation) {
    case OP_ADD: RUN_SIZED("add", BINARY);
    case OP_OR: RUN_SIZED("or", BINARY);
    case OP_ADC: RUN_SIZED("adc", BINARY);
    case OP_SBB: RUN_SIZED("sbb", BINARY);
    case OP_AND: RUN_SIZED("and", BINARY);
    case OP_SUB: RUN_SIZED("sub", BINARY);
    case OP_XOR: RUN_SIZED("xor", BINARY);
    case OP_CMP: RUN_SIZED("cmp", BINARY);
    case OP_TEST: RUN_SIZED("test", BINARY);
    case OP_IMUL: RUN_WIDE("imul", BINARY);
    case OP_ROL: RUN_SIZED("rol", SHIFT);
    case OP_ROR: RUN_SIZED("ror", SHIFT);
    case OP_RCL: RUN_SIZED("rcl", SHIFT);
    case OP_RCR: RUN_SIZED("rcr", SHIFT);
    case OP_SAL:
    case OP_SHL: RUN_SIZED("shl", SHIFT);
    case OP_SHR: RUN_SIZED("shr", SHIFT);
    case OP_SAR: RUN_SIZED("sar", SHIFT);
    case OP_INC: RUN_SIZED("inc", UNARY);
    case OP_DEC: RUN_SIZED("dec", UNARY);
    case OP_NOT: RUN_SIZED("not", UNARY);
    case OP_NEG: RUN_SIZED("neg", UNARY);
    }
    /* clang-format on */
    registers[REG_EFL] &= ~(greg_t)(FLAGS_OF_LAHF | OVERFLOW);
    registers[REG_EFL] |= (flags >> 8 & FLAGS_OF_LAHF) | (flags & 1 ? OVERFLOW : 0);
    return left;
}

/* The opcode's low four bits name the condition. */
static bool condition_holds(greg_t flags, unsigned opcode)
{
    static const greg_t tested[] = {OVERFLOW, CARRY, ZERO, CARRY | ZERO, SIGN, PARITY, 0, ZERO};
    unsigned condition = opcode >> 1 & 7;
    bool is_less = condition >= 6 && !(flags & SIGN) != !(flags & OVERFLOW);
    return (is_less || (flags & tested[condition])) != (opcode & 1);
}

/* ---- Instructions. Each checks all of its accesses before it changes anything. ---- */

static uint64_t result_of(struct machine machine, const struct instruction *it)
{
    uint64_t source = it->kind == KIND_LOAD_ADDRESS ? it->source.value : load(machine, it->source);
    switch (it->kind) {
    case KIND_ARITHMETIC:
        return calculate(machine.registers, it->operation, it->target.size, load(machine, it->target), source);
    case KIND_MULTIPLY:
        return calculate(machine.registers, OP_IMUL, it->target.size,
                         it->opcode < 0x100 ? it->immediate : load(machine, it->target), source);
    case KIND_EXTEND: {
        bool is_negative = (it->opcode | 1) != 0x1b7 && source >> (8 * it->source.size - 1);
        return is_negative ? source | ~mask_of(it->source.size) : source;
    }
    case KIND_SET_IF:
        return condition_holds(machine.registers[REG_EFL], it->opcode);
    case KIND_MOVE_IF:
        return condition_holds(machine.registers[REG_EFL], it->opcode) ? source : load(machine, it->target);
    default:
        return source;
    }
}

static bool assign(struct machine machine, const struct instruction *it)
{
    bool only_compares = it->kind == KIND_ARITHMETIC && (it->operation == OP_CMP || it->operation == OP_TEST);
    if (!can(machine, only_compares ? ACCESS_READ : ACCESS_WRITE, it->target))
        return false;
    uint64_t result = result_of(machine, it);
    if (!only_compares)
        store(machine, it->target, result);
    return true;
}

static bool push(struct machine machine, uint64_t value)
{
    struct operand top = memory_at(machine.registers[REG_RSP] - 8, 8);
    if (!can(machine, ACCESS_WRITE, top))
        return false;
    store(machine, top, value);
    machine.registers[REG_RSP] -= 8;
    return true;
}

static bool pop(struct machine machine, int pointer, struct operand to)
{
    struct operand top = memory_at(machine.registers[pointer], 8);
    if (!can(machine, ACCESS_READ, top))
        return false;
    machine.registers[REG_RSP] = machine.registers[pointer] + 8;
    store(machine, to, load(machine, top));
    return true;
}

/* movs and stos. */
static bool run_string_round(struct machine machine, struct instruction *it)
{
    greg_t *registers = machine.registers;
    unsigned size = it->target.size;
    bool copies = it->source.type == OPERAND_CONSTANT;
    struct operand to = memory_at(registers[REG_RDI], size),
                   from = copies ? memory_at(registers[REG_RSI], size) : it->source;
    if (it->is_repeated && registers[REG_RCX] == 0)
        return true;
    if ((registers[REG_EFL] & DIRECTION) || !can(machine, ACCESS_READ, from) || !can(machine, ACCESS_WRITE, to))
        return false;
    store(machine, to, load(machine, from));
    registers[REG_RDI] += size;
    registers[REG_RSI] += copies ? size : 0;
    if (it->is_repeated && --registers[REG_RCX] != 0)
        it->next = (uintptr_t)registers[REG_RIP];
    return true;
}

/* Calls and returns would have to keep that stack too. */
static bool has_shadow_stack(void)
{
    uint64_t pointer = 0;
    __asm__ volatile("rdsspq %0" : "+r"(pointer)); /* it does nothing without one */
    return pointer != 0;
}

/* It sets `next` to where the instruction leads. */
static bool run(struct machine machine, struct instruction *it)
{
    uintptr_t after = it->next;
    switch (it->kind) {
    case KIND_NOP:
        return true;
    case KIND_STRING:
        return run_string_round(machine, it);
    case KIND_PUSH:
        return push(machine, load(machine, it->source));
    case KIND_POP: /* or leave */
        return it->opcode == 0xc9 ? pop(machine, REG_RBP, (struct operand){OPERAND_REGISTER, 8, REG_RBP})
                                  : pop(machine, REG_RSP, it->target);
    case KIND_JUMP_IF:
        it->next = condition_holds(machine.registers[REG_EFL], it->opcode) ? it->source.value : after;
        return true;
    case KIND_JUMP:
    case KIND_CALL:
        it->next = load(machine, it->source);
        return it->kind == KIND_JUMP || (!has_shadow_stack() && push(machine, after));
    case KIND_RETURN:
        if (has_shadow_stack() || !pop(machine, REG_RSP, (struct operand){OPERAND_REGISTER, 8, REG_RIP}))
            return false;
        it->next = (uintptr_t)machine.registers[REG_RIP];
        return true;
    default:
        return assign(machine, it);
    }
}

enum interpretation interpret(greg_t *registers, struct page_cache *pages)
{
    struct machine machine = {registers, pages};
    if (!page_allows(pages, ACCESS_EXECUTE, (uintptr_t)registers[REG_RIP]))
        return NOT_INTERPRETED;
    struct instruction it = decode_instruction(registers);
    if (it.kind == KIND_UNKNOWN || (it.kind != KIND_LOAD_ADDRESS && !can(machine, ACCESS_READ, it.source)) ||
        !run(machine, &it))
        return NOT_INTERPRETED;
    registers[REG_RIP] = (greg_t)it.next;
    return it.kind >= KIND_JUMP ? INTERPRETED_TRANSFER : INTERPRETED;
}
