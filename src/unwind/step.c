#include "unwind/step.h"

#include "runtime/return_stubs.h"
#include "runtime/trampolines.h"
#include "unwind/decode.h"
#include "unwind/expression.h"

/* Large frames stay apart, so that a walk's stack is the deepest of them and not their sum. */
#define OWN_FRAME __attribute__((noinline))

struct module_view unwinder_view_generated(struct unwinder *unwinder)
{
    static const struct layout everything = {
        .segment_count = 1, .segments = {{PAGE_BYTES, INTPTR_MAX, true}}, .is_generated = true};
    return (struct module_view){unwinder->modules ? unwinder->modules : probed_memory(&unwinder->probed), &everything,
                                0};
}

struct module_view unwinder_view(struct unwinder *unwinder, uintptr_t address)
{
    code_id code = unwinder_enter(unwinder, address) ? address + unwinder->mapping.to_code : 0;
    const struct layout *layout = module_layout(code_module(code));
    if (!layout)
        return unwinder_view_generated(unwinder);
    return (struct module_view){module_may_unload(code_module(code)) ? unwinder->modules : NULL, layout,
                                address - code_address(code)};
}

/* Another library may have taken the module's place while we copied from it. */
static bool is_still_loaded(const struct module_view *module, uintptr_t address, code_id code)
{
    return !module->memory ||
           (module->memory->refresh(module->memory) && address + mapping_of(address, module->memory).to_code == code);
}

struct rule unwinder_rule(struct unwinder *unwinder, uintptr_t address, code_id *code)
{
    struct module_view module = unwinder_view(unwinder, address);
    struct rule rule;
    if (module.layout->is_generated) {
        uintptr_t origin = trampoline_origin(address);
        if (origin) {
            rule = unwinder_rule(unwinder, origin, code);
            rule.is_overhead |= trampoline_is_overhead(address);
            return rule;
        }
        *code = CODE_ID(MODULE_NONE, address);
        return decode_rule(&module, address);
    }
    *code = address + unwinder->mapping.to_code;
    if (rule_cache_find(*code, &rule))
        return rule;
    rule = decode_rule(&module, address);
    if (is_still_loaded(&module, address, *code))
        rule_cache_add(*code, rule);
    return rule;
}

/* An interrupted function may have nothing on the stack yet. Any other has at least its return address there. */
static bool is_progress(const struct frame_state *frame, uintptr_t caller_sp)
{
    return caller_sp > frame->registers[CPU_SP] || (caller_sp == frame->registers[CPU_SP] && frame->is_interrupted);
}

static bool read_saved(struct stack *stack, uintptr_t cfa, int16_t index, uintptr_t *value)
{
    return stack_read(stack, cfa + (uintptr_t)index * sizeof *value, value);
}

/* An epilogue's unwind data may go on placing a register that it has popped. A copy of the stack ends above there. */
static bool is_popped(const struct frame_state *frame, uintptr_t saved_at)
{
    return frame->is_interrupted && (frame->known & REGISTER_BIT(CPU_FP)) && saved_at < frame->registers[CPU_SP];
}

static bool step_by_simple_rule(struct stack *stack, struct rule rule, struct frame_state *frame)
{
    uintptr_t cfa = 0;
    uintptr_t pc = 0;
    if (!frame_get(frame, rule.kind == RULE_FROM_FP ? CPU_FP : CPU_SP, &cfa))
        return false;
    cfa += (uintptr_t)rule.cfa_offset;
    if (!is_progress(frame, cfa))
        return false;
    if (rule.return_index != 0 ? !read_saved(stack, cfa, rule.return_index, &pc) : !frame_get(frame, CPU_RETURN, &pc))
        return false;
    if (rule.fp_index != 0 && !read_saved(stack, cfa, rule.fp_index, &frame->registers[CPU_FP]) &&
        !is_popped(frame, cfa + (uintptr_t)rule.fp_index * sizeof cfa))
        return false;
    frame->known =
        REGISTER_BIT(CPU_SP) | (rule.fp_index != 0 ? REGISTER_BIT(CPU_FP) : frame->known & REGISTER_BIT(CPU_FP));
    frame->registers[CPU_SP] = cfa;
    frame->pc = cpu_strip_signature(pc);
    frame->is_interrupted = false;
    return true;
}

OWN_FRAME static bool step_out_of_handler(struct stack *stack, struct rule rule, struct frame_state *frame)
{
    uintptr_t context = frame->registers[CPU_SP] + (uintptr_t)rule.cfa_offset;
    struct frame_state interrupted = {.is_interrupted = true, .known = ALL_REGISTERS};
    for (unsigned number = 0; number < CPU_REGISTERS; number++)
        if (!stack_read(stack, context + cpu_context_offset(number), &interrupted.registers[number]))
            return false;
    if (!stack_read(stack, context + cpu_context_pc_offset(), &interrupted.pc))
        return false;
    *frame = interrupted;
    return true;
}

static bool step_out_of_return_stub(struct frame_state *frame)
{
    uintptr_t address = frame_address(frame);
    if (return_stub_offset(address) >= RETURN_STUB_PUSHED)
        frame->registers[CPU_SP] += sizeof address;
    frame->pc = real_return_address(address);
    frame->known &= ~REGISTER_BIT(CPU_RETURN);
    frame->is_interrupted = false;
    return true;
}

