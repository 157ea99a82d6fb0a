#include "formats/text/text.h"

#include <string.h>

#include "base/array.h"
#include "formats/values.h"
#include "tests/formats/suite.h"

#define MS UINT64_C(1000000)

static prof_profile *profile;
static struct buffer text;

static void create(void)
{
    profile = profile_create();
}

static void destroy(void)
{
    prof_profile_free(profile);
    buffer_free(&text);
}

static const char *report(struct text_options options)
{
    buffer_truncate(&text, 0);
    ck_assert_int_eq(text_report(profile, &options, &text), PROF_OK);
    return text.data;
}

/* With each run of spaces as one, so that a test need not know the widths of the columns. */
static const char *words(struct text_options options)
{
    report(options);
    size_t kept = 0;
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] != ' ' || (text.data[kept - 1] != ' ' && text.data[kept - 1] != '\n'))
            text.data[kept++] = text.data[i];
    buffer_truncate(&text, kept);
    return text.data;
}

#define ck_assert_reports(part) ck_assert_contains(words((struct text_options){0}), part)
#define ck_assert_lacks(part) ck_assert_ptr_null(strstr(words((struct text_options){0}), part))

static void add_both(const char *stack, prof_metric amount, uint64_t value, prof_metric counted, uint64_t count)
{
    sample_add(profile, stack, amount, value);
    sample_add(profile, stack, counted, count);
}

START_TEST(a_sampled_report_reads_so)
{
    add_both("/src/a.c:main:3;/src/a.c:parse:12", PROF_METRIC_TIME, 600 * MS, PROF_METRIC_SAMPLES, 600);
    add_both("/src/a.c:main:4;/src/b.c:draw:7;memcpy", PROF_METRIC_TIME, 395 * MS, PROF_METRIC_SAMPLES, 395);
    add_both("/src/a.c:main:5;rare", PROF_METRIC_TIME, 5 * MS, PROF_METRIC_SAMPLES, 5);
    profile->heading.program = profile_string(profile, "app");
    profile->heading.engine = profile_string(profile, "timer");
    profile->heading.mode = PROF_MODE_SAMPLE;
    profile->heading.clock = PROF_CLOCK_CPU;
    profile->heading.elapsed_ns = 1200 * MS;
    profile->heading.cpu_ns = 1000 * MS;
    ck_assert_str_eq(report((struct text_options){0}),
                     "libprof report\n\n"
                     "  Program   app\n"
                     "  Time      1.20 s elapsed, 1.00 s CPU\n"
                     "  Mode      sample, cpu clock\n"
                     "  Engine    timer\n"
                     "  Samples   1,000, at 1,000 Hz on average\n"
                     "\nFunctions by own time, in seconds\n\n"
                     "  samples   tottime  percent   cumtime  percent  filename:lineno(function)\n"
                     "      600  0.600000    60.0%  0.600000    60.0%  a.c:1(parse)\n"
                     "      395  0.395000    39.5%  0.395000    39.5%  memcpy\n"
                     "        5  0.005000     0.5%  0.005000     0.5%  rare\n"
                     "        0  0.000000     0.0%  1.000000   100.0%  a.c:1(main)\n"
                     "        0  0.000000     0.0%  0.395000    39.5%  b.c:1(draw)\n"
                     "\nCall tree of time, down to 1%\n\n"
                     "   total  percent   self  function\n"
                     "  1.00 s   100.0%         main  a.c\n"
                     "  600 ms    60.0%  60.0%  ├ parse  a.c\n"
                     "  395 ms    39.5%         └ draw  b.c\n"
                     "  395 ms    39.5%  39.5%    └ memcpy\n"
                     "\nHottest lines by time\n\n"
                     "    self  percent  filename:lineno(function)\n"
                     "  600 ms    60.0%  a.c:12(parse)\n");
}
END_TEST

