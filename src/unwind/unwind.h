/*
 * Walks a stack by its unwind data, and infers the callers of code that has none. Signal-safe and re-entrant; every
 * read is checked.
 *
 * Each walk fills `frames` leaf first and returns how many, at least 1. A caller's frame is its return address
 * minus one. A walk that does not reach the first function of the thread or fibre ends with CODE_TRUNCATED, and one
 * that got there by inference with CODE_INFERRED. `capacity` is at least 2.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <ucontext.h>

#include "runtime/code.h"

/* Does what a signal handler may not. Call it before the first walk; later calls cost nothing. */
void unwind_prepare(void);

/* From where a signal interrupted this thread. Gives CODE_OVERHEAD alone if that was under OVERHEAD_CODE. */
size_t unwind_signal(const ucontext_t *context, code_id *frames, size_t capacity);

/* From the caller, leaving out TRANSPARENT_FRAME and OVERHEAD_CODE functions. */
size_t unwind_here(code_id *frames, size_t capacity);

/* Another thread's stack, which may change or vanish meanwhile, from the two registers that /proc gives. */
size_t unwind_blocked(uintptr_t pc, uintptr_t sp, code_id *frames, size_t capacity);

/* The function that a direct call goes to, through the PLT if need be; or 0. Not in a signal handler. */
code_id unwind_callee(uintptr_t return_address);

/* Whether a call ends there, in a function that has unwind data. */
bool unwind_is_return_address(uintptr_t address);

/* What to ask perf for, as sample_regs_user: the general registers and the pc. */
#ifdef __x86_64__
#define UNWIND_PERF_REGISTERS UINT64_C(0xff01ff)
#else
#define UNWIND_PERF_REGISTERS UINT64_C(0x1ffffffff)
#endif

/* A thread as it once was. */
struct stack_snapshot {
    const uint64_t *registers; /* one for each bit of UNWIND_PERF_REGISTERS, as PERF_SAMPLE_REGS_USER gives them */
    const void *stack;         /* a copy, from the stack pointer upwards */
    size_t stack_size;
};

/* Later, on any thread, but not in a signal handler. Otherwise as unwind_signal. The stack is cut where the copy ends.
 */
size_t unwind_snapshot(const struct stack_snapshot *snapshot, code_id *frames, size_t capacity);

/* The same, with the modules in `memory`, which may be another process's. Also tells whether the copy was too short.
 * Another process's stack may end with CODE_TRUNCATED and then CODE_INFERRED. */
struct memory;
size_t unwind_snapshot_through(const struct stack_snapshot *snapshot, struct memory *memory, code_id *frames,
                               size_t capacity, bool *has_run_out);

struct unwound_frame {
    uintptr_t pc; /* the return address minus one, or where a signal interrupted */
    uintptr_t sp;
    uintptr_t cfa;            /* the next frame's sp; 0 for the last frame */
    uintptr_t return_address; /* 0 for the last frame */
    bool signal;              /* it is the trampoline that a handler returns to */
    bool overhead;
    bool transparent;
};

/* Shows every frame, from the caller outwards, while `visit` returns true. It infers nothing: false if it got lost. */
bool unwind_each(bool (*visit)(const struct unwound_frame *frame, void *argument), void *argument);

/* The function, or the part of one such as its .cold, that holds `pc`. False if it has no unwind data. Not cached. */
bool unwind_function_range(uintptr_t pc, uintptr_t *start, uintptr_t *end);
