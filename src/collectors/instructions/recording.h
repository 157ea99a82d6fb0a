/* What the instruction counter's handler shares with its collector. */
#pragma once
#include <signal.h>

#include "collectors/caller_log.h"
#include "collectors/instructions/interpreter.h"

/* Both limits together take about a second, which leaves room in the 4 s that Check gives a test. */
#define MOST_INSTRUCTIONS 5000000
#define MOST_TRAPS 50000

/* Why the count is incomplete. */
enum interruption {
    NOT_INTERRUPTED,
    INTERRUPTED_BY_LIMIT,
    INTERRUPTED_BY_HANDLER, /* the program wants SIGTRAP */
    INTERRUPTED_BY_JUMP,    /* the trap flag was lost */
    INTERRUPTED_BY_THREAD,  /* another one resumed the session */
    INTERRUPTED_BY_CLONE,
};

struct instruction_recording {
    struct caller_log log; /* it follows one thread, whose handler alone uses the rest */
    _Atomic enum interruption interruption;
    atomic_bool has_sent_signal;
    bool also_times;
    uint32_t own_module; /* MODULE_NONE if the library is a part of another */

    uint64_t work, traps;
    struct page_cache pages;
    uintptr_t counted_pc; /* of an instruction that was counted ahead of its trap, or 0 */
    uintptr_t binding_sp; /* the stack pointer as lazy binding began, or 0 */
    bool is_inside_binding;

    /* The stack, as of the last walk. Only its leaf changes within a function. */
    code_id frames[STACK_MAX_FRAMES];
    size_t depth;       /* 0 if the function is not counted */
    code_id leaf_shift; /* a pc's code_id, minus the pc */
};

/* Its target is the recording that is resumed. */
extern struct rcu_ptr stepping_rcu;

/* A trap kills a thread that blocks SIGTRAP, so a stepped one only seems to block it. */
extern HOT_TLS bool seems_to_block_trap;

void handle_trap(int number, siginfo_t *signal, void *argument);

/* ---- system_calls.c ---- */

#define SYSCALL_BYTES 2

enum call_plan {
    CALL_IN_PLACE,  /* the processor makes it, and traps only after the next instruction */
    CALL_MADE,      /* the context is now past it */
    CALL_UNSTEPPED, /* the trap flag is off until it returns, or for good if the recording was interrupted */
};

/* For a context that is at a syscall instruction. */
enum call_plan plan_system_call(struct instruction_recording *recording, ucontext_t *context);

/* Whether the signal is the end of such an unstepped call. The context is then past it, and stepped again. */
bool finish_unstepped_call(ucontext_t *context);