START_TEST(recursion_counts_once_and_a_millisecond_has_its_digits)
{
    add_both("main;even", PROF_METRIC_TIME, 100000, PROF_METRIC_CALLS, 2);
    add_both("main;even;odd", PROF_METRIC_TIME, 300000, PROF_METRIC_CALLS, 4);
    add_both("main;even;odd;even", PROF_METRIC_TIME, 600000, PROF_METRIC_CALLS, 998);
    ck_assert_reports("ncalls tottime percall cumtime percall filename:lineno(function)\n"
                      "1000/2 0.000700 0.000000700 0.001000 0.000500000 even\n"
                      "4 0.000300 0.000075000 0.000900 0.000225000 odd\n"
                      "- 0.000000 - 0.001000 - main\n");
}
END_TEST

START_TEST(deep_recursion_is_one_row_of_the_tree)
{
    prof_profile_free(profile);
    profile = recursive_profile(100000, 1000);
    ck_assert_reports("100 ms 100.0% main\n100 ms 100.0% 100.0% └ walk (recursive)\n");
}
END_TEST

START_TEST(uneven_samples_show_their_error_and_not_their_number)
{
    add_both("main;late", PROF_METRIC_TIME, 200 * MS, PROF_METRIC_SAMPLES, 2);
    add_both("main;early", PROF_METRIC_TIME, 19 * MS, PROF_METRIC_SAMPLES, 190);
    ck_assert_reports("Samples 192, at 877 Hz on average; the rate varied, so they are worth 2 of equal weight\n");
    ck_assert_reports("error tottime percent cumtime percent filename:lineno(function)\n+/-11.3% 0.200000 91.3%");
    ck_assert_reports("These 192 samples are worth only 2 of equal weight");
    ck_assert_contains(words((struct text_options){.sort = SORT_CALLS}), "\n190 0.019000 8.7%");
}
END_TEST

START_TEST(queued_time_has_its_own_column)
{
    profile->heading.pid = 1;
    for (enum run_state state = 0; state < STATE_COUNT; state++)
        sample_add_in(profile, (struct context){1, "app", state, NULL, 0, 0}, "work", PROF_METRIC_TIME,
                      (state == STATE_QUEUED ? 6 : 2) * MS);
    sample_add_in(profile, (struct context){1, "app", STATE_RUNNING, NULL, 0, 0}, "work", PROF_METRIC_SAMPLES, 4);
    ck_assert_reports("Samples 4, at 1,000 Hz on average");
    ck_assert_reports("running waiting queued name\n1 10.0 ms 100.0% 2.00 ms 2.00 ms 6.00 ms app");
    ck_assert_reports("running waiting queued self function\n10.0 ms 100.0% 20.0% 20.0% 60.0% 100.0% work");
}
END_TEST

START_TEST(idle_threads_do_not_bury_the_work)
{
    sample_add_in(profile, (struct context){1, "app", STATE_RUNNING, NULL, 0, 0}, "main;work", PROF_METRIC_TIME,
                  5 * MS);
    for (uint32_t id = 2; id < 12; id++)
        sample_add_in(profile, (struct context){id, "pool", STATE_WAITING, NULL, 0, 0}, "run;poll", PROF_METRIC_TIME,
                      100 * MS);
    ck_assert_reports("filename:lineno(function)\n0.005000 100.0% 0.005000 100.0% work\n");
    ck_assert_reports("5.00 ms 100.0% 100.0% 100.0% └ work\n");
    ck_assert_reports("Call tree of time in pool (10 threads)");
    ck_assert_reports("running waiting name\n1 5.00 ms 0.5% 5.00 ms 0 ns app\n10 1.00 s 99.5% 0 ns 1.00 s pool\n");
}
END_TEST

