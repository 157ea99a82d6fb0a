/* Assertions that a budget fails, and for which reason. */
#pragma once
#include "prof_test.h"
#include "tests/support/support.h"

#define assert_verdict(budget, expected, part)                                                    \
    do {                                                                                          \
        prof_status verdict_ = (budget);                                                          \
        ck_assert_msg(verdict_ == (expected), "status %d: %.3000s", verdict_, prof_last_error()); \
        ck_assert_contains(prof_last_error(), part);                                              \
    } while (0)

#define assert_over(budget, part) assert_verdict(budget, PROF_ERR_OVER_BUDGET, part)
#define assert_refused(budget, part) assert_verdict(budget, PROF_ERR_UNAVAILABLE, part)
#define assert_invalid(budget, part) assert_verdict(budget, PROF_ERR_INVALID, part)
