/* Walks of a copy of the stack. */
#include "tests/unwind/walks/walks.h"
#include "unwind/cpu.h"

#define STACK_SIZE ((size_t)192 * 1024)

static char *stack;

static void compare_copies(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    struct trace live;
    struct trace copied;
    live.depth = unwind_signal(context, live.frames, TRACE_MAX);
    size_t used = (uintptr_t)stack + STACK_SIZE - *(uintptr_t *)((uintptr_t)context + cpu_context_offset(CPU_SP));
    trace_snapshot(&copied, context, used);
    EXPECT(is_whole(&copied));
    expect_same(&copied, &live, 0);

    for (size_t size = 0; size < used / 2; size = 2 * size + 4) {
        trace_snapshot(&copied, context, size);
        EXPECT(copied.depth >= 2 && copied.depth <= live.depth && copied.frames[copied.depth - 1] == CODE_TRUNCATED);
        for (size_t i = 0; i < copied.depth - 1; i++)
            EXPECT(copied.frames[i] == live.frames[i]);
    }
}

static void interrupt(void)
{
    EXPECT(raise(SIGUSR1) == 0);
}

static void interrupt_every_shape(void)
{
    call_through_every_shape(interrupt);
}

TEST(copy_gives_the_live_stack_and_is_cut_where_it_ends)
{
    handle_signal(SIGUSR1, compare_copies, 0);
    stack = map_stack(STACK_SIZE);
    run_in_coroutine(interrupt_every_shape, stack, STACK_SIZE);
}
