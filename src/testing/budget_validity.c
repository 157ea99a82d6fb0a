/* Every way in which a budget could pass by accident. Each is a failure that names the cause and the cure. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "formats/values.h"
#include "model/lookup.h"
#include "model/metric.h"
#include "model/notes.h"
#include "model/query.h"
#include "testing/budget.h"
#include "testing/visibility.h"

#define MIN_SAMPLES 100

/* The samples must rule out that the function took this many times its budget. */
#define TOLERATED_EXCESS 2

static bool is_on_heap(const struct budget *budget)
{
    return metric_describe(budget->metric)->attribution == ATTRIBUTE_TO_ALLOCATION;
}

static bool is_allocator(const char *function)
{
    static const char *const names[] = {"malloc",         "calloc",   "realloc", "reallocarray", "aligned_alloc",
                                        "posix_memalign", "memalign", "valloc",  "pvalloc",      "free"};
    for (size_t index = 0; index < ARRAY_LENGTH(names); index++)
        if (strcmp(function, names[index]) == 0)
            return true;
    return false;
}

static prof_status check_arguments(const struct budget *budget)
{
    if (budget->is_share && !budget->function)
        return fail(PROF_ERR_INVALID, "A percentage budget needs a function name, not NULL");
    if (budget->is_share && !(budget->percent >= 0 && budget->percent < 100))
        return fail(PROF_ERR_INVALID, "The percentage must be at least 0 and less than 100");
    if (budget->limit >= INT64_MAX)
        return fail(PROF_ERR_INVALID, "The limit is negative, or too large ever to be exceeded");
    if (budget->metric == PROF_METRIC_SAMPLES)
        return fail(PROF_ERR_INVALID, "The number of samples depends on the rate; use PROF_METRIC_TIME");
    if (is_on_heap(budget) && budget->function && is_allocator(budget->function))
        return fail(PROF_ERR_INVALID, "A block is charged to the function that asked for it, not to the allocator; "
                                      "name that function, or NULL for the whole profile");
    uint64_t total;
    return profile_total(budget->profile, NULL, budget->metric, &total);
}

static prof_status check_exact(const struct budget *budget)
{
    const prof_profile *profile = budget->profile;
    /* Every wait that is counted is timed too. */
    const struct metric_descriptor *metric = metric_describe(budget->metric);
    size_t index = profile_metric_index(profile, metric->attribution == ATTRIBUTE_TO_LOCK ? PROF_METRIC_LOCK_COUNT
                                                                                          : budget->metric);
    if (budget->is_sampled && !budget->is_share && *profile->heading.focus)
        return fail(PROF_ERR_UNAVAILABLE, "A focus drops the samples needed to judge the precision of this time; "
                                          "leave the focus out, and name the function in the budget");
    if (budget->is_sampled && budget->function && profile_has_note_on(profile, NOTE_BIAS))
        return fail(PROF_ERR_UNAVAILABLE, "The samples may have been charged to the wrong code, as the note says");
    if (budget->is_sampled || (index != NO_METRIC && profile->metrics[index].exact))
        return PROF_OK;
    if (is_on_heap(budget) && profile->heading.heap_interval != 1)
        return fail(PROF_ERR_UNAVAILABLE,
                    "The heap was sampled, and a budget needs exact figures; set heap_interval=1");
    prof_status status = PROF_OK;
    for (size_t note = 0; note < profile->note_count; note++)
        if (profile->note_topics[note] == NOTE_UNSEEN)
            status = fail(PROF_ERR_UNAVAILABLE, "%s %s",
                          status == PROF_OK ? "The figure may be too low." : prof_last_error(), profile->notes[note]);
    if (status != PROF_OK)
        return status;
    return fail(PROF_ERR_UNAVAILABLE,
                "The figure is not exact, because the recording ran out of memory; raise max_memory");
}

prof_status budget_check_request(const struct budget *budget)
{
    prof_status status = check_arguments(budget);
    return status == PROF_OK ? check_exact(budget) : status;
}

static bool comes_from_hooks(const struct budget *budget)
{
    return budget->metric == PROF_METRIC_CALLS || (budget->metric == PROF_METRIC_TIME && !budget->is_sampled);
}

