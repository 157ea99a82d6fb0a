/* Sound stacks of the calling thread. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "tests/unwind/walks/walks.h"

#define STACK_SIZE ((size_t)256 * 1024)

static struct trace sampled;

static void sample(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    sampled.depth = unwind_signal(context, sampled.frames, TRACE_MAX);
}

KEPT static void check_shapes(void)
{
    call_through_every_shape(check_against_backtrace);
}

static void *check_shapes_in_thread(void *unused)
{
    check_shapes();
    return unused;
}

static void check_shapes_in_handler(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    check_shapes();
    if (number == SIGUSR1)
        raise(SIGUSR2);
}

TEST(main_thread_matches_backtrace)
{
    check_shapes();
}

TEST(other_thread_matches_backtrace)
{
    run_in_thread(check_shapes_in_thread, NULL);
}

TEST(nested_handlers_match_backtrace)
{
    stack_t alternate = {.ss_sp = map_stack(STACK_SIZE), .ss_size = STACK_SIZE};
    EXPECT(sigaltstack(&alternate, NULL) == 0);
    handle_signal(SIGUSR1, check_shapes_in_handler, 0);
    handle_signal(SIGUSR2, check_shapes_in_handler, SA_ONSTACK);
    raise(SIGUSR1);
}

KEPT static void trace_coroutine(void)
{
    struct trace trace;
    TRACE_HERE(&trace);
    EXPECT(trace.depth == 2 && is_whole(&trace) && is_in(trace.frames[0], trace_coroutine));
    sampled.depth++;
}

TEST(coroutine_ends_cleanly)
{
    run_in_coroutine(trace_coroutine, map_stack(STACK_SIZE), STACK_SIZE);
    EXPECT(sampled.depth == 1);
}

KEPT static size_t walk_from_depth(int depth, code_id *frames, size_t capacity)
{
    size_t count = depth > 0 ? walk_from_depth(depth - 1, frames, capacity) : unwind_here(frames, capacity);
    KEEP(count);
    return count;
}

TEST(deep_stack_keeps_its_innermost_frames)
{
    static code_id frames[6000];
    size_t whole = walk_from_depth(5000, frames, 6000);
    EXPECT(whole > 5001 && frames[whole - 1] != CODE_TRUNCATED);
    EXPECT(walk_from_depth(5000, frames, whole) == whole && frames[whole - 1] != CODE_TRUNCATED);
    EXPECT(walk_from_depth(5000, frames, whole - 1) == whole - 1 && frames[whole - 2] == CODE_TRUNCATED);
    frames[2] = 0;
    EXPECT(walk_from_depth(5000, frames, 2) == 2 && is_in(frames[0], walk_from_depth));
    EXPECT(frames[1] == CODE_TRUNCATED && frames[2] == 0);
}

KEPT static void trace_and_sample(struct trace *trace)
{
    TRACE_HERE(trace);
    raise(SIGUSR1);
}

TRANSPARENT_FRAME KEPT static void pass_on(struct trace *trace)
{
    trace_and_sample(trace);
}

OVERHEAD_CODE KEPT static void do_own_work(struct trace *trace)
{
    trace_and_sample(trace);
}

TEST(marked_functions_are_left_out)
{
    handle_signal(SIGUSR1, sample, 0);
    for (int pass = 0; pass < 2; pass++) {
        struct trace direct;
        struct trace trace;
        trace_and_sample(&direct);
        pass_on(&trace);
        expect_same(&trace, &direct, 2);
        EXPECT(is_whole(&sampled) && has_frame_in(&sampled, trace_and_sample) && !has_frame_in(&sampled, pass_on));
        do_own_work(&trace);
        expect_same(&trace, &direct, 2);
        EXPECT(sampled.depth == 1 && sampled.frames[0] == CODE_OVERHEAD);
    }
}

struct visits {
    struct trace trace;
    struct unwound_frame last;
    size_t wanted;
};

static bool visit(const struct unwound_frame *frame, void *argument)
{
    struct visits *visits = argument;
    EXPECT(visits->trace.depth == 0 || (frame->sp == visits->last.cfa && frame->pc + 1 == visits->last.return_address));
    visits->last = *frame;
    visits->trace.frames[visits->trace.depth++] = code_at(frame->pc);
    return visits->trace.depth < visits->wanted;
}

KEPT static void check_visits(void)
{
    struct trace expected;
    TRACE_HERE(&expected);
    struct visits all = {.wanted = TRACE_MAX};
    EXPECT(unwind_each(visit, &all) && all.last.cfa == 0);
    expect_same(&all.trace, &expected, 1);
    struct visits two = {.wanted = 2};
    EXPECT(unwind_each(visit, &two) && two.trace.depth == 2);
}

TEST(frames_can_be_visited_one_by_one)
{
    call_through_every_shape(check_visits);
}

static volatile sig_atomic_t samples, cut_samples;

static void count_sample(int number, siginfo_t *info, void *context)
{
    sample(number, info, context);
    samples++;
    cut_samples += sampled.frames[sampled.depth - 1] == CODE_TRUNCATED;
}

static void use_libc(void)
{
    char text[64];
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    snprintf(text, sizeof text, "%f", (double)now.tv_nsec);
    char *copy = strdup(text);
    KEEP(copy);
    free(copy);
    struct trace trace;
    TRACE_HERE(&trace);
    EXPECT(is_whole(&trace));
}

static bool has_gaps_in_unwind_data(void)
{
#ifdef __aarch64__
    /* Before version 15, clang does not describe prologues and epilogues here. */
    if (strstr(program_invocation_short_name, "clang"))
        return true;
#endif
    return IS_SANITIZED;
}

TEST(samples_in_libc_and_in_other_walks_are_whole)
{
    handle_signal(SIGALRM, count_sample, SA_RESTART);
    use_libc();
    EXPECT(setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL) == 0);
    while (samples < 500)
        call_through_every_shape(use_libc);
    EXPECT(cut_samples == 0 || (has_gaps_in_unwind_data() && cut_samples < samples / 10));
}

#define PAINT 0x5a
#define STACK_USE_MAX 2560
#define INFERRING_STACK_USE_MAX 3584
static char *volatile handler_sp;

static void measure_walk(int number, siginfo_t *info, void *context)
{
    handler_sp = __builtin_frame_address(0);
    sample(number, info, context);
}

static void raise_signal(void)
{
    raise(SIGUSR1);
}

static void expect_stack_use(void (*shapes)(leaf_function *), int bytes_max)
{
    char *stack = memset(map_stack(STACK_SIZE), PAINT, STACK_SIZE);
    EXPECT(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK_SIZE}, NULL) == 0);
    handle_signal(SIGUSR1, measure_walk, SA_ONSTACK);
    shapes(raise_signal);
    while (*stack == PAINT)
        stack++;
    take_inferred(&sampled);
    EXPECT(is_whole(&sampled));
    /* Frames are larger without optimisation, and far larger under a sanitizer. */
    ck_assert_int_le(handler_sp - stack, bytes_max * (IS_SANITIZED ? 8 : IS_LIBRARY_OPTIMIZED ? 1 : 2));
}

/* The first walk of a process does the most: it registers modules and decodes every rule. */
TEST(walk_needs_little_stack)
{
    expect_stack_use(call_through_every_shape, STACK_USE_MAX);
}

TEST(inference_needs_little_more_stack)
{
    expect_stack_use(bare_shapes[1], INFERRING_STACK_USE_MAX);
}
