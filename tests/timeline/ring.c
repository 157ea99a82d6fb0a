/* The ring alone, with times that are made up. */
#include <string.h>

#include "runtime/event_ring.h"
#include "tests/timeline/suite.h"

#define MEMORY ((size_t)256 << 10)
#define PLACES (MEMORY / sizeof(struct ring_event))
#define NEVER_SLOW UINT64_MAX
#define SLOW 1000

static struct event_ring ring;

/* An event's subject is a function of its start, so that a torn one shows. */
static struct ring_event span(uint64_t start, uint64_t length, uint32_t source)
{
    return (struct ring_event){start, length, ~start, event_tag(source, TIMELINE_ZONE, (struct raw_context){0})};
}

/* Spans of one tick each. Returns the end. */
static uint64_t put_spans(struct ring_writer *writer, uint64_t from, uint64_t count)
{
    for (uint64_t start = from; start < from + count; start++)
        ring_put(&ring, writer, span(start, 1, 1));
    return from + count;
}

static uint64_t put_slow_block(struct ring_writer *writer, uint64_t from, uint64_t length)
{
    put_spans(writer, from, length);
    ring_keep_slow(&ring, span(from, length, 2), from);
    return from + length;
}

struct tally {
    uint64_t from, to; /* only events that start in here are counted */
    uint64_t events, start_sum, details, torn, slow_blocks, shortest_slow;
};

static void count_event(void *argument, const struct ring_event *event, uint64_t detail)
{
    struct tally *tally = argument;
    tally->torn += event->subject != ~event->start || (detail && detail != event->start);
    if (event->start < tally->from || event->start >= tally->to)
        return;
    tally->events++;
    tally->start_sum += event->start;
    tally->details += detail != 0;
}

static void count_slow_block(void *argument, const struct ring_event *block, uint64_t number)
{
    struct tally *tally = argument;
    tally->torn += block->subject != ~block->start || number != block->start;
    if (tally->slow_blocks++ == 0 || block->value < tally->shortest_slow)
        tally->shortest_slow = block->value;
}

static struct tally read_range(uint64_t from, uint64_t to, uint32_t source, bool removes)
{
    struct tally tally = {.from = from, .to = to};
    ring_read(&ring, &(struct event_reader){source, removes, count_event, count_slow_block, &tally});
    ck_assert_uint_eq(tally.torn, 0);
    return tally;
}

static struct tally look_at(uint64_t from, uint64_t to)
{
    return read_range(from, to, ANY_SOURCE, false);
}

START_TEST(the_newest_events_stay_and_the_ring_says_from_when)
{
    struct ring_writer writer = {0};
    ring_open(&ring, MEMORY, NEVER_SLOW);
    uint64_t end = put_spans(&writer, 1, PLACES / 2);
    ck_assert_uint_eq(ring.dropped_until, 0);
    end = put_spans(&writer, end, 10 * PLACES);
    ck_assert_uint_eq(look_at(ring.dropped_until, end).events, end - ring.dropped_until);
    ck_assert_uint_gt(end - ring.dropped_until, PLACES * 95 / 100);
    ck_assert_uint_le(look_at(0, end).events, PLACES);
    ck_assert_uint_eq(ring.lost, 0);
}
END_TEST

START_TEST(a_quiet_writer_does_not_shorten_the_reach)
{
    struct ring_writer busy = {0}, quiet = {0};
    ring_open(&ring, MEMORY, NEVER_SLOW);
    for (uint64_t now = 1; now < 40 * PLACES; now++) {
        put_spans(now % 61 ? &busy : &quiet, now, 1);
        if (now > 2 * PLACES && now - ring.dropped_until < PLACES * 3 / 4)
            ck_abort_msg("it reaches back over %lu events", now - ring.dropped_until);
    }
}
END_TEST

START_TEST(more_writers_than_chunks_lose_nothing)
{
    static struct ring_writer writers[1000];
    ring_open(&ring, MEMORY, NEVER_SLOW);
    for (uint64_t now = 1; now <= 3000; now++)
        put_spans(&writers[now % 1000], now, 1);
    ck_assert_uint_eq(look_at(0, UINT64_MAX).events, 3000);
}
END_TEST

START_TEST(what_is_removed_is_read_once_and_only_for_its_source)
{
    ring_open(&ring, MEMORY, SLOW);
    for (uint64_t now = 1; now <= 900; now++)
        ring_add(&ring, span(now, 1, now % 3 ? 1 : 2), now % 2 ? now : 0);
    ring_keep_slow(&ring, span(5, SLOW, 2), 5);
    struct tally first = read_range(0, UINT64_MAX, 1, true), second = read_range(0, UINT64_MAX, ANY_SOURCE, true);
    ck_assert(first.events == 600 && first.details == 300 && first.slow_blocks == 0);
    ck_assert(second.events == 300 && second.details == 150 && second.slow_blocks == 1);
    struct tally rest = look_at(0, UINT64_MAX);
    ck_assert_uint_eq(rest.events + rest.slow_blocks, 0);
}
END_TEST

START_TEST(what_happened_during_a_slow_block_outlasts_many_turns)
{
    struct ring_writer writer = {0};
    ring_open(&ring, MEMORY, SLOW);
    ring_add(&ring, span(5010, 2, 3), 5010);
    for (uint64_t now = 7000; now < 7200; now++) /* fills that chunk */
        ring_add(&ring, span(now, 1, 3), 0);
    uint64_t now = put_slow_block(&writer, 5000, 300);
    ring_put(&ring, &writer, span(5299, 2000, 3)); /* it began in the block, and ended long after */
    now = put_spans(&writer, now + 2000, 100 * PLACES);
    struct tally during = look_at(5000, 5300);
    ck_assert(during.events == 302 && during.details == 1 && during.slow_blocks == 1);
    ck_assert_uint_gt(now - ring.dropped_until, PLACES * 3 / 4);
    ck_assert(!ring.was_thinned);
}
END_TEST

