/* Walks that start from pc and sp alone. */
#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/task_file.h"
#include "tests/unwind/walks/walks.h"

#define STACK_SIZE ((size_t)256 * 1024)

struct second_frame {
    int seen;
    struct unwound_frame frame;
};

static bool find_second(const struct unwound_frame *frame, void *argument)
{
    struct second_frame *second = argument;
    second->frame = *frame;
    return ++second->seen < 2;
}

static struct second_frame last_blocked;

KEPT void check_as_blocked(void)
{
    struct trace expected;
    struct trace actual;
    TRACE_HERE(&expected);
    last_blocked.seen = 0;
    EXPECT(unwind_each(find_second, &last_blocked));
    errno = EDOM;
    actual.depth =
        1 + unwind_blocked(last_blocked.frame.pc + 1, last_blocked.frame.sp, actual.frames + 1, TRACE_MAX - 1);
    actual.frames[0] = expected.frames[0];
    take_inferred(&actual);
    EXPECT(errno == EDOM && is_whole(&expected));
    expect_same(&actual, &expected, 1);
}

static void skip_if_alloca_is_hidden(void)
{
    skip_if(IS_SANITIZED, "a sanitizer's prologues hide the size of frames that use alloca");
}

static void check_shapes(void)
{
    call_through_every_shape(check_as_blocked);
}

static void *check_shapes_in_thread(void *unused)
{
    check_shapes();
    return unused;
}

TEST(blocked_frames_of_every_shape_are_found)
{
    skip_if_alloca_is_hidden();
    int free_descriptor = dup(0);
    close(free_descriptor);
    check_shapes();
    run_in_thread(check_shapes_in_thread, NULL);
    run_in_coroutine(check_shapes, map_stack(STACK_SIZE), STACK_SIZE);
    EXPECT(fcntl(free_descriptor, F_GETFD) == -1);
}

KEPT static void block_under_buffer(bool is_live)
{
    char untouched[2048];
    KEEP(untouched);
    if (is_live)
        check_as_blocked();
}

KEPT static void block_under_alloca(bool is_live, size_t size)
{
    char text[32];
    snprintf(text, sizeof text, "%zu", size); /* libc's frames stay behind too */
    char *block = malloc(4096);
    KEEP(block);
    free(block);
    KEEP(alloca(size));
    if (is_live)
        check_as_blocked();
}

KEPT static void leave_stale_frames(int depth)
{
    if (depth > 0)
        leave_stale_frames(depth - 1);
    else
        block_under_alloca(false, 16);
    block_under_buffer(false);
}

TEST(blocked_walk_ignores_stale_frames)
{
    skip_if_alloca_is_hidden();
    for (size_t size = 16; size < 4096; size += 80) {
        leave_stale_frames((int)size % 23);
        block_under_buffer(true);
        leave_stale_frames((int)size % 23);
        block_under_alloca(true, size);
    }
}

static void (*volatile recur_through_pointer)(int);

KEPT static void recur_with_alloca(int depth)
{
    KEEP(alloca(64 + 16 * (size_t)depth));
    if (depth > 0)
        recur_through_pointer(depth - 1);
    check_as_blocked();
}

KEPT static void wipe_stale_frames(void)
{
    char below[16384];
    explicit_bzero(below, sizeof below);
}

TEST(blocked_walk_keeps_recursion)
{
    skip_if_alloca_is_hidden();
    wipe_stale_frames();
    recur_through_pointer = recur_with_alloca;
    recur_with_alloca(5);
}

static struct trace blocked, truth;

KEPT static void walk_as_blocked(void)
{
    TRACE_HERE(&truth);
    last_blocked.seen = 0;
    EXPECT(unwind_each(find_second, &last_blocked));
    blocked.depth = unwind_blocked(last_blocked.frame.pc + 1, last_blocked.frame.sp, blocked.frames, TRACE_MAX);
}

static void (*volatile through_pointer)(int);

KEPT static void call_deep_through_pointers(int depth)
{
    KEEP(__builtin_frame_address(0));
    if (depth > 0)
        through_pointer(depth - 1);
    KEEP(depth);
}

KEPT static void block_over_remnants(int size)
{
    KEEP(alloca((size_t)size));
    walk_as_blocked();
    KEEP(size);
}

/* One call site reaches both functions, so the earlier one's frames join the live stack without a flaw. */
KEPT static void dispatch(void (*function)(int), int argument)
{
    through_pointer = function;
    through_pointer(argument);
    KEEP(argument);
}