START_TEST(heap_and_locks_have_their_units_and_sites)
{
    const char *allocating = "main;a.cpp:load:9;operator new(unsigned long)";
    add_both(allocating, PROF_METRIC_ALLOC_BYTES, 3 << 20, PROF_METRIC_ALLOC_COUNT, 1500);
    add_both(allocating, PROF_METRIC_LIVE_BYTES, 1536, PROF_METRIC_LIVE_COUNT, 1);
    add_both("main;a.cpp:save:20;__gthread_mutex_lock", PROF_METRIC_LOCK_WAIT, 42 * MS, PROF_METRIC_LOCK_COUNT, 7);
    ck_assert_reports("Heap 3.00 MiB allocated in 1,500 blocks, 1.50 KiB live in 1 block\n");
    ck_assert_reports("Locks 42.0 ms of waiting, 7 waits\n");
    ck_assert_reports("blocks total percent filename:lineno(function)\n1,500 3.00 MiB 100.0% a.cpp:9(load)\n");
    ck_assert_reports("\n1 1.50 KiB 100.0% 1.50 KiB 100.0% operator new(unsigned long)\n... and 2 more");
    ck_assert_reports("waits total percent filename:lineno(function)\n7 42.0 ms 100.0% a.cpp:20(save)\n");
    ck_assert_ptr_null(strstr(report((struct text_options){.metric = "lock_wait"}), "by own live bytes"));
}
END_TEST

START_TEST(the_heading_has_the_peak_and_its_time)
{
    profile->heading.start_unix_ns = SAMPLE_START_NS;
    sample_add(profile, "main;load", PROF_METRIC_PEAK_BYTES, 3 << 20);
    ck_assert_reports("3.00 MiB, the sum of several peaks");
    profile->processes[0].peak_unix_ns = SAMPLE_START_NS + 1500 * MS;
    ck_assert_reports("3.00 MiB, 1.50 s from the start (12:00:01.500 UTC)\n");
}
END_TEST

START_TEST(a_lock_has_its_waiters_and_holders)
{
    struct label table = {LOCK_KEY, "table_lock"}, queue = {LOCK_KEY, "queue_lock"};
    struct context of_table = {.labels = &table, .label_count = 1}, of_queue = {.labels = &queue, .label_count = 1};
    sample_add_in(profile, of_queue, "main;a.c:pop:5", PROF_METRIC_LOCK_WAIT, 10 * MS);
    sample_add_in(profile, of_queue, STILL_HELD_NAME, PROF_METRIC_LOCK_BLAME, 10 * MS);
    sample_add_in(profile, of_table, "main;a.c:get:20;__gthread_mutex_lock", PROF_METRIC_LOCK_WAIT, 40 * MS);
    sample_add_in(profile, of_table, "main;a.c:get:20", PROF_METRIC_LOCK_COUNT, 7);
    sample_add_in(profile, of_table, "work;a.c:put:31", PROF_METRIC_LOCK_BLAME, 10 * MS);
    sample_add_in(profile, of_table, "work;a.c:grow:44", PROF_METRIC_LOCK_BLAME, 30 * MS);
    ck_assert_reports("table_lock: 40.0 ms of waiting (80.0%) in 7 waits\ntotal percent filename:lineno(function)\n"
                      "waiters 40.0 ms 100.0% a.c:20(get)\nholders 30.0 ms 75.0% a.c:44(grow)\n"
                      "10.0 ms 25.0% a.c:31(put)\n\nqueue_lock: 10.0 ms");
    ck_assert_lacks("Labels by");
}
END_TEST

