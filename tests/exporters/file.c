#include "exporters/file.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "tests/model/sample.h"
#include "tests/support/support.h"

#define FOLDED "main;parse 7\n"

static prof_profile *profile;
static struct file_target target;

static void set_up(void)
{
    profile = profile_create();
    sample_add(profile, "main;parse", PROF_METRIC_TIME, 7000);
    umask(022);
}

static void tear_down(void)
{
    prof_profile_free(profile);
    file_target_close(&target);
}

static prof_status export(const char *output, const char *format, enum file_policy policy)
{
    struct file_target target;
    prof_status status = file_target_open(&(struct file_request){output, NULL, format, policy}, &target);
    if (status == PROF_OK)
        status = file_target_write(&target, profile, file_target_next_stamp(&target));
    file_target_close(&target);
    return status;
}

static void open_target(const char *output, const char *dir, enum file_policy policy)
{
    prof_status status = file_target_open(&(struct file_request){output, dir, NULL, policy}, &target);
    ck_assert_msg(status == PROF_OK, "%s", prof_last_error());
}

static prof_status write_target(void)
{
    return file_target_write(&target, profile, file_target_next_stamp(&target));
}

static void assert_holds(const char *path, const char *expected)
{
    char *text = read_file(path);
    ck_assert_str_eq(text, expected);
    free(text);
}

static size_t count_files(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, GLOB_PERIOD, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static mode_t mode_of(const char *path)
{
    struct stat found;
    ck_assert_int_eq(lstat(path, &found), 0);
    return found.st_mode;
}

START_TEST(patterns_are_filled_in_but_not_in_dir)
{
    open_target("%p-%t-%n-100%%.folded", "a/50%d/b", FILE_PLAIN);
    struct file_stamp stamp = {.pid = 42, .time = 86400 + 3723, .sequence = 7};
    ck_assert_int_eq(file_target_write(&target, profile, stamp), PROF_OK);
    assert_holds("a/50%d/b/42-19700102T010203Z-7-100%.folded", FOLDED);
    ck_assert(file_target_uses(&target, 'n') && !file_target_uses(&target, 'd'));
}
END_TEST

START_TEST(each_output_has_its_own_sequence)
{
    for (int round = 0; round < 2; round++)
        ck_assert(export("a%n", "folded", FILE_PLAIN) == PROF_OK && export("./b%n", "folded", FILE_PLAIN) == PROF_OK);
    ck_assert(file_exists("a1") && file_exists("a2") && file_exists("b1") && file_exists("b2"));
}
END_TEST

static const char *const companions[][3] = {
    {"a.pb.gz", "pprof,folded", "a.folded"},     {"v1.2.out", "pstat, Folded,pstats", "v1.2.folded"},
    {"plain", "pstats,folded", "plain.folded"},  {"callgrind.out.1", "callgrind,folded", "callgrind.out.1.folded"},
    {"run.%n", "pstats,folded", "run.1.folded"}, {".hidden", "pstats,folded", ".hidden.folded"},
};

START_TEST(further_formats_replace_the_whole_extension)
{
    ck_assert_int_eq(export(companions[_i][0], companions[_i][1], FILE_PLAIN), PROF_OK);
    assert_holds(companions[_i][2], FOLDED);
    ck_assert_uint_eq(count_files("*"), 2 + 2);
}
END_TEST

static const struct {
    struct file_request request;
    prof_status status;
    const char *advice;
} mistakes[] = {
    {{.output = ""}, PROF_ERR_INVALID, "no name"},
    {{.output = "100%"}, PROF_ERR_INVALID, "%% for a percent sign"},
    {{.output = "%d.prof"}, PROF_ERR_INVALID, "unknown pattern"},
    {{.output = "a.html", .format = "text,html"}, PROF_ERR_INVALID, "put html first"},
    {{.output = "-", .format = "text,html"}, PROF_ERR_INVALID, "only one format"},
    {{.output = "/dev/null", .format = "text,html"}, PROF_ERR_INVALID, "only one format"},
    {{.output = "no/such/a.prof"}, PROF_ERR_IO, "no/such\" does not exist"},
    {{.output = "locked/a.prof"}, PROF_ERR_IO, "/locked\": Permission denied"},
    {{.output = "locked/a.prof"}, PROF_ERR_IO, "/locked/a.prof\" as user "},
    {{.output = "locked"}, PROF_ERR_IO, "Is a directory"},
    {{.output = "file/a.prof"}, PROF_ERR_IO, "Not a directory"},
    {{.output = "loop"}, PROF_ERR_IO, "symbolic links"},
    {{.output = "/dev/fd/999"}, PROF_ERR_IO, "Bad file descriptor"},
    {{.output = "a.prof", .dir = "locked/new/deeper"}, PROF_ERR_IO, "/locked/new\" as user"},
};

START_TEST(mistakes_are_found_before_writing)
{
    write_file("file", "");
    ck_assert(mkdir("locked", 0555) == 0 && symlink("loop", "loop") == 0);
    ck_assert_int_eq(file_target_open(&mistakes[_i].request, &target), mistakes[_i].status);
    ck_assert_contains(prof_last_error(), mistakes[_i].advice);
    ck_assert_uint_eq(target.count, 0);
}
END_TEST

START_TEST(a_failed_write_leaves_the_older_file_whole)
{
    write_file("a.folded", "older");
    struct rlimit limit, tiny;
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &limit), 0);
    tiny = (struct rlimit){4, limit.rlim_max};
    setrlimit(RLIMIT_FSIZE, &tiny);
    prof_status status = export("a.folded", NULL, FILE_RESCUED);
    setrlimit(RLIMIT_FSIZE, &limit);
    ck_assert_int_eq(status, PROF_ERR_IO);
    ck_assert_contains(prof_last_error(), "The profile is lost");
    assert_holds("a.folded", "older");
    ck_assert_uint_eq(count_files("*"), 2 + 1);
}
END_TEST

