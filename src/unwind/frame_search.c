/*
 * The prologue gives the least distance from sp to fp, and in most functions that is the answer. Otherwise each
 * higher address is tried in turn. The danger is the remains of earlier calls, which look just like live frames.
 * They give themselves away where they join the live stack: the call there is to another function than they claim.
 */
#include "unwind/frame_search.h"

#include "unwind/decode.h"
#include "unwind/walk.h"

#define SEARCH_BYTES_MAX ((uintptr_t)1 << 20)
#define TAIL_CALLS_MAX 16
#define TRIAL_DEPTH_MAX 1024
#define SEARCH_STEPS_MAX (16 * TRIAL_DEPTH_MAX)

/* How far above the measured size a fixed frame may end, through padding for alignment. */
#define PADDING_MAX (2 * sizeof(uintptr_t))

/* Did the call before this return address lead to that function? */
enum verdict {
    VERDICT_NO,
    VERDICT_PERHAPS,
    VERDICT_YES,
};

struct covered_function {
    struct module_view module;
    struct fde fde;
};

struct frame_search {
    struct unwinder *unwinder;
    struct covered_function function; /* the one whose frame is sought */
    struct frame_size size;
    size_t steps;
};

static bool find_function(struct unwinder *unwinder, uintptr_t address, struct covered_function *function)
{
    return unwinder_view(unwinder, address, &function->module) && fde_find(&function->module, address, &function->fde);
}

static bool holds(const struct covered_function *function, uintptr_t address)
{
    return address >= function->fde.start && address < function->fde.end;
}

static struct cursor code_of(const struct covered_function *function)
{
    struct cursor code = cursor_at(&function->module, function->fde.start);
    return cursor_take(&code, function->fde.end - function->fde.start);
}

static uintptr_t look_through_plt(struct unwinder *unwinder, const struct module_view *module, uintptr_t target)
{
    struct code_window code;
    uintptr_t got_entry =
        read_code_window(module, target, &code) ? plt_got_entry(code.bytes + CODE_WINDOW_REACH, target) : 0;
    uintptr_t bound = 0;
    return got_entry != 0 && stack_read(&unwinder->stack, got_entry, &bound) ? bound : target;
}

/* Only then can a jump be a tail call, and not a switch. */
static bool has_left_frame(const struct covered_function *function, uintptr_t address)
{
    struct cfi_row row;
    return !cfi_find_row(&function->fde, address, &row) || row.cfa.kind != REGISTER_IS_REGISTER ||
           (row.cfa.base != CPU_FP && row.cfa.offset <= (CPU_HAS_LINK_REGISTER ? 0 : (int)sizeof(uintptr_t)));
}

/* By a jump to its own cold part, or by a tail call. Once `tail_calls_left` have been followed, it may go anywhere. */
static bool may_jump_to(struct unwinder *unwinder, const struct covered_function *from,
                        const struct covered_function *to, int *tail_calls_left)
{
    struct cursor code = code_of(from);
    for (struct jump jump; cpu_find_next_jump(&code, &jump);) {
        if (holds(to, jump.to) || (jump.to == 0 && has_left_frame(from, jump.from)))
            return true;
        if (jump.to == 0 || holds(from, jump.to))
            continue;
        struct covered_function next;
        uintptr_t target = look_through_plt(unwinder, &from->module, jump.to);
        if (!find_function(unwinder, target, &next) || next.fde.start != target || !has_left_frame(from, jump.from))
            continue;
        if (holds(to, target) || --*tail_calls_left < 0 || may_jump_to(unwinder, &next, to, tail_calls_left))
            return true;
    }
    return false;
}

static enum verdict judge_call(struct unwinder *unwinder, uintptr_t return_address, uintptr_t callee_address)
{
    struct module_view module;
    struct code_window code;
    uintptr_t target = 0;
    if (!unwinder_view(unwinder, return_address, &module) || !read_code_window(&module, return_address, &code) ||
        !cpu_find_call_before(&code, &target))
        return VERDICT_NO;
    struct covered_function callee;
    struct covered_function called;
    if (target == 0 || !find_function(unwinder, callee_address, &callee))
        return VERDICT_PERHAPS;
    if (!holds(&callee, target))
        target = look_through_plt(unwinder, &module, target);
    if (holds(&callee, target))
        return VERDICT_YES;
    int tail_calls_left = TAIL_CALLS_MAX;
    if (!find_function(unwinder, target, &called) || may_jump_to(unwinder, &called, &callee, &tail_calls_left))
        return VERDICT_PERHAPS;
    return VERDICT_NO;
}

