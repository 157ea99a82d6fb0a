/* More than one stack on a thread: coroutines and signal handlers. */
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "traced.h"

#define COROUTINES 300
#define STACK_BYTES (32 * 1024)

static ucontext_t scheduler, coroutines[COROUTINES];
static int current, turns;
static uint64_t work_us, produced_ns, consumed_ns;

static KEPT void yield(void)
{
    swapcontext(&coroutines[current], &scheduler);
}

static KEPT void produce(void)
{
    yield();
    if (work_us)
        produced_ns += CPU_NS_OF(COMPUTE_US(3 * work_us));
}

static KEPT void consume(void)
{
    if (work_us)
        consumed_ns += CPU_NS_OF(COMPUTE_US(work_us));
    yield();
}

static KEPT void producer(void)
{
    for (int turn = 0; turn < turns; turn++)
        produce();
}

static KEPT void consumer(void)
{
    for (int turn = 0; turn < turns; turn++)
        consume();
}

static KEPT void between_turns(void)
{
    COMPUTE_STEPS(1);
}

static KEPT void schedule(int count)
{
    static char stacks[COROUTINES][STACK_BYTES];
    for (current = 0; current < count; current++) {
        getcontext(&coroutines[current]);
        coroutines[current].uc_stack = (stack_t){.ss_sp = stacks[current], .ss_size = STACK_BYTES};
        coroutines[current].uc_link = &scheduler;
        makecontext(&coroutines[current], current % 2 ? consumer : producer, 0);
    }
    for (int turn = 0; turn <= turns; turn++) {
        for (current = 0; current < count; current++) {
            swapcontext(&scheduler, &coroutines[current]);
            if (turn % 2)
                between_turns();
        }
    }
}

START_TEST(each_coroutine_keeps_its_parents_and_time)
{
    turns = 10;
    work_us = 500;
    TRACE(schedule(2));
    assert_time(self_at("producer;produce", PROF_METRIC_TIME), produced_ns);
    assert_time(self_at("consumer;consume", PROF_METRIC_TIME), consumed_ns);
    /* Its own time, the first touch of the stacks included, is within what the coroutines did not use. */
    ck_assert_uint_le(time_at("schedule"), profile->heading.cpu_ns - (produced_ns + consumed_ns) / 20 * 19);
}
END_TEST

START_TEST(many_coroutines_are_counted_exactly)
{
    turns = 20;
    TRACE(schedule(COROUTINES), .mode = _i);
    const uint64_t each = COROUTINES / 2 * 20;
    ck_assert_uint_eq(calls_at("producer;produce;yield"), each);
    ck_assert_uint_eq(calls_at("consumer;consume;yield"), each);
    ck_assert_uint_eq(calls_at("schedule;between_turns"), each);
    ck_assert_uint_eq(total_at("producer", PROF_METRIC_CALLS), 2 * each + COROUTINES / 2);
    ck_assert_uint_eq(sum_of(PROF_METRIC_CALLS), 5 * each + COROUTINES + 1);
}
END_TEST

static volatile sig_atomic_t signals, signals_wanted, jumps_out, nap_us;
static volatile uint64_t handler_ns, ticks;
static sigjmp_buf landing;

/* One at a time: on a slow machine a repeating alarm would leave no time between its handlers. */
static PROF_NO_TRACE void set_alarm(void)
{
    if (signals < signals_wanted)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 150}}, NULL);
}

static KEPT void in_handler(void)
{
    signals++;
    if (work_us)
        handler_ns += CPU_NS_OF(COMPUTE_US(work_us); if (nap_us) usleep((useconds_t)nap_us));
}

static KEPT void handler(int number)
{
    (void)number;
    in_handler();
    if (jumps_out)
        siglongjmp(landing, 1);
    set_alarm();
}

static KEPT void tick(void)
{
    ticks++;
}

/* Most of its time is in the hooks, and so that is where most signals land. */
static KEPT void tick_until(int wanted)
{
    signals_wanted = wanted;
    (void)sigsetjmp(landing, true);
    set_alarm();
    while (signals < signals_wanted)
        tick();
    between_turns();
}

enum handler_stack {
    SAME_STACK,
    STACK_BELOW,
    STACK_ABOVE
};

static PROF_NO_TRACE void install_handler(enum handler_stack where, char *above)
{
    static char below[2 * STACK_BYTES];
    stack_t stack = {.ss_sp = where == STACK_ABOVE ? above : below, .ss_size = sizeof below};
    ck_assert_int_eq(sigaltstack(&stack, NULL), 0);
    struct sigaction action = {.sa_handler = handler, .sa_flags = where == SAME_STACK ? 0 : SA_ONSTACK};
    ck_assert_int_eq(sigaction(SIGALRM, &action, NULL), 0);
}

