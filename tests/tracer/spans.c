/* Traced calls on the timeline. */
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <string.h>

#include "model/timeline.h"
#include "traced.h"

#define FOR_EACH_EVENT(event)                                             \
    for (const struct timeline_event *(event) = profile->timeline.events; \
         (event) < profile->timeline.events + profile->timeline.event_count; (event)++)

static PROF_NO_TRACE bool is_call_of(const struct timeline_event *event, const char *function)
{
    return event->kind == TIMELINE_CALL && strcmp(name_of(event->subject), function) == 0;
}

static PROF_NO_TRACE uint64_t count_spans(const char *function)
{
    uint64_t count = 0;
    FOR_EACH_EVENT(event)
        count += is_call_of(event, function);
    return count;
}

static PROF_NO_TRACE const struct timeline_event *only_span(const char *function)
{
    ck_assert_uint_eq(count_spans(function), 1);
    const struct timeline_event *event = profile->timeline.events;
    while (!is_call_of(event, function))
        event++;
    return event;
}

static KEPT void leaf(void)
{
    COMPUTE_STEPS(1);
}

static KEPT void calls_leaf(int times)
{
    for (int call = 0; call < times; call++)
        leaf();
}

/* Enough for the quick path, and for many chunks of the ring. */
START_TEST(every_call_is_a_span_inside_its_callers)
{
    TRACE(calls_leaf(50000), .timeline = PROF_ON, .latency = _i ? PROF_ON : PROF_OFF);
    ck_assert_uint_eq(count_spans("leaf"), 50000);
    const struct timeline_event *caller = only_span("calls_leaf");
    uint64_t previous_end = caller->start_ns;
    FOR_EACH_EVENT(event) {
        if (!is_call_of(event, "leaf"))
            continue;
        if (event->start_ns < previous_end)
            ck_abort_msg("two calls overlap");
        previous_end = event_end(event);
    }
    ck_assert_uint_le(previous_end, event_end(caller));
    ck_assert_uint_le(caller->value, profile->heading.elapsed_ns);
}
END_TEST

START_TEST(a_full_ring_keeps_the_newest_calls_and_all_counts)
{
    TRACE(calls_leaf(200000), .timeline = PROF_ON, .timeline_memory = 1 << 20);
    ck_assert_uint_eq(calls_at("leaf"), 200000);
    ck_assert_uint_gt(count_spans("leaf"), 10000);
    ck_assert_uint_lt(count_spans("leaf"), 40000);
    ck_assert_uint_eq(count_spans("calls_leaf"), 1);
}
END_TEST

START_TEST(only_timed_calls_under_the_focus_have_spans)
{
    TRACE((leaf(), calls_leaf(3)), .timeline = PROF_ON, .focus = "calls_leaf");
    ck_assert_uint_eq(count_spans("leaf"), 3);
    TRACE(calls_leaf(3), .timeline = PROF_ON, .mode = PROF_MODE_COUNT);
    ck_assert_uint_eq(count_spans("leaf"), 0);
}
END_TEST

static jmp_buf landing;

static KEPT void jumps(void)
{
    longjmp(landing, 1);
}

static KEPT void lands(void)
{
    if (!setjmp(landing))
        jumps();
    leaf();
}

START_TEST(a_call_that_was_jumped_out_of_ends)
{
    TRACE(lands(), .timeline = PROF_ON);
    ck_assert_uint_le(event_end(only_span("jumps")), only_span("leaf")->start_ns);
}
END_TEST

static sem_t entered, released;

static KEPT void *stays_open(void *unused)
{
    sem_post(&entered);
    sem_wait(&released);
    return unused;
}

static KEPT void stops(void)
{
    stop_tracing();
}

START_TEST(calls_that_are_open_at_the_stop_end_there)
{
    sem_init(&entered, 0, 0);
    sem_init(&released, 0, 0);
    start_tracing(PROF_OPTIONS(.timeline = PROF_ON));
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, stays_open, NULL), 0);
    sem_wait(&entered);
    stops();
    sem_post(&released);
    pthread_join(thread, NULL);
    ck_assert_uint_ge(event_end(only_span("stays_open")), only_span("stops")->start_ns);
}
END_TEST

void add_span_tests(Suite *suite)
{
    TCase *tests = add_traced_case(suite, "spans");
    tcase_add_loop_test(tests, every_call_is_a_span_inside_its_callers, 0, 2);
    tcase_add_test(tests, a_full_ring_keeps_the_newest_calls_and_all_counts);
    tcase_add_test(tests, only_timed_calls_under_the_focus_have_spans);
    tcase_add_test(tests, a_call_that_was_jumped_out_of_ends);
    tcase_add_test(tests, calls_that_are_open_at_the_stop_end_there);
}
