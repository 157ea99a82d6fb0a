#pragma once
#include <sys/types.h>

#include "model/profile.h"
#include "tests/support/sessions.h"
#include "tests/support/support.h"
#include "tests/support/work.h"

void add_rule_tests(Suite *suite);
void add_setting_tests(Suite *suite);
void add_repeat_tests(Suite *suite);
void add_process_tests(Suite *suite);
void add_jump_tests(Suite *suite);
void add_owner_tests(Suite *suite);

#define assert_ok(status) ck_assert_msg((status) == PROF_OK, "%s: %s", #status, prof_last_error())

/* 0 for a function that the profile doesn't have. */
uint64_t time_in(const prof_profile *profile, const char *function);

/* Two functions to tell apart in a profile. */
void first_work(unsigned ms);
void second_work(unsigned ms);

/* Calls first_work from scale(int), and second_work from scale(double) and from tagged(). */
void run_overloads(void);

/* Runs `body` in a forked child, which then calls exit, and requires that it ends with status 0. */
pid_t run_child(void (*body)(void));

/* For a child, where Check's assertions would report as if they were the test's. */
#define REQUIRE(condition) ((condition) ? (void)0 : fail_in_child(#condition, __LINE__))
void fail_in_child(const char *condition, int line);
