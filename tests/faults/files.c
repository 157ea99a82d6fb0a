/* Scenarios that read and write files. Their results are the same each time, so they are compared byte for byte. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "formats/format.h"
#include "options/config.h"
#include "tests/faults/cases.h"
#include "tests/model/sample.h"

#define STACKS 12

static prof_profile *sample;
static struct buffer expected;

static bool file_is(const char *path, const struct buffer *wanted)
{
    struct buffer bytes = {0};
    bool is_there = read_path(path, SIZE_MAX, &bytes) == 0;
    bool is_same = is_there && bytes.size == wanted->size && memcmp(bytes.data, wanted->data, bytes.size) == 0;
    buffer_free(&bytes);
    return is_same;
}

static void put(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        sweep_reject("%s can't be made", path);
}

/* ---- prof_profile_write, through a link and over an older file ---- */

static const struct format *format;

static void make_older_file(void)
{
    put("older", "older");
    if (symlink("older", "link") != 0)
        sweep_reject("the link can't be made");
}

static void write_profile(void)
{
    observe(prof_profile_write(sample, "link", format->name));
}

static bool is_written(void)
{
    if (file_is("older", &expected))
        return true;
    if (!file_is("older", &(struct buffer){(char[]){"older"}, .size = 5}))
        sweep_reject("the file is neither the older one nor the new one");
    return false;
}

START_TEST(writing)
{
    format = &formats[_i];
    sample = format->needs_timeline ? sample_frames() : sample_profile(1, STACKS);
    ck_assert_int_eq(format->write(sample, &expected), PROF_OK);
    sweep(&(struct scenario){make_older_file, write_profile, is_written});
}
END_TEST

/* ---- Settings ---- */

static struct settings settings;

static void make_config(void)
{
    put("a.conf", "[other]\nx = 1\n[prof]\n  hz = 99\noutput = first.prof\ntags = a:b,c:d\nformat = text,html\n");
    mkdir("a.conf.d", 0777);
    put("a.conf.d/1.conf", "[prof]\noutput = second.prof\ninterval = 1.5s\n");
    setenv("PROF_FOCUS", "parse", 1);
}

static void read_settings(void)
{
    bool found;
    prof_options options = PROF_OPTIONS(.dir = "out");
    struct settings file = {0};
    (void)(observe(prof_options_set(&options, "collect", "time,heap")) ||
           observe(settings_add_code(&settings, &options)) || observe(settings_add_environment(&settings, ~0u)) ||
           observe(config_read("a.conf", &file, &found)) || observe(settings_add(&settings, &file, ~0u)) ||
           observe(settings_add_defaults(&settings)));
    settings_free(&file);
}

static bool text_is(const char *text, const char *wanted)
{
    return text && strcmp(text, wanted) == 0;
}

static bool are_settings_right(void)
{
    const prof_options *options = &settings.options;
    bool is_right = options->hz == 99 && text_is(options->output, "second.prof") && text_is(options->dir, "out") &&
                    text_is(options->focus, "parse") && text_is(settings.tags, "a:b,c:d") &&
                    settings.interval == 1500000000 && options->collect == (PROF_COLLECT_TIME | PROF_COLLECT_HEAP);
    settings_free(&settings);
    return is_right;
}

START_TEST(reading_settings)
{
    sweep(&(struct scenario){make_config, read_settings, are_settings_right});
}
END_TEST

/* ---- The command. Each line's result is the file "out", or what it prints. ---- */

#define STORED(name) (SAMPLES_FOLDER "/" name)

static const char *const command_lines[][8] = {
    {"report", STORED("libprof-1.pb.gz")},
    {"report", STORED("go-heap.pb.gz"), "--limit", "3"},
    {"report", STORED("gperftools.raw")},
    {"report", STORED("windows.folded"), "--callers", "main"},
    {"convert", STORED("libprof-1.pb.gz"), "--running", "--format", "pprof", "--output", "out"},
    {"merge", STORED("libprof-1.pb.gz"), STORED("libprof-1-merged.pb.gz"), "--format", "pprof", "--output", "out"},
    {"diff", STORED("libprof-1.pb.gz"), STORED("libprof-1-merged.pb.gz")},
    {"compare", "old.json", "new.json"},
};
static const char *const *command_line;
static int exit_status, expected_status;

static void redirect(int descriptor, const char *path)
{
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0 || dup2(file, descriptor) < 0 || close(file) != 0)
        sweep_reject("%s can't be opened", path);
}

static void put_timings(const char *path, int nanoseconds)
{
    struct buffer json = {0};
    buffer_append_text(&json, "{\"context\": {\"host_name\": \"a\", \"num_cpus\": 2}, \"benchmarks\": [");
    for (int repetition = 0; repetition < 10; repetition++)
        buffer_printf(&json,
                      "%s{\"name\": \"sort\", \"run_name\": \"sort\", \"run_type\": \"iteration\", \"iterations\": 9, "
                      "\"real_time\": %d, \"cpu_time\": %d, \"time_unit\": \"ns\"}",
                      repetition ? ", " : "", nanoseconds + repetition, nanoseconds + repetition);
    buffer_append_text(&json, "]}");
    put(path, buffer_text(&json));
    buffer_free(&json);
}

static void prepare_command(void)
{
    put_timings("old.json", 1000);
    put_timings("new.json", 2000);
    redirect(STDOUT_FILENO, "printed" STREAM_SUFFIX);
    redirect(STDERR_FILENO, "errors" STREAM_SUFFIX);
}

static void run_command(void)
{
    char *arguments[10] = {(char[]){"prof"}};
    int count = 1;
    for (; command_line[count - 1]; count++)
        arguments[count] = (char *)command_line[count - 1];
    exit_status = command_main(count, arguments);
    fflush(stdout);
}

static const char *result_path(void)
{
    return strcmp(command_line[0], "convert") == 0 || strcmp(command_line[0], "merge") == 0 ? "out"
                                                                                            : "printed" STREAM_SUFFIX;
}

static bool is_command_right(void)
{
    if (exit_status != expected_status && file_is("errors" STREAM_SUFFIX, &(struct buffer){(char[]){""}, .size = 0}))
        sweep_reject("it exited with %d, and gave no reason", exit_status);
    if (exit_status != expected_status)
        observe_admission();
    return exit_status == expected_status && file_is(result_path(), &expected);
}

START_TEST(the_command)
{
    command_line = command_lines[_i];
    expected_status = strcmp(command_line[0], "compare") == 0; /* it finds a regression */
    int output = dup(STDOUT_FILENO), errors = dup(STDERR_FILENO);
    prepare_command();
    run_command();
    ck_assert(dup2(output, STDOUT_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0);
    ck_assert_msg(exit_status == expected_status, "%s", read_file("errors" STREAM_SUFFIX));
    ck_assert(read_path(result_path(), SIZE_MAX, &expected) == 0 && expected.size > 0);
    sweep(&(struct scenario){prepare_command, run_command, is_command_right});
}
END_TEST

void add_file_tests(TCase *tests)
{
    tcase_add_loop_test(tests, writing, 0, FORMAT_COUNT);
    tcase_add_test(tests, reading_settings);
    tcase_add_loop_test(tests, the_command, 0, sizeof command_lines / sizeof *command_lines);
}
