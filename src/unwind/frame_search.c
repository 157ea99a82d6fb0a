/*
 * The prologue gives the least distance from sp to fp, and in most functions that is the answer. Otherwise each
 * higher address is tried in turn. The danger is the remains of earlier calls, which look just like live frames.
 * They give themselves away where they join the live stack: the call there is to another function than they claim.
 */
#include "unwind/frame_search.h"

#include <sys/auxv.h>

#include "unwind/call_site.h"
#include "unwind/walk.h"

#define SEARCH_BYTES_MAX ((uintptr_t)1 << 20)
#define TRIAL_DEPTH_MAX 1024
#define SEARCH_STEPS_MAX (16 * TRIAL_DEPTH_MAX)

struct frame_search {
    struct unwinder *unwinder;
    struct covered_function function; /* the one whose frame is sought */
    struct frame_size size;
    size_t steps;
    /* Of the last guess. */
    bool is_tied_to_caller; /* by a direct call, or by recursion */
    bool has_rival;         /* the function's frame could as well lie further up, with the guess a remnant inside it */
};

/* Steps to the caller and judges its call. */
static enum verdict step_and_judge(struct walk *trial, struct rule *rule)
{
    uintptr_t callee_address = frame_address(walk_frame(trial));
    if (walk_step(trial, *rule) != WALK_GOING)
        return VERDICT_NO;
    *rule = walk_rule(trial);
    return judge_caller(&trial->unwinder, walk_frame(trial), callee_address);
}

/* For a frame of the function: whether it is as the prologue left it. */
static bool has_first_size(const struct frame_search *search, const struct frame_state *frame)
{
    return frame->registers[CPU_FP] - frame->registers[CPU_SP] <= search->size.least + FRAME_PADDING_MAX;
}

/*
 * Calls that the function made before its alloca leave frames that lead back to it, as it was then. Only a chain of
 * direct calls shows that to be recursion.
 */
static bool is_earlier_self(const struct frame_search *search, const struct frame_state *frame)
{
    return search->size.is_variable && function_holds(&search->function, frame_address(frame)) &&
           has_first_size(search, frame);
}

/*
 * Whether the caller, whose call went through a pointer, may really have called the function sought. That would have
 * left the caller's frame pointer just below the return address.
 */
static bool is_rival(const struct frame_search *search, struct walk *trial, uintptr_t callee_address)
{
    const struct frame_state *caller = walk_frame(trial);
    uintptr_t saved_fp = 0;
    return search->size.is_variable && !function_holds(&search->function, callee_address) &&
           judge_caller(&trial->unwinder, caller, search->function.fde.start) != VERDICT_NO &&
           (CPU_HAS_LINK_REGISTER ||
            (stack_read(&trial->unwinder.stack, caller->registers[CPU_SP] - 2 * sizeof saved_fp, &saved_fp) &&
             saved_fp == caller->registers[CPU_FP]));
}

/* As the main thread's first function is. It is one call further from main than another thread's from its own. */
static bool is_in_executable(struct walk *trial)
{
    return unwinder_enter(&trial->unwinder, frame_address(walk_frame(trial))) &&
           getauxval(AT_ENTRY) - trial->unwinder.mapping.start < trial->unwinder.mapping.size;
}

/* Whether the rest of the stack holds together, up to a clean end. */
static bool is_sound_stack(struct frame_search *search, struct walk *trial, struct rule rule, enum verdict weakest)
{
    size_t first_rival = SIZE_MAX;
    size_t depth = 0;
    for (; depth < TRIAL_DEPTH_MAX && weakest != VERDICT_NO && rule.kind != RULE_END && rule.kind != RULE_CONTEXT;
         depth++, search->steps++) {
        if (weakest != VERDICT_YES && is_earlier_self(search, walk_frame(trial)))
            return false;
        uintptr_t callee_address = frame_address(walk_frame(trial));
        enum verdict verdict = step_and_judge(trial, &rule);
        if (verdict == VERDICT_PERHAPS && first_rival == SIZE_MAX && is_rival(search, trial, callee_address))
            first_rival = depth;
        weakest = verdict < weakest ? verdict : weakest;
    }
    /* The calls that start a thread or a coroutine go through pointers too, but nothing ran there before them. */
    size_t starting_calls = rule.kind == RULE_CONTEXT ? 1 : is_in_executable(trial) ? 3 : 2;
    search->has_rival = first_rival != SIZE_MAX && depth - first_rival > starting_calls;
    return weakest != VERDICT_NO;
}

static bool is_true_frame(struct frame_search *search, const struct frame_state *guess, struct rule rule,
                          uintptr_t return_address)
{
    struct walk trial;
    walk_begin(&trial, search->unwinder->stack, NULL, 0);
    trial.unwinder = *search->unwinder;
    trial.full = *guess;
    enum verdict verdict = step_and_judge(&trial, &rule);
    if (verdict == VERDICT_NO || walk_frame(&trial)->pc != return_address)
        return false;
    search->is_tied_to_caller = verdict == VERDICT_YES || function_holds(&search->function, return_address);
    search->has_rival = false;
    if (!search->size.is_variable && !search->size.is_rough && has_first_size(search, guess))
        return true;
    /* Any copy of a thread's or a coroutine's first return address would pass for a whole stack. */
    return rule.kind != RULE_END && rule.kind != RULE_CONTEXT && is_sound_stack(search, &trial, rule, verdict);
}

bool find_frame_pointer(struct unwinder *unwinder, struct frame_state *frame, bool *is_inferred)
{
    struct frame_search search = {.unwinder = unwinder};
    uintptr_t address = frame_address(frame);
    if (!function_find(unwinder, address, &search.function) ||
        !function_measure_frame(&search.function, address, &search.size))
        return false;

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
            is_true_frame(&search, frame, rule, return_address)) {
            *is_inferred = search.has_rival;
            return !search.has_rival || search.is_tied_to_caller;
        }
    }
    return false;
}
