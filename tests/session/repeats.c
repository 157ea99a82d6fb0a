/* Scopes that run again. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/timeline.h"
#include "runtime/labels/labels.h"
#include "tests/session/cases.h"
#include "tests/session/log.h"

#define MS UINT64_C(1000000)

static void passes(const char *output, int count)
{
    for (int pass = 0; pass < count; pass++)
        PROFILE_CALL(output, (void)0);
}

static uint64_t passes_in(const char *path)
{
    return load_profile(path)->heading.passes;
}

START_TEST(ten_passes_write_at_once_and_later_ones_each_second)
{
    uint64_t began = 0;
    for (unsigned pass = 1; pass <= 10; pass++) {
        began = wall_ns();
        passes("a.pb.gz", 1);
        ck_assert(passes_in("a.pb.gz") == pass && !prof_is_running());
    }
    passes("a.pb.gz", 50);
    ck_assert(passes_in("a.pb.gz") == 10 || wall_ns() - began >= 1000 * MS);
    usleep(1000 * 1000);
    passes("a.pb.gz", 1);
    ck_assert_uint_eq(passes_in("a.pb.gz"), 61);
    ck_assert_uint_lt(load_profile("a.pb.gz")->heading.elapsed_ns, wall_ns() - began - 500 * MS);
}
END_TEST

KEPT static void allocate_for_request(void)
{
    void *volatile block = malloc(100);
    free(block);
}

static void *serve(void *number)
{
    char value[16];
    snprintf(value, sizeof value, "%d", (int)(intptr_t)number);
    PROFILE_LABEL("request", value);
    allocate_for_request();
    return NULL;
}

/* Each pass is added to the profile by itself, with threads and label values that no other has. */
START_TEST(threads_and_labels_of_all_passes_stay_within_the_limits_of_one)
{
    for (int pass = 0; pass < 4; pass++) {
        PROFILE_SCOPE("a.pb.gz", .collect = PROF_COLLECT_HEAP, .heap_interval = 1);
        for (int request = 0; request < 400; request++) {
            pthread_t thread;
            ck_assert_int_eq(pthread_create(&thread, NULL, serve, (void *)(intptr_t)(pass * 400 + request)), 0);
            pthread_join(thread, NULL);
        }
    }
    const prof_profile *profile = load_profile("a.pb.gz");
    ck_assert_uint_eq(profile->heading.passes, 4);
    ck_assert_uint_eq(COST(profile, ALLOC_BYTES, .function = "allocate_for_request"), 4 * 400 * 100);
    ck_assert_uint_le(profile->durations_count, MAX_VALUES_OF_KEY + 1);
    uint32_t *threads = timeline_threads(profile);
    size_t count = 0;
    for (size_t index = 0; index < profile->context_count; index++)
        count += threads[index] == index && profile->contexts[index].thread_id;
    free(threads);
    ck_assert_uint_eq(count, 1024);
}
END_TEST

static void alternate(void)
{
    for (int round = 0; round < 100; round++) {
        PROFILE_CALL("first.pb.gz", first_work(1));
        PROFILE_CALL("second.pb.gz", second_work(1));
    }
}

START_TEST(scopes_that_alternate_keep_apart_and_are_whole_at_exit)
{
    run_child(alternate);
    const prof_profile *first = load_profile("first.pb.gz");
    ck_assert(first->heading.passes == 100 && time_in(first, "first_work") > 0 && time_in(first, "second_work") == 0);
    const prof_profile *second = load_profile("second.pb.gz");
    ck_assert(second->heading.passes == 100 && time_in(second, "second_work") > 0 && !time_in(second, "first_work"));
}
END_TEST