static PROF_NO_TRACE void remove_signal_stack(void)
{
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

START_TEST(signal_handlers_are_counted_exactly)
{
    char above[2 * STACK_BYTES];
    install_handler(_i / 2, above);
    TRACE(tick_until(200), .mode = _i % 2 ? PROF_MODE_COUNT : PROF_MODE_TRACE);
    remove_signal_stack();
    ck_assert_uint_eq(calls_at("tick_until;tick"), ticks);
    ck_assert_uint_eq(calls_at("handler;in_handler"), signals);
    ck_assert_uint_eq(total_at("handler", PROF_METRIC_CALLS), 2 * signals);
    ck_assert_uint_eq(calls_at("tick_until;between_turns"), 1);
    ck_assert_uint_eq(total_at("tick_until", PROF_METRIC_CALLS), ticks + 2 * signals + 2);
}
END_TEST

START_TEST(a_handler_keeps_its_own_time)
{
    work_us = 300;
    install_handler(SAME_STACK, NULL);
    TRACE(tick_until(200));
    assert_time(time_at("handler;in_handler"), handler_ns);
    /* Counted twice, it would push the sum past what the thread has used. */
    assert_time(sum_of(PROF_METRIC_TIME) + profile->heading.overhead_ns, profile->heading.cpu_ns);
}
END_TEST

START_TEST(a_handler_that_waits_is_counted_once)
{
    work_us = 300;
    nap_us = 2000;
    install_handler(SAME_STACK, NULL);
    TRACE(tick_until(30), .clock = PROF_CLOCK_WALL);
    ck_assert_uint_ge(time_at("handler;in_handler"), (uint64_t)signals * (uint64_t)nap_us * 1000);
    ck_assert_uint_le(sum_of(PROF_METRIC_TIME), profile->heading.elapsed_ns / 20 * 21);
}
END_TEST

/* A call that a jump cuts short may have been counted before or after its body ran. */
START_TEST(a_handler_may_jump_out_of_a_hook)
{
    char above[2 * STACK_BYTES];
    jumps_out = true;
    install_handler(_i, above);
    TRACE(tick_until(200));
    remove_signal_stack();
    ck_assert_uint_eq(calls_at("handler;in_handler"), signals);
    ck_assert_uint_eq(calls_at("tick_until;tick"), calls_at("tick"));
    ck_assert_uint_ge(calls_at("tick"), ticks);
    ck_assert_uint_le(calls_at("tick"), ticks + signals);
    ck_assert_uint_eq(calls_at("tick_until;between_turns"), 1);
}
END_TEST

static KEPT void raise_and_tick(void)
{
    if (sigsetjmp(landing, true) == 0)
        raise(SIGALRM);
    tick();
}

START_TEST(a_handler_may_jump_back_from_any_stack)
{
    char above[2 * STACK_BYTES];
    jumps_out = true;
    install_handler(_i, above);
    TRACE(raise_and_tick());
    remove_signal_stack();
    ck_assert_uint_eq(calls_at("raise_and_tick;handler;in_handler"), 1);
    ck_assert_uint_eq(calls_at("raise_and_tick;tick"), 1);
}
END_TEST

static KEPT int errno_after_calls(void)
{
    errno = EDOM;
    for (int call = 0; call < 100000; call++)
        tick();
    return errno;
}

START_TEST(hooks_keep_errno)
{
    int found = 0;
    TRACE(found = errno_after_calls());
    ck_assert_int_eq(found, EDOM);
}
END_TEST

void add_stack_tests(Suite *suite)
{
    TCase *tests = add_traced_case(suite, "stacks");
    tcase_add_test(tests, each_coroutine_keeps_its_parents_and_time);
    tcase_add_loop_test(tests, many_coroutines_are_counted_exactly, PROF_MODE_TRACE, PROF_MODE_COUNT + 1);
    tcase_add_loop_test(tests, signal_handlers_are_counted_exactly, 0, 2 * (STACK_ABOVE + 1));
    tcase_add_test(tests, a_handler_keeps_its_own_time);
    tcase_add_test(tests, a_handler_that_waits_is_counted_once);
    tcase_add_loop_test(tests, a_handler_may_jump_out_of_a_hook, SAME_STACK, STACK_ABOVE + 1);
    tcase_add_loop_test(tests, a_handler_may_jump_back_from_any_stack, SAME_STACK, STACK_ABOVE + 1);
    tcase_add_test(tests, hooks_keep_errno);
}