START_TEST(a_likely_wrapper_is_pointed_out)
{
    sample_add(profile, "main;load;a.c:read_all:3", PROF_METRIC_LIVE_BYTES, 100);
    sample_add(profile, "main;save;a.c:read_all:3", PROF_METRIC_LIVE_BYTES, 100);
    ck_assert_lacks("--hide");
    sample_add(profile, "main;load;zrealloc;try_resize", PROF_METRIC_LIVE_BYTES, 150);
    sample_add(profile, "main;save;zrealloc;try_resize", PROF_METRIC_LIVE_BYTES, 50);
    ck_assert_reports("50.0% of this is charged to what looks like wrappers of the allocator");
    ck_assert_reports("prof report FILE --hide zrealloc --hide try_resize\n");
    sample_add(profile, "main;draw;a.c:read_all:3", PROF_METRIC_LIVE_BYTES, 100);
    sample_add(profile, "main;quit;a.c:read_all:3", PROF_METRIC_LIVE_BYTES, 100);
    ck_assert_reports("prof report FILE --hide read_all --hide zrealloc");
}
END_TEST

START_TEST(functions_and_labels_have_their_percentiles)
{
    struct label route = {"route", "/cart"};
    struct duration_bucket buckets[] = {{1 * MS, 90}, {5 * MS, 7}, {20 * MS, 3}};
    sample_add_in(profile, (struct context){.labels = &route, .label_count = 1}, "serve", PROF_METRIC_TIME, 150 * MS);
    sample_add(profile, "idle", PROF_METRIC_TIME, 50 * MS);
    profile_add_durations(profile, &(struct durations){.label = route, 25 * MS, buckets, 3});
    uint32_t serve = node_function(profile, sample_node(profile, "serve"));
    profile_add_durations(profile, &(struct durations){.function = serve, {"", ""}, 6 * MS, buckets, 2});
    ck_assert_reports(
        "p99 max label\n150 ms 75.0% 100 1.00 ms 5.00 ms 20.0 ms 25.0 ms route=/cart (100.0% in serve)\n");
    ck_assert_reports("max filename:lineno(function)\n97 1.00 ms 5.00 ms 6.00 ms 6.00 ms serve\n");
}
END_TEST

START_TEST(long_names_are_short_unless_asked_for)
{
    static const char name[] = "void sort<list<int, allocator<int> >, less<list<int> > >(list<int>&)";
    sample_add(profile, name, PROF_METRIC_TIME, MS);
    ck_assert_reports("100.0% sort\n");
    ck_assert_lacks("list<");
    ck_assert_contains(report((struct text_options){.full_names = true}), name);
}
END_TEST

START_TEST(a_file_lists_every_function)
{
    for (unsigned i = 1; i <= 40; i++)
        sample_add(profile, format_count(i).text, PROF_METRIC_TIME, i * MS);
    ck_assert_reports("... and 10 more, with 6.7% of their own\n");
    ck_assert_contains(words((struct text_options){.appendix = true}), "\n0.001000 0.1% 0.001000 0.1% 1\n");
}
END_TEST

static const struct {
    const char *stack;
    uint64_t samples, elapsed_ms;
    prof_mode mode;
    const char *note, *cure;
} weaknesses[] = {
    {"main", 25, 100, PROF_MODE_SAMPLE, "only 25 samples, a share of the time may be off by 20 points", "raise hz"},
    {"main", 100, 400, PROF_MODE_SAMPLE, "Only 25.0% of the elapsed time", "clock=wall"},
    {"main", 100, 100, PROF_MODE_TRACE, "includes callees that were built without", "mode=count"},
    {OVERFLOW_NAME, 100, 100, PROF_MODE_SAMPLE, "[overflow] holds 100.0% of the time", "raise max_memory"},
    {UNSAMPLED_NAME, 100, 100, PROF_MODE_SAMPLE, "[unsampled] holds 100.0%", "raise hz"},
    {TRUNCATED_NAME ";leaf", 100, 100, PROF_MODE_SAMPLE, "[truncated] holds 100.0%", "totals are too low.\n"},
};

