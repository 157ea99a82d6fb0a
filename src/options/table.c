#include "options/table.h"

#include <string.h>

#include "base/nearest.h"
#include "base/text.h"
#include "base/units.h"
#include "base/words.h"
#include "collectors/sampler/engines.h"
#include "model/metric.h"
#include "options/settings.h"

#define KIB UINT64_C(1024)
#define TIB (KIB * KIB * KIB * KIB)
#define YEAR (NS_PER_S * 3600 * 24 * 365)

#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})
#define ROW(key, KEY, field, ...) \
    [OPTION_##KEY] = {#key, VARIABLE_PREFIX #KEY, offsetof(struct settings, field), __VA_ARGS__}
#define PUBLIC(key, KEY, ...) ROW(key, KEY, options.key, __VA_ARGS__)
#define APP_ONLY(key, KEY, ...) ROW(key, KEY, key, GROUP_APP, __VA_ARGS__)

const struct option_row option_table[OPTION_COUNT] = {
    PUBLIC(output, OUTPUT, GROUP_NAME, TYPE_TEXT, .placeholder = "PATH",
           .help = "The file to write, or - for standard output; %p is the pid, %t the time, %n a sequence number"),
    PUBLIC(dir, DIR, GROUP_WRITING, TYPE_TEXT, .placeholder = "PATH",
           .help = "The folder for a relative output; created if it is missing"),
    PUBLIC(format, FORMAT, GROUP_WRITING, TYPE_FORMATS, .placeholder = "LIST",
           .help = "Formats to write, such as text,html; by default the output's extension decides"),
    PUBLIC(min_duration, MIN_DURATION, GROUP_WRITING, TYPE_DURATION, "none", .min = 1, .max = YEAR,
           .help = "Write no profile for a session or pass that is shorter than this"),
    PUBLIC(mode, MODE, GROUP_MEASURING, TYPE_CHOICE, "auto", WORDS("auto", "sample", "trace", "count"),
           .help = "How time is measured; trace and count need -finstrument-functions"),
    PUBLIC(clock, CLOCK, GROUP_MEASURING, TYPE_CHOICE, "cpu", WORDS("cpu", "wall"),
           .help = "Measure CPU time only, or wall time, which includes waiting"),
    PUBLIC(hz, HZ, GROUP_MEASURING, TYPE_RATE, "adaptive", .min = 1, .max = 100000,
           .help = "Samples per second in each thread; adaptive starts fast and slows down"),
    PUBLIC(engine, ENGINE, GROUP_MEASURING, TYPE_CHOICE, "auto",
           .help = "What triggers samples; auto is perf for a scope or a high hz, and timer app-wide"),
    PUBLIC(threads, THREADS, GROUP_MEASURING, TYPE_CHOICE, "all", WORDS("all", "current"),
           .help = "Profile every thread, or only the one that starts the session"),
    PUBLIC(collect, COLLECT, GROUP_MEASURING, TYPE_SET, "time", WORDS("time", "heap", "locks", "instructions"),
           .help = "What to record, as a list"),
    PUBLIC(heap_interval, HEAP_INTERVAL, GROUP_MEASURING, TYPE_BYTES, "512KiB", .min = 1, .max = TIB,
           .help = "Average bytes allocated between heap samples; 1 records every allocation"),
    PUBLIC(metric, METRIC, GROUP_MEASURING, TYPE_METRIC,
           .help = "The metric for formats that hold only one; by default the first collected"),
    PUBLIC(max_memory, MAX_MEMORY, GROUP_MEASURING, TYPE_BYTES, "64MiB", .min = 4 * KIB, .max = TIB,
           .help = "Memory for recording; beyond this, new stacks are counted together as [overflow]"),
    PUBLIC(focus, FOCUS, GROUP_MEASURING, TYPE_TEXT, .placeholder = "FUNCTION",
           .help = "Keep only stacks that contain this function; the rest is recorded, then dropped"),
    PUBLIC(latency, LATENCY, GROUP_MEASURING, TYPE_SWITCH, "false",
           .help = "Report percentiles of how long each traced or probed function's calls took"),
    PUBLIC(timeline, TIMELINE, GROUP_MEASURING, TYPE_SWITCH, "false",
           .help = "Keep events with their times; on by default with slow, and for the formats html and perfetto"),
    PUBLIC(timeline_memory, TIMELINE_MEMORY, GROUP_MEASURING, TYPE_BYTES, "16MiB", .min = 64 * KIB, .max = TIB,
           .help = "Memory for the timeline, apart from max_memory; the newest events are kept"),
    PUBLIC(
        slow, SLOW, GROUP_MEASURING, TYPE_DURATION, "none", .min = 1, .max = YEAR,
        .help =
            "Keep and explain each pass, zone, label or probed call that lasts longer; makes clock=wall the default"),
    PUBLIC(probe, PROBE, GROUP_MEASURING, TYPE_TEXT, .placeholder = "LIST",
           .help = "Count the calls of these functions, in an ordinary build; * is a wildcard"),
    APP_ONLY(enable, ENABLE, TYPE_SWITCH, "false", .help = "Turn app-wide profiling on"),
    APP_ONLY(interval, INTERVAL, TYPE_DURATION, "none", .min = NS_PER_MS, .max = YEAR,
             .help = "Write a profile this often"),
    APP_ONLY(watch, WATCH, TYPE_SWITCH, "false", .help = "Apply edits to the config file while the program runs"),
    APP_ONLY(children, CHILDREN, TYPE_SWITCH, "true", .help = "Also profile child processes, each into its own file"),
    APP_ONLY(keep, KEEP, TYPE_COUNT, "100", .min = 1, .max = 1000000,
             .help = "How many periodic profiles stay on disk"),
    APP_ONLY(upload, UPLOAD, TYPE_CHOICE, "none", WORDS("none", "pyroscope", "datadog"),
             .help = "The kind of server that profiles are sent to"),
    APP_ONLY(url, URL, TYPE_URL, .placeholder = "URL", .help = "The server's address"),
    APP_ONLY(service, SERVICE, TYPE_TEXT, .placeholder = "NAME", .help = "The application's name in uploads"),
    APP_ONLY(env, ENV, TYPE_TEXT, .placeholder = "NAME",
             .help = "The environment's name in uploads, such as production"),
    APP_ONLY(version, VERSION, TYPE_TEXT, .placeholder = "TEXT", .help = "The application's version in uploads"),
    APP_ONLY(tags, TAGS, TYPE_TEXT, .placeholder = "LIST",
             .help = "Further tags in uploads, such as region:eu,tier:web"),
    APP_ONLY(credentials, CREDENTIALS, TYPE_SECRET, .placeholder = "SECRET",
             .help = "The token, API key or user:password for the server"),
    APP_ONLY(credentials_file, CREDENTIALS_FILE, TYPE_TEXT, .placeholder = "PATH",
             .help = "A file that holds the credentials"),
};

static prof_status refuse_key(const char *key)
{
    struct nearest nearest = {.word = key};
    struct buffer keys = {0};
    FOR_EACH_OPTION(option) {
        nearest_offer(&nearest, option->key);
        buffer_printf(&keys, "%s%s", keys.size ? ", " : "", option->key);
    }
    if (nearest.best)
        set_error("Unknown option \"%.80s\". Did you mean \"%s\"? The options are %s", key, nearest.best,
                  buffer_text(&keys));
    else
        set_error("Unknown option \"%.80s\". The options are %s", key, buffer_text(&keys));
    buffer_free(&keys);
    return PROF_ERR_INVALID;
}

const struct option_row *option_of_assignment(const char *assignment)
{
    if (!starts_with(assignment, VARIABLE_PREFIX))
        return NULL;
    const size_t length = strcspn(assignment, "=");
    FOR_EACH_OPTION(option) {
        if (strncmp(assignment, option->variable, length) == 0 && option->variable[length] == '\0')
            return option;
    }
    return NULL;
}

prof_status option_find(const char *key, const struct option_row **found)
{
    FOR_EACH_OPTION(option) {
        if (word_is(word_of(key), option->key)) {
            *found = option;
            return PROF_OK;
        }
    }
    *found = NULL;
    return refuse_key(key);
}

const char *option_word(const struct option_row *option, size_t index)
{
    if (option->type == TYPE_METRIC)
        return metric_exists((prof_metric)(index + 1)) ? metric_name((prof_metric)(index + 1)) : NULL;
    if (option_id_of(option) == OPTION_ENGINE)
        return engine_name((prof_engine)(index + 1));
    for (size_t at = 0; option->words && option->words[at]; at++)
        if (at == index)
            return option->words[at];
    return NULL;
}

void option_append_placeholder(struct buffer *out, const struct option_row *option)
{
    static const char *const by_type[] = {
        [TYPE_METRIC] = "METRIC", [TYPE_SWITCH] = "true|false", [TYPE_RATE] = "NUMBER",
        [TYPE_COUNT] = "NUMBER",  [TYPE_BYTES] = "SIZE",        [TYPE_DURATION] = "DURATION",
    };
    bool lists_words = option->type == TYPE_CHOICE || option->type == TYPE_SET;
    if (!lists_words)
        buffer_append_text(out, option_is_text(option) ? option->placeholder : by_type[option->type]);
    for (size_t index = 0; lists_words && option_word(option, index); index++)
        buffer_printf(out, "%s%s", index == 0 ? "" : option->type == TYPE_SET ? "," : "|", option_word(option, index));
}

void options_append_help(struct buffer *out, unsigned groups)
{
    FOR_EACH_OPTION(option) {
        if (!(option->group & groups) || option->type == TYPE_SECRET)
            continue;
        buffer_append_text(out, "  --");
        for (const char *at = option->key; *at; at++)
            buffer_printf(out, "%c", *at == '_' ? '-' : *at);
        buffer_append_char(out, ' ');
        option_append_placeholder(out, option);
        if (option->fallback)
            buffer_printf(out, "  (default: %s)", option->fallback);
        buffer_printf(out, "\n      %s\n", option->help);
    }
}