/* With a name that is in no code, the profile knows best what may have been meant. */
static prof_status look_at_code(const struct budget *budget, prof_status (*survey)(const char *, struct visibility *),
                                const char *function, struct visibility *visibility)
{
    prof_status status = survey(function, visibility);
    if (status != PROF_ERR_INVALID)
        return status;
    char *cause = strdup(prof_last_error());
    bool *chosen = NULL;
    if (!cause)
        return fail_no_memory();
    if (profile_find_function(budget->profile, function, &chosen) == PROF_ERR_INVALID &&
        strstr(prof_last_error(), "did you mean"))
        set_error("%s. %s", cause, prof_last_error());
    else
        set_error("%s", cause);
    free(chosen);
    free(cause);
    return status;
}

static prof_status fail_for_uncounted_copies(void)
{
    return fail(PROF_ERR_UNAVAILABLE,
                "The function has a copy without hooks, whose calls go unseen; build every file that uses it with "
                "-finstrument-functions itself, rather than a variant that comes after inlining");
}

/* Its calls show that it has hooks, even if it is no longer loaded. But a header's function has a copy in each file. */
static prof_status check_every_copy(const char *function)
{
    struct visibility seen;
    prof_status status = visibility_of(function, &seen);
    if (status == PROF_OK && seen.calls_hooks && seen.has_uncounted_copies)
        return fail_for_uncounted_copies();
    return status == PROF_ERR_INVALID ? PROF_OK : status;
}

/* For a function that is within its budget as far as the stacks show. */
static prof_status check_visible(const struct budget *budget, const char *function, bool could_hide_excess)
{
    struct visibility seen;
    prof_status status = look_at_code(budget, visibility_of, function, &seen);
    if (status != PROF_OK)
        return status;
    if (comes_from_hooks(budget) && !seen.has_hooks)
        return fail(PROF_ERR_UNAVAILABLE, "The function is not instrumented, so its calls go unseen; build its file "
                                          "with -g -finstrument-functions, and don't mark it PROF_NO_TRACE. Or count "
                                          "its calls with the option probe");
    if (comes_from_hooks(budget) && seen.has_uncounted_copies)
        return fail_for_uncounted_copies();
    if (comes_from_hooks(budget) || !could_hide_excess)
        return PROF_OK;
    if (seen.has_tail_call)
        return fail(PROF_ERR_UNAVAILABLE,
                    "The function ends in a tail call, which hides the callee's cost from it; build with "
                    "-fno-optimize-sibling-calls, or profile the call alone and budget the whole profile");
    if (!budget->attribution.function && !seen.has_debug_information)
        return fail(PROF_ERR_UNAVAILABLE, "The function is on no stack, but may have been inlined; build with -g, or "
                                          "profile the call alone and budget the whole profile");
    return PROF_OK;
}

static prof_status check_had_probe(const struct budget *budget)
{
    const prof_profile *profile = budget->profile;
    bool *chosen = NULL;
    prof_status status = profile_has_function(profile, budget->function)
                             ? profile_find_function(profile, budget->function, &chosen)
                         : (chosen = calloc(profile->function_count, sizeof *chosen)) ? PROF_OK
                                                                                      : fail_no_memory();
    if (status == PROF_OK)
        status = profile_check_counted(profile, chosen);
    free(chosen);
    return status;
}

static prof_status check_probed(const struct budget *budget)
{
    if (!budget->function)
        return fail(PROF_ERR_UNAVAILABLE, "Probes count only some functions, so name one in the budget");
    struct visibility seen;
    prof_status status = look_at_code(budget, visibility_to_probes, budget->function, &seen);
    if (status != PROF_OK)
        return status;
    if (seen.has_inlined_copies)
        return fail(PROF_ERR_UNAVAILABLE, "The function has inlined copies, whose calls no probe sees; mark it "
                                          "__attribute__((noinline)), or build with -finstrument-functions");
    if ((status = check_had_probe(budget)) != PROF_OK)
        return status;
    if (!seen.has_debug_information)
        return fail(PROF_ERR_UNAVAILABLE, "The function may have inlined copies, which no probe sees; build with -g");
    return PROF_OK;
}

