/* Finds the function's machine code, and names places in it through a scratch profile. */
#include "testing/visibility.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "collectors/tracer/cpu.h"
#include "collectors/tracer/tracer.h"
#include "model/lookup.h"
#include "process/large_stack.h"
#include "symbols/symbols.h"
#include "unwind/modules.h"

struct place {
    raw_node node;
    size_t range;
    bool starts_copy;
    bool takes_own_address; /* the range that starts here does */
    bool calls_hook;
    bool is_tail_call;
};

struct survey {
    const char *function;
    struct visibility *visibility;
    struct code_range *ranges;
    size_t range_count;
    struct raw_sink *sink;
    struct buffer places;
};

static void add_place(struct survey *survey, code_id code, struct place place)
{
    place.node = survey->sink->instruction(survey->sink, RAW_ROOT, code);
    buffer_append(&survey->places, &place, sizeof place);
}

/* Such as its .cold part. */
static bool is_own_code(const struct survey *survey, uintptr_t address)
{
    code_id code = code_at(address);
    for (size_t index = 0; index < survey->range_count; index++)
        if (code >= survey->ranges[index].start && code < survey->ranges[index].end)
            return true;
    return false;
}

static void survey_range(struct survey *survey, size_t index)
{
    struct code_range range = survey->ranges[index];
    const struct code_module *module = module_by_number(code_module(range.start));
    uintptr_t start = module ? module->load_bias + code_address(range.start) : 0;
    uintptr_t end = start + (range.end - range.start), callee;
    bool is_loaded = code_at(start) == range.start;
    add_place(survey, range.start,
              (struct place){.range = index,
                             .starts_copy = !symbols_is_split_off(range.start),
                             .takes_own_address = is_loaded && tracer_takes_own_address(start, end)});
    if (!is_loaded) { /* its library was loaded again elsewhere, so assume the worst */
        survey->visibility->has_tail_call = true;
        return;
    }
    for (uintptr_t at = start; (at = tracer_next_hook_call(at, end)) != 0; at += CPU_INSTRUCTION_ALIGNMENT)
        add_place(survey, code_at(at), (struct place){.range = index, .calls_hook = true});
    for (uintptr_t at = start; (at = tracer_next_tail_call(at, end, &callee)) != 0; at += CPU_INSTRUCTION_ALIGNMENT)
        if (!callee || !is_own_code(survey, callee))
            add_place(survey, code_at(at), (struct place){.range = index, .is_tail_call = true});
}

/* The function that the place is in, once inlining is done. */
static uint32_t host_of(const prof_profile *names, uint32_t node)
{
    while (names->nodes[node].parent != ROOT_NODE)
        node = names->nodes[node].parent;
    return node_function(names, node);
}

/* An inlined copy lies in scraps, and may share a hook with the next, so a hook anywhere in the same host will do. */
static bool copy_has_hook(const struct survey *survey, const prof_profile *names, const bool *chosen,
                          struct place start)
{
    uint32_t host = host_of(names, start.node);
    const struct place *places = (const void *)survey->places.data;
    for (size_t index = 0; index < survey->places.size / sizeof *places; index++) {
        struct place place = places[index];
        if (place.calls_hook && (chosen[host] ? place.range == start.range : host_of(names, place.node) == host))
            return true;
    }
    return false;
}

/*
 * A hook may belong to another function that was inlined in this one, and from gcc 14 on, the debug information can't
 * tell. But a hook is passed its function's address, so one that has hooks has a whole copy that takes its own.
 */
static void conclude(const struct survey *survey, const prof_profile *names, const bool *chosen)
{
    struct visibility *visibility = survey->visibility;
    bool takes_own_address = false;
    const struct place *places = (const void *)survey->places.data;
    for (size_t index = 0; index < survey->places.size / sizeof *places; index++) {
        struct place place = places[index];
        visibility->has_tail_call |= place.is_tail_call;
        takes_own_address |= place.takes_own_address && chosen[host_of(names, place.node)];
        for (uint32_t node = place.node; node != ROOT_NODE; node = names->nodes[node].parent) {
            struct frame frame = names->frames[names->nodes[node].frame];
            if (!chosen[frame.function])
                continue;
            visibility->calls_hooks |= place.calls_hook && node == place.node;
            visibility->has_debug_information |= frame.line != 0;
            /* Without debug information, it could be a namesake. */
            if (place.starts_copy && frame.line != 0 && !copy_has_hook(survey, names, chosen, place))
                visibility->has_uncounted_copies = true;
        }
    }
    visibility->has_hooks = visibility->calls_hooks && takes_own_address;
    /* The exit hook comes last in such a function, and is all that it jumps to. */
    visibility->has_tail_call &= !visibility->has_hooks;
}

static prof_status name_places(struct survey *survey, prof_profile *names)
{
    prof_status status = symbols_open_sink(names, &survey->sink);
    if (status != PROF_OK)
        return status;
    for (size_t index = 0; index < survey->range_count; index++)
        survey_range(survey, index);
    status = symbols_close_sink(survey->sink);
    return status == PROF_OK ? buffer_status(&survey->places) : status;
}

static bool is_in_program(code_id code)
{
    const struct code_module *module = module_by_number(code_module(code));
    if (!module || !*module->path)
        return true;
    return code_module(code) != code_module(code_at((uintptr_t)visibility_of)) && !path_is_system_library(module->path);
}

/* Our own static functions, and the system's, have common names too. */
static void prefer_program(struct survey *survey)
{
    size_t kept = 0;
    for (size_t index = 0; index < survey->range_count; index++)
        if (is_in_program(survey->ranges[index].start))
            survey->ranges[kept++] = survey->ranges[index];
    survey->range_count = kept ? kept : survey->range_count;
}

static prof_status run_survey(void *argument)
{
    struct survey *survey = argument;
    prof_status status = symbols_find_function(survey->function, &survey->ranges, &survey->range_count);
    if (status != PROF_OK)
        return status;
    prefer_program(survey);
    prof_profile *names = profile_create();
    bool *chosen = NULL;
    status = names ? name_places(survey, names) : PROF_ERR_NOMEM;
    if (status == PROF_OK && (status = profile_find_function(names, survey->function, &chosen)) == PROF_OK)
        conclude(survey, names, chosen);
    free(chosen);
    prof_profile_free(names);
    return status;
}

static prof_status find_inlined(void *argument)
{
    struct survey *survey = argument;
    prof_status status = run_survey(survey);
    bool *found = &survey->visibility->has_inlined_copies;
    for (size_t index = 0; status == PROF_OK && index < survey->range_count && !*found; index++) {
        uint32_t module = code_module(survey->ranges[index].start);
        if (index == 0 || module != code_module(survey->ranges[index - 1].start))
            status = symbols_find_inlined(survey->function, module, found);
    }
    return status;
}

static prof_status survey_by(prof_status (*method)(void *survey), const char *function, struct visibility *visibility)
{
    *visibility = (struct visibility){0};
    struct survey survey = {.function = function, .visibility = visibility};
    prof_status status = on_large_stack(method, &survey);
    free(survey.ranges);
    buffer_free(&survey.places);
    return status;
}

prof_status visibility_of(const char *function, struct visibility *visibility)
{
    return survey_by(run_survey, function, visibility);
}

prof_status visibility_to_probes(const char *function, struct visibility *visibility)
{
    return survey_by(find_inlined, function, visibility);
}
