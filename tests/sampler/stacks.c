/* No sample writes to a stack that may be too small, and the program's alternate stacks work as they did. */
#include <errno.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime/arena.h"
#include "runtime/call_on_stack.h"
#include "tests/sampler/sampling.h"

enum {
    STACK_SIZE = 1 << 18,
    PAINT = 0xa5
};

static _Alignas(64) unsigned char painted[STACK_SIZE];

/* The top `size` bytes are a stack, and the rest its neighbour. */
static stack_t paint_stack(size_t size)
{
    memset(painted, PAINT, sizeof painted);
    return (stack_t){.ss_sp = painted + sizeof painted - size, .ss_size = size};
}

__attribute__((no_sanitize("address"))) static size_t bytes_written(void)
{
    size_t intact = 0;
    while (intact < sizeof painted && painted[intact] == PAINT)
        intact++;
    return sizeof painted - intact;
}

KEPT static void compute_in_place(void *unused)
{
    (void)unused;
    COMPUTE_US(50000);
}

static void *compute_on_tiny_stack(void *unused)
{
    paint_stack(0);
    call_on_stack(compute_in_place, NULL, painted + sizeof painted);
    return unused;
}

static sem_t go;

/* Its first signal comes while it is on its own stack. */
static void *be_sampled_then_compute(void *unused)
{
    sem_wait(&go);
    first_job(40000);
    return compute_on_tiny_stack(unused);
}

START_TEST(no_sample_writes_to_the_stack_that_it_interrupts)
{
    enum {
        CALLER,
        NEW_THREAD,
        OLDER_THREAD
    } who = _i / ENGINES;
    sem_init(&go, 0, 0);
    pthread_t thread = who == OLDER_THREAD ? start_thread(be_sampled_then_compute, NULL) : 0;
    usleep(2000);
    START(.engine = engines[_i % ENGINES]);
    sem_post(&go);
    if (who == CALLER)
        compute_on_tiny_stack(NULL);
    else
        pthread_join(who == NEW_THREAD ? start_thread(compute_on_tiny_stack, NULL) : thread, NULL);
    ck_assert_uint_gt(samples_in(stop_session(), "compute_in_place"), 0);
    ck_assert_uint_le(bytes_written(), 256);
}
END_TEST

/* ---- The program's alternate stacks ---- */

static stack_t seen_in_handler;
static uintptr_t handler_frame;
static int error_of_change;

KEPT static void work_in_handler(int number)
{
    (void)number;
    handler_frame = (uintptr_t)__builtin_frame_address(0);
    sigaltstack(NULL, &seen_in_handler);
    error_of_change = sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0 ? 0 : errno;
    COMPUTE_US(40000);
}

static void handle_on_stack(int number, void (*handler)(int), const stack_t *stack)
{
    ck_assert_int_eq(sigaltstack(stack, NULL), 0);
    ck_assert_int_eq(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL), 0);
}

static void assert_stack_is(stack_t found, stack_t expected, int flags)
{
    ck_assert_ptr_eq(found.ss_sp, expected.ss_sp);
    ck_assert_uint_eq(found.ss_size, expected.ss_size);
    ck_assert_int_eq(found.ss_flags, flags);
}

static stack_t current_stack(void)
{
    stack_t current;
    ck_assert_int_eq(sigaltstack(NULL, &current), 0);
    return current;
}

START_TEST(a_program_without_an_alternate_stack_sees_none)
{
    handle_on_stack(SIGUSR1, work_in_handler, &(stack_t){.ss_flags = SS_DISABLE});
    START();
    assert_stack_is(current_stack(), (stack_t){0}, SS_DISABLE);
    raise(SIGUSR1);
    ck_assert_int_eq(sigaltstack(&(stack_t){.ss_sp = painted, .ss_size = 100}, NULL), -1);
    ck_assert_int_eq(errno, ENOMEM);
    ck_assert_uint_gt(samples_in(stop_session(), "work_in_handler"), 0);
    assert_stack_is(seen_in_handler, (stack_t){0}, SS_DISABLE);
    ck_assert_int_eq(error_of_change, 0);
    assert_stack_is(current_stack(), (stack_t){0}, SS_DISABLE);
}
END_TEST

/* The stack is set before the start, or after it. Returns the profile. */
static const prof_profile *raise_on_stack(stack_t stack, bool is_set_first)
{
    /* A sanitizer has set a tight one, which would keep samples out of every such handler. */
    ck_assert_int_eq(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL), 0);
    if (is_set_first)
        handle_on_stack(SIGUSR1, work_in_handler, &stack);
    START();
    if (!is_set_first)
        handle_on_stack(SIGUSR1, work_in_handler, &stack);
    first_job(20000);
    raise(SIGUSR1);
    assert_stack_is(current_stack(), stack, 0);
    assert_stack_is(seen_in_handler, stack, SS_ONSTACK);
    ck_assert_int_eq(error_of_change, EPERM);
    struct sigaction action;
    ck_assert(sigaction(SIGUSR1, NULL, &action) == 0 && sigisemptyset(&(sigset_t){{action.sa_mask.__val[0]}}));
    const prof_profile *profile = stop_session();
    ck_assert_uint_gt(samples_in(profile, "first_job"), 0);
    return profile;
}

