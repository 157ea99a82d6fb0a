/* Fails each allocation in turn, libelf's and libdw's too. It replaces malloc, so it is not built with a sanitizer. */
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/symbols/helpers.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

enum outcome { SURVIVED, WRONG_ANSWER, NOTHING_FAILED };

static long allocations_left = -1;

static bool should_fail(void)
{
    if (allocations_left < 0 || allocations_left-- > 0)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return should_fail() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return should_fail() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    return should_fail() ? NULL : __libc_realloc(block, size);
}

/* PROF_ERR_INVALID for a wrong answer that claims to be right. */
static prof_status name_code(code_id code)
{
    prof_profile *profile = profile_create();
    struct raw_sink *sink;
    prof_status status = profile ? symbols_open_sink(profile, &sink) : PROF_ERR_NOMEM;
    if (status == PROF_OK) {
        raw_node node = sink->instruction(sink, RAW_ROOT, code);
        sink->add(sink, node, NO_CONTEXT, PROF_METRIC_TIME, 1);
        status = symbols_close_sink(sink);
        if (status == PROF_OK && (strcmp(function_at(profile, node)->name, "alpha") != 0 ||
                                  !*function_at(profile, node)->file || !profile->frames[1].line))
            status = PROF_ERR_INVALID;
    }
    prof_profile_free(profile);
    return status;
}

static enum outcome fail_allocation(long index, code_id code)
{
    allocations_left = index;
    prof_status status = name_code(code);
    if (allocations_left >= 0)
        return NOTHING_FAILED;
    return status != PROF_ERR_INVALID && name_code(code) == PROF_OK ? SURVIVED : WRONG_ANSWER;
}

START_TEST(a_failed_allocation_is_an_error_and_the_next_try_works)
{
    code_id code = load_plugin("alpha.so", "./plugin.so").hidden;
    for (long index = 0;; index++) {
        pid_t child = fork();
        if (child == 0)
            _exit(fail_allocation(index, code));
        int status;
        ck_assert_int_eq(waitpid(child, &status, 0), child);
        if (WIFEXITED(status) && WEXITSTATUS(status) == NOTHING_FAILED) {
            ck_assert_int_gt(index, 30);
            break;
        }
        if (status) fprintf(stderr, "allocation %ld: status %#x\n", index, status);
    }
}
END_TEST

START_TEST(memory_is_flat_over_many_sessions)
{
    size_t used[2];
    for (int half = 0; half < 2; half++) {
        for (int session = 0; session < 500; session++)
            ck_assert(function_of(CODE_OF(should_fail) + 1)->line && *function_of(CODE_OF(getpid))->name);
        used[half] = mallinfo2().uordblks;
    }
    ck_assert_uint_le(used[1], used[0] + 4096);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("symbols and memory");
    TCase *tests = add_case(suite, "memory");
    tcase_add_test(tests, a_failed_allocation_is_an_error_and_the_next_try_works);
    tcase_add_test(tests, memory_is_flat_over_many_sessions);
    return suite;
}