START_TEST(only_a_rescued_file_goes_to_the_temporary_folder_and_only_to_one_name)
{
    const enum file_policy policy = (enum file_policy)_i;
    ck_assert_int_eq(mkdir("tmp", 0777), 0);
    char *folder = realpath("tmp", NULL);
    setenv("TMPDIR", folder, 1);
    open_target("a.folded", "gone", policy);
    ck_assert_int_eq(rmdir("gone"), 0);
    ck_assert(write_target() == PROF_ERR_IO && write_target() == PROF_ERR_IO);
    ck_assert_uint_eq(count_files("tmp/prof-*-a.folded"), policy == FILE_RESCUED);
    if (policy == FILE_RESCUED) {
        ck_assert_contains(prof_last_error(), target.files[0].rescue);
        assert_holds(target.files[0].rescue, FOLDED);
        ck_assert_uint_eq(mode_of(target.files[0].rescue), S_IFREG | 0600);
    }
    free(folder);
}
END_TEST

START_TEST(links_are_followed_even_to_nothing)
{
    ck_assert(mkdir("in", 0777) == 0 && symlink("in/next", "a.folded") == 0 && symlink("real", "in/next") == 0);
    ck_assert_int_eq(export("a.folded", NULL, FILE_RESCUED), PROF_OK);
    ck_assert(S_ISLNK(mode_of("a.folded")) && S_ISLNK(mode_of("in/next")));
    assert_holds("in/real", FOLDED);
}
END_TEST

START_TEST(a_private_file_replaces_a_link_and_is_closed_to_others)
{
    write_file("other", "kept");
    ck_assert_int_eq(symlink("other", "a.folded"), 0);
    ck_assert_int_eq(export("a.folded", NULL, FILE_PRIVATE), PROF_OK);
    ck_assert_uint_eq(mode_of("a.folded"), S_IFREG | 0600);
    assert_holds("other", "kept");
}
END_TEST

START_TEST(a_new_file_follows_the_umask_and_an_old_one_stays_closed)
{
    ck_assert_int_eq(export("a.folded", NULL, FILE_PLAIN), PROF_OK);
    ck_assert_uint_eq(mode_of("a.folded"), S_IFREG | 0644);
    ck_assert(chmod("a.folded", 0600) == 0 && export("a.folded", NULL, FILE_PLAIN) == PROF_OK);
    ck_assert_uint_eq(mode_of("a.folded"), S_IFREG | 0600);
}
END_TEST

START_TEST(standard_output_keeps_its_order)
{
    ck_assert(freopen("out", "w", stdout) && setvbuf(stdout, NULL, _IOFBF, BUFSIZ) == 0);
    printf("before\n");
    ck_assert_int_eq(export(_i ? "-" : "/dev/stdout", "folded", FILE_PLAIN), PROF_OK);
    printf("after\n");
    fflush(stdout);
    assert_holds("out", "before\n" FOLDED "after\n");
}
END_TEST

START_TEST(pipes_and_devices_are_written_through)
{
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    ck_assert_int_eq(export("pipe", "folded", FILE_PRIVATE), PROF_OK);
    char text[64] = "";
    ck_assert_int_gt(read(reader, text, sizeof text - 1), 0);
    ck_assert_str_eq(text, FOLDED);
    ck_assert_int_eq(export("/dev/null", "folded", FILE_PLAIN), PROF_OK);
    ck_assert_int_eq(export("/dev/full", "folded", FILE_PLAIN), PROF_ERR_IO);

    close(reader);
    ck_assert_int_eq(export("pipe", "folded", FILE_PLAIN), PROF_ERR_IO);
    ck_assert_contains(prof_last_error(), "nothing reads");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("exporters");
    TCase *tests = add_ordinary_user_case(suite, "file");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, patterns_are_filled_in_but_not_in_dir);
    tcase_add_test(tests, each_output_has_its_own_sequence);
    tcase_add_loop_test(tests, further_formats_replace_the_whole_extension, 0, ARRAY_LENGTH(companions));
    tcase_add_loop_test(tests, mistakes_are_found_before_writing, 0, ARRAY_LENGTH(mistakes));
    tcase_add_test(tests, a_failed_write_leaves_the_older_file_whole);
    tcase_add_loop_test(tests, only_a_rescued_file_goes_to_the_temporary_folder_and_only_to_one_name, FILE_PLAIN,
                        FILE_PRIVATE + 1);
    tcase_add_test(tests, links_are_followed_even_to_nothing);
    tcase_add_test(tests, a_private_file_replaces_a_link_and_is_closed_to_others);
    tcase_add_test(tests, a_new_file_follows_the_umask_and_an_old_one_stays_closed);
    tcase_add_loop_test(tests, standard_output_keeps_its_order, 0, 2);
    tcase_add_test(tests, pipes_and_devices_are_written_through);
    return suite;
}
