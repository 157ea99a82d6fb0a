#include "tests/symbols/helpers.h"

Suite *test_suite(void)
{
    Suite *suite = suite_create("symbols");
    add_range_map_tests(suite);
    add_sink_tests(suite);
    add_file_tests(suite);
    add_find_tests(suite);
    return suite;
}