START_TEST(a_sequence_a_result_or_a_start_makes_each_pass_its_own)
{
    passes("part-%n.pb.gz", 12);
    ck_assert(passes_in("part-1.pb.gz") == 1 && passes_in("part-12.pb.gz") == 1);
    for (int pass = 0; pass < 2; pass++) {
        prof_profile *profile;
        PROFILE_CALL("result.pb.gz", (void)0, .result = &profile);
        prof_profile_free(profile);
        ck_assert(prof_start(&PROF_OPTIONS(.output = "start.pb.gz")) == PROF_OK && prof_stop() == PROF_OK);
    }
    ck_assert(passes_in("result.pb.gz") == 1 && passes_in("start.pb.gz") == 1);
}
END_TEST

START_TEST(the_output_is_known_by_its_text_and_its_folder)
{
    char output[] = "a.pb.gz";
    passes(output, 2);
    output[0] = 'b';
    passes(output, 1);
    ck_assert(mkdir("inner", 0777) == 0 && chdir("inner") == 0);
    passes("a.pb.gz", 1);
    ck_assert_int_eq(chdir(".."), 0);
    passes("a.pb.gz", 1);
    ck_assert(passes_in("a.pb.gz") == 3 && passes_in("b.pb.gz") == 1 && passes_in("inner/a.pb.gz") == 1);
}
END_TEST

static void overwrite_scopes(void)
{
    passes("start.pb.gz", 20);
    REQUIRE(prof_start(&PROF_OPTIONS(.output = "./start.pb.gz")) == PROF_OK && prof_stop() == PROF_OK);

    passes("scope.pb.gz", 20);
    for (int pass = 0; pass < 15; pass++)
        PROFILE_CALL("scope.pb.gz", (void)0);

    passes("back.pb.gz", 20);
    for (int pass = 0; pass < 15; pass++)
        PROFILE_CALL("back.pb.gz", (void)0);
    passes("back.pb.gz", 1);

    prof_profile *profile;
    passes("written.pb.gz", 20);
    PROFILE_CALL(NULL, (void)0, .result = &profile);
    REQUIRE(prof_profile_write(profile, "written.pb.gz", NULL) == PROF_OK);
    prof_profile_free(profile);
}

START_TEST(whatever_ran_last_has_the_file_after_exit)
{
    run_child(overwrite_scopes);
    ck_assert_uint_eq(passes_in("start.pb.gz"), 1);
    ck_assert_uint_eq(passes_in("scope.pb.gz"), 15);
    ck_assert_uint_eq(passes_in("back.pb.gz"), 21);
    ck_assert_uint_eq(passes_in("written.pb.gz"), 1);
}
END_TEST

static void run_unless_short(const char *output, void (*work)(unsigned), unsigned sleep_ms)
{
    PROFILE_SCOPE(output, .min_duration = 300 * MS);
    work(10);
    usleep(sleep_ms * 1000);
}

START_TEST(a_short_pass_is_not_kept)
{
    run_unless_short("a.pb.gz", second_work, 0);
    run_unless_short("part-%n.pb.gz", second_work, 0);
    ck_assert(!file_exists("a.pb.gz") && !file_exists("part-1.pb.gz"));
    run_unless_short("a.pb.gz", first_work, 300);
    run_unless_short("part-%n.pb.gz", first_work, 300);
    ck_assert(file_exists("part-1.pb.gz") && passes_in("a.pb.gz") == 1 &&
              !time_in(load_profile("a.pb.gz"), "second_work"));

    prof_profile *profile;
    PROFILE_CALL("result.pb.gz", (void)0, .result = &profile, .min_duration = 100000 * MS);
    ck_assert(profile && !file_exists("result.pb.gz"));
    prof_profile_free(profile);
}
END_TEST

static prof_status pass_with(prof_status (*action)(void))
{
    return PROFILE_CALL("a.pb.gz", action());
}

START_TEST(a_pass_can_be_controlled_without_harm_to_the_others)
{
    assert_ok(pass_with(prof_pause));
    assert_ok(pass_with(prof_discard));
    for (int pass = 0; pass < 20; pass++)
        assert_ok(pass_with(prof_resume));
    assert_ok(pass_with(prof_discard));
    assert_ok(pass_with(prof_flush));
    ck_assert_uint_eq(passes_in("a.pb.gz"), 22);
    assert_ok(pass_with(prof_stop));
    ck_assert_uint_eq(passes_in("a.pb.gz"), 23);
}
END_TEST

