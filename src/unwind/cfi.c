#include "unwind/cfi.h"

#define REMEMBERED_STATES_MAX 32

enum opcode {
    CFA_NOP = 0x00,
    CFA_SET_LOC = 0x01,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_AARCH64_NEGATE_RA_STATE_WITH_PC = 0x2c,
    CFA_AARCH64_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,
    /* These three keep an operand in their low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

enum action {
    ACTION_INVALID,
    ACTION_NONE,
    ACTION_MOVE_TO,
    ACTION_ADVANCE,
    ACTION_SET_REGISTER,
    ACTION_RESTORE_REGISTER,
    ACTION_SET_CFA,
    ACTION_SET_CFA_BASE,
    ACTION_SET_CFA_OFFSET,
    ACTION_REMEMBER_STATE,
    ACTION_RESTORE_STATE,
};

enum operand {
    OPERAND_NONE,
    OPERAND_INLINE,
    OPERAND_U8,
    OPERAND_U16,
    OPERAND_U32,
    OPERAND_POINTER,
    OPERAND_ULEB,
    OPERAND_FACTORED_ULEB,
    OPERAND_FACTORED_SLEB,
    OPERAND_EXPRESSION,
};

/* An instruction is its opcode, then perhaps a register, then perhaps a value. */
static const struct form {
    uint8_t action;
    uint8_t column;
    uint8_t value;
    uint8_t location;
} forms[] = {
    [CFA_NOP] = {.action = ACTION_NONE},
    [CFA_SET_LOC] = {.action = ACTION_MOVE_TO, .value = OPERAND_POINTER},
    [CFA_ADVANCE_LOC] = {.action = ACTION_ADVANCE, .value = OPERAND_INLINE},
    [CFA_ADVANCE_LOC1] = {.action = ACTION_ADVANCE, .value = OPERAND_U8},
    [CFA_ADVANCE_LOC2] = {.action = ACTION_ADVANCE, .value = OPERAND_U16},
    [CFA_ADVANCE_LOC4] = {.action = ACTION_ADVANCE, .value = OPERAND_U32},
    [CFA_OFFSET] = {ACTION_SET_REGISTER, OPERAND_INLINE, OPERAND_FACTORED_ULEB, REGISTER_AT_CFA},
    [CFA_OFFSET_EXTENDED] = {ACTION_SET_REGISTER, OPERAND_ULEB, OPERAND_FACTORED_ULEB, REGISTER_AT_CFA},
    [CFA_OFFSET_EXTENDED_SF] = {ACTION_SET_REGISTER, OPERAND_ULEB, OPERAND_FACTORED_SLEB, REGISTER_AT_CFA},
    [CFA_VAL_OFFSET] = {ACTION_SET_REGISTER, OPERAND_ULEB, OPERAND_FACTORED_ULEB, REGISTER_IS_CFA},
    [CFA_VAL_OFFSET_SF] = {ACTION_SET_REGISTER, OPERAND_ULEB, OPERAND_FACTORED_SLEB, REGISTER_IS_CFA},
    [CFA_UNDEFINED] = {ACTION_SET_REGISTER, OPERAND_ULEB, OPERAND_NONE, REGISTER_UNDEFINED},
    [CFA_SAME_VALUE] = {ACTION_SET_REGISTER, OPERAND_ULEB, OPERAND_NONE, REGISTER_UNCHANGED},
    [CFA_REGISTER] = {ACTION_SET_REGISTER, OPERAND_ULEB, OPERAND_ULEB, REGISTER_IS_REGISTER},
    [CFA_EXPRESSION] = {ACTION_SET_REGISTER, OPERAND_ULEB, OPERAND_EXPRESSION, REGISTER_AT_EXPRESSION},
    [CFA_VAL_EXPRESSION] = {ACTION_SET_REGISTER, OPERAND_ULEB, OPERAND_EXPRESSION, REGISTER_IS_EXPRESSION},
    [CFA_RESTORE] = {.action = ACTION_RESTORE_REGISTER, .column = OPERAND_INLINE},
    [CFA_RESTORE_EXTENDED] = {.action = ACTION_RESTORE_REGISTER, .column = OPERAND_ULEB},
    [CFA_DEF_CFA] = {ACTION_SET_CFA, OPERAND_ULEB, OPERAND_ULEB, REGISTER_IS_REGISTER},
    [CFA_DEF_CFA_SF] = {ACTION_SET_CFA, OPERAND_ULEB, OPERAND_FACTORED_SLEB, REGISTER_IS_REGISTER},
    [CFA_DEF_CFA_EXPRESSION] = {ACTION_SET_CFA, OPERAND_NONE, OPERAND_EXPRESSION, REGISTER_IS_EXPRESSION},
    [CFA_DEF_CFA_REGISTER] = {.action = ACTION_SET_CFA_BASE, .column = OPERAND_ULEB},
    [CFA_DEF_CFA_OFFSET] = {.action = ACTION_SET_CFA_OFFSET, .value = OPERAND_ULEB},
    [CFA_DEF_CFA_OFFSET_SF] = {.action = ACTION_SET_CFA_OFFSET, .value = OPERAND_FACTORED_SLEB},
    [CFA_REMEMBER_STATE] = {.action = ACTION_REMEMBER_STATE},
    [CFA_RESTORE_STATE] = {.action = ACTION_RESTORE_STATE},
    [CFA_GNU_ARGS_SIZE] = {.action = ACTION_NONE, .value = OPERAND_ULEB},
    /* Every return address is stripped of its signature, so it doesn't matter which ones have one. */
    [CFA_AARCH64_NEGATE_RA_STATE] = {.action = ACTION_NONE},
    [CFA_AARCH64_NEGATE_RA_STATE_WITH_PC] = {.action = ACTION_NONE},
};

struct cfi_instruction {
    struct form form;
    uint8_t column;
    uint64_t value;
};

struct cfi_program {
    const struct fde *fde;
    struct cursor instructions;
    uintptr_t reached; /* the code address that the instructions so far describe */
    uintptr_t wanted;
};

static uint64_t read_operand(struct cfi_program *program, enum operand operand, uint8_t opcode)
{
    struct cursor *cursor = &program->instructions;
    uintptr_t here = cursor->at;
    switch (operand) {
    case OPERAND_NONE:
        break;
    case OPERAND_INLINE:
        return opcode & 0x3f;
    case OPERAND_U8:
        return cursor_byte(cursor);
    case OPERAND_U16:
        return cursor_unsigned(cursor, 2);
    case OPERAND_U32:
        return cursor_unsigned(cursor, 4);
    case OPERAND_POINTER:
        return cursor_pointer(cursor, program->fde->pointer_encoding);
    case OPERAND_ULEB:
        return cursor_uleb(cursor);
    case OPERAND_FACTORED_ULEB:
        return cursor_uleb(cursor) * (uint64_t)program->fde->data_factor;
    case OPERAND_FACTORED_SLEB:
        return (uint64_t)cursor_sleb(cursor) * (uint64_t)program->fde->data_factor;
    case OPERAND_EXPRESSION:
        cursor_skip(cursor, cursor_uleb(cursor));
        return here - program->fde->instructions.at;
    }
    return 0;
}

static uint8_t tracked_register(uint64_t number)
{
    return number < CPU_REGISTERS ? (uint8_t)number : CPU_REGISTERS;
}

/* False once the instructions end, fail, or go past the wanted address. */
static bool next_instruction(struct cfi_program *program, struct cfi_instruction *instruction)
{
    struct cursor *cursor = &program->instructions;
    if (cursor->at == cursor->end)
        return false;
    uint8_t opcode = cursor_byte(cursor);
    struct form form = forms[opcode < CFA_ADVANCE_LOC ? opcode : opcode & 0xc0];
    instruction->form = form;
    instruction->column = tracked_register(read_operand(program, form.column, opcode));
    instruction->value = read_operand(program, form.value, opcode);
    if (form.action == ACTION_INVALID)
        cursor_fail(cursor);
    else if (form.action == ACTION_ADVANCE)
        program->reached += instruction->value * program->fde->code_factor;
    else if (form.action == ACTION_MOVE_TO)
        program->reached = instruction->value;
    return !cursor->failed && program->reached <= program->wanted;
}

/*
 * What lies between remembering a state and restoring it has no lasting effect. Skipping it does the work of a stack
 * of rows, for which a signal handler has no room. False if the wanted address comes before the state is restored.
 */
static bool skip_to_restored_state(struct cfi_program *program)
{
    struct cfi_program ahead = *program;
    struct cfi_instruction instruction;
    for (size_t depth = 1; next_instruction(&ahead, &instruction);) {
        if (instruction.form.action == ACTION_REMEMBER_STATE) {
            depth++;
        } else if (instruction.form.action == ACTION_RESTORE_STATE && --depth == 0) {
            *program = ahead;
            return true;
        }
    }
    return false;
}

static struct register_rule location_of(const struct cfi_instruction *instruction)
{
    uint8_t kind = instruction->form.location;
    int32_t offset = (int32_t)instruction->value;
    if (offset != (int64_t)instruction->value)
        return (struct register_rule){.kind = REGISTER_UNDEFINED};
    if (kind == REGISTER_IS_REGISTER && instruction->form.action == ACTION_SET_REGISTER)
        return (struct register_rule){kind, tracked_register(instruction->value), 0};
    return (struct register_rule){kind, instruction->column, offset};
}

static void apply(const struct cfi_instruction *instruction, const struct cfi_row *initial, struct cfi_row *row)
{
    uint8_t column = instruction->column;
    switch (instruction->form.action) {
    case ACTION_SET_REGISTER:
        if (column < CPU_REGISTERS)
            row->registers[column] = location_of(instruction);
        break;
    case ACTION_RESTORE_REGISTER:
        if (column < CPU_REGISTERS)
            row->registers[column] = initial->registers[column];
        break;
    case ACTION_SET_CFA:
        row->cfa = location_of(instruction);
        break;
    case ACTION_SET_CFA_BASE:
        row->cfa.kind = REGISTER_IS_REGISTER;
        row->cfa.base = column;
        break;
    case ACTION_SET_CFA_OFFSET:
        row->cfa.offset = (int32_t)instruction->value;
        break;
    default:
        break;
    }
}

static bool run(struct cfi_program *program, const struct cfi_row *initial, struct cfi_row *row)
{
    size_t remembered = 0;
    struct cfi_instruction instruction;
    while (next_instruction(program, &instruction)) {
        if (instruction.form.action == ACTION_RESTORE_STATE)
            return false;
        if (instruction.form.action != ACTION_REMEMBER_STATE)
            apply(&instruction, initial, row);
        else if (!skip_to_restored_state(program) && ++remembered > REMEMBERED_STATES_MAX)
            return false;
    }
    return !program->instructions.failed;
}

bool cfi_find_row(const struct fde *fde, uintptr_t address, struct cfi_row *row)
{
    struct cfi_row initial = {.cfa.kind = REGISTER_UNDEFINED};
    struct cfi_program program = {fde, fde->common_instructions, fde->start, address};
    if (fde->return_column >= CPU_REGISTERS || !run(&program, &initial, &initial))
        return false;
    *row = initial;
    program.instructions = fde->instructions;
    return run(&program, &initial, row);
}

/* The expression lies in the CIE or in the FDE, and either may come first. */
struct cursor cfi_expression(const struct fde *fde, struct register_rule location)
{
    struct cursor cursor = fde->instructions;
    cursor.at += (uintptr_t)location.offset;
    if (cursor.end < fde->common_instructions.end)
        cursor.end = fde->common_instructions.end;
    if (cursor.at > cursor.end)
        cursor_fail(&cursor);
    return cursor_take(&cursor, cursor_uleb(&cursor));
}