START_TEST(of_too_many_slow_blocks_the_longest_stay)
{
    ring_open(&ring, MEMORY, SLOW);
    for (uint64_t number = 1; number <= 1000; number++)
        ring_keep_slow(&ring, span(10000 * number, SLOW + number * 7 % 1000, 1), 10000 * number);
    struct tally tally = look_at(0, 0);
    ck_assert_uint_eq(tally.slow_blocks, MOST_SLOW_BLOCKS);
    ck_assert_uint_eq(tally.shortest_slow, SLOW + 1000 - MOST_SLOW_BLOCKS);
    ck_assert_uint_eq(ring.slow_count, 1000);
}
END_TEST

START_TEST(when_room_is_short_the_longest_block_keeps_its_events_and_the_ring_goes_on)
{
    struct ring_writer writer = {0};
    ring_open(&ring, MEMORY, 100);
    uint64_t now = put_slow_block(&writer, 1, 350);
    for (int block = 0; block < 200; block++)
        now = put_slow_block(&writer, put_spans(&writer, now, 1000), 300);
    now = put_spans(&writer, now, 4 * PLACES);
    struct tally longest = look_at(1, 351);
    ck_assert_uint_eq(longest.events, 350);
    ck_assert_uint_gt(longest.slow_blocks, 3);
    ck_assert_uint_gt(now - ring.dropped_until, PLACES / 4);
    ck_assert_uint_eq(ring.lost, 0);
}
END_TEST

START_TEST(slow_blocks_that_overlap_leave_the_ring_room)
{
    struct ring_writer writer = {0};
    ring_open(&ring, MEMORY, 100);
    for (uint64_t now = 1000; now < 60 * PLACES; now = put_spans(&writer, now, 100)) {
        ring_keep_slow(&ring, span(now - 900, 600 + now * 7919 % 300, 2), now - 900);
        if (now > 2 * PLACES && now - ring.dropped_until < PLACES / 4)
            ck_abort_msg("it reaches back over %lu events", now - ring.dropped_until);
    }
    ck_assert_uint_eq(ring.lost, 0);
}
END_TEST

START_TEST(a_block_that_is_longer_than_the_ring_keeps_its_long_spans)
{
    struct ring_writer writer = {0};
    const uint64_t length = 20 * PLACES;
    ring_open(&ring, MEMORY, length / 2);
    ring_put(&ring, &writer, span(1, length / 4, 3));
    uint64_t now = put_slow_block(&writer, 1, length);
    put_spans(&writer, now, 3 * PLACES);
    ck_assert_uint_eq(read_range(0, UINT64_MAX, 3, false).events, 1);
    ck_assert(ring.was_thinned);
}
END_TEST

#define WRITERS 4
#define EACH_WRITES UINT64_C(50000)

static atomic_int writers_left;

static void *write_many(void *argument)
{
    struct ring_writer writer = {0};
    for (uint64_t index = 0; index < EACH_WRITES; index++) {
        uint64_t start = 1 + index * WRITERS + (uintptr_t)argument;
        if (index % 5 == 0)
            ring_add(&ring, span(start, 1, 1), start);
        else
            ring_put(&ring, &writer, span(start, 1, 1));
        if (index % 999 == 0)
            ring_keep_slow(&ring, span(start, SLOW, 2), start);
        if (index % 7001 == 0)
            ring_writer_release(&ring, &writer);
    }
    writers_left--;
    return NULL;
}

/* With room for all of them, each is read exactly once. With little, none is torn or read twice. */
START_TEST(reading_goes_on_beside_writers)
{
    const uint64_t all = WRITERS * EACH_WRITES;
    ring_open(&ring, _i == 0 ? 64 * MEMORY : MEMORY, SLOW);
    pthread_t threads[WRITERS];
    writers_left = WRITERS;
    for (uintptr_t index = 0; index < WRITERS; index++)
        threads[index] = start_thread(write_many, (void *)index);
    uint64_t events = 0, start_sum = 0;
    for (bool is_last = false; !is_last;) {
        is_last = writers_left == 0;
        struct tally tally = read_range(0, UINT64_MAX, ANY_SOURCE, true);
        events += tally.events;
        start_sum += tally.start_sum;
    }
    for (size_t index = 0; index < WRITERS; index++)
        pthread_join(threads[index], NULL);
    ck_assert_uint_le(events, all);
    ck_assert(_i == 1 || (events == all && start_sum == all * (all + 1) / 2));
}
END_TEST

static void close_ring(void)
{
    ring_close(&ring);
    memset(&ring, 0, sizeof ring);
}

void add_ring_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "ring");
    tcase_add_checked_fixture(tests, NULL, close_ring);
    tcase_add_test(tests, the_newest_events_stay_and_the_ring_says_from_when);
    tcase_add_test(tests, a_quiet_writer_does_not_shorten_the_reach);
    tcase_add_test(tests, more_writers_than_chunks_lose_nothing);
    tcase_add_test(tests, what_is_removed_is_read_once_and_only_for_its_source);
    tcase_add_test(tests, what_happened_during_a_slow_block_outlasts_many_turns);
    tcase_add_test(tests, of_too_many_slow_blocks_the_longest_stay);
    tcase_add_test(tests, when_room_is_short_the_longest_block_keeps_its_events_and_the_ring_goes_on);
    tcase_add_test(tests, slow_blocks_that_overlap_leave_the_ring_room);
    tcase_add_test(tests, a_block_that_is_longer_than_the_ring_keeps_its_long_spans);
    tcase_add_loop_test(tests, reading_goes_on_beside_writers, 0, 2);
}
