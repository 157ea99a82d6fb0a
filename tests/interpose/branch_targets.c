/* Interposing must leave aarch64's guard on a library's branch targets as the loader set it. */
#include <signal.h>
#include <sys/auxv.h>

#include "interpose/interpose.h"
#include "tests/support/support.h"

#ifndef HWCAP2_BTI /* for a linter on another CPU */
#define HWCAP2_BTI 0
#endif

int guarded(int number);
DECLARE_REAL(guarded);

static int wrap_guarded(int number)
{
    return 100 + real_guarded(number);
}

START_TEST(a_jump_past_the_landing_pad_is_still_caught)
{
    static const struct interposer interposer = INTERPOSER(guarded);
    ck_assert_int_eq(interpose(&interposer, 1), PROF_OK);
    ck_assert_int_eq(guarded(1), 101);
    ((int (*)(int))((char *)real_guarded + 4))(1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("branch targets");
    int expected_signal = getauxval(AT_HWCAP2) & HWCAP2_BTI ? SIGILL : 0;
    tcase_add_test_raise_signal(add_case(suite, "guarded"), a_jump_past_the_landing_pad_is_still_caught,
                                expected_signal);
    return suite;
}