static void use_many_outputs(void)
{
    char output[32];
    for (int round = 0; round < 13; round++) {
        for (int index = 0; index < 40; index++) {
            snprintf(output, sizeof output, "open-%d.pb.gz", index);
            passes(output, 1);
        }
    }
    passes("forgotten.pb.gz", 12);
    for (int index = 0; index < 300; index++) {
        snprintf(output, sizeof output, "once-%d.folded", index);
        passes(output, 1);
    }
    passes("open-0.pb.gz", 1);
}

START_TEST(past_the_caps_passes_are_written_and_a_fresh_start_says_so)
{
    run_child(use_many_outputs);
    ck_assert(passes_in("open-1.pb.gz") == 13 && passes_in("open-39.pb.gz") == 13);
    ck_assert_uint_eq(passes_in("forgotten.pb.gz"), 12);
    ck_assert(has_note(load_profile("open-0.pb.gz"), "Earlier passes are missing"));
}
END_TEST

START_TEST(a_scope_that_cannot_start_is_logged_once_and_tries_again)
{
    capture_log();
    passes("later/a.pb.gz", 5);
    ck_assert_int_eq(log_count, 1);
    ck_assert_contains(logged, "passes runs unprofiled");
    ck_assert_int_eq(mkdir("later", 0777), 0);
    passes("later/a.pb.gz", 1);
    ck_assert_uint_eq(passes_in("later/a.pb.gz"), 1);
}
END_TEST

static prof_status counted_pass(void)
{
    prof_status status;
    PROFILE_SCOPE("a.pb.gz", .status = &status);
    return status;
}

static atomic_uint admitted;

static void *contend(void *unused)
{
    for (int pass = 0; pass < 3000; pass++)
        admitted += counted_pass() == PROF_OK;
    return unused;
}

static void contend_in_threads(void)
{
    capture_log();
    pthread_t threads[4];
    for (int index = 0; index < 4; index++)
        REQUIRE(pthread_create(&threads[index], NULL, contend, NULL) == 0);
    for (int index = 0; index < 4; index++)
        pthread_join(threads[index], NULL);
    FILE *file = fopen("admitted", "we");
    REQUIRE(log_count <= 1 && file && fprintf(file, "%u", admitted) > 0 && fclose(file) == 0);
}

START_TEST(threads_share_a_scope_and_every_admitted_pass_counts)
{
    run_child(contend_in_threads);
    char *count = read_file("admitted");
    ck_assert_uint_eq(passes_in("a.pb.gz"), strtoul(count, NULL, 10));
    free(count);
}
END_TEST

void add_repeat_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "repeats");
    tcase_add_test(tests, ten_passes_write_at_once_and_later_ones_each_second);
    tcase_add_test(tests, threads_and_labels_of_all_passes_stay_within_the_limits_of_one);
    tcase_add_test(tests, scopes_that_alternate_keep_apart_and_are_whole_at_exit);
    tcase_add_test(tests, a_sequence_a_result_or_a_start_makes_each_pass_its_own);
    tcase_add_test(tests, the_output_is_known_by_its_text_and_its_folder);
    tcase_add_test(tests, whatever_ran_last_has_the_file_after_exit);
    tcase_add_test(tests, a_short_pass_is_not_kept);
    tcase_add_test(tests, a_pass_can_be_controlled_without_harm_to_the_others);
    tcase_add_test(tests, past_the_caps_passes_are_written_and_a_fresh_start_says_so);
    tcase_add_test(tests, a_scope_that_cannot_start_is_logged_once_and_tries_again);
    tcase_add_test(tests, threads_share_a_scope_and_every_admitted_pass_counts);
}
