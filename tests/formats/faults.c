/* Memory that runs out, and a writer that is killed. The linker sends the library's allocations through here. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "formats/html/html.h"
#include "formats/text/text.h"
#include "model/filter.h"
#include "model/merge.h"
#include "tests/formats/suite.h"

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);

static long allocations_left = -1;

static bool should_fail(void)
{
    return allocations_left >= 0 && allocations_left-- == 0;
}

void *__wrap_malloc(size_t size)
{
    return should_fail() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return should_fail() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *block, size_t size)
{
    return should_fail() ? NULL : __real_realloc(block, size);
}

typedef prof_status job(const prof_profile *profile, struct buffer *out);

/* Fails each allocation in turn. The job either says so or gives the whole result. */
static void check_each_failure_with(prof_profile *profile, job *run)
{
    struct buffer whole = {0};
    ck_assert_int_eq(run(profile, &whole), PROF_OK);
    long turn = 0;
    for (bool has_failed = true; has_failed; turn++) {
        struct buffer out = {0};
        allocations_left = turn;
        prof_status status = run(profile, &out);
        has_failed = allocations_left < 0;
        allocations_left = -1;
        bool is_whole = out.size == whole.size && memcmp(buffer_text(&out), whole.data, out.size) == 0;
        ck_assert_msg(status == PROF_OK ? is_whole : status == PROF_ERR_NOMEM, "Allocation %ld gave %d: %s", turn,
                      status, prof_last_error());
        buffer_free(&out);
    }
    ck_assert_int_gt(turn, 1);
    buffer_free(&whole);
    prof_profile_free(profile);
}

static void check_each_failure(job *run)
{
    check_each_failure_with(sample_profile(3, 12), run);
}

START_TEST(each_writer_admits_running_out_of_memory)
{
    if (!formats[_i].needs_timeline)
        check_each_failure(formats[_i].write);
    check_each_failure_with(sample_frames(), formats[_i].write);
}
END_TEST

static prof_status read_back(const prof_profile *profile, const char *path, struct buffer *out)
{
    struct buffer bytes = {0};
    prof_profile *copy = NULL;
    prof_status status = formats_for_path(path)->write(profile, &bytes);
    if (status == PROF_OK)
        status = formats_read(bytes.data, bytes.size, path, &copy);
    if (status == PROF_OK)
        status = formats_for_path(path)->write(copy, out);
    prof_profile_free(copy);
    buffer_free(&bytes);
    return status;
}

static prof_status read_pprof(const prof_profile *profile, struct buffer *out)
{
    return read_back(profile, "a.pb.gz", out);
}

static prof_status read_folded(const prof_profile *profile, struct buffer *out)
{
    return read_back(profile, "a.folded", out);
}

static prof_status read_callgrind(const prof_profile *profile, struct buffer *out)
{
    return read_back(profile, "a.callgrind", out);
}

static prof_status read_perf_script(const prof_profile *profile, struct buffer *out)
{
    static const char text[] = "w 12440 1.5: 9 cycles:\n\t11ba leaf+0x1 (/w)\n  w.c:8\n\t140e [unknown] (/w)\n\n"
                               "w 12441 1.6: 9 cpu-clock:\n\t11ba leaf+0x1 (/w)\n";
    (void)profile;
    prof_profile *copy;
    prof_status status = formats_read(text, sizeof text - 1, "in", &copy);
    if (status == PROF_OK)
        status = text_write(copy, out);
    prof_profile_free(copy);
    return status;
}

static prof_status report_a_part(const prof_profile *profile, struct buffer *out)
{
    prof_profile *part;
    prof_status status = profile_filter(profile, &(struct filter){.focus = "main", .thread = "worker"}, &part);
    if (status == PROF_OK)
        status = profile_merge(part, profile);
    if (status == PROF_OK)
        status = text_report(part, &(struct text_options){.function = "main"}, out);
    prof_profile_free(part);
    return status;
}

static prof_status compare(const prof_profile *profile, struct buffer *out)
{
    struct diff diff;
    prof_status status = diff_build(profile, profile, "alloc_bytes", &diff);
    if (status != PROF_OK)
        return status;
    status = text_diff(&diff, &(struct text_options){0}, out);
    if (status == PROF_OK)
        status = html_write_diff(&diff, false, out);
    diff_free(&diff);
    return status;
}

static job *const jobs[] = {read_pprof, read_folded, read_callgrind, read_perf_script, report_a_part, compare};

START_TEST(so_does_each_job_of_the_command)
{
    check_each_failure(jobs[_i]);
}
END_TEST

static void write_until_killed(const prof_profile *profile)
{
    while (prof_profile_write(profile, "out.folded", NULL) == PROF_OK)
        ;
    _exit(EXIT_FAILURE);
}

START_TEST(a_killed_writer_leaves_a_whole_file)
{
    prof_profile *profile = recursive_profile(1000, 1000);
    ck_assert_int_eq(prof_profile_write(profile, "out.folded", NULL), PROF_OK);
    char *whole = read_file("out.folded");
    for (useconds_t delay = 0; delay < 30000; delay += 1500) {
        pid_t writer = fork();
        if (writer == 0)
            write_until_killed(profile);
        ck_assert_int_gt(writer, 0);
        usleep(delay);
        int status;
        ck_assert(kill(writer, SIGKILL) == 0 && waitpid(writer, &status, 0) == writer && WIFSIGNALED(status));
        char *found = read_file("out.folded");
        ck_assert(strcmp(found, whole) == 0);
        free(found);
    }
    free(whole);
    prof_profile_free(profile);
}
END_TEST

void add_fault_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "faults");
    tcase_add_loop_test(tests, each_writer_admits_running_out_of_memory, 0, FORMAT_COUNT);
    tcase_add_loop_test(tests, so_does_each_job_of_the_command, 0, ARRAY_LENGTH(jobs));
    tcase_add_test(tests, a_killed_writer_leaves_a_whole_file);
}
