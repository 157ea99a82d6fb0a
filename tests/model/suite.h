#pragma once
#include "tests/model/sample.h"
#include "tests/support/support.h"

void add_profile_tests(Suite *suite);
void add_summary_tests(Suite *suite);
void add_noise_tests(Suite *suite);
void add_query_tests(Suite *suite);
void add_name_tests(Suite *suite);
void add_timeline_tests(Suite *suite);
void add_combining_tests(Suite *suite);

#define ck_assert_ok(status) ck_assert_msg((status) == PROF_OK, "%s", prof_last_error())
