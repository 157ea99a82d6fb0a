/* The tests that depend on how the compiler lays out frames and hooks. */
#include "traced.h"

Suite *test_suite(void)
{
    Suite *suite = suite_create("tracer hazards");
    add_jump_tests(suite);
    add_exception_tests(suite);
    add_stack_tests(suite);
    add_shape_tests(suite);
    add_random_tests(suite);
    return suite;
}
