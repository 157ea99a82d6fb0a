#include "traced.h"

Suite *test_suite(void)
{
    Suite *suite = suite_create("tracer");
    add_time_tests(suite);
    add_span_tests(suite);
    add_option_tests(suite);
    add_session_tests(suite);
    return suite;
}