START_TEST(each_weakness_has_one_note_with_its_cure)
{
    add_both(weaknesses[_i].stack, PROF_METRIC_TIME, 100 * MS, PROF_METRIC_SAMPLES, weaknesses[_i].samples);
    profile->heading.mode = weaknesses[_i].mode;
    profile->heading.engine = profile_string(profile, "perf");
    profile->heading.clock = PROF_CLOCK_CPU;
    profile->heading.elapsed_ns = weaknesses[_i].elapsed_ms * MS;
    profile->heading.cpu_ns = 100 * MS;
    ck_assert_reports("Notes 1, below");
    ck_assert_reports(weaknesses[_i].note);
    ck_assert_reports(weaknesses[_i].cure);
}
END_TEST

START_TEST(advice_is_only_what_can_be_followed)
{
    uint32_t module = profile_module(profile, (struct module){_i ? "/home/me/app" : "/usr/bin/xz", ""});
    uint32_t function = profile_function(profile, (struct function){.name = "leaf", .module = module});
    uint32_t leaf = profile_node(profile, sample_node(profile, TRUNCATED_NAME),
                                 profile_frame(profile, (struct frame){.function = function}));
    profile_add(profile, leaf, 0, profile_metric(profile, PROF_METRIC_TIME, false), MS);
    profile_add(profile, leaf, 0, profile_metric(profile, PROF_METRIC_SAMPLES, false), 9);
    profile->heading.engine = profile_string(profile, "perf");
    profile_note_on(profile, NOTE_RATE, _i ? "" : "The kernel allows no higher rate.");
    profile_note_on(profile, NOTE_OTHER,
                    _i ? "/home/me/app is stripped. Build it with -g." : "/usr/bin/xz is stripped. Build it with -g.");
    const char *all = words((struct text_options){0});
    ck_assert_int_eq(strstr(all, "build it with") != NULL, _i);
    ck_assert_contains(all, _i ? "is stripped. Build it" : "is stripped.\n");
    ck_assert_int_eq(strstr(all, "raise hz") != NULL, _i);
}
END_TEST

START_TEST(a_named_cause_gets_no_second_guess)
{
    add_both("main", PROF_METRIC_TIME, MS, PROF_METRIC_SAMPLES, _i ? 9 : 100);
    sample_add(profile, UNSAMPLED_NAME, PROF_METRIC_TIME, MS);
    profile->heading.engine = profile_string(profile, "perf");
    profile_note_on(profile, _i ? NOTE_UNSAMPLED : NOTE_WAITING, _i ? "Lower hz." : "Waits are under [unsampled].");
    ck_assert_lacks("raise hz");
    ck_assert_lacks("no sample could be taken");
}
END_TEST

START_TEST(an_empty_profile_gives_its_time_and_a_hint)
{
    profile_metric(profile, PROF_METRIC_SAMPLES, false);
    profile->heading.elapsed_ns = 1500;
    ck_assert_reports("Nothing was recorded in 1.50 us. The scope was empty, or too short to sample. Repeat the work");
    ck_assert_lacks("Functions");
}
END_TEST

START_TEST(a_diff_shows_both_directions_and_the_notes_of_both_sides)
{
    prof_profile *new = profile_create();
    sample_add(profile, "main;load", PROF_METRIC_LIVE_BYTES, 4096);
    sample_add(new, "main;load", PROF_METRIC_LIVE_BYTES, 1024);
    sample_add(new, "main;leak", PROF_METRIC_LIVE_BYTES, 2 << 20);
    profile_note_on(new, NOTE_OTHER, "Rough.");
    struct diff diff;
    ck_assert_int_eq(diff_build(profile, new, NULL, &diff), PROF_OK);
    ck_assert_int_eq(text_diff(&diff, &(struct text_options){0}, &text), PROF_OK);
    ck_assert_contains(text.data, "0 B  2.00 MiB  +2.00 MiB      new     +2.00 MiB  leak\n\nLess, by own live bytes");
    ck_assert_contains(text.data, "-3.00 KiB   -75.0%     -3.00 KiB  load\n\nNotes\n\n  - New: Rough.\n");
    diff_free(&diff);
    prof_profile_free(new);
}
END_TEST

