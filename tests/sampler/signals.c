/* Samples never disturb the program, wherever they land. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "collectors/sampler/handler.h"
#include "runtime/arena.h"
#include "tests/sampler/sampling.h"

void throw_and_catch(void);

static volatile sig_atomic_t own_signals, foreign_signals;

START_TEST(no_call_is_interrupted_and_errno_stays)
{
    int disturbed = 0;
    START(.clock = _i ? PROF_CLOCK_WALL : PROF_CLOCK_CPU, .hz = 10000);
    for (int round = 0; round < 400; round++) {
        errno = ERANGE;
        COMPUTE_US(200);
        disturbed += *(volatile int *)&errno != ERANGE;
        disturbed += nanosleep(&(struct timespec){0, 100000}, NULL) != 0;
        disturbed += ppoll(NULL, 0, &(struct timespec){0, 100000}, NULL) != 0;
    }
    ck_assert_uint_gt(time_in(stop_session(), NULL), 0);
    ck_assert_int_eq(disturbed, 0);
}
END_TEST

KEPT static void *use_the_locks_of_libc(void *unused)
{
    for (uint64_t end = thread_cpu_ns() + 120 * NS_PER_MS; thread_cpu_ns() < end;) {
        void *frames[16], *library = dlopen("libresolv.so.2", RTLD_NOW);
        if (library)
            dlclose(library);
        void *volatile block = malloc(100000);
        free(block);
        backtrace(frames, 16);
        throw_and_catch();
    }
    return unused;
}

START_TEST(samples_inside_the_loader_allocator_and_unwinder_do_not_hang)
{
    START(.hz = 10000, .collect = PROF_COLLECT_TIME | PROF_COLLECT_HEAP);
    pthread_t other = start_thread(use_the_locks_of_libc, NULL);
    use_the_locks_of_libc(NULL);
    pthread_join(other, NULL);
    ck_assert_uint_gt(samples_in(stop_session(), "use_the_locks_of_libc"), 10);
}
END_TEST

START_TEST(a_signal_after_the_stop_is_harmless)
{
    sigset_t all, previous, pending;
    sigfillset(&all);
    START(.engine = engines[_i]);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    int number = engines[_i] == PROF_ENGINE_ITIMER ? SIGPROF : SIGURG;
    do
        first_job(10000);
    while (sigpending(&pending) == 0 && !sigismember(&pending, number));
    stop_session();
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    ck_assert_int_eq(raise(number), 0);
}
END_TEST

static void count_signal(int number)
{
    if (number == SIGPROF)
        own_signals++;
    else
        foreign_signals++;
}

START_TEST(the_programs_own_handlers_and_timer_keep_working)
{
    signal(SIGPROF, count_signal);
    signal(SIGURG, count_signal);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    START();
    uint64_t spent = first_job(200000);
    const prof_profile *profile = stop_session();
    assert_near(time_in(profile, "first_job"), spent, spent, 10);
    ck_assert_int_ge(own_signals, 3);
    ck_assert_int_eq(foreign_signals, 0);
    ck_assert(signal(SIGURG, SIG_DFL) == count_signal);
}
END_TEST

START_TEST(itimer_refuses_a_clash)
{
    if (_i == 0)
        signal(SIGPROF, count_signal);
    else
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {100, 0}}, NULL);
    ck_assert_int_eq(prof_start(&PROF_OPTIONS(.output = "x", .engine = PROF_ENGINE_ITIMER)), PROF_ERR_UNAVAILABLE);
    ck_assert_contains(prof_last_error(), "own SIGPROF handler");
    ck_assert_contains(prof_last_error(), "engine=timer");
    ck_assert(!prof_is_running());
}
END_TEST

START_TEST(itimer_warns_of_its_weakness)
{
    START(.engine = PROF_ENGINE_ITIMER);
    ck_assert(has_note(stop_session(), "interrupts a sleeping one"));
}
END_TEST

START_TEST(a_handler_replaced_during_the_session_is_noted)
{
    START();
    signal(SIGURG, SIG_DFL);
    uint64_t spent = first_job(100000);
    const prof_profile *profile = stop_session();
    ck_assert(has_note(profile, "replaced the handler"));
    assert_near(time_in(profile, "[unsampled]"), spent, spent, 10);
}
END_TEST

START_TEST(a_thread_that_waits_for_every_signal_never_gets_ours)
{
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGALRM);
    START();
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    first_job(50000);
    int taken = sigtimedwait(&all, NULL, &(struct timespec){0});
    stop_session();
    ck_assert_int_eq(taken, -1);
}
END_TEST

/* Queued signals would use up the limit, and the kernel would then send SIGIO, which kills. */
START_TEST(signals_do_not_pile_up_on_a_masked_thread)
{
    sigset_t only;
    sigemptyset(&only);
    START(.engine = engines[_i], .hz = 10000);
    struct rlimit usual;
    ck_assert_int_eq(getrlimit(RLIMIT_SIGPENDING, &usual), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, usual.rlim_max}), 0);
    sigaddset(&only, SIGURG);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    uint64_t spent = first_job(40000);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    setrlimit(RLIMIT_SIGPENDING, &usual);
    ck_assert_uint_gt(time_in(stop_session(), "[unsampled]"), spent / 2);
}
END_TEST

/* ---- The handler's stack ---- */

