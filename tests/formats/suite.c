#include "tests/formats/suite.h"

prof_profile *recursive_profile(size_t depth, uint64_t ns)
{
    prof_profile *profile = profile_create();
    uint32_t node = sample_node(profile, "main;walk"), frame = profile->nodes[node].frame;
    for (size_t i = 0; i < depth; i++, node = profile_node(profile, node, frame))
        profile_add(profile, node, 0, profile_metric(profile, PROF_METRIC_TIME, true), ns);
    return profile;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("formats");
    add_text_tests(suite);
    add_folded_tests(suite);
    add_read_back_tests(suite);
    add_fault_tests(suite);
    return suite;
}
