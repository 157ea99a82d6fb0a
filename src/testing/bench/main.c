/* A benchmark program, from its flags to its exit status. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "exporters/file_store.h"
#include "testing/bench/loop.h"
#include "testing/bench/suite.h"

#define EXIT_BENCHMARK_FAILED 1
#define EXIT_BAD_USE 2

static prof_status print_and_free(int descriptor, struct buffer *text)
{
    prof_status status = buffer_status(text);
    int error = status == PROF_OK ? write_all(descriptor, text->data, text->size) : 0;
    buffer_free(text);
    return error && error != EPIPE ? fail_errno(PROF_ERR_IO, error, "Can't print the results") : status;
}

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0;
}

/* Before the run, so that a typo does not lose it, and since a benchmark may change the working folder. */
static prof_status resolve_output(const char *given, struct buffer *path)
{
    if (given[0] != '/' && !is_standard_output(given)) {
        char *folder = getcwd(NULL, 0);
        if (!folder)
            return fail_errno(PROF_ERR_IO, errno, "Can't find the working folder, to write %s there", given);
        buffer_printf(path, "%s/", folder);
        free(folder);
    }
    buffer_append_text(path, given);
    bool is_stream;
    return path->failed ? fail_no_memory() : file_store_check(path->data, FILE_PLAIN, &is_stream);
}

static prof_status write_json(const struct suite *suite, const char *path)
{
    struct buffer json = {0};
    suite_append_json(suite, &json);
    prof_status status = buffer_status(&json);
    if (status == PROF_OK)
        status = file_store(path, FILE_PLAIN, &json);
    if (status == PROF_ERR_IO) {
        char *rescue = NULL;
        file_store_rescue(path, &json, &rescue);
        free(rescue);
    }
    buffer_free(&json);
    return status;
}

/* `json_path` is "" for none. */
static prof_status report(const struct suite *suite, const char *json_path)
{
    fflush(stdout); /* what the benchmarks have printed comes first */
    struct buffer table = {0};
    suite_append_table(suite, &table);
    prof_status printed = print_and_free(is_standard_output(json_path) ? STDERR_FILENO : STDOUT_FILENO, &table);
    prof_status written = *json_path ? write_json(suite, json_path) : PROF_OK;
    return written != PROF_OK ? written : printed;
}

static prof_status measure(struct suite *suite)
{
    struct buffer json_path = {0};
    prof_status status = suite->flags->json ? resolve_output(suite->flags->json, &json_path) : PROF_OK;
    if (status == PROF_OK)
        status = suite->flags->instructions ? suite_count_instructions(suite) : suite_run(suite);
    if (status == PROF_OK)
        status = suite_fit_complexities(suite);
    if (status == PROF_OK)
        status = report(suite, buffer_text(&json_path));
    buffer_free(&json_path);
    return status;
}

static prof_status print_names(const struct suite *suite)
{
    struct buffer names = {0};
    for (size_t i = 0; i < suite->count; i++)
        buffer_printf(&names, "%s\n", suite->benchmarks[i].name);
    return print_and_free(STDOUT_FILENO, &names);
}

static prof_status obey(const struct bench_flags *flags, bool *any_failed)
{
    if (flags->help) {
        struct buffer help = {0};
        bench_flags_append_help(&help);
        return print_and_free(STDOUT_FILENO, &help);
    }
    if (loop_current())
        return fail(PROF_ERR_RUNNING, "prof_bench_main was called from a benchmark");
    struct suite suite;
    prof_status status = suite_choose(flags, &suite);
    if (status == PROF_OK)
        status = flags->list ? print_names(&suite) : measure(&suite);
    for (size_t i = 0; i < suite.count; i++)
        *any_failed |= suite.benchmarks[i].failed;
    suite_free(&suite);
    return status;
}

int prof_bench_main(int argc, char **argv)
{
    int saved_errno = errno;
    struct bench_flags flags;
    bool any_failed = false;
    prof_status status = bench_flags_parse(argc, argv, &flags);
    if (status == PROF_OK)
        status = obey(&flags, &any_failed);
    bench_flags_free(&flags);
    log_failure(status);
    errno = saved_errno;
    return status != PROF_OK ? EXIT_BAD_USE : any_failed ? EXIT_BENCHMARK_FAILED : EXIT_SUCCESS;
}
