/* The public functions. Each keeps errno, can't be cancelled, stays out of the profile, and logs its failure. */
#include "prof.h"

#include "app/app.h"
#include "base/log.h"
#include "model/query.h"
#include "options/options.h"
#include "session/api_call.h"
#include "session/control.h"
#include "session/scope_frame.h"

static const struct session_owner caller_owner = {
    .function = "prof_start", .preempts = true, .has_stable_result = true};
static const struct session_owner scope_owner = {.function = "prof_call", .preempts = true};

static void report_start(const prof_options *options, prof_status status)
{
    if (options->status)
        *options->status = status;
}

static prof_status start(struct request *request, const prof_options *options, uint64_t *token)
{
    prof_status status = options_read(options, &request->options);
    if (request->options.result)
        *request->options.result = NULL;
    scope_frame_end_abandoned();
    if (status == PROF_OK)
        status = control_start(request, token);
    if (status == PROF_OK && request->owner == &scope_owner)
        scope_frame_remember(*token);
    report_start(&request->options, status);
    return status;
}

ENTRY_POINT prof_status prof_start(const prof_options *options)
{
    struct api_call entry = api_enter();
    struct request request = {.owner = &caller_owner, .caller = __builtin_return_address(0)};
    uint64_t token;
    return api_leave(entry, start(&request, options, &token));
}

static void log_once(const prof_place_ *place, prof_status status)
{
    if (!place)
        log_failure(status);
    else if (place_has_news(place_key(place), status == PROF_ERR_RUNNING ? "" : prof_last_error()))
        log_message(PROF_LOG_ERROR, "%s:%d: %s runs unprofiled. %s", place->file, place->line, place->function,
                    prof_last_error());
}

/* The profiler itself has called this code, as a logger or an allocator. Even an error's text would call it again. */
static void refuse_silently(const prof_options *given)
{
    prof_options options = {0};
    if (given && given->size >= offsetof(prof_options, result) + sizeof(void *))
        options = (prof_options){.status = given->status, .result = given->result};
    if (options.result)
        *options.result = NULL;
    report_start(&options, PROF_ERR_RUNNING);
}

ENTRY_POINT uint64_t prof_scope_begin_(const prof_options *options, const prof_place_ *place)
{
    if (this_thread.profiler_depth > 0) {
        refuse_silently(options);
        return 0;
    }
    struct api_call entry = api_enter();
    struct request request = {.owner = &scope_owner, .place = place, .caller = __builtin_return_address(0)};
    uint64_t token = 0;
    prof_status status = start(&request, options, &token);
    if (status != PROF_OK)
        log_once(place, status);
    api_leave(entry, PROF_OK);
    return token;
}

ENTRY_POINT void prof_scope_end_(const uint64_t *token)
{
    struct api_call entry = api_enter();
    scope_frame_forget(*token);
    api_leave(entry, control_end(*token));
}

struct call {
    uint64_t token;
    prof_status *status;
};

ENTRY_POINT static prof_status begin_call(const prof_options *options, bool has_function, const void *caller,
                                          uint64_t *token)
{
    struct api_call entry = api_enter();
    struct request request = {.owner = &scope_owner, .caller = caller};
    if (!has_function)
        return api_leave(entry, fail(PROF_ERR_INVALID, "prof_call has no function to call: it is NULL"));
    return api_leave(entry, start(&request, options, token));
}

ENTRY_POINT static void end_call(const struct call *call)
{
    struct api_call entry = api_enter();
    scope_frame_forget(call->token);
    *call->status = api_leave(entry, control_end(call->token));
}

TRANSPARENT_FRAME prof_status prof_call(const prof_options *options, void (*function)(void *), void *argument)
{
    uint64_t token = 0;
    prof_status status = begin_call(options, function != NULL, __builtin_return_address(0), &token);
    if (status == PROF_OK && function) {
        /* As a cleanup, it also runs when the function throws or ends its thread. */
        const struct call call __attribute__((cleanup(end_call), unused)) = {token, &status};
        function(argument);
    }
    return status;
}

ENTRY_POINT prof_status prof_stop(void)
{
    struct api_call entry = api_enter();
    return api_leave(entry, control_stop());
}

ENTRY_POINT prof_status prof_discard(void)
{
    struct api_call entry = api_enter();
    return api_leave(entry, control_discard());
}

ENTRY_POINT prof_status prof_pause(void)
{
    struct api_call entry = api_enter();
    return api_leave(entry, control_pause());
}

ENTRY_POINT prof_status prof_resume(void)
{
    struct api_call entry = api_enter();
    return api_leave(entry, control_resume());
}

ENTRY_POINT prof_status prof_flush(void)
{
    struct api_call entry = api_enter();
    return api_leave(entry, control_flush());
}

bool prof_is_running(void)
{
    return control_is_running();
}

ENTRY_POINT prof_status prof_app_start(const char *config_path)
{
    struct api_call entry = api_enter();
    return api_leave(entry, app_start(config_path, STARTED_BY_PROGRAM));
}

ENTRY_POINT prof_status prof_app_stop(void)
{
    struct api_call entry = api_enter();
    return api_leave(entry, app_stop());
}

bool prof_is_enabled(void)
{
    return app_is_enabled();
}

ENTRY_POINT prof_status prof_options_set(prof_options *options, const char *key, const char *value)
{
    struct api_call entry = api_enter();
    return api_leave(entry, options_set(options, key, value));
}

ENTRY_POINT prof_status prof_profile_total(const prof_profile *profile, const char *function, prof_metric metric,
                                           uint64_t *value)
{
    struct api_call entry = api_enter();
    return api_leave(entry, profile_total(profile, function, metric, value));
}

ENTRY_POINT prof_status prof_profile_self(const prof_profile *profile, const char *function, prof_metric metric,
                                          uint64_t *value)
{
    struct api_call entry = api_enter();
    return api_leave(entry, profile_self(profile, function, metric, value));
}

ENTRY_POINT prof_status prof_profile_write(const prof_profile *profile, const char *output, const char *format)
{
    struct api_call entry = api_enter();
    return api_leave(entry, control_export(profile, output, format));
}
