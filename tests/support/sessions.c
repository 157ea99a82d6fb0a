#include "tests/support/sessions.h"

#include <string.h>
#include <sys/wait.h>

#include "tests/support/support.h"

static prof_profile *result, *kept;

void start_session(prof_options options)
{
    options.result = &result;
    if (prof_start(&options) != PROF_OK)
        ck_abort_msg("%s", prof_last_error());
}

const prof_profile *stop_session(void)
{
    if (prof_stop() != PROF_OK)
        ck_abort_msg("%s", prof_last_error());
    prof_profile_free(kept);
    return kept = result;
}

static bool stack_holds(const prof_profile *profile, uint32_t node, const char *function)
{
    for (; function && node != ROOT_NODE; node = profile->nodes[node].parent)
        if (strcmp(profile->functions[node_function(profile, node)].name, function) == 0)
            return true;
    return function == NULL;
}

static bool has_label(const struct context *context, struct label label)
{
    for (uint32_t index = 0; label.key && index < context->label_count; index++)
        if (strcmp(context->labels[index].key, label.key) == 0)
            return label.value && strcmp(context->labels[index].value, label.value) == 0;
    return label.value == NULL;
}

static const struct metric *metric_of(const prof_profile *profile, prof_metric id)
{
    for (size_t index = 0; index < profile->metric_count; index++)
        if (profile->metrics[index].id == id)
            return &profile->metrics[index];
    ck_abort_msg("the profile lacks metric %d", id);
    return profile->metrics;
}

uint64_t cost_of(const prof_profile *profile, prof_metric id, struct selection selection)
{
    const struct metric *metric = metric_of(profile, id);
    uint64_t total = 0;
    for (size_t index = 0; index < profile->sample_count; index++) {
        struct sample sample = profile->samples[index];
        const struct context *context = &profile->contexts[sample.context];
        if (stack_holds(profile, sample.node, selection.function) &&
            stack_holds(profile, sample.node, selection.also) && has_label(context, selection.label) &&
            has_label(context, selection.also_label) && (!selection.states || selection.states >> context->state & 1) &&
            (!selection.thread || strcmp(context->thread_name, selection.thread) == 0))
            total += metric->values[index];
    }
    return total;
}

bool is_exact(const prof_profile *profile, prof_metric id)
{
    return metric_of(profile, id)->exact;
}

bool has_note(const prof_profile *profile, const char *part)
{
    for (size_t index = 0; index < profile->note_count; index++)
        if (strstr(profile->notes[index], part))
            return true;
    return false;
}

pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument) != 0)
        ck_abort_msg("no thread");
    return thread;
}

void assert_child_succeeds(pid_t child)
{
    int status = -1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}
