#include "session/scope_frame.h"

#include "base/log.h"
#include "imports/libraries.h"
#include "process/large_stack.h"
#include "runtime/thread.h"
#include "session/control.h"
#include "symbols/symbols.h"
#include "unwind/modules.h"
#include "unwind/unwind.h"

#define MOST_FRAMES 256 /* a deeper scope is never taken for abandoned, so that a pass stays cheap */

struct frame_place {
    uintptr_t pc, cfa;
};

struct stack_view {
    struct frame_place caller; /* the program's innermost frame */
    uintptr_t root_sp;         /* tells the thread's stack from a coroutine's; 0 if unknown */
};

static HOT_TLS struct {
    uint64_t token;
    struct stack_view stack;
} own_scope;

struct stack_search {
    struct stack_view view;
    size_t depth;
    uintptr_t found_pc; /* of the frame that has the scope's CFA */
};

static bool visit(const struct unwound_frame *frame, void *argument)
{
    struct stack_search *search = argument;
    if (frame->overhead) {
        *search = (struct stack_search){0};
        return true;
    }
    if (search->depth++ == 0)
        search->view.caller = (struct frame_place){frame->pc, frame->cfa};
    if (frame->cfa == own_scope.stack.caller.cfa)
        search->found_pc = frame->pc;
    search->view.root_sp = frame->sp;
    return search->depth < MOST_FRAMES;
}

static struct stack_search search_stack(void)
{
    struct stack_search search = {0};
    unwind_prepare();
    if (!unwind_each(visit, &search) || search.depth == MOST_FRAMES)
        search.view.root_sp = 0;
    return search;
}

/* PROF_ERR_INVALID unless one of the two places may be a part, such as ".cold", of the other's function. */
static prof_status find_split_off_part(void *places)
{
    const uintptr_t *pcs = places;
    bool may_be =
        libraries_load() != PROF_OK || symbols_is_split_off(code_at(pcs[0])) || symbols_is_split_off(code_at(pcs[1]));
    return may_be ? PROF_OK : PROF_ERR_INVALID;
}

static bool may_be_one_function(uintptr_t pc, uintptr_t other)
{
    uintptr_t start, end;
    return !unwind_function_range(pc, &start, &end) || (other >= start && other < end) ||
           on_large_stack(find_split_off_part, (uintptr_t[]){pc, other}) != PROF_ERR_INVALID;
}

/* A scope that begins again in the same frame must have been left. */
static bool is_abandoned(void)
{
    struct stack_search now = search_stack();
    struct frame_place scope = own_scope.stack.caller;
    if (!now.view.root_sp || now.view.root_sp != own_scope.stack.root_sp)
        return false;
    return !now.found_pc || (now.view.caller.cfa == scope.cfa && now.view.caller.pc == scope.pc) ||
           !may_be_one_function(scope.pc, now.found_pc);
}

void scope_frame_end_abandoned(void)
{
    if (!own_scope.token || !is_abandoned())
        return;
    log_failure(control_end_abandoned(own_scope.token));
    own_scope.token = 0;
}

void scope_frame_remember(uint64_t token)
{
    own_scope.stack = search_stack().view;
    own_scope.token = token;
}

void scope_frame_forget(uint64_t token)
{
    own_scope.token = own_scope.token == token ? 0 : own_scope.token;
}