/* Steps to the caller and judges its call. No call leads to a signal handler, a coroutine or interrupted code. */
static enum verdict step_and_judge(struct walk *trial, struct rule *rule)
{
    uintptr_t callee_address = frame_address(walk_frame(trial));
    if (walk_step(trial, *rule) != WALK_GOING)
        return VERDICT_NO;
    const struct frame *caller = walk_frame(trial);
    if (!unwinder_enter(&trial->unwinder, frame_address(caller)))
        return VERDICT_NO;
    *rule = walk_rule(trial);
    if (caller->is_interrupted || rule->is_entry)
        return VERDICT_PERHAPS;
    return judge_call(&trial->unwinder, caller->pc, callee_address);
}

/* For a frame of the function: whether it is as the prologue left it. */
static bool has_first_size(const struct frame_search *search, const struct frame *frame)
{
    return frame->registers[CPU_FP] - frame->registers[CPU_SP] <= search->size.least + PADDING_MAX;
}

/*
 * Calls that the function made before its alloca leave frames that lead back to it, as it was then. Only a chain of
 * direct calls shows that to be recursion.
 */
static bool is_earlier_self(const struct frame_search *search, const struct frame *frame)
{
    return search->size.is_variable && holds(&search->function, frame_address(frame)) && has_first_size(search, frame);
}

/* Whether the rest of the stack holds together, up to a clean end. */
static bool is_sound_stack(struct frame_search *search, struct walk *trial, struct rule rule, enum verdict weakest)
{
    for (size_t depth = 0; depth < TRIAL_DEPTH_MAX && weakest != VERDICT_NO; depth++, search->steps++) {
        if (rule.kind == RULE_END || rule.kind == RULE_CONTEXT)
            return true;
        if (weakest != VERDICT_YES && is_earlier_self(search, walk_frame(trial)))
            return false;
        enum verdict verdict = step_and_judge(trial, &rule);
        weakest = verdict < weakest ? verdict : weakest;
    }
    return weakest != VERDICT_NO;
}

static bool is_true_frame(struct frame_search *search, const struct frame *guess, struct rule rule,
                          uintptr_t return_address)
{
    struct walk trial;
    walk_begin(&trial, search->unwinder->stack, NULL, 0);
    trial.unwinder = *search->unwinder;
    trial.full = *guess;
    enum verdict verdict = step_and_judge(&trial, &rule);
    if (verdict == VERDICT_NO || walk_frame(&trial)->pc != return_address)
        return false;
    if (!search->size.is_variable && !search->size.is_rough && has_first_size(search, guess))
        return true;
    /* Any copy of a thread's or a coroutine's first return address would pass for a whole stack. */
    return rule.kind != RULE_END && rule.kind != RULE_CONTEXT && is_sound_stack(search, &trial, rule, verdict);
}

static uintptr_t bytes_saved_below_fp(const struct cfi_row *row)
{
    int64_t deepest = 0;
    for (unsigned number = 0; number < CPU_REGISTERS && row->cfa.kind == REGISTER_IS_REGISTER; number++) {
        int64_t below_fp = -(int64_t)row->registers[number].offset - row->cfa.offset;
        if (row->registers[number].kind == REGISTER_AT_CFA && below_fp > deepest)
            deepest = below_fp;
    }
    return (uintptr_t)deepest;
}

bool find_frame_pointer(struct unwinder *unwinder, struct frame *frame)
{
    struct frame_search search = {.unwinder = unwinder};
    uintptr_t address = frame_address(frame);
    struct cfi_row row;
    if (!find_function(unwinder, address, &search.function) || !cfi_find_row(&search.function.fde, address, &row))
        return false;
    search.size = cpu_measure_frame(code_of(&search.function), bytes_saved_below_fp(&row));

    code_id code = 0;
    struct rule rule = unwinder_rule(unwinder, address, &code);
    frame->known |= REGISTER_BIT(CPU_FP);
    for (uintptr_t excess = 0; excess < SEARCH_BYTES_MAX && search.steps < SEARCH_STEPS_MAX; excess += sizeof excess) {
        /* A frame pointer points at its caller's, with the return address above that. */
        uintptr_t fp = frame->registers[CPU_SP] + search.size.least + excess;
        uintptr_t return_address = 0;
        if (!stack_read(&unwinder->stack, fp + sizeof fp, &return_address))
            break;
        frame->registers[CPU_FP] = fp;
        return_address = cpu_strip_signature(return_address);
        if (return_address >= PAGE_BYTES && unwinder_enter(unwinder, return_address) &&
            is_true_frame(&search, frame, rule, return_address))
            return true;
    }
    return false;
}
