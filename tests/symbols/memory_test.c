/* Makes allocations fail, libelf's and libdw's too. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/faults/inject.h"
#include "tests/symbols/helpers.h"

enum outcome {
    SURVIVED,
    WRONG_ANSWER,
    NOTHING_FAILED
};

enum answer {
    RIGHT,
    ADMITS_A_LOSS,
    WRONG
};

static enum answer look_up(code_id code, const char *name)
{
    prof_profile *profile = profile_create();
    struct raw_sink *sink;
    enum answer answer = ADMITS_A_LOSS;
    if (profile && symbols_open_sink(profile, &sink) == PROF_OK) {
        raw_node node = sink->instruction(sink, RAW_ROOT, code);
        sink->add(sink, node, NO_CONTEXT, PROF_METRIC_TIME, 1);
        if (symbols_close_sink(sink) == PROF_OK && !profile->note_count)
            answer = strcmp(function_at(profile, node)->name, name) == 0 && profile->frames[1].line ? RIGHT : WRONG;
    }
    prof_profile_free(profile);
    return answer;
}

/* In a child, so that each try starts with nothing cached. False if memory did not run short. */
static bool try_short_of_memory(code_id code, const char *name, long allocation, size_t room)
{
    pid_t child = fork();
    if (child == 0) {
        struct fault_plan plan = {FAULT_MEMORY, .number = allocation, .heap_room = room};
        faults_follow(&plan);
        enum answer first = look_up(code, name);
        faults_follow(NULL);
        _exit(first == WRONG || look_up(code, name) != RIGHT ? WRONG_ANSWER
              : plan.failed_call                             ? SURVIVED
                                                             : NOTHING_FAILED);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_msg(WIFEXITED(status) && WEXITSTATUS(status) != WRONG_ANSWER, "allocation %ld, room %zu: status %#x",
                  allocation, room, status);
    return WEXITSTATUS(status) == SURVIVED;
}

/* The plug-in is too small to reach the one allocation whose failure libdw asserts against. */
START_TEST(a_failed_allocation_is_admitted_and_the_next_try_works)
{
    code_id code = load_plugin("alpha.so", "./plugin.so").hidden;
    long allocation = 0;
    while (try_short_of_memory(code, "alpha", allocation, 0))
        allocation++;
    ck_assert_int_gt(allocation, 30);
}
END_TEST

START_TEST(a_full_heap_is_admitted_and_the_next_try_works)
{
    size_t room = 1;
    while (try_short_of_memory(CODE_OF(look_up), "look_up", -1, room))
        room += 1000;
    ck_assert_uint_gt(room, 100000);
}
END_TEST

START_TEST(memory_is_flat_over_many_sessions)
{
    size_t used[2];
    for (int half = 0; half < 2; half++) {
        for (int session = 0; session < 500; session++)
            ck_assert(function_of(CODE_OF(look_up))->line && *function_of(CODE_OF(getpid))->name);
        used[half] = mallinfo2().uordblks;
    }
    ck_assert_uint_le(used[1], used[0] + 4096);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("symbols and memory");
    TCase *tests = add_case(suite, "memory");
    tcase_add_test(tests, a_failed_allocation_is_admitted_and_the_next_try_works);
    tcase_add_test(tests, a_full_heap_is_admitted_and_the_next_try_works);
    tcase_add_test(tests, memory_is_flat_over_many_sessions);
    return suite;
}
