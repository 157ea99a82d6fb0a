#include "tests/model/suite.h"

Suite *test_suite(void)
{
    Suite *suite = suite_create("model");
    add_profile_tests(suite);
    add_summary_tests(suite);
    add_noise_tests(suite);
    add_query_tests(suite);
    add_name_tests(suite);
    add_combining_tests(suite);
    add_timeline_tests(suite);
    return suite;
}
