/* Tests of real stacks. */
#pragma once
#include <signal.h>

#include "tests/support/support.h"
#include "tests/support/work.h"
#include "unwind/modules.h"
#include "unwind/unwind.h"

/* Tests add themselves, since which of them exist depends on the CPU and on how the program is linked. */
void enlist(const TTest *test);
#define TEST(name)                                               \
    static const TTest *name;                                    \
    __attribute__((constructor)) static void enlist_##name(void) \
    {                                                            \
        enlist(name);                                            \
    }                                                            \
    START_TEST(name)

/* Unlike ck_assert, it calls nothing while the condition holds, so it suits a signal handler. */
#define EXPECT(condition) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, #condition))
_Noreturn void fail_at(const char *file, int line, const char *condition);

#define TRACE_MAX 128
struct trace {
    size_t depth;
    code_id frames[TRACE_MAX];
};

#define TRACE_HERE(trace) ((trace)->depth = unwind_here((trace)->frames, TRACE_MAX))

bool is_whole(const struct trace *trace);

/* Whether it ends in CODE_INFERRED, which is then taken off. */
bool take_inferred(struct trace *trace);

bool is_in(code_id code, const void *function);
bool has_frame_in(const struct trace *trace, const void *function);

/* Prints both, and fails, unless they agree after the first `skipped` frames of each. */
void expect_same(const struct trace *actual, const struct trace *expected, size_t skipped);

/* Walks from here, cold and then warm, and compares with glibc's backtrace. */
void check_against_backtrace(void);

/* Walks as if the caller were blocked where it calls this, and compares with a walk that knows all registers. */
void check_as_blocked(void);

/* Walks a copy of the `size` bytes above an interrupted stack pointer. */
void trace_snapshot(struct trace *trace, const ucontext_t *context, size_t size);

void handle_signal(int number, void (*handler)(int, siginfo_t *, void *), int flags);
void run_in_thread(void *(*function)(void *), void *argument);
void run_in_coroutine(void (*function)(void), void *stack, size_t size);

/* Between two unreadable pages. */
void *map_stack(size_t size);

/* Frames of many shapes, in shapes.c. Each calls `leaf` once or more. */
typedef void leaf_function(void);
void call_through_every_shape(leaf_function *leaf);

/* The same without unwind data: unoptimised, optimised with frame pointers, and optimised without. */
extern void (*const bare_shapes[3])(leaf_function *leaf);

/* Hand-written functions without unwind data, in assembly.c. Each fills its frame with `decoy`, and calls `leaf`. */
typedef void assembly_function(leaf_function *leaf, uintptr_t decoy);
extern assembly_function *const assembly_shapes[4];

#define ASSEMBLY_LABEL(name) ".globl " #name "; .hidden " #name "; .type " #name ", %function; " #name ":"

#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
