/* gcc runs the exit hooks while an exception passes, and clang does not. */
#include "traced.h"

#define ROUNDS 1000

/* C names keep the paths short. */
extern "C" {

KEPT void release(void)
{
    COMPUTE_STEPS(1);
}

KEPT void handle(void)
{
    COMPUTE_STEPS(1);
}

KEPT void fail_deep(int levels)
{
    if (levels > 0)
        fail_deep(levels - 1);
    else if (levels == 0)
        throw levels;
}

struct guard {
    PROF_NO_TRACE __attribute__((always_inline)) ~guard()
    {
        release();
    }
};

KEPT void guarded(void)
{
    guard held;
    fail_deep(2);
}

KEPT void catcher(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        try {
            guarded();
        } catch (int) {
            handle();
        }
    }
}

inline __attribute__((always_inline)) void inlined_thrower(void)
{
    fail_deep(0);
}

KEPT void catch_from_inlined(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        try {
            inlined_thrower();
        } catch (int) {
            handle();
        }
    }
}

KEPT void catch_and_go_on(void)
{
    catch_from_inlined();
    release();
}

inline __attribute__((always_inline)) void inlined_catcher(void)
{
    try {
        inlined_thrower();
    } catch (int) {
        handle();
    }
}

KEPT void catch_in_inlined(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        inlined_catcher();
        release();
    }
}
}

START_TEST(destructors_and_handlers_have_their_true_parents)
{
    TRACE(catcher(), .max_memory = 1 << 20);
    ck_assert_uint_eq(calls_at("catcher;guarded;fail_deep;fail_deep;fail_deep"), ROUNDS);
    ck_assert_uint_eq(calls_at("catcher;guarded;release"), ROUNDS);
    ck_assert_uint_eq(calls_at("catcher;handle"), ROUNDS);
    ck_assert_uint_eq(sum_of(PROF_METRIC_CALLS), 6 * ROUNDS + 1);
}
END_TEST

START_TEST(an_inlined_function_may_be_thrown_out_of)
{
    TRACE(catch_and_go_on(), .max_memory = 1 << 20);
    ck_assert_uint_eq(calls_at("catch_from_inlined;inlined_thrower;fail_deep"), ROUNDS);
    ck_assert_uint_eq(calls_at("catch_from_inlined;handle"), ROUNDS);
    ck_assert_uint_eq(calls_at("catch_and_go_on;release"), 1);
}
END_TEST

/* Under clang, the tracer learns from the first exception which inlined function catches. */
START_TEST(an_inlined_function_may_catch)
{
    TRACE(catch_in_inlined());
    ck_assert_uint_ge(calls_at("catch_in_inlined;inlined_catcher;handle"), ROUNDS - 1);
    ck_assert_uint_eq(calls_at("catch_in_inlined;inlined_catcher;handle") + calls_at("catch_in_inlined;handle"),
                      ROUNDS);
    ck_assert_uint_eq(calls_at("catch_in_inlined;release"), ROUNDS);
}
END_TEST

void add_exception_tests(Suite *suite)
{
    TCase *tests = add_traced_case(suite, "exceptions");
    tcase_add_test(tests, destructors_and_handlers_have_their_true_parents);
    tcase_add_test(tests, an_inlined_function_may_be_thrown_out_of);
    tcase_add_test(tests, an_inlined_function_may_catch);
}
