#include "exporters/rotation.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "exporters/file_name.h"
#include "tests/model/sample.h"
#include "tests/support/support.h"

static prof_profile *profile;
static struct rotation rotation;
static char last[256]; /* the name of the file written last */
static unsigned warnings;

static void count_warning(prof_log_level level, const char *message, void *context)
{
    (void)level, (void)message, (void)context;
    warnings++;
}

static void set_up(void)
{
    profile = profile_create();
    sample_add(profile, "main", PROF_METRIC_TIME, 7000);
    prof_set_logger(count_warning, NULL);
    umask(0);
}

static void tear_down(void)
{
    prof_profile_free(profile);
    rotation_close(&rotation);
}

static void reopen(const char *output, const char *format, uint64_t keep)
{
    rotation_close(&rotation);
    prof_status status =
        rotation_open(&(struct file_request){output, NULL, format, FILE_PRIVATE}, keep, false, &rotation);
    ck_assert_msg(status == PROF_OK, "%s", prof_last_error());
}

static void write_periods(int count)
{
    while (count-- > 0) {
        struct written_files files = {0};
        ck_assert_msg(rotation_write(&rotation, profile, &files) == PROF_OK, "%s", prof_last_error());
        snprintf(last, sizeof last, "%s", basename(files.paths[0]));
        written_files_free(&files);
    }
}

static void assert_folder(const char *expected)
{
    glob_t found = {0};
    struct buffer names = {0};
    glob("*", GLOB_PERIOD, NULL, &found);
    for (size_t index = 2; index < found.gl_pathc; index++)
        buffer_printf(&names, "%s%s", names.size ? " " : "", found.gl_pathv[index]);
    ck_assert_str_eq(buffer_text(&names), expected);
    buffer_free(&names);
    globfree(&found);
}