START_TEST(values_round_into_the_next_unit)
{
    ck_assert_str_eq(format_fraction(0.25, UNIT_COUNT).text, "0.250");
    ck_assert_str_eq(format_fraction(12.46, UNIT_NANOSECONDS).text, "12.5 ns");
    ck_assert_str_eq(format_change(-1234.6, UNIT_COUNT).text, "-1,235");
    ck_assert_str_eq(format_duration(999).text, "999 ns");
    ck_assert_str_eq(format_duration(9996).text, "10.0 us");
    ck_assert_str_eq(format_duration(999600).text, "1.00 ms");
    ck_assert_str_eq(format_duration(INT64_MAX).text, "9,223,372,037 s");
    ck_assert_str_eq(format_bytes(1023).text, "1.00 KiB");
    ck_assert_str_eq(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    ck_assert_str_eq(format_percent(1, 0).text, "0.0%");
}
END_TEST

START_TEST(the_start_up_of_libc_is_folded)
{
    static const char *const stacks[] = {
        "_start;__libc_start_main;__libc_start_call_main;main;parse",
        "app+0x1040;__libc_start_main;libc.so.6+0x271ca;main;parse",
        "__clone3;start_thread;work",
        "libc.so.6+0x108000;libc.so.6+0x88000;work",
        "_start;__libc_start_main",
        "clone;copy;start_thread",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(stacks); i++)
        sample_add(profile, stacks[i], PROF_METRIC_TIME, (6 - i) * MS);
    const char *tree = strstr(words((struct text_options){.sort = SORT_TOTAL}), "total percent self function");
    ck_assert_contains(tree, "function\n11.0 ms 52.4% main\n11.0 ms 52.4% 52.4% └ parse\n7.00 ms 33.3% 33.3% work\n"
                             "2.00 ms 9.5% 9.5% __libc_start_main\n1.00 ms 4.8% clone\n");
    ck_assert_contains(tree, "└ start_thread");
    ck_assert_ptr_null(strstr(text.data, "clone3"));
    ck_assert_contains(words((struct text_options){.function = "main"}), "__libc_start_call_main");
}
END_TEST

void add_text_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "text");
    tcase_add_checked_fixture(tests, create, destroy);
    tcase_add_test(tests, a_sampled_report_reads_so);
    tcase_add_test(tests, recursion_counts_once_and_a_millisecond_has_its_digits);
    tcase_add_test(tests, deep_recursion_is_one_row_of_the_tree);
    tcase_add_test(tests, uneven_samples_show_their_error_and_not_their_number);
    tcase_add_test(tests, the_start_up_of_libc_is_folded);
    tcase_add_test(tests, queued_time_has_its_own_column);
    tcase_add_test(tests, idle_threads_do_not_bury_the_work);
    tcase_add_test(tests, heap_and_locks_have_their_units_and_sites);
    tcase_add_test(tests, the_heading_has_the_peak_and_its_time);
    tcase_add_test(tests, a_lock_has_its_waiters_and_holders);
    tcase_add_test(tests, a_likely_wrapper_is_pointed_out);
    tcase_add_test(tests, functions_and_labels_have_their_percentiles);
    tcase_add_test(tests, long_names_are_short_unless_asked_for);
    tcase_add_test(tests, a_file_lists_every_function);
    tcase_add_loop_test(tests, each_weakness_has_one_note_with_its_cure, 0, ARRAY_LENGTH(weaknesses));
    tcase_add_loop_test(tests, advice_is_only_what_can_be_followed, 0, 2);
    tcase_add_loop_test(tests, a_named_cause_gets_no_second_guess, 0, 2);
    tcase_add_test(tests, an_empty_profile_gives_its_time_and_a_hint);
    tcase_add_test(tests, a_diff_shows_both_directions_and_the_notes_of_both_sides);
    tcase_add_test(tests, values_round_into_the_next_unit);
}