static prof_status check_function(const struct budget *budget)
{
    const struct attribution *attribution = &budget->attribution;
    bool could_hide_excess = attribution->total > budget->limit;
    bool shows_hooks = attribution->calls > 0 && !profile_is_probed(budget->profile);
    /* Looking at the code takes a pass over the debug information, so not where the profile is proof enough. */
    if (!comes_from_hooks(budget) && (shows_hooks || (attribution->function && !could_hide_excess)))
        return PROF_OK;
    /* The program may have namesakes that the profile doesn't. */
    const struct function *known = &budget->profile->functions[attribution->function];
    struct buffer name = {0};
    if (*known->file)
        buffer_printf(&name, "%s:%s", known->file, known->name);
    else
        buffer_append_text(&name, budget->function);
    prof_status status = buffer_status(&name);
    if (status == PROF_OK)
        status = shows_hooks ? check_every_copy(buffer_text(&name))
                             : check_visible(budget, buffer_text(&name), could_hide_excess);
    buffer_free(&name);
    return status;
}

/* It is no cure where the rate that was asked for could not be had. */
static const char *or_raise_hz(const struct budget *budget)
{
    return profile_has_note_on(budget->profile, NOTE_RATE) ? "" : ", or raise hz";
}

static prof_status check_whole_profile(const struct budget *budget)
{
    const struct heading *heading = &budget->profile->heading;
    if (budget->metric == PROF_METRIC_CALLS && budget->attribution.total == 0)
        return fail(PROF_ERR_UNAVAILABLE, "No instrumented function was called; build with -finstrument-functions, or "
                                          "name a function in the option probe");
    if (!budget->is_sampled)
        return PROF_OK;
    /* The clocks give the session's time, but only samples say how much of it was the profiler's own. */
    uint64_t samples = profile_sum_by_id(budget->profile, PROF_METRIC_SAMPLES);
    uint64_t most = add_capped(budget->attribution.total, heading->overhead_ns);
    most = heading->cpu_ns > most ? heading->cpu_ns : most;
    if (samples < MIN_SAMPLES && most > budget->limit)
        return fail(PROF_ERR_UNAVAILABLE,
                    "There are too few samples to tell how much of the session's %s was the profiler's own; run the "
                    "code for longer%s",
                    format_duration(most).text, or_raise_hz(budget));
    return PROF_OK;
}

/* A focus that no stack showed has emptied the profile, whatever ran. */
static prof_status check_focus(const struct budget *budget)
{
    const char *focus = budget->profile->heading.focus;
    prof_status status = *focus && budget->attribution.total == 0 ? check_visible(budget, focus, true) : PROF_OK;
    if (status != PROF_OK)
        set_error("The focus \"%s\" left the profile empty. %s", focus, prof_last_error());
    return status;
}

static prof_status check_samples(const struct budget *budget)
{
    const struct interval *interval = &budget->interval;
    if (interval->samples < MIN_SAMPLES)
        return fail(PROF_ERR_UNAVAILABLE,
                    "There are too few samples: %.0f, of the %d needed; run the code for longer%s", interval->samples,
                    MIN_SAMPLES, or_raise_hz(budget));
    if (interval->high > TOLERATED_EXCESS * (double)budget->limit)
        return fail(PROF_ERR_UNAVAILABLE,
                    "There are too few samples for so small a budget: with %.0f, the function may "
                    "have taken %s; count calls, or run the code for longer%s",
                    interval->samples, format_duration((uint64_t)interval->high).text, or_raise_hz(budget));
    return PROF_OK;
}

prof_status budget_check_result(const struct budget *budget)
{
    const struct attribution *attribution = &budget->attribution;
    if (budget->metric == PROF_METRIC_CALLS && profile_is_probed(budget->profile))
        return check_probed(budget);
    prof_status status = budget->function ? check_function(budget) : check_whole_profile(budget);
    if (status != PROF_OK || (status = check_focus(budget)) != PROF_OK)
        return status;
    if (budget->interval.is_estimate && (status = check_samples(budget)) != PROF_OK)
        return status;
    if (budget->is_share && attribution->total == 0)
        return fail(PROF_ERR_UNAVAILABLE, "The profile's total is 0, so there is nothing to take a share of");
    if (budget->interval.low_with_unknown > (double)budget->limit)
        return fail(PROF_ERR_UNAVAILABLE,
                    "It spent %s, but %s more are under " TRUNCATED_NAME ", " OVERFLOW_NAME " or " UNSAMPLED_NAME
                    ", or in stacks whose callers were inferred, and may be its too",
                    format_value(attribution->spent, attribution->metric->unit).text,
                    format_value(attribution->unknown, attribution->metric->unit).text);
    return PROF_OK;
}