START_TEST(a_tiny_alternate_stack_is_never_written_to)
{
    raise_on_stack(paint_stack((size_t)sysconf(_SC_MINSIGSTKSZ) + 1024), _i);
    ck_assert_uint_eq(bytes_written(), 0);
}
END_TEST

START_TEST(no_sample_lands_on_a_handler_whose_stack_is_tight)
{
    stack_t stack = paint_stack(48 << 10);
    const prof_profile *profile = raise_on_stack(stack, _i);
    ck_assert_uint_lt(handler_frame - (uintptr_t)stack.ss_sp, stack.ss_size);
    ck_assert_uint_eq(samples_in(profile, "work_in_handler"), 0);
}
END_TEST

START_TEST(a_handler_on_an_ample_stack_is_sampled_there)
{
    stack_t stack = paint_stack(STACK_SIZE / 2);
    const prof_profile *profile = raise_on_stack(stack, _i);
    ck_assert_uint_lt(handler_frame - (uintptr_t)stack.ss_sp, stack.ss_size);
    ck_assert_uint_gt(time_in_both(profile, "raise", "work_in_handler"), 0);
}
END_TEST

START_TEST(a_sample_leaves_little_but_the_kernels_frame_on_the_programs_stack)
{
    stack_t stack = paint_stack(STACK_SIZE / 2);
    ck_assert_int_eq(sigaltstack(&stack, NULL), 0);
    START(.engine = engines[_i]);
    first_job(40000);
    ck_assert_uint_gt(samples_in(stop_session(), "first_job"), 0);
    ck_assert_uint_le(bytes_written(), (size_t)sysconf(_SC_MINSIGSTKSZ) + (IS_SANITIZED ? 4096 : 1024));
}
END_TEST

/* ---- Overflows ---- */

static sigjmp_buf before_overflow;

static void recover(int number)
{
    siglongjmp(before_overflow, number);
}

/* Lingers near the end, so that a sample finds room for no signal frame. */
KEPT static void creep_towards(const char *end)
{
    volatile char step[256];
    if ((const char *)__builtin_frame_address(0) - end < sysconf(_SC_MINSIGSTKSZ))
        COMPUTE_US(2000);
    step[0] = 1;
    if (step[0])
        creep_towards(end);
    step[0] = 0;
}

static void *overflow_and_recover(void *stack)
{
    stack_t alternate = paint_stack(STACK_SIZE);
    handle_on_stack(SIGSEGV, recover, &alternate);
    if (sigsetjmp(before_overflow, 1) == 0)
        creep_towards(stack);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    second_job(40000);
    return NULL;
}

START_TEST(a_program_may_recover_from_a_stack_overflow)
{
    size_t page = (size_t)getpagesize();
    char *guard = mmap(NULL, page + STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_int_eq(mprotect(guard, page, PROT_NONE), 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, guard + page, STACK_SIZE);
    pthread_t thread;
    START(.engine = engines[_i], .hz = 1000);
    ck_assert_int_eq(pthread_create(&thread, &attributes, overflow_and_recover, guard + page), 0);
    pthread_join(thread, NULL);
    ck_assert_uint_gt(samples_in(stop_session(), "second_job"), 0);
    ck_assert_uint_eq(arena_bytes_in_use(), 0); /* a handler that never left would keep them */
}
END_TEST

void add_stack_tests(TCase *tests)
{
    tcase_add_loop_test(tests, no_sample_writes_to_the_stack_that_it_interrupts, 0, 3 * ENGINES);
    tcase_add_test(tests, a_program_without_an_alternate_stack_sees_none);
    tcase_add_loop_test(tests, a_tiny_alternate_stack_is_never_written_to, 0, 2);
    tcase_add_loop_test(tests, no_sample_lands_on_a_handler_whose_stack_is_tight, 0, 2);
    tcase_add_loop_test(tests, a_handler_on_an_ample_stack_is_sampled_there, 0, 2);
    tcase_add_loop_test(tests, a_sample_leaves_little_but_the_kernels_frame_on_the_programs_stack, 0, THREAD_ENGINES);
    tcase_add_loop_test(tests, a_program_may_recover_from_a_stack_overflow, 0, THREAD_ENGINES);
}