struct recovery {
    const struct fde *fde;
    struct stack *stack;
    const struct frame_state *frame;
    const uintptr_t *cfa; /* NULL until it is known */
};

static bool recover(const struct recovery *from, struct register_rule location, uintptr_t *value)
{
    switch (location.kind) {
    case REGISTER_AT_CFA:
        return from->cfa && stack_read(from->stack, *from->cfa + (uintptr_t)location.offset, value);
    case REGISTER_IS_CFA:
        *value = (from->cfa ? *from->cfa : 0) + (uintptr_t)location.offset;
        return from->cfa;
    case REGISTER_IS_REGISTER:
        if (!frame_get(from->frame, location.base, value))
            return false;
        *value += (uintptr_t)location.offset;
        return true;
    case REGISTER_AT_EXPRESSION:
    case REGISTER_IS_EXPRESSION:
        return expression_evaluate(cfi_expression(from->fde, location), from->frame, from->stack, from->cfa, value) &&
               (location.kind == REGISTER_IS_EXPRESSION || stack_read(from->stack, *value, value));
    default:
        return false;
    }
}

/*
 * In a function that realigns the stack, gcc goes on placing saved registers by the frame pointer after the epilogue
 * has restored it, and them. The place is then outside the frame.
 */
static bool is_outdated(const struct recovery *from, const struct cfi_row *row, struct register_rule location)
{
    if (location.kind == REGISTER_AT_CFA && from->stack->memory)
        return is_popped(from->frame, *from->cfa + (uintptr_t)location.offset);
    if (location.kind != REGISTER_AT_EXPRESSION || row->cfa.kind != REGISTER_IS_REGISTER || from->fde->is_signal_frame)
        return false;
    uintptr_t place = 0;
    location.kind = REGISTER_IS_EXPRESSION;
    return from->frame->is_interrupted && recover(from, location, &place) &&
           (place >= *from->cfa || place < from->frame->registers[CPU_SP]);
}

static struct register_rule locate(const struct recovery *from, const struct cfi_row *row, unsigned number)
{
    if (row->registers[number].kind != REGISTER_UNCHANGED && !is_outdated(from, row, row->registers[number]))
        return row->registers[number];
    if (number == CPU_SP)
        return (struct register_rule){.kind = REGISTER_IS_CFA};
    return (struct register_rule){.kind = REGISTER_IS_REGISTER, .base = (uint8_t)number};
}

/* The stack pointer may go anywhere here: this is how longjmp and other changes of stack are described. */
OWN_FRAME static bool step_by_row(struct recovery from, const struct cfi_row *row, struct frame_state *frame)
{
    uintptr_t cfa = 0;
    if (!recover(&from, row->cfa, &cfa))
        return false;
    from.cfa = &cfa;
    struct frame_state caller = {.is_interrupted = from.fde->is_signal_frame};
    for (unsigned number = 0; number < CPU_REGISTERS; number++)
        if (recover(&from, locate(&from, row, number), &caller.registers[number]))
            caller.known |= REGISTER_BIT(number);

    uintptr_t sp = 0;
    if (!frame_get(&caller, from.fde->return_column, &caller.pc) || !frame_get(&caller, CPU_SP, &sp) ||
        (sp == frame->registers[CPU_SP] && (!frame->is_interrupted || caller.pc == frame->pc)))
        return false;
    caller.pc = cpu_strip_signature(caller.pc);
    caller.known &= ~REGISTER_BIT(CPU_RETURN);
    *frame = caller;
    return true;
}

OWN_FRAME bool step_by_unwind_data(const struct module_view *module, struct stack *stack, struct frame_state *frame)
{
    struct fde fde;
    struct cfi_row row;
    return fde_find(module, frame_address(frame), &fde) && cfi_find_row(&fde, frame_address(frame), &row) &&
           step_by_row((struct recovery){&fde, stack, frame, NULL}, &row, frame);
}

static bool interpret(struct unwinder *unwinder, struct frame_state *frame)
{
    struct module_view module = unwinder_view(unwinder, frame_address(frame));
    return step_by_unwind_data(&module, &unwinder->stack, frame);
}

bool step_quickly(struct unwinder *unwinder, struct rule rule, struct frame_state *frame)
{
    switch (rule.kind) {
    case RULE_FROM_SP:
    case RULE_FROM_FP:
        return step_by_simple_rule(&unwinder->stack, rule, frame);
    case RULE_SIGNAL:
        return step_out_of_handler(&unwinder->stack, rule, frame);
    case RULE_STUB:
        return step_out_of_return_stub(frame);
    case RULE_COMPLEX:
        return interpret(unwinder, frame);
    case RULE_BOUNDARY:
        return frame->is_interrupted && interpret(unwinder, frame);
    default:
        return false;
    }
}

bool step_fully(struct unwinder *unwinder, struct rule rule, struct frame_state *frame)
{
    if (rule.kind > RULE_FROM_FP)
        return step_quickly(unwinder, rule, frame);
    if (interpret(unwinder, frame))
        return true;
    /* A stub that is known by sight leaves the callee-saved registers alone. */
    uint32_t kept = frame->known & CPU_CALLEE_SAVED;
    if (!step_by_simple_rule(&unwinder->stack, rule, frame))
        return false;
    frame->known |= kept;
    return true;
}
