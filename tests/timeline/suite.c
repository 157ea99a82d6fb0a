#include "tests/timeline/suite.h"

#include <string.h>

#include "model/durations.h"

bool is_named(const prof_profile *profile, const struct timeline_event *event, const char *name)
{
    return event_is_block(event) && !event_has_stack(event) &&
           strcmp(profile->timeline.names[event->subject].value, name) == 0;
}

uint64_t events_named(const prof_profile *profile, const char *name)
{
    uint64_t count = 0;
    FOR_EACH_EVENT(event, profile) {
        count += is_named(profile, event, name);
    }
    return count;
}

const struct durations *durations_named(const prof_profile *profile, const char *name)
{
    for (size_t index = 0; index < profile->durations_count; index++)
        if (!profile->durations[index].function && strcmp(profile->durations[index].label.value, name) == 0)
            return &profile->durations[index];
    return NULL;
}

uint64_t blocks_named(const prof_profile *profile, const char *name)
{
    const struct durations *durations = durations_named(profile, name);
    return durations ? durations_count(durations) : 0;
}

bool stack_has(const prof_profile *profile, uint32_t node, const char *function)
{
    while (node != ROOT_NODE && strcmp(profile->functions[node_function(profile, node)].name, function) != 0)
        node = profile->nodes[node].parent;
    return node != ROOT_NODE;
}

void run_quick_zones(uint64_t count)
{
    for (; count > 0; count--) {
        PROFILE_ZONE("quick");
    }
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("timeline");
    add_ring_tests(suite);
    add_zone_tests(suite);
    add_event_tests(suite);
    add_slow_tests(suite);
    return suite;
}
