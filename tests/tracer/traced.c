#include "traced.h"

#include <stdlib.h>
#include <string.h>

prof_profile *profile;

static void free_profile(void)
{
    prof_profile_free(profile);
    profile = NULL;
}

TCase *add_traced_case(Suite *suite, const char *name)
{
    TCase *tests = add_case(suite, name);
    tcase_add_checked_fixture(tests, NULL, free_profile);
    return tests;
}

void start_tracing(prof_options options)
{
    free_profile();
    options.result = &profile;
    options.mode = options.mode ? options.mode : PROF_MODE_TRACE;
    if (prof_start(&options) != PROF_OK) /* an assertion that holds would write to Check's pipe, inside the session */
        ck_abort_msg("%s", prof_last_error());
}

void stop_tracing(void)
{
    prof_status status = prof_stop();
    ck_assert_msg(status == PROF_OK && profile, "%s", prof_last_error());
}

const char *name_of(size_t node)
{
    return profile->functions[node_function(profile, node)].name;
}

uint64_t value_of(size_t sample, prof_metric metric)
{
    for (size_t index = 0; index < profile->metric_count; index++)
        if (profile->metrics[index].id == metric)
            return profile->metrics[index].values[sample];
    ck_abort_msg("The profile has no metric %d", metric);
    return 0;
}

static bool ends_with_path(size_t node, const char *path)
{
    for (const char *end = path + strlen(path); node != ROOT_NODE; node = profile->nodes[node].parent) {
        const char *start = end;
        while (start > path && start[-1] != ';')
            start--;
        size_t length = (size_t)(end - start);
        if (strlen(name_of(node)) != length || strncmp(name_of(node), start, length) != 0)
            return false;
        if (start == path)
            return true;
        end = start - 1;
    }
    return false;
}

static uint64_t sum_at(const char *path, prof_metric metric, bool with_callees)
{
    bool *chosen = calloc(profile->node_count, sizeof *chosen);
    ck_assert_ptr_nonnull(chosen);
    for (size_t node = ROOT_NODE + 1; node < profile->node_count; node++)
        chosen[node] = (with_callees && chosen[profile->nodes[node].parent]) || ends_with_path(node, path);
    uint64_t sum = 0;
    for (size_t sample = 0; sample < profile->sample_count; sample++)
        sum += chosen[profile->samples[sample].node] ? value_of(sample, metric) : 0;
    free(chosen);
    return sum;
}

uint64_t self_at(const char *path, prof_metric metric)
{
    return sum_at(path, metric, false);
}

uint64_t total_at(const char *path, prof_metric metric)
{
    return sum_at(path, metric, true);
}

uint64_t calls_at(const char *path)
{
    return self_at(path, PROF_METRIC_CALLS);
}

uint64_t time_at(const char *path)
{
    return total_at(path, PROF_METRIC_TIME);
}

uint64_t sum_of(prof_metric metric)
{
    uint64_t sum = 0;
    for (size_t sample = 0; sample < profile->sample_count; sample++)
        sum += value_of(sample, metric);
    return sum;
}

bool has_note(const char *part)
{
    for (size_t index = 0; index < profile->note_count; index++)
        if (strstr(profile->notes[index], part))
            return true;
    return false;
}

void assert_time_at(uint64_t found, uint64_t truth, const char *what, const char *file, int line)
{
    uint64_t error = found > truth ? found - truth : truth - found;
    ck_assert_msg(error <= truth / 20 + 500000, "%s:%d: %s is %lu ns, and truly %lu", file, line, what, found, truth);
}