TEST(alloca_called_through_a_pointer_shows_no_stale_caller)
{
    for (int size = 16; size < 1024; size += 16) {
        dispatch(call_deep_through_pointers, 40);
        dispatch(block_over_remnants, size);
        bool is_cut = blocked.frames[blocked.depth - 1] == CODE_TRUNCATED;
        take_inferred(&blocked);
        memmove(truth.frames, truth.frames + 1, --truth.depth * sizeof(code_id));
        if (is_cut && blocked.depth <= truth.depth)
            truth.depth = --blocked.depth;
        expect_same(&blocked, &truth, 0);
    }
}

#ifdef __x86_64__
/* As gcc 16 saves registers: by mov, in what it has reserved. */
void with_registers_saved_by_mov(leaf_function *leaf);
__asm__(".pushsection .text;" ASSEMBLY_LABEL(with_registers_saved_by_mov) //
        ".cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16; mov %rsp, %rbp;"
        ".cfi_def_cfa_register %rbp; sub $32, %rsp; mov %r12, -8(%rbp); mov %rbx, -16(%rbp); .cfi_offset %r12, -24;"
        ".cfi_offset %rbx, -32; call *%rdi; leave; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc; .popsection");

KEPT static void call_with_small_frame(void)
{
    KEEP(__builtin_frame_address(0));
    with_registers_saved_by_mov(check_as_blocked);
    KEEP(0);
}

TEST(registers_saved_by_mov_are_counted_once)
{
    leaf_function *volatile function = call_with_small_frame;
    function();
    KEEP(0);
}
#endif

KEPT static void block_in_coroutine(void)
{
    block_under_buffer(true);
}

TEST(blocked_walk_survives_an_unmapped_stack)
{
    void *stack = map_stack(STACK_SIZE);
    run_in_coroutine(block_in_coroutine, stack, STACK_SIZE);
    EXPECT(munmap(stack, STACK_SIZE) == 0);
    code_id frames[TRACE_MAX];
    EXPECT(unwind_blocked(last_blocked.frame.pc, last_blocked.frame.sp, frames, TRACE_MAX) == 2);
    EXPECT(frames[0] == code_at(last_blocked.frame.pc) && frames[1] == CODE_TRUNCATED);
}

/* An emulator's /proc shows the emulator's own registers. */
#ifdef __x86_64__
static int wake_pipe[2];
static atomic_int sleeper;
static struct trace before_sleep;

KEPT static void sleep_in_read(void)
{
    TRACE_HERE(&before_sleep);
    sleeper = gettid();
    char byte = 0;
    EXPECT(read(wake_pipe[0], &byte, 1) == 1);
}

static void *sleep_in_every_shape(void *unused)
{
    call_through_every_shape(sleep_in_read);
    sleeper = -1;
    return unused;
}

static void walk_sleeper(pid_t tid, struct trace *trace)
{
    char text[256];
    while (task_file_read(tid, "syscall", text, sizeof text) < 0 || strncmp(text, "0 ", 2) != 0) /* SYS_read */
        usleep(100);
    char *pc = strrchr(text, ' ');
    *pc++ = '\0';
    uintptr_t sp = strtoull(strrchr(text, ' '), NULL, 16);
    trace->depth = unwind_blocked(strtoull(pc, NULL, 16), sp, trace->frames, TRACE_MAX);
}

TEST(blocked_thread_is_walked_from_proc)
{
    pthread_t thread;
    EXPECT(pipe(wake_pipe) == 0 && pthread_create(&thread, NULL, sleep_in_every_shape, NULL) == 0);
    for (pid_t tid = 0; (tid = atomic_exchange(&sleeper, 0)) >= 0; usleep(100)) {
        if (tid == 0)
            continue;
        struct trace trace;
        walk_sleeper(tid, &trace);
        take_inferred(&trace);
        while (trace.depth > 1 && !is_in(trace.frames[0], sleep_in_read))
            memmove(trace.frames, trace.frames + 1, --trace.depth * sizeof(code_id));
        expect_same(&trace, &before_sleep, 1);
        EXPECT(is_in(trace.frames[0], sleep_in_read) && write(wake_pipe[1], "", 1) == 1);
    }
    EXPECT(pthread_join(thread, NULL) == 0);
}
#endif