enum {
    STACK_SIZE = 1 << 18,
    PAINT = 0xa5
};

static void *take_one_empty_signal(void *unused)
{
    first_job(1);
    raise(SIGUSR1);
    return unused;
}

static void *take_samples(void *unused)
{
    first_job(60000);
    return unused;
}

static unsigned char *painted_stack;
static void *(*measured_function)(void *);

/* Paints below its own frame, so that what the thread's start and end use is not counted. */
__attribute__((no_sanitize("address"))) static void *measure_depth(void *depth)
{
    volatile unsigned char *top = (unsigned char *)__builtin_frame_address(0) - 256, *byte = painted_stack;
    while (byte < top)
        *byte++ = PAINT;
    measured_function(NULL);
    for (byte = painted_stack; *byte == PAINT;)
        byte++;
    *(size_t *)depth = (size_t)(top - byte);
    return NULL;
}

static size_t stack_used_by(void *(*function)(void *))
{
    painted_stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    measured_function = function;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, painted_stack, STACK_SIZE);
    pthread_t thread;
    size_t depth = 0;
    ck_assert_int_eq(pthread_create(&thread, &attributes, measure_depth, &depth), 0);
    pthread_join(thread, NULL);
    return depth;
}

START_TEST(the_handler_needs_little_stack)
{
    signal(SIGUSR1, count_signal);
    take_one_empty_signal(NULL); /* binds the names, which takes more stack than a signal does */
    size_t empty_handler = stack_used_by(take_one_empty_signal);
    START(.engine = engines[_i]);
    size_t ours = stack_used_by(take_samples);
    ck_assert_uint_gt(samples_in(stop_session(), "first_job"), 0);
    ck_assert_uint_le(ours, empty_handler + HANDLER_STACK_BYTES * (IS_SANITIZED ? 8 : 1));
}
END_TEST

/* The page below it is a guard. */
static void handle_on_own_stack(int number, void (*handler)(int), size_t size)
{
    size_t page = (size_t)getpagesize();
    char *mapping = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_int_eq(mprotect(mapping, page, PROT_NONE), 0);
    ck_assert_int_eq(sigaltstack(&(stack_t){.ss_sp = mapping + page, .ss_size = size}, NULL), 0);
    ck_assert_int_eq(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL), 0);
}

KEPT static void work_in_handler(int number)
{
    (void)number;
    first_job(40000);
}

START_TEST(samples_fit_on_a_tiny_alternate_stack)
{
    first_job(1); /* binds the names */
    size_t signal_frames = 2 * (size_t)sysconf(_SC_MINSIGSTKSZ);
    handle_on_own_stack(SIGUSR1, work_in_handler, signal_frames + (HANDLER_STACK_BYTES + 512) * (IS_SANITIZED ? 8 : 1));
    START(.engine = engines[_i]);
    uint64_t spent = CPU_NS_OF(raise(SIGUSR1));
    ck_assert_uint_gt(time_in_both(stop_session(), "raise", "first_job"), spent / 2);
}
END_TEST

static sigjmp_buf before_overflow;

static void recover(int number)
{
    siglongjmp(before_overflow, number);
}

/* Lingers near the end, so that a sample finds room for the kernel's frame and not for the handler's. */
KEPT static void creep_towards(const char *end)
{
    volatile char step[256];
    if ((const char *)__builtin_frame_address(0) - end < sysconf(_SC_MINSIGSTKSZ) + HANDLER_STACK_BYTES)
        first_job(5000);
    step[0] = 1;
    if (step[0])
        creep_towards(end);
    step[0] = 0;
}

static void *overflow_and_recover(void *stack)
{
    handle_on_own_stack(SIGSEGV, recover, STACK_SIZE);
    if (sigsetjmp(before_overflow, 1) == 0)
        creep_towards(stack);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    second_job(40000);
    return NULL;
}

START_TEST(a_program_may_recover_from_a_stack_overflow)
{
    skip_if(IS_SANITIZED, "a sanitizer makes stack frames larger");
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

void add_signal_tests(TCase *tests)
{
    tcase_add_loop_test(tests, no_call_is_interrupted_and_errno_stays, 0, 2);
    tcase_add_test(tests, samples_inside_the_loader_allocator_and_unwinder_do_not_hang);
    tcase_add_loop_test(tests, a_signal_after_the_stop_is_harmless, 0, ENGINES);
    tcase_add_test(tests, the_programs_own_handlers_and_timer_keep_working);
    tcase_add_loop_test(tests, itimer_refuses_a_clash, 0, 2);
    tcase_add_test(tests, itimer_warns_of_its_weakness);
    tcase_add_test(tests, a_handler_replaced_during_the_session_is_noted);
    tcase_add_test(tests, a_thread_that_waits_for_every_signal_never_gets_ours);
    tcase_add_loop_test(tests, the_handler_needs_little_stack, 0, THREAD_ENGINES);
    tcase_add_loop_test(tests, signals_do_not_pile_up_on_a_masked_thread, 0, THREAD_ENGINES);
    tcase_add_loop_test(tests, samples_fit_on_a_tiny_alternate_stack, 0, THREAD_ENGINES);
    tcase_add_loop_test(tests, a_program_may_recover_from_a_stack_overflow, 0, THREAD_ENGINES);
}