static size_t count_files(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void plant(const char *name, mode_t mode)
{
    write_file(name, "planted");
    ck_assert(chmod(name, mode) == 0 && utimensat(AT_FDCWD, name, (struct timespec[]){{1, 0}, {1, 0}}, 0) == 0);
}

START_TEST(a_series_is_numbered_bounded_private_and_linked)
{
    reopen("out.folded", "folded,pprof", 2);
    write_periods(11);
    assert_folder("out.10.folded out.10.pb.gz out.11.folded out.11.pb.gz out.latest.folded out.latest.pb.gz");
    char target[32] = "";
    ck_assert_int_gt(readlink("out.latest.pb.gz", target, sizeof target - 1), 0);
    ck_assert_str_eq(target, "out.11.pb.gz");
    struct stat file;
    ck_assert(stat("out.latest.folded", &file) == 0 && (file.st_mode & 0777) == 0600);
    ck_assert_uint_eq(warnings, 0);
}
END_TEST

START_TEST(a_reused_pid_overwrites_nothing)
{
    const uint64_t keep = _i ? 9 : 0;
    char expected[64];
    for (int life = 0; life < 2; life++) {
        reopen("app.%p.folded", NULL, keep);
        write_periods(1);
        snprintf(expected, sizeof expected, "app.%d%s.folded", getpid(), life ? ".2" : keep ? ".1" : "");
        ck_assert_str_eq(last, expected);
    }
    ck_assert_uint_eq(count_files("app.[0-9]*"), 2);
}
END_TEST

START_TEST(a_fixed_name_and_a_draft_are_replaced)
{
    plant("out.folded", 0644);
    reopen("out.folded", NULL, 0);
    write_periods(2);
    reopen("part-%n.folded", NULL, 5);
    struct written_files draft = {0};
    ck_assert_int_eq(rotation_write(&rotation, profile, &draft), PROF_OK);
    sample_add(profile, "main", PROF_METRIC_TIME, 2000);
    ck_assert_int_eq(rotation_write(&rotation, profile, &draft), PROF_OK);
    written_files_free(&draft);
    assert_folder("out.folded part-1.folded part-latest.folded");
    char *text = read_file("part-1.folded");
    ck_assert_str_eq(text, "main 9\n");
    free(text);
}
END_TEST

START_TEST(only_our_own_files_are_removed)
{
    plant("a.7.folded", 0600);     /* of an earlier run */
    plant("a.999.3.folded", 0600); /* of a child that has died */
    plant("a.5.folded", 0644);
    plant("a.007.folded", 0600);
    plant("a.6.folded.bak", 0600);
    plant("a.good.folded", 0600);
    plant("ba.1.folded", 0600);
    plant("a.latest.folded", 0600);
    ck_assert(mkdir("a.2.folded", 0600) == 0 && symlink("a.good.folded", "a.3.folded") == 0);
    plant("a.4.folded", 0600);
    ck_assert(geteuid() == 0 ? chown("a.4.folded", 65534, 65534) == 0 : chmod("a.4.folded", 0400) == 0);
    reopen("a.folded", NULL, 1);
    write_periods(2);
    assert_folder("a.007.folded a.2.folded a.3.folded a.4.folded a.5.folded a.6.folded.bak a.9.folded a.good.folded "
                  "a.latest.folded ba.1.folded");
    char *text = read_file("a.latest.folded");
    ck_assert_str_eq(text, "planted");
    free(text);
    ck_assert_uint_eq(warnings, 1);
}
END_TEST

START_TEST(a_planted_link_is_not_followed)
{
    reopen("p%n.folded", NULL, 9);
    write_periods(1);
    ck_assert(symlink("victim", "p2.folded") == 0 && unlink("platest.folded") == 0 &&
              symlink("victim", "platest.folded") == 0);
    write_periods(1);
    assert_folder("p1.folded p2.folded p3.folded platest.folded");
}
END_TEST

START_TEST(files_from_before_the_clock_was_set_back_go_first)
{
    plant("p1.folded", 0600);
    ck_assert_int_eq(utimensat(AT_FDCWD, "p1.folded", (struct timespec[]){{0}, {time(NULL) + 3600, 0}}, 0), 0);
    reopen("p%n.folded", NULL, 2);
    write_periods(2);
    assert_folder("p2.folded p3.folded platest.folded");
}
END_TEST

/* Unrelated processes share every name, and children share the bound. */
START_TEST(processes_rotate_in_one_folder_at_once)
{
    static const struct {
        uint64_t keep;
        bool are_children;
        size_t left;
    } cases[] = {{1000, false, 200}, {7, false, 7}, {7, true, 7}};
    reopen("p-%n.folded", NULL, cases[_i].keep);
    for (int process = 0; process < 4; process++) {
        if (fork() != 0)
            continue;
        if (cases[_i].are_children)
            rotation_after_fork(&rotation);
        write_periods(50);
        _exit((int)warnings);
    }
    for (int status; wait(&status) > 0;)
        ck_assert_int_eq(status, 0);
    ck_assert_uint_eq(count_files("p-[0-9]*"), cases[_i].left);
    ck_assert_uint_eq(count_files(".prof*"), 0);
}
END_TEST

START_TEST(a_large_folder_is_read_seldom_and_stays_bounded)
{
    reopen("p%n.folded", NULL, 1100);
    write_periods(1200);
    unsigned looks = 0;
    for (int period = 0; period < 100; period++) {
        looks += rotation.shelves[0].additions_until_look == 0;
        write_periods(1);
        ck_assert_uint_eq(rotation.shelves[0].count, 1100);
    }
    ck_assert_uint_le(looks, 25);
    ck_assert_uint_eq(count_files("p[0-9]*"), 1100);
    ck_assert(!file_exists("p200.folded") && file_exists("p201.folded"));
}
END_TEST

START_TEST(a_series_stays_in_one_folder)
{
    ck_assert_int_eq(mkdir("1", 0700), 0);
    ck_assert_int_eq(rotation_open(&(struct file_request){.output = "%n/out"}, 5, false, &rotation), PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), "pattern in its folder");
}
END_TEST

START_TEST(every_name_matches_its_pattern_and_no_longer_one_does)
{
    static const char *const patterns[] = {"a.%p.%n.x", "%p%n", "%t-%n", "100%%%n1", "%n%t%p.pb.gz"};
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        const char *pattern = patterns[sample_random(&seed, ARRAY_LENGTH(patterns))];
        struct file_stamp found, stamp = {(pid_t)sample_random(&seed, 1 << 22) + 1, sample_random(&seed, 1u << 31),
                                          sample_random(&seed, 100000) + 1};
        char *name = file_name_expand(pattern, stamp), longer[128];
        snprintf(longer, sizeof longer, "%s~", name);
        ck_assert_msg(file_name_match(pattern, name, &found) && !file_name_match(pattern, longer, &found), "%s", name);
        free(name);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rotation");
    TCase *cases = add_case(suite, "rotation");
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_add_test(cases, a_series_is_numbered_bounded_private_and_linked);
    tcase_add_loop_test(cases, a_reused_pid_overwrites_nothing, 0, 2);
    tcase_add_test(cases, a_fixed_name_and_a_draft_are_replaced);
    tcase_add_test(cases, only_our_own_files_are_removed);
    tcase_add_test(cases, a_planted_link_is_not_followed);
    tcase_add_test(cases, files_from_before_the_clock_was_set_back_go_first);
    tcase_add_loop_test(cases, processes_rotate_in_one_folder_at_once, 0, 3);
    tcase_add_test(cases, a_large_folder_is_read_seldom_and_stays_bounded);
    tcase_add_test(cases, a_series_stays_in_one_folder);
    tcase_add_test(cases, every_name_matches_its_pattern_and_no_longer_one_does);
    return suite;
}
