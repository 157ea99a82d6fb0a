#include "session/request.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/fnv.h"
#include "base/tally.h"
#include "formats/list.h"
#include "model/metric.h"
#include "session/recorder.h"

/* A C++ function may be called "operator/" or "operator%". */
static prof_status name_output(struct settings *settings, const char *name, const char *extension,
                               enum origin_kind origin)
{
    struct buffer output = {0};
    for (; *name; name++)
        buffer_printf(&output, "%c", *name == '/' || *name == '%' ? '_' : *name);
    buffer_append_text(&output, extension);
    prof_status status = buffer_status(&output);
    if (status == PROF_OK)
        status = settings_set(settings, &option_table[OPTION_OUTPUT], output.data, (struct origin){.kind = origin});
    buffer_free(&output);
    return status;
}

static prof_status name_after_program(struct settings *settings)
{
    struct format_list list;
    prof_status status = format_list_parse(settings->options.format ? settings->options.format : "text", &list);
    if (status != PROF_OK)
        return status;
    const char *program = program_invocation_short_name[0] ? program_invocation_short_name : "profile";
    return name_output(settings, program, list.items[0]->extensions[0], ORIGIN_DEFAULT);
}

static prof_status add_layers(const struct request *request, const struct settings *configured,
                              struct settings *settings)
{
    prof_status status = settings_add_code(settings, &request->options);
    if (status == PROF_OK && !settings->options.output && request->place && request->place->names_output)
        status = name_output(settings, request->place->function, ".prof", ORIGIN_CODE);
    unsigned groups = GROUP_NAME | GROUP_WRITING | GROUP_MEASURING;
    if (request->options.result)
        groups = settings->options.output ? GROUP_WRITING : 0;
    if (request->owner->file_stem)
        groups &= ~(unsigned)GROUP_NAME;
    if (status == PROF_OK)
        status = settings_add_environment(settings, groups);
    if (status == PROF_OK && configured)
        status = settings_add(settings, configured, groups & ~(unsigned)GROUP_NAME);
    if (status == PROF_OK && !settings->options.output && !request->options.result)
        status = name_after_program(settings);
    return status == PROF_OK ? settings_add_defaults(settings) : status;
}

static prof_mode choose_mode(const struct request *request, const prof_options *options)
{
    bool may_trace =
        request->caller && (options->collect & PROF_COLLECT_TIME) && options->metric != PROF_METRIC_SAMPLES;
    return may_trace && !options->probe ? recorder_mode_for(request->caller) : PROF_MODE_SAMPLE;
}

static prof_status check_combination(const prof_options *options, prof_mode mode)
{
    if (mode != PROF_MODE_SAMPLE && !(options->collect & PROF_COLLECT_TIME))
        return fail(PROF_ERR_INVALID, "mode=%s measures time, which is not collected: add time to collect",
                    option_word(&option_table[OPTION_MODE], mode - 1));
    if (options->probe && mode != PROF_MODE_SAMPLE)
        return fail(PROF_ERR_INVALID, "probe and mode=%s would both count calls: leave one of them out",
                    option_word(&option_table[OPTION_MODE], mode - 1));
    if (options->probe && options->focus)
        return fail(PROF_ERR_INVALID, "A focus needs whole stacks, and a probe sees only the direct caller: leave one "
                                      "of them out");
    if (options->probe && options->collect & PROF_COLLECT_INSTRUCTIONS)
        return fail(PROF_ERR_INVALID, "Probes would add to the count of instructions: use a session for each");
    bool is_probed = options->probe && options->metric == PROF_METRIC_CALLS;
    if (options->metric && !is_probed && !metric_is_collected(options->metric, options->collect, mode))
        return fail(PROF_ERR_INVALID, "The metric %s would not be collected: it needs %s", metric_name(options->metric),
                    metric_describe(options->metric)->setting);
    return PROF_OK;
}

static prof_status check_timeline(const struct settings *settings)
{
    if (settings->options.timeline == PROF_ON)
        return PROF_OK;
    if (settings->options.slow)
        return fail(PROF_ERR_INVALID,
                    "slow explains blocks from the timeline, so it can't be combined with timeline=false");
    const struct format *format = settings_timeline_format(settings);
    if (format && format->needs_timeline)
        return fail(PROF_ERR_INVALID,
                    "The format %s holds only the timeline, so it can't be combined with timeline=false", format->name);
    return PROF_OK;
}

prof_status request_resolve(const struct request *request, const struct settings *configured, struct settings *settings,
                            prof_mode *mode)
{
    prof_status status = request->settings ? settings_add(settings, request->settings, GROUP_MEASURING)
                                           : add_layers(request, configured, settings);
    if (status != PROF_OK || (status = check_timeline(request->settings ? request->settings : settings)) != PROF_OK)
        return status;
    const prof_options *options = &settings->options;
    *mode = options->mode == PROF_MODE_AUTO ? choose_mode(request, options) : options->mode;
    return check_combination(options, *mode);
}

void request_describe(const struct request *request, struct buffer *out)
{
    const prof_place_ *place = request->place;
    if (place)
        buffer_printf(out, "the scope at %s:%d, in %s", place->file, place->line, place->function);
    else if (request->owner->name)
        buffer_append_text(out, request->owner->name);
    else
        buffer_printf(out, "the session that thread %d began with %s", gettid(), request->owner->function);
}

uint64_t place_key(const prof_place_ *place)
{
    return place ? hash_text(hash_bytes(0, &place->line, sizeof place->line), place->file) : 0;
}

bool place_has_news(uint64_t place, const char *text)
{
    static struct tally told;
    uint64_t key = hash_text(place, text);
    return place == 0 || (!tally_has(&told, key) && tally_add(&told, key) == 1);
}
