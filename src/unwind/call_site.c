#include "unwind/call_site.h"

#include "runtime/random.h"
#include "runtime/segmented_array.h"
#include "unwind/decode.h"

#define TAIL_CALLS_MAX 16
#define CACHED_VERDICTS 4096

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

__attribute__((noinline)) bool function_measure_frame(const struct covered_function *function, uintptr_t address,
                                                      struct frame_size *size)
{
    struct cfi_row row;
    if (!cfi_find_row(&function->fde, address, &row))
        return false;
    *size = cpu_measure_frame(function_code(function), bytes_saved_below_fp(&row));
    return true;
}

static bool find_call(struct unwinder *unwinder, uintptr_t return_address, uintptr_t *target)
{
    struct module_view module = unwinder_view(unwinder, return_address - 1);
    struct code_window code;
    return read_code_window(&module, return_address - 1, &code) && cpu_find_call_ending(&code, target);
}

bool follows_call(struct unwinder *unwinder, uintptr_t return_address)
{
    return find_call(unwinder, return_address, &(uintptr_t){0});
}

/* 0 if the target is not code. */
static uintptr_t look_through_plt(struct unwinder *unwinder, uintptr_t target)
{
    struct module_view module = unwinder_view(unwinder, target);
    struct code_window code;
    if (!read_code_window(&module, target, &code))
        return 0;
    uintptr_t got_entry = plt_got_entry(code.bytes + CODE_WINDOW_REACH, target);
    uintptr_t bound = 0;
    struct memory *memory = unwinder_view_generated(unwinder).memory;
    return got_entry != 0 && memory_read(memory, got_entry, &bound, sizeof bound) ? bound : target;
}

uintptr_t call_target(struct unwinder *unwinder, uintptr_t return_address)
{
    uintptr_t target = 0;
    return find_call(unwinder, return_address, &target) && target != 0 ? look_through_plt(unwinder, target) : 0;
}

/* Only then can a jump be a tail call, and not a switch. */
__attribute__((noinline)) static bool has_left_frame(const struct covered_function *function, uintptr_t address)
{
    struct cfi_row row;
    return !cfi_find_row(&function->fde, address, &row) || row.cfa.kind != REGISTER_IS_REGISTER ||
           (row.cfa.base != CPU_FP && row.cfa.offset <= (CPU_HAS_LINK_REGISTER ? 0 : (int)sizeof(uintptr_t)));
}

/* The functions that a call may have gone on to, by tail calls. */
struct tail_calls {
    const struct fde *callee; /* its range is empty if it has no unwind data */
    size_t count;
    uintptr_t targets[TAIL_CALLS_MAX];
};

static bool is_callee(const struct tail_calls *calls, uintptr_t address)
{
    return address >= calls->callee->start && address < calls->callee->end;
}

/* False if there is no room. */
static bool add_target(struct tail_calls *calls, uintptr_t target)
{
    for (size_t i = 0; i < calls->count; i++)
        if (calls->targets[i] == target)
            return true;
    if (calls->count == TAIL_CALLS_MAX)
        return false;
    calls->targets[calls->count++] = target;
    return true;
}

/* True if it jumps to the callee, which may be its own cold part, or to where it can't be followed. */
static bool scan_jumps(struct unwinder *unwinder, const struct covered_function *from, struct tail_calls *calls)
{
    struct cursor code = function_code(from);
    struct instruction next;
    for (uintptr_t at = code.at; cpu_decode(&code, &next); at = code.at) {
        /* Assembly may run on into the next function, as glibc's __memcpy_chk does. */
        if ((next.flow == FLOW_NEXT || next.flow == FLOW_BRANCH) && !function_holds(from, code.at) &&
            has_left_frame(from, at))
            return true;
        if ((next.flow != FLOW_JUMP && next.flow != FLOW_BRANCH) || function_holds(from, next.target))
            continue;
        if (is_callee(calls, next.target))
            return true;
        if (has_left_frame(from, at) &&
            (next.target == 0 || !add_target(calls, look_through_plt(unwinder, next.target))))
            return true;
    }
    return false;
}

static bool may_lead_to(struct unwinder *unwinder, uintptr_t target, const struct fde *callee)
{
    struct tail_calls calls = {callee, 1, {target}};
    struct covered_function function;
    for (size_t i = 0; i < calls.count; i++)
        if (is_callee(&calls, calls.targets[i]) || !function_find(unwinder, calls.targets[i], &function) ||
            scan_jumps(unwinder, &function, &calls))
            return true;
    return false;
}

static enum verdict judge_call(struct unwinder *unwinder, uintptr_t return_address, uintptr_t callee_address)
{
    uintptr_t target = 0;
    if (!find_call(unwinder, return_address, &target))
        return VERDICT_NO;
    if (target == 0)
        return VERDICT_PERHAPS;
    struct covered_function callee;
    if (!function_find(unwinder, callee_address, &callee))
        callee.fde = (struct fde){0};
    if (!function_holds(&callee, target))
        target = look_through_plt(unwinder, target);
    if (function_holds(&callee, target))
        return VERDICT_YES;
    return target != 0 && may_lead_to(unwinder, target, &callee.fde) ? VERDICT_PERHAPS : VERDICT_NO;
}

/* Each entry is the hash of two code ids, with the verdict in its low bits. */
static struct segmented_array verdicts = SEGMENTED_ARRAY_OF(_Atomic uint64_t);
#define VERDICT_MASK ((uint64_t)3)

enum verdict judge_caller(struct unwinder *unwinder, const struct frame_state *caller, uintptr_t callee_address)
{
    code_id call = 0;
    /* No call leads to a signal handler, a coroutine or interrupted code. */
    struct rule rule = unwinder_rule(unwinder, frame_address(caller), &call);
    if (rule.is_entry != 0 || caller->is_interrupted)
        return VERDICT_PERHAPS;
    if (code_module(call) == MODULE_NONE || !unwinder_enter(unwinder, callee_address))
        return judge_call(unwinder, caller->pc, callee_address);

    uint64_t key = mix_bits(mix_bits(call) + callee_address + unwinder->mapping.to_code);
    _Atomic uint64_t *entry = segmented_array_at(&verdicts, key % CACHED_VERDICTS);
    uint64_t cached = entry ? *entry : 0;
    if (((cached ^ key) & ~VERDICT_MASK) == 0)
        return (enum verdict)(cached & VERDICT_MASK);
    enum verdict verdict = judge_call(unwinder, caller->pc, callee_address);
    if (entry && verdict != VERDICT_NO) /* which may be only because a copy failed */
        *entry = (key & ~VERDICT_MASK) | verdict;
    return verdict;
}
