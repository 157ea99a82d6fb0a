/* prof doctor: what works on this machine, and which settings are in force. */
#include <sys/utsname.h>

#include "app/output.h"
#include "app/settings.h"
#include "app/upload_settings.h"
#include "cli/option_flags.h"
#include "cli/terminal.h"
#include "collectors/sampler/engines.h"
#include "session/control.h"

#define VALUE_WIDTH 24

static void append_verdict(struct buffer *out, bool works, bool colour)
{
    const char *word = works ? "works" : "unavailable";
    if (colour)
        buffer_printf(out, "\033[%dm%s\033[0m", works ? 32 : 31, word);
    else
        buffer_append_text(out, word);
}

/* A bit for each engine that works. */
static unsigned append_verdicts(struct buffer *out, bool colour)
{
    unsigned working = 0;
    buffer_append_text(out, "Sampling engines, best first:\n");
    for (size_t rank = 0; engine_of_rank(rank); rank++) {
        prof_engine engine = engine_of_rank(rank);
        bool works = engine_try(engine) == PROF_OK;
        buffer_printf(out, "  %-7s ", engine_name(engine));
        append_verdict(out, works, colour);
        buffer_printf(out, "%s%s\n", works ? "" : ": ", works ? "" : prof_last_error());
        working |= (unsigned)works << engine;
    }
    return working;
}

static bool append_choice(struct buffer *out, const prof_options *options, bool is_app_wide, unsigned working)
{
    prof_engine engine = engine_for(options, is_app_wide);
    bool works = working >> engine & 1;
    buffer_printf(out, "With engine=%s, %s ", engine_name(options->engine),
                  is_app_wide ? "prof run or an app-wide profile" : "a scope");
    if (!works)
        buffer_append_text(out, "can't sample here.\n");
    else if (options->engine == PROF_ENGINE_AUTO && engine == PROF_ENGINE_TIMER && (working >> PROF_ENGINE_PERF & 1))
        buffer_append_text(out,
                           "samples with timer,\nand adds perf events for the threads that timers would get wrong.\n");
    else
        buffer_printf(out, "samples with %s.\n", engine_name(engine));
    return works;
}

/* Whether the settings lead to an engine that works. An app's say nothing of scopes. */
static bool append_engines(struct buffer *out, const prof_options *options, bool is_app, bool colour)
{
    unsigned working = append_verdicts(out, colour);
    buffer_append_char(out, '\n');
    bool works = is_app || append_choice(out, options, false, working);
    works &= append_choice(out, options, true, working);
    buffer_append_text(
        out, "Another user, container or service may have other permissions: run this where the program runs.\n");
    return works;
}

static void append_setting(struct buffer *out, const struct settings *settings, const struct option_row *option)
{
    buffer_printf(out, "  %-17s ", option->key);
    size_t start = out->size;
    settings_append_value(out, settings, option);
    if (out->size == start)
        buffer_append_char(out, '-');
    size_t width = out->size - start;
    buffer_printf(out, "%*s  ", width < VALUE_WIDTH ? (int)(VALUE_WIDTH - width) : 0, "");
    settings_append_origin(out, settings, option);
    buffer_append_char(out, '\n');
}

/* For a scope, only what the environment changes is worth a line. */
static void append_settings(struct buffer *out, const struct settings *settings, bool all)
{
    const char *title = "\nSettings in force, and where each comes from:\n";
    FOR_EACH_OPTION(option) {
        if (!all && settings->origins[option_id_of(option)].kind != ORIGIN_ENVIRONMENT)
            continue;
        buffer_append_text(out, title);
        title = "";
        append_setting(out, settings, option);
    }
    if (all)
        buffer_printf(out, "\nApp-wide profiling is %s.\n", settings->enable == PROF_ON ? "on" : "off");
}

/* A container's app often has no file, but variables that mean nothing to a scope. A scope has other defaults. */
static prof_status load_settings(const char *config, struct settings *settings, bool *is_app)
{
    prof_status status = settings_add_environment(settings, GROUP_ALL);
    *is_app = config || settings->enable == PROF_ON || settings->upload != UPLOAD_NONE;
    if (status != PROF_OK || !*is_app)
        return status == PROF_OK ? settings_add_defaults(settings) : status;
    settings_free(settings);
    bool found;
    if ((status = app_settings_read(config, settings, &found)) != PROF_OK)
        return status;
    if (config && !found)
        return fail(PROF_ERR_IO, "There is no file %s; a program that is given it runs unprofiled", config);
    return control_check(settings);
}

static void append_tags(struct buffer *out, const struct tags *tags)
{
    for (const struct label *tag = tags->items; tag < tags->items + tags->count; tag++)
        buffer_printf(out, "  %s%s%s\n", tag->key, *tag->value ? ":" : "", tag->value);
}

/* It sends nothing. */
static prof_status append_uploads(struct buffer *out, const struct settings *settings)
{
    struct upload_target target;
    prof_status status = upload_settings_open(settings, "(the program's name)", &target);
    if (status == PROF_OK) {
        buffer_printf(out, "Uploads go to %s, %s credentials, and with these tags:\n", endpoint_name(&target.endpoint),
                      target.endpoint.secret_count ? "with" : "without");
        append_tags(out, &target.tags);
    }
    upload_target_close(&target);
    return status;
}

static prof_status check_delivery(struct buffer *out, const struct settings *settings)
{
    prof_status status = settings->upload != UPLOAD_NONE ? append_uploads(out, settings) : PROF_OK;
    return status == PROF_OK ? app_output_rehearse(settings) : status;
}

static int run_doctor(const struct arguments *arguments)
{
    const char *config = app_config_path(flag_value(arguments, &config_flag));
    struct settings settings = {0};
    bool colour, is_app = false, can_sample = false;
    prof_status status = choose_colour(arguments, true, &colour);
    if (status == PROF_OK)
        status = load_settings(config, &settings, &is_app);
    if (status == PROF_OK) {
        struct utsname system = {0};
        uname(&system);
        struct buffer out = {0};
        buffer_printf(&out, "libprof " PROF_VERSION " on %s %s, %s\n\n", system.sysname, system.release,
                      system.machine);
        can_sample = append_engines(&out, &settings.options, is_app, colour);
        append_settings(&out, &settings, is_app);
        prof_status delivery = is_app ? check_delivery(&out, &settings) : PROF_OK;
        status = print_and_free(&out);
        status = status == PROF_OK ? delivery : status;
    }
    settings_free(&settings);
    return status != PROF_OK || can_sample ? conclude(status) : EXIT_CHECK_FAILED;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "check this machine and a config file",
    .usage = "[--config FILE]",
    .description = "Tries each sampling engine, and says why any fails and how to fix it.\n"
                   "Shows the settings in force and where each comes from. The exit status is 1 if\n"
                   "the chosen engine can't work here, and 2 if a setting is not valid or names an\n"
                   "absolute path that this user can't write.\n",
    .examples = "  prof doctor\n"
                "  sudo -u www-data prof doctor --config /etc/app/prof.conf\n",
    .flags = (const struct flag *const[]){&config_flag, &colour_flag, NULL},
    .run = run_doctor,
};
